import csv
import json
import shutil
from pathlib import Path

import pytest
import yaml

import consolibench
from consolibench.board.claims import Evidence
from consolibench.board.leaderboard import build_leaderboard
from consolibench.catalogue import lookup
from consolibench.family.claims import RunSpec
from consolibench.family.registry import load_family
from consolibench.records.store import RunStore
from consolibench.submitting.submit import write_records


def labels(**options):
    return [row["label"] for row in consolibench.leaderboard(**options)]


def test_what_cannot_be_compared_never_shares_a_table(invent):
    invent("online", [1])
    invent("online", [1], task_params={"latent": 64})
    invent("online", [1], provenance={"data": "other", "data_differs": True})
    invent("online", [1], task="own")
    invent("online", [1], task="own", task_version=7)
    invent("online", [1], protocol="quick")
    assert len({row["table"] for row in consolibench.leaderboard()}) == 5
    assert len(consolibench.leaderboard(protocol="quick")) == 1


def test_versions_of_a_users_method_are_never_averaged(invent):
    invent("mine", [1], provenance={"method_source": "aaaaaaaa"})
    invent("mine", [0], provenance={"method_source": "bbbbbbbb"})
    assert labels() == ["mine@bbbbbb", "mine@aaaaaa"]  # with no file to tell, the latest is current


def test_a_label_has_the_setting_that_the_task_varies_and_not_those_that_it_fixes(invent):
    given = {"lr": 1e-3, "dropout": 0.5}
    task = yaml.safe_load(lookup.task_files()["mnist"].read_text())
    task["protocols"]["standard"]["settings"] = {"online-tuned": given | {"epochs": [3, 4]}}
    Path("own.yaml").write_text(yaml.safe_dump(task | {"name": "own"}))
    for epochs in (3, 4):
        invent("online-tuned", [1], val=epochs / 10, task="own", params=given | {"epochs": epochs})
    assert labels(task="own.yaml") == ["online-tuned epochs=4"]


def test_a_baseline_whose_code_has_changed_is_an_earlier_version_and_no_ones_ablation(invent):
    invent("online", [1], provenance={"method_source": "older"})
    invent("dropout", [0])
    rows = [(r["method"], r["current"], r["vs_ablation"]) for r in consolibench.leaderboard()]
    assert rows == [("dropout", True, None), ("online", False, None)]


@pytest.fixture(params=["task", "family"])
def earlier(request):
    """The fields of a record from before a change to its task or family, and the reason shown."""
    if request.param == "task":
        now = lookup.bundled_task("mnist").version
        return {"task_version": 0}, f"version 0 of the task, which is now at {now}"
    now = load_family("vision").revision
    reason = f"revision 0 of the vision family, which is now at {now}"
    return {"provenance": {"family_revision": 0}}, reason


@pytest.mark.parametrize("place", ["runs", "published folders", "published files"])
def test_outdated_records_get_a_marked_table_of_their_own(invent, workspace, bench, earlier, place):
    fields, reason = earlier
    records = invent("refiner", [1, 1], [1, 0], **fields)
    if place == "published folders":
        shutil.move(workspace.out, "results")
    elif place == "published files":
        shutil.rmtree(workspace.out)
        write_records(records, RunStore(Path("results")))
    invent("online", [1, 0], [0, 0])
    title = f"mnist, standard, outdated ({reason})"
    rows = json.loads(bench("leaderboard --json").stdout)
    assert [(row["table"], row["method"], row["outdated"]) for row in rows] == [
        ("mnist, standard", "online", None),
        (title, "refiner", reason),
    ]
    assert (rows[1]["score"]["mean"], rows[1]["vs_ablation"]) == (0.75, None)
    rows = csv.DictReader(bench("leaderboard --format csv").stdout.splitlines())
    assert [row["outdated"] for row in rows] == ["", reason]
    assert title in bench("leaderboard").stdout


def test_an_outdated_table_keeps_a_baseline_whose_code_has_changed_too(invent):
    invent("refiner", [1], task_version=0, provenance={"method_source": "older"})
    assert labels() == ["refiner"]


def test_an_outdated_table_keeps_its_published_ranks_after_a_baseline_has_changed(
    invent, workspace
):
    then = {"family_revision": 0, "container": "image"}
    invent("refiner", *[[1] * 20] * 5, provenance=then | {"method_source": "older"})
    invent("online", *[[0] * 20] * 5, provenance=then)
    shutil.move(workspace.out, "results")
    rows = [(row["label"], row["rank"], row["current"]) for row in consolibench.leaderboard()]
    assert rows == [
        ("refiner", {"best": 1, "worst": 1}, False),
        ("online", {"best": 2, "worst": 2}, False),
    ]


def test_outdated_records_count_in_no_summary_claim_or_plot(invent, workspace, bench, earlier):
    invent("online", [1], [0], **earlier[0])
    invent("online", [1], [0], task="cifar10")
    summary = consolibench.leaderboard("vision")[0]
    assert (summary["task"], summary["lacks"]) == (None, ["mnist", "fashion-mnist"])
    evidence = Evidence.gather("standard", workspace)
    assert evidence.find(RunSpec("cifar10", "online"))
    assert evidence.find(RunSpec("mnist", "online")) is None
    assert "no standard results on mnist" in bench("plot --task mnist", code=2).stderr


def test_a_whole_board_gives_the_evidence_that_reading_the_runs_does(invent, workspace, earlier):
    invent("online", [1], [0], **earlier[0])
    sweep = {"task": "cifar10", "task_params": {"latent": 8}, "task_sweep": {"latent": [8]}}
    invent("refiner", [1], **sweep)
    invent("refiner", [1], **sweep, provenance={"method_code": "older"})
    invent("online", [1], **sweep, provenance={"method_code": "older", "model": "another"})
    evidence = Evidence.among("standard", build_leaderboard([], "standard", workspace).results)
    assert [[entry.label for entry in each.entries] for each in evidence.results] == [["refiner"]]
    assert evidence == Evidence.gather("standard", workspace)


def test_an_outdated_table_gets_no_commands_and_its_task_is_not_run(invent, bench, earlier):
    sweep = {"task_params": {"latent": 8}, "task_sweep": {"latent": [8, 16]}}
    invent("online", [1], **earlier[0])
    invent("dropout", [1], **sweep, **earlier[0])
    shown = bench("leaderboard --task mnist").stdout.splitlines()
    commands = [line for line in shown if "bench run" in line]
    assert commands == ["mnist is not run: bench run --method all --task mnist"]
    bench("leaderboard --task mnist --format html")
    page = Path("site/vision-online.html").read_text()
    assert earlier[1] in page
    assert "bench run" not in page


def test_a_comparison_on_an_outdated_table_says_so(invent, bench, earlier):
    fields, reason = earlier
    invent("online", [1, 0], [0, 0], **fields)
    invent("refiner", [1, 1], [1, 0], **fields)
    (found,) = json.loads(bench("compare refiner online --json").stdout)
    assert found["sentence"].startswith(f"On mnist (outdated: {reason}) under")
