from dataclasses import dataclass

from consolibench.vision import Labelled, Langevin, Readout, Recall, VisionMethod, train


@dataclass
class Dreamer(VisionMethod):
    """Uses every documented part of the vision contract."""

    labels = "all"
    needs = "autoencoder"
    ablation = "noise"

    def fit(self, memory):
        assert len(memory.labelled.labels) == len(memory.a.labels) + len(memory.b_traces)
        assert memory.encoder(memory.decoder(memory.b.traces[:2])).shape == (2, memory.latent)
        inference = Langevin(prior=0.1, steps=2, step_size=0.1, noise=0.0, energy="sum")
        slept = inference.sleep(memory.decoder, memory.b.traces, seed=0)
        self.first = memory.new_readout(dropout=0.0)
        memory.train_readout(self.first, Labelled(slept, memory.b.labels), loss=None, epochs=1)
        self.second = Readout(memory.latent, memory.classes, hidden=16, dropout=0.0)
        train(
            self.second,
            memory.labelled,
            memory.validation,
            loss=None,
            epochs=2,
            lr=1e-2,
            weight_decay=0.0,
            patience=None,
            batch_size=64,
            schedule="cosine",
            perturb=lambda traces: 0.9 * traces,
        )
        self.third = memory.readout

    def classify(self, traces):
        return [(self.first(traces) + self.second(traces) + self.third(traces)).softmax(-1)]

    def recall(self, traces):
        return Recall(
            traces=[traces],
            probabilities=self.classify(traces),
            diagnostics={"norm": traces.norm(dim=-1)},
        )
