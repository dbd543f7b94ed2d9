"""Writes generated images in each published format."""

import gzip
import io
import pickle
import struct
import tarfile

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet
from scipy.io import savemat

from consolibench.catalogue import lookup
from consolibench.core.workspace import Workspace
from consolibench.images.data.dataset import load


class Copy:
    """Random images of a task's shape, which can be published in any of its formats."""

    def __init__(self, task):
        self.source = source = lookup.bundled_task(task).data
        random = np.random.default_rng(0)
        self.splits = {
            split: (
                random.integers(0, 256, (rows, *source.shape), np.uint8),
                np.arange(rows) % source.classes,
            )
            for split, rows in (("train", 100), ("test", max(50, source.classes)))
        }

    def write(self, form, folder):
        for name, content in getattr(self, form)():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    def idx(self, stems=("train", "t10k"), axes=(0, 1, 2), first_label=0):
        for stem, (pixels, labels) in zip(stems, self.splits.values(), strict=True):
            for kind, array in (
                ("images-idx3", pixels[..., 0].transpose(axes)),
                ("labels-idx1", labels + first_label),
            ):
                header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
                yield f"{stem}-{kind}-ubyte", header + array.astype(np.uint8).tobytes()

    def idx_gz(self):
        return [(f"{name}.gz", gzip.compress(content)) for name, content in self.idx()]

    def emnist(self):
        part, first_label = ("letters", 1) if self.source.classes == 26 else ("balanced", 0)
        files = self.idx((f"emnist-{part}-train", f"emnist-{part}-test"), (0, 2, 1), first_label)
        return [(f"{name}.gz", gzip.compress(content)) for name, content in files]

    def mat(self):
        for split, (pixels, labels) in self.splits.items():
            classes = np.where(labels == 0, 10, labels).astype(np.uint8)[:, None]
            savemat(buffer := io.BytesIO(), {"X": pixels.transpose(1, 2, 3, 0), "y": classes})
            yield f"{split}_32x32.mat", buffer.getvalue()

    def _batches(self):
        names = {"train": [f"data_batch_{n}" for n in range(1, 6)], "test": ["test_batch"]}
        if self.source.classes == 100:
            names = {"train": ["train"], "test": ["test"]}
        for split, (pixels, labels) in self.splits.items():
            planes, parts = pixels.transpose(0, 3, 1, 2).reshape(len(pixels), -1), len(names[split])
            yield from zip(
                names[split], np.split(planes, parts), np.split(labels, parts), strict=True
            )

    def _columns(self, labels, plural=""):
        if self.source.classes == 100:
            return {f"coarse_label{plural}": labels // 5, f"fine_label{plural}": labels}
        return {f"label{plural}": labels}

    def cifar_python(self):
        for name, planes, labels in self._batches():
            columns = {k.encode(): v.tolist() for k, v in self._columns(labels, "s").items()}
            content = pickle.dumps({b"data": planes, **columns}, protocol=2)
            yield name, content.replace(b"numpy._core", b"numpy.core")  # as NumPy 1 wrote it

    def cifar_binary(self):
        for name, planes, labels in self._batches():
            rows = np.column_stack([*self._columns(labels).values(), planes])
            yield f"{name}.bin", rows.astype(np.uint8).tobytes()

    def cifar_archive(self):
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
            for name, content in self.cifar_python():
                member = tarfile.TarInfo(f"cifar-10-batches-py/{name}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        yield f"cifar-{self.source.classes}-python.tar.gz", buffer.getvalue()

    def class_folders(self):
        for split, (pixels, labels) in self.splits.items():
            for row, (image, label) in enumerate(zip(pixels, labels, strict=True)):
                Image.fromarray(image).save(buffer := io.BytesIO(), "png")
                yield f"{split}/class_{label:02}/{row}.png", buffer.getvalue()
            yield f"{split}/class_00/._0.png", b"what macOS leaves in an archive"

    def parquet(self):
        """Two shards a split, with the rows in reverse."""
        for split, (pixels, labels) in self.splits.items():
            cells = []
            for image in pixels:
                Image.fromarray(image.squeeze()).save(buffer := io.BytesIO(), "png")
                cells.append({"bytes": buffer.getvalue(), "path": "x.png"})
            for shard in range(2):
                table = pa.table(
                    {"img": cells[::-1][shard::2], **self._columns(labels[::-1][shard::2])}
                )
                parquet.write_table(table, buffer := io.BytesIO())
                yield f"{split}-0000{shard}-of-00002.parquet", buffer.getvalue()

    def is_in(self, dataset):
        def rows(pixels, labels):
            return sorted(zip(map(np.ndarray.tobytes, pixels), labels.tolist(), strict=True))

        return all(
            rows(*dataset.split(name)) == rows(*split) for name, split in self.splits.items()
        )


@pytest.fixture
def generate():
    return Copy


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "data").mkdir()
    return Workspace(tmp_path / "runs", tmp_path / "cache", (tmp_path / "data",))


@pytest.fixture
def read(write, workspace):
    """Loads a user's data, given what its task file has under `data:`."""

    def read(data):
        path = write("task.yaml", f"name: own\nfamily: vision\ndata: {{{data}}}\n")
        return load(lookup.find_task(str(path)).data, workspace)

    return read
