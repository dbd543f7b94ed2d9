"""The claims of "Why the Brain Consolidates" about images, with their margins and controls."""

from collections.abc import Container

import numpy as np

from consolibench.family.claims import (
    FORGETTING,
    Claim,
    Effect,
    Measure,
    PaperFigure,
    RunSpec,
    Scale,
    higher,
    lower,
    within_a_run,
)
from consolibench.metrics.arrays import Floats
from consolibench.metrics.intervals import Estimate, jackknife_interval, mean_interval
from consolibench.metrics.samples import Sample
from consolibench.records.entries import Entry, swept_value
from consolibench.records.means import Mean
from consolibench.records.record import Record
from consolibench.records.store import DREAMS
from consolibench.vision.frontiers import FRONTIERS, REGULARISERS, Frontier

TASKS = ("cifar10", "mnist", "fashion-mnist", "emnist-letters")
LARGE = (256, 512, 1024)
_MOVING = ("refiner", "ponder", "replay")  # the papers' methods that move traces

HALF_A_POINT = Scale(0.005, "points", percent=True)
A_POINT = Scale(0.01, "points", percent=True)  # where gaps run to tens of points
NATS = Scale(0.1, "nats")
LABEL_NATS = Scale(0.005, "nats", 4)  # about what half a point of accuracy adds
SHARE = Scale(0.01, "%", 1, percent=True)
CORRELATION = Scale(0.1)


def _refiner(what: str, measure: Measure, scale: Scale, *other: str, **fixed: str) -> list[Effect]:
    """Return an effect of the refiner on each task.

    `measure` gets the refiner's entry, then that of any `other` method with the `fixed` settings.
    """
    return [
        Effect(
            what, [RunSpec(t, "refiner"), *(RunSpec(t, r, fixed) for r in other)], measure, scale
        )
        for t in TASKS
    ]


def _at_every_step(metric: str, sign: int, scale: Scale) -> list[Effect]:
    """Test that a metric rises (`sign` 1) or falls (−1) at every step, by its weakest step."""

    def weakest_step(entry: Entry) -> Estimate:
        changes = sign * np.diff([record.curves[metric] for record in entry.records])
        return min(map(mean_interval, changes.T))

    what = f"{'rise' if sign > 0 else 'fall'} of {metric}, in its weakest step"
    return _refiner(what, weakest_step, scale)


def _total_change(metric: str, sign: int) -> Measure:
    """Measure the change from the first step to the last, as a share of the first, times `sign`."""
    return within_a_run(lambda r: sign * (r.curves[metric][-1] / r.curves[metric][0] - 1))


def _beyond(frontier: Frontier) -> list[Effect]:
    """Return the effect that is the refiner's distance beyond a frontier."""
    members = [RunSpec("frontier", name, {"labels": frontier.labels}) for name in REGULARISERS]
    return [
        Effect(
            f"refiner's distance beyond the {frontier.name} frontier",
            [RunSpec("frontier", "refiner"), *members],
            lambda refiner, *table: frontier.distance(refiner, table),
            Scale(0.001, "points", percent=True),  # MNIST leaves two points to gain in all
        )
    ]


def _at_sizes(mean: Mean, metric: str, sizes: Container[int]) -> Sample:
    """Return a metric's mean over some trace sizes of `capacity`."""
    parts = tuple(part for part in mean.parts if swept_value(part.first) in sizes)
    return Sample.of(Mean(parts), metric, "test_accuracy")


def _replay_against(other: str) -> list[Effect]:
    """Return replay's effects on gap and accuracy against another method, in large traces."""
    runs = [RunSpec("capacity", "replay"), RunSpec("capacity", other)]
    return [
        Effect(
            f"replay's gap below {other}'s, at d ≥ 256",
            runs,
            lambda a, b: _at_sizes(b, "gap", LARGE).minus(_at_sizes(a, "gap", LARGE)),
            A_POINT,
        ),
        Effect(f"replay's accuracy above {other}'s, at d ≥ 256", runs, _gain(LARGE), A_POINT),
    ]


def _gain(sizes: Container[int]) -> Measure:
    """Measure how far the first entry's accuracy is above the second's, at these trace sizes."""
    metric = "test_accuracy"
    return lambda a, b: _at_sizes(a, metric, sizes).minus(_at_sizes(b, metric, sizes))


def _contraction(replay: Mean) -> Estimate | None:
    """Return the share by which sleep shrinks the norm of traces of size 512."""
    (part,) = (part for part in replay.parts if swept_value(part.first) == 512)  # as in Figure 4c
    return _total_change("trace_norm", -1)(part)


def compression(record: Record) -> float:
    """Return how far consolidation has lowered `mi_conditional`, in nats."""
    return record.curves["mi_conditional"][0] - record.metrics["mi_conditional"]


def _correlation_with(metric: str, sign: int) -> list[Effect]:
    """Return, for each task, the correlation of compression with a metric times `sign`.

    It is Pearson's r over the runs of the methods that move traces. Its interval is a jackknife
    that leaves out one seed at a time.
    """

    def moments(record: Record) -> list[float]:
        x, y = compression(record), sign * record.metrics[metric]
        return [x, y, x * x, y * y, x * y]

    def correlation(means: Floats) -> float:
        x, y, xx, yy, xy = means.mean(0).tolist()
        return float((xy - x * y) / ((xx - x * x) * (yy - y * y)) ** 0.5)

    def measure(*entries: Entry) -> Estimate | None:
        if not (seeds := set.intersection(*(entry.seeds for entry in entries))):
            return None
        by_seed = zip(*(entry.only(seeds).records for entry in entries), strict=True)
        return jackknife_interval(correlation, np.array([[*map(moments, s)] for s in by_seed]))

    what = f"r of the fall in mi_conditional with a {'higher' if sign > 0 else 'smaller'} {metric}"
    return [Effect(what, [RunSpec(t, m) for m in _MOVING], measure, CORRELATION) for t in TASKS]


CLAIMS = (
    Claim(
        "Refinement raises test accuracy.",
        _refiner("refiner above online", higher("test_accuracy"), HALF_A_POINT, "online"),
        "a tuned plain network with the same labels",
        _refiner(
            "refiner above online-tuned",
            higher("test_accuracy"),
            HALF_A_POINT,
            "online-tuned",
            labels="all",
        ),
    ),
    Claim(
        "Refinement shrinks the generalisation gap.",
        _refiner(
            "refiner's gap below online's", lower("gap", "test_accuracy"), HALF_A_POINT, "online"
        ),
        "the gap over all the labels that a method saw",
        _refiner(
            "refiner's gap_seen below online's",
            lower("gap_seen", "test_accuracy"),
            HALF_A_POINT,
            "online",
        ),
    ),
    Claim(
        "Information about the input falls at each step, while that about the label rises.",
        [*_at_every_step("mi_input", -1, NATS), *_at_every_step("mi_label", 1, LABEL_NATS)],
        "proxies that rescaling cannot move",
        [
            *_at_every_step("mi_input_scale_free", -1, NATS),
            *_at_every_step("mi_conditional", -1, NATS),
        ],
    ),
    Claim(
        "Offline refinement lies beyond the frontier of online regularisers.",
        _beyond(FRONTIERS[0]),
        "regularisers with the same labels",
        _beyond(FRONTIERS[1]),
    ),
    Claim(
        "Replay narrows the gap and raises accuracy in large traces, and hardly in small ones.",
        [
            *_replay_against("online"),
            Effect(
                "replay's accuracy level with online's, at d = 32",
                [RunSpec("capacity", "replay"), RunSpec("capacity", "online")],
                _gain([32]),
                A_POINT,
                level=True,
            ),
        ],
        "plain noise, and dropout",
        [*_replay_against("noise"), *_replay_against("dropout")],
    ),
    Claim(
        "Sleep contracts the traces.",
        [
            Effect(
                "fall of the norm, at d = 512", [RunSpec("capacity", "replay")], _contraction, SHARE
            )
        ],
    ),
    Claim(
        "Consolidation shrinks the classes' radius and dimension, and raises similarity and SNR.",
        [
            *_refiner("fall of the radius", _total_change("manifold_radius", -1), SHARE),
            *_refiner("fall of the dimension", _total_change("manifold_dimension", -1), SHARE),
            *_refiner("rise of the similarity", _total_change("within_class_similarity", 1), SHARE),
            *_refiner("rise of the SNR", _total_change("snr", 1), SHARE),
        ],
    ),
    Claim(
        "Across runs, more compression goes with a smaller gap and more accuracy under shift.",
        [*_correlation_with("gap", -1), *_correlation_with("shift_accuracy", 1)],
    ),
)


_SHARED_ENCODER = "All seeds share one released encoder; the paper trains one for each of 50."
_NARROW = "The colour network has a quarter of the paper's width."
_VALIDATION = "Half of the validation split stops training; the authors' code uses all of it."
_ENERGY = (
    "The free energy is summed for each trace, as in Eq. 16. The authors' code averages it over "
    "batch and pixels, which barely moves a trace, as replay does with `energy=mean`."
)

PAPER_FIGURES = (
    PaperFigure(
        "forgetting-2",
        FORGETTING,
        "Figure 2: accuracy, gap and information at each step of refinement",
        TASKS,
        [("refiner", {}), ("online", {}), ("online-tuned", {"labels": "all"})],
        plots=["steps", "geometry"],
        claims=[1, 2, 3, 7],
        differences=[
            "Our EMNIST is Letters, with 26 classes. The paper shows Balanced, with 47, and also "
            "SVHN. `--task emnist,svhn` runs those, and first trains their encoders.",
            "The refiner is that of Table 2. The authors' script for this figure runs the one "
            "with learned halting, on 128 numbers and for four steps.",
            _VALIDATION,
        ],
        reduced=[_SHARED_ENCODER, _NARROW],
    ),
    PaperFigure(
        "forgetting-3",
        FORGETTING,
        "Figure 3c: noisy images and their dreams",
        ["fashion-mnist", "cifar10"],
        [("replay", {})],
        plots=["dreams"],
        claims=[],
        differences=[_ENERGY, "The traces are the encoder's codes, with no wake inference."],
        reduced=[_NARROW],
        unpublished=DREAMS,
    ),
    PaperFigure(
        "forgetting-4",
        FORGETTING,
        "Figure 4: replay at each size of the traces",
        ["capacity"],
        [(name, {}) for name in ("online", "replay", "noise", "dropout")],
        plots=["capacity", "norms"],
        claims=[5, 6],
        differences=[
            _ENERGY,
            "Sleep is drawn once. The authors' code draws it in every epoch, as `fresh=true` does.",
            "Train accuracy is taken after training. The third panel takes it as their code does.",
        ],
        reduced=[_SHARED_ENCODER, _NARROW],
    ),
    PaperFigure(
        "forgetting-ed1",
        FORGETTING,
        "Extended Data Figure 1: the frontier of online regularisers",
        ["frontier"],
        [(name, {}) for name in ("refiner", "online", *REGULARISERS)],
        plots=["frontier"],
        claims=[4],
        differences=[
            "The second panel is ours: there the regularisers get the refiner's labels.",
            _VALIDATION,
        ],
        reduced=[_SHARED_ENCODER, "vib-encoder has fewer strengths and epochs than the paper's."],
    ),
    PaperFigure(
        "vision-correlation",
        FORGETTING,
        "Section 4.3: gap and accuracy under shift, against compression",
        TASKS,
        [(name, {}) for name in _MOVING],
        plots=["compression"],
        claims=[8],
        differences=["The paper proposes this test for people, so all of it is ours."],
        reduced=[_SHARED_ENCODER, _NARROW],
    ),
)
