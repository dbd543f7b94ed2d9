"""The work that all methods and budgets share: checking the backbone, and reading the documents."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import Tensor, tensor

from consolibench.core import progress
from consolibench.core.devices import note_device
from consolibench.core.hashing import digest
from consolibench.language.cache.rewrites import Layout
from consolibench.language.cache.slots import Cache
from consolibench.language.documents.data.questions import Document, Split
from consolibench.language.documents.plan import SCORED, STORED_BYTES, Material, ReadingSetup
from consolibench.language.documents.reading import (
    Reading,
    Tokens,
    as_one_step,
    read_document,
    repeat_document,
)
from consolibench.language.documents.tokenised import Tokenised, tokenise, within
from consolibench.language.model.backbone import Backbone, Tokeniser
from consolibench.language.phases.checked_backbone import load_checked, save_backbone
from consolibench.language.phases.hardware import explain_full_gpu
from consolibench.language.plan import BACKBONE

_LAYOUT = "layout.json"


@explain_full_gpu()
def freeze(material: Material, folder: Path) -> None:
    """Check the backbone, and save it where a container may read it."""
    backbone, layout = load_checked(material.pretrained, material.protocol)
    save_backbone(backbone, folder / BACKBONE)
    (folder / _LAYOUT).write_text(json.dumps(asdict(layout)))


@explain_full_gpu()
def read(setup: ReadingSetup, folder: Path) -> None:
    """Store the cache and the queries of each document, until the next would not fit."""
    backbone, room = load_backbone(setup.material), STORED_BYTES
    config, layout = backbone.model.config, load_layout(setup.material)
    numbers = layout.layers * (2 * layout.heads + config.num_attention_heads) * layout.size
    for tokens in _documents(setup, backbone):
        if (room := room - len(tokens) * numbers * backbone.model.dtype.itemsize) < 0:
            break
        save_file(read_document(backbone, tokens), folder / _name("read", tokens))
    note_device(folder, setup.material.protocol.device)


@explain_full_gpu()
def repeat(setup: ReadingSetup, folder: Path) -> None:
    """Store the repeat of each document whose reading is stored, with the time that it took."""
    assert setup.readings
    readings = Readings(load_backbone(setup.material), [setup.readings])
    for tokens in _documents(setup, readings.backbone):
        if (setup.readings / _name("read", tokens)).exists():
            repeated, seconds = readings.repeat(readings.cache(tokens))
            timed = vars(repeated) | {"microseconds": tensor([round(seconds * 1e6)])}
            save_file(timed, folder / _name("repeated", tokens))
    note_device(folder, setup.material.protocol.device)


def load_backbone(material: Material) -> Backbone:
    """Load what `freeze` saved."""
    return Backbone(material.weights, material.protocol.dtype, material.protocol.device)


def load_layout(material: Material) -> Layout:
    """Load the shape of the backbone's cache."""
    return Layout(**json.loads((material.frozen / _LAYOUT).read_bytes()))


def load_split(
    material: Material, tokeniser: Tokeniser, *splits: Split
) -> list[tuple[Document, Tokenised]]:
    """Return the protocol's documents of some splits, cut to its length, each with its tokens."""
    protocol = material.protocol
    cut = (within(d, tokeniser, protocol.max_tokens) for d in material.documents(*splits))
    return [(document, tokenise(document, tokeniser, protocol.reply_tokens)) for document in cut]


@dataclass(frozen=True)
class Readings:
    """Loads what the stages have stored in `folders`, and has the backbone read anything else."""

    backbone: Backbone
    folders: Sequence[Path] = ()

    def cache(self, tokens: Tokens) -> Cache:
        """Return the whole cache of a document."""
        stored = self._load("read", tokens)
        return as_one_step(self.backbone, tokens, stored or read_document(self.backbone, tokens))

    def repeat(self, cache: Cache) -> tuple[Reading, float]:
        """Return a document's repeat, and the CPU seconds that it took, whenever that was."""
        if stored := self._load("repeated", cache.tokens[0].tolist()):
            seconds = int(stored.pop("microseconds")) / 1e6
            return Reading(**stored), seconds
        before = time.process_time()
        return repeat_document(self.backbone, cache), time.process_time() - before

    def _load(self, kind: str, tokens: Tokens) -> dict[str, Tensor]:
        for path in (folder / _name(kind, tokens) for folder in self.folders):
            if path.exists():
                return {k: x.to(self.backbone.model.device) for k, x in load_file(path).items()}
        return {}


def _documents(setup: ReadingSetup, tokeniser: Tokeniser) -> Iterator[list[int]]:
    """Yield the tokens of the stage's documents, and report the progress."""
    documents = load_split(setup.material, tokeniser, *SCORED)[setup.part]
    for done, (_, tokenised) in enumerate(documents, 1):
        yield tokenised.tokens
        progress.report(done / len(documents))


def _name(kind: str, tokens: Tokens) -> str:
    return f"{kind}-{digest(list(tokens))}.safetensors"
