import copy
from dataclasses import dataclass

from consolibench.baselines.vision.vib import Vib
from pydantic import PositiveInt
from torch import Tensor, nn

from consolibench.vision import Memory, Recall


@dataclass
class VibEncoder(Vib):
    """Trains the encoder and the classifier together on images, with the bottleneck of `vib`.

    The bottleneck replaces the encoder's last layer, and the convolutions start from the
    autoencoder's. This is the online baseline of Extended Data Figure 1 of "Why the Brain
    Consolidates".
    """

    needs = "pixels"
    ablation = None  # `online` does not train the encoder

    epochs: PositiveInt = 3  # passes over the training data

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
