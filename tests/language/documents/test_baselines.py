from dataclasses import replace

import pytest
import torch

from consolibench.catalogue import lookup
from consolibench.catalogue.requests import applicable
from consolibench.execution.learners.local import import_method
from consolibench.language import CannotFitError
from consolibench.language.columns import DROP_AND_ROUND

BASELINES = {method.name: method for method in applicable(lookup.bundled_task("facts"))}


def baseline(name, **settings):
    return import_method(BASELINES[name].code)(**settings)


def divergence(cache, kept, texts):
    places = [range(len(text)) for text in texts]
    full, ours = (cache.read(texts, k, places).logits.log_softmax(-1) for k in (None, kept))
    return (full.exp() * (full - ours)).sum(1).mean()


def test_the_controls_are_the_baselines_that_say_so_and_the_new_ones_need_documents():
    controls = {name for name, m in BASELINES.items() if m.constants.get("role") == "control"}
    assert controls == set(DROP_AND_ROUND)
    of_steps = {method.name for method in applicable(lookup.bundled_task("chains-budget"))}
    assert of_steps - BASELINES.keys() == {"retrained"}
    assert {name for name, m in BASELINES.items() if "needs" not in m.constants} < of_steps


def test_quantised_takes_the_greatest_depth_that_fits_or_declines(cache_of):
    cache = cache_of(keep=0.5)  # 16 bytes a slot, of which 4.5 are scales
    assert baseline("quantised").compress(cache, 0).bits == 5
    with pytest.raises(CannotFitError):
        baseline("quantised").compress(cache_of(keep=0.125), 0)


@pytest.mark.parametrize("pooling", ["max", "rms"])
def test_kvzip_scores_by_the_attention_of_the_repeat(cache_of, pooling):
    cache = cache_of()
    paid = (cache.repeat.queries @ cache.keys[:, :, :, None].mT).softmax(-1)
    paid = (paid * cache.repeat.share[..., None]).flatten(3, 4)
    expected = paid.amax(3) if pooling == "max" else paid.square().mean(3).sqrt()
    scores = baseline("kvzip", pooling=pooling, sinks=2).scores(cache, cache.repeat)
    torch.testing.assert_close(scores[..., 2:], expected[..., 2:])
    assert scores[..., :2].isinf().all()


def test_expected_attention_is_that_of_gaussian_queries_at_the_next_position(cache_of):
    cache, length = cache_of("abc def"), 8
    mean, deviation = torch.linspace(-1, 1, 8), torch.eye(8)[0]
    unturned = mean + deviation * torch.tensor([1.0, -1] * 4)[:, None]
    queries = cache.moved(unturned, torch.arange(length)[:, None]).expand_as(cache.queries)
    scores = baseline("expected-attention", sinks=0, future=1).scores(
        replace(cache, queries=queries)
    )
    by_mean, by_deviation = (cache.keys @ cache.moved(x, length) for x in (mean, deviation))
    expected = (by_mean + by_deviation**2 / 2).softmax(-1) * cache.values.norm(dim=-1)
    torch.testing.assert_close(scores, expected)


def test_matching_is_kvzip_without_its_fit_and_nearer_to_the_whole_cache_with_it(cache_of):
    cache = cache_of(keep=0.125)
    settings = {"bits": 8, "pooling": "max"}
    evicted = baseline("attention-matching", fitted=False, **settings).compress(cache, 0)
    assert cache.encoded(evicted) == cache.encoded(baseline("kvzip", **settings).compress(cache, 0))
    fitted = baseline("attention-matching", **settings).compress(cache, 0)
    assert len(cache.encoded(fitted)) <= cache.budget
    repeat = [cache.repeat.tokens.tolist()]
    assert divergence(cache, fitted, repeat) < 0.8 * divergence(cache, evicted, repeat)


@torch.no_grad()
def test_a_cartridge_learns_to_predict_as_the_whole_cache_does(cache_of):
    cache = cache_of(keep=0.125)
    method = baseline("cartridge", fitted=False, bits=16, steps=6, length=6, lr=0.1)
    batches = method.batches(cache)
    assert [len(texts) for texts in batches] == [method.written + method.quoted] * 6
    method.batches = lambda cache: [batches[0]] * 6
    before, after = (m.compress(cache, 0) for m in (replace(method, steps=0), method))
    assert divergence(cache, after, batches[0]) < 0.8 * divergence(cache, before, batches[0])


def test_merge_does_not_pass_for_an_eviction_if_one_head_keeps_everything(cache_of):
    cache = cache_of(keep=0.5, spread="all")
    keys = cache.keys.abs()
    keys[0, 0, 0] = torch.randn(keys.shape[3:], generator=torch.Generator().manual_seed(0))
    cache, slots = replace(cache, keys=keys), cache.affords(16)
    evicted, merged = (baseline(name).compress(cache, slots) for name in ("keydiff", "merge"))
    assert (evicted.positions[0, 0, 0] >= 0).sum() == keys.shape[3]
    assert not torch.equal(merged.values, evicted.values)
