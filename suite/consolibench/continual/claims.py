"""What section 5.1 of "Why the Brain Consolidates" expects, and does not test."""

from consolibench.continual.columns import RANKING
from consolibench.continual.task import TASKS_WITH_ROOM
from consolibench.family.claims import (
    FORGETTING,
    Claim,
    Effect,
    PaperFigure,
    RunSpec,
    Scale,
    higher,
    lead_of_the_best,
    lower,
)

TASKS = ("split-mnist", "split-fashion-mnist", "split-cifar10")

# The baselines that keep "summaries", and those that keep "examples" within a budget.
SUMMARIES = ("distil", "gist", "ncm", "ppca", "qda", "ranpac", "slda")
EPISODES = ("gdumb", "herding")

_POINT = Scale(0.01, "points", percent=True)  # less than one point of accuracy would not matter


def _best_summary_leads(task: str) -> Effect:
    """Return the lead of summaries over episodes, where validation chooses both at each budget."""
    return Effect(
        "the best summary above the best stored examples in test_accuracy",
        [RunSpec(task, method) for method in (*SUMMARIES, *EPISODES)],
        lead_of_the_best(lambda _: RANKING, contenders=len(SUMMARIES)),
        _POINT,
    )


def _more_accurate(method: str, rival: str) -> list[Effect]:
    """Return the effects that `method` ends above `rival` on each task, over its budgets."""
    what, measure = f"{method} above {rival} in test_accuracy", higher("test_accuracy")
    return [Effect(what, [RunSpec(t, method), RunSpec(t, rival)], measure, _POINT) for t in TASKS]


def _forgets_less(method: str, rival: str) -> list[Effect]:
    what, measure = f"{method} below {rival} in forgetting", lower("forgetting")
    return [Effect(what, [RunSpec(t, method), RunSpec(t, rival)], measure, _POINT) for t in TASKS]


CLAIMS = (
    Claim(
        "At equal bytes, a compressed memory beats stored episodes.",
        [_best_summary_leads(task) for task in (*TASKS, *TASKS_WITH_ROOM)],
        ours=True,
    ),
    Claim(
        "Traces that are refined before they are stored are forgotten less.",
        _forgets_less("refined-replay", "er"),
        "final accuracy, since a method that learns less also forgets less",
        _more_accurate("refined-replay", "er"),
        ours=True,
    ),
)

PAPER_FIGURES = (
    PaperFigure(
        "continual-bytes",
        FORGETTING,
        "Section 5.1: accuracy against the bytes that survive a night",
        ("split-cifar10", *TASKS_WITH_ROOM),
        [(name, {}) for name in (*SUMMARIES, *EPISODES, "joint")],
        plots=["bytes", "nights"],
        claims=[1],
        differences=["The paper proposes this test and has no figure of it, so all of it is ours."],
    ),
    PaperFigure(
        "continual-refinement",
        FORGETTING,
        "Section 5.1, on refined traces: accuracy after each night",
        TASKS,
        [("refined-replay", {}), ("er", {})],
        plots=["nights"],
        claims=[2],
        differences=["The paper proposes this test and has no figure of it, so all of it is ours."],
    ),
)
