"""The columns of the episodic tables, and the plain learners that their controls are among."""

from consolibench.episodic.plan import DEVELOPMENT, TEST_WORLDS, data_label
from consolibench.family.columns import Column, Ranking
from consolibench.records.record import Record

# Until the development worlds have chosen among them, the first is the control.
_PLAIN_LEARNERS = {
    data_label("compositional"): ("gru-tuned",),
    data_label("ring"): ("logistic", "episodes"),
    data_label("wide ring"): ("episodes",),
}


def ranking(record: Record) -> Ranking:
    """Return the columns of the record's table."""
    trained, holdout = Column("trained_accuracy"), Column("holdout_accuracy")
    geometry = tuple(Column(n, percent=False) for n in ("ccgp", "rdm_correlation", "drift"))
    if _is_compositional(record):
        score, *beside = Column("probe_accuracy"), trained, holdout
    else:
        score, *beside = holdout, trained
    return Ranking(
        score,
        None if record.protocol == DEVELOPMENT else Column("val_accuracy"),
        tuple(beside),
        geometry,
        seeds=TEST_WORLDS,
        by_item=False,
        plain_learners=_PLAIN_LEARNERS.get(record.provenance.data, ()),
    )


def _is_compositional(record: Record) -> bool:
    return record.provenance.data == data_label("compositional")
