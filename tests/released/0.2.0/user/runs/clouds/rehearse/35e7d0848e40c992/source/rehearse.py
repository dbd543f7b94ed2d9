from dataclasses import dataclass

import torch
from torch.nn.functional import cross_entropy

from consolibench import continual


@dataclass
class Rehearse(continual.ContinualMethod):
    """Uses the documented helpers of the continual family."""

    ablation = {"replayed": 0}

    replayed: int = 16

    def recall(self, memory, examples=None):
        self.net = continual.sized_network(self.stream, self.stream.budget // 2, examples)
        if memory:
            continual.unpack_module(self.net, memory["net"])

    def consolidate(self, memory, day):
        assert 0 <= day.index < day.days and len(day.validation[1]) > 0
        assert set(day.classes) <= set(self.stream.seen) and self.stream.seed >= 0
        self.recall(memory, day.inputs)
        store = continual.Store(self.stream, memory, bits=4)
        optimiser = torch.optim.Adam(self.net.parameters(), 2e-2)
        for _ in range(60):
            new = continual.balanced_order(day.labels)[:16]
            old = torch.randperm(len(store.labels))[: self.replayed]
            x = torch.cat([store.as_stored(day.inputs[new]), store.inputs[old]])
            optimiser.zero_grad()
            cross_entropy(self.net(x), torch.cat([day.labels[new], store.labels[old]])).backward()
            optimiser.step()
        return store.fill(day.inputs, day.labels, {"net": continual.pack_module(self.net)})

    def predict(self, inputs):
        return self.net(inputs).softmax(-1)
