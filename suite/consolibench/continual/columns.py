"""The columns of the continual tables, and the plain learners that their controls are among."""

from consolibench.family.columns import Column, Ranking

RANKING = Ranking(
    Column("test_accuracy"),
    Column("val_accuracy"),
    beside=(Column("forgetting", higher_is_better=False, digits=1),),
    further=(
        Column("average_accuracy", digits=1),
        Column("backward_transfer", digits=1),
        Column("day_given_accuracy", digits=1),
        Column.of_cost("memory_bytes"),
        Column.of_cost("consolidation_seconds", digits=1),
        Column.of_cost("recall_seconds", digits=1),
    ),
    plain_learners=("gdumb", "herding", "ncm", "ppca", "qda", "slda"),
)


def day_curve(day: int) -> str:
    """Return the name of the curve with the accuracy on one day's classes, from its night on."""
    return f"day_{day}_accuracy"
