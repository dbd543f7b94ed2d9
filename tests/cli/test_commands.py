import csv
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

import consolibench

QUICK = "--task digits --protocol quick"


@pytest.fixture(scope="module")
def runs(bench, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")
    bench(f"run --method refiner,online {QUICK} --set labels=all --out", out)
    return out


@pytest.mark.slow
def test_the_commands_that_a_run_suggests_complete_its_table(bench, write_method):
    write_method(fields="labels = 'all'\nablation = 'online'", fit="print('[bold]hello')")
    line = f"run --method mine.py {QUICK} --set task.crossfit=0.25 --seeds 3 --out there --no-track"
    first = bench(line)
    assert "[bold]hello" in first.stderr
    assert "hello" not in first.stdout
    suggested = re.findall(r"To run the \w+: bench (.*)", first.stdout)
    assert len(suggested) == 2
    for command in suggested:
        bench(f"{command} --no-track")
    table = bench(line).stdout
    assert "To run" not in table
    assert re.search(r"mine +[\d.]+ +[\d.]+ ± [\d.]+ +[-+][\d.]+ ± [\d.]+ +[-+][\d.]+ ± ", table)
    assert "over 3 seeds. Labels: all." in table
    assert "online (ablation)" in table
    assert re.search(r"(online-tuned|linear) \(control\)", table)


def test_json_and_python_give_the_same_records_and_rows(bench, runs):
    records = json.loads(bench(f"run --method refiner {QUICK} --json --out", runs).stdout)
    assert records == consolibench.run(
        "refiner", "digits", protocol="quick", params={"steps": 3}, out=runs
    )
    assert [(r["format"], r["seed"], r["status"]) for r in records] == [(1, 0, "ok"), (1, 1, "ok")]
    rows = json.loads(bench("leaderboard --protocol quick --format json --out", runs).stdout)
    assert rows == consolibench.leaderboard(protocol="quick", out=runs)
    assert {row["method"] for row in rows} == {"refiner", "online"}


def test_a_failed_run_exits_1_and_the_rest_is_shown(bench, write_method):
    write_method(recall="p = p * float('nan')")
    done = bench(f"run --method mine.py,online {QUICK} --no-track", code=1)
    assert "mine failed on digits (seeds 0, 1): recall returned NaN" in done.stderr
    assert "online" in done.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --method refinr --task digits", "did you mean refiner?"),
        ("run --method nothing.py --task digits", "no method file nothing.py"),
        ("run --method refiner --task digits --set steps", "--set takes NAME=VALUE"),
        ("run --method refiner --task digits --seeds many", "Invalid value for '--seeds'"),
        ("run --method refiner --task digits --seeds 2 --seed 1", "not both"),
        ("run --method refiner --task digits --jobs 0", "--jobs should be at least 1"),
        ("run --method refiner --task digits --out file/runs", "choose another with --out"),
        ("run --method refiner --task mnist --data-dir nowhere", "nowhere does not exist"),
        ("run --method refiner", "Missing option '--task'"),
        ("show mnits", "did you mean mnist"),
        ("leaderboard --task mnits", "did you mean mnist"),
        ("leaderboard --protocol standart", "did you mean standard"),
        ("plot --task digits", "run `bench run --method all --task digits"),
        ("plot --task digits --output figure.bmp", "choose from pdf, png"),
        ("ui", "no runs in runs"),
    ],
)
def test_a_mistake_gets_one_sentence_and_exit_2(bench, line, message):
    Path("file").touch()
    done = bench(line, code=2)
    assert message in done.stderr
    assert (done.stderr.count("\n"), done.stdout) == (1, "")


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("--help", "leaderboard"),
        ("list", "online-tuned"),
        ("show ponder", "geometric prior"),
        ("show svhn", "non-commercial"),
        ("data digits", "released for standard"),
        pytest.param("doctor", "MLflow", marks=pytest.mark.slow),
        ("leaderboard --protocol quick --out {runs}", "refiner"),
        (f"plot {QUICK} --out {{runs}}", "training.png"),
        (f"run --method refiner {QUICK} --out {{runs}}", "online (ablation)"),
    ],
)
def test_a_command_that_trains_nothing_imports_neither_torch_nor_mlflow(
    bench_process, runs, line, shown
):
    done = bench_process(line.format(runs=runs), PYTHONPROFILEIMPORTTIME="1")
    assert shown in done.stdout
    imported = set(re.findall(r"\| +(\S+)$", done.stderr, re.M))
    assert "typer" in imported
    assert not imported & {"torch", "mlflow"}


@pytest.mark.slow
def test_doctor_says_what_to_fix(bench):
    Path("file").touch()
    shown = bench("doctor", code=1, BENCH_CACHE="file").stdout
    assert "set BENCH_CACHE" in " ".join(shown.split())  # a long path makes the line wrap


@pytest.mark.parametrize(("name", "magic"), [("two.png", b"\x89PNG"), ("in/two.pdf", b"%PDF")])
def test_a_figure_comes_with_its_numbers(bench, runs, name, magic):
    bench(f"plot {QUICK} --method refiner --output {name} --out", runs)
    assert Path(name).read_bytes().startswith(magic)
    rows = csv.DictReader(Path(name).with_suffix(".csv").read_text().splitlines())
    drawn = [float(row["mean"]) for row in rows if row["metric"] == "mi_input"]
    records = consolibench.run("refiner", "digits", protocol="quick", out=runs)
    curves = (record["curves"]["mi_input"] for record in records)
    assert drawn == pytest.approx([(a + b) / 2 for a, b in zip(*curves, strict=True)])


@pytest.mark.slow
def test_ui_serves_the_runs_on_localhost(bench, runs):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "another --port" in bench(f"ui --port {port} --out", runs, code=2).stderr
    command = [sys.executable, "-m", "consolibench", "ui", "--out", runs, "--port", str(port)]
    url = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/search?max_results=9"
    with subprocess.Popen(command, start_new_session=True) as server:
        try:
            for _ in range(240):
                try:
                    page = build_opener(ProxyHandler({})).open(url, timeout=60).read()
                    break
                except OSError:
                    time.sleep(0.5)
            assert b"consolibench/digits" in page
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def test_a_failure_in_a_sweep_names_its_setting(bench, write_method):
    method = write_method(fields="rate: int = 1", fit="1 / self.rate")
    line = "run --task digits --protocol quick --seeds 1 --no-track --set rate=0,1 --method"
    assert "mine rate=0 failed on digits" in bench(line, method, code=1).stderr
