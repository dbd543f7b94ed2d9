"""The vision family's hooks. Importing this loads neither torch, SciPy nor matplotlib."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from consolibench.core.workspace import Workspace
from consolibench.family.columns import Ranking
from consolibench.family.plan import Job, Request
from consolibench.family.task import Ablation, Schema
from consolibench.images.data.schemas import data_type
from consolibench.images.family import ImageFamily
from consolibench.records.means import Mean
from consolibench.records.record import Record
from consolibench.records.store import RunFiles
from consolibench.vision import columns
from consolibench.vision.glossary import GLOSSARY
from consolibench.vision.plan import RunSetup, plan_jobs
from consolibench.vision.task import TASK_TYPES, OwnTracesTask, VisionTask

if TYPE_CHECKING:
    from consolibench.metrics.intervals import Estimate
    from consolibench.vision.contract import Memory


class Declarations(Schema):
    """The class attributes that a vision method may set. `VisionMethod` explains them."""

    labels: Literal["A", "all"] = "A"
    needs: Literal["traces", "autoencoder", "pixels"] = "traces"
    ablation: Ablation = None
    role: Literal["entry", "control"] = "entry"
    scored_in_training_mode: bool = Field(False, exclude=True)  # only the method's side reads it


class Vision(ImageFamily[VisionTask, RunSetup]):
    """The family of tasks that classify images from their stored traces."""

    description = "Consolidation of the traces that a frozen encoder made of images."
    glossary = GLOSSARY
    declarations_type = Declarations
    revision = 1
    submission_tasks = summary_tasks = ("cifar10", "mnist", "fashion-mnist")
    summary_metric = "test_accuracy"
    demonstration_tasks = ("digits",)

    def task_type(self, content: Mapping[str, Any]) -> type[VisionTask]:
        return TASK_TYPES[data_type(content)]

    def why_not_applicable(self, task: VisionTask, declarations: Mapping[str, Any]) -> str | None:
        if (needs := declarations["needs"]) == "traces":
            return None
        if isinstance(task, OwnTracesTask):
            return f"it needs the {needs}, and this task has traces alone"
        if task.pretrained_encoder:
            return f"it needs the {needs}, and a pretrained encoder gives traces and no decoder"
        return None

    def plan(self, request: Request[VisionTask], workspace: Workspace) -> list[Job[RunSetup]]:
        return plan_jobs(request, workspace, self.revision)

    def check_tasks(self, workspace: Workspace) -> dict[str, str]:
        return {"digits": "standard"}  # this protocol has a released encoder

    def extra_columns(self, row: Mean, table: Sequence[Mean]) -> Mapping[str, "Estimate"]:
        from consolibench.vision.frontiers import distances

        return distances(row, table)

    def given(self, setup: RunSetup, seed: int) -> "Memory":
        from consolibench.vision.harness import given

        return given(setup)

    def ranking(self, record: Record) -> Ranking:
        return columns.ranking(record)

    def published_files(self, files: RunFiles) -> dict[str, Any]:
        from consolibench.vision.figures import published_files

        return published_files(files)


FAMILY = Vision()
