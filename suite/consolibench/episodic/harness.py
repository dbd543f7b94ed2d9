"""One block of episodic runs: train the method, probe it, test it, and test an untrained one."""

from itertools import count

from consolibench.core import journal
from consolibench.core.contract import Learner
from consolibench.core.hashing import derive_seed
from consolibench.core.work import Outcome
from consolibench.episodic.plan import RunSetup
from consolibench.episodic.pupil import Played, Pupil
from consolibench.episodic.scoring import Course, outcome
from consolibench.episodic.worlds import build_world


def run(setup: RunSetup, learner: Learner) -> dict[int, Outcome]:
    """An outcome for each seed."""
    protocol = setup.protocol
    world = build_world(setup.task, [protocol.first_world + seed for seed in setup.seeds])
    pupil = Pupil(learner, world, oracle=setup.oracle)
    done, total = count(1), protocol.epochs * len(world.trained) + 3 * len(world.positions)

    def epoch(name: str, phase: str, *, test: bool) -> list[Played]:
        blocks = []
        for block in world.epoch(name, protocol.trials, test=test):
            blocks.append(pupil.play(block, phase, ranked=name == "test"))
            if test:
                pupil.require_frozen()
            journal.report(next(done) / total)
        return blocks

    def set_up() -> None:
        own_seeds = tuple(derive_seed(seed, "method") for seed in world.seeds)
        learner.seed(own_seeds[0])
        learner.call("setup", world.setting(own_seeds))

    learner.place(setup.device)
    set_up()
    training = [
        epoch(f"epoch {n}", f"epoch {n}", test=False) for n in range(1, protocol.epochs + 1)
    ]
    pupil.freeze()
    learner.snapshot()
    probes = [pupil.probe(block) for block in world.probes()]
    test = epoch("test", "the test", test=True)

    # Much geometry is there before any learning. Two tests show how much, and how it drifts.
    # They come last, since they show the holdout tasks, and a method cannot be made to forget.
    learner.reset()
    set_up()
    pupil.freeze()
    untrained = [epoch(f"untrained {n}", "the test without training", test=True) for n in (1, 2)]
    course = Course(world, untrained, training, probes, test)

    return {
        seed: Outcome(error=pupil.failures[position])
        if position in pupil.failures
        else outcome(course, position, save_traces=setup.save_traces)
        for position, seed in enumerate(setup.seeds)
    }
