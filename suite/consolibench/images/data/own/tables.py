"""Reads a user's traces from CSV: a header, then a row for each trace."""

import csv
import logging
import re
from itertools import chain, compress, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from consolibench.core.errors import UsageError
from consolibench.family.own_data import parse_split, warn_of
from consolibench.images.data.own.parts import (
    Part,
    check_latent,
    check_size,
    find_label,
    find_split,
    is_label,
    listed,
    no_label_error,
)
from consolibench.images.data.schemas import MAX_LATENT, OwnTraces

log = logging.getLogger(__name__)

MAX_TITLE_LINES = 50

_SAMPLE_ROWS = 100
_SEPARATORS = ",;\t|"
# Columns that name a row. A row's number may follow its class, so it must not pass for a feature.
_ROW_NAME = re.compile(
    r"|(.*[_ ])?(id|idx|index)|row|fold|unnamed: \d+|(file_?)?(name|path)|file", re.I
)


def read_csv(path: Path, data: OwnTraces) -> list[Part]:
    """Read the rows, each with its numbers, its class, and perhaps its `split`."""
    check_size(path.stat().st_size // 2, path)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [_read_table(path, file, data)]
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text; save it as CSV UTF-8.") from error


def _read_table(path: Path, file: TextIO, data: OwnTraces) -> Part:
    skipped, separator, header = _find_header(path, file, data)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
    lines = ((skipped + reader.line_num, [cell.strip() for cell in row]) for row in reader)
    rows = ((number, cells) for number, cells in lines if any(cells) and cells != header)
    head = list(islice(rows, _SAMPLE_ROWS))
    label = header.index(find_label(header, data) or "")
    split_name = find_split(header)
    split = header.index(split_name) if split_name else None
    others = {i: name for i, name in enumerate(header) if i not in (label, split)}
    features = _choose_features(others, [cells for _, cells in head], path, data)
    if not head:
        raise UsageError(f"{path} has a header, but no rows.")

    traces, labels, splits, marks = [], [], [], set[str]()
    last = max(label, split or 0, *features)
    for number, cells in chain(head, rows):
        where = f"Line {number} of {path}"
        if any(cells[len(header) :]) or len(cells) <= last:
            raise UsageError(
                f"{where} has {len(cells)} values, and the header {len(header)}; give each column "
                "a name and a value (in R, save with `row.names=FALSE`)."
            )
        if not cells[label]:
            raise UsageError(f"{where} has no {header[label]}; fill it in, or remove the row.")
        texts = [cells[i] for i in features]
        traces.append(np.fromiter(map(_number, texts), float))
        for i in compress(features, ~np.isfinite(traces[-1])):
            raise UsageError(
                f"{where} has {cells[i]!r:.40} under {header[i]}, which is no finite number; "
                "correct it, or list the column as `ignore:` under `data:`."
            )
        marks |= {mark for mark in ".," if mark in "".join(texts)}
        if len(marks) > 1:
            raise UsageError(
                f"{where} has a decimal point or comma where the file has used the other; "
                "save the numbers with one of them, and without thousands separators."
            )
        labels.append(cells[label])
        splits.append(None if split is None else parse_split(cells[split], where))
    log.info("Used from %s: %d columns, and the classes in %s.", path, len(features), header[label])
    return Part(traces, labels, splits, [header[i] for i in features], header)


def _choose_features(
    names: dict[int, str], sample: list[list[str]], path: Path, data: OwnTraces
) -> list[int]:
    """Return the places of the columns that make up a trace, and name those that are left out."""
    ignored, kept = (listed(given, [*names.values()]) for given in (data.ignore, data.keep))
    features, left_out = [], []
    for i, name in names.items():
        if name in ignored:
            continue
        values = [_number(cells[i]) for cells in sample if i < len(cells)]
        if name in kept or _is_feature(name, values, path):
            features.append(i)
        elif name:
            left_out.append(name)
    check_latent([len(features)], path)
    warn_of(left_out, f"Left out of {path} as names of rows or classes, unless under `keep:`: %s.")
    return features


def _is_feature(name: str, values: list[float], path: Path) -> bool:
    """Return whether a column is a feature, by its name and its first values."""
    if not _ROW_NAME.fullmatch(name):
        return not is_label(name)
    if not name.lower().endswith("index"):
        return False
    # An index with fractions is measured, as a refractive index is. One that repeats may be.
    if any(value % 1 > 0 for value in values):
        return True
    if name.lower() != "index" and np.isfinite(values).all() and len({*values}) < len(values):
        raise UsageError(
            f"In {path}, {name} may name the rows or be measured; list it under `data:` as "
            "`ignore:`, or as `keep:` if it is a true feature."
        )
    return False


def _find_header(path: Path, file: TextIO, data: OwnTraces) -> tuple[int, str, list[str]]:
    """Find the first line that names the label column. Return its number, separator, cells."""
    # Spaces separate values only where nothing else does, as `np.savetxt` and R write them.
    separators = _SEPARATORS if {*_SEPARATORS} & {*file.read(1 << 16)} else " "
    file.seek(0)
    widest: list[str] = []
    for number, line in enumerate(islice(file, MAX_TITLE_LINES + 1), 1):
        for separator in filter(line.__contains__, separators):
            text = line.lstrip("#").rstrip("\r\n")
            (row,) = csv.reader([text], delimiter=separator, skipinitialspace=True)
            cells = [cell.strip() for cell in row]
            filled = [cell for cell in cells if cell]
            if len(filled) > 2 * MAX_LATENT:
                check_latent([len(filled) - 1], path)
            if len(filled) > 2 and find_label(cells, data):
                return number, separator, cells
            widest = max(widest, filled, key=len)
    if not widest or 2 * np.isfinite([*map(_number, widest)]).sum() > max(2, len(widest)):
        raise UsageError(f"{path} has no header; add one, with `label` above the classes.")
    raise no_label_error(path, widest, data)


def _number(cell: str) -> float:
    """Return the value of a cell with a decimal point or comma, or NaN if it is no number."""
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return np.nan
