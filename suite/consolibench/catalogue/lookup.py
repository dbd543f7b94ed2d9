"""Finds tasks and methods, by name among the bundled ones or by the path of a user's file."""

import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from consolibench.catalogue.cards import CARD, METHOD
from consolibench.catalogue.submission_files import refuse_links
from consolibench.core.errors import UsageError, describe_invalid, suggest, unknown
from consolibench.core.workspace import bundled, expand_user, here_and_bundled
from consolibench.family.registry import FAMILIES, load_family
from consolibench.family.task import Task
from consolibench.parsing.methods import MethodSpec, read_method
from consolibench.parsing.yaml_files import read_yaml

# Added to the name of an edited copy of a bundled file, which must not pass for the original.
LOCAL = "-local"

_PROSE = {"description", "citations"}
_TASK_SUFFIXES = (".yaml", ".yml")


@cache
def task_files() -> dict[str, Path]:
    """Return the files of the bundled tasks, by name."""
    return {path.stem: path for path in sorted(bundled("tasks").glob("*.yaml"))}


@cache
def method_files(family: str) -> dict[str, Path]:
    """Return the files of a family's baselines, by name."""
    paths = sorted((bundled("baselines") / family).glob("[!_]*.py"))
    return {safe_name(path.stem): path for path in paths}


def submission_folders() -> dict[str, Path]:
    """Return the submissions' folders, by name. One in the working folder hides a bundled one."""
    roots = reversed(here_and_bundled("submissions"))
    cards = (card for root in roots for card in sorted(root.glob(f"[!.]*/{CARD}")))
    return {safe_name(card.parent.name): card.parent for card in cards}


def find_task(reference: str, known: Iterable[str] = ()) -> Task:
    """Return the task that a name or a path refers to. An error also suggests `known` names."""
    if is_path(reference):
        task = read_task(_existing(reference, "task").resolve())
        original = bundled_task(task.name) if task.name in task_files() else task
        same = task.model_dump(exclude=_PROSE) == original.model_dump(exclude=_PROSE)
        return task if same else task.model_copy(update={"name": task.name + LOCAL})
    if safe_name(reference) not in task_files():
        if Path(reference).exists():
            raise _no_task_file(reference)
        raise unknown("task", reference, {*task_files(), *known})
    return bundled_task(safe_name(reference))


def find_method(reference: str, family: str) -> MethodSpec:
    """Return the method that a name or a path refers to. A baseline of `family` comes first."""
    if is_path(reference):
        return read_method_file(reference)
    name = safe_name(reference)
    if name in method_files(family):
        return bundled_method(name, family)
    if submitted := _read_submitted(name):
        return submitted
    if families := baseline_families(name):
        return bundled_method(name, families[0])
    known = files_here(name) or {*method_files(family), *submission_folders()}
    raise unknown(f"{family} method", reference, known)


def submitted_method(name: str, family: str) -> MethodSpec | None:
    """Return the submission of that name and family, or its ablation, if one can be read."""
    with suppress(UsageError):
        if (method := _read_submitted(name)) and method.family == family:
            return method
    return None


def _read_submitted(name: str) -> MethodSpec | None:
    folders = submission_folders()
    if name in folders:
        return read_method_file(str(folders[name]))
    for owner, folder in folders.items():
        if name.startswith(f"{owner}-"):
            ablation = ablation_beside(read_method_file(str(folder)))
            if ablation and ablation.name == name:
                return ablation
    return None


def files_here(name: str) -> list[str]:
    """Return the names of the files in the working folder that could define this method."""
    return [path.name for path in Path().glob("*.py") if safe_name(path.stem) == name]


def find_any(reference: str) -> list[Task | MethodSpec]:
    """Return the task that a name or a path refers to, or else every method that it does."""
    if is_path(reference):
        is_task = Path(reference).suffix.lower() in _TASK_SUFFIXES
        return [find_task(reference) if is_task else read_method_file(reference)]
    name = safe_name(reference)
    if name in task_files():
        return [bundled_task(name)]
    if families := baseline_families(name):
        return [bundled_method(name, family) for family in families]
    submitted = submission_folders()
    if name in submitted:
        return [read_method_file(str(submitted[name]))]
    methods = (method for family in FAMILIES for method in method_files(family))
    raise unknown("task or method", reference, {*task_files(), *methods, *submitted})


def read_method_file(reference: str) -> MethodSpec:
    """Read a user's method. It is named after its file, or after the folder of a `method.py`."""
    path = _existing(reference, "method")
    path = path / METHOD if path.is_dir() else path
    if path.name == METHOD and path.with_name(CARD).exists():
        refuse_links(path.parent)
    path = path.resolve()
    name = safe_name(path.parent.name if path.name == METHOD else path.stem) or "method"
    method = read_method(path, name)
    if name not in method_files(method.family):
        return method
    baseline = bundled_method(name, method.family)
    meanings = [(m.code.source.code_hash, m.constants.get("ablation")) for m in (baseline, method)]
    return baseline if meanings[0] == meanings[1] else replace(method, name=name + LOCAL)


def ablation_beside(method: MethodSpec) -> MethodSpec | None:
    """Return the method beside this one that it names as its ablation, if it names one.

    In a submission, it gets the submission's name before its own.
    """
    declared, path = method.constants.get("ablation"), Path(method.path)
    if not isinstance(declared, str) or declared in method_files(method.family):
        return None
    files = {safe_name(file.stem): file for file in path.parent.glob("*.py")}
    if (name := safe_name(declared.removesuffix(".py"))) not in files:
        known = {*method_files(method.family), *files} - {safe_name(path.stem)}
        raise unknown(f"ablation of {method.name}", declared, known)
    if files[name] == path:  # the ablation extends its method, and inherits the declaration
        return None
    ablation = read_method_file(str(files[name]))
    if ablation.family != method.family:
        raise UsageError(
            f"The ablation of {method.name} is of another family; name one of its own."
        )
    is_submitted = path.name == METHOD and path.with_name(CARD).exists()
    owner = safe_name(path.parent.name)
    return replace(ablation, name=f"{owner}-{name}") if is_submitted else ablation


def method_name(reference: str) -> str:
    """Return the name under which a method's records are kept, given its name or path."""
    return read_method_file(reference).name if is_path(reference) else safe_name(reference)


def read_task(path: Path) -> Task:
    """Read a task file, and validate it against its family's schema."""
    if path.is_dir():
        raise _no_task_file(path)
    content = read_yaml(path)
    family = content["family"] = str(content.get("family", "")).lower()
    if family not in FAMILIES:
        fault = f"names the family {family!r}" if family else "has no `family:` line"
        raise UsageError(f"{path} {fault}; {suggest(family, FAMILIES)}")
    try:
        schema: type[Task] = load_family(family).task_type(content)
        return schema.model_validate(content, context=path.parent)
    except ValidationError as error:
        raise UsageError(f"{path} is not a valid task: {describe_invalid(error)}.") from error


@cache
def bundled_task(name: str) -> Task:
    """Return a bundled task, reading its file only once."""
    return read_task(task_files()[name])


@cache
def bundled_method(name: str, family: str) -> MethodSpec:
    """Return a baseline, reading its file only once."""
    return read_method(method_files(family)[name], name)


def is_path(reference: str) -> bool:
    """Return whether a reference is the path of a file, and not a name."""
    return os.sep in reference or Path(reference).suffix.lower() in (".py", *_TASK_SUFFIXES)


def _no_task_file(path: str | Path) -> UsageError:
    return UsageError(
        f"{path} is not a task file; write one in YAML, with a `name:`, a `family:`, and your "
        "files under `data:`."
    )


def baseline_families(method: str) -> list[str]:
    """Return the families that have a baseline of that name."""
    return [family for family in FAMILIES if method in method_files(family)]


def _existing(reference: str, kind: str) -> Path:
    path = expand_user(reference)
    if not path.exists():
        siblings = [other.name for other in path.parent.glob(f"*{path.suffix}")]
        hint = suggest(path.name, siblings) if 0 < len(siblings) < 20 else "check the path."
        raise UsageError(f"There is no {kind} file {reference}; {hint}")
    return path


def safe_name(text: str) -> str:
    """Turn text into a name that is safe in a path, a command or a table."""
    return re.sub(r"[\W_]+", "-", unicodedata.normalize("NFC", text).lower()).strip("-")
