"""The episodic family, as the rest of the suite sees it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, model_validator

from consolibench.core.errors import unknown
from consolibench.core.workspace import Workspace
from consolibench.episodic import columns
from consolibench.episodic.glossary import GLOSSARY
from consolibench.episodic.plan import RunSetup, development_seeds, plan_jobs
from consolibench.episodic.task import WORLDS, EpisodicTask
from consolibench.family.interface import Family
from consolibench.family.plan import Job, Request
from consolibench.family.task import Ablation, Schema

if TYPE_CHECKING:
    from consolibench.episodic.given import Given


class Declarations(Schema):
    """The class attributes that an episodic method may set."""

    ablation: Ablation = None
    role: Literal["entry", "control", "reference"] = "entry"
    oracle: bool = False
    one_seed: bool = False  # whether its tensors have no seed axis, so that each seed is a job
    scored_in_training_mode: bool = Field(False, exclude=True)  # only the method's side reads it
    world: Literal["compositional", "ring"] | None = None  # set if the method fits only one world

    @model_validator(mode="before")
    @classmethod
    def _make_an_oracle_a_reference(cls, given: dict[str, Any]) -> dict[str, Any]:
        return given | {"role": "reference"} if given.get("oracle") else given


class Episodic(Family[EpisodicTask, RunSetup]):
    """The hooks of the episodic family. `Family` documents each."""

    description = "Learning the structure of a set of tasks, met one block at a time."
    glossary = GLOSSARY
    declarations_type = Declarations
    revision = 1
    submission_tasks = summary_tasks = ("ring", "ring-hard", "ring-wide", "compositional")
    summary_metric = "accuracy"  # on the holdout tasks of a ring, and in the compositional probe

    ranking = staticmethod(columns.ranking)

    def task_type(self, content: Mapping[str, Any]) -> type[EpisodicTask]:
        world = str(content.get("world", ""))
        if world not in WORLDS:
            raise unknown("`world:` of an episodic task", world, WORLDS)
        return WORLDS[world]

    def why_not_applicable(self, task: EpisodicTask, declarations: Mapping[str, Any]) -> str | None:
        world = declarations["world"]
        return None if world in (None, task.world) else f"it is made for the {world} world"

    def plan(self, request: Request[EpisodicTask], workspace: Workspace) -> list[Job[RunSetup]]:
        return plan_jobs(request, self.revision)

    def validation_seeds(self, request: Request[EpisodicTask]) -> tuple[int, ...]:
        return development_seeds(request)

    def default_device(self, request: Request[EpisodicTask]) -> str:
        return "cpu"  # the tensors are so small that a GPU would wait for Python

    def check_tasks(self, workspace: Workspace) -> dict[str, str]:
        return dict.fromkeys(WORLDS, "check")

    def given(self, setup: RunSetup, seed: int) -> "Given":
        from consolibench.episodic.given import given

        return given(setup, seed)


FAMILY = Episodic()
