"""Plans a request on a task of documents: the backbone, the readings, and one job for all seeds."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from consolibench.core.errors import UsageError
from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace
from consolibench.family.plan import Job, Request, Stage
from consolibench.family.pretrained import PretrainedModel
from consolibench.language.documents.data.collection import Collection, load_documents
from consolibench.language.documents.data.questions import Document, Split
from consolibench.language.documents.task import DocumentProtocol, DocumentTask, Storage
from consolibench.language.model.backbone_info import download_backbone, find_backbone
from consolibench.language.model.footprint import least_memory, peak_ram, weight_bytes
from consolibench.language.phases.hardware import how_many_fit
from consolibench.language.plan import BACKBONE
from consolibench.language.task import BUDGET, REVISION
from consolibench.records.record import SharedInputs

SCORED: tuple[Split, ...] = ("validation", "test")

# The documents are read in several stages, which can run side by side. Each stores what fits into
# `STORED_BYTES`, and a job reads any other document for itself. Their repeats take less again.
STORED_BYTES = 800_000_000
_DOCUMENTS_IN_A_STAGE, _MOST_STAGES = 7, 6


@dataclass(frozen=True)
class Material:
    """The model and the documents of a task under one protocol."""

    pretrained: PretrainedModel
    protocol: DocumentProtocol
    collection: Collection
    frozen: Path  # the cache's entry for the checked backbone

    @property
    def weights(self) -> Path:
        """The folder of the backbone."""
        return self.frozen / BACKBONE

    def documents(self, *splits: Split) -> list[Document]:
        """Return those documents of some splits that the protocol takes."""
        sizes = self.protocol.sizes
        return [d for split in splits for d in self.collection.first(getattr(sizes, split), split)]


@dataclass(frozen=True)
class ReadingSetup:
    """What a stage needs to read some of the scored documents, or to repeat them."""

    material: Material
    part: slice
    readings: Path | None = None  # for the repeat, the entry in which they are read


@dataclass(frozen=True)
class SleepSetup:
    """What the harness needs for the runs of one method at one budget."""

    material: Material
    stored: tuple[Path, ...]  # the cache's entries with the readings
    keep: float | None  # the budget, unless the method has none
    storage: Storage
    with_repeat: bool
    keys: dict[int, str]  # by seed, what decides its scores
    scores: Path  # the cache's folder for them
    since: float  # a Unix time; scores from before it are made again


def plan_jobs(request: Request[DocumentTask], workspace: Workspace) -> list[Job[Any]]:
    """Load the task's documents, and return the one job that scores all seeds."""
    task = request.task
    if task.params.keep is None:
        raise UsageError(f"{task.name} needs a budget; give one with --set task.keep=1/8.")
    storage = _storage(request)
    protocol = task.protocols[request.protocol].model_copy(update={"device": request.device})
    collection = load_documents(task, workspace)
    pretrained = find_backbone(task.params.backbone, workspace)
    frozen = workspace.entry("frozen", digest([REVISION, pretrained.revision, protocol.dtype]))
    material = Material(pretrained, protocol, collection, frozen)
    with_repeat = request.declarations["needs"] == "repeat"
    stages = _stages(material, task.name, workspace, with_repeat=with_repeat)

    inputs = SharedInputs(
        data=collection.fingerprint,
        data_differs=collection.differs,
        model=pretrained.revision,
        family_revision=REVISION,
    )
    runs, keep = tuple(request.run(seed, inputs) for seed in request.seeds), BUDGET.limit(request)
    ids = {run.seed: run.id if keep else BUDGET.id_at_any_budget(run) for run in runs}
    setup = SleepSetup(
        material,
        tuple(stage.entry for stage in stages),
        keep,
        storage,
        with_repeat,
        keys={
            seed: digest([key, request.in_container, request.device]) for seed, key in ids.items()
        },
        scores=workspace.cache / "scores",
        since=request.since,
    )
    learns = "fit" in request.method.functions
    memory = peak_ram(pretrained, protocol, trains_it=False, learns=learns)
    memory += weight_bytes(pretrained, protocol)  # the method may load a copy
    job = Job(runs, request.method.code, setup, stages, (material.weights,), memory=memory)
    return [replace(job, harness_settings=tuple(storage.model_fields_set))]


def jobs_that_fit(material: Material) -> int:
    """Return how many jobs can run at once, or raise a `UsageError` if none can."""
    model, protocol = material.pretrained, material.protocol
    job = least_memory(model, protocol, trains_it=False)
    return how_many_fit(model.name, protocol.device, job, job)


def download(material: Material) -> None:
    """Fetch the backbone from the network."""
    download_backbone(material.pretrained)


def _storage(request: Request[DocumentTask]) -> Storage:
    """Return those of the request's settings that are not the method's own."""
    own = request.method.parameters
    storage = Storage(**{name: value for name, value in request.params.items() if name not in own})
    if storage.step and storage.spread != "even":
        raise UsageError(
            f"With step={storage.step}, {request.method.name} keeps as many slots in every head; "
            "use --set spread=even, or --set step=none."
        )
    if storage.step and storage.last:
        raise UsageError("`step` and `last` exclude each other; use --set last=none.")
    return storage


def _stages(
    material: Material, task: str, workspace: Workspace, *, with_repeat: bool
) -> tuple[Stage, ...]:
    """Return the stages that read the scored documents. Each needs the one for the backbone."""
    pretrained, protocol = material.pretrained, material.protocol
    frozen = Stage(
        f"checking {pretrained.name.rpartition('/')[2]}",
        material.frozen,
        "consolibench.language.documents.stages:freeze",
        material,
        download="consolibench.language.documents.plan:download",
        fetches=pretrained.to_download,
        device=protocol.device,
        memory=peak_ram(pretrained, protocol, trains_it=False, learns=False),
    )
    counts = [material.collection.count(getattr(protocol.sizes, split), split) for split in SCORED]
    parts, stages = min(_MOST_STAGES, math.ceil(sum(counts) / _DOCUMENTS_IN_A_STAGE)), []
    documents = [material.collection.fingerprint, counts, protocol.max_tokens]
    disk = f"up to {STORED_BYTES / 1e9:.1f} GB on disk"
    for number in range(parts):
        key = digest([material.frozen.name, protocol.device, documents, number, parts])
        setup = ReadingSetup(material, slice(number, None, parts))
        which = f"the documents of {task} ({number + 1} of {parts}, {disk})"
        reading = Stage(
            f"reading {which}",
            workspace.entry("readings", key),
            "consolibench.language.documents.stages:read",
            setup,
            needs=(frozen,),
            device=frozen.device,
            memory=frozen.memory,
        )
        repeating = replace(
            reading,
            title=f"repeating {which}",
            entry=workspace.entry("repeats", key),
            builder="consolibench.language.documents.stages:repeat",
            setup=replace(setup, readings=reading.entry),
            needs=(reading,),
        )
        stages += [reading, repeating] if with_repeat else [reading]
    return tuple(stages)
