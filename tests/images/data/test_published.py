"""The real download code, against stand-ins on this machine."""

import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from consolibench.core.errors import UsageError
from consolibench.images.data.dataset import load
from consolibench.images.data.schemas import Hub

CARD = """---
configs:
- config_name: plain_text
  data_files:
  - {split: train, path: plain_text/train-*}
  - {split: test, path: plain_text/test-*}
  - {split: extra, path: plain_text/extra-*}
dataset_info:
  config_name: plain_text
  features:
  - {name: img, dtype: image}
  - {name: label, dtype: int64}
---
"""


def test_the_hub_gives_the_same_images_once_and_no_other_split(generate, workspace, tmp_path):
    copy, hub = generate("cifar10"), tmp_path / "hub"
    copy.write("parquet", hub / "plain_text")
    (hub / "plain_text" / "extra-0.parquet").write_text("Reading this would raise.")
    (hub / "README.md").write_text(CARD)
    source = copy.source.model_copy(update={"hub": Hub(path=str(hub), config="plain_text")})
    assert copy.is_in(load(source, workspace))
    hub.rename("gone")
    assert copy.is_in(load(source, workspace))


@pytest.mark.parametrize("task", ["emnist", "emnist-letters"])
def test_emnist_comes_through_torchvision_and_is_set_upright(
    generate, workspace, monkeypatch, tmp_path, request, task
):
    from torchvision.datasets import EMNIST

    copy, archive = generate(task), tmp_path / "gzip.zip"
    with zipfile.ZipFile(archive, "w") as file:
        for name, content in [*generate("emnist").emnist(), *generate("emnist-letters").emnist()]:
            file.writestr(f"gzip/{name}", content)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    request.addfinalizer(server.shutdown)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(EMNIST, "url", f"http://127.0.0.1:{server.server_port}/gzip.zip")
    monkeypatch.setattr(EMNIST, "md5", hashlib.md5(archive.read_bytes()).hexdigest())
    assert copy.is_in(load(copy.source, workspace))


def test_a_dead_link_names_the_files_and_the_folder(generate, workspace):
    with pytest.raises(UsageError) as caught:
        load(generate("svhn").source, workspace)
    assert f"train_32x32.mat and test_32x32.mat in {Path('data/svhn').resolve()}" in str(
        caught.value
    )
