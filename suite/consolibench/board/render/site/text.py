"""Turns text into HTML. Any HTML in the text stays text."""

import re

from markdown_it import MarkdownIt
from markupsafe import Markup, escape

MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_CODE = re.compile(r"(?<!`)(`{1,2})([^`]+)\1(?!`)")
_OPTION = re.compile(r"(?<= )--[a-z-]{1,20}(?!\S)")


def inline_html(text: str) -> Markup:
    """Return a sentence of our own Markdown as HTML."""
    return Markup(MARKDOWN.renderInline(unbroken_estimates(text)))


def with_code(text: str) -> Markup:
    """Return a user's text as HTML, in which only backticks have a meaning: they mark code."""
    return Markup(_CODE.sub(r"<code>\2</code>", str(escape(unbroken_estimates(text)))))


def command_html(command: str) -> Markup:
    """Return a command as HTML, in which no line breaks within an option such as `--task`."""
    return Markup(_OPTION.sub(r'<span class="flag">\g<0></span>', str(escape(command))))


def unbroken_estimates(text: str) -> str:
    """Return the text with spaces around each ± at which no line can break."""
    return re.sub(r"\s±\s", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}", text)
