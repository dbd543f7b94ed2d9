"""Writes a new submission that runs as it is, for `bench new`."""

import getpass
import json
import keyword
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from consolibench.catalogue import lookup
from consolibench.catalogue.cards import CARD, METHOD
from consolibench.catalogue.requests import declarations
from consolibench.catalogue.submissions import require_free_name
from consolibench.core.errors import UsageError
from consolibench.core.folders import atomic_folder, require_writable
from consolibench.family.registry import load_family

_CARD = """\
authors:
  - {author}
paper:  # its title or its address, if there is one
licence: MIT
requirements: []  # further packages from PyPI that the method imports, such as scipy>=1.13
"""


def scaffold(title: str, family: str, hook: str | None = None) -> Path:
    """Write `submissions/<name>` with the family's template and a card, and return that folder.

    `hook` chooses one of the family's other templates.
    """
    found = load_family(family)
    if hook is not None and hook not in found.other_templates:
        others = "".join(f", or use --hook {other}" for other in found.other_templates)
        raise UsageError(
            f"The {family} family has no other start for {hook!r}; drop --hook{others}."
        )
    template = (found.other_templates[hook] if hook else found.template).read_text("utf-8")
    name = lookup.safe_name(title)
    if lookup.is_path(title) or not re.fullmatch("[a-z][a-z0-9-]{0,39}", name):
        raise UsageError(
            f"{title!r} cannot name a method; use up to 40 Latin letters, digits and hyphens, "
            "starting with a letter, as in slow-replay."
        )
    require_free_name(name)
    folder = Path("submissions", name)
    if taken := (folder if folder.exists() else lookup.submission_folders().get(name)):
        raise UsageError(f"{taken} exists already; edit it, or choose another name.")

    class_name = name.title().replace("-", "")
    if keyword.iskeyword(class_name) or re.search(rf"import .*\b{class_name}\b", template):
        class_name = f"My{class_name}"
    require_writable(folder.parent, "work in another folder")
    with atomic_folder(folder) as staging:
        (staging / METHOD).write_text(template.replace("Template", class_name), "utf-8")
        author = json.dumps(_author(), ensure_ascii=False)  # a JSON string is valid YAML
        (staging / CARD).write_text(_CARD.format(author=author), "utf-8")
    return folder


def first_task(folder: Path) -> str:
    """Return the first of its family's `submission_tasks` that a new submission can run on."""
    method = lookup.read_method_file(str(folder))
    family, declared = load_family(method.family), declarations(method, method.defaults)
    tasks = map(lookup.bundled_task, family.submission_tasks)
    return next(task.name for task in tasks if family.is_meant_for(task, declared))


def _author() -> str:
    with suppress(OSError, subprocess.CalledProcessError):
        if name := subprocess.check_output(["git", "config", "user.name"], text=True).strip():
            return name
    return getpass.getuser()
