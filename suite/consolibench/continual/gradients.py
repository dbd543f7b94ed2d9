"""Fixed features of images: how strong the edges of each direction are, in each part."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

_DIRECTIONS = 12
_NUMBERS_AT_ONCE = 1 << 16  # of the images, so that their edges stay in the processor's cache


def gradient_features(inputs: Tensor, cells: int | None = 4) -> Tensor:
    """Describe images by "Histograms of Oriented Gradients", and by their mean colours.

    Nothing in them is fitted to data, so they cost no bytes. They are given as frequencies over the
    cells and the directions, which makes a few of them hold most of the variance.

    Args:
        inputs: Images (rows, channels, height, width), or traces (rows, latent).
        cells: Along each side of an image. None leaves the images as they are.

    Returns:
        Traces (rows, cells² × (12 + channels)). Inputs that are traces already are unchanged.
    """
    if cells is None or inputs.ndim == 2:
        return inputs
    down, across = (_tents(length, cells).to(inputs) for length in inputs.shape[2:])
    over_cells, over_directions = (_cosines(n).to(inputs) for n in (cells, _DIRECTIONS))
    found = []
    for images in torch.split(inputs, max(1, _NUMBERS_AT_ONCE // math.prod(inputs.shape[1:]))):
        histograms = down.T @ (_edges(images) @ across)
        histograms[:, 0] += histograms[:, -1]  # the angles −π and π are the same
        histograms = (histograms[:, :-1] + 1e-6).sqrt()
        histograms = normalize(histograms.flatten(1)).view_as(histograms)
        histograms = torch.einsum("ndyx,df->nfyx", histograms, over_directions)
        colours = torch.einsum("ncyx,cf->nfyx", images, _cosines(images.shape[1]).to(images))
        colours = down.T @ colours @ across / cells  # about as long as the histograms
        found.append((over_cells.T @ torch.cat([histograms, colours], 1) @ over_cells).flatten(1))
    return torch.cat(found)


def _edges(images: Tensor) -> Tensor:
    """Share each pixel's gradient between the two nearest of 13 angles, from −π to π."""
    grey = pad(images.mean(1, keepdim=True), (1, 1, 1, 1), "replicate")
    dx = grey[..., 1:-1, 2:] - grey[..., 1:-1, :-2] + 1e-6  # the angle of 0 has no derivative
    dy = grey[..., 2:, 1:-1] - grey[..., :-2, 1:-1]
    strength = (dx * dx + dy * dy + 1e-12).sqrt()
    angle = (dy.atan2(dx) / math.tau + 0.5).clamp(0, 1 - 1e-6) * _DIRECTIONS
    lower, above = angle.long(), strength * angle.frac()
    edges = images.new_zeros(len(images), _DIRECTIONS + 1, *images.shape[2:])
    return edges.scatter_(1, lower, strength - above).scatter_(1, lower + 1, above)


def _tents(pixels: int, cells: int) -> Tensor:
    """Return the weights (pixels, cells) of the means over overlapping cells along a line."""
    place, centre = ((torch.arange(n) + 0.5) / n for n in (pixels, cells))
    weights = (1 - (place[:, None] - centre).abs() * min(cells, pixels)).clamp(min=0)
    return weights / weights.sum(0)


def _cosines(length: int) -> Tensor:
    """Return the orthonormal basis (length, frequencies) of the discrete cosine transform."""
    steps = torch.arange(length)
    return normalize(torch.cos(math.pi / length * (steps[:, None] + 0.5) * steps), dim=0)
