from dataclasses import dataclass

from torch.nn.functional import normalize

from consolibench.language import Cache, LanguageMethod, Slots


@dataclass
class KeyDiff(LanguageMethod):
    """Keeps the keys that are least like the mean key.

    From "KeyDiff: Key Similarity-Based KV Cache Eviction for Long-Context LLM Inference in
    Resource-Constrained Environments" (Park et al., 2025).
    """

    role = "control"

    def compress(self, cache: Cache, slots: int) -> Slots:
        keys = normalize(cache.keys, dim=-1)
        return cache.top(-(keys @ keys.mean(3)[..., None])[..., 0], slots)
