"""Loads a pretrained model, checks that it can be read by steps, and saves it."""

from pathlib import Path

from safetensors import SafetensorError

from consolibench.core import progress
from consolibench.core.errors import UsageError, one_line
from consolibench.family.pretrained import PretrainedModel
from consolibench.language.cache.rewrites import Layout, Prefix
from consolibench.language.data.formats import Problem
from consolibench.language.model.backbone import Backbone
from consolibench.language.model.backbone_info import unsupported_backbone
from consolibench.language.model.passes import score
from consolibench.language.task import BackboneProtocol

_SAMPLE_PROBLEM = Problem("What is 2 + 3?", "We add them.\n2 + 3 = 5\n#### 5", "5", "number")
_TOLERANCE = {"float32": 1e-3, "bfloat16": 0.1}


def load_checked(
    pretrained: PretrainedModel, protocol: BackboneProtocol
) -> tuple[Backbone, Layout]:
    """Return the backbone and the shape of its cache, or raise a `UsageError` with its fault."""
    try:
        backbone = Backbone(pretrained.folder, protocol.dtype, protocol.device)
    except (OSError, ValueError, SafetensorError) as error:
        raise UsageError(
            f"{pretrained.name} does not load ({one_line(error)}); it needs safetensors weights "
            "and a tokenizer."
        ) from error
    with progress.part(0, 0):
        return backbone, _check_backbone(backbone, pretrained.name, _TOLERANCE[protocol.dtype])


def save_backbone(backbone: Backbone, folder: Path) -> None:
    """Save the model with its tokenizer."""
    backbone.model.save_pretrained(folder)
    backbone.tokenizer.save_pretrained(folder)
    for path in (folder, *folder.iterdir()):
        path.chmod(0o755 if path.is_dir() else 0o644)  # a container reads them as another user


def _check_backbone(backbone: Backbone, name: str, tolerance: float) -> Layout:
    """Check that reading by steps gives the loss of one pass. Return the shape of the cache."""
    if backbone.tokenizer.eos_token_id is None:
        raise UsageError(f"the tokenizer of {name} has no eos_token; give it one.")
    example, shapes = backbone.example(_SAMPLE_PROBLEM), []

    def note_shape(prefix: Prefix) -> None:
        shapes.append(prefix.keys.shape if prefix.keys.shape == prefix.values.shape else None)

    try:
        stepwise, plain = (score(backbone, [example], r, 1).loss.item() for r in (note_shape, None))
    except (RuntimeError, TypeError, ValueError, AttributeError) as error:
        raise unsupported_backbone(
            name, f"it cannot be read by steps ({one_line(error):.100})"
        ) from error
    if not shapes:
        raise unsupported_backbone(name, "its tokenizer drops line breaks")
    if not (shape := shapes[0]) or not abs(stepwise - plain) <= tolerance:
        raise unsupported_backbone(name, "its attention is not the standard one")
    return Layout(layers=shape[0], heads=shape[1], size=shape[3])
