"""What an entry, or a mean over entries, is called in a table or a figure."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import Any

from consolibench.board.load import is_baseline, ranking_of
from consolibench.catalogue import lookup
from consolibench.records.entries import Entry, format_settings, format_value
from consolibench.records.means import Mean
from consolibench.records.record import Run


def name_and_settings(run: Run, siblings: Sequence[Run]) -> tuple[str, dict[str, Any]]:
    """Return an entry's name and the settings in its label, given the table's runs of its method.

    A baseline shows the settings that are not its defaults; any other method, those that vary in
    the table. A setting that switches consolidation off shows only on the ablation. If the table
    has several versions of the method, the name gets a hash of the source.
    """
    name, version = run.method, run.provenance.method_version
    same = [other for other in siblings if other.provenance.method_version == version]
    declared = run.declarations["ablation"]
    switches = declared if isinstance(declared, dict) else {}
    if is_baseline(run):
        baseline = lookup.bundled_method(name, run.family)
        others, is_present = [baseline.defaults], baseline.code.source.code_hash == version
    else:
        others, is_present = [o.params for o in same if o.params | switches != o.params], False
    if len(same) < len(siblings) and not is_present:
        name += f"@{same[0].provenance.method_source[:6]}"
    if not switches:
        others = others or [other.params for other in same]
    shown = {k: v for k, v in run.params.items() if any(o.get(k) != v for o in others)}
    return name, shown | switches if run.params | switches == run.params else shown


def run_label(run: Run, among: Iterable[Run]) -> str:
    """Return the label that the run's entry would have in a table of the runs `among`."""
    siblings = [other for other in among if other.method == run.method]
    name, settings = name_and_settings(run, siblings)
    return " ".join([name, *format_settings(settings)])


def with_plain_name(entry: Entry) -> Entry:
    """Return the entry named by its method alone, or with a hash if it is an earlier version."""
    if entry.current:
        return replace(entry, name=entry.first.method)
    if "@" in entry.name:
        return entry
    return replace(entry, name=f"{entry.name}@{entry.first.provenance.method_source[:6]}")


def mean_label(mean: Mean, hidden: Container[str] = ()) -> str:
    """Return a mean's name with its settings, but for those named in `hidden`.

    A mean over different methods, such as the controls at each budget, is "slda / gdumb".
    """
    if not mean.is_one_method:
        methods = defaultdict(list)
        for part in mean.parts:
            methods[part.first.method].append(part)
        declared = ranking_of(mean).declared
        return " / ".join(mean_label(Mean(tuple(parts)), declared) for parts in methods.values())
    shown = {name: value for name, value in mean_settings(mean).items() if name not in hidden}
    return " ".join([mean_name(mean), *format_settings(shown)])


def mean_name(mean: Mean) -> str:
    """Return the name of a mean's method, with a version's hash if any part needs one."""
    return max((part.name for part in mean.parts), key=len)


def mean_settings(mean: Mean) -> dict[str, Any]:
    """Return the settings in the label of a mean over one method: those that its parts share.

    If a user's setting of a baseline is in only some parts, each value is shown, as in "3/9/3".
    That tells the row from the row of the baseline's defaults.
    """
    shared, settings = mean.shared_params, {}
    for part in mean.parts:
        for name in part.settings:
            if name in shared:
                settings[name] = shared[name]
            elif is_baseline(part.first) and name in part.changed:
                settings[name] = _each_value(mean, name)
    return settings


def _each_value(mean: Mean, name: str) -> str:
    """Write a setting's value in each part of a sweep, or on each task of a summary."""
    by_task = [
        [format_value(part.first.params.get(name)) for part in task.parts]
        for task in mean.by_task().values()
    ]
    if len(by_task) == 1:
        return "/".join(by_task[0])
    return "/".join(values[0] if len(set(values)) == 1 else "varies" for values in by_task)


def part_label(part: Entry, mean: Mean) -> str:
    """Return what sets a part of a mean apart from the others: its method, or its settings."""
    if not mean.is_one_method:
        return part.label_without(ranking_of(part).declared)
    own = {k: v for k, v in part.first.params.items() if k not in mean.shared_params}
    return " ".join(format_settings(own))


def comparator_label(mean: Mean, comparator: Mean) -> str:
    """Return what a row calls the other method that it is compared with.

    A declaration such as the labels is named only if it differs from the row's.
    """
    declared = ranking_of(mean).declared
    ours, theirs = mean.first.declarations, comparator.first.declarations
    unlike = {name: theirs[name] for name in declared if theirs[name] != ours[name]}
    return " ".join([mean_label(comparator, declared), *format_settings(unlike)])
