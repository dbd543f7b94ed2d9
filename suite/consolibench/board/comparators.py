"""Finds what an entry is compared with: its ablation and its control.

Both are in the entry's own table, and so have its task, data and budget. A row that averages over
budgets is compared with the mean of what is found here at each.

Both have the entry's labels. Nothing that a user runs can make either weaker: a baseline's other
settings, and a user's own plain learner, must beat the baseline's defaults on validation.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from consolibench.board.load import is_baseline, ranking_of
from consolibench.catalogue import lookup
from consolibench.records.entries import Entry, Origin, is_own_ablation


class Comparators:
    """Looks up ablations and controls among the entries of some tables."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._settings = defaultdict[tuple[str, str], list[Entry]](list)  # by table and method
        self._users_controls = defaultdict[str, list[Entry]](list)  # by table
        self._files_beside = set[str]()  # the methods that are another's own ablation
        for entry in entries:
            first, ablation = entry.first, entry.first.declarations["ablation"]
            self._settings[entry.table_key, first.method].append(entry)
            if is_users_control(entry):
                self._users_controls[entry.table_key].append(entry)
            is_named = entry.current and isinstance(ablation, str)
            if is_named and ablation not in lookup.method_files(first.family):
                self._files_beside.add(ablation)

    def control(self, entry: Entry) -> Entry | None:
        """Return the best plain learner on validation, which may be `entry` itself.

        An untuned learner alone is no control, so this is None until a tuned baseline has been run.
        """
        ranking = ranking_of(entry)
        learners = [each for name in ranking.plain_learners for each in self.competing(name, entry)]
        tuned = [each for each in learners if each.first.declarations["role"] == "control"]
        if not tuned:
            return None
        # A lucky seed must not make a learner the control.
        needed = max((_first_seeds(each) & entry.seeds for each in tuned), key=len)
        first, *others = (each for each in learners if needed <= each.seeds)
        # Nor must being the only one that has been validated.
        best = (
            ranking.best_on_validation([first, *others]) if ranking.validation_of(first) else first
        )
        stronger = [
            own
            for own in self._users_controls[entry.table_key]
            if fair_declarations(own) == fair_declarations(entry)
            and ranking_of(own).division in ("", ranking.division)
            and _may_replace(own, best)
            and ranking.beats(own, best)
        ]
        return ranking.best_on_validation(stronger) if stronger else best

    def ablation(self, entry: Entry) -> Entry | None:
        """Return the entry with consolidation off, or None if it has none or that has not run."""
        first, declared = entry.first, entry.first.declarations["ablation"]
        if isinstance(declared, dict):
            version, params = first.provenance.method_version, first.params | declared
            same = [entry, *self._settings[entry.table_key, first.method]]
            same = [other for other in same if other.first.provenance.method_version == version]
            return next((other for other in same if other.first.params == params), None)
        if declared in (None, first.method):
            return None
        if declared in lookup.method_files(first.family):
            settings = self.competing(declared, entry, as_ablation=True)
            return ranking_of(entry).best_on_validation(settings) if settings else None
        # A method beside it has the entry's values where both have a field, and else its defaults.
        given = first.params | fair_declarations(entry)
        for other in self._settings[entry.table_key, declared]:
            if other.current and other.changed <= given.keys() and _agree(other, given):
                return other
        return None

    def own_ablations(self, parts: Sequence[Entry]) -> tuple[Entry, ...]:
        """Return those of the parts' ablations that came with their method."""
        return tuple(filter(came_with_its_method, filter(None, map(self.ablation, parts))))

    def is_an_ablation(self, entry: Entry) -> bool:
        """Return whether the entry is a method's own ablation, by its settings or its file."""
        return is_own_ablation(entry) or entry.first.method in self._files_beside

    def competing(self, baseline: str, entry: Entry, *, as_ablation: bool = False) -> list[Entry]:
        """Return a baseline's defaults, and those of its settings that have their first seeds.

        As an ablation, the baseline must have the entry's values of the `matched_settings`.
        """
        ranking = ranking_of(entry)
        matched = ranking.matched_values(entry) if as_ablation else {}
        settings = [
            other
            for other in self._settings[entry.table_key, baseline]
            if (other.current or other.outdated)
            and is_baseline(other.first)
            and not other.batch_dependent
            and _agree(other, fair_declarations(entry))
            and matched.items() <= ranking.matched_values(other).items()
        ]
        settings.sort(key=lambda other: bool(other.changed))  # the defaults win a tie
        defaults = [other for other in settings if other.changed <= matched.keys()]
        return [other for other in settings if any(_may_replace(other, d) for d in defaults)]


def came_with_its_method(ablation: Entry) -> bool:
    """Return whether an ablation is a setting of its method or a file beside it, not a baseline."""
    return is_own_ablation(ablation) or not is_baseline(ablation.first)


def is_users_control(entry: Entry) -> bool:
    """Return whether the entry is a plain learner of a user's, which may become the control.

    A submitter's own records may not, since nobody has checked their validation scores.
    """
    return (
        entry.first.declarations["role"] == "control"
        and entry.current
        and entry.origin is not Origin.SELF_REPORTED
        and not (is_baseline(entry.first) or is_own_ablation(entry) or entry.batch_dependent)
    )


def fair_declarations(entry: Entry) -> dict[str, Any]:
    """Return the declarations that a fair comparison shares, such as the labels."""
    return {name: entry.first.declarations[name] for name in ranking_of(entry).declared}


def _may_replace(rival: Entry, default: Entry) -> bool:
    """Return whether the rival is the default, or shares its first seeds on validation."""
    ours, theirs = map(ranking_of(default).validation_of, (rival, default))
    needed = _first_seeds(default) or default.seeds
    return rival is default or needed <= ours.keys() & theirs.keys()


def _first_seeds(entry: Entry) -> set[int]:
    """Return those of the entry's seeds that a rank needs."""
    return entry.seeds.intersection(range(entry.rank_seeds))


def _agree(entry: Entry, values: dict[str, Any]) -> bool:
    """Return whether the entry has these values, for those of them that are its parameters."""
    return all(entry.first.params.get(name, value) == value for name, value in values.items())
