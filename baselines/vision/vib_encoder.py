import copy
from dataclasses import dataclass

from consolibench.baselines.vision.vib import Vib
from pydantic import PositiveInt
from torch import Tensor, nn

from consolibench.vision import Memory, Recall


@dataclass
class VibEncoder(Vib):
    """`vib` in place of the encoder's bottleneck, trained end to end on the images.

    The online baseline of Extended Data Figure 1 of "Why the Brain Consolidates". Its convolutions
    start from the autoencoder's.
    """

    needs = "pixels"
    ablation = None  # `online` does not train the encoder

    epochs: PositiveInt = 3

    def fit(self, memory: Memory) -> None:
        *convolutions, bottleneck = copy.deepcopy(memory.encoder).requires_grad_(True)
        assert isinstance(bottleneck, nn.Linear)
        self.posterior = nn.Sequential(
            *convolutions, nn.Linear(bottleneck.in_features, 2 * memory.latent)
        )
        self.readout = memory.new_readout()
        networks = nn.ModuleList([self.posterior, self.readout])
        memory.train_readout(networks, memory.labelled, self.loss, epochs=self.epochs)

    def recall(self, traces: Tensor) -> Recall:
        mean, _ = self.posterior(traces).chunk(2, dim=-1)
        return Recall([mean], [self.readout(mean).softmax(-1)])
