import pytest
import torch

from consolibench.core.errors import MethodError
from consolibench.language import Update
from consolibench.language.cache.rewrites import is_finite
from consolibench.language.model.backbone import Backbone, Example
from consolibench.language.model.passes import generate, run_pass, score


def identity(prefix):
    return Update(prefix.last_step, torch.zeros(()), torch.zeros(()))


def prompts(examples):
    return [example.tokens[: example.prompt].tolist() for example in examples]


def token_losses(backbone, example, rewrite):
    return torch.cat([step.loss for step in run_pass(backbone, [example], rewrite)])


def test_an_identity_rewrite_gives_the_loss_of_the_plain_model(backbone, examples, tiny_backbone):
    plain, expected = type(backbone.model).from_pretrained(tiny_backbone), []
    for tokens, prompt in examples:
        labels = tokens.long().masked_fill(torch.arange(len(tokens)) < prompt, -100)
        expected.append(plain(tokens[None].long(), labels=labels[None]).loss.item())
    for rewrite in (identity, lambda prefix: None, None):
        assert score(backbone, examples, rewrite, 8).loss.tolist() == pytest.approx(expected, 1e-5)


def test_an_identity_rewrite_writes_what_the_plain_model_does(backbone, examples):
    expected = [
        backbone.tokenizer.decode(
            backbone.model.generate(torch.tensor([prompt]), max_new_tokens=30)[0, len(prompt) :],
            skip_special_tokens=True,
        )
        for prompt in prompts(examples)
    ]
    assert any("\n" in reply[:-1] for reply in expected)
    assert generate(backbone, prompts(examples), identity, 30) == expected


def test_losses_and_replies_agree_at_batch_sizes_1_and_8(backbone, examples, mixing_rewrite):
    alone, together = (score(backbone, examples, mixing_rewrite, size).loss for size in (1, 8))
    torch.testing.assert_close(alone, together, rtol=1e-5, atol=0)
    assert not together.isclose(score(backbone, examples, None, 8).loss, rtol=1e-4).any()
    replies = generate(backbone, prompts(examples), mixing_rewrite, 30)
    assert replies == [generate(backbone, [p], mixing_rewrite, 30)[0] for p in prompts(examples)]
    assert replies != generate(backbone, prompts(examples), identity, 30)


def test_no_method_sees_the_step_that_is_being_scored(backbone, examples, mixing_rewrite):
    tokens, prompt = examples[3]
    before, seen = token_losses(backbone, examples[3], mixing_rewrite), []
    for position in range(prompt + 1, len(tokens)):
        changed = tokens.clone()
        changed[position:] = tokens[1]
        after = token_losses(backbone, Example(changed, prompt), mixing_rewrite)
        torch.testing.assert_close(after[: position - prompt], before[: position - prompt])

    scored = prompt
    for step in run_pass(backbone, [examples[3]], lambda p: seen.append(p.keys.shape[2])):
        assert max(seen) <= scored
        scored += len(step.loss)
    line_ends = [n for n, token in enumerate(tokens.tolist(), 1) if backbone.ends_line(token)]
    assert seen == line_ends


def test_generation_rewrites_as_scoring_does(backbone, examples, mixing_rewrite, monkeypatch):
    monkeypatch.setattr(backbone.tokenizer, "decode", lambda ids, **_: " ".join(map(str, ids)))
    monkeypatch.setattr(backbone, "ends_line", lambda token: token % 4 == 0)
    for prompt in prompts(examples[:3]):
        written = map(int, generate(backbone, [prompt], mixing_rewrite, 20)[0].split())
        example = Example(torch.tensor([*prompt, *written]), len(prompt))
        assert score(backbone, [example], mixing_rewrite, 1).is_greedy.item()
        assert not score(backbone, [example], None, 1).is_greedy.item()


def test_a_method_gets_the_attention_that_the_last_step_paid(backbone, examples, tiny_backbone):
    seen = []
    score(backbone, examples[3:4], seen.append, 1)
    eager = type(backbone.model).from_pretrained(tiny_backbone, attn_implementation="eager")
    paid = torch.cat(eager(examples[3].tokens[None], output_attentions=True).attentions)
    for prefix in seen:
        end = prefix.keys.shape[2]
        torch.testing.assert_close(
            prefix.attention, paid[..., prefix.start : end, :end].mean((1, 2))
        )


def test_what_a_method_does_to_its_prefix_stays_there(backbone, examples):
    def overwrite(prefix):
        prefix.keys.zero_()
        prefix.values.zero_()

    assert score(backbone, examples, overwrite, 8).loss.equal(
        score(backbone, examples, identity, 8).loss
    )


@pytest.mark.parametrize("shift", [1, -1000])
def test_a_position_outside_the_text_is_not_read_from_another_head(backbone, examples, shift):
    with pytest.raises(RuntimeError, match="out of bounds"):
        score(backbone, examples[:1], lambda prefix: prefix.at(prefix.last_step + shift), 1)


def test_numbers_whose_sum_overflows_are_still_finite():
    assert is_finite(torch.full((4,), 3e38))
    assert not is_finite(torch.tensor([torch.inf, -torch.inf]))


def test_a_steps_gradient_reaches_the_rewrite_before_it_and_no_other(backbone, examples):
    shifts = []

    def shift(prefix):
        shifts.append(torch.zeros((), requires_grad=True))
        return Update(prefix.last_step, values=shifts[-1])

    for step in run_pass(backbone, examples[3:4], shift):
        *earlier, last = torch.autograd.grad(step.loss.sum(), shifts, allow_unused=True)
        assert last != 0
        assert earlier == [None] * len(earlier)
    assert len(shifts) == 5


@pytest.mark.parametrize(
    ("rewrite", "cause"),
    [
        (lambda p: p.values, "an Update or None, not Tensor"),
        (lambda p: Update(p.last_step[0]), r"int64 of the shape \(3, n\)"),
        (lambda p: Update(p.last_step + 1), "from 0 to"),
        (lambda p: Update(p.last_step * 0), "none twice"),
        (lambda p: Update(p.last_step, values=torch.ones(7)), r"values have the shape \(7,\)"),
        (lambda p: Update(p.last_step, keys=torch.tensor(torch.nan)), "keys hold NaN"),
        (lambda p: Update(p.last_step, carry=[1]), "carry should be a tensor"),
    ],
)
def test_a_faulty_update_is_named(backbone, examples, rewrite, cause):
    with pytest.raises(MethodError, match=cause):
        score(backbone, examples, rewrite, 8)


@pytest.mark.parametrize("kind", ["gpt2", "qwen3", "gpt_neox"])
def test_other_architectures_are_read_by_steps_too(kind, backbone, examples, tmp_path):
    from transformers import AutoConfig, AutoModelForCausalLM

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "vocab_size": 258}
    config = AutoConfig.for_model(kind, num_attention_heads=4, num_key_value_heads=4, **sizes)
    AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    backbone.tokenizer.save_pretrained(tmp_path)
    other = Backbone(tmp_path, "float32", "cpu")
    torch.testing.assert_close(
        *(score(other, examples, r, 8).loss.float() for r in (identity, None))
    )
