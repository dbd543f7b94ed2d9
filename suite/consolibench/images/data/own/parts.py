"""What the readers share: the `Part` that they return, and how columns and arrays are chosen."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from consolibench.core.errors import UsageError
from consolibench.family.own_data import short_list
from consolibench.images.data.schemas import MAX_LATENT, Own

MAX_BYTES = 1 << 33  # of decoded data

# Usual names of the column or array with the classes, the likeliest first.
_LABELS = ("label", "labels", "class", "classes", "target", "targets", "category", "y")


class Part(NamedTuple):
    """The examples that one file, one pair of arrays or one tree of folders holds."""

    inputs: Sequence[Any]  # traces, or a `Picture` for each example
    labels: Sequence[Any]  # names or numbers
    splits: Sequence[str | None]  # for each: "train", "validation" or "test", if the file says
    columns: Sequence[str] = ()  # of the traces, if the file names them
    names: Sequence[str] = ()  # of all columns or arrays of the file, used or not


def find_label(names: Iterable[str], data: Own) -> str | None:
    """Return the name of the column or array that holds the classes, or None."""
    spellings = {name.strip().lower(): name for name in names}
    wanted = [data.label.lower()] if data.label else _LABELS
    return next((spellings[name] for name in wanted if name in spellings), None)


def is_label(name: str) -> bool:
    """Return whether a name usually means the classes. `y` does not: it may be a coordinate."""
    return name.strip().lower() in _LABELS[:-1]


def find_split(names: Iterable[str]) -> str | None:
    """Return the name that is `split` in any letter case, or None."""
    return next((name for name in names if name.lower() == "split"), None)


def listed(given: Iterable[object], names: Sequence[str]) -> set[str]:
    """Return those of the `names` that are `given` under `ignore:` or `keep:`."""
    wanted = _wanted(given, names)
    return {name for name in names if name.strip().lower() in wanted}


def check_listed(key: str, given: Iterable[object], names: Sequence[str], root: Path) -> None:
    """Refuse what is `given` under `key` but is none of the `names`: it may be misspelt."""
    if absent := _wanted(given, names) - {name.strip().lower() for name in names}:
        held = f" (it holds {short_list(dict.fromkeys(names))})" if names else ""
        raise UsageError(
            f"{root} has no column or array named {short_list(sorted(absent))}{held}; "
            f"correct `{key}:` under `data:`."
        )


def _wanted(given: Iterable[object], names: Sequence[str]) -> set[str]:
    """Return what is `given` in lower case. Commas separate names, unless they are part of one."""
    present = {name.strip().lower() for name in names}
    texts = [str(text).strip().lower() for text in given]
    return {n.strip() for text in texts for n in ([text] if text in present else text.split(","))}


def no_label_error(path: Path, names: Iterable[str], data: Own) -> UsageError:
    """Return the error for a file in which `find_label` finds nothing."""
    return UsageError(
        f"{path} has nothing named {data.label or 'label'} (it holds {short_list(names)}); "
        "give the name of what holds the classes as `label:` under `data:`"
        + (", or name arrays as in x_train and y_train." if path.suffix == ".npz" else ".")
    )


def check_size(size: int, path: Path) -> None:
    """Raise an error if `size`, the data's bytes once decoded, is over `MAX_BYTES`."""
    if size > MAX_BYTES:
        raise UsageError(
            f"{path} takes more than the limit of {MAX_BYTES >> 30} GiB once decoded; "
            "use fewer or smaller examples."
        )


def check_latent(sizes: Sequence[int], path: Path) -> None:
    """Raise an error unless the `sizes` of the traces are a single one within the limits."""
    if len(sizes) > 1 or not 2 <= sizes[0] <= MAX_LATENT:
        raise UsageError(
            f"The traces in {path} have {' and '.join(f'{size:,}' for size in sizes)} numbers; "
            f"each row should be one trace, all of one size from 2 to {MAX_LATENT:,}."
        )
