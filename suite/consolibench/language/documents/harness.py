"""Does the runs of one method at one budget: on each document a sleep, and then its questions."""

import json
import logging
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import save

from consolibench.core import progress
from consolibench.core.errors import MethodError
from consolibench.family.cached_scores import measure_once
from consolibench.family.contract import Learner
from consolibench.family.plan import Outcome
from consolibench.language.documents.answering import marks, match, replies
from consolibench.language.documents.data.questions import Document
from consolibench.language.documents.plan import SCORED, SleepSetup
from consolibench.language.documents.sleeper import Sleeper, Slept
from consolibench.language.documents.stages import load_split
from consolibench.language.documents.tokenised import Tokenised
from consolibench.records.record import Cost, Items, Scores
from consolibench.records.store import TRACES

log = logging.getLogger(__name__)

_REPLIES = "replies.jsonl"  # it quotes the data, so it must not be published
_DRAWS = "draws"  # marks the cached outcome of a method that draws random numbers
# By the backbone's type, the difference in a document's loss that is put down to rounding.
_TOLERANCE = {"float32": 1e-3, "bfloat16": 5e-2}


class _Result(NamedTuple):
    """How one document went."""

    split: str
    marks: dict[str, list[float]]  # by metric, of each question
    replies: list[dict[str, object]]
    costs: dict[str, float]


def run(setup: SleepSetup, learner: Learner) -> dict[int, Outcome]:
    """Return the outcome of each seed. A method that draws nothing is scored once for them all."""
    outcomes: dict[int, Outcome] = {}
    for number, (seed, key) in enumerate(setup.keys.items()):
        measure = partial(_measure, setup, learner, seed)
        with progress.part(number / len(setup.keys), (number + 1) / len(setup.keys)):
            outcome = measure_once(setup.scores / key, measure, learner, setup.since)
        if _DRAWS not in outcome.artefacts:
            # Work from the cache is divided among the seeds, as that of this job is.
            carried = _divided(outcome.carried, len(setup.keys))
            return dict.fromkeys(setup.keys, replace(outcome, carried=carried)) | outcomes
        files = {name: content for name, content in outcome.artefacts.items() if name != _DRAWS}
        outcomes[seed] = replace(outcome, artefacts=files)
    return outcomes


def check_independence(outcomes: Mapping[int, Outcome]) -> str | None:
    """Return what `bench check` says of a method whose sleep depends on earlier documents."""
    if not any(outcome.scores.batch_dependent for outcome in outcomes.values()):
        return None
    return (
        "a document's cache changes with the documents before it; keep nothing in globals, in "
        "files, on the class or in the backbone"
    )


def _divided(cost: Cost, runs: int) -> Cost:
    times = {"cpu_seconds": cost.cpu_seconds / runs, "wall_seconds": cost.wall_seconds / runs}
    return cost.model_copy(update=times)


def _measure(setup: SleepSetup, learner: Learner, seed: int) -> Outcome:
    """Fit the method, and score it on the documents of validation and of the test."""
    learner.reset()
    with progress.part(0, 0):
        sleeper = Sleeper(setup, learner, seed)
    documents, results = load_split(setup.material, sleeper.backbone, *SCORED), []
    # The shortest that has another before it is slept on again at the end.
    again = min((tokenised for _, tokenised in documents[1:]), key=lambda t: len(t.tokens))
    before = learner.spent()  # a container has no other work than sleep from here on
    for document, tokenised in documents:
        with progress.unheard():
            slept = sleeper.sleep(tokenised.tokens)
        if tokenised is again:
            first_sleep = slept
        results.append(_examine(setup, sleeper, document, tokenised, slept))
        progress.report(len(results) / len(documents))
    elsewhere = (learner.spent().cpu_seconds - before.cpu_seconds) / len(documents)

    test = [result for result in results if result.split == "test"]
    metrics, items = _metrics(results)
    metrics |= {name: fmean(result.costs[name] for result in test) for name in test[0].costs}
    metrics["sleep_seconds"] += elsewhere
    metrics["learned_parameters"] = float(sleeper.parameters)
    losses = torch.tensor([loss for result in test for loss in result.marks["loss"]])
    artefacts = {TRACES: save({"test_loss": losses})}
    if lines := [f"{json.dumps(reply)}\n" for result in test for reply in result.replies]:
        artefacts[_REPLIES] = "".join(lines).encode()
    if sleeper.has_drawn:
        artefacts[_DRAWS] = b""
    with progress.unheard():
        tolerance = _TOLERANCE[setup.material.protocol.dtype]
        dependent = _depends_on_earlier_documents(sleeper, again, first_sleep, tolerance)
    return Outcome(Scores(metrics=metrics, items=items, batch_dependent=dependent), artefacts)


def _examine(
    setup: SleepSetup, sleeper: Sleeper, document: Document, tokenised: Tokenised, slept: Slept
) -> _Result:
    """Ask a document's questions, of what sleep has left of it."""
    backbone, protocol = sleeper.backbone, setup.material.protocol
    start = sleeper.wake(tokenised.tokens, slept)
    questions = [question for quiz in document.quizzes for question in quiz.questions]
    found = marks(backbone, start, questions, tokenised.asked, protocol.batch)
    if not all(map(math.isfinite, found["loss"])):
        raise MethodError("the loss is not finite; its keys, values or biases are too large")
    open_ones = [question for question in questions if question.wanted and document.split == "test"]
    written = replies(backbone, start, open_ones, protocol.batch, protocol.reply_tokens)
    lines: list[dict[str, object]] = []
    for question, reply in zip(open_ones, written, strict=True):
        found.setdefault("match", []).append(share := match(reply, question.wanted))
        lines.append({"prompt": question.prompt, "reply": reply, "match": share})
    costs = {
        "sleep_seconds": slept.seconds,
        "cache_bytes": len(slept.encoded),
        "cache_share": slept.share,
        "document_tokens": len(tokenised.tokens),
    }
    return _Result(document.split, found, lines, costs)


def _metrics(results: list[_Result]) -> tuple[dict[str, float], dict[str, Items]]:
    """Return each mark's mean over the questions, and the test's marks grouped by document."""
    scores, documents = defaultdict[str, list[float]](list), defaultdict[str, list[int]](list)
    for number, result in enumerate(results):
        for mark, values in result.marks.items():
            if result.split == "test":
                name = "test_loss" if mark == "loss" else mark
                documents[name] += [number] * len(values)
                scores[name] += values
            elif mark in ("loss", "accuracy"):
                scores[f"val_{mark}"] += values
    items = {
        name: Items.pack(
            np.array(scores[name], bool if name.endswith("accuracy") else float), groups
        )
        for name, groups in documents.items()
    }
    return {name: fmean(values) for name, values in scores.items()}, items


def _depends_on_earlier_documents(
    sleeper: Sleeper, document: Tokenised, slept: Slept, tolerance: float
) -> bool:
    """Return whether a document's cache is another when the method is imported anew.

    The method has just been scored without an error, so one that it raises here is a dependence.
    """

    def anew() -> Slept:
        sleeper.restart()
        return sleeper.sleep(document.tokens)

    def agree(one: Slept, other: Slept) -> bool:
        if one.encoded == other.encoded:
            return True
        return abs(sleeper.loss(document, one) - sleeper.loss(document, other)) <= tolerance

    try:
        # Only if the method does not repeat itself can the difference be chance.
        return not agree(slept, alone := anew()) and agree(alone, anew())
    except MethodError as error:
        log.warning("The method gets no rank: without the earlier documents, %s.", error)
        return True
