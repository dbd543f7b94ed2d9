"""The claims of "Why the Brain Consolidates" about language, with their margins and controls."""

import math
from collections.abc import Callable
from statistics import fmean

from consolibench.family.claims import (
    FORGETTING,
    Claim,
    Effect,
    PaperFigure,
    RunSpec,
    Scale,
    higher_within_a_run,
    lead_of_the_best,
    lower,
    within_a_run,
)
from consolibench.language.columns import DROP_AND_ROUND, EVICTIONS, ranking
from consolibench.language.scoring import FRACTION
from consolibench.records.record import Record

NATS = Scale(0.01, "nats", 4)  # 1% of the perplexity
ANSWER_NATS = Scale(0.05, "nats", 3)  # 5% of the perplexity of a short answer
DOUBLINGS = Scale(1, "doublings")
POINTS = Scale(0.02, "points", 1, percent=True)

_REWRITERS = ("attention-matching", "cartridge")  # of a document's cache


def _values_over_keys(record: Record) -> float:
    """Return log2 of the ratio of value drift to key drift."""
    return math.log2(record.metrics["value_drift"] / record.metrics["key_drift"])


def _early_over_deep(record: Record) -> float:
    """Return the global update fraction of the early layers minus that of the deep ones.

    These are at the relative depths of the paper's layers 0 to 4, and 14 onward, of 32.
    """
    layers = record.curves[f"{FRACTION}_by_layer"]
    early, deep = (math.ceil(len(layers) * depth / 32) for depth in (5, 14))
    return fmean(layers[:early]) - fmean(layers[deep:])


def _first_over_last(record: Record) -> float:
    """Return the global update fraction of the first step minus that of the last."""
    return record.curves[FRACTION][0] - record.curves[FRACTION][-1]


def _papers_claims(task: str, where: str = "") -> list[Claim]:
    """Return the paper's three claims as tested on `task`. `where` is added to each one's text."""
    refiner, untrained = RunSpec(task, "refiner"), RunSpec(task, "refiner-untrained")
    pair = [refiner, RunSpec(task, "online")]

    def loss_below(rival: str) -> Effect:
        runs = [refiner, RunSpec(task, rival)]
        return Effect(f"refiner's test_loss below {rival}'s", runs, lower("test_loss"), NATS)

    def in_refiner(what: str, measure: Callable[[Record], float], scale: Scale = POINTS) -> Effect:
        return Effect(what, [refiner], within_a_run(measure), scale)

    gap = Effect("refiner's gap below online's", pair, lower("gap", "test_loss"), NATS)
    level = Effect(
        "refiner's train_loss level with online's", pair, lower("train_loss"), NATS, level=True
    )
    ratio_above = higher_within_a_run(_values_over_keys)
    beyond_untrained = Effect(
        "that ratio, above the untrained refiner's", [refiner, untrained], ratio_above, DOUBLINGS
    )
    fraction = "global update fraction"
    return [
        Claim(
            "Refining the cache lowers test loss and narrows the gap, while train loss stays "
            f"level{where}.",
            [loss_below("online"), gap, level],
            "the same data spent on the weights",
            [loss_below("finetune"), loss_below("lora")],
        ),
        Claim(
            f"Values are rewritten, and keys stay{where}.",
            [in_refiner("value_drift over key_drift", _values_over_keys, DOUBLINGS)],
            "an untrained refiner",
            [beyond_untrained],
        ),
        Claim(
            "Early layers get global updates and deep ones selective, more so with each "
            f"step{where}.",
            [
                in_refiner(f"{fraction}, early layers above deep ones", _early_over_deep),
                in_refiner(f"{fraction}, first step above last", _first_over_last),
            ],
        ),
    ]


def _budget_claim(task: str, score: str, scale: Scale) -> Claim:
    """Return the claim that section 5.3 of the paper expects to hold, as tested on `task`."""

    def beats(what: str, *rivals: str) -> Effect:
        runs = [RunSpec(task, method) for method in ("gist", *rivals)]
        return Effect(f"gist's {score} {what}", runs, lead_of_the_best(ranking), scale)

    return Claim(
        f"Learned consolidation beats the best eviction at equal slots, on {task}.",
        [beats("the best eviction's", *EVICTIONS)],
        "the backbone retrained under a fixed eviction",
        [beats("retrained's", "retrained")],
        ours=True,
    )


def _document_claim(task: str, score: str, scale: Scale) -> Claim:
    """Return the claim of section 5.3 as the field of cache compression tests it, on `task`."""
    runs = [RunSpec(task, method) for method in (*_REWRITERS, *DROP_AND_ROUND)]
    lead = lead_of_the_best(ranking, contenders=len(_REWRITERS))
    return Claim(
        "At equal bytes, rewriting the cache offline beats the best way to drop and round it, on "
        f"{task}.",
        [Effect(f"the best rewrite's {score} the best control's", runs, lead, scale)],
        ours=True,
    )


CLAIMS = (
    *_papers_claims("gsm8k"),
    *_papers_claims("chains", ", on chains"),
    _budget_claim("chains-budget", "accuracy above", POINTS),
    _budget_claim("gsm8k-budget", "test_loss below", NATS),
    _document_claim("facts", "accuracy above", POINTS),
    _document_claim("xquad", "test_loss below", ANSWER_NATS),
)


_FIGURE_5 = ("refiner", "refiner-untrained", "online", "finetune")

PAPER_FIGURES = (
    PaperFigure(
        "forgetting-5",
        FORGETTING,
        "Figure 5: refining a language model's cache",
        ["gsm8k"],
        [(name, {}) for name in _FIGURE_5],
        plots=["losses", "drift", "updates", "coherence"],
        claims=[1, 2, 3],
        differences=[
            "The refiner is a reimplementation: no code is public, and the rates are ours.",
            'The paper\'s "online" curve is our finetune. The untrained refiner is our addition.',
        ],
        reduced=[
            "The backbone is SmolLM2-135M-Instruct, not Llama-3-8B, and the refiner's width is 64.",
            "The two phases train on small, disjoint subsets; the paper uses all of GSM8K twice.",
        ],
    ),
    PaperFigure(
        "language-chains",
        FORGETTING,
        "The plots of Figure 5, on generated problems",
        ["chains"],
        [(name, {}) for name in _FIGURE_5],
        plots=["losses", "drift", "coherence"],
        claims=[4, 5, 6],
        differences=["The task, the backbone and the sizes of the refiner are ours."],
    ),
    PaperFigure(
        "language-budgets",
        FORGETTING,
        "Section 5.3: the score against the share of the cache that is kept",
        ["chains-budget", "gsm8k-budget"],
        [(name, {}) for name in ("gist", *EVICTIONS, "full", "retrained")],
        plots=["budgets"],
        claims=[7, 8],
        differences=["The paper proposes this test and has no figure of it, so all of it is ours."],
    ),
    PaperFigure(
        "language-documents",
        FORGETTING,
        "Section 5.3, on documents: the score after sleep, against bytes and against time",
        ["facts", "xquad"],
        [(name, {}) for name in (*_REWRITERS, *DROP_AND_ROUND, "full", "no-context")],
        plots=["budgets", "sleep"],
        claims=[9, 10],
        differences=["The paper proposes this test and has no figure of it, so all of it is ours."],
    ),
)
