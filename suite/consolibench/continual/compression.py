"""Compresses the codes of a packed tensor without loss.

bzip2 finds repeats, as in images. Codes that are merely uneven, as rounded weights and statistics
are, come nearer to their entropy with a Huffman code.
"""

import bz2
import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BZIP2 = b"B"  # how its output starts, and that of `_huffman` never does
_HEADER = struct.Struct("<BbB")  # the codes in a byte, the least code, and the greatest above it
_RAW = -15  # zlib's `wbits` for a stream without a header or a checksum


def compress(codes: NDArray[Any]) -> bytes:
    """Return the shortest form of some integers."""
    forms = [bz2.compress(codes.tobytes())]
    if codes.size:  # the first bytes of all codes come first, then the second bytes, and so on
        forms.append(_huffman(codes.ravel().view(np.int8).reshape(codes.size, -1).T.ravel()))
    return min(forms, key=len)


def decompress(body: bytes, kind: str, count: int) -> NDArray[Any]:
    """Undo `compress` for `count` integers, whose type has NumPy's letter `kind`."""
    if body.startswith(_BZIP2):
        return np.frombuffer(bz2.decompress(body), kind)
    group, least, span = _HEADER.unpack_from(body)
    grouped = np.frombuffer(zlib.decompress(body[_HEADER.size :], _RAW), np.uint8)
    digits = grouped[:, None] // (span + 1) ** np.arange(group) % (span + 1)
    planes: NDArray[np.int8] = (digits.ravel()[: count * np.dtype(kind).itemsize] + least).astype(
        np.int8
    )
    return planes.reshape(-1, count).T.ravel().view(kind)


def _huffman(codes: NDArray[np.int8]) -> bytes:
    """Code as many integers at once as fit a byte, since a Huffman code spends whole bits."""
    least = int(codes.min())
    span = int(codes.max()) - least
    group = max(n for n in range(1, 9) if (span + 1) ** n <= 256)
    digits = np.pad(codes.astype(np.int64) - least, (0, -len(codes) % group))
    grouped = digits.reshape(-1, group) @ (span + 1) ** np.arange(group)
    coder = zlib.compressobj(wbits=_RAW, memLevel=9, strategy=zlib.Z_HUFFMAN_ONLY)
    body = coder.compress(grouped.astype(np.uint8).tobytes()) + coder.flush()
    return _HEADER.pack(group, least, span) + body
