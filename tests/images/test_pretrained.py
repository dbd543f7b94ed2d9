"""Pretrained encoders, on small random models in folders, and on the real ResNet-18."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

import consolibench
from consolibench.catalogue import lookup
from consolibench.core.errors import UsageError
from consolibench.execution import planning
from consolibench.family.pretrained import PretrainedModel
from consolibench.family.registry import load_family
from consolibench.images import features
from consolibench.images.data.dataset import load
from consolibench.images.pretrained import PretrainedEncoder, _preprocessing

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 20, 28, 3), np.uint8)
PICTURES = list(map(Image.fromarray, PIXELS))
SMALL = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 8}
RUN = "run --task digits --protocol quick --seeds 1 --no-track --method"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A folder with a model of timm, a bare one of transformers, a classifier, and CLIP."""
    folder, crop = tmp_path_factory.mktemp("models"), {"height": 16, "width": 16}
    torch.manual_seed(0)
    resnet = timm.create_model("test_resnet", pretrained_cfg_overlay={"input_size": (3, 32, 32)})
    timm.models._hub.save_for_hf(resnet, folder / "timm", safe_serialization=True)
    small, text = SMALL | {"image_size": 16}, SMALL | {"intermediate_size": 8}
    for name, model in {
        "dino": transformers.Dinov2Model(transformers.Dinov2Config(**small)),
        "vit": transformers.ViTForImageClassification(transformers.ViTConfig(**small)),
        "clip": transformers.CLIPModel(
            transformers.CLIPConfig(vision_config=small, text_config=text, projection_dim=6)
        ),
    }.items():
        model.save_pretrained(folder / name)
        processor = transformers.BitImageProcessor(size={"shortest_edge": 20}, crop_size=crop)
        processor.save_pretrained(folder / name)
    return folder


def by_timm(model, **size):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model) | size)
    return model.eval()(torch.stack(list(map(transform, PICTURES))))


@pytest.mark.parametrize("size", [None, 48])
def test_a_model_of_timm_gives_what_timm_does(models, size):
    model = timm.create_model(f"local-dir:{models / 'timm'}", pretrained=True, num_classes=0)
    theirs = by_timm(model, **{"input_size": (3, size, size)} if size else {})
    assert torch.allclose(
        PretrainedEncoder(models / "timm", size, "cpu")(PIXELS), theirs, atol=1e-5
    )


def test_the_real_resnet_gives_what_timm_does(real_encoder):
    model = timm.create_model(f"local-dir:{real_encoder}", pretrained=True, num_classes=0)
    ours = PretrainedEncoder(real_encoder, None, "cpu")(PIXELS)
    assert ours.shape == (3, 512)
    assert torch.allclose(ours, by_timm(model), atol=1e-4)


def test_a_trace_is_what_the_models_own_head_would_read(models):
    def ours(name, size=None):
        return PretrainedEncoder(models / name, size, "cpu")(PIXELS)

    def inputs(**sizes):
        processor = transformers.AutoImageProcessor.from_pretrained(models / "dino", **sizes)
        return processor(PICTURES, return_tensors="pt")

    dino, clip = (transformers.AutoModel.from_pretrained(models / n) for n in ("dino", "clip"))
    vit = transformers.AutoModelForImageClassification.from_pretrained(models / "vit")
    larger = inputs(size={"shortest_edge": 40}, crop_size={"height": 32, "width": 32})
    torch.testing.assert_close(ours("dino"), dino(**inputs()).pooler_output)
    torch.testing.assert_close(ours("dino", 32), dino(**larger).pooler_output)
    torch.testing.assert_close(vit.classifier(ours("vit")), vit(**inputs()).logits)
    torch.testing.assert_close(ours("clip"), clip.get_image_features(**inputs()).pooler_output)


def saved(model, processor=None):
    """Save a model with a processor, by default one that gives 16 pixels. Return the folder."""
    model.eval().save_pretrained(folder := Path(type(model).__name__))
    processor = processor or transformers.ViTImageProcessor(size={"height": 16, "width": 16})
    processor.save_pretrained(folder)
    return folder


def class_token(output):
    return output.last_hidden_state[:, 0]


@pytest.mark.parametrize(
    ("kind", "config", "options", "trace"),
    [
        ("ViTModel", "ViTConfig", {}, class_token),
        ("DeiTModel", "DeiTConfig", {}, class_token),
        ("ViTMSNModel", "ViTMSNConfig", {}, class_token),
        ("IJepaModel", "IJepaConfig", {}, lambda output: output.last_hidden_state.mean(1)),
        ("CLIPVisionModel", "CLIPVisionConfig", {}, lambda output: output.pooler_output),
        (
            "CLIPVisionModelWithProjection",
            "CLIPVisionConfig",
            {"projection_dim": 6},
            lambda output: output.image_embeds,
        ),
    ],
)
def test_a_transformers_trace_is_as_the_manual_says(kind, config, options, trace):
    config = getattr(transformers, config)(**SMALL, image_size=16, **options)
    folder = saved(model := getattr(transformers, kind)(config))
    inputs = transformers.AutoImageProcessor.from_pretrained(folder)(PICTURES, return_tensors="pt")
    ours = PretrainedEncoder(folder, None, "cpu")(PIXELS)
    torch.testing.assert_close(ours, trace(model(**inputs)))


def test_a_masked_autoencoder_sees_the_whole_image_and_draws_nothing():
    decoder = {"decoder_hidden_size": 16, "decoder_num_hidden_layers": 1}
    config = transformers.ViTMAEConfig(**SMALL, **decoder, image_size=16)
    folder = saved(transformers.ViTMAEForPreTraining(config))
    encoder = PretrainedEncoder(folder, None, "cpu")
    whole = transformers.ViTMAEModel.from_pretrained(folder, mask_ratio=0.0)
    inputs = transformers.AutoImageProcessor.from_pretrained(folder)(PICTURES, return_tensors="pt")
    torch.testing.assert_close(encoder(PIXELS), class_token(whole(**inputs)))
    assert encoder(PIXELS).equal(encoder(PIXELS))


@pytest.mark.parametrize(("own", "size"), [(384, 160), (224, 160), (224, 448), (384, 448)])
def test_another_size_keeps_the_share_of_the_image_that_convnext_sees(own, size):
    rows, columns = np.mgrid[:128, :256].astype(np.uint8)
    picture = Image.fromarray(np.stack([rows, columns, columns], -1))
    transformers.ConvNextImageProcessor(size={"shortest_edge": own}).save_pretrained("model")
    theirs, ours = (_preprocessing(Path("model"), s)([picture]).pixel_values for s in (None, size))
    assert ours.shape == (1, 3, size, size)
    corners = [(x[..., 0, 0], x[..., -1, -1]) for x in (ours, theirs)]
    torch.testing.assert_close(*corners, atol=2 / 127, rtol=0)


@pytest.mark.parametrize(
    ("config", "size", "version"),
    [
        ({"architecture": "resnet18"}, 160, "commit"),
        ({"model_type": "dinov2"}, 160, "commit"),
        ({"model_type": "convnext"}, None, "commit"),
        ({"model_type": "convnext"}, 160, "commit-2"),
        ({"model_type": "vit"}, None, "commit-2"),
        ({"model_type": "clip_vision_model"}, None, "commit-2"),
    ],
)
def test_an_encoder_whose_traces_changed_has_another_version(write, config, size, version):
    model = PretrainedModel("a/b", "commit", 1, write("config.json", json.dumps(config)).parent)
    assert features.encoder_version(model, size) == version


def test_runs_and_features_of_an_earlier_version_are_not_reused(
    models, ask, workspace, monkeypatch
):
    def planned():
        (request,) = ask("online", sweep={"task.encoder": [str(models / "vit")]})
        (job,) = load_family("vision").plan(request, workspace)
        return {job.runs[0].id, *job.entries}

    now = planned()
    monkeypatch.setattr(features, "_UNCHANGED", {"vit"})
    assert not now & planned()


def test_features_are_made_once_in_parts_that_both_families_share(
    models, ask, workspace, monkeypatch
):
    def to_do(method, task, **options):
        plan = planning.make_plan(ask(method, task=task, protocol="standard", **options), workspace)
        items = planning.Graph([assignment for _, assignment in plan.work]).items
        return [item for item in items if item.title.startswith("encoding")]

    monkeypatch.setattr(features, "_ROWS", 700)
    encoder = shutil.copytree(models / "dino", Path("dino"))
    sweep = {"task.encoder": ["dino"]}
    stages = to_do("online", "digits", sweep=sweep)
    assert [(stage.setup.split, stage.setup.rows) for stage in stages] == [
        *(("train", range(700)), ("train", range(700, 1297))),
        *(("test", range(500)), ("shifted", range(500))),
    ]
    memory = consolibench.given("digits", params=sweep)
    pixels = load(lookup.bundled_task("digits").data, workspace).split("train").inputs
    expected = PretrainedEncoder(encoder, None, "cpu")(pixels[1169:1233])
    torch.testing.assert_close(memory.validation.traces, expected)
    assert memory.autoencoder is None

    assert to_do("ncm", "split-digits", sweep=sweep) == []
    shutil.rmtree(stages[1].entry)
    assert (
        to_do("ncm", "split-digits", sweep=sweep | {"task.examples": [9]})[0].entry
        == stages[1].entry
    )
    assert len(to_do("online", "digits", sweep=sweep)) == 1
    assert len(to_do("online", "digits", sweep=sweep | {"task.image_size": [32]})) == 4
    weights = load_file(encoder / "model.safetensors")
    save_file({name: 2 * x for name, x in weights.items()}, encoder / "model.safetensors")
    assert len(to_do("online", "digits", sweep=sweep)) == 4


@pytest.mark.parametrize(("asked", "features_on"), [("auto", "cuda"), ("cpu", "cpu")])
def test_features_take_the_gpu_though_the_nights_do_not(
    models, ask, workspace, monkeypatch, asked, features_on
):
    monkeypatch.setattr(features, "best_device", lambda: "cuda")
    request, *_ = ask("ncm", task="split-digits", sweep={"task.encoder": [str(models / "dino")]})
    (job,) = load_family("continual").plan(planning.on_device(request, asked), workspace)
    assert job.setup.inputs.device == "cpu"
    assert {(stage.device, stage.setup.device) for stage in job.needs} == {(features_on,) * 2}


def test_a_users_large_pictures_keep_their_detail_and_the_model_may_lie_beside_the_task(
    models, bench, write, workspace
):
    for row in range(200):
        (folder := Path(f"own/pictures/{row % 2}")).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (120, 80), (200 * (row % 2), row, 0)).save(folder / f"{row}.png")
    shutil.copytree(models / "timm", "own/model")
    text = "{name: own, family: vision, data: {images: pictures}, params: {encoder: model}}"
    write("own/own.yaml", text)
    done = bench("run --method linear --task own/own.yaml --seeds 1 --no-track --json")
    assert "used as 80 × 120 × 3" in done.stderr
    (record,) = json.loads(done.stdout)
    assert record["metrics"]["test_accuracy"] == 1
    assert "reconstruction_error" not in record["metrics"]
    assert load(lookup.find_task("own/own.yaml").data, workspace).shape == (24, 32, 3)

    Path("own").rename("moved")
    again = bench("run --method linear --task moved/own.yaml --seeds 1 --no-track --json")
    assert json.loads(again.stdout) == [record]


def test_all_leaves_out_the_methods_that_need_the_autoencoder(models, ask):
    def methods(task, **sweep):
        return {request.method.name for request in ask("all", task=task, sweep=sweep)}

    pretrained = methods("digits", **{"task.encoder": [str(models / "dino")]})
    assert methods("digits") - pretrained == {"replay", "vib-encoder"}
    assert methods("noisy") == pretrained
    assert "replay" in methods("noisy", **{"task.encoder": ["AE"], "task.image_size": ["none"]})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("online --set task.encoder=resnet18", "Unknown encoder 'resnet18'; task.encoder takes ae"),
        ("online --set task.encoder={backbone}", "a llama model, which takes no images; choose"),
        ("online --set task.encoder={models}", "holds no config.json"),
        ("online --set task.encoder={models}/vit --set task.image_size=32", "image_size=none for"),
        ("online --set task.encoder={models}/vit --set task.latent=8", "only with an autoencoder"),
        ("online --set task.image_size=32", "only with a pretrained encoder; set it to none"),
        ("replay --set task.encoder={models}/vit", "and no decoder; try dropout, finetune"),
    ],
)
def test_what_cannot_work_gets_one_sentence(bench, models, tiny_backbone, arguments, message):
    done = bench(f"{RUN} {arguments.format(models=models, backbone=tiny_backbone)}", code=2)
    assert message in done.stderr.splitlines()[-1]


def test_a_model_that_lacks_weights_is_refused_and_not_filled_at_random(bench, models):
    file = shutil.copytree(models / "dino", Path("dino")) / "model.safetensors"
    save_file({k: v for k, v in load_file(file).items() if "cls_token" not in k}, file)
    refusal = bench(f"{RUN} online --set task.encoder=dino", code=2).stderr
    assert "its weights lack embeddings.cls_token" in refusal


@pytest.mark.parametrize("file", ["config.json", "preprocessor_config.json"])
def test_a_models_own_code_is_never_run(bench, models, write, file):
    path = shutil.copytree(models / "dino", Path("dino")) / file
    write("dino/own.py", f"open({str(Path('ran').resolve())!r}, 'w')")
    classes = dict.fromkeys(["AutoConfig", "AutoModel", "AutoImageProcessor"], "own.Own")
    own = {"model_type": "own", "image_processor_type": "Own", "auto_map": classes}
    path.write_text(json.dumps(json.loads(path.read_text()) | own))
    assert "custom code" in bench(f"{RUN} online --set task.encoder=dino", code=2).stderr
    assert not Path("ran").exists()


def test_a_missing_extra_is_named(workspace, monkeypatch):
    monkeypatch.setattr(features, "find_spec", lambda name: name != "timm")
    with pytest.raises(UsageError, match=r"pip install '\.\[pretrained\]'` in your clone"):
        features.find_encoder("timm/resnet18.a1_in1k", workspace)


def test_pixels_are_refused_beside_an_encoder(bench):
    refusal = bench(
        "run --method ncm --task split-cifar100 --set task.inputs=pixels", code=2
    ).stderr
    assert "task.encoder has an effect only with task.inputs=traces" in refusal
