import json
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest
import torch

from consolibench.catalogue import lookup
from consolibench.core.cache import build_once
from consolibench.core.lazy import resolve
from consolibench.execution.learners.local import LocalLearner
from consolibench.execution.planning import Graph
from consolibench.family.registry import load_family
from consolibench.language import Update, harness
from consolibench.language.data.formats import Problem
from consolibench.language.model.backbone import Backbone

METHOD = """\
from dataclasses import dataclass

import torch
from torch import nn

from consolibench.language import LanguageMethod, Slots, Update


@dataclass
class Mine(LanguageMethod):
"""


@pytest.fixture
def backbone(tiny_backbone):
    return Backbone(tiny_backbone, "float32", "cpu")


@pytest.fixture
def other_backbone(backbone, tmp_path):
    """Saves a small random model of some kind, and returns its folder."""
    from transformers import AutoConfig, AutoModelForCausalLM

    def other_backbone(kind, **settings):
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
        heads = {"num_attention_heads": 4, "num_key_value_heads": 4}
        tokens = {"vocab_size": 258, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
        config = AutoConfig.for_model(kind, **sizes, **heads, **tokens, **settings)
        torch.manual_seed(0)
        AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path / kind)
        backbone.tokenizer.save_pretrained(tmp_path / kind)
        return tmp_path / kind

    return other_backbone


@pytest.fixture
def problems():
    """With different numbers of lines, in the prompt and in the solution."""
    return [
        Problem(
            f"Sum {n}:" + "\nand more" * (n % 3),
            "Add.\n" * (1 + n % 4) + f"#### {n}",
            str(n),
            "number",
        )
        for n in range(8)
    ]


@pytest.fixture
def examples(backbone, problems):
    return [backbone.example(problem) for problem in problems]


@pytest.fixture
def mixing_rewrite():
    """A rewrite that depends on everything that it is given."""

    def mixing_rewrite(prefix):
        positions = torch.arange(prefix.keys.shape[2]).expand(len(prefix.keys), -1)
        weighted = prefix.values * prefix.attention[:, None, :, None]
        turns = torch.ones(()) if prefix.carry is None else prefix.carry + 1
        values = weighted.sum(2, keepdim=True) / turns
        return Update(positions, keys=prefix.keys / (2 + prefix.start), values=values, carry=turns)

    return mixing_rewrite


@pytest.fixture
def plan(ask, sums, workspace):
    """The job of seed 0, with phase 1 done."""

    def plan(method, task=sums, protocol="quick", force=False, **settings):
        sweep = {name: [value] for name, value in settings.items()}
        (request,) = ask(method, task=task, protocol=protocol, sweep=sweep)
        (job,) = load_family("language").plan(
            replace(request, since=force * time.time()), workspace
        )
        for stage in Graph([], job.needs).items:
            build_once(stage.entry, partial(resolve(stage.builder), stage.setup))
        return job

    return plan


@pytest.fixture
def run_method(plan):
    """The outcome of seed 0, from a run in this process."""

    def run_method(*arguments, host=LocalLearner, **options):
        job = plan(*arguments, **options)
        with closing(host(job.code, job.method_params)) as learner:
            return harness.run(job.setup, learner)[0]

    return run_method


@pytest.fixture
def method(write):
    """Writes a method with these lines as its body."""
    return lambda *lines: write("mine.py", METHOD + "".join(f"    {line}\n" for line in lines))


@pytest.fixture
def budgeted(sums, write):
    """The task of sums, as a user would give it a budget."""
    text = sums.read_text().replace("sums.jsonl", str(sums.with_suffix(".jsonl")))
    return write("half.yaml", text.replace("params: {", "params: {keep: 0.5, "))


@pytest.fixture
def few_chains(write):
    """`chains-budget` at a size that takes seconds."""
    sizes = {"phase_1": 16, "phase_2": 128, "validation": 16, "watched": 4, "test": 16, "longer": 8}
    quick = {"seeds": 1, "sizes": sizes, "reply_tokens": 8, "sweep": {"keep": [0.5, 0.334]}}
    task = {
        "name": "few",
        "family": "language",
        "data": {"generator": "chains", "lengths": [1, 2], "longer": [3], "rows": 200},
        "params": {"backbone": lookup.bundled_task("chains").params.backbone},
        "ranked_by": "accuracy",
        "protocols": {"quick": quick},
    }
    return write("few.yaml", json.dumps(task))
