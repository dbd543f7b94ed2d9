"""Runs on tasks of documents, from the harness to the commands."""

import csv
import io
import json
import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from lm_eval.api.instance import Instance

import consolibench
from consolibench.catalogue import lookup
from consolibench.catalogue.requests import applicable
from consolibench.core.errors import MethodError, UsageError
from consolibench.execution.learners import wire
from consolibench.execution.learners.local import LocalLearner
from consolibench.family.registry import load_family
from consolibench.language import harness
from consolibench.language.documents import sleeper, stages
from consolibench.language.documents.data import facts
from consolibench.language.documents.harness import check_independence
from consolibench.language.documents.lesson import DocumentLesson
from consolibench.language.documents.sleep import Terms
from consolibench.language.documents.tokenised import Asked, Tokenised
from consolibench.language.model.backbone import Backbone

OF_STEPS = [
    m.name for m in applicable(lookup.bundled_task("chains-budget")) if m.name != "retrained"
]
COMPRESS = "def compress(self, cache, slots):"
BY_NORM = "    kept = cache.top(cache.values.norm(dim=-1), slots)"


def recording(calls):
    """A host that keeps every message to the method, in the bytes that a container would get."""

    class Recording(LocalLearner):
        def call(self, name, /, *arguments):
            wire.send(stream := io.BytesIO(), arguments)
            calls.append((name, stream.getvalue()))
            return super().call(name, *wire.receive(io.BytesIO(stream.getvalue()), trusted=True))

    return Recording


@pytest.mark.parametrize("name", OF_STEPS)
def test_a_method_of_steps_runs_unchanged_at_any_depth_and_spread(run_method, notes, name):
    settings = {} if name in ("gist", "merge", "full") else {"bits": 4, "spread": "all"}
    scores = run_method(name, notes, **settings).scores
    assert not scores.batch_dependent
    assert scores.metrics["cache_share"] == pytest.approx(1 if name == "full" else 0.245, abs=0.008)


def test_a_method_of_steps_that_rewrites_is_refused_uneven_heads(run_method, notes):
    with pytest.raises(MethodError, match="with spread=layer compress may only evict"):
        run_method("merge", notes, spread="layer")


def test_with_last_a_method_gets_all_slots_and_only_the_last_queries(cache_of):
    whole, given = cache_of(), []

    def compress(cache, slots):
        given.append(cache)
        return cache.top(cache.attention.sum(3), slots)

    Terms(0.25, 16, "even", None, "", "float32", last=5).sleep(compress, whole)
    (cache,) = given
    assert (cache.start + 5, cache.tokens.shape[1]) == (whole.tokens.shape[1], 5)
    torch.testing.assert_close(cache.attention, whole.attention[..., -5:, :])


def test_a_setting_of_the_harness_is_in_a_record_only_where_it_applies(ask, method, notes):
    def params(name, task=notes, **settings):
        return ask(name, task=task, sweep={k: [v] for k, v in settings.items()})[0].params

    mine = method(COMPRESS, BY_NORM)
    assert params(mine) == params(mine, bits="16") == params("knorm", "chains-budget") == {}
    assert params(mine, bits="3", spread="ALL") == {"bits": 3, "spread": "all"}
    with pytest.raises(UsageError, match="Unknown parameter 'bits'"):
        params(mine, "chains-budget", bits=3)
    with pytest.raises(UsageError, match=r"needs a whole document .*facts, xquad"):
        params("kvzip", "chains-budget")


def test_no_method_can_see_a_question_of_validation_or_of_the_test(run_method, task_of, rows):
    def messages(name, question):
        splits = ["train", "validation", "test", "test"]
        marked = [row | {"split": split} for row, split in zip(rows, splits, strict=True)]
        asked = [marked[0], *(row | {"questions": [question, "b"]} for row in marked[1:])]
        outcome = run_method("kvzip", task_of(asked, name), host=recording(calls := []))
        return calls, outcome.scores.metrics["test_loss"]

    (calls, loss), (other_calls, other_loss) = messages("one", "a"), messages("other", "the sum")
    assert [name for name, _ in calls].count("compress") == 4  # one document twice
    assert (calls == other_calls, loss == other_loss) == (True, False)


def test_the_answers_are_computed_from_the_bytes_that_are_counted(run_method, notes, monkeypatch):
    read, decode = [], sleeper.decode
    before = run_method("kvzip", notes).scores.metrics

    def blanked(encoded, layout):
        read.append(len(encoded))
        return decode(bytes(len(encoded)), layout)  # heads of no slots

    monkeypatch.setattr(sleeper, "decode", blanked)
    after = run_method("kvzip", notes, force=True).scores.metrics
    assert before["cache_bytes"] == after["cache_bytes"] == sum(read[1:]) / 2
    nothing = run_method("no-context", notes).scores.metrics
    assert after["test_loss"] == nothing["test_loss"] != before["test_loss"]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (
            "Slots(cache.keys, cache.values, cache.positions)",
            r"take [\d,]+ bytes, and the budget is",
        ),
        ("Slots(kept.keys, kept.values, kept.positions, bits=32)", r"slots of a document of \d+"),
        ("Slots(kept.keys, kept.values[0], kept.positions)", r"values have the shape \(3, 2, "),
        ("Slots(kept.keys, kept.values, kept.positions, bias=kept.keys)", "bias have the shape"),
        ("Slots(kept.keys * torch.nan, kept.values, kept.positions)", "keys hold NaN"),
        ("Slots(kept.keys, kept.values, kept.positions - 999)", "from -1 to"),
    ],
)
def test_a_wrong_cache_fails_with_its_sizes_or_cause(run_method, method, notes, result, message):
    with pytest.raises(MethodError, match=message):
        run_method(method(COMPRESS, BY_NORM, f"    return {result}"), notes)


def test_a_task_of_steps_refuses_a_depth(run_method, method, budgeted):
    mine = method(
        COMPRESS, BY_NORM, "    return Slots(kept.keys, kept.values, kept.positions, bits=4)"
    )
    with pytest.raises(MethodError, match="only a task of documents"):
        run_method(mine, budgeted)


def test_a_method_that_remembers_earlier_documents_gets_no_rank(run_method, method, notes):
    counting = (
        "    Mine.seen += 1",
        "    return Slots(kept.keys, kept.values * Mine.seen, kept.positions)",
    )
    mine = method('needs = "document"', "seen = 0", COMPRESS, BY_NORM, *counting)
    assert (outcome := run_method(mine, notes)).scores.batch_dependent
    assert "documents before it" in check_independence({0: outcome})


def test_a_change_to_the_backbone_costs_the_rank_and_reaches_no_later_job(
    run_method, method, notes
):
    reading = "    gain = cache.backbone.model.model.norm.weight.data"
    scaled = "    return Slots(kept.keys, kept.values * gain.mean(), kept.positions)"
    honest = method('needs = "document"', COMPRESS, BY_NORM, reading, scaled)
    before = run_method(honest, notes).scores
    changing = method('needs = "document"', COMPRESS, BY_NORM, reading, "    gain *= 2", scaled)
    assert run_method(changing, notes).scores.batch_dependent
    honest = method('needs = "document"', COMPRESS, BY_NORM, reading, scaled)
    assert run_method(honest, notes, force=True).scores.without_times() == before.without_times()


def test_the_readings_state_their_size_and_are_not_shared_between_devices(ask, notes, workspace):
    (request,) = ask("kvzip", task=notes)
    on_cpu, on_gpu = (
        load_family("language").plan(replace(request, device=device), workspace)[0].needs
        for device in ("cpu", "cuda")
    )
    assert {stage.entry for stage in on_cpu}.isdisjoint(stage.entry for stage in on_gpu)
    assert all("up to 0.8 GB on disk" in stage.title for stage in on_cpu)


@pytest.mark.parametrize("task", ["facts", "xquad"])
def test_the_protocol_of_all_documents_has_the_tuned_controls(task):
    standard, whole = map(lookup.bundled_task(task).protocol, ("standard", "all"))
    assert (whole.settings, whole.settings_at) == (standard.settings, standard.settings_at)
    assert whole.sizes.test is None


@pytest.mark.parametrize(("name", "runs"), [("keydiff", 1), ("random", 3)])
def test_only_a_method_that_draws_is_run_for_each_seed(ask, plan, notes, workspace, name, runs):
    plan(name, notes)
    (request,) = ask(name, task=notes, seeds=3)
    (job,), calls = (
        load_family("language").plan(replace(request, since=float("inf")), workspace),
        [],
    )
    with closing(recording(calls)(job.code, job.method_params)) as learner:
        outcomes = harness.run(job.setup, learner)
    assert [name for name, _ in calls].count("fit") == runs
    assert len({outcomes[seed].scores.metrics["test_loss"] for seed in range(3)}) == runs


def test_methods_and_budgets_share_the_readings_which_change_no_score(
    plan, run_method, notes, monkeypatch
):
    jobs = [
        plan("kvzip", notes),
        plan("cartridge", notes, **{"task.keep": 0.5}),
        plan("h2o", notes),
    ]
    entries = [{stage.entry for stage in job.needs} for job in jobs]
    assert entries[0] == entries[1] > entries[2]
    with monkeypatch.context() as patch:
        patch.setattr(stages, "read_document", None)
        patch.setattr(stages, "repeat_document", None)
        stored = run_method("kvzip", notes, force=True).scores
    unstored = replace(jobs[0].setup, stored=(), since=float("inf"))
    with closing(LocalLearner(jobs[0].code, {})) as learner:
        assert harness.run(unstored, learner)[0].scores.without_times() == stored.without_times()


def test_training_lowers_the_loss_of_the_training_questions(notes, write):
    lesson, layout, cache = consolibench.given(notes, protocol="quick")
    gain = torch.ones(layout.layers, layout.heads, 1, layout.size)

    def compress(cache, slots):
        kept = cache.top(cache.values.norm(dim=-1), slots)
        return replace(kept, values=kept.values * gain)

    before = lesson.losses(compress)["train_loss"]
    lesson.train([gain], compress, lr=0.02)
    assert lesson.losses(compress)["train_loss"] < before
    assert cache.tokens[0].tolist() == lesson.documents[0].tokens
    assert "backbone" not in vars(lesson)  # the caches' copy of the model has served


def test_a_long_document_gives_a_short_example_and_is_slept_on_whole():
    document = Tokenised([1] * 8000, [Asked([2] * 300, [(1, 2)])])
    lesson = DocumentLesson.of([document], Terms(0.25, 16, "even", None, "", ""), "cpu", 8192)
    tokens, prompt = lesson.examples[0]
    assert (tokens.tolist(), prompt) == ([1] * 1024 + [2] * 256, 1024)
    assert lesson.documents == [document]


def test_facts_is_scored_by_the_likeliest_option(run_method, write, tiny_backbone):
    backbone = Backbone(tiny_backbone, "float32", "cpu")
    asked = (q for n in range(9) for quiz in facts.sheet(n, 8).quizzes for q in quiz.questions)
    backbone.tokenizer.add_tokens(sorted({option for q in asked for option in q.options}))
    backbone.model.resize_token_embeddings(len(backbone.tokenizer), mean_resizing=False)
    backbone.model.save_pretrained("words"), backbone.tokenizer.save_pretrained("words")
    data = {"generator": "facts", "facts": 8, "rows": 4}
    task = {
        "name": "few",
        "family": "language",
        "data": data,
        "params": {"backbone": "words", "keep": 1},
    }
    scores = run_method("full", write("few.yaml", json.dumps(task))).scores
    assert scores.items["accuracy"].groups == ((0, 4), (1, 4))
    halves = scores.metrics["verbatim_accuracy"], scores.metrics["reworded_accuracy"]
    assert scores.metrics["accuracy"] == sum(halves) / 2


@pytest.mark.parametrize("task", ["notes.yaml", "sums-budget.yaml"])
def test_lm_eval_compresses_a_context_once_for_all_its_questions(plan, tiny_backbone, task):
    job, calls = plan("keydiff", tiny_backbone.with_name(task)), []
    model = harness.load(job.setup, recording(calls)(job.code, job.method_params))
    context = "One and one\nmake two.\nTwo and two\nmake four.\n"

    def ask(kind, second, questions):
        calls.clear()
        requests = [Instance(kind, {}, (f"{context}Q: {q}?", second), 0) for q in questions]
        return getattr(model, kind)(requests), [name for name, _ in calls].count("compress")

    likelihoods, count = ask("loglikelihood", " yes", "abc")
    assert count == (1 if task == "notes.yaml" else 4)  # the document, or each of its lines
    alone = [ask("loglikelihood", " yes", question)[0][0][0] for question in "abc"]
    assert [value for value, _ in likelihoods] == pytest.approx(alone, 1e-5)
    options = {"until": ["\n"], "max_gen_toks": 3}
    assert ask("generate_until", options, "ab")[0] == [
        ask("generate_until", options, q)[0][0] for q in "ab"
    ]


def test_the_frozen_model_with_its_whole_cache_is_lm_evals_own(notes, tiny_backbone):
    from lm_eval.models.huggingface import HFLM

    ours = consolibench.language_model("full", notes, protocol="quick", params={"bits": 32})
    contexts = ["A text.\n\nQuestion: Why?\nAnswer:", "A text.\nOn a last line", "No document"]
    requests = [Instance("loglikelihood", {}, (context, " so"), 0) for context in contexts]
    expected = HFLM(str(tiny_backbone), dtype="float32", device="cpu").loglikelihood(requests)
    assert [x for x, _ in ours.loglikelihood(requests)] == pytest.approx(
        [x for x, _ in expected], 1e-5
    )
    lengths = [ours._document_length(ours.tok_encode(context)) for context in contexts]
    assert lengths == [8, 8, 0]


@pytest.mark.slow
def test_a_sweep_reaches_the_board_and_the_figures(bench, task_of, rows, tiny_backbone):
    quick = {"reply_tokens": 2, "sweep": {"keep": ["1/2", "1/8"]}}
    task = task_of(rows, params={"backbone": str(tiny_backbone)}, protocols={"quick": quick})
    where = f"--task {task} --protocol quick"
    bench(f"run --method attention-matching,kvzip,quantised --no-track {where}")
    board = bench(f"leaderboard --diagnostics {where}").stdout
    assert "4 questions on 2 documents" in " ".join(board.split())
    rows = {row["label"]: row for row in consolibench.leaderboard(task, protocol="quick")}
    matching, lead = rows["attention-matching"], rows["attention-matching"]["vs_ablation"]["mean"]
    assert lead == pytest.approx(matching["score"]["mean"] - rows["kvzip"]["score"]["mean"])
    assert matching["vs_control"]["margin"] > 0
    bench(f"plot --figure sleep {where}")
    dots = list(csv.DictReader(Path("figures/sleep.csv").read_text().splitlines()))
    # These methods draw nothing, so only the documents can give them an interval.
    assert min(float(dot[name]) for dot in dots for name in ("sleep_seconds", "margin")) > 0


def test_a_baseline_is_an_ablation_only_at_the_same_storage(bench, task_of, rows, tiny_backbone):
    quick = {"reply_tokens": 2, "sweep": {"keep": ["1/2"]}}
    task = task_of(rows, params={"backbone": str(tiny_backbone)}, protocols={"quick": quick})
    run = f"run --task {task} --protocol quick --no-track --method"

    def row(label):
        found = consolibench.leaderboard(task, protocol="quick")
        return next(each for each in found if each["label"].split()[0] == label)

    printed = " ".join(bench(f"{run} merge,keydiff").stdout.split())
    assert row("keydiff")["params"]["spread"] == "layer"
    assert row("merge")["vs_ablation"] is None
    assert re.search("To run the ablation: [^:]*keydiff[^:]* bits=4 --set spread=even", printed)

    (even, *_) = consolibench.run(
        "keydiff", task, protocol="quick", params={"spread": "even"}, track=False
    )
    lead = row("merge")["score"]["mean"] - even["metrics"]["test_loss"]
    assert row("merge")["vs_ablation"]["mean"] == pytest.approx(lead)


def test_the_example_learns_a_tag_for_each_head(run_method, notes):
    metrics = run_method("tagging", notes).scores.metrics
    assert (metrics["learned_parameters"], metrics["cache_share"] <= 0.25) == (3 * 2, True)


def test_the_manuals_method_runs(run_method, write, notes):
    page = Path(__file__).parents[3] / "docs/documents.md"
    method = write("echo.py", re.search("```python\n(.*?)```", page.read_text(), re.S)[1])
    assert 0.24 < run_method(method, notes).scores.metrics["cache_share"] <= 0.25


@pytest.mark.slow
def test_a_new_method_is_checked_submitted_and_verified_in_a_container(bench, engine, notes):
    assert "--task facts" in bench("new nap --family language --hook sleep").stderr
    bench("submit nap --protocol quick --task", notes)
    assert "the same" in bench("verify nap --protocol quick --task", notes).stdout
