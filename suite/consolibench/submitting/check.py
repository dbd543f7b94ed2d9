"""Checks that a method keeps its family's contract, for `bench check`. Every baseline passes."""

import json
import math
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module, metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from consolibench.catalogue import lookup
from consolibench.catalogue.ablations import with_ablations
from consolibench.catalogue.cards import CARD, Card, card_of
from consolibench.catalogue.requests import (
    TASK_PREFIX,
    build_requests,
    declarations,
    task_parameters,
    with_params,
)
from consolibench.catalogue.submissions import find_submission
from consolibench.core.errors import UsageError, printable
from consolibench.core.workspace import Workspace
from consolibench.execution.conformance import CONTRACT, FAULTS
from consolibench.execution.container.config import Limits
from consolibench.execution.container.image import LIBRARIES
from consolibench.execution.doctor import CheckResult
from consolibench.execution.perform import IN_PROCESS
from consolibench.execution.runner import execute
from consolibench.execution.schedule import ProgressListener
from consolibench.family.plan import Request
from consolibench.family.registry import load_family
from consolibench.parsing.literals import long_literals
from consolibench.parsing.methods import MethodSpec
from consolibench.records.record import Record
from consolibench.records.store import RunStore


def check_methods(
    methods: Sequence[MethodSpec],
    limits: Limits | None = None,
    listener: ProgressListener | None = None,
) -> list[list[CheckResult]]:
    """Return the results of all checks for each method. With `limits`, it runs in a container."""
    with tempfile.TemporaryDirectory() as folder:
        workspace = replace(Workspace.locate(folder), data_dirs=())
        requests = [request for method in methods for request in _trial_runs(method, workspace)]
        records = execute(
            requests,
            workspace,
            track=False,
            listener=listener,
            host=limits or IN_PROCESS,
            device="cpu",
            checking=True,
        )
        store = RunStore(workspace.out)
        found = [
            _check_files(method) | _check_literals(method) | _check_runs(method, records, store)
            for method in methods
        ]
    return [[CheckResult(name, not fix, fix) for name, fix in each.items()] for each in found]


def _with_file_ablation(method: MethodSpec) -> list[MethodSpec]:
    """Return the method, and its ablation if that is another file, which is published with it."""
    return [method, *filter(None, [lookup.ablation_beside(method)])]


def _check_files(method: MethodSpec) -> dict[str, str]:
    """Return what to fix in a submission's files, by the check's name. "" means that it passed."""
    if not (card := card_of(method)):
        return {}
    fixes = dict.fromkeys(["can be reviewed", "lists what it imports", "imports public names"], "")
    try:
        find_submission(method.path)
    except UsageError as error:
        fixes["can be reviewed"] = str(error)
    methods = _with_file_ablation(method)
    unlisted = ", ".join(dict.fromkeys(n for m in methods for n in _unlisted_packages(m, card)))
    if unlisted:
        fix = f"A container has no {unlisted}; add it to the requirements in {CARD}."
        fixes["lists what it imports"] = fix
    private = ", ".join(dict.fromkeys(n for m in methods for n in _private_imports(m)))
    if private:
        package = f"consolibench.{method.family}"
        fix = f"{private} may change in any release; import from {package} alone."
        fixes["imports public names"] = fix
    return fixes


def _check_literals(method: MethodSpec) -> dict[str, str]:
    """Return what to fix if the source may hold data, in a family that counts a method's bytes."""
    if (limit := load_family(method.family).longest_literal) is None:
        return {}
    places = [p for m in _with_file_ablation(method) for p in long_literals(m.code.source, limit)]
    fix = places and (
        f"A literal ({printable(places[0])}) has over {limit} characters; keep what is fitted to "
        "data in the memory, where it is counted."
    )
    return {"has no long literals": fix or ""}


def _private_imports(method: MethodSpec) -> list[str]:
    """Return the names that the method imports from consolibench and that are not public."""
    package = f"consolibench.{method.family}"
    public = {package, *(f"{package}.{name}" for name in ("*", *import_module(package).__all__))}
    names = method.code.source.suite_names - public
    return sorted(name for name in names if name.rpartition(".")[0] not in names)


def _unlisted_packages(method: MethodSpec, card: Card) -> list[str]:
    """Return the packages that the method imports and that its container might not have."""
    listed = {canonicalize_name(Requirement(text).name) for text in card.requirements}
    provided = {"consolibench", *LIBRARIES, *load_family(method.family).method_libraries}
    modules = method.code.source.libraries - provided - sys.stdlib_module_names
    if not modules:
        return []
    owners = metadata.packages_distributions()
    # What a package provides is known only once it is installed.
    unknown = listed - {canonicalize_name(name) for names in owners.values() for name in names}
    unlisted = []
    for module in sorted(modules):
        names = owners.get(module, [])
        if not (listed.intersection(map(canonicalize_name, names)) if names else unknown):
            unlisted.append(names[0] if names else module)
    return unlisted


def _trial_runs(method: MethodSpec, workspace: Workspace) -> Iterator[Request]:
    """Yield a request for one seed on each of the family's miniature tasks that applies.

    A declaration sets the task's parameter of the same name, as `inputs = "traces"` does.
    """
    family, declared = load_family(method.family), declarations(method, method.defaults)
    for task, protocol in family.check_tasks(workspace).items():
        found = lookup.find_task(task)
        changes = {name: declared[name] for name in task_parameters(found) if declared.get(name)}
        if family.is_meant_for(with_params(found, changes), declared):
            sweep = {TASK_PREFIX + name: [value] for name, value in changes.items()}
            requests = build_requests([method], [task], protocol=protocol, seed=0, sweep=sweep)
            for request in with_ablations(requests) if lookup.ablation_beside(method) else requests:
                yield replace(request, since=math.inf)  # no cached training is reused


def _check_runs(method: MethodSpec, records: Sequence[Record], store: RunStore) -> dict[str, str]:
    """Return the first problem that each check found in the method's runs, or "" if none."""
    faults: dict[str, str] = {}
    names = {(each.family, each.name) for each in _with_file_ablation(method)}
    for record in records:
        if (record.family, record.method) in names and record.status != "declined":
            kept = store.folder(record) / FAULTS
            found = {CONTRACT: record.error} if record.error else json.loads(kept.read_bytes())
            for subject, fault in found.items():
                message = printable(f"On {record.task}, {fault}.") if fault else ""
                faults[subject] = faults.get(subject) or message
    return faults or {CONTRACT: "It declines every budget of the task that it is checked on."}
