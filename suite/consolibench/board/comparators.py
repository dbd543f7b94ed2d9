"""Finds what a row is compared with: its ablation and its control.

Both have the row's labels. Where either is a baseline, one of its settings competes only beside its
defaults, so that nothing a user runs can make it weaker.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from consolibench.board.load import is_baseline
from consolibench.board.missing import MissingRuns, changed_settings
from consolibench.board.select import ranking_of
from consolibench.board.sweeps import join_controls, split_sweep
from consolibench.catalogue import lookup
from consolibench.records.entries import Entry, format_settings, is_own_ablation


class Comparators:
    """Looks up ablations and controls among the entries of one table."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries, self._joined = entries, dict[tuple[int, ...], Entry]()
        self._by_method = defaultdict[str, list[Entry]](list)
        for entry in entries:
            if not entry.lacks:
                self._by_method[entry.first.method].append(entry)
        declared = ((e.first, e.first.declarations["ablation"]) for e in entries if e.current)
        self._files_beside = {
            name
            for first, name in declared
            if isinstance(name, str) and name not in lookup.method_files(first.family)
        }

    def ablation(self, entry: Entry) -> Entry | None:
        """Return the entry with consolidation off, or None if it has none or that has not run."""
        first, declared = entry.first, entry.first.declarations["ablation"]
        if isinstance(declared, dict):
            version, params = first.provenance.method_version, first.params | declared
            same = [entry, *self._by_method[first.method]]
            same = [other for other in same if other.first.provenance.method_version == version]
            return next((other for other in same if other.first.params == params), None)
        if declared in (None, first.method):
            return None
        if declared in lookup.method_files(first.family):
            return best_on_validation(self._competing(declared, entry))
        # A method beside it has the entry's values where both have a field, and else its defaults.
        given = first.params | _conditions(entry)
        beside = (o for o in self._by_method[declared] if o.current and o.changed <= given.keys())
        return next((other for other in beside if _agree(other.first.params, given)), None)

    def is_an_ablation(self, entry: Entry) -> bool:
        """Return whether the entry is a method's own ablation, by its settings or its file."""
        return is_own_ablation(entry) or entry.first.method in self._files_beside

    def control(self, entry: Entry) -> Entry | None:
        """Return the best on validation of the task's plain learners, which may be `entry` itself.

        An untuned learner alone is no control, so this is None until a tuned one has been run.
        """
        if entry.parts and ranking_of(entry).control_by_part:
            return self._control_of_sweep(entry.parts[0])
        learners = ranking_of(entry).plain_learners
        rivals = [rival for name in learners for rival in self._competing(name, entry)]
        tuned = [rival for rival in rivals if rival.first.declarations["role"] == "control"]
        if not tuned:
            return None
        # A lucky seed must not make a learner the control.
        needed = max((_first_seeds(rival) & entry.seeds for rival in tuned), key=len)
        return best_on_validation([rival for rival in rivals if needed <= rival.seeds])

    def missing(self, entry: Entry) -> Iterator[MissingRuns]:
        """Yield the runs that the entry's ablation and control lack on the entry's seeds."""
        first, declared = entry.first, entry.first.declarations["ablation"]
        learners = [name for name in ranking_of(entry).plain_learners if name != declared]
        if isinstance(declared, str) and declared in lookup.method_files(first.family):
            yield from self._missing_baselines("ablation", [declared], entry)
        elif declared not in (None, first.method):
            ablation = self.ablation(entry)
            if not (ablation and entry.seeds <= ablation.seeds):
                yield MissingRuns("To run the ablation", first.method, changed_settings(entry))
        yield from self._missing_baselines("control", learners, entry)

    @cached_property
    def _by_value(self) -> list["Comparators"]:
        """The comparators among the parts at each value of the table's sweep."""
        return [Comparators(parts) for parts in split_sweep(self._entries)]

    def _control_of_sweep(self, part: Entry) -> Entry | None:
        """Return the control at each value of a part's sweep, joined, or None if one has none."""
        (values,) = part.first.task_sweep.values()
        found = [c for rivals in self._by_value if (c := rivals.control(part))]
        if len(found) < len(values) or not set.intersection(*(control.seeds for control in found)):
            return None
        if (key := tuple(map(id, found))) not in self._joined:  # so that all rows share its scores
            self._joined[key] = join_controls(found)
        return self._joined[key]

    def _missing_baselines(
        self, role: str, names: list[str], entry: Entry
    ) -> Iterator[MissingRuns]:
        absent, settings = [], dict[str, list[Any]]()
        # One that has run all that it can fit still has no mean, but has nothing left to run.
        declining = {
            e.first.method for e in self._entries if e.lacks and set(e.lacks) <= set(e.declined)
        }
        for name in (name for name in names if name not in {*declining, *entry.unfit_methods}):
            if not any(entry.seeds <= rival.seeds for rival in self._competing(name, entry)):
                absent.append(name)
                defaults = lookup.bundled_method(name, entry.first.family).defaults
                settings |= {
                    k: [v] for k, v in _conditions(entry).items() if defaults.get(k, v) != v
                }
        if absent:
            yield MissingRuns(f"To run the {role}", ",".join(absent), settings)

    def _competing(self, baseline: str, entry: Entry) -> list[Entry]:
        """Return a baseline's defaults, and those of its settings that have their first seeds."""
        settings = [
            other
            for other in self._by_method[baseline]
            if (other.current or other.outdated)
            and is_baseline(other.first)
            and not other.batch_dependent
            and _agree(other.first.params, _conditions(entry))
        ]
        settings.sort(key=lambda other: bool(other.changed))  # the defaults win a tie
        defaults = [other for other in settings if not other.changed]
        return [other for other in settings if any(_may_replace(other, d) for d in defaults)]


def _may_replace(setting: Entry, default: Entry) -> bool:
    """Return whether the setting is the default, or shares its first seeds on validation."""
    ours, theirs = map(ranking_of(default).validation_of, (setting, default))
    needed = _first_seeds(default) or default.seeds
    return setting is default or needed <= ours.keys() & theirs.keys()


def comparator_name(entry: Entry, comparator: Entry, role: str) -> str:
    """Return what to call an entry's "ablation" or "control" in the entry's row."""
    if isinstance(declared := entry.first.declarations.get(role), dict):
        return " ".join(format_settings(declared))
    ours, theirs = _conditions(entry), _conditions(comparator)
    settings = {name: value for name, value in comparator.settings.items() if name not in ours}
    settings |= {name: value for name, value in theirs.items() if value != ours[name]}
    return " ".join([comparator.first.method, *format_settings(settings)])


def best_on_validation(rivals: Sequence[Entry]) -> Entry | None:
    """Return the one of the rivals that validation chooses, or None if there are none."""
    return ranking_of(rivals[0]).best_on_validation(rivals) if rivals else None


def _first_seeds(entry: Entry) -> set[int]:
    """Return those of the entry's seeds that a rank needs."""
    return entry.seeds.intersection(range(entry.rank_seeds))


def _conditions(entry: Entry) -> dict[str, Any]:
    """Return the declarations that a fair comparison shares, such as the labels."""
    return {name: entry.first.declarations[name] for name in ranking_of(entry).declared}


def _agree(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Return whether two sets of values are equal wherever both have one."""
    return all(one[name] == other[name] for name in one.keys() & other.keys())
