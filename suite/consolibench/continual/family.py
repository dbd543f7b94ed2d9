"""The continual family's hooks. Importing this loads neither torch, SciPy nor matplotlib."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from consolibench.continual.columns import RANKING
from consolibench.continual.glossary import GLOSSARY
from consolibench.continual.plan import RunSetup, plan_jobs
from consolibench.continual.task import BUDGET, TASK_TYPES, TASKS_WITH_ROOM, ContinualTask
from consolibench.core.workspace import Workspace
from consolibench.family.columns import Ranking
from consolibench.family.plan import Job, Request
from consolibench.family.task import Ablation, Schema
from consolibench.images.data.schemas import data_type
from consolibench.images.family import ImageFamily
from consolibench.records.record import Record

if TYPE_CHECKING:
    from consolibench.continual.contract import Day, Stream


class Declarations(Schema):
    """The class attributes that a continual method may set. `ContinualMethod` explains them."""

    ablation: Ablation = None
    inputs: Literal["pixels", "traces"] | None = None  # None takes either
    keeps: Literal["examples", "summaries", "weights", "mix"] | None = None
    role: Literal["entry", "control", "reference"] = "entry"  # a reference has no budget or rank
    scored_in_training_mode: bool = Field(False, exclude=True)  # only the method's side reads it


class Continual(ImageFamily[ContinualTask, RunSetup]):
    """The family of tasks on which only a counted number of bytes survives each night."""

    description = "Classes arrive day by day, and only a counted number of bytes survives a night."
    glossary = GLOSSARY
    declarations_type = Declarations
    budget = BUDGET
    revision = 2
    forgets_on_reset = True
    longest_literal = 256
    submission_tasks = summary_tasks = TASKS_WITH_ROOM
    summary_metric = "test_accuracy"
    demonstration_tasks = ("split-digits",)

    def task_type(self, content: Mapping[str, Any]) -> type[ContinualTask]:
        return TASK_TYPES[data_type(content)]

    def why_not_applicable(
        self, task: ContinualTask, declarations: Mapping[str, Any]
    ) -> str | None:
        wanted = declarations.get("inputs")
        if wanted in (None, task.input_kind):
            return None
        return f"it takes only {wanted}, and the task gives {task.input_kind}"

    def plan(self, request: Request[ContinualTask], workspace: Workspace) -> list[Job[RunSetup]]:
        return plan_jobs(request, workspace, self.revision)

    def default_device(self, request: Request[ContinualTask]) -> str:
        return "cpu"  # the networks are small, and every night would start the GPU anew

    def with_own_cache(self, setup: RunSetup, folder: Path) -> RunSetup:
        return replace(setup, shared_scores=None)

    def check_tasks(self, workspace: Workspace) -> dict[str, str]:
        return {"split-digits": "quick"}

    def given(self, setup: RunSetup, seed: int) -> list[tuple["Stream", "Day"]]:
        from consolibench.continual.harness import given

        return given(setup)

    def ranking(self, record: Record) -> Ranking:
        return RANKING


FAMILY = Continual()
