"""Does one continual run: each day's consolidation, and after each night a test of the memory."""

from safetensors.torch import save

from consolibench.continual import nights
from consolibench.continual.checks import is_batch_dependent
from consolibench.continual.contract import Day, Stream
from consolibench.continual.days import Days
from consolibench.continual.handover import with_inputs
from consolibench.continual.plan import RunSetup
from consolibench.continual.scoring import Test, score
from consolibench.core import progress
from consolibench.core.hashing import derive_seed
from consolibench.core.lazy import preload_optimisers
from consolibench.family.cached_scores import measure_once
from consolibench.family.contract import Learner
from consolibench.family.plan import Outcome
from consolibench.records.store import TRACES

preload_optimisers()  # a worker imports this module once, and then forks for each run


def run(setup: RunSetup, learner: Learner) -> dict[int, Outcome]:
    """Take the method through the stream, and return the outcome of the job's one seed."""
    with nights.explaining_lost_attributes(setup.class_name):
        if shared := setup.shared_scores:
            outcome = measure_once(shared, lambda: _measure(setup, learner), learner, setup.since)
        else:
            outcome = _measure(setup, learner)
    return {setup.seed: outcome}


def given(setup: RunSetup) -> list[tuple[Stream, Day]]:
    """Return what `run` gives the method on each day."""
    days = Days(setup)
    return [
        (days.stream(index), with_inputs(days.stored_day(index))) for index in range(setup.nights)
    ]


def _measure(setup: RunSetup, learner: Learner) -> Outcome:
    days, dependent = Days(setup), False
    memory: nights.Memory = {}
    tests, sizes, consolidating, recalling = [], [], list[float](), list[float]()
    learner.place(setup.inputs.device)
    for index in range(setup.nights):
        stream, is_last = days.stream(index), index == setup.nights - 1
        night, morning = (derive_seed(setup.seed, part, str(index)) for part in ("night", "test"))
        with progress.part(index / setup.nights, (index + 1) / setup.nights):
            with nights.awake(learner, stream, night, consolidating):
                memory, size = nights.consolidate(learner, memory, days.stored_day(index))
            sizes.append(size)

            examples = days.test[days.test.days <= index]
            asked = examples + days.held_out if is_last else examples
            with nights.awake(learner, stream, morning, recalling):
                learner.call("recall", nights.copied(memory))
                learner.call("_enter_evaluation_mode")
                probabilities = nights.answers(learner, asked, stream, morning)
                dependent = is_last and is_batch_dependent(learner, asked, stream)
            tests.append(Test.of(probabilities, asked, days.labels[: index + 1]))
            progress.report(1)

    tests[-1], held_out = tests[-1].split(len(days.test))
    scores = score(tests, held_out, sizes, sum(consolidating), sum(recalling))
    files = {TRACES: _traces_file(tests[-1], memory)} if setup.save_traces else {}
    return Outcome(scores.model_copy(update={"batch_dependent": dependent}), files)


def _traces_file(test: Test, memory: nights.Memory) -> bytes:
    """Serialise the last night's memory, with the predictions that it gave on the test."""
    columns = {"predictions": test.predicted, "labels": test.labels, "days": test.days}
    tensors = {f"test_{name}": column.clone() for name, column in columns.items()}
    return save(tensors | {f"memory.{name}": t for name, t in memory.items()})
