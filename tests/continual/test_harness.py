import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import consolibench
from consolibench.continual import scoring
from consolibench.continual.days import Examples
from consolibench.core.errors import UsageError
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


def test_days_may_be_uneven_and_there_may_be_no_budget():
    days = stream(days=3, budget=None)
    assert [(len(day.classes), day.budget) for _, day in days] == [(4, None), (3, None), (3, None)]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("--method ncm --set task.days=11", "10 classes cannot fill 11 days; set task.days from 1"),
        ("--method ncm --set task.days=3 --set task.scenario=domain", "task.days to 1 or 2 or 5"),
        ("--method ncm --set task.budget=0", "greater than or equal to 1"),
        ("--method ncm --set task.latent=8", "only with task.inputs=traces"),
        ("--method online-tuned", "of the vision family, not of continual; try derpp, er,"),
    ],
)
def test_what_cannot_run_is_refused_with_what_would_fit(bench, line, advice):
    assert advice in bench(f"run --task split-digits {line}", code=2).stderr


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
    params = {"task.days": 2, "task.budget": 2000, "steps": 20}
    (record,) = consolibench.run("gdumb", task, seeds=1, params=params, track=False)
    assert record["metrics"]["test_accuracy"] == 1


def test_debugging_gives_the_numbers_of_a_run(run, write_means):
    assert run(write_means(), debug=True)[0].curves == run(write_means())[0].curves


def test_a_method_has_no_ablation_unless_it_declares_one(ask, write_means):
    methods = (write_means(), "finetune", "gdumb", "ncm", "slda", "joint")
    assert {r.declarations["ablation"] for r in ask(*methods, task="split-digits")} == {None}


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
