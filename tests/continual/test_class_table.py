import pytest
import torch

from consolibench.continual import CannotFitError, ClassTable, Stream, memory_size


def nights(budget, days, rows):
    """Yield the table and the size after each day, on which some classes have two examples."""
    stream, memory = Stream((1,), len(rows), (), 0, budget), {}
    for classes in days:
        today = {k: [rows[k], rows[k, :6].view(2, 3)] for k in classes}
        memory = ClassTable(stream, memory).fill(today, torch.tensor(classes).repeat(2))
        yield ClassTable(stream, memory), memory_size(memory)


@pytest.fixture
def rows():
    return torch.randn(10, 1000, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("budget", [2500, 5000, 7500])
def test_uneven_days_fill_the_budget_and_every_class_is_as_fine_as_its_bytes_allow(budget, rows):
    *_, (table, size) = nights(budget, [[7], [0, 1, 2, 3, 4], [9, 8], [5, 6]], rows)
    assert 0.98 * budget < size <= budget
    errors = torch.stack([(table[k][0] - rows[k]).square().mean() for k in range(10)])
    least = 2 ** (-2 * 8 * budget / rows.numel())  # Shannon's bound for a Gaussian
    assert errors.max() < 4 * least


def test_a_class_is_rounded_only_when_it_comes_and_its_examples_are_counted(rows):
    (first, _), _, (last, _) = nights(4000, [[0, 1], [2, 3], [1]], rows)
    assert last[0][0].equal(first[0][0])
    assert last.counts == {0: 2, 1: 4, 2: 2, 3: 2}
    assert (last[1][1].shape, last.get(4)) == ((2, 3), None)


def test_without_a_budget_it_is_exact_and_with_too_little_it_declines(rows):
    ((table, _),) = nights(None, [[3]], rows)
    assert torch.allclose(table[3][0], rows[3], atol=1e-6)
    with pytest.raises(CannotFitError):
        list(nights(100, [[3]], rows))
