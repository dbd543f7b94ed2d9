import json
from dataclasses import replace

import pytest

from consolibench.execution.runner import execute


def test_it_tells_what_is_left_and_does_none_of_it(ask, bench, workspace, tmp_path):
    workspace = replace(workspace, cache=tmp_path / "cache")
    execute(ask("online", protocol="standard"), workspace, track=False)
    before = sorted(tmp_path.rglob("*"))
    line = "run --method online,refiner --task digits --seeds 2 --dry-run"
    plan = json.loads(bench(line, "--json", BENCH_CACHE=workspace.cache).stdout)
    assert [run["cached"] for run in plan["runs"]] == [True, False, False, False]
    assert [stage["cached"] for stage in plan["stages"]] == [True, True, False]
    assert "To do: 4 of 4 runs" in bench(line, "--force", BENCH_CACHE=workspace.cache).stdout
    assert sorted(tmp_path.rglob("*")) == before


@pytest.fixture
def no_downloads(monkeypatch, tmp_path):
    """Empties the hub's cache and ours, and fails the test at any download."""
    monkeypatch.setenv("BENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    for function in ("datasets.load_dataset", "huggingface_hub.hf_hub_download"):
        monkeypatch.setattr(function, lambda *_, **__: pytest.fail("it downloads"))


@pytest.mark.parametrize(
    ("method", "task", "names"),
    [
        ("ncm", "split-cifar100", ["cifar100", "timm/resnet18.a1_in1k"]),
        ("online", "gsm8k", ["gsm8k", "HuggingFaceTB/SmolLM2-135M-Instruct"]),
    ],
)
def test_it_names_the_downloads_and_starts_none(bench, no_downloads, method, task, names):
    line = f"run --method {method} --task {task} --seeds 2 --dry-run"
    plan = json.loads(bench(line, "--json").stdout)
    assert [download.partition(",")[0] for download in plan["downloads"]] == names
    assert plan["unplanned"][0] == {"task": task, "method": method, "seeds": [0, 1]}
    assert f"To download: {names[1]}, from the Hugging Face hub." in bench(line).stdout


def test_a_task_that_needs_no_download_is_planned_beside_one_that_does(bench, no_downloads):
    printed = bench("run --method online --task digits,mnist --seeds 2 --dry-run").stdout
    assert "To do: 2 of 2 runs" in printed
    assert "Up to 2 runs on mnist can be planned only after that." in printed


def test_it_names_the_weights_of_a_model_whose_configuration_is_here(bench, no_downloads, write):
    commit = "a" * 40
    write(f"hub/models--maker--tiny/snapshots/{commit}/config.json", '{"model_type": "resnet"}')
    line = f"run --method online --task digits --set task.encoder=maker/tiny@{commit} --dry-run"
    plan = json.loads(bench(line, "--json").stdout)
    assert plan["downloads"] == ["maker/tiny, from the Hugging Face hub"]
    assert plan["runs"]
