"""Has the backbone read a document, and then texts that follow it, a few tokens at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import commonprefix

import torch
from torch import Tensor

from consolibench.core.errors import UsageError
from consolibench.family.contract import portable
from consolibench.language.cache.kv_cache import Held, KVCache, Text, advance
from consolibench.language.cache.slots import CARRIED, Cache, Slots
from consolibench.language.documents.encoding import EMPTY
from consolibench.language.model.backbone import Backbone
from consolibench.language.model.hooks import Keeping

Tokens = Sequence[int]

_PASS = 1024  # tokens of all texts in one pass of the backbone
# The prompts and sizes of "KVzip: Query-Agnostic KV Cache Compression with Context Reconstruction".
_REPEAT = "\n\nRepeat the previous context exactly."
_REPEAT_FROM = "\n\nRepeat the part of the previous context exactly, starting with"
_REPEATED_AT_ONCE, _CUE = 2048, 8  # tokens


@portable
@dataclass(frozen=True)
class Reading:
    """What the backbone did on some texts after a document. Their n tokens follow each other.

    Attributes:
        tokens: (n).
        queries: (1, layers, heads, group, n, size), scaled, so that query · key is a logit.
        share: (1, layers, heads, group, n): how much of each query's attention went to the
            document's slots. The rest went to its own text.
        logits: (places, vocabulary): those of the places that were asked for, in order.
    """

    tokens: Tensor
    queries: Tensor
    share: Tensor
    logits: Tensor


@torch.no_grad()
def read_document(backbone: Backbone, tokens: Tokens) -> dict[str, Tensor]:
    """Return a document's "keys", "values" and "queries" in the shapes of `Cache`."""
    cache = KVCache([Text(0)])
    _read_on(backbone, [cache], [tokens], [()])
    keys, values, queries = map(cache.of_step, ("keys", "values", "queries"))
    grouped = torch.unflatten(queries, 2, (keys.shape[2], -1))
    return {"keys": keys, "values": values, "queries": grouped}


def as_one_step(backbone: Backbone, tokens: Tokens, read: dict[str, Tensor]) -> Cache:
    """Return the `Cache` of a document, from what `read_document` returned."""
    keys = read["keys"].float()
    positions = torch.arange(len(tokens), device=keys.device).repeat(*keys.shape[:3], 1)
    return Cache(
        keys,
        read["values"].float(),
        positions,
        keys.new_zeros(*positions.shape, CARRIED),
        read["queries"].float(),
        torch.tensor([tokens], device=keys.device),
        0,
        backbone.frequencies.clone(),
        backbone.pairing,
    )


def after_document(backbone: Backbone, tokens: Tokens, kept: Slots) -> KVCache:
    """Return the cache from which texts go on, when `kept` stands for a document's tokens."""
    model, is_empty = backbone.model, kept.positions == EMPTY

    def by_layer(tensor: Tensor) -> Tensor:
        return tensor.to(model.device, model.dtype).transpose(0, 1)

    bias = None
    if kept.bias is not None or is_empty.any():
        given = torch.zeros_like(is_empty, dtype=torch.float32) if kept.bias is None else kept.bias
        bias = by_layer(given.masked_fill(is_empty, -torch.inf))
    held = Held(by_layer(kept.keys), by_layer(kept.values), bias, is_shared=True)
    return KVCache([Text(0, [*tokens])], len(tokens), held)


def predict(
    backbone: Backbone, start: KVCache, texts: Sequence[Tokens], places: Sequence[Sequence[int]]
) -> Tensor:
    """Read each text by itself from `start`. Return the logits of what follows its `places`."""
    # Questions mostly open with the same words, which are read once.
    shared = min(len(commonprefix([*map(list, texts)])), *(wanted[0] for wanted in places))  # noqa: RUF071
    if shared:
        start = start.fork(0)
        _read_on(backbone, [start], [texts[0][:shared]], [()])
    caches = [start.fork(index) for index in range(len(texts))]
    later = [[place - shared for place in wanted] for wanted in places]
    return _read_on(backbone, caches, [text[shared:] for text in texts], later)


def read_texts(
    backbone: Backbone,
    start: KVCache,
    texts: Sequence[Tokens],
    places: Sequence[Sequence[int]] = (),
) -> Reading:
    """Do as `predict` does, and return the queries too."""
    if not (texts and all(texts)):
        raise ValueError("there must be at least one text, and a token in each")
    caches = [start.fork(index) for index in range(len(texts))]
    logits = _read_on(backbone, caches, texts, places or [()] * len(texts))
    heads = caches[0].step[0].keys.shape[1]

    def joined(name: str) -> Tensor:
        parts = [cache.of_step(name).detach() for cache in caches]
        return torch.unflatten(torch.cat(parts, 3).float(), 2, (heads, -1))

    tokens = torch.tensor([token for text in texts for token in text], device=logits.device)
    return Reading(tokens, joined("queries"), joined("share"), logits)


@torch.no_grad()
def repeat_document(backbone: Backbone, cache: Cache) -> Reading:
    """Have the backbone say a document again, with its whole cache and its true tokens.

    A long one is repeated in parts, each of which fits into the model's context behind it.
    """
    tokens: list[int] = cache.tokens[0].tolist()
    first, later, line_break = (
        backbone.encode(text, start=False) for text in (_REPEAT, _REPEAT_FROM, "\n")
    )
    text, room = tokens[len(backbone.encode("")) :], backbone.max_positions - len(tokens)
    size = min(_REPEATED_AT_ONCE, room - len(later) - _CUE - len(line_break))
    if size < _CUE:
        raise UsageError(
            f"A document of {len(tokens):,} tokens leaves only {room} of the model's context, "
            "which is too few to repeat it in; shorten it."
        )
    parts = [
        [*(later + text[at - _CUE : at] if at else first), *line_break, *text[at : at + size]]
        for at in range(0, len(text), size)
    ]
    whole = Slots(cache.keys, cache.values, cache.positions)
    return read_texts(backbone, after_document(backbone, tokens, whole), parts)


def _read_on(
    backbone: Backbone,
    caches: Sequence[KVCache],
    texts: Sequence[Tokens],
    places: Sequence[Sequence[int]],
) -> Tensor:
    """Read each text into its cache, and return the logits at its `places`, text by text."""
    for cache, text, wanted in zip(caches, texts, places, strict=True):
        if cache.read + len(text) > backbone.max_positions:
            raise ValueError(
                f"a text of {len(text):,} tokens after {cache.read:,} others does not fit into the "
                f"model's context of {backbone.max_positions:,}"
            )
        if [*wanted] != sorted({*wanted} & {*range(len(text))}):
            raise ValueError(f"places in a text should rise, from 0 to {len(text) - 1} at most")
    logits = []
    for spans in _passes([len(text) for text in texts]):
        chunks = {index: texts[index][span.start : span.stop] for index, span in spans.items()}
        is_wanted = [at in places[index] for index, span in spans.items() for at in span]
        keep = torch.tensor(is_wanted, device="cpu").nonzero()[:, 0]
        logits.append(advance(backbone.model, [caches[index] for index in spans], chunks, keep))
    return torch.cat(logits)


def _passes(lengths: Sequence[int]) -> Iterator[dict[int, range]]:
    """Yield for each pass of the backbone the span that it reads of some texts, in their order."""
    spans: dict[int, range] = {}
    for index, length in enumerate(lengths):
        for first in range(0, length, Keeping.longest_step):
            span = range(first, min(length, first + Keeping.longest_step))
            if index in spans or sum(map(len, spans.values())) + len(span) > _PASS:
                yield spans
                spans = {}
            spans[index] = span
    yield spans
