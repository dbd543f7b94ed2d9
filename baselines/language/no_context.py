from dataclasses import dataclass

from consolibench.language import Cache, LanguageMethod, Slots


@dataclass
class NoContext(LanguageMethod):
    """Keeps nothing of the document: what the backbone can answer without it."""

    role = "reference"
    needs = "document"

    def compress(self, cache: Cache, slots: int) -> Slots:
        return cache.top(cache.positions.float(), 0)
