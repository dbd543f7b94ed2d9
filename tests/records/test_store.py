import codecs
import gzip
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from consolibench.core.errors import UsageError
from consolibench.records.record import Items
from consolibench.records.record_json import read_record
from consolibench.records.store import DETAILS, RECORD, RunStore


@given(st.lists(st.booleans()))
def test_item_scores_survive_packing(correct):
    assert Items.pack(np.array(correct, bool)).unpack().tolist() == correct


def test_a_failure_never_displaces_a_result_and_a_result_clears_a_failure(invent, workspace):
    store, (record,) = RunStore(workspace.out), invent("online", [1, 0])
    store.save(record.model_copy(update={"status": "failed"}), {}, replace=True)
    assert [found for found, _ in store.results()] == [record]
    assert len(store.paths()) == 2
    store.save(record, {}, replace=True)
    assert len(store.paths()) == 1


def test_a_damaged_record_is_named_and_passed_over(invent, workspace, caplog):
    store, (good, bad) = RunStore(workspace.out), invent("online", [1], [0])
    (store.folder(bad) / RECORD).write_text('{"format": 1, "id"')
    assert [record for record, _ in store.results()] == [good]
    assert read_record(store.folder(bad) / RECORD) is None
    assert bad.id in caplog.text


@pytest.fixture
def runs(invent):
    """Three seeds, which `invent` also saves as folders of the workspace."""
    return invent("online", [1, 0], [0, 1], [1, 1])


@pytest.fixture
def store(tmp_path, runs):
    store = RunStore(tmp_path / "published")
    store.pack([(record, {}) for record in runs])
    return store


@pytest.fixture
def packed(store):
    return store.root / "mnist/online.jsonl"


def records(store, **filters):
    return [record for record, _ in store.records(**filters)]


def files_of(store):
    return [path for path in store.root.rglob("*") if path.is_file()]


def test_packed_runs_come_back_as_they_were(store, runs, packed):
    assert records(store) == runs
    assert files_of(store) == [packed]
    assert store.tasks() == {"mnist"}
    assert records(store, task="digits") == records(store, method="refiner") == []


def test_a_runs_files_read_the_same_in_both_layouts(tmp_path, runs):
    store = RunStore(tmp_path / "both")
    store.pack([(runs[0], {DETAILS: [1.5, math.nan], "empty.json": {}})])
    store.save(runs[1], {DETAILS: b"[1.5, NaN]", "empty.json": b"{}"}, replace=False)
    assert records(store) == runs[:2]
    for _, files in store.records():
        assert files.load(DETAILS, list[float]) == pytest.approx([1.5, math.nan], nan_ok=True)
        assert files.load(DETAILS, dict) is None
        assert files.json_files("empty.json", "absent.json") == {"empty.json": {}}
        assert (files.has(DETAILS), files.has("absent.json")) == (True, False)
        assert (files.read("absent.json"), files.sources()) == (None, [])


def test_packing_replaces_the_runs_with_those_ids_in_both_layouts(store, runs):
    for record in runs[:2]:
        store.save(record, {}, replace=False)
    newer = runs[0].model_copy(update={"diagnostics": {"new": 1.0}})
    store.pack([(newer, {})])
    assert records(store) == [runs[1], runs[2], newer, runs[1]]


def test_each_run_is_packed_under_its_own_task_and_method(store, runs, invent):
    (refiner,), (digits,) = invent("refiner", [1]), invent("online", [1], task="digits")
    store.pack([])
    store.pack([(refiner, {}), (digits, {})])
    assert records(store, method="refiner") == [refiner]
    assert records(store, task="digits") == [digits]
    assert records(store, task="mnist", method="online") == runs


def test_removing_reaches_both_layouts_and_leaves_no_empty_file(store, runs, packed):
    store.save(runs[0], {}, replace=False)
    store.remove("*", "online", lambda record: record.seed == 0)
    assert records(store) == runs[1:]
    packed.write_bytes(packed.read_bytes() + b"\n")
    store.remove("mnist", "*", lambda record: True)
    assert list(store.root.glob("*/*")) == []
    assert store.tasks() == set()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"format": 1, "id"', "is not a record"),
        (b"<<<<<<< HEAD", "is not a record"),
        (b"\xff\xfe", "is not a record"),
        (b"[]", "is not a record"),
        (b'{"format": 2}', "is of a newer format"),
    ],
)
def test_a_damaged_line_is_named_and_kept(store, runs, packed, caplog, line, cause):
    first, *others = packed.read_bytes().splitlines()
    packed.write_bytes(b"\n".join([first, line, *others]))
    assert records(store) == runs
    assert f"{packed}, line 2, which {cause}" in caplog.text
    caplog.clear()
    store.pack([(runs[2], {})])
    assert f"{packed}, line 2, which {cause}" in caplog.text
    store.remove("*", "*", lambda record: True)
    assert packed.read_bytes() == line + b"\n"


def test_a_file_as_git_or_an_editor_leaves_it_is_read_and_not_touched(store, runs, packed, caplog):
    saved = codecs.BOM_UTF8 + packed.read_bytes().rstrip().replace(b"\n", b"\r\n \r\n")
    packed.write_bytes(saved)
    packed.with_name("._online.jsonl").write_bytes(b"\0\5")
    store.remove("*", "*", lambda record: False)
    assert (records(store), packed.read_bytes()) == (runs, saved)
    store.pack([(runs[0], {})])
    assert records(store) == [*runs[1:], runs[0]]
    assert not caplog.text


def test_compressed_runs_are_read_packed_and_removed_as_plain_ones_are(store, runs, packed):
    text, compressed = packed.read_bytes(), packed.with_suffix(".jsonl.gz")
    store.compress()
    assert (files_of(store), gzip.decompress(compressed.read_bytes())) == ([compressed], text)
    assert (records(store), store.tasks()) == (runs, {"mnist"})
    assert all(store.is_in_place(*run) for run in store.records())
    store.pack([(runs[0], {})])
    assert (files_of(store), records(store)) == ([compressed], [*runs[1:], runs[0]])
    store.remove("*", "*", lambda record: True)
    assert files_of(store) == []


@pytest.mark.parametrize("by", ["compress", "pack"])
def test_a_run_in_both_a_plain_and_a_compressed_file_ends_up_in_one(store, runs, packed, by):
    store.compress()
    newer = runs[0].model_copy(update={"diagnostics": {"new": 1.0}})
    packed.write_text(newer.model_dump_json())
    store.compress() if by == "compress" else store.pack([(newer, {})])
    assert sorted(records(store), key=lambda record: record.seed) == [newer, *runs[1:]]


@pytest.mark.parametrize(
    "damaged",
    [lambda b: b[:-20], lambda b: b[:10] + b"\xff" + b[11:], gzip.decompress],
    ids=["cut short", "altered", "not compressed"],
)
def test_a_damaged_compressed_file_is_named_and_not_overwritten(store, runs, caplog, damaged):
    store.compress()
    (path,) = files_of(store)
    path.write_bytes(content := damaged(path.read_bytes()))
    assert records(store) == []
    assert f"Skipped {path}: " in caplog.text
    with pytest.raises(UsageError, match=r"Cannot read .*online"):
        store.pack([(runs[0], {})])
    assert path.read_bytes() == content


def test_what_cannot_be_opened_is_named_and_passed_over(store, runs, packed, caplog):
    packed.with_name("other.jsonl").mkdir()
    store.save(runs[0], {f"{DETAILS}/inside": b""}, replace=False)
    assert [files.load(DETAILS, dict) for _, files in store.records()] == [None] * 4
    assert "other.jsonl" in caplog.text
    assert DETAILS in caplog.text
