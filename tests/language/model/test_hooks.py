"""Reading under a budget, and rewriting a whole batch at once."""

from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import islice

import pytest
import torch
from consolibench.baselines.language.refiner import Refiner

from consolibench.core.errors import MethodError
from consolibench.language import LanguageMethod, Layout, Slots, Update
from consolibench.language.cache.cache_drift import CacheDrift
from consolibench.language.cache.vectorised import vectorised
from consolibench.language.data.formats import Problem
from consolibench.language.model.backbone import Backbone, Example
from consolibench.language.model.hooks import Compressing, Rewriting
from consolibench.language.model.passes import generate, run_pass, score

LONG_LINE = Problem("Count: " + "one two " * 9, "Well,\nten " * 2 + "x" * 40, "10", "number")


@pytest.fixture
def examples(backbone, problems):
    """Some share the lengths of their first lines, or of all. One has lines of several steps."""
    twins = [problem._replace(question=problem.question.lower()) for problem in problems[:3]]
    return [backbone.example(problem) for problem in [*problems, *twins, LONG_LINE]]


@pytest.fixture
def budget(backbone):
    return lambda compress, keep=0.5: Compressing(compress, keep, backbone.frequencies)


def keep_all(cache, slots):
    return Slots(cache.keys, cache.values, cache.positions)


def mixing(cache, slots):
    """A compression that depends on everything that it is given."""
    carry = cache.carry + cache.attention.sum(3)[..., None]
    kept = cache.top(carry[..., 0] + cache.positions / 50, slots, carry)
    shift = cache.values.mean(3, keepdim=True) + cache.tokens[:, 0, None, None, None, None] / 999
    return replace(kept, keys=cache.moved(kept.keys, 1), values=kept.values + shift)


def latest(cache, slots):
    return cache.top(cache.positions.float(), slots)


def prompts(examples):
    return [example.tokens[: example.prompt].tolist() for example in examples]


def calls(backbone, example, budget, compress=latest, keep=0.5):
    seen = []

    def watching(cache, slots):
        seen.append((cache, slots))
        return compress(cache, slots)

    score(backbone, [example], budget(watching, keep), 1)
    return seen


def test_keeping_every_slot_is_the_plain_model_in_loss_and_in_text(backbone, examples, budget):
    whole = budget(keep_all, 1)
    torch.testing.assert_close(
        score(backbone, examples, whole, 12).loss,
        torch.cat([score(backbone, [example], None, 1).loss for example in examples]),
        rtol=1e-5,
        atol=0,
    )
    expected = [
        backbone.tokenizer.decode(
            backbone.model.generate(torch.tensor([prompt]), max_new_tokens=16)[0, len(prompt) :],
            skip_special_tokens=True,
        )
        for prompt in prompts(examples[4:])
    ]
    assert generate(backbone, prompts(examples[4:]), whole, 16) == expected


def test_a_result_under_a_budget_does_not_depend_on_its_batch(backbone, examples, budget):
    hook = budget(mixing)
    alone, together = (score(backbone, examples, hook, size).loss for size in (1, 12))
    torch.testing.assert_close(alone, together, rtol=1e-5, atol=0)
    assert not together.isclose(score(backbone, examples, None, 12).loss, rtol=1e-4).any()
    replies = generate(backbone, prompts(examples), hook, 12)
    assert replies == [generate(backbone, [p], hook, 12)[0] for p in prompts(examples)]


def test_generation_compresses_as_scoring_does(backbone, examples, budget, monkeypatch):
    monkeypatch.setattr(backbone.tokenizer, "decode", lambda ids, **_: " ".join(map(str, ids)))
    monkeypatch.setattr(backbone, "ends_line", lambda token: token % 50 == 0)
    (prompt,) = prompts(examples[-1:])
    written = map(int, generate(backbone, [prompt], budget(mixing), 45)[0].split())
    example = Example(torch.tensor([*prompt, *written]), len(prompt))
    assert score(backbone, [example], budget(mixing), 1).is_greedy.item()
    assert not score(backbone, [example], None, 1).is_greedy.item()


def test_it_is_called_at_line_ends_and_every_32_tokens_with_its_share(backbone, examples, budget):
    seen = calls(backbone, examples[-1], budget, keep=0.01)
    # The question's line has 91 tokens, and the next two 14 and 10.
    assert [cache.start + cache.tokens.shape[1] for cache, _ in seen] == [32, 64, 91, 105, 115, 147]
    assert {slots for _, slots in seen} == {1}
    shares = calls(backbone, examples[-1], budget, keep=0.2)
    assert [slots for _, slots in shares] == [6, 12, 18, 21, 23, 29]
    assert [cache.keys.shape[3] for cache, _ in shares] == [32, 38, 39, 32, 31, 55]


def test_no_method_sees_the_step_that_is_being_scored(backbone, examples, budget):
    def losses(tokens):
        steps = run_pass(backbone, [Example(tokens, prompt)], budget(mixing))
        return torch.cat([step.loss for step in steps])

    tokens, prompt = examples[3]
    before = losses(tokens)
    for position in range(prompt + 1, len(tokens), 3):
        changed = tokens.clone()
        changed[position:] = tokens[1]
        torch.testing.assert_close(
            losses(changed)[: position - prompt], before[: position - prompt]
        )


def test_an_evicted_token_reaches_neither_the_method_nor_the_loss(backbone, budget):
    def forget(cache, slots):
        return cache.top(cache.positions.float(), 0 if cache.start == 0 else slots)

    texts = [
        Problem(f"{word}\nand more", "Add.\nSo\n#### 1", "1", "number") for word in ("ab", "yz")
    ]
    examples = list(map(backbone.example, texts))
    ours, theirs = (calls(backbone, example, budget, forget) for example in examples)
    assert not ours[0][0].keys.equal(theirs[0][0].keys)
    assert len(ours) == 4
    for (one, _), (other, _) in zip(ours[1:], theirs[1:], strict=True):
        assert one.pairing == other.pairing
        for name in {field.name for field in fields(one)} - {"pairing"}:
            values = (getattr(cache, name) for cache in (one, other))
            torch.testing.assert_close(*values, rtol=0, atol=0)
    first, second = (score(backbone, [example], budget(forget), 1).loss for example in examples)
    assert first.equal(second)


def test_a_method_gets_the_attention_of_the_plain_model(backbone, examples, budget, tiny_backbone):
    eager = type(backbone.model).from_pretrained(tiny_backbone, attn_implementation="eager")
    paid = torch.cat(eager(examples[-1].tokens[None], output_attentions=True).attentions)
    for cache, _ in calls(backbone, examples[-1], budget, keep_all, 1):
        end = cache.keys.shape[3]
        expected = paid[..., cache.start : end, :end].unflatten(1, (2, 2)).mean(2)
        torch.testing.assert_close(cache.attention[0], expected)


def test_moving_a_key_undoes_the_backbones_rotation(backbone, budget):
    example = backbone.example(Problem("a\nsame\nsame", "b", "b", "number"))
    _, (one, _), (other, _) = calls(backbone, example, budget, keep_all, 1)
    first_layer = [cache.keys[0, 0, :, cache.start :] for cache in (one, other)]
    assert not first_layer[0].allclose(first_layer[1], atol=1e-3)
    torch.testing.assert_close(one.moved(first_layer[0], other.start - one.start), first_layer[1])


def test_what_is_carried_stays_with_its_slot_and_goes_with_it(backbone, examples, budget):
    def mark(cache, slots):
        carry = cache.positions[..., None] + torch.tensor([1.0, 2.0])
        return cache.top(cache.values.norm(dim=-1), slots, carry)

    for cache, _ in calls(backbone, examples[-1], budget, mark)[1:]:
        expected = (cache.positions + 2) * (cache.positions < cache.start)
        assert cache.carry[..., 1].equal(expected.float())


def test_a_slot_gets_the_gradient_of_every_later_step(backbone, examples, budget):
    shifts = []

    def shift(cache, slots):
        shifts.append(torch.zeros((), requires_grad=True))
        return Slots(cache.keys, cache.values + shifts[-1], cache.positions)

    *_, last = run_pass(backbone, examples[3:4], budget(shift, 1))
    assert len(shifts) == 5
    assert all(torch.autograd.grad(last.loss.sum(), shifts))


def test_a_prompt_that_the_method_detaches_gets_no_backward_pass(backbone, examples, budget):
    def passes_and_gradient(cut_off):
        def shift(cache, slots):
            old = cache.keys.shape[3] - cache.tokens.shape[1]
            keys, values = (
                torch.cat([x[..., :old, :], cut_off(x[..., old:, :]) + weight], 3)
                for x in (cache.keys, cache.values)
            )
            return Slots(keys, values, cache.positions)

        arrived.clear()
        loss = sum(step.loss.sum() for step in run_pass(backbone, examples[2:3], budget(shift, 1)))
        (gradient,) = torch.autograd.grad(loss, weight)
        return sum(each is not None for each in arrived), gradient

    def watch(module, inputs, output):
        if output.requires_grad:
            output.register_hook(arrived.append)

    weight, arrived = torch.zeros((), requires_grad=True), []
    backbone.model.model.layers[0].mlp.register_forward_hook(watch)
    skipping, gradient = passes_and_gradient(torch.detach)
    full, expected = passes_and_gradient(lambda x: x.detach() + 1e-20 * x)
    assert (skipping, full) == (4, 6)  # after its first line, the prompt has two more
    torch.testing.assert_close(gradient, expected)


def test_slots_are_stored_in_the_type_of_the_cache(tiny_backbone, examples):
    def precise(cache, slots):
        return replace(kept := latest(cache, slots), values=kept.values.double() + 1e-4)

    backbone = Backbone(tiny_backbone, "bfloat16", "cpu")
    budget = partial(Compressing, frequencies=backbone.frequencies)
    for cache, _ in calls(backbone, examples[3], budget, precise):
        assert cache.values.equal(cache.values.bfloat16().float())


def altered(**changes):
    def compress(cache, slots):
        kept = latest(cache, slots)
        return replace(kept, **{name: f(getattr(kept, name)) for name, f in changes.items()})

    return compress


@pytest.mark.parametrize(
    ("compress", "cause"),
    [
        (keep_all, "kept 18 slots after 18 tokens, and the budget is 9"),
        (lambda cache, slots: None, "should return Slots, not NoneType"),
        (altered(keys=lambda x: x[0]), r"keys have the shape \(3, 2, 9, 8\)"),
        (altered(values=lambda x: x[..., :4]), r"should have \(1, 3, 2, 9, 8\)"),
        (altered(carry=lambda x: x.repeat(1, 1, 1, 1, 2)), r"should have \(1, 3, 2, 9, 2\)"),
        (altered(values=lambda x: x.sqrt()), "values hold NaN"),
        (altered(keys=lambda x: x.double() * 1e300), "keys hold NaN or infinity"),
        (altered(positions=lambda x: x + 1), "positions should be int64, from 0 to 17"),
        (altered(positions=lambda x: x.tolist()), "positions should be a tensor, not list"),
    ],
)
def test_a_faulty_cache_is_named(backbone, examples, budget, compress, cause):
    with pytest.raises(MethodError, match=cause):
        score(backbone, examples[:1], budget(compress), 1)


@pytest.mark.parametrize("kind", ["gpt2", "qwen3", "gpt_neox"])
def test_other_architectures_are_compressed_too(kind, other_backbone, examples):
    other = Backbone(other_backbone(kind), "float32", "cpu")
    hooks = [
        None,
        *(Compressing(f, k, other.frequencies) for f, k in [(keep_all, 1), (mixing, 0.3)]),
    ]
    plain, whole, mixed = (score(other, examples, hook, 12).loss.float() for hook in hooks)
    torch.testing.assert_close(whole, plain)
    assert not mixed.allclose(plain)


@pytest.fixture
def alike(backbone):
    """Ten texts whose lines have the same lengths."""
    problems = (
        Problem(f"Is {n}\nodd?", f"Look.\nIt is\n#### {n}", "", "number") for n in range(10)
    )
    return list(map(backbone.example, islice(problems, 10)))


def test_texts_that_part_only_at_their_ends_are_scored_as_alone(backbone, mixing_rewrite):
    solutions = (f"Look.\nIt is{'!' * (n % 4)}" + "\nso" * (n % 3) for n in range(12))
    examples = [backbone.example(Problem("Is 1\nodd?", s, "", "number")) for s in solutions]

    def scored(size):
        drifts = [CacheDrift() for _ in range(5)]
        losses = score(backbone, examples, mixing_rewrite, size, drifts).loss
        return [losses, *(torch.tensor(drift.steps[-1]) for drift in drifts)]

    torch.testing.assert_close(scored(9), scored(1), rtol=1e-4, atol=1e-6)


def both_ways(backbone, examples, method):
    """The losses, drifts and gradients with a call for each text, and with `vectorised`."""
    results, batches = [], []

    def counted(batch):
        batches.append(update := vectorised(method.rewrite, batch))
        return update

    for hook in (Rewriting(method.rewrite), Rewriting(method.rewrite, counted)):
        drifts = [CacheDrift(), CacheDrift()]
        losses = score(backbone, examples, hook, 10, drifts).loss
        total = sum(step.loss.sum() for step in run_pass(backbone, examples, hook))
        gradients = torch.autograd.grad(total, method.weights()) if method.weights() else ()
        results.append([losses, *(torch.tensor(d.steps[-1]) for d in drifts), *gradients])
    return results, [update is not None for update in batches]


def test_the_refiner_gives_the_same_on_a_whole_batch(backbone, alike):
    torch.manual_seed(0)
    (refiner := Refiner(trained=False, k=4)).setup(Layout(3, 2, 8))
    results, dense = both_ways(backbone, alike, refiner)
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4)
    assert dense == [True] * 8


def test_a_carry_stays_with_its_text_on_a_whole_batch(backbone, alike):
    @dataclass
    class Carrying(LanguageMethod):
        def rewrite(self, prefix):
            total = prefix.values.mean() + (0 if prefix.carry is None else prefix.carry)
            return Update(prefix.last_step, values=total, carry=total) if prefix.start else None

    results, dense = both_ways(backbone, alike, Carrying())
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-6)
    assert all(dense)


@pytest.mark.parametrize(
    "statement",
    [
        "self.last = prefix.values.mean()",
        "self.log.append(prefix.start)",
        "self.calls += 1",
        "type(self).shared.append(1)",
        "prefix.keys.mul_(2)",
        "random.random()",
        "torch.rand(())",
        "prefix.tokens.tolist()",
        "bool(prefix.values.mean() > 0)",
    ],
)
def test_a_rewrite_with_state_draws_or_branches_is_called_for_each_text(backbone, alike, statement):
    class Method(LanguageMethod):
        shared, calls = [], 0

        def rewrite(self, prefix):
            exec(statement, {"torch": torch, "random": __import__("random")}, locals())
            return Update(prefix.last_step, values=prefix.values.mean())

    (method := Method()).log = []
    results, dense = both_ways(backbone, alike, method)
    torch.testing.assert_close(*results)
    assert dense == [False] * 8
