"""Runs the backbone over a batch of texts, to score them or to continue them.

A *step* is one line, or under a budget at most 32 tokens of one. With a hook, each text is read
step by step, and the hook is called at the ends of its own steps.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import zip_longest
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from consolibench.core import progress
from consolibench.language.cache.cache_drift import CacheDrift
from consolibench.language.cache.kv_cache import KVCache, Text, advance, regroup
from consolibench.language.cache.rewrites import Rewrite
from consolibench.language.model.backbone import Backbone, Example
from consolibench.language.model.hooks import Compressing, Hook, Keeping, Rewriting

MIN_BATCH = 8  # with fewer texts in a pass than this, taking them as dense tensors saves little

_PADDED_ON_A_CPU = 5_000_000  # parameters; with a larger model, padding costs more than it saves

Precision = Callable[[], AbstractContextManager[object]]  # gives a context such as autocast


class TokenLosses(NamedTuple):
    """The losses of some solution tokens of a batch."""

    example: Tensor  # (tokens): the index of the example that each token belongs to
    loss: Tensor  # (tokens), in nats
    is_greedy: Tensor  # (tokens): whether greedy decoding would have chosen the token
    logits: Tensor  # (tokens, vocabulary)


class ExampleLosses(NamedTuple):
    """The losses of whole examples."""

    nats: Tensor  # (examples): the summed loss
    tokens: Tensor  # (examples): how many were scored
    is_greedy: Tensor  # (examples): whether greedy decoding would have chosen all of them
    options: Tensor | None  # (examples, options): their logits at the end of the prompt

    @property
    def loss(self) -> Tensor:
        """Each example's loss in nats per token."""
        return self.nats / self.tokens


def run_pass(
    backbone: Backbone,
    examples: Sequence[Example],
    hook: Hook | Rewrite | None,
    drifts: Sequence[CacheDrift] = (),
    starts: Sequence[KVCache] = (),
    precision: Precision = nullcontext,
) -> Iterator[TokenLosses]:
    """Yield the losses of the first step of all examples, then of the second, and so on.

    A step is scored before the hook can see it. `drifts` record the rewrites of the first examples,
    one each. `starts` has for each text a cache that holds its first steps already, if any does.
    With no hook, each text is read in one pass. `precision` applies to the backbone alone, so a
    hook computes in float32 whether it is trained or scored.
    """
    if not hook:
        yield from _plain_pass(backbone, examples, precision)
        return
    hook, tokens = as_hook(hook), [example.tokens.tolist() for example in examples]
    caches = _first_caches(len(examples), starts)
    unread = (text[cache.read : -1] for text, cache in zip(tokens, caches, strict=True))
    by_text = [steps_of(text, backbone, hook) for text in unread]
    solutions = [range(example.prompt, len(example.tokens)) for example in examples]
    for steps in zip_longest(*by_text):
        chunks = {index: step for index, step in enumerate(steps) if step}
        caches = _regroup(caches, dict.fromkeys(chunks), len(examples))
        ends = ((text.index, len(text.tokens) + len(chunks[text.index])) for text in _texts(caches))
        is_scored = any(end >= examples[index].prompt for index, end in ends)
        # No gradient comes back to a rewrite before a step that is all prompt.
        with nullcontext() if is_scored or isinstance(hook, Compressing) else torch.no_grad():
            for cache in caches:
                if cache.step:
                    hook.end_step(cache, drifts)
        for cache in caches:
            _pad_last_chunks(cache, chunks, tokens)
        caches = _regroup(caches, {i: len(chunk) for i, chunk in chunks.items()}, len(examples))
        # For each token of the pass, its text and the position of the token that it predicts.
        places = [
            (text.index, len(text.tokens) + offset + 1)
            for text in _texts(caches)
            for offset in range(len(chunks[text.index]))
        ]
        kept = [n for n, (index, at) in enumerate(places) if at in solutions[index]]
        keep = torch.tensor(kept, dtype=torch.int64)
        with precision():
            logits = advance(backbone.model, caches, chunks, keep, hook.noted)
        if scored := [places[n] for n in kept]:
            targets = torch.tensor([tokens[index][at] for index, at in scored])
            yield _token_losses(torch.tensor([index for index, _ in scored]), logits, targets)


@torch.no_grad()
def score(
    backbone: Backbone,
    examples: Sequence[Example],
    hook: Hook | Rewrite | None,
    batch: int,
    drifts: Sequence[CacheDrift] = (),
    options: Sequence[int] = (),
    starts: Sequence[KVCache] = (),
) -> ExampleLosses:
    """Return the loss of each example, reading `batch` of them at a time with `run_pass`.

    `options` are tokens whose logits are wanted at the end of each prompt.
    """
    nats, misses = torch.zeros(2, len(examples), dtype=torch.float64)
    first_logits: dict[int, Tensor] = {}
    for done, part in enumerate(_batches(backbone, examples, hook, batch), 1):
        # A batch is in order, so those of its examples that have a drift come first.
        its_drifts = [drifts[index] for index in part if index < len(drifts)]
        its_starts = [starts[index] for index in part] if starts else []
        for step in run_pass(backbone, [examples[i] for i in part], hook, its_drifts, its_starts):
            example = torch.tensor(part)[step.example.cpu()]
            nats.index_add_(0, example, step.loss.cpu().double())
            misses.index_add_(0, example, (~step.is_greedy).cpu().double())
            for row, index in enumerate(example.tolist() if options else ()):
                first_logits.setdefault(index, step.logits[row, list(options)].cpu())
        for drift in its_drifts:
            drift.release()
        progress.report(min(1, done * batch / len(examples)))
    tokens = torch.tensor([len(e.tokens) - e.prompt for e in examples], dtype=torch.float64)
    logits = [first_logits[index] for index in sorted(first_logits)]
    return ExampleLosses(nats, tokens, misses == 0, torch.stack(logits) if logits else None)


def generate(
    backbone: Backbone,
    prompts: Sequence[Sequence[int]],
    hook: Hook | Rewrite,
    limit: int,
    until: Sequence[str] = (),
    starts: Sequence[KVCache] = (),
) -> list[str]:
    """Return a greedy reply of at most `limit` tokens to each prompt, cut before any of `until`."""
    written = continue_texts(backbone, prompts, hook, limit, until, starts)
    return as_replies(backbone, written, until)


def as_replies(
    backbone: Backbone, written: Sequence[Sequence[int]], until: Sequence[str]
) -> list[str]:
    """Decode what the model has written, and cut each text before any of `until`."""
    replies = [str(backbone.tokenizer.decode(text, skip_special_tokens=True)) for text in written]
    for stop in until:
        replies = [reply.partition(stop)[0] for reply in replies]
    return replies


@torch.no_grad()
def continue_texts(
    backbone: Backbone,
    prompts: Sequence[Sequence[int]],
    hook: Hook | Rewrite,
    limit: int,
    until: Sequence[str] = (),
    starts: Sequence[KVCache] = (),
    temperature: float = 0,
) -> list[list[int]]:
    """Return the tokens that follow each prompt, up to `limit`, an end token or any of `until`.

    `starts` is as for `run_pass`. At a `temperature` of 0 the likeliest token is taken.
    """
    hook, caches = as_hook(hook), _first_caches(len(prompts), starts)
    unread = [
        deque(steps_of(prompt[cache.read :], backbone, hook))
        for prompt, cache in zip(prompts, caches, strict=True)
    ]
    written: list[list[int]] = [[] for _ in prompts]
    # Decoding a whole reply is slow, so that is done only after a token that may end a stop.
    last_characters = {stop[-1] for stop in until} | {"\N{REPLACEMENT CHARACTER}"}

    def is_finished(index: int, token: int) -> bool:
        if token in backbone.end_tokens or len(written[index]) >= limit:
            return True
        may_stop = not last_characters.isdisjoint(backbone.piece(token))
        # Special tokens are decoded here, since a stop may be one.
        return may_stop and any(map(backbone.tokenizer.decode(written[index]).__contains__, until))

    while chunks := {index: steps.popleft() for index, steps in enumerate(unread) if steps}:
        caches = _regroup(caches, {i: len(chunk) for i, chunk in chunks.items()}, len(prompts))
        last = torch.tensor([len(chunks[text.index]) for text in _texts(caches)]).cumsum(0) - 1
        logits = advance(backbone.model, caches, chunks, last, hook.noted)
        tokens = iter(_next_tokens(logits, temperature))
        ends_step = {}
        for cache in caches:
            is_full = cache.read - cache.start == hook.longest_step
            for text, token in zip(cache.texts, tokens, strict=False):
                if not unread[text.index]:
                    written[text.index].append(token)
                    if is_finished(text.index, token):
                        continue
                    unread[text.index].append([token])
                ends_step[text.index] = is_full or backbone.ends_line(text.tokens[-1])
        caches = _regroup(caches, ends_step, len(prompts))
        for cache in caches:
            if ends_step[cache.texts[0].index]:
                hook.end_step(cache)
    return written


def steps_of(tokens: Sequence[int], backbone: Backbone, hook: Hook) -> Iterator[list[int]]:
    """Yield the tokens in the steps that the hook is called after."""
    if isinstance(hook, Keeping):
        size = hook.longest_step
        return (list(tokens[first : first + size]) for first in range(0, len(tokens), size))
    return backbone.steps(tokens, hook.longest_step)


def _batches(
    backbone: Backbone, examples: Sequence[Example], hook: Hook | Rewrite | None, size: int
) -> list[list[int]]:
    """Divide the examples' indices into batches whose texts end at about the same step.

    Otherwise each batch would end with several passes for a few texts.
    """
    order = [*range(len(examples))]
    if hook and 1 < size < len(examples):
        steps = [[*steps_of(e.tokens.tolist(), backbone, as_hook(hook))] for e in examples]
        order.sort(key=lambda index: len(steps[index]))
    return [sorted(order[first : first + size]) for first in range(0, len(order), size)]


def _first_caches(texts: int, starts: Sequence[KVCache]) -> list[KVCache]:
    """Return a cache of its own for each text: a copy of its start, or else an empty one."""
    starts = starts or [KVCache([Text(0)])] * texts
    return [start.fork(index) for index, start in enumerate(starts)]


def _pad_last_chunks(
    cache: KVCache, chunks: Mapping[int, list[int]], tokens: Sequence[Sequence[int]]
) -> None:
    """Lengthen a text's last chunk to the cache's longest, which costs less than splitting it off.

    Nothing is read after that chunk, so nothing sees the padding.
    """
    longest = max(len(chunks[text.index]) for text in cache.texts)
    for text in cache.texts:
        chunk = chunks[text.index]
        if cache.read + len(chunk) == len(tokens[text.index]) - 1:
            chunk += chunk[-1:] * (longest - len(chunk))


def _next_tokens(logits: Tensor, temperature: float) -> list[int]:
    if not temperature:
        return logits.argmax(-1).tolist()
    return (logits / temperature).softmax(-1).multinomial(1)[:, 0].tolist()


def as_hook(hook: Hook | Rewrite) -> Hook:
    """Return the hook, or for a bare `rewrite` the one that calls it."""
    return hook if isinstance(hook, Hook) else Rewriting(hook)


def _regroup(caches: list[KVCache], kinds: Mapping[int, Hashable], texts: int) -> list[KVCache]:
    """Call `regroup`. In a pass of few `texts`, each keeps its own cache, and its turn."""
    return regroup(caches, kinds if texts >= MIN_BATCH else {index: index for index in kinds})


def _texts(caches: Sequence[KVCache]) -> Iterator[Text]:
    return (text for cache in caches for text in cache.texts)


def _plain_pass(
    backbone: Backbone, examples: Sequence[Example], precision: Precision
) -> Iterator[TokenLosses]:
    """Yield the losses of the backbone's ordinary forward pass."""
    device = backbone.model.device
    is_small = len(examples) >= MIN_BATCH and backbone.parameters <= _PADDED_ON_A_CPU
    size = len(examples) if device.type != "cpu" or is_small else 1
    for first in range(0, len(examples), size):
        batch = examples[first : first + size]
        tokens = pad_sequence([e.tokens for e in batch], batch_first=True).long().to(device)
        wanted = pad_sequence([_is_scored(e) for e in batch], batch_first=True).to(device)
        columns = wanted.any(0).nonzero()[:, 0]
        # No token attends to the padding, which comes after it.
        with precision():
            output = backbone.model(
                input_ids=tokens[:, :-1], use_cache=False, logits_to_keep=columns
            )
        logits = output.logits[wanted[:, columns]].float()
        yield _token_losses(first + wanted.nonzero()[:, 0], logits, tokens[:, 1:][wanted])


def _is_scored(example: Example) -> Tensor:
    """Return, for each token but the last, whether the next one belongs to the solution."""
    return torch.arange(1, len(example.tokens)) >= example.prompt


def _token_losses(example: Tensor, logits: Tensor, targets: Tensor) -> TokenLosses:
    targets = targets.to(logits.device)
    loss = cross_entropy(logits, targets, reduction="none")
    return TokenLosses(example, loss, logits.argmax(-1) == targets, logits)
