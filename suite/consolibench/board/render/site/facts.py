"""Says in plain words what a method declares, and what its card says."""

import logging
from collections.abc import Iterator

from consolibench.catalogue.cards import card_of
from consolibench.core.errors import UsageError
from consolibench.parsing.methods import MethodSpec
from consolibench.records.entries import format_settings, format_value
from consolibench.records.record import Record

log = logging.getLogger(__name__)

# By declaration: its heading, and the words for each of its values.
DECLARED: dict[str, tuple[str, dict[object, str]]] = {
    "role": (
        "Competes as",
        {
            "entry": "an entry, which is compared with the best plain learner",
            "control": "a plain learner, which the entries are compared with",
            "reference": "a reference, which breaks the task's rules and has no rank",
        },
    ),
    "labels": (
        "Learns from",
        {"A": "the labels of half the training set", "all": "the labels of all the training set"},
    ),
    "needs": (
        "Works on",
        {
            "traces": "traces, the short codes that a frozen encoder makes of images",
            "autoencoder": "the traces of images, with their encoder and decoder",
            "pixels": "the images themselves",
            "document": "the cache of a whole document",
            "repeat": "the cache of a whole document, and of the model repeating it",
        },
    ),
    "inputs": ("Works on", {"pixels": "images only", "traces": "an encoder's traces only"}),
    "keeps": (
        "Its memory holds",
        {
            "examples": "unaltered examples",
            "summaries": "summaries of examples",
            "weights": "a network's weights",
            "mix": "a mix of weights, examples or summaries",
        },
    ),
    "hook": (
        "What it does",
        {
            "rewrite": "it may rewrite the model's cache after each line",
            "compress": "it shrinks the model's cache to fit a budget",
        },
    ),
    "unlimited": ("Budget", {True: "none: it may keep everything"}),
    "oracle": ("Is told", {True: "which task it is doing"}),
    "one_seed": ("Runs", {True: "one seed at a time"}),
    "world": (
        "Fits only",
        {"ring": "the tasks on a ring", "compositional": "the task `compositional`"},
    ),
}


def declared_facts(record: Record) -> Iterator[tuple[str, str]]:
    """Yield a heading and a text for each declaration of a run's method that is no setting."""
    for name, value in record.declarations.items():
        if not value or name in record.params:
            continue
        if name == "ablation":
            is_own = isinstance(value, dict)
            text = f"itself with `{' '.join(format_settings(value))}`" if is_own else f"`{value}`"
            yield "Its ablation", f"{text}, which has consolidation off"
        else:
            heading, words = DECLARED.get(name, (name, {}))
            yield heading, words.get(value) or format_value(value)


def card_facts(method: MethodSpec) -> Iterator[tuple[str, str]]:
    """Yield a heading and a text for each line of a submission's card, if that can be read."""
    try:
        card = card_of(method)
    except UsageError as error:
        log.warning("The page of %s is without its card. %s", method.name, error)
        return
    for name, value in card or ():
        if value:
            yield name.capitalize(), value if isinstance(value, str) else ", ".join(value)
