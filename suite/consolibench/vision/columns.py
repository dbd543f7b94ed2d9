"""The columns of the vision tables, and the plain learners that their controls are among."""

from dataclasses import replace

from consolibench.family.columns import Column, Ranking
from consolibench.records.record import Record

_RANKING = Ranking(
    Column("test_accuracy"),
    Column("val_accuracy"),
    beside=(Column("gap", higher_is_better=False),),
    further=(
        Column("gap_seen", higher_is_better=False),
        Column("shift_accuracy"),
        Column("mi_input", percent=False, digits=1),
        Column("mi_conditional", percent=False, digits=1),
    ),
    declared=("labels",),
    plain_learners=("online-tuned", "linear", "online"),
)
_OPEN = replace(_RANKING, division="open")


def ranking(record: Record) -> Ranking:
    """Return the columns of the record's table. Methods on pixels get a separate division."""
    return _OPEN if record.declarations.get("needs") == "pixels" else _RANKING
