"""The columns of the tables on tasks of documents."""

from collections.abc import Sequence

from consolibench.core.wording import counted
from consolibench.family.columns import Column, Ranking
from consolibench.language.documents.task import Storage
from consolibench.records.record import Record

SLEEP = Column.of_cost(
    "sleep_seconds",
    digits=1,
    note="Sleep is in CPU seconds for a document, with its repeat if the method needs one.",
)
_BESIDE = (
    Column("verbatim_accuracy", digits=1),
    Column("reworded_accuracy", digits=1),
    Column("match", digits=1, note="Match is the percentage of answers that the replies name."),
    SLEEP,
)
_FURTHER = (Column.of_cost("cache_bytes"), Column.of_cost("learned_parameters"))
_STORAGE = tuple(Storage().model_dump(include={"bits", "spread"}).items())


def ranking(record: Record, controls: Sequence[str]) -> Ranking:
    """Return the columns of the record's table. A task of choices is ranked by their accuracy."""
    metrics, items = record.metrics, record.items["test_loss"]
    documents = len(items.groups) or items.count
    count = f"{counted(items.count, 'question')} on {counted(documents, 'document')}"
    if "accuracy" in metrics:
        score, validation = (Column(name, digits=1) for name in ("accuracy", "val_accuracy"))
        note = f"Accuracy is in percent of {count}."
    else:
        score, validation = (
            Column(name, percent=False, higher_is_better=False, digits=3)
            for name in ("test_loss", "val_loss")
        )
        note = f"Loss is in nats per token of the answers to {count}, and lower is better."
    return Ranking(
        score,
        validation,
        tuple(column for column in _BESIDE if column.metric in metrics),
        _FURTHER,
        notes=(note,),
        plain_learners=tuple(controls),
        matched_settings=() if record.declarations.get("needs") else _STORAGE,
    )
