"""The claims of the paper that defines the episodic tasks, and ours, with margins and controls."""

from consolibench.family.claims import (
    EPISODIC,
    Claim,
    Effect,
    PaperFigure,
    RunSpec,
    Scale,
    higher,
    lower,
    within_a_run,
)
from consolibench.metrics.intervals import Estimate
from consolibench.metrics.samples import Sample
from consolibench.records.entries import Entry
from consolibench.records.record import Record

WORLDS = ("compositional", "ring")

_POINTS = Scale(0.01, "points", 1, percent=True)
_SCALES = {
    **dict.fromkeys(("trained_accuracy", "holdout_accuracy", "probe_accuracy"), _POINTS),
    "ccgp": Scale(0.02),
    "rdm_correlation": Scale(0.05),
    "drift": Scale(0.05),
    "inference_steps": Scale(1, "steps", 1),
}


def _above(task: str, metric: str, rival: str, method: str = "em") -> Effect:
    """Return the effect that `method` has a higher `metric` than `rival` on the task."""
    runs = [RunSpec(task, method), RunSpec(task, rival)]
    return Effect(f"{method} above {rival} in {metric}", runs, higher(metric), _SCALES[metric])


def _below(task: str, metric: str, rival: str, method: str = "em") -> Effect:
    """Return the effect that `method` has a lower `metric` than `rival` on the task."""
    runs = [RunSpec(task, method), RunSpec(task, rival)]
    return Effect(f"{method} below {rival} in {metric}", runs, lower(metric), _SCALES[metric])


def _steadier_than(rival: str) -> list[Effect]:
    """Return the effects that em drifts less than `rival`, and infers in fewer steps."""
    return [_below(task, name, rival) for task in WORLDS for name in ("drift", "inference_steps")]


def _rdm(task: str, *, beyond_untrained: bool) -> Effect:
    """Return the effect that em's RDM correlation is above zero, or above its untrained value."""

    def measure(record: Record) -> float:
        before = record.metrics["rdm_correlation_untrained"] if beyond_untrained else 0
        return record.metrics["rdm_correlation"] - before

    what = "em's rdm_correlation" + (" above its own before training" if beyond_untrained else "")
    return Effect(what, [RunSpec(task, "em")], within_a_run(measure), _SCALES["rdm_correlation"])


def _mostly_on_neighbours(em: Entry) -> Estimate | None:
    """Estimate by how much the share of memory errors on a neighbouring task exceeds a half."""
    share = Sample.of(em, "errors_on_neighbours").mean()
    return share._replace(mean=share.mean - 0.5) if share else None


CLAIMS = (
    Claim(
        "On compositional tasks, episodic memory helps on trained and held-out tasks, and in CCGP.",
        [
            _above("compositional", metric, rival)
            for rival in ("no-em", "gru")
            for metric in ("trained_accuracy", "holdout_accuracy", "ccgp")
        ],
        "the same GRU at a tuned learning rate",
        [_above("compositional", m, "gru-tuned") for m in ("holdout_accuracy", "probe_accuracy")],
    ),
    Claim(
        "Without replay, the model with episodic memory is worse.",
        [_above("compositional", "holdout_accuracy", "em-no-replay")],
        "the probe, which copying the last answer cannot pass",
        [_above("compositional", "probe_accuracy", "em-no-replay")],
    ),
    Claim(
        "With episodic memory, task codes drift less and need fewer steps of inference.",
        _steadier_than("no-em"),
        "starting inference from a fixed code, with no memory",
        _steadier_than("no-em-reset"),
    ),
    Claim(
        "With episodic memory the codes' geometry matches the tasks', and better than without.",
        [
            *(_rdm(task, beyond_untrained=False) for task in WORLDS),
            *(_above(task, "rdm_correlation", "no-em") for task in WORLDS),
        ],
        "the same model before training",
        [_rdm(task, beyond_untrained=True) for task in WORLDS],
    ),
    Claim(
        "On the ring, a fallible memory beats none and a perfect one, and errs toward neighbours.",
        [
            *(_above("ring", "holdout_accuracy", rival) for rival in ("no-em", "perfect-em")),
            Effect(
                "share of em's memory errors on a neighbour, above half",
                [RunSpec("ring", "em")],
                _mostly_on_neighbours,
                _POINTS,
            ),
        ],
        "logistic regression on the ten observations",
        [_above("ring", "holdout_accuracy", "logistic")],
    ),
    Claim(
        "Stability is not enough: a perfect memory drifts least, yet its geometry is worse.",
        [
            *(_below("ring", "drift", rival, "perfect-em") for rival in ("em", "no-em")),
            _above("ring", "rdm_correlation", "perfect-em"),
        ],
    ),
    # The theory of complementary learning systems expects it.
    Claim(
        "On new tasks of the wide ring, what is consolidated beats stored episodes.",
        [_above("ring-wide", "holdout_accuracy", "episodes-blend", "prior")],
        "a regression on the same stored episodes",
        [_above("ring-wide", "holdout_accuracy", "episodes", "prior")],
        ours=True,
    ),
)


_OUR_CHOICES = "The paper gives no hyperparameters, so sizes, rates and the stopping rule are ours."
_ADDITIONS = "The untrained learner, and the correlation of each seed's own RDM, are our additions."

PAPER_FIGURES = (
    PaperFigure(
        "episodic-3",
        EPISODIC,
        "Figure 3: compositional tasks",
        ["compositional"],
        [(name, {}) for name in ("em", "em-no-replay", "no-em", "gru", "gru-tuned")],
        plots=["learning", "accuracy", "geometry", "rdm"],
        claims=[1, 2, 3, 4],
        differences=[
            _OUR_CHOICES,
            "The probe and gru-tuned are ours: copying the last answer passes the paper's test.",
            _ADDITIONS,
        ],
    ),
    PaperFigure(
        "episodic-4",
        EPISODIC,
        "Figure 4: the ring",
        ["ring"],
        [(name, {}) for name in ("em", "no-em", "perfect-em", "logistic")],
        plots=["pca", "memory", "rdm", "learning", "accuracy", "geometry"],
        claims=[3, 4, 5, 6],
        differences=[_OUR_CHOICES, "The control, logistic, is ours.", _ADDITIONS],
    ),
    PaperFigure(
        "episodic-wide",
        EPISODIC,
        "Beyond Figure 4: the ring among 32 dimensions",
        ["ring-wide"],
        [(name, {}) for name in ("prior", "episodes", "episodes-blend", "em", "no-em", "logistic")],
        plots=["accuracy"],
        claims=[7],
        differences=["The task, the claim and all learners but em and no-em are ours."],
    ),
)
