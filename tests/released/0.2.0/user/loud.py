from dataclasses import dataclass

from consolibench.language import LanguageMethod


@dataclass
class Loud(LanguageMethod):
    """Keeps the slots that gave the last step the most."""

    def compress(self, cache, slots):
        return cache.top(cache.attention.sum(3) * cache.values.norm(dim=-1), slots)
