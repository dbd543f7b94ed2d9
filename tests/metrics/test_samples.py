"""Test items that share a document."""

from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import ValidationError

from consolibench.metrics.intervals import mean_interval
from consolibench.metrics.ranks import surely_above
from consolibench.metrics.samples import Sample
from consolibench.records.entries import Entry
from consolibench.records.record import Items


def sample(scores, documents=()):
    """Two seeds that give the same scores."""
    scores = np.asarray(scores, float)
    fields = {"metrics": {"m": scores.mean()}, "items": {"m": Items.pack(scores, documents)}}
    records = tuple(SimpleNamespace(seed=seed, diagnostics={}, **fields) for seed in (0, 1))
    return Sample.of(Entry("a method", {}, records, ()), "m")


def test_documents_of_equal_size_give_the_interval_of_their_means():
    ours, zeros = sample([1, 4, 3, 6, 0, 1], "ababcc"), sample([0] * 6)
    expected = pytest.approx(tuple(mean_interval([2, 5, 0.5])))
    assert tuple(ours.minus(zeros)) == expected  # though only one side states the documents
    assert zeros.minus(ours).margin == ours.minus(zeros).margin


def test_the_mean_stays_a_mean_over_items():
    assert sample([1, 1, 1, 0], "aaab").minus(sample([0] * 4, "aaab")).mean == 0.75


def test_the_questions_on_a_single_document_count_one_by_one():
    zeros = sample([0] * 3)
    assert sample([1, 0, 1], "aaa").minus(zeros) == sample([1, 0, 1]).minus(zeros)


def test_ranks_and_means_over_budgets_and_tasks_count_documents_too():
    scores, documents = [1] * 40 + [0] * 20, np.repeat([0, 1, 2], 20).tolist()
    zeros = sample([0] * 60)
    assert surely_above([sample(scores), zeros]).any()
    grouped = sample(scores, documents)
    assert not surely_above([grouped, zeros]).any()
    margin = grouped.minus(zeros).margin
    assert Sample.mean_over_values([grouped] * 2).minus(zeros).margin == pytest.approx(margin)
    assert len(Sample.mean_over_tasks([grouped] * 2).by_item(grouped.seeds)) == 6


def test_the_interval_covers_the_truth_where_one_by_question_does_not():
    """Twelve documents of 4 to 40 questions, half of whose variance is the document's."""
    random, trials, covered = np.random.default_rng(0), 1000, np.zeros(2)
    for _ in range(trials):
        documents = np.repeat(np.arange(12), random.integers(4, 41, 12))
        scores = random.normal(size=12)[documents] + random.normal(size=len(documents))
        zeros = sample(0 * scores)
        found = [sample(scores, groups).minus(zeros) for groups in (documents.tolist(), ())]
        covered += [abs(mean) <= margin for mean, margin in found]
    by_document, by_question = covered / trials
    assert 0.93 < by_document < 0.97
    assert by_question < 0.6


def test_a_record_states_groups_only_if_some_items_share_one():
    right = np.array([True, False, True])
    assert Items.pack(right, "abc").model_dump() == {"count": 3, "bits": "oA==", "floats": None}
    grouped = Items.pack(right, "aab")
    assert Items.model_validate_json(grouped.model_dump_json()).groups == ((0, 2), (1, 1))
    with pytest.raises(ValidationError, match="do not cover"):
        Items.pack(right, "aa")


def test_a_sweep_whose_values_differ_in_their_items_keeps_the_items_in_its_interval():
    scores = [[1, 0, 0, 1] * 50, [1, 0, 0, 1] * 45]
    ours = Sample.mean_over_values([sample(each) for each in scores])
    zeros = Sample.mean_over_values([sample([0] * len(each)) for each in scores])
    margins = [mean_interval(each).margin for each in scores]
    assert ours.minus(zeros).margin == pytest.approx(np.mean(margins), rel=0.01)
