import pytest

import consolibench


@pytest.fixture
def part(invent):
    def part(method, latent, *seeds, **fields):
        sweep = {"task_params": {"latent": latent}, "task_sweep": {"latent": [8, 16]}}
        return invent(method, *seeds, **sweep, provenance={"model": str(latent)}, **fields)

    return part


def test_a_score_is_the_mean_over_the_sweep_on_the_seeds_that_have_all_of_it(part):
    part("dropout", 8, [1, 1], [1, 0], [0, 0])
    part("dropout", 16, [1, 0], [1, 0])
    part("online", 8, [0, 0], [0, 0])
    part("online", 16, [1, 0], [0, 0])
    dropout, _ = consolibench.leaderboard()
    assert (dropout["seeds"], dropout["score"]["mean"]) == (2, 5 / 8)
    assert {size: part["mean"] for size, part in dropout["parts"].items()} == {"8": 0.75, "16": 0.5}
    assert dropout["vs_ablation"]["mean"] == 0.5


def test_an_entry_that_lacks_a_part_has_no_score_and_gets_the_command(part, bench):
    part("dropout", 16, [1, 1], params={"p": 0.2})
    part("online", 8, [0, 0])
    part("online", 16, [0, 0])
    _, last = consolibench.leaderboard()
    assert (last["method"], last["score"], last["lacks"]) == ("dropout", None, [8])
    command = "bench run --method dropout --task mnist --set p=0.2 --set task.latent=8"
    assert f"dropout p=0.2 lacks latent 8: {command}\n" in bench("leaderboard").stdout


def test_validation_chooses_a_setting_at_each_value(part, bench):
    for p, vals, right in ((0.2, (0.9, 0.1), [1, 0]), (0.8, (0.5, 0.6), [0, 0])):
        for latent, val in zip((8, 16), vals, strict=True):
            part("dropout", latent, right, val=val, params={"p": p})
    (row,) = consolibench.leaderboard()
    assert (row["label"], row["score"]["mean"]) == ("dropout p=0.2/0.8", 0.25)
    assert [at["chosen"] for at in row["at"].values()] == ["p=0.2", "p=0.8"]
    assert "p" not in row["params"]
    shown = " ".join(bench("leaderboard").stdout.split())
    assert "chooses for dropout p=0.2/0.8: p=0.2 at 8; p=0.8 at 16." in shown


def test_any_swept_value_can_be_ranked_by_itself(part):
    part("dropout", 16, [1, 1])
    part("online", 8, [1, 1])
    part("online", 16, [0, 1])
    rows = consolibench.leaderboard("mnist", params={"task.latent": 16})
    assert [(row["table"], row["score"]["mean"]) for row in rows] == [
        ("mnist latent=16, standard", 1),
        ("mnist latent=16, standard", 0.5),
    ]
    assert (rows[0]["task_params"], rows[0]["vs_ablation"]["mean"]) == ({"latent": 16}, 0.5)


def test_a_seed_that_lacks_a_part_gets_the_command(part, bench):
    part("online", 8, [1], [1])
    part("online", 16, [1])
    command = "bench run --method online --task mnist --seeds 2"
    assert f"online has only part of seed 1: {command}\n" in bench("leaderboard").stdout


def test_a_part_that_was_run_with_two_encoders_counts_once(part, invent):
    sweep = {"task_params": {"latent": 8}, "task_sweep": {"latent": [8, 16]}}
    invent("online", [1, 1], **sweep, provenance={"model": "earlier"})
    part("online", 8, [0, 0])
    part("online", 16, [1, 0])
    assert [row["score"]["mean"] for row in consolibench.leaderboard()] == [0.25]
