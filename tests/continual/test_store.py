from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from consolibench.continual import Store, Stream, balanced_order, memory_size

SHAPES = st.sampled_from([(6,), (1, 3, 2)])


def stream(shape, budget=None):
    return Stream(shape, classes=4, seen=(0, 1, 2, 3), seed=0, budget=budget)


def rows_by_day(known, sizes, **options):
    """Store days of these sizes, all with the labels 0 and 1. Count the rows by label and day."""
    memory = {}
    for day, size in enumerate(sizes):
        inputs, labels = torch.full((size, 1), float(day)), torch.arange(size) % 2
        memory = Store(known, memory, 32).fill(inputs, labels, **options)
    store = Store(known, memory)
    cells = store.labels * len(sizes) + store.inputs.flatten().long()
    return cells.bincount(minlength=2 * len(sizes)).view(2, -1)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_every_start_of_a_balanced_order_is_balanced():
    labels = torch.tensor([0] * 50 + [1] * 3 + [2] * 20)
    order = balanced_order(labels)
    assert sorted(order.tolist()) == list(range(73))
    assert labels[order[:9]].bincount().tolist() == [3, 3, 3]
    assert labels[order[:23]].bincount().tolist() == [10, 3, 10]
    assert not order.equal(balanced_order(labels))


@pytest.mark.parametrize(("shape", "resolution"), [((1, 8, 8), 4), ((12,), None), ((12,), 5)])
def test_a_store_fills_its_budget_evenly_and_keeps_examples_with_their_labels(shape, resolution):
    known, memory, centres = stream(shape, 2000), {}, torch.rand(4, *shape)
    for today in ([0, 1], [2, 3]):
        labels = torch.tensor(today).repeat(500)
        inputs = centres[labels] + 0.05 * torch.randn(1000, *shape)
        memory = Store(known, memory, 6, resolution).fill(inputs, labels, {"w": torch.zeros(50)})
    store = Store(known, memory, 6, resolution)
    assert 1950 < memory_size(memory) <= 2000
    assert store.labels.bincount().max() - store.labels.bincount().min() <= 1
    distances = torch.cdist(store.inputs.flatten(1), store.at_resolution(centres).flatten(1))
    assert distances.argmin(1).eq(store.labels).float().mean() > 0.95


def test_a_stored_example_stays_as_it_is_when_other_kinds_of_example_come():
    known, dark, bright = stream((1, 4, 4)), torch.rand(99, 1, 4, 4) / 2, torch.rand(99, 1, 4, 4)
    first = Store(known, Store(known, {}, 2).fill(dark, torch.zeros(99).long()), 2)
    second = Store(known, first.fill(bright, torch.ones(99).long()), 2)
    assert second.inputs[:99].unique(dim=0).equal(first.inputs.unique(dim=0))
    assert second.inputs[99:].unique(dim=0).equal(first.as_stored(bright).unique(dim=0))


@given(st.lists(st.integers(200, 900), min_size=2, max_size=6), st.integers(400, 900))
def test_where_labels_repeat_each_day_has_an_equal_share_whatever_its_size(sizes, budget):
    counts = rows_by_day(stream((1,), budget), sizes)
    assert counts.max() - counts.min() <= 1


def test_a_short_day_is_kept_whole_and_the_others_share_the_rest():
    counts = rows_by_day(stream((1,)), [100, 4, 100], per_class=30)
    assert counts.tolist() == [[14, 2, 14]] * 2


def test_with_more_days_than_rows_no_day_is_favoured():
    streams = (replace(stream((1,)), seed=seed) for seed in range(60))
    counts = sum(rows_by_day(known, [2] * 6, per_class=2)[0] for known in streams)
    assert 10 < counts.min() <= counts.max() < 30  # 20 each, with a deviation of 3.7


@given(
    SHAPES,
    st.integers(2, 8),
    st.lists(st.tuples(st.sampled_from([-5, 0, 5]), st.sampled_from([1, 4])), max_size=3),
)
def test_every_day_keeps_its_own_range(shape, bits, later_days):
    known, memory, days = stream(shape), {}, []
    for label, (mean, deviation) in enumerate([(0, 1), *later_days]):
        days.append(mean + deviation * torch.randn(200, *shape))
        memory = Store(known, memory, bits).fill(days[-1], torch.full([200], label))
    store = Store(known, memory)
    for label, inputs in enumerate(days):
        found = store.inputs[store.labels == label]
        assert abs(found.mean() - inputs.mean()) < 0.25 * inputs.std()
        assert 0.7 < found.std() / inputs.std() < 1.3


def test_one_column_that_moves_is_not_clipped():
    known, inputs = stream((100,)), torch.randn(600, 100)
    inputs[300:, 7] += 5
    memory = Store(known, {}, 2).fill(inputs[:300], torch.zeros(300).long())
    store = Store(known, Store(known, memory, 2).fill(inputs[300:], torch.ones(300).long()))
    assert store.inputs[300:, 7].mean() == pytest.approx(5, abs=0.2)


@given(SHAPES, st.integers(1, 8), st.sampled_from([None, 2]), st.sampled_from([0, 10]))
def test_packing_old_rows_with_new_ones_keeps_the_old_and_the_order(shape, bits, side, shift):
    known, new = stream(shape), torch.randn(50, *shape) + shift
    memory = Store(known, {}, bits, side).fill(torch.randn(50, *shape), torch.arange(50) % 4)
    store = Store(known, memory, bits, side)
    inputs = torch.cat([store.inputs, store.as_stored(new)])
    labels = torch.cat([store.labels, torch.randint(4, [50])])
    again, order = Store(known, store.pack(inputs, labels)), labels.argsort(stable=True)
    assert again.labels.equal(labels[order])
    assert torch.allclose(again.inputs, inputs[order], atol=1e-4)


def test_days_of_one_range_share_their_levels():
    known, memory = stream((1, 4, 4)), {}
    for label in range(4):
        memory = Store(known, memory, 2).fill(torch.rand(99, 1, 4, 4), torch.full([99], label))
    assert len(Store(known, memory).inputs.unique()) == 4
