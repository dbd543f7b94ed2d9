"""Plans a language request: phase 1, and then a job for each seed."""

from dataclasses import dataclass
from pathlib import Path

from consolibench.core.errors import UsageError
from consolibench.core.hashing import digest
from consolibench.core.workspace import Workspace
from consolibench.family.plan import Job, Request, Stage
from consolibench.family.pretrained import PretrainedModel
from consolibench.family.task import Protocol
from consolibench.language.data.corpus import Corpus, find_splits
from consolibench.language.model.backbone_info import download_backbone, find_backbone
from consolibench.language.model.footprint import peak_ram
from consolibench.language.task import BUDGET, REVISION, LanguageProtocol, LanguageTask
from consolibench.records.record import SharedInputs

BACKBONE = "backbone"  # the folder of the weights, in phase 1's entry


@dataclass(frozen=True)
class PhaseOneSetup:
    """What phase 1 needs: the model to fine-tune, and the problems to train on."""

    pretrained: PretrainedModel
    train: Corpus
    protocol: LanguageProtocol
    checkpoints: Path
    keeps_problems: bool = False  # those of validation, as text, for their accuracy


@dataclass(frozen=True)
class RunSetup:
    """What the harness needs for one run."""

    pretrained: PretrainedModel
    protocol: LanguageProtocol
    phase_one: Path  # the cache's entry for the fine-tuned backbone and the examples
    fit: Path  # the cache's entry for what the method learns, which tasks share
    checkpoints: Path
    scores: Path  # the cache's folder for scores that several runs share
    since: float  # a Unix time; a fit or a shared score from before it is made again
    in_container: bool
    control: bool  # whether the method may change the backbone's weights
    keep: float | None  # the budget, if the method's hook is `compress`
    method_key: str  # changes with all that decides `fit`, but for the seed
    test: Corpus
    longer: Corpus | None  # a further test, of longer chains
    by_accuracy: bool  # whether the task is ranked by it, so that validation needs replies too
    answer_alone: bool  # whether the test's loss is on the answer, and not on the solution
    seed: int
    save_traces: bool


def plan_jobs(request: Request[LanguageTask], workspace: Workspace) -> list[Job[RunSetup]]:
    """Load the task's data, and return a job for each seed. They all need the same phase 1."""
    task, declared = request.task, request.declarations
    keep = _budget(request)
    splits = {name: split.load() for name, split in find_splits(task, workspace).items()}
    train, test, by_accuracy = splits["train"], splits["test"], task.ranked_by == "accuracy"
    protocol = task.protocols[request.protocol].model_copy(update={"device": request.device})
    pretrained = find_backbone(task.params.backbone, workspace)
    inputs = SharedInputs(
        data=digest([split.fingerprint for split in splits.values()]),
        data_differs=train.differs or test.differs,
        model=pretrained.revision,
        family_revision=REVISION,
    )
    # Phase 1's key leaves out what affects only the test.
    ignored = {*Protocol.model_fields, "sizes", "reply_tokens", "curve_steps", "device"}
    training = protocol.hashed_fields(exclude=ignored)
    sizes = protocol.sizes.hashed_fields(exclude={"test", "answered", "longer", "drift"})
    key = digest([REVISION, pretrained.revision, train.fingerprint, training, sizes, by_accuracy])
    phase_one = Stage(
        f"fine-tuning {pretrained.name.rpartition('/')[2]} on {task.params.train}",
        workspace.entry("phase-1", key),
        "consolibench.language.phases.phase_one:build",
        PhaseOneSetup(
            pretrained, train, protocol, workspace.entry("checkpoints", key), by_accuracy
        ),
        download="consolibench.language.plan:download",
        fetches=pretrained.to_download,
        device=request.device,
        memory=peak_ram(pretrained, protocol, trains_it=True, learns=True),
    )
    jobs, code = [], request.method.code
    control = declared["role"] == ("control" if keep is None else "reference")
    learns = "fit" in request.method.functions
    memory = peak_ram(pretrained, protocol, trains_it=control and learns, learns=learns)
    method_key = digest([key, code.source.code_hash, request.params, request.in_container, keep])
    for seed in request.seeds:
        fit = digest([method_key, seed])
        setup = RunSetup(
            pretrained,
            protocol,
            phase_one.entry,
            workspace.entry("fits", fit),
            workspace.entry("checkpoints", fit),
            workspace.cache / "scores",
            since=request.since,
            in_container=request.in_container,
            control=control,
            keep=keep,
            method_key=method_key,
            test=test,
            longer=splits.get("longer"),
            by_accuracy=by_accuracy,
            answer_alone=task.loss_on == "answer",
            seed=seed,
            save_traces=request.save_traces,
        )
        runs = (request.run(seed, inputs),)
        weights = (phase_one.entry / BACKBONE,)
        jobs.append(
            Job(runs, code, setup, (phase_one,), weights, fills=(setup.fit,), memory=memory)
        )
    return jobs


def download(setup: PhaseOneSetup) -> None:
    """Fetch what phase 1 needs from the network."""
    download_backbone(setup.pretrained)


def _budget(request: Request[LanguageTask]) -> float | None:
    """Return the share of the cache that the method may keep, or None if it rewrites."""
    method, task, keep = request.method.name, request.task.name, request.task.params.keep
    if request.declarations.get("hook", "rewrite") == "rewrite":
        return None
    if keep is None:
        raise UsageError(
            f"{method} needs a budget, and {task} has none here; give one with --set task.keep=0.5."
        )
    return BUDGET.limit(request) or 1.0
