from functools import partial

import pytest
import torch

from consolibench.language import Slots
from consolibench.language.data.formats import Problem
from consolibench.language.model.backbone import Backbone
from consolibench.language.model.hooks import Compressing
from consolibench.language.model.passes import score


def caches_of_one_line_twice(backbone):
    caches = []

    def keep_all(cache, slots):
        caches.append(cache)
        return Slots(cache.keys, cache.values, cache.positions)

    example = backbone.example(Problem("a\nsame\nsame", "b", "b", "number"))
    score(backbone, [example], Compressing.on(backbone, keep_all, 1), 1)
    return caches[1:]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 0.02)])
@pytest.mark.parametrize("kind", ["llama", "gpt_neox", "cohere", "glm"])
def test_a_moved_key_is_the_backbones_own_at_that_position(other_backbone, kind, dtype, tolerance):
    one, other = caches_of_one_line_twice(Backbone(other_backbone(kind), dtype, "cpu"))
    earlier, later = (cache.keys[0, 0, :, cache.start :] for cache in (one, other))
    distance_from_later = partial(torch.dist, other=later)
    assert distance_from_later(earlier) > 0.1 * later.norm()
    moved = one.moved(earlier, other.start - one.start)
    assert distance_from_later(moved) < tolerance * later.norm()


def test_moving_keys_is_refused_if_only_some_layers_rotate_them(other_backbone):
    backbone = Backbone(other_backbone("smollm3", no_rope_layers=[1, 0]), "float32", "cpu")
    cache, _ = caches_of_one_line_twice(backbone)
    with pytest.raises(ValueError, match="do not all rotate them"):
        cache.moved(cache.keys, 1)


def test_keys_stay_as_they_are_without_a_rotary_embedding(other_backbone):
    cache, _ = caches_of_one_line_twice(Backbone(other_backbone("gpt2"), "float32", "cpu"))
    assert cache.moved(cache.keys, 5).equal(cache.keys)
