"""Reads a user's class folders, Parquet and `.npz`, each into `Part`s."""

import logging
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from consolibench.core.errors import UsageError
from consolibench.family.own_data import (
    parse_split,
    short_list,
    split_in_name,
    warn_of,
    without_split,
)
from consolibench.images.data.own.files import FileSet
from consolibench.images.data.own.parts import (
    Part,
    check_size,
    find_label,
    find_split,
    listed,
    no_label_error,
)
from consolibench.images.data.own.pictures import Picture, to_bytes
from consolibench.images.data.schemas import Own, OwnImages

log = logging.getLogger(__name__)

_INPUTS = {"x", "data", "image", "images", "img", "imgs", "traces", "features", "embeddings", "z"}

_Folders = dict[Path, tuple[str, ...]]  # for each picture, the folders above it, outermost first


def read_folders(found: FileSet, data: OwnImages) -> Iterator[Part]:
    """Read pictures in `CLASS/…/picture`, or the same under `train`, `test` and `validation`."""
    paths = _unwrap({path: path.relative_to(found.root).parts[:-1] for path in found.files})
    # `train` may be a class, beside `truck`. It is a split only if it holds folders.
    is_split = any(len(f) > 1 and split_in_name(f[0]) == "train" for f in paths.values())
    by_split: dict[str | None, _Folders] = defaultdict(dict)
    loose = []
    for path, folders in paths.items():
        split = split_in_name(folders[0]) if is_split and folders else None
        inside = folders[1:] if is_split else folders
        if inside and (split or not is_split):
            by_split[split][path] = inside
        else:
            loose.append(path.relative_to(found.root))
    # Folders such as `train` and `test` that hold only pictures are no classes.
    tops = {folders[0] for pictures in by_split.values() for folders in pictures.values()}
    if not tops or (not is_split and 2 * len({*map(split_in_name, tops)} - {None}) > len(tops)):
        raise UsageError(
            f"{found.root} has no class folders; put each image in CLASS/ or in train/CLASS/."
        )
    warn_of(loose, f"Left out {len(loose)} images that are in no class folder: %s.")
    for split, pictures in by_split.items():
        if all(folders[1:] for folders in pictures.values()):
            pictures = {path: folders for path, folders in _unwrap(pictures).items() if folders}
        if data.class_folder is None:
            _refuse_nested_classes(pictures, found.root)
        level = -1 if data.class_folder == "inner" else 0
        labels = [folders[level] for folders in pictures.values()]
        yield Part([Picture(str(path), path) for path in pictures], labels, [split] * len(labels))


def _refuse_nested_classes(pictures: _Folders, root: Path) -> None:
    """Refuse a folder that holds several folders and no picture, since either may be the class."""
    inner = defaultdict(set)
    for outer, *below in pictures.values():
        inner[outer].add(below[-1] if below else None)
    for outer, names in sorted(inner.items()):
        if None not in names and len(names) > 1:
            raise UsageError(
                f"In {root}, {outer} holds only folders ({short_list(sorted(map(str, names)))}); "
                f"write `class_folder: outer` under `data:` if {outer} is a class, or "
                "`class_folder: inner` if they are."
            )


def _unwrap(paths: _Folders) -> _Folders:
    """Drop the outer folders that hold only one folder, such as unzipping leaves."""
    while len({folders[0] for folders in paths.values() if folders}) == 1:
        if not any(folders[1:] for folders in paths.values()):
            break
        paths = {path: folders[1:] for path, folders in paths.items()}
    return paths


def read_parquet(path: Path, data: Own) -> list[Part]:
    """Read a column of classes and one of encoded images, as bytes or in the hub's layout."""
    from pyarrow import parquet

    file = parquet.ParquetFile(path)
    check_size(path.stat().st_size, path)
    names = file.schema_arrow.names
    if (label := find_label(names, data)) is None:
        raise no_label_error(path, names, data)
    kept = {*names} - listed(data.ignore, names)
    encoded = [f.name for f in file.schema_arrow if "binary" in str(f.type) and f.name in kept]
    used = [_find_inputs(encoded, path), label, *filter(None, [find_split(names)])]
    _report(path, used, kept)
    cells, labels, *named = (column.to_pylist() for column in file.read(used).columns)
    pictures, splits = [], []
    for row, cell in enumerate(cells):
        name, content = f"row {row} of {path}", cell["bytes"] if isinstance(cell, dict) else cell
        if content is None:
            raise UsageError(f"There is no image in {name}; store the images' bytes in the file.")
        pictures.append(Picture(name, content))
        splits.append(parse_split(named[0][row], f"Row {row} of {path}") if named else None)
    return [Part(pictures, labels, splits, names=names)]


def read_npz(path: Path, data: Own) -> list[Part]:
    """Read arrays with names such as `images` and `labels`, or `x_train` and `y_train`."""
    with zipfile.ZipFile(path) as archive:
        check_size(sum(member.file_size for member in archive.infolist()), path)
    data = data.model_copy(update={"label": data.label and without_split(data.label)})
    with np.load(path) as arrays:
        kept = {*arrays} - listed(data.ignore, list(arrays))
        by_split: dict[str | None, dict[str, str]] = defaultdict(dict)
        for key in filter(kept.__contains__, arrays):
            by_split[split_in_name(key)][without_split(key)] = key
        # Other arrays, such as `train_idx` or the names of the classes, are not examples.
        labelled = {
            split: keys
            for split, keys in by_split.items()
            if find_label(keys, data) and (split or len(keys) > 1 or len(by_split) == 1)
        }
        if not labelled:
            raise no_label_error(path, arrays, data)
        if "train" in labelled:
            labelled.pop(None, None)
        used = {split: _choose_arrays(keys, path, data) for split, keys in labelled.items()}
        inputs = {without_split(keys[0]) for keys in used.values()}
        for split, keys in by_split.items():
            if split and split not in used and len(keys) > 1 and inputs & keys.keys():
                raise UsageError(
                    f"In {path}, {short_list(keys.values())} would not be used; name the classes "
                    "alike in each split, as in y_train and y_test, or list these as `ignore:`."
                )
        _report(path, [key for keys in used.values() for key in keys], kept)
        return [_from_arrays(arrays, keys, split, path, data) for split, keys in used.items()]


def _choose_arrays(keys: dict[str, str], path: Path, data: Own) -> list[str]:
    """Return the arrays of inputs, labels and any splits. `keys` has them by their bare names."""
    # An array `classes` beside `y` holds the names of the classes, not the labels.
    label = find_label(keys.keys() - {"classes"}, data) or find_label(keys, data)
    split = find_split(keys)
    inputs = _find_inputs([key for key in keys if key not in (label, "classes", split)], path)
    return [keys[key] for key in (inputs, label, split) if key is not None]


def _from_arrays(arrays: Any, keys: list[str], split: str | None, path: Path, data: Own) -> Part:
    inputs, *columns = (_load_array(arrays, key, path) for key in keys)
    columns[0] = _classes(columns[0])
    for key, column, what in zip(keys[1:], columns, ("class", "split"), strict=False):
        if column.ndim != 1 or inputs.shape[:1] != column.shape:
            raise UsageError(
                f"In {path}, {keys[0]} has the shape {inputs.shape} and {key} {column.shape}; "
                f"there should be one {what} for each row."
            )
    labels, *named = (column.tolist() for column in columns)
    splits = [parse_split(value, str(path)) for value in named[0]] if named else None
    examples = _examples(inputs, f"{keys[0]} in {path}", data)
    return Part(examples, labels, splits or [split] * len(labels), names=list(arrays))


def _report(path: Path, used: list[str], kept: set[str]) -> None:
    """Say which columns or arrays are used, and which others are not."""
    log.info("Used from %s: %s.", path, short_list(used))
    warn_of(sorted(kept - {*used}), f"Not used from {path}: %s.")


def _find_inputs(names: list[str], path: Path) -> str:
    """Return the name of the column or array that holds the images or traces."""
    likely = [name for name in names if name.lower() in _INPUTS] or names
    if not likely:
        raise UsageError(f"{path} holds classes, but no images or traces beside them.")
    if len(likely) > 1:
        raise UsageError(
            f"{path} holds {short_list(likely)}, and the inputs could be any; "
            "list the others as `ignore:` under `data:`."
        )
    return likely[0]


def _load_array(arrays: Any, key: str, path: Path) -> NDArray[Any]:
    try:
        return np.asarray(arrays[key])
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise UsageError(
            f"{key} in {path} holds Python objects, which are never unpickled; "
            "save it as numbers, or with `.astype(str)`."
        ) from error


def _classes(labels: NDArray[Any]) -> NDArray[Any]:
    """Turn labels of shape (rows, 1), or one-hot rows, into shape (rows,)."""
    if labels.ndim == 2 and labels.shape[1] == 1:
        return labels[:, 0]
    is_one_hot = labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(1) == 1).all()
    return np.asarray(labels.argmax(1)) if is_one_hot else labels


def _examples(inputs: NDArray[Any], name: str, data: Own) -> Any:
    """Check an array of inputs, and return it as traces or as a `Picture` for each row."""
    if inputs.dtype.kind not in "biuf":
        raise UsageError(f"{name} should hold numbers, not {inputs.dtype}.")
    if isinstance(data, OwnImages):
        pixels = _pixels(inputs, name, data)
        return [Picture(f"row {row} of {name}", image) for row, image in enumerate(pixels)]
    if inputs.ndim != 2:
        raise UsageError(
            f"{name} has the shape {inputs.shape}, and traces are (rows, latent); "
            "if these are images, write `images:` under `data:`."
        )
    return inputs


def _pixels(inputs: NDArray[Any], name: str, data: OwnImages) -> NDArray[Any]:
    """Convert images to PIL's form: uint8, channels last, and no channel axis if grey."""
    if inputs.ndim == 2 and data.shape and inputs.shape[1] == np.prod(data.shape):
        inputs = inputs.reshape(-1, *data.shape)
    if inputs.ndim == 4 and inputs.shape[3] > 4:
        inputs = inputs.transpose(0, 2, 3, 1)
    if inputs.ndim not in (3, 4) or inputs.shape[3:] > (4,):
        raise UsageError(
            f"{name} has the shape {inputs.shape}, not (rows, height, width) with perhaps an axis "
            "of channels; give flat images their `shape:` under `data:`, or write `traces:` there."
        )
    pixels = to_bytes(inputs, data.white, 1 if inputs.max(initial=0) < 2 else 255, name)
    return pixels[..., 0] if pixels.shape[3:] == (1,) else pixels
