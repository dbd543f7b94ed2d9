import json
import shutil
from pathlib import Path

import pytest
from made_up_submission import ALL, HALF, board, on_other_data

import consolibench
from consolibench.catalogue.submissions import find_submission
from consolibench.core.workspace import bundled
from consolibench.family.registry import load_family
from consolibench.records.store import TRACES, RunStore
from consolibench.submitting.submit import remove_former_ablations, write_records


def store_as_folders(records, store):
    for record in records:
        store.save(record, {}, replace=False)


def files_in(store):
    return [str(path.relative_to(store.root)) for path in store.root.rglob("*.json*")]


def stored_ids(store):
    return sorted(record.id for record, _ in store.records())


def test_a_task_with_a_failed_seed_is_not_written_and_newer_records_replace_older(mine, made):
    write_records(made(HALF, HALF, HALF), mine.records)
    good, bad = made(ALL, ALL)
    assert write_records([good, bad.model_copy(update={"status": "failed"})], mine.records) == []
    assert board() == [("mine", "self-reported", 3, 0.5)]
    write_records([good, bad], mine.records)
    assert board() == [("mine", "self-reported", 2, 1)]


def test_each_task_gets_one_file_with_a_line_for_each_run(mine, made):
    records = [*made(HALF, HALF), *made(ALL, task="cifar10")]
    assert write_records(records, mine.records) == records
    assert sorted(files_in(mine.records)) == ["cifar10/mine.jsonl", "mnist/mine.jsonl"]
    lines = (mine.records.root / "mnist/mine.jsonl").read_text().splitlines()
    assert [json.loads(line)["seed"] for line in lines] == [0, 1]


@pytest.mark.parametrize("store_earlier", [store_as_folders, write_records])
def test_superseded_records_are_replaced_in_either_layout(mine, made, store_earlier):
    store_earlier(made(HALF, HALF, HALF), mine.records)
    store_earlier([on_other_data(*made(HALF))], mine.records)
    store_earlier(made(HALF, task="cifar10"), mine.records)
    path = mine.folder / "method.py"
    path.write_text(path.read_text().replace("0.3", "0.4"))
    code = find_submission("mine").method.code.source.code_hash
    records = made(ALL, ALL, provenance={"method_source": code})
    write_records(records, mine.records)
    assert files_in(mine.records) == ["mnist/mine.jsonl"]
    assert stored_ids(mine.records) == sorted(record.id for record in records)


@pytest.mark.parametrize("store_earlier", [store_as_folders, write_records])
def test_records_of_other_tables_are_kept_and_the_rest_replaced(mine, made, store_earlier):
    kept = [
        made(HALF, task_version=0),
        made(HALF, provenance={"family_revision": 0}),
        made(HALF, protocol="quick"),
        made(HALF, task="cifar10"),
    ]
    for records in [*kept, made(HALF, HALF, HALF)]:
        store_earlier(records, mine.records)
    write_records(new := made(ALL, ALL), mine.records)
    assert stored_ids(mine.records) == sorted(r.id for records in [*kept, new] for r in records)
    assert board() == [("mine", "self-reported", 2, 1), *[("mine", "self-reported", 1, 0.5)] * 2]


@pytest.mark.slow
def test_the_command_writes_one_file_that_the_board_reads(mine, bench):
    done = bench("submit mine --task digits --protocol quick --no-track")
    assert "Wrote 4 records" in done.stderr
    assert files_in(mine.records) == ["digits/mine.jsonl"]
    shutil.rmtree("runs")
    rows = {row["label"]: row for row in consolibench.leaderboard("digits", protocol="quick")}
    assert [(row["origin"], row["seeds"]) for row in rows.values()] == [("self-reported", 2)] * 2
    assert (rows["mine"]["ablation"], rows["mine rate=0.0"]["rank"]) == ("rate=0.0", None)


def test_records_of_version_0_1_0_survive_a_rewording_and_a_submission_elsewhere(mine, made):
    unknown = {"method_source": "as it was worded", "method_code": None}
    write_records(kept := made(HALF, task="cifar10", provenance=unknown), mine.records)
    write_records(new := made(ALL), mine.records)
    assert stored_ids(mine.records) == sorted(record.id for record in [*kept, *new])


@pytest.mark.slow
def test_what_is_published_keeps_the_files_of_figures_and_no_tensors(mine):
    consolibench.run("mine", "digits", protocol="quick", save_traces=True, track=False)
    runs, results = RunStore(Path("runs")), RunStore(Path("results"))
    records, files = zip(*runs.results(), strict=True)
    assert all(each.has(TRACES) for each in files)
    write_records(records, results, runs)
    assert files_in(results) == ["digits/mine.jsonl"]
    lines = Path("results/digits/mine.jsonl").read_text().splitlines()
    expected = [load_family("vision").published_files(each) for each in files]
    assert [json.loads(line)["files"] for line in lines] == expected
    assert not any(each.has(TRACES) for _, each in results.results())


def test_the_records_of_a_former_ablation_go(mine, made):
    write_records([*(kept := made(ALL)), *made(HALF, method="mine-awake")], mine.records)
    remove_former_ablations(mine)
    assert stored_ids(mine.records) == [record.id for record in kept]


@pytest.mark.slow
def test_records_with_the_settings_that_a_task_gives_the_method_are_on_its_board(bench):
    shutil.copytree(bundled("submissions") / "schema", "submissions/schema")
    bench("submit schema --task ring-wide --protocol quick --no-track")
    shutil.rmtree("runs")
    (row,) = consolibench.leaderboard("ring-wide", protocol="quick")
    assert (row["origin"], row["params"]["inference_lr"]) == ("self-reported", 0.01)
