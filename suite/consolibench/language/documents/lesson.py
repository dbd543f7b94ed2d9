"""`DocumentLesson`: the `Lesson` that `fit` is given on a task of documents."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

import torch
from torch import Tensor

from consolibench.family.contract import portable
from consolibench.language.cache.rewrites import Rewrite
from consolibench.language.cache.slots import Compress
from consolibench.language.documents.answering import losses_and_logits
from consolibench.language.documents.document_cache import DocumentCache, methods_backbone
from consolibench.language.documents.reading import (
    after_document,
    as_one_step,
    read_document,
)
from consolibench.language.documents.sleep import Terms
from consolibench.language.documents.tokenised import Tokenised
from consolibench.language.model.backbone import Example, Examples
from consolibench.language.training.lesson import Lesson

# The most tokens of a document in `examples`, and of its questions. A method for steps may take
# the attention of all of them to all.
_READ_IN_AN_EXAMPLE, _ASKED_IN_AN_EXAMPLE = 1024, 256
_ASKED_IN_A_PASS = 8  # questions whose graph is in memory at once


@portable
@dataclass(kw_only=True)
class DocumentLesson(Lesson):
    """The training documents. In an update of `train`, the method sleeps on one of them.

    The loss is that of all the document's answers, and its gradient passes the rounding unchanged.
    Each of `examples` has a document's first 1,024 tokens as its prompt, and then its first
    questions with their answers.

    Attributes:
        documents: Each has `tokens`, and the texts that are `asked` after it. Such a text has
            `tokens`, and the start and the end of each of its `answers`.
        terms: The budget and the format of a sleep.
    """

    documents: list[Tokenised]
    terms: Terms

    @classmethod
    def of(cls, documents: Sequence[Tokenised], terms: Terms, device: str, context: int) -> Self:
        """Return the lesson on some documents, for a model that reads `context` tokens at most."""
        examples = Examples.of([_as_example(document, context) for document in documents])
        nothing = Examples(examples.tokens[:0], examples.bounds[:1], examples.prompts[:0])
        return cls(
            examples,
            seen=nothing,
            unseen=nothing,
            folder=terms.folder,
            dtype=terms.dtype,
            device=device,
            batch=1,
            together=1,
            keep=terms.keep or 1.0,
            documents=[*documents],
            terms=terms,
        )

    def cache(self, index: int) -> DocumentCache:
        """Read one of the documents, and return what `compress` would be given for it."""
        # The copy that the cache will use too, under the name that its tensors give the device.
        device = str(torch.empty(0, device=self.device).device)
        backbone = methods_backbone(self.folder, self.dtype, device)
        tokens = self.documents[index].tokens
        whole = as_one_step(backbone, tokens, read_document(backbone, tokens))
        return self.terms.offer(whole)

    def losses(self, rewrite: Rewrite | Compress | None = None) -> dict[str, float]:
        """Return the "train_loss" of the first document's answers, after a sleep with `rewrite`."""
        with torch.no_grad():
            return {"train_loss": self._answer(0, rewrite)}

    def _accumulate_gradients(
        self, indices: list[int], function: Rewrite | Compress | None
    ) -> None:
        for index in indices:
            self._answer(index, function)

    def _answer(self, index: int, compress: Rewrite | Compress | None) -> float:
        """Return the mean loss of a document's answers, and add its gradient if there is one."""
        if compress is None:
            raise ValueError("on a task of documents the backbone is frozen; pass `self.compress`")
        document, cache = self.documents[index], self.cache(index)
        kept = cache.rounded(self.terms.sleep(cast(Compress, compress), cache)[0])
        questions, total = sum(len(text.answers) for text in document.asked), 0.0
        for first in range(0, len(document.asked), _ASKED_IN_A_PASS):
            asked = document.asked[first : first + _ASKED_IN_A_PASS]
            start = after_document(cache.backbone, document.tokens, kept)
            answered = losses_and_logits(cache.backbone, start, asked, len(asked))
            loss: Tensor = torch.stack([loss for loss, _ in answered]).sum() / questions
            if loss.requires_grad:
                # The later passes need the graph of `compress` too. That of this pass goes with it.
                torch.autograd.backward(loss, retain_graph=True)
            total += loss.item()
            del loss
        return total


def _as_example(document: Tokenised, context: int) -> Example:
    prompt = document.tokens[:_READ_IN_AN_EXAMPLE]
    asked = [token for text in document.asked for token in text.tokens]
    tokens = (prompt + asked[:_ASKED_IN_AN_EXAMPLE])[:context]
    return Example(torch.tensor(tokens, dtype=torch.int32), len(prompt))
