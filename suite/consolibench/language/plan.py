"""Plans a language request: phase 1, and then a job for each seed."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

from consolibench.core.hashing import digest
from consolibench.core.records import Basis
from consolibench.core.work import Job, Request, Stage
from consolibench.core.workspace import Workspace
from consolibench.language.data.corpus import Corpus
from consolibench.language.origin import Origin, find_backbone
from consolibench.language.task import LanguageProtocol, LanguageTask

BACKBONE = "backbone"  # the folder of the weights, in phase 1's entry


@dataclass(frozen=True)
class PhaseOneSetup:
    """What to fine-tune, and on what."""

    origin: Origin
    train: Corpus
    protocol: LanguageProtocol
    checkpoints: Path


@dataclass(frozen=True)
class RunSetup:
    """What the harness needs for one run."""

    origin: Origin
    protocol: LanguageProtocol
    phase_one: Path
    fit: Path  # the cache's entry for what the method learns, which tasks share
    checkpoints: Path
    scores: Path  # where the cache keeps those that several runs have in common
    since: float  # an older one is made again
    confined: bool
    control: bool
    test: Corpus
    seed: int
    save_traces: bool


def plan_jobs(
    request: Request, train: Corpus, test: Corpus, workspace: Workspace, revision: int
) -> list[Job]:
    """A job for each seed."""
    task = cast(LanguageTask, request.task)
    protocol = task.protocols[request.protocol].model_copy(update={"device": request.device})
    origin = find_backbone(task.params.backbone, workspace)
    basis = Basis(
        data=digest([train.fingerprint, test.fingerprint]),
        data_differs=train.differs or test.differs,
        model=origin.revision,
        family_revision=revision,
    )
    training = protocol.model_dump(include={"training", "max_tokens", "batch", "dtype"})
    sizes = protocol.sizes.model_dump(exclude={"test", "answered"})
    key = digest([revision, origin.revision, train.fingerprint, training, sizes])
    phase_one = Stage(
        f"fine-tuning {origin.name.rpartition('/')[2]} on {task.params.train}",
        workspace.entry("phase-1", key),
        "consolibench.language.phase_one:build",
        PhaseOneSetup(origin, train, protocol, workspace.entry("checkpoints", key)),
    )
    jobs, code = [], request.method.code
    for seed in request.seeds:
        fit = digest([key, code.source.digest, request.params, seed, request.confined])
        setup = RunSetup(
            origin,
            protocol,
            phase_one.entry,
            workspace.entry("fits", fit),
            workspace.entry("checkpoints", fit),
            workspace.cache / "scores",
            since=request.since,
            confined=request.confined,
            control=request.declarations["role"] == "control",
            test=test,
            seed=seed,
            save_traces=request.save_traces,
        )
        runs, harness = (request.run(seed, basis),), "consolibench.language.harness:run"
        jobs.append(Job(runs, code, harness, setup, (phase_one,), (phase_one.entry / BACKBONE,)))
    return jobs
