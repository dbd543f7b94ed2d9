import math
from dataclasses import dataclass, replace

import torch
from consolibench.baselines.language.kvzip import BLOCK, KVzip
from pydantic import PositiveFloat
from torch import Tensor

from consolibench.language import DocumentCache, Reading, Slots

MAX_BIAS = 3
MAX_QUERIES = 8192  # of one head; a long document has more, of which every few are taken
FLOOR = -18  # of a logarithm of attention: far smaller numbers are slow to multiply


@dataclass
class AttentionMatching(KVzip):
    """Keeps the keys that `kvzip` does, and fits a bias and new values to make up for the others.

    In each head, the bias is fitted so that the repeat's queries pay the kept slots as much
    attention as they paid the whole document, and then the values so that they read the same. From
    "Fast KV Compaction via Attention Matching" (Zweiger et al., 2026), in its variant that keeps
    the keys with the highest attention.
    """

    ablation = {"fitted": False}

    fitted: bool = True  # whether the bias and the values are fitted
    ridge: PositiveFloat = 1e-3  # the penalty on a change, for each query that there is to a slot

    def compress(self, cache: DocumentCache, slots: int) -> Slots:
        return self.matched(cache, cache.repeat, self.scores(cache, cache.repeat))

    def matched(self, cache: DocumentCache, reading: Reading, scores: Tensor) -> Slots:
        """Return the slots with the highest scores, fitted to the queries of a reading."""
        kept = cache.most(scores, self.bits, self.spread, bias=self.fitted)
        if kept.bias is None:
            return kept
        # The keys are rounded before the fit, so that it makes up for that too.
        keys, values, bias = cache.rounded(kept).keys, kept.values.clone(), kept.bias.clone()
        counts = (kept.positions[0] >= 0).sum(2)
        for layer, head in counts.nonzero().tolist():
            own = (0, layer, head)
            filled = (*own, slice(int(counts[layer, head])))
            queries = reading.queries[own].flatten(0, 1)
            queries = queries[:: math.ceil(len(queries) / MAX_QUERIES)]
            log_mass, outputs = attend(queries, cache.keys[own], cache.values[own])
            logits = (queries @ keys[filled].T - log_mass).clamp(FLOOR, -FLOOR)

            shares = logits.exp()  # of the mass that the whole document had
            gain = 1 + self.regress(shares, 1 - shares.sum(1, keepdim=True))[:, 0]
            bias[filled] = gain.clamp(math.exp(-MAX_BIAS), math.exp(MAX_BIAS)).log()

            paid = (logits + bias[filled]).softmax(-1).clamp_(min=math.exp(FLOOR))
            values[filled] += self.regress(paid, outputs - paid @ values[filled])
        return replace(kept, values=values, bias=bias)

    def regress(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """Return the ridge regression of targets (queries, n) on inputs (queries, slots)."""
        gram, (queries, slots) = inputs.T @ inputs, inputs.shape
        gram.diagonal().add_(self.ridge * queries / slots)
        solution: Tensor = torch.linalg.solve(gram, inputs.T @ targets)
        return solution


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the logarithm of each query's attention mass (queries, 1), and what it reads."""
    log_masses, outputs = [], []
    for block in torch.split(queries, BLOCK):
        logits = block @ keys.T
        most = logits.amax(1, keepdim=True)
        weights = logits.sub_(most).clamp_(min=FLOOR).exp_()
        total = weights.sum(1, keepdim=True)
        log_masses.append(most + total.log())
        outputs.append(weights @ values / total)
    return torch.cat(log_masses), torch.cat(outputs)
