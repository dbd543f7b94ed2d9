from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cross_entropy

from consolibench.language import Slots
from consolibench.language.cache.slots import attention_paid
from consolibench.language.documents import lazy_attention, reading
from consolibench.language.documents.answering import losses_and_logits, match, replies
from consolibench.language.documents.data.questions import Question
from consolibench.language.documents.encoding import decode
from consolibench.language.documents.reading import after_document, read_document
from consolibench.language.documents.tokenised import Asked
from consolibench.language.model.backbone import Backbone

PROMPTS = ["\nSo 2 and 4?", "\nSo 3 and 9?", "\nSo what of 11\nand 121?"]


def asked(backbone):
    prompts = [backbone.encode(prompt, start=False) for prompt in PROMPTS]
    return [Asked([*p, 20, 21, 22], [(len(p), len(p) + 3)]) for p in prompts]


def answers(backbone, cache, kept, batch=8, order=1):
    """The losses and the replies, from the bytes of `kept`."""
    tokens = cache.tokens[0].tolist()
    start = after_document(backbone, tokens, decode(cache.encoded(kept), cache.layout))
    losses = [
        x.item() for x, _ in losses_and_logits(backbone, start, asked(backbone)[::order], batch)
    ]
    questions = [Question(prompt=prompt, answer="") for prompt in PROMPTS[::order]]
    return losses[::order], replies(backbone, start, questions, batch, 4)[::order]


def counts(kept):
    return (kept.positions[0] >= 0).sum(2)


@pytest.mark.parametrize("kind", ["llama", "qwen3", "gpt2"])
def test_keeping_everything_at_full_precision_is_the_plain_model(kind, other_backbone, cache_of):
    backbone = Backbone(other_backbone(kind, initializer_range=0.2), "float32", "cpu")
    tokens = cache_of().tokens[0].tolist()
    cache = replace(cache_of(), **read_document(backbone, tokens))
    positions = torch.zeros(cache.keys.shape[:4], dtype=torch.int64)
    losses, written = answers(backbone, cache, Slots(cache.keys, cache.values, positions, bits=32))
    for text, loss, reply in zip(asked(backbone), losses, written, strict=True):
        whole = torch.tensor([tokens + text.tokens])
        logits = backbone.model(whole).logits[0]
        assert loss == pytest.approx(cross_entropy(logits[-4:-1], whole[0, -3:]).item(), 1e-5)
        plain = backbone.model.generate(whole[:, :-3], max_new_tokens=4, do_sample=False)
        assert reply == backbone.tokenizer.decode(plain[0, whole.shape[1] - 3 :], True)


def test_an_answer_does_not_depend_on_its_batch(backbone, cache_of):
    cache = cache_of()
    kept = cache.most(cache.values.norm(dim=-1), 3, bias=True)
    together = answers(backbone, cache, kept)
    for other in (answers(backbone, cache, kept, 1), answers(backbone, cache, kept, 2, order=-1)):
        assert other == (pytest.approx(together[0], 1e-5), together[1])


def test_a_bias_of_log_2_counts_a_slot_twice_and_an_empty_slot_not_at_all(backbone, cache_of):
    cache = cache_of()

    def losses(slots, positions, bias=None):
        keys, values = cache.keys[..., slots, :], cache.values[..., slots, :]
        positions = torch.tensor(positions).expand(keys.shape[:4])
        bias = bias and torch.tensor(bias).log().expand(keys.shape[:4])
        return answers(backbone, cache, Slots(keys, values, positions, bias=bias))[0]

    twice = losses([0, 5, 5], [0, 5, 5])
    assert losses([0, 9, 5], [0, -1, 5], [1.0, 1, 2]) == pytest.approx(twice, 1e-3)
    assert losses([0, 5], [0, 5]) != pytest.approx(twice, 1e-3)


@pytest.mark.parametrize("spread", ["even", "layer", "all"])
@pytest.mark.parametrize("bits", [2, 16, torch.tensor([[2, 8]] * 3)], ids=["2", "16", "mixed"])
def test_the_search_finds_the_best_slots_and_no_more_would_fit(cache_of, bits, spread):
    cache = cache_of()
    torch.manual_seed(0)
    scores = torch.rand(cache.positions.shape) * torch.arange(1, 7).view(3, 2, 1) ** 0.1
    kept = cache.most(scores, bits, spread, bias=True)
    assert len(cache.encoded(kept)) <= cache.budget
    is_kept = (kept.positions[..., None] == cache.positions[..., None, :]).any(3)
    if spread == "even":
        more = replace(cache.top(scores, int(counts(kept).max()) + 1), bits=bits)
        assert len(cache.encoded(replace(more, bias=more.keys[..., 0]))) > cache.budget
        return
    assert is_kept[..., 0].all()
    assert cache.budget - len(cache.encoded(kept)) < 8 * 4 + 4 + 2 * 8 + 2  # the dearest slot
    rivals = 3 if spread == "layer" else 1
    scores, is_kept = (x[..., 1:].reshape(rivals, -1) for x in (scores, is_kept))
    assert (scores.where(is_kept, 9).amin(1) > scores.where(~is_kept, 0).amax(1)).all()
    assert (counts(kept).sum(1).diff().abs().max() <= 1) == (spread == "layer")


def test_under_an_uneven_spread_top_gives_ties_to_the_latest_of_all_heads(cache_of):
    cache = cache_of(bits=4, spread="all")
    kept = cache.top(torch.zeros(()), cache.affords(4))
    assert counts(kept).max() - counts(kept).min() <= 1
    assert (kept.positions.amax(3) == cache.keys.shape[3] - 1).all()
    assert counts(cache.top(torch.zeros(()), 10)).sum() == 10 * 6


def test_rounded_is_what_the_bytes_hold_and_lets_gradients_through(cache_of):
    cache = cache_of()
    kept = cache.most(cache.values.norm(dim=-1), 2)
    rounded = cache.rounded(replace(kept, values=kept.values.requires_grad_()))
    decoded = decode(cache.encoded(kept), cache.layout)
    assert (rounded.keys.equal(decoded.keys), rounded.values.equal(decoded.values)) == (True, True)
    cache.read([[5, 6]], rounded, [[1]]).logits.std().backward()
    assert kept.values.grad[kept.positions >= 0].any()
    assert not kept.values.grad[kept.positions < 0].any()


def test_a_reading_has_the_queries_and_shares_of_the_models_own_attention(backbone, cache_of):
    cache, texts = cache_of(), [[5, 6, 7], [8, 9]]
    found, length = cache.read(texts), cache.keys.shape[3]
    paid = (found.queries @ cache.keys[:, :, :, None].mT).softmax(-1) * found.share[..., None]
    backbone.model.set_attn_implementation("eager")
    plain = backbone.model(
        torch.tensor([cache.tokens[0].tolist() + texts[1]]), output_attentions=True
    )
    expected = torch.stack(plain.attentions, 1)[..., length:, :length]
    torch.testing.assert_close(paid.flatten(2, 3)[..., 3:, :], expected, atol=1e-5, rtol=1e-3)


def test_a_long_document_is_repeated_in_parts_within_the_context(backbone, cache_of):
    cache = cache_of()
    text = backbone.tokenizer.decode(cache.tokens[0, 1:])
    said = backbone.tokenizer.decode(cache.repeat.tokens)
    assert said == f"\n\nRepeat the previous context exactly.\n{text}"
    backbone.max_positions = cache.keys.shape[3] + 200
    parts = backbone.tokenizer.decode(reading.repeat_document(backbone, cache).tokens)
    assert parts.count("\n\nRepeat") == 3
    assert f"starting with{text[119:127]}\n{text[127:254]}\n\nRepeat" in parts


@pytest.mark.parametrize(
    ("use", "is_whole"),
    [
        (lambda a: a[..., -1, :], False),
        (lambda a: a[..., -8:, :-8], False),
        (lambda a: a.sum(3) + a.mean(dim=-2) * a.shape[3], False),
        (lambda a: (2 * a).amax(3), True),
        (lambda a: torch.cat([a, a])[:, 0, :, ::2].sum(3, keepdim=True), True),
    ],
)
def test_the_attention_is_computed_only_as_far_as_it_is_used(cache_of, monkeypatch, use, is_whole):
    cache = cache_of()
    expected = use(attention_paid(cache.queries, cache.keys))
    torch.testing.assert_close(use(cache.attention), expected, atol=1e-4, rtol=1e-4)
    monkeypatch.setattr(lazy_attention, "MAX_BYTES", 100_000)
    if is_whole:
        with pytest.raises(MemoryError, match="take its last rows"):
            use(replace(cache).attention)
    else:
        assert use(replace(cache).attention).shape == expected.shape


def test_a_reply_matches_whole_words_in_any_spelling():
    assert match("It was  NEW\nYork.", [["NYC", "New York"]]) == 1
    assert match("In 1990, with 12.", [["1"], ["12"], ["199"], ["in"]]) == 0.5


@pytest.mark.parametrize(
    ("reply", "right", "wrong"),
    [
        ("It sold 1,200.", ["1200", "1,200"], ["1", "200"]),
        ("About 3.5 km", ["3.5", "3.5 km"], ["3", "5", "5 km"]),
        ("1.apple 2.pear, 4417,9023", ["apple", "pear", "4417", "9023"], ["44179023"]),
    ],
)
def test_a_reply_matches_only_whole_numbers(reply, right, wrong):
    assert match(reply, [[spelling] for spelling in right]) == 1
    assert match(reply, [wrong]) == 0
