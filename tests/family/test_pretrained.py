import hashlib
import logging
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest

from consolibench.core.errors import UsageError
from consolibench.family.pretrained import download_files, explain_failed_download, find_model


class Refusing(BaseHTTPRequestHandler):
    """A hub that refuses each model with the error that it is named after."""

    def do_HEAD(self):
        self.send_response(403 if "Gated" in self.path else 404)
        self.send_header("X-Error-Code", self.path.split("/")[2] if "resolve" in self.path else "")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(
    ("name", "fix"), [("GatedRepo", "accept its terms"), ("RepoNotFound", "check its name")]
)
@pytest.mark.parametrize("setting", ["backbone", "encoder"])
def test_a_gated_or_unknown_model_gets_one_sentence(
    bench_process, sums, request, setting, name, fix
):
    server = HTTPServer(("127.0.0.1", 0), Refusing)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    request.addfinalizer(server.shutdown)
    hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_OFFLINE": "0"}
    task = sums if setting == "backbone" else "digits"
    line = f"run --method online --task {task} --set task.{setting}=maker/{name}"
    printed = bench_process(line, code=2, no_proxy="127.0.0.1", **hub).stderr.splitlines()
    (sentence,) = (line for line in printed if not line.startswith("Reading"))
    assert f"The {setting} maker/{name}" in sentence
    assert fix in sentence


@pytest.fixture(params=["hub", "mirror"])
def hub(request, monkeypatch, tmp_path):
    """A hub with one model. Returns the status for each of its files, which a test may change.

    The mirror's errors have none of the hub's headers.
    """
    statuses = {"config.json": 200, "model.safetensors": 200, "extra.json": 200}

    class Hub(Refusing):
        def do_HEAD(self):
            file = self.path.rpartition("/")[2]
            self.send_response(status := statuses.get(file, 404))
            if status == 200 or request.param == "hub":
                self.send_header("X-Error-Code", "EntryNotFound" if status == 404 else "")
                self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha1(file.encode()).hexdigest())
            self.send_header("Content-Length", "2")
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"{}")

    server = HTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    download = partial(huggingface_hub.hf_hub_download, endpoint=address)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(time, "sleep", lambda _: None)  # between retries
    yield statuses
    server.shutdown()


def fetch(workspace):
    model = find_model("maker/tiny", "encoder", lambda *_: 1, workspace)
    with explain_failed_download(model.name, "encoder", "try again"):
        download_files(model, ["extra.json"])
    return {path.name for path in model.folder.iterdir()}


@pytest.mark.parametrize("file", ["extra.json", "model.safetensors"])
def test_a_file_that_the_hub_fails_to_give_is_not_taken_for_absent(hub, workspace, file):
    hub[file] = 503
    with pytest.raises(UsageError, match=r"Could not fetch the encoder maker/tiny \(.*503"):
        fetch(workspace)
    hub[file] = 200
    assert fetch(workspace) == hub.keys()


def test_a_file_that_is_known_to_be_absent_needs_no_connection(hub, workspace, monkeypatch):
    del hub["extra.json"]
    assert fetch(workspace) == hub.keys()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert fetch(workspace) == hub.keys()


@pytest.mark.parametrize("hub", ["mirror"], indirect=True)
def test_weights_that_a_mirror_lacked_are_asked_for_again(hub, workspace):
    del hub["model.safetensors"]
    with pytest.raises(UsageError, match=r"Could not fetch the encoder maker/tiny \(.*404"):
        fetch(workspace)
    hub["model.safetensors"] = 200
    assert fetch(workspace) == hub.keys()


def test_requests_to_the_hub_are_not_logged(hub, workspace, caplog):
    logging.getLogger("httpx2").setLevel(logging.NOTSET)
    with caplog.at_level(logging.INFO):
        fetch(workspace)
    assert [record.getMessage() for record in caplog.records] == ["Downloading maker/tiny."]
