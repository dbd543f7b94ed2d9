"""Does one vision run: gives a method its `Memory`, lets it learn, and scores what it recalls."""

import json
from collections.abc import Mapping

import torch
from safetensors.torch import save
from torch import Tensor

from consolibench.core import progress
from consolibench.core.hashing import derive_seed
from consolibench.family.contract import Learner
from consolibench.family.plan import Outcome
from consolibench.images.corruptions import KINDS, corrupt
from consolibench.images.encoders import as_images, as_pixels, load_autoencoder
from consolibench.records.store import DREAMS, HISTORY, TRACES
from consolibench.vision.checks import is_batch_dependent
from consolibench.vision.contract import Labelled, Memory
from consolibench.vision.norms import NORMS, Norms
from consolibench.vision.plan import RunSetup
from consolibench.vision.recall import Answers, recall_all
from consolibench.vision.reference import SeedData, load_readout, load_seed_data
from consolibench.vision.scoring import RECONSTRUCTED_IMAGES, Reconstruction, running_gap, score

SHIFTED_ROWS = 8 * KINDS  # the corrupted images whose traces are kept; eight of them have noise


def run(setup: RunSetup, learner: Learner) -> dict[int, Outcome]:
    """Train and score the method, and return the outcome of the job's one seed."""
    seed, source = setup.data.seed, setup.data.traces
    data = load_seed_data(setup.data, pixels=setup.pixels)
    seen = _labelled_rows(setup, data)
    memory = _memory(setup, data, seen)
    learner.place(source.device)
    learner.seed(derive_seed(seed, "method", "fit"))
    with progress.history() as rows:
        learner.call("fit", memory)
    del memory
    learner.call("_enter_evaluation_mode")

    splits = {"train": data.train, "test": data.test, "shifted": data.shifted}
    keep = {
        "train": len(data.train.labels) if setup.save_traces else 0,
        "test": source.rows.test,
        "shifted": SHIFTED_ROWS,
    }
    answers = recall_all(learner, splits, keep, setup.data.classes, seed)

    # A method that works on pixels has traces of its own, which the decoder cannot read.
    reconstruction = None
    if source.encoder and not setup.pixels:
        pixels = source.dataset.split("test").inputs[: min(RECONSTRUCTED_IMAGES, source.rows.test)]
        reconstruction = Reconstruction(load_autoencoder(source.encoder).decoder, pixels)
    scores = score(answers, data, seen, reconstruction)

    history = {"readout": json.loads((setup.readout / HISTORY).read_bytes()), "method": rows}
    trained = rows or (history["readout"] if _is_the_readout(answers["test"], setup, data) else [])
    diagnostics = running_gap(trained, scores.metrics["test_accuracy"]) | scores.diagnostics
    files = {HISTORY: json.dumps(history).encode()}
    traces = answers["test"].traces
    if len(traces) > 1:
        norms = Norms.from_norms(traces[[0, -1]].norm(dim=-1).numpy())
        files[NORMS] = norms.model_dump_json().encode()
        if reconstruction:
            files[DREAMS] = _dreams_file(answers["shifted"].traces, reconstruction)
    if setup.save_traces:
        files[TRACES] = _traces_file(answers, data)
    dependent = is_batch_dependent(learner, data, answers["test"], setup.data.classes)
    scores = scores.model_copy(update={"diagnostics": diagnostics, "batch_dependent": dependent})
    return {seed: Outcome(scores, files)}


def given(setup: RunSetup) -> Memory:
    """Return the `Memory` that `run` gives the method."""
    data = load_seed_data(setup.data, pixels=setup.pixels)
    return _memory(setup, data, _labelled_rows(setup, data))


def _labelled_rows(setup: RunSetup, data: SeedData) -> Tensor:
    """Return the training rows whose labels the method gets."""
    return torch.arange(data.partition.pool.stop) if setup.all_labels else data.a


def _memory(setup: RunSetup, data: SeedData, seen: Tensor) -> Memory:
    """Build the method's `Memory`, with labels for the training rows `seen`.

    All of it is a copy, so a method that changes it changes no score.
    """

    def copy(index: Tensor | slice) -> Labelled:
        inputs, labels = data.rows(index)
        return Labelled(as_images(inputs) if setup.pixels else inputs, labels)

    b, encoder = copy(data.b), setup.data.traces.encoder
    network = load_autoencoder(encoder) if encoder else None
    return Memory(
        a=copy(data.a),
        b_traces=b.traces,
        b_labels=b.labels if setup.all_labels else None,
        labelled=copy(seen),
        validation=copy(data.partition.validation),
        classes=setup.data.classes,
        readout=load_readout(setup.readout),
        readout_training=setup.data.readout.options,
        autoencoder=(network.encoder, network.decoder) if network else None,
    )


def _is_the_readout(test: Answers, setup: RunSetup, data: SeedData) -> bool:
    """Return whether the method's test answers are those of the reference readout."""
    if setup.pixels:
        return False
    probabilities = load_readout(setup.readout)(data.test.traces).softmax(-1)
    likelihood = probabilities.gather(1, data.test.labels[:, None])[:, 0]
    return test.likelihood[-1].allclose(likelihood, atol=1e-4)


def _dreams_file(shifted_traces: Tensor, reconstruction: Reconstruction) -> bytes:
    """Serialise noisy test images, with what their traces decode to at the first and last step."""
    first, last = (
        as_pixels(reconstruction.decode(shifted_traces[step, ::KINDS])) for step in (0, -1)
    )
    inputs = corrupt(reconstruction.pixels[:SHIFTED_ROWS])[::KINDS].contiguous()
    return save({"input": inputs, "first": first, "last": last})


def _traces_file(answers: Mapping[str, Answers], data: SeedData) -> bytes:
    """Serialise each split's traces, predictions and labels, and the indices of its rows."""

    def split(name: str, found: Answers, labels: Tensor, rows: Tensor) -> dict[str, Tensor]:
        return {
            name: found.traces[:, rows],
            f"{name}_predictions": found.predicted[:, rows],
            f"{name}_labels": labels[rows].long(),
        }

    held_out = torch.arange(len(data.train.labels))[data.partition.held_out]
    tensors = split("test", answers["test"], data.test.labels, torch.arange(len(data.test.labels)))
    for name, rows in {"a": data.a, "b": data.b, "val": held_out}.items():
        tensors |= split(name, answers["train"], data.train.labels, rows)
        tensors[f"{name}_rows"] = data.numbers[rows]
    return save(tensors)
