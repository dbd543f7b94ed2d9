import json
import shutil

import huggingface_hub
import pytest
from transformers import AutoTokenizer

from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.core.workspace import bundled
from consolibench.language.model.backbone_info import download_backbone, find_backbone
from consolibench.records.store import RunStore


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"model_type": "mamba"}, "cannot be rewritten"),
        ({"model_type": "mistral", "num_hidden_layers": 1}, "sliding window"),
        ({"model_type": "bloom"}, "common attention interface"),
        ({"model_type": "vit"}, "no causal language model"),
    ],
)
def test_a_model_whose_cache_cannot_be_rewritten_is_refused(write, workspace, config, cause):
    write("model/model.safetensors", "")
    with pytest.raises(UsageError, match=cause):
        find_backbone(str(write("model/config.json", json.dumps(config)).parent), workspace)


@pytest.mark.parametrize(("kind", "window"), [("phi3", 1024), ("mistral", 512)])
def test_a_window_that_never_slides_is_accepted(other_backbone, run_method, kind, window):
    folder = other_backbone(kind, sliding_window=window, max_position_embeddings=512)
    scores = run_method("cache-bias", **{"task.backbone": str(folder)}).scores
    assert scores.metrics["value_drift"] > 0


def test_a_window_just_short_of_the_context_is_refused(other_backbone, workspace):
    folder = other_backbone("phi3", sliding_window=511, max_position_embeddings=512)
    with pytest.raises(UsageError, match="sliding window"):
        find_backbone(str(folder), workspace)


def test_a_backbones_revision_is_its_content(tiny_backbone, workspace, tmp_path):
    copy = shutil.copytree(tiny_backbone, tmp_path / "copy")
    original = find_backbone(str(tiny_backbone), workspace)
    assert find_backbone("copy", workspace).revision == original.revision
    weights = copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1] + b"\0")
    assert find_backbone("copy", workspace).revision != original.revision


def test_the_default_backbone_is_the_published_commit_though_main_has_moved(
    tiny_backbone, workspace, tmp_path, monkeypatch
):
    records = RunStore(bundled("results")).results("gsm8k")
    (published,) = {record.provenance.model for record, _ in records}
    name, later = lookup.bundled_task("gsm8k").params.backbone, "a" * 40
    model = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
    for commit in (published, later):
        shutil.copytree(tiny_backbone, model / "snapshots" / commit)
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text(later)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(model.parent))
    assert find_backbone(name, workspace).revision == published
    assert find_backbone(f"{name}@main", workspace).revision == later


@pytest.mark.parametrize("lost", ["generation_config.json", "tokenizer_config.json"])
def test_a_file_that_the_hub_fails_to_give_is_an_error(
    tiny_backbone, workspace, tmp_path, monkeypatch, lost
):
    folder = tmp_path / "hub" / "models--maker--tiny" / "snapshots" / ("a" * 40)
    (shutil.copytree(tiny_backbone, folder) / lost).unlink()

    def fail(name, file, revision):  # as after a 503
        raise huggingface_hub.errors.LocalEntryNotFoundError(file)

    tokenizer = AutoTokenizer.from_pretrained(folder)  # which does without either file
    monkeypatch.setattr(AutoTokenizer, "from_pretrained", lambda *_, **__: tokenizer)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    with pytest.raises(UsageError, match=f"Could not fetch the backbone maker/tiny \\({lost}"):
        download_backbone(find_backbone(f"maker/tiny@{folder.name}", workspace))
