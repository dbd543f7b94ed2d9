"""The episodic family, as the rest of the suite sees it."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import model_validator

from consolibench.core.errors import unknown
from consolibench.core.family import Column, Companion, Family, Plot, Ranking
from consolibench.core.records import Record
from consolibench.core.tasks import Schema
from consolibench.core.work import Job, Request
from consolibench.core.workspace import Workspace
from consolibench.episodic.plan import BLOCK, data_of, plan_jobs
from consolibench.episodic.task import WORLDS, EpisodicTask


class Declarations(Schema):
    """What an episodic method says of itself."""

    ablation: str | None = "no-em"
    role: Literal["entry", "control", "reference"] = "entry"
    oracle: bool = False
    world: Literal["compositional", "ring"] | None = None  # if it fits only one

    @model_validator(mode="before")
    @classmethod
    def _an_oracle_is_never_ranked(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {"role": "reference"} if given.get("oracle") else given


class Episodic(Family):
    """Implements `Family`."""

    description = "Learning the structure of a set of tasks, met one block at a time."
    declarations_type = Declarations
    revision = 1
    submitted_on = summary_tasks = ("ring", "ring-hard", "compositional")
    summary_metric = "accuracy"  # on the holdout tasks of a ring, and in the compositional probe
    figures: ClassVar = {
        name: Plot(f"consolibench.episodic.figures:{name}")
        for name in ("learning", "accuracy", "geometry", "rdm", "pca", "memory")
    }

    def task_type(self, content: Mapping[str, Any]) -> type[EpisodicTask]:
        world = str(content.get("world", ""))
        if world not in WORLDS:
            raise unknown("`world:` of an episodic task", world, WORLDS)
        return WORLDS[world]

    def data_status(self, task: EpisodicTask, workspace: Workspace) -> str:
        return "generated"

    def prepare(self, task: EpisodicTask, workspace: Workspace) -> dict[str, str]:
        return {"source": "generated for each run; there is nothing to fetch"}

    def misfit(self, task: EpisodicTask, declarations: Mapping[str, Any]) -> str | None:
        world = declarations["world"]
        return None if world in (None, task.world) else f"it is made for the {world} world"

    def plan(self, request: Request, workspace: Workspace) -> list[Job]:
        return plan_jobs(request, self.revision)

    def device(self, request: Request) -> str:
        return "cpu"  # the tensors are so small that a GPU would wait for Python

    def trials(self, workspace: Workspace) -> dict[str, str]:
        return dict.fromkeys(WORLDS, "check")

    def ranking(self, record: Record) -> Ranking:
        trained, holdout = Column("trained_accuracy"), Column("holdout_accuracy")
        geometry = tuple(Column(n, percent=False) for n in ("ccgp", "rdm_correlation", "drift"))
        score, *beside = (
            (Column("probe_accuracy"), trained, holdout)
            if _is_compositional(record)
            else (holdout, trained)
        )
        return Ranking(score, None, tuple(beside), geometry, seeds=BLOCK, by_item=False)

    def companions(self, record: Record) -> dict[str, Companion]:
        control = "gru-tuned" if _is_compositional(record) else "logistic"
        names = {"ablation": record.declarations["ablation"], "control": control}
        return {role: Companion(n) for role, n in names.items() if n not in (None, record.method)}


def _is_compositional(record: Record) -> bool:
    return record.provenance.data == data_of("compositional")


FAMILY = Episodic()
