import pytest
import torch

from consolibench.core.errors import UsageError
from consolibench.episodic.worlds import build_world


@pytest.fixture
def world(ask):
    def world(task, **params):
        sweep = {f"task.{name}": [value] for name, value in params.items()}
        return build_world(ask("em", task=task, sweep=sweep)[0].task, [0, 1])

    return world


def test_the_papers_example_sequence(world):
    compositional = world("compositional")
    tokens = compositional.tokens(torch.tensor([0b110] * 2), torch.tensor([[[0, 1, 0]]] * 2))
    for seed in range(2):
        start, cue, *states = tokens[seed, 0]
        assert (start.sum(), cue.tolist()) == (0, [1, 1] + [0] * 19)
        units = compositional.units[seed].flatten()  # of the paper's states 1 to 18
        numbered = [(state[units].nonzero().flatten() + 1).tolist() for state in states]
        assert numbered == [[1, 4, 5], [7, 10, 12], [13, 16, 17]]
    assert not torch.equal(tokens[0], tokens[1])


def test_a_wrong_cue_bit_costs_one_chain_and_a_tie_half(world):
    compositional, starts = world("compositional"), torch.zeros(2, 1, 3, dtype=torch.long)
    probe = next(compositional.probes())
    neighbour = compositional.tokens(torch.tensor([0b010] * 2), starts)[:, :, 1:4]
    for predictions, score in ((probe.y, 1), (neighbour, 2 / 3), (0 * probe.y, 0.5)):
        assert compositional.accuracy(probe, predictions).flatten().tolist() == pytest.approx(
            [score] * 2
        )


@pytest.mark.parametrize(
    ("task", "params", "trained", "tasks"),
    [
        ("ring", {}, [1, 3, 5, 7, 9, 11], 12),
        ("ring", {"angles": "6"}, [1, 3, 5], 6),
        ("compositional", {}, [1, 2, 3, 4, 5, 6, 7], 8),
        ("compositional", {"dimensions": "4"}, list(range(1, 16)), 16),
        ("compositional", {"holdout": "[001,110]"}, [0, 2, 3, 4, 5, 7], 8),
    ],
)
def test_training_never_meets_a_holdout_task_and_the_test_meets_all(
    world, task, params, trained, tasks
):
    for test, expected in ((False, trained), (True, list(range(tasks)))):
        order = torch.stack([b.task for b in world(task, **params).epoch("e", 3, test=test)], 1)
        assert order.sort().values.tolist() == [expected] * 2


def test_ring_inputs_are_clusters_and_ring_hards_reach_the_boundary(world):
    for name, norm, spread in (("ring", 1, 0.3), ("ring-hard", (2 / torch.pi) ** 0.5, 1)):
        ring = world(name)
        blocks = [
            ring.block(torch.tensor([k, k]), 2000, ring.streams("x"), test=True) for k in (0, 3)
        ]
        first, quarter_on = ((block.x * block.y)[:, 0].mean(1) for block in blocks)
        assert first.norm(dim=1).tolist() == pytest.approx([norm] * 2, abs=0.06)
        torch.testing.assert_close(
            quarter_on, first.flip(1) * torch.tensor([-1, 1]), atol=0.1, rtol=0
        )
        assert (blocks[0].x[0, 0] @ quarter_on[0] / norm).std() == pytest.approx(spread, rel=0.1)
        assert not torch.allclose(first[0], first[1], atol=0.1)
        assert blocks[0].feedback == 10


def test_the_wide_ring_lies_in_a_plane_of_each_seeds_own_among_inputs_that_hide_it(world):
    ring = world("ring-wide")
    normals = torch.stack([ring.normal(torch.tensor([k, k])) for k in range(12)], 1)
    assert normals.shape == (2, 12, ring.setting((0, 1)).inputs) == (2, 12, 32)
    turns = torch.arange(12) * torch.pi / 6
    for own in normals:  # so they have unit length, and are 30° apart in one plane
        torch.testing.assert_close(own @ own.T, (turns[:, None] - turns).cos())
    assert (normals[0] @ normals[1].T).abs().max() < 0.6
    assert normals.abs().max() < 0.7  # the plane is along no input

    block = ring.block(torch.tensor([4, 7]), 2000, ring.streams("x"), test=True)
    x, y = block.x[:, 0], block.y[:, 0]
    assert torch.equal(y, (x @ normals[[0, 1], [4, 7], :, None]).sign())
    torch.testing.assert_close(x[0].T.cov(), torch.eye(32), atol=0.12, rtol=0)


def test_the_wide_ring_at_a_width_of_two_is_the_hard_ring(world):
    wide, hard = (
        next(ring.epoch("e", 5, test=True))
        for ring in (world("ring-wide", width="2"), world("ring-hard"))
    )
    assert torch.equal(wide.x, hard.x)
    assert torch.equal(wide.y, hard.y)


@pytest.mark.parametrize(
    ("task", "params", "message"),
    [
        ("ring-wide", {"width": "1"}, "greater than or equal to 2"),
        ("ring", {"angles": "7"}, "multiple of 2"),
        ("ring", {"dimensions": "4"}, "task.angles"),
        ("compositional", {"holdout": "0000"}, "should be 3 bits"),
        ("compositional", {"dimensions": "2", "holdout": "[00,01,10,11]"}, "at least one trained"),
    ],
)
def test_a_size_that_does_not_fit_is_refused(world, task, params, message):
    with pytest.raises(UsageError, match=message):
        world(task, **params)
