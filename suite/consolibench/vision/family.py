"""The vision family, as the rest of the suite sees it."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, cast

from consolibench.core import catalogue
from consolibench.core.entries import Entry
from consolibench.core.errors import UsageError
from consolibench.core.estimate import Estimate
from consolibench.core.family import Column, Companion, Family, Plot, Ranking
from consolibench.core.records import Record
from consolibench.core.requests import task_sweep
from consolibench.core.tasks import Schema
from consolibench.core.work import Job, Request
from consolibench.core.workspace import Workspace
from consolibench.vision.data.dataset import Dataset, find_supply, load
from consolibench.vision.frontiers import MIN_POINTS, REGULARISERS, distances
from consolibench.vision.plan import plan_jobs, recipe_for
from consolibench.vision.task import (
    OwnImages,
    OwnImagesTask,
    OwnTracesTask,
    Published,
    PublishedTask,
    VisionTask,
)

log = logging.getLogger(__name__)

CONTROL = "online-tuned"

_FIGURES = "consolibench.vision.figures"
_RANKING = Ranking(
    Column("test_accuracy"),
    Column("val_accuracy"),
    beside=(Column("gap"),),
    further=(
        Column("gap_seen"),
        Column("shift_accuracy"),
        Column("mi_input", percent=False, digits=1),
        Column("mi_conditional", percent=False, digits=1),
    ),
    declared=("labels",),
)
_OPEN = replace(_RANKING, division="open")


class Declarations(Schema):
    """What a vision method says of itself."""

    labels: Literal["A", "all"] = "A"
    needs: Literal["traces", "autoencoder", "pixels"] = "traces"
    ablation: str | None = "online"
    role: Literal["entry", "control"] = "entry"


class Vision(Family):
    """Implements `Family`."""

    description = "Consolidation of the traces that a frozen autoencoder made of images."
    declarations_type = Declarations
    revision = 1
    submitted_on = summary_tasks = ("cifar10", "mnist", "fashion-mnist")
    summary_metric = "test_accuracy"
    demonstrations = ("digits",)
    figures: ClassVar = {
        "capacity": Plot(
            f"{_FIGURES}.capacity:capacity", "results at several values of task.latent"
        ),
        "frontier": Plot(
            f"{_FIGURES}.frontier:frontier",
            f"{MIN_POINTS} settings of the regularisers on the same seeds, as in `bench run "
            "--method dropout --set p=0.2,0.35,0.5,0.65,0.8` on this task",
            every_setting=True,
            always=REGULARISERS,
        ),
        "steps": Plot(f"{_FIGURES}.curves:steps"),
        "geometry": Plot(f"{_FIGURES}.curves:geometry"),
        "training": Plot(f"{_FIGURES}.curves:training", "a method that trains with `train`"),
        "norms": Plot(f"{_FIGURES}.traces:norms", "a method with steps, such as replay"),
        "dreams": Plot(
            f"{_FIGURES}.traces:dreams", "images and a method with steps, such as replay"
        ),
    }

    def task_type(self, content: Mapping[str, Any]) -> type[VisionTask]:
        data = content.get("data")
        keys = data.keys() if isinstance(data, dict) else set()
        own = keys & {"images", "traces"}
        if not own and keys & Published.model_fields.keys() - OwnImages.model_fields.keys():
            return PublishedTask
        if len(own) != 1:
            raise UsageError(
                "A vision task needs `data:`, and under it either `images: PATH` or `traces: PATH`."
            )
        return OwnImagesTask if "images" in keys else OwnTracesTask

    def misfit(self, task: VisionTask, declarations: Mapping[str, Any]) -> str | None:
        if isinstance(task, OwnTracesTask) and declarations["needs"] != "traces":
            return f"it needs the {declarations['needs']}, and this task has traces alone"
        return None

    def data_status(self, task: VisionTask, workspace: Workspace) -> str:
        supply = find_supply(task.data, workspace)
        return f"{supply.place}, {'cached' if supply.note.exists() else 'not read yet'}"

    def prepare(self, task: VisionTask, workspace: Workspace) -> dict[str, str]:
        dataset = _checked_data(task, workspace, again=not isinstance(task.data, Published))
        rows, classes = dataset.rows, dataset.classes(task.data)
        facts = {
            "source": find_supply(task.data, workspace).place,
            "examples": f"{rows.train:,} train and {rows.test:,} test, "
            f"of {' × '.join(map(str, dataset.shape))}, in {classes} classes",
            "fingerprint": dataset.fingerprint,
        }
        if difference := dataset.difference(task.data):
            facts["fingerprint"] += f" (differs from the task's: {difference})"
        elif isinstance(task.data, Published) and task.data.fingerprint:
            facts["fingerprint"] += " (the task's own)"
        if not isinstance(task, OwnTracesTask):
            released = ", ".join(p for p in task.protocols if _is_released(task, p, dataset))
            facts["encoder"] = f"released for {released}" if released else "trained on first use"
        return facts | {"cached in": str(dataset.folder)}

    def plan(self, request: Request, workspace: Workspace) -> list[Job]:
        dataset = _checked_data(cast(VisionTask, request.task), workspace)
        return plan_jobs(request, dataset, workspace, self.revision)

    def trials(self, workspace: Workspace) -> dict[str, str]:
        return {"digits": "standard"}  # whose encoder is released

    def ranking(self, record: Record) -> Ranking:
        return _OPEN if record.declarations.get("needs") == "pixels" else _RANKING

    def standing(self, entry: Entry, table: Sequence[Entry]) -> Mapping[str, Estimate]:
        return distances(entry, table)

    def companions(self, record: Record) -> dict[str, Companion]:
        labels, ablation = record.declarations["labels"], record.declarations["ablation"]
        companions = {}
        if ablation:
            # A method that merely can use B's labels keeps them when it is switched off. One
            # that must, uses them to consolidate.
            settings = {}
            if "labels" in catalogue.bundled_method(ablation, record.family).parameters:
                settings["labels"] = labels if "labels" in record.params else "A"
            companions["ablation"] = Companion(ablation, settings)
        if record.method != CONTROL:
            companions["control"] = Companion(CONTROL, {"labels": labels})
        return companions


def _is_released(task: VisionTask, protocol: str, dataset: Dataset) -> bool:
    recipe = recipe_for(task, protocol, dataset)
    if recipe is None or task.protocols[protocol].encoder_per_seed:
        return False
    sizes = task_sweep(task, protocol).get("latent", [recipe.latent])
    return all(recipe.model_copy(update={"latent": size}).released() for size in sizes)


def _checked_data(task: VisionTask, workspace: Workspace, *, again: bool = False) -> Dataset:
    dataset = load(task.data, workspace, again=again)
    if isinstance(task.data, Published) and (difference := dataset.difference(task.data)):
        place = find_supply(task.data, workspace).place
        bundled = map(catalogue.bundled_task, catalogue.task_files())
        known = {t.data.fingerprint: t.data.name for t in bundled if isinstance(t, PublishedTask)}
        if (held := known.get(dataset.fingerprint, task.data.name)) != task.data.name:
            raise UsageError(f"{place} holds {held}, not {task.data.name}; replace the files.")
        log.warning(
            "The copy of %s in %s is not the one that the task records (%s), so its results get "
            "a table of their own, apart from the published board.",
            task.data.name,
            place,
            difference,
        )
    return dataset


FAMILY = Vision()
