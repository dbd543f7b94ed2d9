import random
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from consolibench.baselines.language.refiner import Refiner
from torch import nn

from consolibench.core import progress
from consolibench.core.devices import mixed_precision
from consolibench.language import LanguageMethod, Layout, Lesson, Update
from consolibench.language.data.formats import Problem
from consolibench.language.model.backbone import Examples
from consolibench.language.training import lesson


@pytest.fixture
def train(tiny_backbone, examples):
    def train(dtype="float32", together=8, checkpoints=None, stop=None, rewrites=False):
        packed = Examples.of(examples)
        given = Lesson(
            packed, packed, packed, str(tiny_backbone), dtype, "cpu", 2, together, checkpoints
        )
        bias, done = torch.zeros(8), []

        def note(event):
            if stop and event.done >= stop:
                raise KeyboardInterrupt
            done.append(event.done)

        weights = [bias] if rewrites else list(given.backbone.model.parameters())
        rewrite = (lambda prefix: Update(prefix.last_step, values=bias)) if rewrites else None
        torch.manual_seed(0)
        with progress.listening(note), progress.history() as rows:
            given.train(weights, rewrite, lr=0.01)
        return torch.cat([weight.detach().flatten() for weight in weights]), rows, done

    return train


@pytest.mark.parametrize("rewrites", [False, True])
def test_the_loss_falls_whatever_the_size_of_a_pass(train, rewrites):
    (_, rows, _), (_, alone, _) = (train(together=n, rewrites=rewrites) for n in (8, 1))
    assert [row["examples"] for row in rows] == [4, 6, 8]
    assert rows[-1]["train_loss"] < rows[0]["train_loss"]
    assert rows[-1] == pytest.approx(alone[-1], 1e-4)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_an_interrupted_training_resumes_and_ends_the_same(train, dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(lesson, "CHECKPOINT_SECONDS", 0)
    whole, rows, _ = train(dtype)
    with pytest.raises(KeyboardInterrupt):
        train(dtype, checkpoints=str(tmp_path), stop=0.75)
    resumed, resumed_rows, done = train(dtype, checkpoints=str(tmp_path))
    assert min(done) == 0.5
    assert resumed.equal(whole)
    assert resumed_rows == rows


class Running(LanguageMethod):
    """Changes a buffer, a tensor, a number and an array as it is trained, and draws."""

    def setup(self, cache):
        self.norm, self.mean = nn.BatchNorm1d(cache.size), torch.zeros(())
        self.calls, self.counts = 0, np.zeros(3)

    def rewrite(self, prefix):
        normed = self.norm(prefix.values.flatten(0, 2)).view_as(prefix.values)[:, :, -1:]
        self.mean = 0.9 * self.mean + 0.1 * normed.detach().std()
        self.calls += 1
        self.counts[np.random.randint(3)] += random.random()
        shift = self.mean + self.norm.running_mean + float(self.counts[0]) / self.calls
        return Update(prefix.last_step, values=normed + shift)


@pytest.fixture
def train_running(tiny_backbone, backbone, tmp_path, monkeypatch):
    """Trains a new `Running` with checkpoints. Returns its state and the first progress."""
    monkeypatch.setattr(lesson, "CHECKPOINT_SECONDS", 0)
    # Eight texts with lines of the same lengths are tried as one batch.
    alike = [backbone.example(Problem(f"{n}?", "So\nit\nis", "", "number")) for n in range(10, 34)]
    few = Examples.of(alike[:1])

    def train_running(hook_of, folder, stop=2):
        random.seed(0), np.random.seed(0), torch.manual_seed(0)
        (method := type("New", (Running,), {})()).setup(Layout(3, 2, 8))
        settings = str(tiny_backbone), "float32", "cpu", 8, 8, str(tmp_path / folder)
        given, done = Lesson(Examples.of(alike), few, few, *settings), []

        def note(event):
            if event.done >= stop:
                raise KeyboardInterrupt
            done.append(event.done)

        with progress.listening(note):
            given.train(method.weights(), hook_of(method), lr=0.01)
        return method.state() | {"counts": torch.tensor(method.counts)}, min(done)

    return train_running


@pytest.mark.parametrize(
    ("hook_of", "resumes_at"),
    [
        (lambda method: method.rewrite, 2 / 3),
        (lambda method: lambda prefix: method.rewrite(prefix), 2 / 3),
        (lambda method: partial(Running.rewrite, method), 1 / 3),  # it gets no checkpoint
    ],
    ids=["method", "closure", "partial"],
)
def test_a_method_with_buffers_ends_the_same_after_a_stop(train_running, hook_of, resumes_at):
    whole, _ = train_running(hook_of, "whole")
    with pytest.raises(KeyboardInterrupt):
        train_running(hook_of, "stopped", stop=1)
    resumed, first_progress = train_running(hook_of, "stopped")
    assert first_progress == resumes_at
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_a_gpus_mixed_precision_is_for_the_backbone_alone(tiny_backbone, examples, monkeypatch):
    """Under CUDA's autocast, torch 2.11 cannot take the gradient of attention within `vmap`."""
    autocast, in_the_hook, logits = torch.autocast, set(), set()
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    monkeypatch.setattr(
        torch, "autocast", lambda _, *more, **named: autocast("cpu", *more, **named)
    )
    gpu = SimpleNamespace(type="cuda")
    monkeypatch.setattr(lesson, "mixed_precision", lambda device: mixed_precision(gpu))
    (refiner := Refiner(width=8, mlp=8, heads=1)).setup(Layout(3, 2, 8))
    before = [weight.detach().clone() for weight in refiner.weights()]

    def rewrite(prefix):
        in_the_hook.add(torch.is_autocast_enabled("cpu"))
        return refiner.rewrite(prefix)

    packed = Examples.of(examples[2::3])
    given = Lesson(packed, packed, packed, str(tiny_backbone), "float32", "cpu", 1, 1)
    given.backbone.model.lm_head.register_forward_hook(
        lambda _, __, output: logits.add((output.requires_grad, output.dtype))
    )
    given.train(refiner.weights(), rewrite, lr=0.01)
    assert not any(map(torch.equal, before, refiner.weights()))
    assert in_the_hook == {False}
    assert {dtype for is_trained, dtype in logits if is_trained} == {torch.bfloat16}
