"""Puts a user's files together as a training and a test split, with numbered classes."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from consolibench.core.errors import UsageError
from consolibench.family.own_data import short_list, split_in_name, warn_of
from consolibench.family.splits import hold_out, tested_split
from consolibench.images.data.formats import Split, parse_file, row_hashes
from consolibench.images.data.own import checks
from consolibench.images.data.own.classes import class_name, number_classes, settle_spellings
from consolibench.images.data.own.copies import distinct_rows
from consolibench.images.data.own.files import PICTURES, FileSet
from consolibench.images.data.own.parts import Part, check_latent, check_listed, listed
from consolibench.images.data.own.pictures import decode
from consolibench.images.data.own.readers import read_folders, read_npz, read_parquet
from consolibench.images.data.own.tables import read_csv
from consolibench.images.data.schemas import Own, OwnImages, OwnTraces

log = logging.getLogger(__name__)

_READERS: dict[str, Callable[..., list[Part]]] = {".parquet": read_parquet, ".npz": read_npz}


def read_own(data: Own, main: FileSet, test: FileSet | None) -> dict[str, Split]:
    """Read a user's files, and return the splits "train" and "test".

    A validation split stands in for a missing test split, and otherwise joins the training split.
    With neither, a share of each class is held out as the test split.
    """
    root, parts = main.root, _read_all_parts(data, main, test)
    named = [split for part in parts for split in part.splits]
    is_test = np.array(named, object) == tested_split(named)
    if is_test.all():
        raise UsageError(f"{root} holds no training examples; add a train split beside it.")
    classes = [class_name(label, root) for part in parts for label in part.labels]
    classes = settle_spellings(classes, is_test, data, root)
    inputs, columns = _without_ignored(_join_inputs(parts, data, root), parts, data, root)
    if isinstance(data, OwnImages):
        checks.check_brightness(inputs, is_test, data, root)

    rows = distinct_rows(inputs, classes, is_test.tolist(), root)
    inputs, is_test = inputs[rows], is_test[rows]
    whole = Split(inputs, number_classes([classes[row] for row in rows], is_test, root))
    is_held_out = not is_test.any()
    if is_held_out:
        is_test = _hold_out_of_each_class(whole, data.test_share)
    masks = {"train": ~is_test, "test": is_test}
    splits = {name: Split(inputs[mask], whole.labels[mask]) for name, mask in masks.items()}
    checks.check_splits(splits, root, is_held_out=is_held_out)

    if isinstance(data, OwnTraces):
        checks.check_columns(whole, _sources(parts)[rows], columns, data, root)
        if data.standardise is None:
            checks.check_scale(splits["train"].inputs, root)
        elif data.standardise:
            _standardise(splits)
    return splits


def _read_all_parts(data: Own, main: FileSet, test: FileSet | None) -> list[Part]:
    """Return the parts that hold examples. The first has training examples, if any has."""
    parts = list(_read_parts(main, data))
    if test:
        parts += [
            part._replace(splits=["test"] * len(part.labels)) for part in _read_parts(test, data)
        ]
    parts = [part for part in parts if len(part.labels)]
    if not parts:
        raise UsageError(f"{main.root} holds no examples; check the path under `data:`.")
    return sorted(parts, key=lambda part: {None, "train"}.isdisjoint(part.splits))


def _sources(parts: Sequence[Part]) -> NDArray[np.int64]:
    """Return for each row a number that is the same within one split of one file."""
    sources = [f"{index} {split}" for index, part in enumerate(parts) for split in part.splits]
    return np.unique(sources, return_inverse=True)[1]


def _without_ignored(
    inputs: NDArray[Any], parts: Sequence[Part], data: Own, root: Path
) -> tuple[NDArray[Any], Sequence[str]]:
    """Return the inputs and the names of their columns, after checking `ignore:` and `keep:`.

    The readers have left out what their files name. An array's columns are named here, as
    `column 0`, `column 1` and so on.
    """
    names, columns = [name for part in parts for name in part.names], parts[0].columns
    if isinstance(data, OwnTraces):
        if not columns:
            numbered = [f"column {number}" for number in range(inputs.shape[1])]
            ignored = listed(data.ignore, numbered)
            inputs = inputs.compress([name not in ignored for name in numbered], axis=1)
            columns = [name for name in numbered if name not in ignored]
            check_latent([len(columns)], root)
            names += numbered
        check_listed("keep", data.keep, names, root)
    check_listed("ignore", data.ignore, names, root)
    return inputs, columns


def _standardise(splits: dict[str, Split]) -> None:
    """Shift and scale each column in place, to mean 0 and deviation 1 on the training split."""
    train = np.sort(splits["train"].inputs, axis=0)  # so that rounding does not depend on the order
    mean, deviation = train.mean(0, dtype=np.float64), train.std(0, dtype=np.float64)
    for traces, _ in splits.values():
        traces[:] = (traces - mean) / np.where(train[0] < train[-1], deviation, 1)


def _read_parts(found: FileSet, data: Own) -> Iterator[Part]:
    """Read each file with the reader for its kind, and yield its parts."""
    if found.unused:
        unused = (path.relative_to(found.root) for path in found.unused)
        log.info("Files left out as not data (%d): %s.", len(found.unused), short_list(unused))
    if isinstance(data, OwnImages) and found.files[0].suffix.lower() in PICTURES:
        yield from read_folders(found, data)
        return
    # Inside a folder, a file's name may tell its split. One that the task names itself is all the
    # data, whatever it is called.
    splits = {p: split_in_name(str(p.relative_to(found.root))) for p in found.files}
    if "train" in splits.values():
        rest = (path.name for path, split in splits.items() if not split)
        warn_of(rest, "Left out, since their names tell no split: %s.")
        splits = {path: split for path, split in splits.items() if split}
    for path, split in splits.items():
        reader = _READERS.get(path.suffix.lower(), read_csv)
        for part in parse_file(path, partial(reader, data=data)):
            yield part._replace(splits=[own or split for own in part.splits])


def _join_inputs(parts: Sequence[Part], data: Own, root: Path) -> NDArray[Any]:
    """Return the inputs of all parts as one array: pixels, or traces in the first's columns."""
    if isinstance(data, OwnImages):
        return decode([picture for part in parts for picture in part.inputs], data, root)
    check_latent(sorted({len(part.inputs[0]) for part in parts}), root)
    with np.errstate(over="ignore"):
        aligned = [_align_columns(part, parts[0].columns, root) for part in parts]
        traces = np.concatenate(aligned, dtype=np.float32)
    if faulty := int((~np.isfinite(traces)).any(1).sum()):
        raise UsageError(f"{faulty} traces in {root} hold NaN or infinity; remove them.")
    return traces + np.float32(0)  # −0 becomes 0, as it does in a spreadsheet


def _align_columns(part: Part, columns: Sequence[str], root: Path) -> NDArray[Any]:
    """Return a part's traces, with their columns in the order of `columns`."""
    own, wanted = ([name.lower() for name in names] for names in (part.columns, columns))
    if own == wanted or not (own and wanted):
        return np.asarray(part.inputs)
    if sorted(own) != sorted(set(wanted)):
        raise UsageError(
            f"The files of {root} differ in the columns {short_list(sorted({*own} ^ {*wanted}))}; "
            "give them all one header."
        )
    places = {name: place for place, name in enumerate(own)}
    return np.asarray(part.inputs)[:, [places[name] for name in wanted]]


def _hold_out_of_each_class(whole: Split, share: float) -> NDArray[np.bool_]:
    """Return a mask that picks `share` of each class for the test split."""
    log.info("There is no test split, so %g%% of each class is held out.", 100 * share)
    hashes, by_class = row_hashes(whole), defaultdict(list)
    for key, label in zip(hashes, whole.labels.tolist(), strict=True):
        by_class[label].append(key)
    held = {key for keys in by_class.values() for key in hold_out(keys, share)}
    return np.array([key in held for key in hashes])
