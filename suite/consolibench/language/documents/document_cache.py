"""`DocumentCache`: the `Cache` that `compress` is given on a task of documents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from torch import Tensor
from torch.nn.functional import pad

from consolibench.family.contract import portable
from consolibench.language.cache.kv_cache import KVCache
from consolibench.language.cache.rewrites import Layout
from consolibench.language.cache.slots import Cache, Slots, attention_paid
from consolibench.language.documents.encoding import EMPTY, decode, encode
from consolibench.language.documents.lazy_attention import lazy_attention
from consolibench.language.documents.reading import (
    Reading,
    Tokens,
    after_document,
    read_texts,
    repeat_document,
)
from consolibench.language.documents.selection import best_that_fit, even_bytes, even_slots
from consolibench.language.documents.task import Spread
from consolibench.language.model.backbone import Backbone
from consolibench.language.model.hooks import Keeping
from consolibench.language.model.passes import continue_texts

# The method's own copy, so that nothing it does can change the model that answers.
methods_backbone = lru_cache(maxsize=1)(Backbone)


@portable
@dataclass(frozen=True, kw_only=True)
class DocumentCache(Cache):
    """The cache of one whole document, as a batch of one and a single step.

    Attributes:
        budget: The most bytes that the result of `compress` may take.
        bits: The depth of `Slots` that name none.
        spread: How `top` shares the slots out among the heads: see `most`.
        shared_repeat: The harness's `repeat`, if the method declares `needs = "repeat"`.
        folder: The folder of the backbone's weights.
        dtype: The type of those weights.
    """

    budget: int
    bits: int = 16
    spread: Spread = "even"
    shared_repeat: Reading | None = None
    folder: str = ""
    dtype: str = "float32"

    @property
    def layout(self) -> Layout:
        """The numbers of layers and heads, and the size of a key."""
        _, layers, heads, _, size = self.keys.shape
        return Layout(layers, heads, size)

    @property
    def backbone(self) -> Backbone:
        """The frozen model, with `encode(text, start=False)` and transformers' `tokenizer`."""
        return methods_backbone(self.folder, self.dtype, str(self.keys.device))

    @cached_property
    def attention(self) -> Tensor:
        """As in `Cache`. Its rows `[..., a:b, :]` and its `.sum(3)` do not compute the whole."""
        compute = attention_paid if self.start else lazy_attention
        return compute(self.queries, self.keys)

    @cached_property
    def repeat(self) -> Reading:
        """The backbone's `Reading` as it says the document again, from its whole cache."""
        return self.shared_repeat or repeat_document(self.backbone, self)

    def affords(self, bits: int | Tensor, *, bias: bool = False) -> int:
        """Return how many slots every head can keep at a depth, with or without a bias."""
        return even_slots(self.budget, self.layout, self.keys.shape[3], bits, bias=bias)

    def top(self, scores: Tensor, slots: int, carry: Tensor | None = None) -> Slots:
        """As in `Cache`. With an uneven `spread`, the bytes of those slots are shared by score."""
        if self.spread == "even":
            return super().top(scores, slots, carry)
        is_all = slots >= self.affords(self.bits)
        budget = self.budget if is_all else even_bytes(slots, self.layout, self.bits)
        kept = replace(self, budget=budget).most(scores, self.bits, self.spread)
        if kept.keys.shape != self.keys.shape or (kept.positions != EMPTY).all():
            return kept
        # One head has kept everything. A method for steps would take the unchanged shape to mean
        # that all have, so the slots get one more empty one.
        keys, values = (pad(side, (0, 0, 0, 1)) for side in (kept.keys, kept.values))
        positions = pad(kept.positions, (0, 1), value=EMPTY)
        return replace(kept, keys=keys, values=values, positions=positions)

    def most(
        self, scores: Tensor, bits: int | Tensor, spread: Spread = "all", *, bias: bool = False
    ) -> Slots:
        """Keep as many of the slots with the highest scores as fit into the budget.

        Args:
            scores: They must broadcast to (1, layers, heads, slots).
            bits: The depth at which the slots are to be stored, or one for each of (layers, heads).
            spread: "even" gives every head as many slots. With "layer" the heads of a layer compete
                by score, and with "all" all heads do; then each keeps its first slot.
            bias: Whether to give the slots a bias, of 0, and count its bytes.

        Returns:
            The kept slots in their order, and after them empty ones, whose position is −1.
        """
        if spread == "even":
            kept = super().top(scores, self.affords(bits, bias=bias))
        else:
            if scores.isnan().any():
                raise ValueError("the scores hold NaN")
            scores, size = scores.to(self.keys.device).expand_as(self.positions), self.layout.size
            kept = self._only(best_that_fit(scores[0], self.budget, size, bits, spread, bias=bias))
        zeros = kept.keys.new_zeros(kept.positions.shape)
        return replace(kept, bits=bits, bias=zeros if bias else None)

    def encoded(self, kept: Slots) -> bytes:
        """Return the bytes in which the harness stores these slots. The budget limits them."""
        return encode(kept, self.bits if kept.bits is None else kept.bits)

    def rounded(self, kept: Slots) -> Slots:
        """Return the slots as the questions will find them. Gradients pass through unchanged."""
        decoded, is_filled = decode(self.encoded(kept), self.layout), kept.positions != EMPTY

        def stored(name: str) -> Tensor:
            given: Tensor = getattr(kept, name)
            numbers = getattr(decoded, name)[decoded.positions != EMPTY].to(given)
            return given.detach().index_put((is_filled,), numbers) + (given - given.detach())

        bias = None if kept.bias is None else stored("bias")
        return replace(kept, keys=stored("keys"), values=stored("values"), bias=bias)

    def read(
        self,
        texts: Sequence[Tokens],
        kept: Slots | None = None,
        places: Sequence[Sequence[int]] = (),
    ) -> Reading:
        """Have the backbone read texts, each by itself and right after the document.

        Args:
            texts: Lists of tokens.
            kept: What stands for the document, as it is given and so not rounded. By default, the
                whole cache. The logits have a gradient to its keys, values and bias.
            places: For each text, the rising indices of the tokens whose next logits are wanted.
        """
        return read_texts(self.backbone, self._followed(kept), texts, places)

    def write(
        self,
        prompts: Sequence[Tokens],
        limit: int,
        kept: Slots | None = None,
        *,
        temperature: float = 0,
        until: Sequence[str] = (),
    ) -> list[list[int]]:
        """Have the backbone continue prompts, each by itself and right after the document.

        Args:
            prompts: Lists of tokens.
            limit: The most tokens to write after each.
            kept: As for `read`.
            temperature: That of the sampling. At 0 the likeliest token is taken.
            until: Texts at which to stop.

        Returns:
            The tokens that follow each prompt.
        """
        start = self._followed(kept)
        texts, starts = [[*start.texts[0].tokens, *p] for p in prompts], [start] * len(prompts)
        return continue_texts(self.backbone, texts, Keeping(), limit, until, starts, temperature)

    def _followed(self, kept: Slots | None) -> KVCache:
        kept = kept or Slots(self.keys, self.values, self.positions)
        return after_document(self.backbone, self.tokens[0].tolist(), kept)

    def _only(self, is_kept: Tensor) -> Slots:
        """Return the slots that a mask (layers, heads, slots) keeps."""
        order = (~is_kept).byte().argsort(stable=True)[None, ..., : int(is_kept.sum(2).max())]
        is_empty = ~is_kept[None].gather(3, order)
        rows = order[..., None].expand(*order.shape, self.layout.size)
        keys, values = (
            side.gather(3, rows).masked_fill(is_empty[..., None], 0)
            for side in (self.keys, self.values)
        )
        return Slots(keys, values, self.positions.gather(3, order).masked_fill(is_empty, EMPTY))
