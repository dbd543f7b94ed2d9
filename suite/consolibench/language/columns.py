"""The columns of the language tables, and the plain learners that their controls are among."""

from collections.abc import Iterator
from functools import partial

from consolibench.family.columns import Column, Ranking
from consolibench.language.documents import columns as documents
from consolibench.records.record import Record

_BARE_TOKENS = 16  # references that are shorter on average are taken to be bare answers
_FLOOR = 0.15  # a lower accuracy gets a note under the table

# Under a budget, the best of these on validation is the control.
EVICTIONS = (
    *("streaming", "random", "knorm", "vnorm", "keydiff", "tova", "h2o", "snapkv"),
    "learned-eviction",
)
# On a task of documents, these compete for that too: all that only drop and round.
DROP_AND_ROUND = (*EVICTIONS, "quantised", "expected-attention", "kvzip")
_FURTHER_ACCURACIES = (
    Column(
        "longer_accuracy", digits=1, note="Longer accuracy is on chains beyond those trained on."
    ),
    Column(
        "choice_accuracy", digits=1, note="Choice accuracy takes the likeliest option's letter."
    ),
)


def ranking(record: Record) -> Ranking:
    """Return the columns of the record's table."""
    metrics = record.metrics
    if documents.SLEEP.metric in metrics:
        return documents.ranking(record, DROP_AND_ROUND)
    loss = partial(Column, percent=False, higher_is_better=False, digits=4)
    count = f"Accuracy is in percent of {record.items['accuracy'].count:,} problems"
    if "val_accuracy" in metrics:  # only a task that is ranked by accuracy measures it
        score, validation = Column("accuracy", digits=1), Column("val_accuracy", digits=1)
        beside, notes = [loss("test_loss")], [f"{count}.", *_notes(record)]
    else:
        score, validation = loss("test_loss"), loss("val_loss")
        floor = ", and near the floor" if metrics["accuracy"] < _FLOOR else ""
        beside = [loss("gap"), Column("accuracy", digits=1, note=f"{count}{floor}.")]
        notes = [*_notes(record)]
    beside += [column for column in _FURTHER_ACCURACIES if column.metric in metrics]
    has_budget = "learned_parameters" in metrics
    if has_budget or "answer_nats" in metrics:  # there the gap says nothing of the method
        beside = [column for column in beside if column.metric != "gap"]
    if has_budget:
        beside.append(Column.of_cost("learned_parameters"))
        return Ranking(
            score,
            validation,
            tuple(beside),
            notes=tuple(notes),
            plain_learners=EVICTIONS,
        )
    small = partial(Column, percent=False, digits=1, scientific=True)
    fraction = Column("global_update_fraction", percent=False)
    # Controls get no rank, because they change the backbone and entries may not.
    return Ranking(
        score,
        validation,
        tuple(beside),
        (small("key_drift"), small("value_drift"), fraction),
        unranked=("control", "reference"),
        notes=tuple(notes),
        plain_learners=("finetune", "lora", "online"),
    )


def _notes(record: Record) -> Iterator[str]:
    """Yield the sentences that are printed under the table."""
    metrics = record.metrics
    yield "Loss is in nats per token, and lower is better."
    if "answer_nats" in metrics:
        yield (
            "The loss is on the answer alone. With a backbone of 135M parameters this task is a "
            "check of transfer, and near chance."
        )
    elif metrics["reference_tokens"] < _BARE_TOKENS:
        yield "The references are bare answers, so the loss mostly measures format."
    if any(counts := [int(metrics[f"{split}_too_long"]) for split in ("test", "train")]):
        yield "Left out for their length: {:,} test and {:,} training problems.".format(*counts)
