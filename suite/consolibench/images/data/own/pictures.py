"""Brings pictures of mixed sizes and colour modes to one shape."""

import io
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from consolibench.core.errors import UsageError, one_line
from consolibench.images.data.own.parts import check_size
from consolibench.images.data.schemas import STRIDES, OwnImages

log = logging.getLogger(__name__)

T = TypeVar("T")

_DEEP_WHITE = {"I": 65535, "F": 1}  # the usual white of the modes with 16 or 32 bits


class Picture(NamedTuple):
    """An image that has not been decoded yet."""

    name: str  # for a message
    content: Path | bytes | NDArray[np.uint8]


def decode(pictures: Sequence[Picture], data: OwnImages, root: Path) -> NDArray[np.uint8]:
    """Return pixels (rows, height, width, channels), each picture scaled and centre-cropped.

    Without a `shape` they get the median size, and are grey if no picture has any colour.
    """
    if shape := data.shape:
        size = shape[1], shape[0]
    else:
        widths, heights = zip(*_map_images(pictures, _upright_size), strict=True)
        size = median_low(widths), median_low(heights)
        kept_side, shrunk_side = data.kept_and_shrunk_side
        if max(size) > kept_side:
            size = _round_size(size, STRIDES[3], shrunk_side / max(size))
    check_size(len(pictures) * size[0] * size[1] * 3, root)
    byte_white = _white_of_byte_files(pictures, data.white, root)
    rgb = _map_images(
        pictures, lambda image, name: _fit(_to_rgb(image, data.white, byte_white, name), size)
    )
    pixels = np.fromiter(map(np.asarray, rgb), (np.uint8, (size[1], size[0], 3)), len(pictures))

    is_grey = shape[2] == 1 if shape else all((row == row[..., :1]).all() for row in pixels)
    final = _round_size(size, STRIDES[1 if is_grey else 3])
    mode, final_shape = "L" if is_grey else "RGB", (final[1], final[0], 1 if is_grey else 3)
    if not shape:
        log.info("The images are used as %d × %d × %d; `data.shape` changes that.", *final_shape)
    images = (np.asarray(_fit(Image.fromarray(row).convert(mode), final)) for row in pixels)
    return np.fromiter(map(np.atleast_3d, images), (np.uint8, final_shape), len(pixels))


def to_bytes(pixels: NDArray[Any], white: float | None, usual: int, name: str) -> NDArray[np.uint8]:
    """Scale pixels to bytes. Without the task's `white`, they must run from 0 to `usual`."""
    low, high = float(pixels.min(initial=0)), float(pixels.max(initial=0))
    is_usual = -0.01 * usual <= low <= high <= 1.01 * usual  # resampling overshoots a little
    if not (is_usual or (white and np.isfinite(low + high))):
        raise UsageError(
            f"The pixels of {name} run from {low:g} to {high:g}; save them from 0 to {usual}, "
            "or give the value of `white:` under `data:`."
        )
    if pixels.dtype == np.uint8 and (white or usual) == 255:
        return pixels
    return np.asarray(np.rint(pixels * np.float32(255 / (white or usual))).clip(0, 255), np.uint8)


def _white_of_byte_files(pictures: Sequence[Picture], white: float | None, root: Path) -> float:
    """Return a white pixel of 8-bit files. `white` is theirs if it can mean nothing else."""
    if white is None or any(isinstance(picture.content, np.ndarray) for picture in pictures):
        return 255
    if any(_map_images(pictures, lambda image, _: image.mode[0] in _DEEP_WHITE)):
        return 255
    if white > 255:
        raise UsageError(
            f"The images of {root} are read with 8 bits, as 16-bit colour is too, so none can "
            f"reach `white: {white:g}`; give a value up to 255, or save them as arrays in .npz."
        )
    return white


def _map_images(
    pictures: Sequence[Picture], function: Callable[[Image.Image, str], T]
) -> Iterator[T]:
    """Open each picture and yield `function(image, name)`. An error names the one that failed."""
    for name, content in pictures:
        try:
            with _open(content) as image:
                result = function(image, name)
        except UsageError:
            raise
        except Exception as error:  # each decoder has its own ways of saying "corrupt"
            cause = "it is no image" if isinstance(error, UnidentifiedImageError) else None
            raise UsageError(
                f"Cannot read {name} ({cause or one_line(error)}); replace it or remove it."
            ) from error
        yield result


@contextmanager
def _open(content: Path | bytes | NDArray[Any]) -> Iterator[Image.Image]:
    if isinstance(content, np.ndarray):
        yield Image.fromarray(content)
    else:  # given a path, Pillow maps the file, and scrambles a TIFF that lies on its side
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            yield Image.open(file)


def _upright_size(image: Image.Image, name: str) -> tuple[int, int]:
    """Return (width, height) after the rotation that the image's EXIF data asks for."""
    if image.format == "TIFF":
        image.load()  # which turns it, and removes its orientation
    is_turned = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
    return image.size[::-1] if is_turned else image.size


def _to_rgb(image: Image.Image, white: float | None, byte_white: float, name: str) -> Image.Image:
    """Convert to RGB as a viewer would: upright, and on white where it is transparent."""
    image = ImageOps.exif_transpose(image)
    if usual := _DEEP_WHITE.get(image.mode[0]):  # `convert` would clip these
        image = Image.fromarray(to_bytes(np.asarray(image), white, usual, name))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    if byte_white == 255:
        return image
    return Image.fromarray(to_bytes(np.asarray(image), byte_white, 255, name))


def _fit(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Scale and centre-crop an image to `size`, which is (width, height)."""
    return image if image.size == size else ImageOps.fit(image, size)


def _round_size(size: tuple[int, int], stride: int, scale: float = 1) -> tuple[int, int]:
    """Scale (width, height), and round each side to a positive multiple of `stride`."""
    width, height = (stride * max(1, int(side * scale / stride + 0.5)) for side in size)
    return width, height
