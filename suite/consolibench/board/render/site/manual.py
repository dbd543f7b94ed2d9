"""Turns the pages of docs/ into pages of the site, so that the manual opens from disk too."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from consolibench.core.workspace import bundled

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_COMMENT = re.compile(r"^<!--.*-->$", re.MULTILINE)  # as around a table that a script writes


class ManualPage(NamedTuple):
    """A page of the manual."""

    file_name: str
    title: str
    html: Markup


def manual_pages() -> Iterator[ManualPage]:
    """Yield the manual's pages, with links that lead to each other within the site."""
    for path in sorted(bundled("docs").glob("*.md")):
        tokens = _MARKDOWN.parse(_COMMENT.sub("", path.read_text("utf-8")))
        _name_headings(tokens)
        _relink([child for token in tokens for child in token.children or ()])
        html = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
        yield ManualPage(_name_in_site(path.name), tokens[1].content, Markup(html))


def manual_pictures() -> dict[str, bytes]:
    """Return the pictures that the manual shows, by their names in the site."""
    return {_name_in_site(p.name): p.read_bytes() for p in bundled("docs").glob("figures/*.png")}


def inline_html(text: str) -> Markup:
    """Return a sentence of Markdown as HTML. Any HTML in it stays text."""
    return Markup(_MARKDOWN.renderInline(text))


def _name_in_site(target: str) -> str:
    name = PurePosixPath(target).name
    return "manual.html" if name == "README.md" else f"manual-{re.sub(r'[.]md$', '.html', name)}"


def _name_headings(tokens: Sequence[Token]) -> None:
    """Give each heading the id that GitHub does, since the manual's links are written for it."""
    taken = Counter[str]()
    for opening, inline in pairwise(tokens):
        if opening.type == "heading_open":
            name = re.sub(r"[^\w -]", "", inline.content.lower()).replace(" ", "-")
            opening.attrSet("id", f"{name}-{taken[name]}" if taken[name] else name)
            taken[name] += 1


def _relink(tokens: Sequence[Token]) -> None:
    for token in tokens:
        for attribute in token.attrs.keys() & {"href", "src"}:
            target, mark, anchor = str(token.attrs[attribute]).partition("#")
            if target.startswith("../"):  # a file of the repository, which the site does not have
                del token.attrs[attribute]
            elif target and "://" not in target:
                token.attrSet(attribute, _name_in_site(target) + mark + anchor)
