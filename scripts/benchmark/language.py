"""Measures what it costs to read texts step by step, with a large and with a small backbone."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import yaml
from consolibench.baselines.language.refiner import Refiner
from scripts.benchmark.earlier import against_earlier
from scripts.benchmark.timing import Ratio, in_turns

from consolibench.catalogue import lookup
from consolibench.catalogue.requests import build_requests, default_settings
from consolibench.core.workspace import Workspace
from consolibench.family.registry import load_family
from consolibench.language.task import deep_merge

_PROBLEMS, _CHAINS = 16, 128

# For each task, a method and changes to `standard` that keep its shapes and about its mix of work:
# an eighth of the chains, and a sixteenth of GSM8K. Phase 1 is not timed, and is cut short.
_CHAINS_SIZES = {"phase_1": 32, "phase_2": 640, "validation": 64, "test": 128, "longer": 16}
_GSM8K_SIZES = {"phase_1": 2, "phase_2": 4, "validation": 1, "seen": 1, "test": 20, "answered": 4}
SHORTENED: dict[str, tuple[str, dict[str, Any]]] = {
    "chains": ("refiner", {"sizes": _CHAINS_SIZES | {"seen": 32, "watched": 8, "drift": 16}}),
    "chains-budget": (
        "gist",
        {"sizes": _CHAINS_SIZES | {"seen": 8, "watched": 8}, "sweep": {"keep": [0.334]}},
    ),
    "gsm8k": ("refiner", {"sizes": _GSM8K_SIZES | {"watched": 1}, "reply_tokens": 16}),
}


def one_seed(python: str, name: str) -> Iterator[Ratio | str]:
    """Time a seed on a shortened copy of a task, here and in an earlier installation."""
    return against_earlier(python, shortened_run(name), at_least=1.5, runs_alone=True)


def shortened_run(name: str) -> str:
    """Write the shortened copy of a task, and return the command that runs one seed of it."""
    (method, changes), bundled = SHORTENED[name], lookup.task_files()[name]
    task = deep_merge(yaml.safe_load(bundled.read_text()), {"protocols": {"standard": changes}})
    task["name"] = f"short-{name}"
    if backbone := task["params"].get("backbone"):
        task["params"]["backbone"] = str(bundled.parent / backbone)
    path = Path(f"short-{name}.yaml").resolve()
    path.write_text(yaml.safe_dump(task))
    return f"run --method {method} --task {path} --seed 0 --jobs 1 --no-track"


def stepwise_scoring() -> Iterator[Ratio]:
    """Time the scoring of GSM8K's first test problems, with the refiner and without a rewrite.

    The first is also timed with torch's own matrix products.
    """
    from consolibench.language.cache.rewrites import Layout
    from consolibench.language.model.backbone import Backbone
    from consolibench.language.model.passes import score
    from consolibench.language.plan import RunSetup

    (request,) = build_requests(["refiner"], ["gsm8k"], protocol="standard", seed=0)
    (job,) = load_family("language").plan(request, Workspace.locate())
    setup = job.setup
    assert isinstance(setup, RunSetup)
    backbone = Backbone(setup.pretrained.name, setup.protocol.dtype, "cpu")
    config, refiner = backbone.model.config, Refiner(trained=False)
    refiner.setup(Layout(config.num_hidden_layers, config.num_key_value_heads, config.head_dim))
    examples = [backbone.example(problem) for problem in islice(setup.test, _PROBLEMS)]
    scoring = partial(score, backbone, examples, batch=setup.protocol.batch)
    refining = partial(scoring, refiner.rewrite)
    without_onednn = patch("consolibench.core.products.onednn_is_faster", lambda: False)(refining)
    stepwise, plain, slow = in_turns(refining, partial(scoring, None), without_onednn, rounds=3)
    yield Ratio("scoring with the refiner / one plain pass", stepwise, plain)
    yield Ratio("the same with torch's own products / with oneDNN's", slow, stepwise)


def dense_batches() -> Iterator[Ratio]:
    """Time the scoring of `chains` as one dense batch, and with a call for each text."""
    from consolibench.language.cache.rewrites import Layout
    from consolibench.language.cache.vectorised import vectorised
    from consolibench.language.data import chains
    from consolibench.language.model.backbone import Backbone
    from consolibench.language.model.hooks import Rewriting
    from consolibench.language.model.passes import score
    from consolibench.language.task import GeneratedTask

    task = lookup.bundled_task("chains")
    assert isinstance(task, GeneratedTask)
    backbone = Backbone(task.params.backbone, "float32", "cpu")
    given = default_settings(task, "standard", lookup.bundled_method("refiner", "language"))
    settings = {name: value for name, (value,) in given.items()}
    config, refiner = backbone.model.config, Refiner(trained=False, **settings)
    refiner.setup(Layout(config.num_hidden_layers, config.num_key_value_heads, config.head_dim))
    problems = chains.problems("benchmark", task.data.facts, task.data.lengths)
    scoring = partial(score, backbone, [*map(backbone.example, islice(problems, _CHAINS))])
    dense = Rewriting(refiner.rewrite, partial(vectorised, refiner.rewrite))
    # Passes of fewer than eight texts are packed, and never dense.
    rivals = partial(scoring, refiner.rewrite, 7), partial(scoring, dense, _CHAINS)
    by_text, together = in_turns(*rivals, rounds=3)
    yield Ratio("the refiner on chains, text by text / dense", by_text, together)


def document_sleep() -> Iterator[Ratio]:
    """Time `kvzip` on one article of XQuAD, and the replies to its questions."""
    from consolibench.baselines.language.kvzip import KVzip

    from consolibench.language.documents.answering import replies
    from consolibench.language.documents.encoding import decode
    from consolibench.language.documents.reading import after_document
    from consolibench.language.documents.sleep import Terms
    from consolibench.language.documents.stages import Readings, load_split
    from consolibench.language.model.backbone import Backbone

    request, *_ = build_requests(["kvzip"], ["xquad"], protocol="quick", seed=0)
    (job,) = load_family("language").plan(request, Workspace.locate())
    material = job.setup.material
    backbone = Backbone(material.pretrained.name, "float32", "cpu", material.pretrained.revision)
    ((document, tokenised),) = load_split(material, backbone, "validation")
    terms = Terms(1 / 8, 16, "even", None, material.pretrained.name, "float32")
    reading = partial(Readings(backbone).cache, tokenised.tokens)
    cache = terms.offer(whole := reading(), Readings(backbone).repeat(whole)[0])

    def sleep() -> bytes:
        return cache.encoded(KVzip().compress(cache, 0))

    start = after_document(backbone, tokenised.tokens, decode(sleep(), cache.layout))
    questions = [quiz.questions[0] for quiz in document.quizzes]
    replying = partial(replies, backbone, start, questions, limit=8)
    read, slept, alone, together = in_turns(
        reading, sleep, partial(replying, 1), partial(replying, len(questions)), rounds=3
    )
    yield Ratio("kvzip at a further budget / reading the document", slept, read)
    yield Ratio("replies one by one / together", alone, together)
