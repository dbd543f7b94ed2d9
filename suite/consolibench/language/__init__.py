"""The language family, and all that a language method needs to import."""

from typing import TYPE_CHECKING

from consolibench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from consolibench.core.errors import CannotFitError
    from consolibench.language.cache.rewrites import Layout, Prefix, Update
    from consolibench.language.cache.slots import Cache, Slots
    from consolibench.language.contract import LanguageMethod
    from consolibench.language.documents.document_cache import DocumentCache
    from consolibench.language.documents.reading import Reading
    from consolibench.language.training.lesson import Lesson

__all__ = [
    "Cache",
    "CannotFitError",
    "DocumentCache",
    "LanguageMethod",
    "Layout",
    "Lesson",
    "Prefix",
    "Reading",
    "Slots",
    "Update",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "consolibench.language.contract": ["LanguageMethod"],
        "consolibench.language.training.lesson": ["Lesson"],
        "consolibench.language.cache.rewrites": ["Layout", "Prefix", "Update"],
        "consolibench.language.cache.slots": ["Cache", "Slots"],
        "consolibench.language.documents.document_cache": ["DocumentCache"],
        "consolibench.language.documents.reading": ["Reading"],
        "consolibench.core.errors": ["CannotFitError"],
    },
)
