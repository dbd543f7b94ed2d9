from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import consolibench
from consolibench.continual import scoring
from consolibench.continual.days import Examples
from consolibench.continual.handover import as_inputs
from consolibench.core.errors import UsageError
from consolibench.images.encoders import as_images
from consolibench.records.store import TRACES, RunStore


def stream(seed=0, **params):
    params = {f"task.{name}": value for name, value in {"budget": 4096, **params}.items()}
    return consolibench.given("split-digits", seed=seed, params=params)


def test_the_seed_orders_the_classes_and_a_day_has_its_own_alone():
    days = stream()
    assert sorted(days[-1][0].seen) == list(range(10))
    assert days[-1][0].seen != stream(seed=1)[-1][0].seen
    assert len({known.seed for known, _ in days}) == 1
    for index, (known, day) in enumerate(days):
        assert (day.index, day.days, day.budget, known.shape) == (index, 5, 4096, (1, 8, 8))
        assert known.seen[2 * index :] == day.classes
        assert {*day.labels.tolist()} == {*day.classes} >= {*day.validation[1].tolist()}
    # Of 1,297 examples, 64 validate, and 64 are held out from every method.
    assert sum(len(day.labels) for _, day in days) == 1169
    assert sum(len(day.validation[1]) for _, day in days) == 64


def test_in_the_domain_scenario_the_labels_repeat_over_the_same_examples():
    for (known, day), (_, original) in zip(stream(scenario="domain"), stream(), strict=True):
        assert (known.classes, known.seen, day.classes) == (2, (0, 1), (0, 1))
        assert torch.tensor(original.classes)[day.labels].equal(original.labels)


def test_cached_pixels_become_the_images_that_the_encoders_read():
    pixels = torch.randint(256, (3, 5, 4, 3), dtype=torch.uint8)
    assert as_inputs(pixels).equal(as_images(pixels))
    assert as_inputs(pixels).is_contiguous()


def test_days_may_be_uneven_and_there_may_be_no_budget():
    days = stream(days=3, budget=None)
    assert [(len(day.classes), day.budget) for _, day in days] == [(4, None), (3, None), (3, None)]


def test_the_order_may_be_listed_or_the_usual_one_and_the_first_day_may_be_larger():
    listed = (3, 1, 4, 0, 5, 9, 2, 6, 8, 7)
    days = stream(order=[listed], first_day=5, days=3)
    assert [day.classes for _, day in days] == [listed[:5], listed[5:8], listed[8:]]
    assert [day.earlier for _, day in days] == [(), listed[:5], listed[:8]]
    for seed in (0, 1):  # as iCaRL's successors print it
        assert stream(seed, order="usual")[-1][0].seen == (4, 2, 7, 6, 0, 3, 5, 8, 9, 1)


def test_rounds_deal_each_classes_examples_to_its_days_without_repeats():
    days, once = stream(days=2, rounds=3), stream(days=2)
    assert [(day.index, day.days) for _, day in days] == [(n, 6) for n in range(6)]
    assert days[2][1].earlier == days[2][0].seen == once[1][0].seen
    for first, (_, whole) in enumerate(once):
        parts = [day for _, day in days[first::2]]
        assert {day.classes for day in parts} == {whole.classes}
        dealt = torch.cat([day.inputs for day in parts])
        assert sorted(dealt.tolist()) == sorted(whole.inputs.tolist())
        counts = torch.stack([day.labels.bincount(minlength=10) for day in parts])
        assert (counts.amax(0) - counts.amin(0)).max() <= 1


def test_a_run_in_rounds_ends_as_one_round_does_and_is_drawn(run, bench):
    (twice,), (once,) = run("ncm", settings={"task.rounds": [2]}), run("ncm")
    assert twice.items == once.items
    first, second = twice.curves["day_0_accuracy"], twice.curves["day_1_accuracy"]
    assert (len(first), len(second), "day_2_accuracy" in twice.curves) == (4, 3, False)
    assert twice.metrics["forgetting"] == pytest.approx(max(first[:3]) - first[3])
    assert twice.metrics["backward_transfer"] == pytest.approx(first[3] - first[2])
    bench("plot --task split-digits --protocol quick --set task.rounds=2 --figure matrix")
    assert len(Path("figures/matrix.csv").read_text().splitlines()) == 1 + 4 + 3


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("--method ncm --set task.days=11", "10 classes cannot fill 11 days; set task.days from 1"),
        ("--method ncm --set task.days=3 --set task.scenario=domain", "task.days to 1 or 2 or 5"),
        (
            "--method ncm --set task.order=[0,1,1,12]",
            "has 12 and repeats 1 and lacks 2, 3, 4, 5, 6 and 3 more; list each class from 0 to 9",
        ),
        ("--method ncm --set task.order=[cat,dog]", "usual, or a list of the classes' numbers"),
        ("--method ncm --set task.first_day=7", "cannot have 7; set task.first_day from 1 to 6"),
        ("--method ncm --set task.first_day=4 --set task.scenario=domain", "task.first_day to 2"),
        ("--method ncm --set task.rounds=150", "fill 150 rounds; set task.rounds from 1 to 1"),
        ("--method ncm --set task.rounds=201", "set task.rounds from 1 to 200"),
        ("--method ncm --set task.budget=0", "greater than or equal to 1"),
        ("--method ncm --set task.latent=8", "only with task.inputs=traces"),
        ("--method online-tuned", "of the vision family, not of continual; try derpp, distil,"),
    ],
)
def test_what_cannot_run_is_refused_with_what_would_fit(bench, line, advice):
    assert advice in " ".join(bench(f"run --task split-digits {line}", code=2).stderr.split())


def test_answers_are_among_the_classes_seen_and_scored_by_day():
    labels, days = torch.tensor([0, 1, 2, 3]), torch.tensor([0, 0, 1, 1])
    asked = Examples(torch.zeros(4, 1), labels, days)
    first = torch.tensor([[0.3, 0.1, 0, 0.6], [0.1, 0.3, 0.6, 0]])  # classes to come are ignored
    second = torch.tensor([[0.2, 0.1, 0.7, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0.6, 0.4]])
    tests = [
        scoring.Test.of(first, asked[:2], [(0, 1)]),
        scoring.Test.of(second, asked, [(0, 1), (2, 3)]),
    ]
    scores = scoring.score(tests, tests[0], [90, 70], 1.5, 2.5)
    assert scores.metrics == {
        "test_accuracy": 0.5,
        "val_accuracy": 1,
        "average_accuracy": 0.75,
        "forgetting": 0.5,
        "backward_transfer": -0.5,
        "day_given_accuracy": 0.75,
        "memory_bytes": 90,
        "consolidation_seconds": 1.5,
        "recall_seconds": 2.5,
    }
    assert (scores.curves["day_0_accuracy"], scores.curves["day_1_accuracy"]) == ([1, 0.5], [0.5])


def test_the_score_is_that_of_the_saved_memory(run, write_means, workspace):
    (record,) = run(write_means(), save_traces=True)
    saved = load_file(RunStore(workspace.out).folder(record) / TRACES)
    right = saved["test_predictions"] == saved["test_labels"]
    assert record.items["test_accuracy"].unpack().tolist() == right.tolist()
    assert (len(right), saved["memory.m"].shape) == (200, (10, 64))
    assert record.metrics["test_accuracy"] == int(right.sum()) / 200


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("p = p[:, :2]", "it should return floats"),
        ("p = p.log()", "rows that sum to 1"),
        ("p = p * torch.nan", "NaN or infinity"),
    ],
)
def test_a_wrong_prediction_fails_with_the_cause(run, write_means, line, cause):
    assert cause in run(write_means(predict=line), days=1)[0].error


def test_an_answer_that_depends_on_its_batch_is_flagged(run, write_means):
    balanced = write_means("balanced", predict="p = p / p.mean(0); p = p / p.sum(1, keepdim=True)")
    noisy = write_means("noisy", predict="p = (p.log() + torch.randn_like(p)).softmax(-1)")
    assert [record.batch_dependent for record in run(balanced, noisy, days=1)] == [True, False]


def test_a_module_that_is_left_in_training_mode_is_scored_without_dropout(run, write_means):
    find = "self.dropout = torch.nn.Dropout()\nreturn memory.get('m')"
    method = write_means(find=find, predict="assert not self.dropout.training")
    assert run(method, days=1)[0].error is None


def test_a_reference_has_no_budget_and_is_scored_once_for_all(run, write_means, tmp_path):
    keep = f"open({str(tmp_path / 'nights')!r}, 'a').write('.')\nreturn {{'m': means}}"
    method = write_means(fields="role = 'reference'", keep=keep)
    (small,), (large,) = run(method, budget=100), run(method, budget=200)
    assert (small.metrics, small.metrics["memory_bytes"]) == (large.metrics, 2632)
    assert (tmp_path / "nights").read_text() == ".."
    assert large.cost.cpu_seconds >= large.metrics["consolidation_seconds"]


def test_a_users_own_traces_make_a_task(write, ask, workspace):
    labels = np.arange(400) % 4
    traces = 1000 * (np.eye(4, 6)[labels] + np.random.default_rng(0).normal(0, 0.1, (400, 6)))
    np.savez("mine.npz", traces=traces, labels=labels)
    task = write(
        "mine.yaml", "name: mine\nfamily: continual\ndata: {traces: mine.npz, standardise: false}"
    )
    with pytest.raises(
        UsageError, match=r"4 classes cannot fill 5 days; set task\.days from 1 to 4"
    ):
        consolibench.run("ncm", task, track=False)
    with pytest.raises(UsageError, match="lacks 3; list each class from 0 to 3 once"):
        consolibench.run("ncm", task, params={"task.days": 2, "task.order": [[2, 0, 1]]})
    params = {"task.days": 2, "task.budget": 2000, "steps": 20}
    params |= {"task.order": [[2, 0, 1, 3]], "task.first_day": 3, "task.rounds": 2}
    (record,) = consolibench.run("gdumb", task, seeds=1, params=params, track=False)
    assert record["metrics"]["test_accuracy"] == 1


def test_debugging_gives_the_numbers_of_a_run(run, write_means):
    assert run(write_means(), debug=True)[0].curves == run(write_means())[0].curves


def test_a_method_has_no_ablation_unless_it_declares_one(ask, write_means):
    methods = (write_means(), "finetune", "gdumb", "ncm", "slda", "joint")
    assert {r.declarations["ablation"] for r in ask(*methods, task="split-digits")} == {None}


def test_what_a_method_keeps_is_optional_checked_and_not_inherited(ask, write, write_means):
    heir = write(
        "heir.py",
        "from consolibench.baselines.continual.gdumb import GDumb\nclass Heir(GDumb): ...",
    )
    methods = write_means(), write_means("told", fields="keeps = 'summaries'"), heir
    found = [r.declarations["keeps"] for r in ask(*methods, task="split-digits")]
    assert found[::2] == [None, "summaries", None]  # each has two budgets
    with pytest.raises(UsageError, match="'examples', 'summaries', 'weights' or 'mix'"):
        ask(write_means("wrong", fields="keeps = 'means'"), task="split-digits")


def test_a_method_for_traces_alone_is_refused_on_pixels(ask, write_means):
    method = write_means(fields="inputs = 'traces'")
    with pytest.raises(UsageError, match="takes only traces, and the task gives pixels"):
        ask(method, task="split-digits")
    assert ask(method, task="split-cifar10")
    assert ask(method, task="split-cifar100")


@pytest.mark.slow
def test_a_method_for_traces_alone_is_checked_on_traces(bench, write):
    text = """\
        from dataclasses import dataclass
        import torch
        from consolibench.continual import ContinualMethod

        @dataclass
        class Flat(ContinualMethod):
            inputs = "traces"

            def consolidate(self, memory, day):
                rows, latent = day.inputs.shape
                return {}

            def recall(self, memory):
                pass

            def predict(self, inputs):
                return torch.ones(len(inputs), 10) / 10
    """
    bench("check", write("flat.py", text))
