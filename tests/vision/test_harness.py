"""The harness, with small methods that try its guarantees."""

import copy
import json
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch
from safetensors.torch import load

from consolibench.core.errors import MethodError
from consolibench.core.workspace import Workspace
from consolibench.execution.learners.local import LocalLearner
from consolibench.execution.runner import execute
from consolibench.family.registry import load_family
from consolibench.records.store import HISTORY, TRACES
from consolibench.vision import harness, recall
from consolibench.vision.reference import load_seed_data


@pytest.fixture(scope="module")
def setup(ask, tmp_path_factory):
    workspace = Workspace.locate(tmp_path_factory.mktemp("runs"))
    requests = ask("online", protocol="standard")
    execute(requests, workspace, track=False)  # fills the cache
    return load_family("vision").plan(requests[0], workspace)[0].setup


@pytest.fixture
def attempt(setup, ask, write_method, monkeypatch):
    """Scores a method written on the spot, in several batches, and returns it with its outcome."""
    monkeypatch.setattr(recall, "BATCH", 700)

    def attempt(changes=None, **lines):
        learner = LocalLearner(ask(write_method(**lines))[0].method.code, {})
        return harness.run(replace(setup, **changes or {}), learner)[0], learner._method

    return attempt


def test_scores_agree_with_a_direct_computation(attempt, setup):
    outcome, method = attempt()
    seed_data = load_seed_data(setup.data)

    def accuracy(data):
        return (method.readout(data.traces).argmax(-1) == data.labels).double().mean().item()

    metrics, test = outcome.scores.metrics, seed_data.test
    assert metrics["test_accuracy"] == pytest.approx(accuracy(test))
    assert metrics["val_accuracy"] == pytest.approx(
        accuracy(seed_data.rows(seed_data.partition.held_out))
    )
    assert metrics["shift_accuracy"] == pytest.approx(accuracy(seed_data.shifted))
    assert metrics["gap"] == pytest.approx(accuracy(seed_data.rows(seed_data.a)) - accuracy(test))
    assert metrics["gap_seen"] == metrics["gap"]
    loss = torch.nn.functional.cross_entropy(method.readout(test.traces), test.labels)
    assert metrics["test_loss"] == pytest.approx(loss.item(), rel=1e-5)
    right = method.readout(test.traces).argmax(-1) == test.labels
    assert outcome.scores.items["test_accuracy"].unpack().tolist() == right.tolist()
    seen = attempt({"all_labels": True})[0].scores.metrics["gap_seen"]
    assert seen == pytest.approx(
        accuracy(seed_data.rows(seed_data.partition.pool)) - accuracy(test)
    )


def test_a_method_is_given_no_test_or_held_out_trace_and_only_the_labels_it_declared(
    attempt, setup
):
    memory, seed_data = attempt(fit="self.memory = memory")[1].memory, load_seed_data(setup.data)
    given = [memory.a.traces, memory.b_traces, memory.labelled.traces, memory.validation.traces]
    secret = torch.cat([seed_data.test.traces, seed_data.rows(seed_data.partition.held_out).traces])
    assert not {*map(tuple, torch.cat(given).tolist())} & {*map(tuple, secret.tolist())}
    assert memory.b_labels is None
    assert torch.equal(memory.labelled.labels, memory.a.labels)
    with pytest.raises(MethodError, match='declare `labels = "all"`'):
        attempt(fit="memory.b")


def test_spoiling_its_memory_changes_no_score(attempt):
    fit = "memory.a.labels.zero_(), memory.validation.traces.zero_()\n"
    fit += "[weight.zero_() for weight in memory.decoder.parameters()]"
    spoiled, _ = attempt(fit=fit, recall="traces, old = traces.clone(), traces\nold.zero_()")
    assert spoiled.scores == attempt()[0].scores


def test_nothing_is_remembered_from_one_batch_to_the_next(attempt):
    _, method = attempt(fit="self.seen = []", recall="assert not self.seen\nself.seen.append(1)")
    assert method.seen == []


def test_the_splits_are_shuffled_together(attempt, setup):
    attempt(recall="Path('first').exists() or torch.save(traces, 'first')")
    test = {*map(tuple, load_seed_data(setup.data).test.traces.tolist())}
    share = sum(tuple(row) in test for row in torch.load("first").tolist()) / 700
    assert share == pytest.approx(500 / (1297 + 500 + 500), abs=0.06)


def test_shrinking_the_traces_shows_at_its_step_and_only_where_it_should(attempt, setup):
    outcome, _ = attempt(
        {"save_traces": True}, recall="return Recall([traces, traces / 10], [p, p])"
    )
    curves = copy.deepcopy(outcome.scores.curves)
    assert curves.pop("trace_norm")[1] == pytest.approx(outcome.scores.curves["trace_norm"][0] / 10)
    for name, sign in {"mi_input": -1, "mi_input_spectral": -1, "reconstruction_error": 1}.items():
        before, after = curves.pop(name)
        assert sign * (after - before) > before / 2
    assert all(after == pytest.approx(before, abs=1e-4) for before, after in curves.values())
    saved, seed_data = load(outcome.artefacts[TRACES]), load_seed_data(setup.data)
    assert torch.equal(saved["test"][1], seed_data.test.traces / 10)
    assert torch.equal(saved["b"][0], seed_data.train.traces[saved["b_rows"]])


def test_the_saved_predictions_give_the_accuracy_by_class_as_the_manual_says(attempt, setup):
    recall = "return Recall([traces] * 2, [p.roll(1, -1), p])"
    outcome, method = attempt({"save_traces": True}, recall=recall)
    saved, metrics = load(outcome.artefacts[TRACES]), outcome.scores.metrics
    right = {}
    for split in ("a", "b", "val", "test"):
        predicted = method.readout(saved[split][0]).argmax(-1)
        assert saved[f"{split}_predictions"].equal(torch.stack([(predicted + 1) % 10, predicted]))
        right[split] = predicted == saved[f"{split}_labels"]
    for split in ("val", "test"):
        assert right[split].double().mean() == pytest.approx(metrics[f"{split}_accuracy"])

    page = (Path(__file__).parents[2] / "docs/vision.md").read_text()
    example = page.partition("## Traces and predictions")[2].split("```")[1].removeprefix("python")
    Path(TRACES).write_bytes(outcome.artefacts[TRACES])
    exec(example, found := {"safetensors": safetensors, "path": TRACES})
    labels = load_seed_data(setup.data).test.labels
    expected = [right["test"][labels == label].numpy().mean() for label in range(10)]
    assert found["by_class"].tolist() == pytest.approx(expected)


IN_TRAINING_MODE = "scored_in_training_mode = True"


@pytest.mark.parametrize(
    ("keep", "use"),
    [
        ("self.drop = drop", "self.drop"),
        ("self.parts = {'all': [drop]}", "self.parts['all'][0]"),
        ("self.parts = torch.nn.Module(); self.parts.plain = (drop,)", "self.parts.plain[0]"),
        ("self.drop = lambda traces: drop(traces)", "self.drop"),
        ("type(self).drop = drop", "self.drop"),
        ("globals()['DROP'] = drop", "DROP"),
    ],
)
def test_a_module_left_in_training_mode_is_scored_in_evaluation_mode(attempt, keep, use):
    def accuracy(**lines):
        return attempt(**lines)[0].scores.metrics["test_accuracy"]

    lines = {
        "fit": f"drop = torch.nn.Dropout(0.8); {keep}",
        "recall": f"p = self.readout({use}(traces)).softmax(-1)",
    }
    assert accuracy(**lines) == accuracy()
    assert accuracy(**lines, fields=IN_TRAINING_MODE) < accuracy() - 0.2


BATCH_NORM = "self.norm = torch.nn.Sequential(torch.nn.BatchNorm1d(32), torch.nn.Dropout({}))"
NORMED = "p = self.readout(self.norm(traces)).softmax(-1)"
PROPAGATE = "p = p[torch.cdist(traces, traces).topk({}, largest=False).indices].mean(1)"
NEAR = "p = (torch.cdist(traces, traces) < self.radius).float() @ p; p /= p.sum(1, keepdim=True)"
UNSEEDED = "noise = torch.randn({}, generator=torch.Generator().manual_seed(time.time_ns()))\n"
NOISY = "p = self.readout(traces + noise).softmax(-1)"


@pytest.mark.parametrize(
    "lines",
    [
        {"recall": "p = self.readout(traces - traces.mean(0)).softmax(-1)"},
        {"recall": "p = self.readout(traces / traces.std(0)).softmax(-1)"},
        {"fields": IN_TRAINING_MODE, "fit": BATCH_NORM.format(0), "recall": NORMED},
        {"fields": IN_TRAINING_MODE, "fit": BATCH_NORM.format(0.5), "recall": NORMED},
        {"recall": PROPAGATE.format(3)},
        {"recall": PROPAGATE.format(100)},  # it fails on a small batch
        {"recall": f"if len(p) > 100: {PROPAGATE.format(3)}"},
        {"fit": "self.radius = torch.pdist(memory.a.traces).quantile(0.002)", "recall": NEAR},
        {"recall": UNSEEDED.format("32") + NOISY.replace("noise", "noise / 99 - traces.mean(0)")},
    ],
)
def test_answers_that_depend_on_the_batch_are_flagged(attempt, lines):
    assert attempt(**lines)[0].scores.batch_dependent


@pytest.mark.parametrize(
    "lines",
    [
        {"fit": BATCH_NORM.format(0.5) + ".eval()", "recall": NORMED},
        {"recall": f"noise = torch.randn_like(traces)\n{NOISY}"},
        {"recall": UNSEEDED.format("traces.shape") + NOISY},
        # Which draws a row gets depends on how many the others have used.
        {"recall": f"torch.rand(int((traces > 0).sum())); noise = torch.randn(32)\n{NOISY}"},
        {"recall": "assert len(p) > 100"},
        {"recall": "assert len(traces.unique(dim=0)) > 0.9 * len(p)"},
        {"recall": "return Recall([traces, traces - traces.mean(0)], [p, p])"},
    ],
)
def test_random_draws_errors_and_unscored_traces_are_not_flagged(attempt, lines):
    assert not attempt(**lines)[0].scores.batch_dependent


def test_the_batch_check_asks_the_function_that_gave_the_score_and_little_else(attempt):
    attempt(recall="open('sizes', 'a').write(f'{len(p)} ')")
    assert Path("sizes").read_text() == "700 700 700 197 64 64 64 "
    mixed = CLASSIFY.format(".lerp(self.readout(traces).softmax(-1).mean(0), 0.01)")
    assert attempt(fields=mixed)[0].scores.batch_dependent


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("p[0, 0] = float('nan')", "NaN or infinity in probabilities at step 0"),
        ("traces = traces / 0", "NaN or infinity in traces"),
        ("p = p[:, :5]", r"shape \(700, 5\), not \(700, 10\)"),
        ("p = p.log()", "apply softmax"),
        ("p = p.numpy()", "as ndarray, not as a tensor"),
        ("return p", "Tensor, not a Recall"),
        ("return Recall(traces, p)", r"traces of shape \(700, 32\), not as a list"),
        ("return Recall([traces] * 2, [p])", "traces for 2 steps but probabilities for 1"),
        ("if len(p) < 700: return Recall([traces] * 2, [p] * 2)", "same steps"),
        ("traces.mul_(2)", "other traces at step 0 than it was given"),
        ("return Recall([traces], [p], {'x': p})", "the diagnostic x with the shape"),
        ("1 / 0", r"recall raised ZeroDivisionError: division by zero \(mine.py, line 22\)"),
    ],
)
def test_a_wrong_reply_names_its_cause(attempt, lines, cause):
    with pytest.raises(MethodError, match=cause):
        attempt(recall=lines)


CLASSIFY = "def classify(self, traces): return [self.readout(traces).softmax(-1){}]"


def test_with_classify_only_the_measured_traces_are_recalled_and_no_score_changes(attempt):
    count = "open('rows', 'a').write('.' * len(traces))"
    outcome, _ = attempt(fields=CLASSIFY.format(""), recall=count)
    assert len(Path("rows").read_text()) == 500 + 32
    assert outcome.scores.metrics == pytest.approx(attempt()[0].scores.metrics)
    with pytest.raises(MethodError, match="classify and recall should give the same"):
        attempt(fields=CLASSIFY.format(".flip(-1)"))


def test_a_method_that_asks_for_pixels_gets_the_images_behind_the_traces(attempt):
    outcome, _ = attempt(
        {"pixels": True},
        fit="self.readout = torch.nn.Sequential(memory.encoder, memory.readout)\n"
        "assert memory.a.traces.shape[1:] == (1, 8, 8)",
        recall="traces = self.readout[0](traces)",
    )
    expected = dict(attempt()[0].scores.metrics)
    del expected["reconstruction_error"]
    assert outcome.scores.metrics == pytest.approx(expected, rel=1e-4, abs=1e-6)


def test_the_running_gap_is_of_the_one_classifier_that_answers(attempt):
    def running_gap(**lines):
        outcome = attempt(**lines)[0]
        return outcome.scores.diagnostics.get("running_gap"), outcome

    gap, outcome = running_gap()
    last = json.loads(outcome.artefacts[HISTORY])["readout"][-1]
    assert gap == last["train_accuracy"] - outcome.scores.metrics["test_accuracy"]
    assert running_gap(recall="p = p.roll(1, -1)")[0] is None
    fit = "self.readout = memory.new_readout(0.9); memory.train_readout(self.readout, memory.a)\n"
    gap, outcome = running_gap(fit=fit)
    assert gap < outcome.scores.metrics["gap"] - 0.1  # dropout was on
    assert running_gap(fit=2 * fit)[0] is None
