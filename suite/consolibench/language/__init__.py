"""The language family, and all that a language method needs to import."""

from typing import TYPE_CHECKING

from consolibench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from consolibench.language.cache.rewrites import Layout, Prefix, Update
    from consolibench.language.cache.slots import Cache, Slots
    from consolibench.language.contract import LanguageMethod
    from consolibench.language.training.lesson import Lesson

__all__ = ["Cache", "LanguageMethod", "Layout", "Lesson", "Prefix", "Slots", "Update"]

__getattr__ = lazy_exports(
    __name__,
    {
        "consolibench.language.contract": ["LanguageMethod"],
        "consolibench.language.training.lesson": ["Lesson"],
        "consolibench.language.cache.rewrites": ["Layout", "Prefix", "Update"],
        "consolibench.language.cache.slots": ["Cache", "Slots"],
    },
)
