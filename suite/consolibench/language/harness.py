"""Does one language run: fits the method, then measures losses, cache drift and accuracy."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import compress, islice
from statistics import fmean

import torch
from safetensors.torch import save

from consolibench.core import progress
from consolibench.core.errors import MethodError
from consolibench.core.generators import generators_kept
from consolibench.core.hashing import digest
from consolibench.family.cached_scores import measure_once
from consolibench.family.contract import Learner
from consolibench.family.plan import Outcome
from consolibench.language import scoring
from consolibench.language.cache.cache_drift import CacheDrift
from consolibench.language.cache.slots import Cache, Slots
from consolibench.language.checks import is_batch_dependent
from consolibench.language.data.corpus import Corpus
from consolibench.language.data.formats import Problem
from consolibench.language.documents import harness as documents
from consolibench.language.documents.lm_eval_model import SleepingLM
from consolibench.language.documents.plan import SleepSetup
from consolibench.language.documents.sleeper import Sleeper
from consolibench.language.model.backbone import Example
from consolibench.language.model.hooks import Compressing
from consolibench.language.model.passes import ExampleLosses, score
from consolibench.language.phases.hardware import explain_full_gpu
from consolibench.language.phases.phase_one import LengthFilter
from consolibench.language.phases.phase_two import FittedMethod, fit_method
from consolibench.language.plan import RunSetup
from consolibench.language.replies import choices
from consolibench.language.replies.lm_eval_adapter import (
    ConsolidatedLM,
    GradedReply,
    SharingLM,
    answer,
)
from consolibench.records.cost import in_turn
from consolibench.records.record import Scores
from consolibench.records.store import DETAILS, HISTORY, TRACES

_REPLIES = "replies.jsonl"  # it quotes the data, so it must not be published


@explain_full_gpu()
def run(setup: RunSetup | SleepSetup, learner: Learner) -> dict[int, Outcome]:
    """Fit and score the method. Return the outcome of each seed of the job."""
    if isinstance(setup, SleepSetup):
        return documents.run(setup, learner)
    with progress.part(0, 0.55):
        model = fit_method(setup, learner)
    # Tasks with the same training set share the training and validation losses. If the method
    # is the same in every seed, all its seeds share those, and the test too.
    model_entry = setup.phase_one if model.is_plain else setup.fit
    name, since = model_entry.name, max(setup.since, model_entry.stat().st_mtime)
    if evicts_by_rule := _compresses_by_rule(model):
        name = digest([setup.method_key, model.undrawn_state])
        since = max(setup.since, setup.phase_one.stat().st_mtime)
        model = replace(model, seed=0)  # so that it does not matter which seed comes first

    def cached(measure: Callable[[RunSetup, FittedMethod], Outcome], *key: object) -> Outcome:
        entry = setup.scores / digest([name, *key])
        return measure_once(entry, lambda: measure(setup, model), learner, since)

    def test_part(measure: Callable[[RunSetup, FittedMethod], Outcome], data: Corpus) -> Outcome:
        if not (model.is_plain or evicts_by_rule):
            return measure(setup, model)
        scored = [setup.protocol.model_dump(), setup.answer_alone, setup.save_traces]
        return cached(measure, data.fingerprint, *scored)

    replies = [setup.protocol.reply_tokens] if setup.by_accuracy else []
    parts = {"test": (0.3, partial(test_part, _evaluate_test, setup.test))}
    if setup.longer:
        parts["longer"] = 0.03, partial(test_part, _evaluate_longer, setup.longer)
    parts["training"] = 0.12, partial(cached, _evaluate_training, *replies)
    outcomes, done = {}, 0.55
    # Where seeds share the parts, the odd ones start at the other end, so that none has to wait.
    for part in reversed(parts) if evicts_by_rule and setup.seed % 2 else parts:
        share, evaluate = parts[part]
        with progress.part(done, done := min(1, done + share)):
            outcomes[part] = evaluate()
    test, all_scores = outcomes["test"], [outcomes[part].scores for part in parts]
    metrics = {name: value for each in all_scores for name, value in each.metrics.items()}
    metrics["gap"] = metrics["test_loss"] - metrics["train_loss"]
    if setup.keep:
        metrics["learned_parameters"] = float(model.parameters)
    dependent = is_batch_dependent(model)  # last, so that its calls can move no number
    scores = test.scores.model_copy(update={"metrics": metrics, "batch_dependent": dependent})
    carried = reduce(in_turn, (outcome.carried for outcome in outcomes.values()), model.carried)
    return {setup.seed: Outcome(scores, test.artefacts, carried=carried)}


def load(setup: RunSetup | SleepSetup, learner: Learner) -> ConsolidatedLM:
    """Return the model that `run` scores, for use with other tasks of lm-eval."""
    if isinstance(setup, SleepSetup):
        (seed,) = setup.keys
        return SleepingLM(Sleeper(setup, learner, seed), setup.material.protocol.batch)
    model = fit_method(setup, learner)
    # The method's calls seed the generators, which are the caller's here.
    functions = {k: generators_kept()(v) for k, v in vars(model.hook).items() if callable(v)}
    hook = replace(model.hook, **functions)
    return SharingLM(model.backbone, hook, setup.protocol.batch)


def _compresses_by_rule(model: FittedMethod) -> bool:
    """Return whether the method compresses, and has drawn no random number so far or on a text."""
    if not (model.keep and model.undrawn_state):
        return False
    device, drew = model.phase_one.protocol.device, []

    def watching(cache: Cache, slots: int) -> Slots:
        kept = model.compress(cache, slots)
        after = model.learner.call("_generator_states", device)
        model.seed_for(cache)
        drew.append(after != model.learner.call("_generator_states", device))
        return kept

    hook = Compressing.on(model.backbone, watching, model.keep)
    with progress.part(0.55, 0.55):
        score(model.backbone, [model.phase_one.examples("validation")[0]], hook, 1)
    return not any(drew)


def _evaluate_test(setup: RunSetup, model: FittedMethod) -> Outcome:
    """Measure the loss, the cache's drift and the accuracy on the test split."""
    protocol, facts, backbone = setup.protocol, model.phase_one.facts, model.backbone
    short_enough = LengthFilter(setup.test, backbone, protocol, answer_alone=setup.answer_alone)
    if not (test := list(islice(short_enough, protocol.sizes.test))):
        raise short_enough.too_few_error("test")
    problems, examples = zip(*test, strict=True)

    measured = () if setup.keep else examples[: protocol.sizes.drift]
    drifts = [CacheDrift(keep_updates=index == 0) for index in range(len(measured))]
    options = choices.letter_tokens(problems, backbone) if setup.answer_alone else []
    with progress.part(0, 0.5):
        scored = _losses(model, examples, drifts, options)
    with progress.part(0.5, 1):
        greedy = compress(examples, scored.is_greedy)
        replies = _replies(model, problems[: protocol.sizes.answered], greedy)

    details = scoring.build_details(drifts, facts.history, model.history, protocol.curve_steps)
    right = {"accuracy": [reply.right for reply in replies]}
    if scored.options is not None:
        right["choice_accuracy"] = choices.is_likeliest_right(problems, scored.options)
    contexts = [problem.context for problem in problems]
    scores = scoring.score_test(scored.loss, right, drifts, details, contexts)
    scores.metrics.update(
        reference_tokens=fmean(len(example.tokens) - example.prompt for example in examples),
        test_too_long=float(short_enough.too_long),
        train_too_long=float(facts.too_long),
    )
    if setup.answer_alone:
        scores.metrics["answer_nats"] = float(scored.nats.mean())
    artefacts = {
        DETAILS: details.model_dump_json().encode(),
        HISTORY: json.dumps({"phase_1": details.phase_1, "phase_2": details.phase_2}).encode(),
        _REPLIES: "".join(f"{json.dumps(reply._asdict())}\n" for reply in replies).encode(),
    }
    if setup.save_traces:
        traces = drifts[0].traces() if drifts else {}
        traces |= {"test_loss": scored.loss.float()}
        artefacts[TRACES] = save(traces | {"test_correct": torch.tensor(right["accuracy"])})
    return Outcome(scores, artefacts)


def _evaluate_longer(setup: RunSetup, model: FittedMethod) -> Outcome:
    """Measure the accuracy on chains that are longer than those of training."""
    short_enough = LengthFilter(setup.longer or (), model.backbone, setup.protocol)
    problems = [problem for problem, _ in islice(short_enough, setup.protocol.sizes.longer)]
    if not problems:
        raise short_enough.too_few_error("longer")
    accuracy = fmean(reply.right for reply in _replies(model, problems))
    return Outcome(Scores(metrics={"longer_accuracy": accuracy}))


def _evaluate_training(setup: RunSetup, model: FittedMethod) -> Outcome:
    """Measure the loss on examples of phase 1 and of validation, and if it ranks, the accuracy."""
    validation = [*model.phase_one.examples("validation")]
    with progress.part(0, 0.3):
        held_out = _losses(model, validation)
    with progress.part(0.3, 0.6):
        seen = _losses(model, [*model.phase_one.examples("scored")]).loss
    metrics = {"val_loss": float(held_out.loss.mean()), "train_loss": float(seen.mean())}
    if setup.by_accuracy:
        with progress.part(0.6, 1):
            greedy = compress(validation, held_out.is_greedy)
            replies = _replies(model, model.phase_one.validation_problems(), greedy)
        metrics["val_accuracy"] = fmean(reply.right for reply in replies)
    return Outcome(Scores(metrics=metrics))


def _losses(
    model: FittedMethod,
    examples: Sequence[Example],
    drifts: Sequence[CacheDrift] = (),
    options: Sequence[int] = (),
) -> ExampleLosses:
    """Score the examples, or fail the method if a loss is not finite."""
    batch = model.phase_one.protocol.batch
    scored = score(model.backbone, examples, model.hook, batch, drifts, options)
    if not scored.loss.isfinite().all():
        raise MethodError("the loss is not finite; its updates or weights are too large")
    return scored


def _replies(
    model: FittedMethod, problems: Sequence[Problem], greedy: Iterable[Example] = ()
) -> list[GradedReply]:
    protocol = model.phase_one.protocol
    lm = ConsolidatedLM(model.backbone, model.hook, protocol.batch, greedy)
    return answer(lm, problems, protocol.reply_tokens)
