"""The records under results/ are those that the present code gives."""

import gzip
import logging
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import consolibench
from consolibench.board.claims import Evidence, evaluate_claims
from consolibench.board.render import paper_figures
from consolibench.board.select import why_outdated
from consolibench.catalogue import lookup
from consolibench.catalogue.requests import under_protocol
from consolibench.core.hashing import digest
from consolibench.episodic.family import FAMILY as EPISODIC
from consolibench.family.registry import load_family
from consolibench.records.entries import entry_key
from consolibench.records.record import run_id
from consolibench.records.store import RunStore

pytestmark = pytest.mark.xdist_group("published")

RESULTS = Path(__file__).parents[1] / "results"


def lines_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return file.readlines()


@pytest.fixture(scope="module")
def published():
    records = [record for record, _ in RunStore(RESULTS).results()]
    assert len(records) == sum(len(lines_of(path)) for path in RESULTS.glob("*/*.jsonl*")) > 0
    assert not any(map(why_outdated, records))
    return records


def test_each_is_of_the_present_method_and_task_and_was_scored_in_a_container(published):
    entries = defaultdict(list)
    for record in published:
        entries[entry_key(record)].append(record)
    for records in entries.values():
        first = records[0]
        task = under_protocol(lookup.bundled_task(first.task), "standard")
        source = lookup.find_method(first.method, first.family).code.source
        assert first.provenance.method_code == source.code_hash, (first.task, first.method)
        assert first.provenance.task_definition == digest(task.definition("standard")), first.task
        assert (first.protocol, first.provenance.data_differs) == ("standard", False)
        assert first.task not in load_family(first.family).demonstration_tasks
        assert all(record.provenance.container for record in records)
        seeds = task.protocol("standard").seeds
        if first.task.startswith("ring") and first.method in EPISODIC.ranking(first).plain_learners:
            seeds *= 2  # the development worlds choose the control
        assert sorted(r.seed for r in records) == list(range(seeds))


def test_they_are_packed_and_within_30_megabytes():
    files = [path for path in RESULTS.glob("[!_.]*/**/*") if path.is_file()]
    assert [path for path in files if not path.name.endswith((".jsonl", ".jsonl.gz"))] == []
    assert sum(path.stat().st_size for path in files) <= 30e6


def test_no_record_or_page_says_where_the_clone_is():
    clone = RESULTS.parent
    files = [*RESULTS.glob("*/*.jsonl*"), *clone.glob("*.md"), *clone.glob("docs/*.md")]
    folders = re.compile(rf"{re.escape(str(clone))}/(tasks|baselines|submissions)")
    assert [file.name for file in files if any(map(folders.search, lines_of(file)))] == []


def test_the_language_refiners_row_cannot_go_to_an_untrained_setting(published):
    refiners = [r for r in published if (r.family, r.method) == ("language", "refiner")]
    assert {record.params["trained"] for record in refiners} == {True}


def test_they_define_every_effect_that_they_have_the_runs_for(monkeypatch, workspace, caplog):
    monkeypatch.setenv("BENCH_RESULTS", str(RESULTS))
    with caplog.at_level(logging.WARNING):
        results = evaluate_claims(Evidence.gather("standard", workspace))
    assert caplog.messages == []
    tests = [test for j in results for test in (j.as_claimed, j.controlled) if test]
    measured = [f for test in tests for f in test.effects if f.verdict != "not run"]
    assert measured
    assert all(finding.estimate.margin is not None for finding in measured)


def test_the_dots_of_compression_have_the_correlation_that_the_claim_states(monkeypatch, workspace):
    monkeypatch.setenv("BENCH_RESULTS", str(RESULTS))
    evidence = Evidence.gather("standard", workspace)
    family, figure = paper_figures.find_figure("vision-correlation")
    tables = paper_figures.tables_of(figure, evidence)
    ((_, drawing),) = paper_figures.drawings(family, figure, tables)
    dots = drawing.figure.axes[1].collections  # CIFAR-10's accuracy under shift
    drawn = np.corrcoef(np.concatenate([each.get_offsets() for each in dots]).T)[0, 1]

    (claim,) = (c for c in evaluate_claims(evidence, [family]) if c.number in figure.claims)
    effects = [e for e in claim.as_claimed.effects if "shift_accuracy" in e.effect.what]
    assert drawn == pytest.approx(next(e.estimate.mean for e in effects if e.task == "cifar10"))


@pytest.mark.parametrize(
    ("method", "task", "metric", "seeds"),
    [
        ("logistic", "ring-hard", "holdout_accuracy", 30),
        pytest.param("online", "cifar10", "test_accuracy", 1, marks=pytest.mark.slow),
    ],
)
def test_a_cheap_one_repeats(published, request, method, task, metric, seeds):
    data = request.getfixturevalue("real_data") if task == "cifar10" else None
    again = consolibench.run(method, task, seeds=seeds, data_dir=data, track=False)
    scores = {run_id(record): record.metrics[metric] for record in published if record.task == task}
    for record in again:  # another processor rounds otherwise, and training is chaotic
        assert record["metrics"][metric] == pytest.approx(scores[record["id"]], abs=0.005)
