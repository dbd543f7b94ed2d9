from dataclasses import dataclass

from consolibench.language import Cache, LanguageMethod, Slots


@dataclass
class Full(LanguageMethod):
    """Keeps every slot, whatever the budget: the backbone as phase 1 left it."""

    role = "reference"
    unlimited = True

    def compress(self, cache: Cache, slots: int) -> Slots:
        return Slots(cache.keys, cache.values, cache.positions)
