"""A command on a method's page gives that page's score, or there is none."""

import html
import json
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest
import yaml

from consolibench.catalogue import lookup
from consolibench.core.workspace import bundled
from consolibench.family.registry import load_family
from consolibench.records.store import RunStore

QUICK = "--protocol quick --no-track"
SHAKEN = "return Recall([traces], [self.readout(traces + {} * traces.roll(1, 1)).softmax(-1)])"


def own_task(**quick):
    task = yaml.safe_load(lookup.task_files()["digits"].read_text()) | {"name": "own"}
    task["protocols"]["quick"] |= quick
    return yaml.safe_dump(task)


def pages(bench):
    """The score and the commands on each page of the method `mine`."""
    bench("leaderboard --format html --protocol quick --all-versions")
    for path in Path("site").glob("vision-mine-*.html"):
        text = html.unescape(path.read_text())
        score = re.search(r'class="score"><span class="estimate">([\d.]+)%', text)[1]
        plain = re.sub(r'<span class="flag">(.*?)</span>', r"\1", text)
        yield float(score), re.findall(r"bench (run [^<\n]+)", plain)


def repeated(bench, commands):
    runs = [json.loads(bench(f"{line} --no-track --json --out again").stdout) for line in commands]
    return 100 * fmean(run["metrics"]["test_accuracy"] for each in runs for run in each)


def test_only_the_present_version_has_one(bench, write_method):
    Path("ideas").mkdir()
    for noise in (5, 0):
        write_method("ideas/mine", recall=SHAKEN.format(noise))
        bench(f"run --method ideas/mine.py --task digits {QUICK}")
    (earlier, none), (present, commands) = sorted(pages(bench))
    assert earlier < present
    assert none == []
    assert repeated(bench, commands) == pytest.approx(present, abs=0.005)


def test_it_names_the_seeds_and_overrides_the_setting_that_the_task_gives(
    bench, write, write_method
):
    write_method(fields="noise: float = 0", recall=SHAKEN.format("self.noise"))
    write("own.yaml", own_task(settings={"mine": {"noise": 5}}))
    for seed in (0, 2):
        bench(f"run --method mine.py --task own.yaml --seed {seed} --set noise=0 {QUICK}")
    ((score, commands),) = pages(bench)
    assert repeated(bench, commands) == pytest.approx(score, abs=0.005)


@pytest.mark.parametrize(
    "edit", [{"sweep": {"crossfit": [0.25, 0.5, 0.75]}}, {"settings": {"mine": {"gone": 1}}}]
)
def test_there_is_none_once_the_task_asks_for_other_runs(bench, write, write_method, edit):
    write_method()
    write("own.yaml", own_task(sweep={"crossfit": [0.25, 0.5]}))
    bench(f"run --method mine.py --task own.yaml --seed 0 {QUICK}")
    assert [len(commands) for _, commands in pages(bench)] == [1]
    write("own.yaml", own_task(**{"sweep": {"crossfit": [0.25, 0.5]}} | edit))
    assert [commands for _, commands in pages(bench)] == [[]]


@pytest.fixture(scope="module")
def cheapest():
    """The published file of results that is quickest to repeat, of those that need no data."""
    tasks = [name for name in lookup.task_files() if lookup.bundled_task(name).family == "episodic"]
    seconds = Counter()
    for task in tasks:
        for record, files in RunStore(bundled("results")).results(task):
            seconds[files.path] += record.cost.cpu_seconds
    return min(seconds, key=seconds.get)


@pytest.fixture
def published(cheapest, bench, page):
    """That result, on its method's page."""
    folder = Path("some", cheapest.parent.name)
    folder.mkdir(parents=True)
    shutil.copy(cheapest, folder)
    bench("leaderboard --format html", BENCH_RESULTS="some")
    (path,) = Path("site").resolve().glob("episodic-*.html")
    page.goto(path.as_uri())
    return page.locator(".result", has_text="reproduced").first


def run_as_copied(bench, command, **environment):
    """Return the score of the command's runs, which have no published ones to draw on."""
    program, *arguments = shlex.split(command)
    assert program == "bench"
    bench("", *arguments, **environment)
    records = [record for record, _ in RunStore(Path("runs")).results()]
    metric = load_family("episodic").ranking(records[0]).score.metric
    return records, 100 * fmean(record.metrics[metric] for record in records)


def shown(result):
    return pytest.approx(float(result.locator(".score").inner_text().split("%")[0]), abs=0.005)


@pytest.mark.xdist_group("browser")
def test_a_published_command_runs_as_copied_without_an_engine(published, page, copy, bench):
    _, score = run_as_copied(bench, copy(published), BENCH_ENGINE="no-engine")
    assert score == shown(published)
    page.get_by_label("Repeat them in a container").check()
    refusal = bench(copy(published).removeprefix("bench"), "--force", BENCH_ENGINE="none", code=2)
    assert "drop --container" in " ".join(refusal.stderr.split())


@pytest.mark.xdist_group("containers")
def test_a_published_command_gives_the_pages_score_in_a_container(
    engine, published, page, copy, bench
):
    page.get_by_label("Repeat them in a container").check()
    records, score = run_as_copied(bench, copy(published))
    assert all(record.provenance.container for record in records)
    assert score == shown(published)
