"""Plans an episodic request: one job for each batch of seeds, or for each seed."""

from dataclasses import dataclass
from itertools import groupby

from consolibench.episodic.task import EpisodicProtocol, EpisodicTask
from consolibench.family.plan import Job, Request
from consolibench.records.record import SharedInputs

# A job runs this many seeds as one batch, so that rounding cannot depend on which of them were
# asked for. Only a method that is written for one seed runs them one by one.
SEEDS_PER_JOB = 30
# Boards show this many worlds. The next as many are the development worlds, which choose settings.
TEST_WORLDS = 30
DEVELOPMENT = "development"  # the protocol that has only those


@dataclass(frozen=True)
class RunSetup:
    """What the harness needs for one batch of seeds."""

    task: EpisodicTask
    protocol: EpisodicProtocol
    seeds: tuple[int, ...]
    oracle: bool
    save_traces: bool
    device: str
    one_seed: bool  # whether the method's tensors have no seed axis


def data_label(kind: str) -> str:
    """Return what a record stores in place of a fingerprint of its data: the kind of its world."""
    return f"generated {kind}"


def development_seeds(request: Request[EpisodicTask]) -> tuple[int, ...]:
    """Return the seed of a development world for each of the request's test worlds."""
    if request.protocol == DEVELOPMENT:
        return ()
    return tuple(TEST_WORLDS + seed for seed in request.seeds if seed < TEST_WORLDS)


def plan_jobs(request: Request[EpisodicTask], revision: int) -> list[Job[RunSetup]]:
    """Return a job for each batch of seeds. Methods share no work, so no job needs a stage."""
    task = request.task
    inputs = SharedInputs(data=data_label(task.kind), family_revision=revision)
    one_seed = request.declarations["one_seed"]
    jobs, size = [], 1 if one_seed else SEEDS_PER_JOB
    for batch, asked in groupby(request.seeds, lambda seed: seed // size):
        setup = RunSetup(
            task,
            task.protocols[request.protocol],
            tuple(range(batch * size, (batch + 1) * size)),
            request.declarations["oracle"],
            request.save_traces,
            request.device,
            one_seed,
        )
        runs = tuple(request.run(seed, inputs) for seed in asked)
        jobs.append(Job(runs, request.method.code, setup))
    return jobs
