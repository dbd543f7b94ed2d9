"""Decides which encoder a task needs, and plans the cached stages that make its traces.

Nothing here imports torch. `images.stages` has the code that the stages run.
"""

import math
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from safetensors import safe_open

from consolibench.catalogue.requests import task_sweep
from consolibench.core.hashing import digest, file_digest
from consolibench.core.workspace import Workspace, bundled
from consolibench.family.plan import Request, Stage
from consolibench.family.task import Schema
from consolibench.images.data.dataset import Dataset, find_source, load
from consolibench.images.data.schemas import Published, Rows
from consolibench.images.features import encoder_version, find_encoder, plan_features
from consolibench.images.labels import Labelling
from consolibench.images.task import EncoderParams, EncoderTraining, ImageTask
from consolibench.records.entries import format_settings
from consolibench.records.record import SharedInputs

ENCODER_FILE = "encoder.safetensors"

_USUAL_TRACE = 512  # a pretrained encoder tells the size of its traces only once it runs


class Recipe(Schema):
    """All that is needed to train an encoder again. An encoder's file holds it as metadata."""

    data: str  # the data set's fingerprint
    rows: int  # how many training images are used, those held out included
    shape: tuple[int, int, int]
    latent: int
    training: EncoderTraining
    kind: Literal["ae", "vae"] = "ae"
    seed: int = 0

    def released(self) -> Path | None:
        """Return the file of the released encoder with exactly this recipe, or None."""
        return _releases().get(self)


def read_recipe(path: Path) -> Recipe:
    """Return the recipe that is stored in an encoder's file."""
    with safe_open(path, framework="numpy") as file:
        return Recipe.model_validate_json(file.metadata()["recipe"])


@cache
def _releases() -> dict[Recipe, Path]:
    """Return the encoders that ship with the package, by recipe."""
    return {read_recipe(path): path for path in bundled("tasks").glob("encoders/*.safetensors")}


@dataclass(frozen=True)
class EncoderSetup:
    """The input of the stage that trains an encoder."""

    dataset: Dataset
    recipe: Recipe
    device: str
    checkpoints: Path
    # An encoder that seeds share must not depend on the processor. One that a seed has to itself
    # is a draw among many, and may be trained in bfloat16 wherever that is faster.
    is_shared: bool = True


@dataclass(frozen=True)
class TracesSetup:
    """Which examples a protocol uses, how their traces are made, and where those are kept."""

    dataset: Dataset
    rows: Rows
    labelling: Labelling
    device: str
    # The entries of the cache that hold the traces, in order. With none, the examples are used as
    # they are stored.
    folders: tuple[Path, ...] = ()
    encoder: Path | None = None  # the autoencoder's file, if the traces are its codes
    wake: dict[str, Any] | None = None  # the options of wake inference, if there is any


@dataclass(frozen=True)
class TracesPlan:
    """The traces of one seed, with the stages that make them."""

    setup: TracesSetup
    key: list[object]  # identifies the traces, for the cache key of a stage that reads them
    stages: tuple[Stage, ...]
    inputs: SharedInputs  # what a run's id and record say of the data and the encoder


def dataset_of(task: ImageTask, workspace: Workspace) -> Dataset:
    """Return the task's data set, from the cache if its files are as they were."""
    data = task.data_to_read
    return workspace.once(repr(data), partial(load, data, workspace))


def plan_traces(
    request: Request, dataset: Dataset, seed: int, workspace: Workspace, revision: int
) -> TracesPlan:
    """Plan the traces of one seed of a request, whose task is an `ImageTask`.

    `revision` is that of the family. It is part of every cache key.
    """

    def entry(kind: str, key: object) -> Path:
        return workspace.entry(kind, digest([revision, key]))

    def inputs(model: str | None) -> SharedInputs:
        differs = dataset.difference(task.data) is not None
        return SharedInputs(
            data=dataset.fingerprint, data_differs=differs, model=model, family_revision=revision
        )

    task, device, name = request.task, request.device, task_title(request)
    rows = _rows(task, request.protocol, dataset)
    labelling = Labelling(
        dataset.classes(task.data), task.params.examples, task.params.label_noise, seed
    )
    if labelling.examples:
        where = f"{task.name} under the protocol {request.protocol}"
        labelling.require_enough(dataset.split("train").labels[: rows.train], where)
    setup = TracesSetup(dataset, rows, labelling, device)
    key: list[object] = [dataset.fingerprint, rows.model_dump()]
    if task.pretrained_encoder:
        pretrained = find_encoder(task.pretrained_encoder, workspace)
        stages = tuple(plan_features(request, dataset, rows, pretrained, workspace))
        setup = replace(setup, folders=tuple(stage.entry for stage in stages))
        key += [folder.name for folder in setup.folders]
        version = encoder_version(pretrained, task.params.image_size)
        return TracesPlan(setup, key, stages, inputs(version))
    if (recipe := recipe_for(task, request.protocol, dataset)) is None:
        return TracesPlan(setup, key, (), inputs(None))

    # Seeds with an encoder each still share a table, so their records name one model.
    shared_name = None
    if task.protocols[request.protocol].encoder_per_seed:
        shared_name = f"per-seed-{digest(recipe.hashed_fields())}"
        recipe = recipe.model_copy(update={"seed": seed})

    needs: tuple[Stage, ...] = ()
    if encoder := recipe.released():
        model = file_digest(encoder)
    else:
        model = f"trained-{digest(recipe.hashed_fields())}"
        folder, builder = entry("encoder", model), "consolibench.images.stages:build_encoder"
        checkpoints = entry("checkpoints", model)
        training = EncoderSetup(dataset, recipe, device, checkpoints, is_shared=not shared_name)
        needs = (
            Stage(f"training an encoder for {name}", folder, builder, training, device=device),
        )
        encoder = folder / ENCODER_FILE

    is_wake = task.params.traces == "wake"
    wake = task.params.model_dump(include={"energy", "step_size"}) if is_wake else None
    key += [model, wake]
    folder, builder = entry("traces", key), "consolibench.images.stages:build_traces"
    setup = replace(setup, folders=(folder,), encoder=encoder, wake=wake)
    title = f"{'wake inference on' if wake else 'encoding'} {name}"
    stage = Stage(title, folder, builder, setup, needs, device=device)
    return TracesPlan(setup, key, (stage,), inputs(shared_name or model))


def input_bytes(task: ImageTask, setup: TracesSetup, *, pixels: bool = False) -> int:
    """Return the size of a run's traces, or of its `pixels`, as float32."""
    if pixels or not setup.folders:
        numbers = math.prod(setup.dataset.shape)
    elif setup.encoder and isinstance(task.params, EncoderParams):
        numbers = task.params.latent
    else:
        numbers = _USUAL_TRACE
    return 4 * numbers * (setup.rows.train + setup.rows.test)


def task_title(request: Request) -> str:
    """Return the task's name followed by its changed settings, for the title of a stage."""
    return " ".join([request.task.name, *format_settings(request.task_params)])


def recipe_for(task: ImageTask, protocol: str, dataset: Dataset) -> Recipe | None:
    """Return the recipe of the task's autoencoder, or None if it has none."""
    if task.pretrained_encoder or not (
        isinstance(task.params, EncoderParams) and task.params.encodes
    ):
        return None
    height, width, channels = dataset.shape
    # For colour, the paper's width would take hours on a CPU.
    default = EncoderTraining(width=16) if channels == 3 else EncoderTraining()
    return Recipe(
        data=dataset.fingerprint,
        rows=_rows(task, protocol, dataset).train,
        shape=(height, width, channels),
        latent=task.params.latent,
        training=task.protocols[protocol].encoder or default,
        kind="vae" if task.params.encoder == "vae" else "ae",
    )


def prepare_data(task: ImageTask, workspace: Workspace) -> dict[str, str]:
    """Fetch, check and cache the task's data, and return the facts that `bench data` prints."""
    # A user's files are always read again, so that the warnings about them are shown.
    dataset = load(task.data_to_read, workspace, again=not isinstance(task.data, Published))
    rows, classes = dataset.rows, dataset.classes(task.data)
    facts = {
        "source": find_source(task.data, workspace).place,
        "examples": f"{rows.train:,} train and {rows.test:,} test, "
        f"of {' × '.join(map(str, dataset.shape))}, in {classes} classes",
        "fingerprint": dataset.fingerprint,
    }
    if difference := dataset.difference(task.data):
        facts["fingerprint"] += f" (differs from the task's: {difference})"
    elif isinstance(task.data, Published) and task.data.fingerprint:
        facts["fingerprint"] += " (the task's own)"
    if task.pretrained_encoder:
        facts["encoder"] = f"{task.pretrained_encoder}, which encodes the images on first use"
    elif isinstance(task.params, EncoderParams) and task.params.encodes:
        released = ", ".join(p for p in task.protocols if _is_released(task, p, dataset))
        facts["encoder"] = f"released for {released}" if released else "trained on first use"
    return facts | {"cached in": str(dataset.folder)}


def _is_released(task: ImageTask, protocol: str, dataset: Dataset) -> bool:
    """Return whether every encoder that the protocol needs ships with the package."""
    recipe = recipe_for(task, protocol, dataset)
    if recipe is None or task.protocols[protocol].encoder_per_seed:
        return False
    sizes = task_sweep(task, protocol).get("latent", [recipe.latent])
    return all(recipe.model_copy(update={"latent": size}).released() for size in sizes)


def _rows(task: ImageTask, protocol: str, dataset: Dataset) -> Rows:
    """Return the size of each split under the protocol, capped at what the data set has."""
    whole = dataset.rows
    wanted = task.protocols[protocol].rows or whole
    return Rows(train=min(wanted.train, whole.train), test=min(wanted.test, whole.test))
