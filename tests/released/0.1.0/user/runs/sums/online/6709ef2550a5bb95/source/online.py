from dataclasses import dataclass

from consolibench.language import LanguageMethod


@dataclass
class Online(LanguageMethod):
    """The backbone as phase 1 left it, with no rewrite."""

    ablation = None
