"""Reads the steps with which several prompts start only once, however many prompts share them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch

from consolibench.language.cache.kv_cache import KVCache, Text, advance
from consolibench.language.model.backbone import Backbone
from consolibench.language.model.hooks import Hook
from consolibench.language.model.passes import steps_of


@torch.no_grad()
def shared_starts(
    backbone: Backbone, prompts: Sequence[Sequence[int]], hook: Hook
) -> Iterator[tuple[int, KVCache]]:
    """Yield each prompt's index, with the cache after the steps that it shares with another.

    A prompt's last step is left unread, since the logits that follow it are wanted.
    """
    steps = [[*steps_of(prompt, backbone, hook)][:-1] for prompt in prompts]
    # Prompts that share so many steps, with the cache before the last of those.
    waiting = [([*range(len(prompts))], 0, KVCache([Text(0)]))]
    while waiting:
        indices, shared, cache = waiting.pop()
        if shared:
            cache, step = cache.fork(0), steps[indices[0]][shared - 1]
            advance(backbone.model, [cache], {0: step}, torch.zeros(0, dtype=torch.int64))
            hook.end_step(cache)
        by_next_step = defaultdict(list)
        for index in indices:
            by_next_step[tuple(steps[index][shared]) if steps[index][shared:] else ()].append(index)
        for next_step, sharing in by_next_step.items():
            if next_step and len(sharing) > 1:
                waiting.append((sharing, shared + 1, cache))
            else:
                yield from ((index, cache) for index in sharing)
