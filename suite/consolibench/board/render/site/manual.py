"""Turns the pages of docs/ into pages of the site, so that the manual opens from disk too."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from markdown_it.token import Token
from markupsafe import Markup

from consolibench.board.render.site.text import MARKDOWN, unbroken_estimates
from consolibench.core.workspace import bundled

_COMMENT = re.compile(r"^<!--.*-->$", re.MULTILINE)  # as around a table that a script writes


class ManualPage(NamedTuple):
    """A page of the manual."""

    file_name: str
    title: str
    html: Markup


def manual_pages(repository: str | None) -> Iterator[ManualPage]:
    """Yield the manual's pages, with links that lead to each other within the site.

    A link to another file of the project leads into the `repository`, if its address is known.
    """
    for path in sorted(bundled("docs").glob("*.md")):
        tokens = MARKDOWN.parse(_COMMENT.sub("", path.read_text("utf-8")))
        _name_headings(tokens)
        for token in tokens:
            token.children = token.children and list(_for_the_site(token.children, repository))
        html = MARKDOWN.renderer.render(tokens, MARKDOWN.options, {})
        yield ManualPage(_name_in_site(path.name), tokens[1].content, Markup(html))


def manual_pictures() -> dict[str, bytes]:
    """Return the pictures that the manual shows, by their names in the site."""
    return {_name_in_site(p.name): p.read_bytes() for p in bundled("docs").glob("figures/*.png")}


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


def _for_the_site(tokens: Sequence[Token], repository: str | None) -> Iterator[Token]:
    """Yield a paragraph's tokens. A link that could lead nowhere becomes its text and its path."""
    path, label = "", ""  # of such a link, while it is open
    for token in tokens:
        if token.type in ("text", "code_inline"):
            token.content = unbroken_estimates(token.content)
        target = str(token.attrs.get("href", ""))
        if target.startswith("../") and not repository:
            path, label = target.removeprefix("../"), ""
        elif path and token.type == "link_close":
            if label != path:
                yield from MARKDOWN.parseInline(f" (`{path}`)")[0].children or ()
            path = ""
        else:
            label += token.content
            for attribute in token.attrs.keys() & {"href", "src"}:
                token.attrSet(attribute, _address(str(token.attrs[attribute]), repository))
            yield token


def _address(link: str, repository: str | None) -> str:
    target, mark, anchor = link.partition("#")
    if target.startswith("../"):
        return f"{repository}/blob/HEAD/{link.removeprefix('../')}"
    return _name_in_site(target) + mark + anchor if target and "://" not in target else link
