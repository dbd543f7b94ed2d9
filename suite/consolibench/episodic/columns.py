"""The columns of the episodic tables, and the plain learners that their controls are among."""

from consolibench.episodic.plan import DEVELOPMENT, TEST_WORLDS, data_label
from consolibench.family.columns import Column, Ranking
from consolibench.records.record import Record


def ranking(record: Record) -> Ranking:
    """Return the columns of the record's table."""
    trained, holdout = Column("trained_accuracy"), Column("holdout_accuracy")
    geometry = tuple(Column(n, percent=False) for n in ("ccgp", "rdm_correlation", "drift"))
    if _is_compositional(record):
        score, *beside = Column("probe_accuracy"), trained, holdout
    else:
        score, *beside = holdout, trained
    control = "gru-tuned" if _is_compositional(record) else "logistic"
    return Ranking(
        score,
        None if record.protocol == DEVELOPMENT else Column("val_accuracy"),
        tuple(beside),
        geometry,
        seeds=TEST_WORLDS,
        by_item=False,
        plain_learners=(control,),
    )


def _is_compositional(record: Record) -> bool:
    return record.provenance.data == data_label("compositional")
