"""Plans a vision request: encoder → traces → a readout for each seed → a job for each seed."""

from dataclasses import dataclass
from pathlib import Path

from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace
from consolibench.family.plan import LEAST_MEMORY, Job, Request, Stage
from consolibench.images.plan import TracesSetup, dataset_of, input_bytes, plan_traces, task_title
from consolibench.vision.task import ReadoutTraining, VisionTask

# How many times the size of its inputs a job takes, beyond `LEAST_MEMORY`. The most demanding
# baselines of the published tasks take from 9 to 14.
_COPIES_OF_THE_INPUTS = 12


@dataclass(frozen=True)
class SeedSetup:
    """What decides one seed's A and B, and its reference readout."""

    traces: TracesSetup
    classes: int
    crossfit: float  # B's share of the training pool
    readout: ReadoutTraining
    seed: int


@dataclass(frozen=True)
class RunSetup:
    """What the harness needs for one run."""

    data: SeedSetup
    readout: Path  # the reference readout's entry in the cache
    all_labels: bool  # whether the method gets the labels of B too
    pixels: bool  # whether the method gets images in place of traces
    save_traces: bool


def plan_jobs(
    request: Request[VisionTask], workspace: Workspace, revision: int
) -> list[Job[RunSetup]]:
    """Return a job for each seed of the request, with the stages that it needs."""
    task, declared = request.task, request.declarations
    all_labels, pixels = declared["labels"] == "all", declared["needs"] == "pixels"
    dataset = dataset_of(task, workspace)
    classes, jobs = dataset.classes(task.data), []
    for seed in request.seeds:
        traces = plan_traces(request, dataset, seed, workspace, revision)
        data = SeedSetup(traces.setup, classes, task.params.crossfit, task.readout, seed)
        key = [traces.key, classes, data.crossfit, task.readout.hashed_fields(), seed]
        key += [task.params.examples, task.params.label_noise]
        readout = Stage(
            f"reference readout for {task_title(request)}, seed {seed}",
            workspace.entry("readout", digest([revision, key])),
            "consolibench.vision.reference:build_readout",
            data,
            traces.stages,
        )
        setup = RunSetup(data, readout.entry, all_labels, pixels, request.save_traces)
        runs = (request.run(seed, traces.inputs),)
        inputs = input_bytes(task, traces.setup, pixels=pixels)
        memory = LEAST_MEMORY + _COPIES_OF_THE_INPUTS * inputs
        jobs.append(Job(runs, request.method.code, setup, (readout,), memory=memory))
    return jobs
