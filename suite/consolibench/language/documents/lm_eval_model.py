"""A model for lm-eval that sleeps on the document with which a request's context starts."""

import logging
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

from consolibench.core.errors import UsageError
from consolibench.core.generators import generators_kept
from consolibench.language.cache.kv_cache import KVCache, Text
from consolibench.language.documents.sleeper import Sleeper
from consolibench.language.model.hooks import Keeping
from consolibench.language.replies.lm_eval_adapter import ConsolidatedLM

log = logging.getLogger(__name__)

_LAST_LINE = r"\n+(?=[^\n]+\n*\Z)"


class SleepingLM(ConsolidatedLM):
    """Compresses each document once, for all the requests that share it.

    Attributes:
        question: A regular expression. Its last match in a context ends the document, and all from
            there on is read after sleep. Without a match, that is the context's last line.
    """

    question = r"(\A|\n+)(Question|Q) ?:"

    def __init__(self, sleeper: Sleeper, batch_size: int) -> None:
        super().__init__(sleeper.backbone, Keeping(), batch_size)

        @lru_cache(maxsize=1)
        @generators_kept()  # the method's calls seed the generators, which are the caller's here
        def after_sleep(document: tuple[int, ...]) -> KVCache:
            return sleeper.wake(document, sleeper.sleep(document))

        self._after_sleep = after_sleep

    def loglikelihood_rolling(
        self, requests: Sequence[Any], disable_tqdm: bool = False
    ) -> list[float]:
        raise UsageError(
            "A text's perplexity has no document to sleep on; use a task with contexts, or a model "
            "of a task with steps, such as gsm8k-budget."
        )

    def _starts(self, prompts: Sequence[Sequence[int]]) -> Iterator[tuple[int, KVCache]]:
        by_document = defaultdict(list)
        for index, prompt in enumerate(prompts):
            by_document[tuple(prompt[: self._document_length(prompt)])].append(index)
        if without := by_document.get(()):
            log.warning(
                "%d contexts have no document to compress before their question.", len(without)
            )
        for document, indices in by_document.items():
            start = self._after_sleep(document) if document else KVCache([Text(0)])
            yield from ((index, start) for index in indices)

    def _document_length(self, prompt: Sequence[int]) -> int:
        """Return how many tokens come before the question."""
        added = self._backbone.encode("")  # by the tokenizer, before any text
        pieces = ["" if token in added else self._backbone.piece(token) for token in prompt]
        text = "".join(pieces)
        found = [*re.finditer(self.question, text)] or [*re.finditer(_LAST_LINE, text)]
        if not (found and found[-1].start()):
            return 0
        ends = [*accumulate(map(len, pieces))]
        return min(bisect_right(ends, found[-1].start()), len(prompt) - 1)
