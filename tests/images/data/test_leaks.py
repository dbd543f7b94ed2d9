"""Data that would give a false score is mended, or refused with the key that settles it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import consolibench
from consolibench.catalogue import lookup
from consolibench.family import data as family_data
from consolibench.family.data import RefusedDataError
from consolibench.images.data.dataset import find_source

RANDOM = np.random.default_rng(0)
LABELS = np.repeat([0, 1, 2, 3], 75)
NOISE = RANDOM.normal(size=(300, 4)).round(3)
PIXELS = RANDOM.integers(0, 256, (300, 4, 4), np.uint8)
TEST = np.arange(300) % 5 == 0
ALL = np.arange(300)


def save(form, name, rows, traces=NOISE, labels=LABELS):
    """Save some rows in one of the forms of users' data. Return its key under `data:` and path."""
    if form == "csv":
        header = ",".join([*(f"column {n}" for n in range(traces.shape[1])), "label"])
        np.savetxt(f"{name}.csv", np.c_[traces, labels][rows], delimiter=",", header=header)
        return "traces", f"{name}.csv"
    if form == "folders":
        for number, row in enumerate(rows):
            Path(name, str(labels[row])).mkdir(parents=True, exist_ok=True)
            Image.fromarray(PIXELS[row]).save(Path(name, str(labels[row]), f"{number}.png"))
        return "images", name
    np.savez(f"{name}.npz", x=(traces if form == "traces" else PIXELS)[rows], y=labels[rows])
    return form, f"{name}.npz"


def saved(form, name, rows=ALL, **arrays):
    return ": ".join(save(form, name, rows, **arrays))


@pytest.mark.parametrize("form", ["csv", "traces"])
@pytest.mark.parametrize(
    ("values", "sign"),
    [
        (ALL, "seems to number the rows"),
        (9 - ALL / 7, "seems to number the rows"),
        (ALL // 10, "seems to number the rows"),
        (RANDOM.permutation(300), "seems to number the rows"),
        (LABELS * 1.5, "has one value for each class"),
        (LABELS == 2, "has one value for each class"),
    ],
    ids=["counter", "time", "batch", "serial", "code", "one-hot"],
)
def test_a_column_that_may_tell_the_class_is_refused_until_it_is_listed(read, form, values, sign):
    data = saved(form, "t", traces=np.c_[NOISE, values])
    with pytest.raises(RefusedDataError, match=f"column 4 {sign}.* `ignore:`, or as `keep:`"):
        read(data)
    assert read(f"{data}, ignore: column 4") == read(saved(form, "clean"))
    assert read(f"{data}, keep: column 4, standardise: false").shape == (5,)


def test_a_counter_is_found_where_each_file_counts_anew_and_where_rows_repeat(read):
    counter = np.where(TEST, TEST.cumsum(), (~TEST).cumsum())
    traces = np.c_[NOISE, counter]
    _, test = save("csv", "b", ALL[TEST], traces)
    with pytest.raises(RefusedDataError, match="number the rows"):
        read(f"{saved('csv', 'a', ALL[~TEST], traces=traces)}, test: {test}")
    with pytest.raises(RefusedDataError, match="number the rows"):
        read(saved("csv", "twice", np.tile(ALL, 2), traces=np.c_[NOISE, ALL]))


def test_a_constant_or_a_rare_feature_is_no_leak(read):
    assert read(saved("csv", "t", traces=np.c_[NOISE, np.ones(300), ALL > 297])).shape == (6,)


@pytest.mark.parametrize("key", ["ignore", "keep"])
def test_a_misspelt_column_is_refused(read, key):
    with pytest.raises(RefusedDataError, match=f"no column or array named colum 1 .*`{key}:`"):
        read(f"{saved('csv', 't')}, {key}: colum 1")


@pytest.mark.parametrize("form", ["csv", "traces", "images", "folders"])
def test_test_rows_are_left_out_of_training_whatever_their_class(read, caplog, form):
    _, test = save(form, "sample", ALL[TEST])
    clean = read(f"{saved(form, 'rest', ALL[~TEST])}, test: {test}")
    labels = np.where(ALL == 0, 1, LABELS)
    assert read(f"{saved(form, 'all', labels=labels)}, test: {test}") == clean
    assert "60 examples are in the test split too, so they are left out" in caplog.text


def test_a_test_split_that_is_all_the_data_is_refused(read):
    with pytest.raises(RefusedDataError, match=r"All examples of .* are in the test split too"):
        read(f"{saved('csv', 'a')}, test: {save('csv', 'b', ALL)[1]}")


def test_left_out_rows_take_no_part_in_standardising(read):
    options = f"test: {save('csv', 'sample', ALL[TEST])[1]}, standardise: true"
    whole, rest = saved("csv", "all"), saved("csv", "rest", ALL[~TEST])
    assert read(f"{whole}, {options}") == read(f"{rest}, {options}")


@pytest.mark.parametrize("form", ["csv", "traces", "images", "folders"])
def test_repeated_rows_are_read_once(read, caplog, form):
    assert read(saved(form, "twice", np.tile(ALL, 2))) == read(saved(form, "once"))
    assert "300 examples repeat another" in caplog.text


def test_copies_that_differ_in_class_keep_each_class_as_often_as_it_was_given(read):
    traces, labels = np.tile(NOISE, (4, 1)), np.repeat([0, 0, 0, 1], 300)
    forward, backward = (
        read(saved("traces", name, rows, traces=traces, labels=labels))
        for name, rows in {"a": np.arange(1200), "b": np.arange(1200)[::-1]}.items()
    )
    assert forward == backward
    kept = np.concatenate([forward.split(name).labels for name in ("train", "test")])
    assert len(kept) == 300
    assert kept.mean() == pytest.approx(0.25, abs=0.06)


def test_with_few_examples_no_copy_is_in_two_parts_of_training(write):
    data = saved("csv", "thrice", np.tile(ALL, 3))
    task = write("task.yaml", f"name: own\nfamily: vision\ndata: {{{data}}}\n")
    memory = consolibench.given(task, params={"task.examples": 50})
    parts = memory.a.traces, memory.b_traces, memory.validation.traces
    rows = [tuple(row) for part in parts for row in part.tolist()]
    assert len(set(rows)) == len(rows) == 180


@pytest.mark.parametrize(
    "other", ["Big cat", "big cat.", "big_cat", "big \uff43at", "big cat\u200b"]
)
def test_classes_that_are_spelt_nearly_alike_need_a_key(read, other):
    data = saved("traces", "t", labels=np.array(["-1", "1", "big cat", other])[LABELS])
    with pytest.raises(RefusedDataError, match=r"alike \([^,]*\); write `similar_classes: join`"):
        read(data)
    assert read(f"{data}, similar_classes: keep").split("train").labels.max() == 3
    joined = saved("traces", "joined", labels=LABELS.clip(max=2))
    assert read(f"{data}, similar_classes: join") == read(joined)


def test_dark_images_are_refused_until_white_is_given_even_with_a_hot_pixel(read):
    dark = PIXELS // 16
    dark[0, 0, 0] = 255
    np.savez("dark.npz", x=dark, y=LABELS)
    with pytest.raises(RefusedDataError, match=r"nearly black: .* 15 of 255; .* `white:`"):
        read("images: dark.npz")
    assert np.median(read("images: dark.npz, white: 255").split("test").inputs) < 16
    assert np.median(read("images: dark.npz, white: 15").split("test").inputs) > 100


def test_white_applies_to_8_bit_files_or_is_refused(read):
    np.savez("dark.npz", x=PIXELS // 16, y=LABELS)
    for row, label in enumerate(LABELS):
        Path("dark", str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(PIXELS[row] // 16).save(Path("dark", str(label), f"{row}.png"))
    assert read("images: dark, white: 15") == read("images: dark.npz, white: 15")
    with pytest.raises(RefusedDataError, match="are read with 8 bits"):
        read("images: dark, white: 4095")


def test_white_does_not_excuse_splits_on_two_scales(read):
    arrays = {"x_train": PIXELS[~TEST], "x_test": PIXELS[TEST] / 255}
    np.savez("t.npz", **arrays, y_train=LABELS[~TEST], y_test=LABELS[TEST])
    with pytest.raises(RefusedDataError, match="save both on one scale"):
        read("images: t.npz, white: 255")


def test_each_command_says_once_what_was_left_out(read, caplog, monkeypatch):
    data = saved("csv", "twice", np.tile(ALL, 2))
    read(data)
    caplog.clear()
    monkeypatch.setattr(family_data, "_shown", set())  # as in a new process
    read(data)
    read(data)
    (warning,) = caplog.messages
    assert "300 examples repeat another" in warning


def test_a_reading_from_before_these_checks_is_not_believed(read, workspace):
    data = saved("csv", "t", traces=np.c_[NOISE, LABELS])
    read(f"{data}, keep: column 4")
    unchecked = find_source(lookup.find_task("task.yaml").data, workspace)
    _, options, files = unchecked.key
    replace(unchecked, key=[2, options | {"keep": []}, files]).load()
    with pytest.raises(RefusedDataError, match="one value for each class"):
        read(data)
