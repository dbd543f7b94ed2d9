from dataclasses import dataclass

from pydantic import NonNegativeInt

from consolibench.language import Cache, LanguageMethod, Slots


@dataclass
class Streaming(LanguageMethod):
    """Keeps the first tokens and the latest.

    From "Efficient Streaming Language Models with Attention Sinks" (Xiao et al., 2024), as the
    `StreamingLLMPress` of kvpress has it: a slot keeps its position in the text. The paper instead
    counts positions within the cache, which brings the sinks next to the oldest of the latest.
    """

    role = "control"

    sinks: NonNegativeInt = 4  # how many of the first tokens

    def compress(self, cache: Cache, slots: int) -> Slots:
        is_sink = cache.positions < min(self.sinks, slots - 1)
        return cache.top(is_sink.float(), slots)  # of those that tie, the latest stay
