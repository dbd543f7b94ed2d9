"""Every baseline, the shared stages and the proxy, on a device that is as strict as a GPU."""

import time
from dataclasses import replace

import pytest
import simulated_device
import timm
import torch
import yaml
from simulated_device import NAME
from warm_pool import WarmPool

from consolibench.catalogue import lookup
from consolibench.catalogue.requests import applicable
from consolibench.execution import runner, schedule
from consolibench.execution.perform import IN_PROCESS

PROXY = "consolibench.execution.learners.proxy:ProxyLearner"

# An operation on the device takes 0.1 ms, so the methods that have these settings do less.
BRIEF = {"epochs": 1, "steps": 2, "decays": [0.1], "penalties": [10], "tolerance": 1e9}
BRIEF |= {"vae_steps": 2, "refiner_steps": 2, "sleep": 2, "components": 2, "hidden": 16}

LANGUAGE_METHOD = """
from dataclasses import dataclass
import timm
import torch
from consolibench.language import LanguageMethod, Update

@dataclass
class Mine(LanguageMethod):
    "Keeps a plain number, which its state holds as float64."

    def fit(self, lesson):
        self.share = 0.1

    def rewrite(self, prefix):
        assert self.share == 0.1
        first = torch.zeros(len(prefix.keys), 1, dtype=torch.long, device=prefix.keys.device)
        return Update(first, values=self.share * prefix.values[:, :, :1])
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not hasattr(torch._C, "_acc"), reason="torch has no Python back end yet"),
]


class PoolWithTheDevice(WarmPool):
    idle = []  # noqa: RUF012


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Gives the workers the device, and a folder for their caches."""
    folder = tmp_path_factory.mktemp("devices")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schedule, "LocalPool", PoolWithTheDevice)
        patch.setattr(runner, "require_device", lambda device: None)  # this process lacks it
        for name, value in simulated_device.environment(folder).items():
            patch.setenv(name, value)
        patch.setenv("PYTHONWARNINGS", "error:`gradient_checkpointing,error:`is_gradient_check")
        yield folder
    PoolWithTheDevice.shut_down()


@pytest.fixture
def run(folder, workspace):
    """Runs requests. Unless a `cache` is named, each device has its own, and builds every stage."""

    def run(requests, device=NAME, host=IN_PROCESS, cache=None):
        folders = replace(workspace, cache=folder / (cache or device), out=workspace.out / device)
        return runner.execute(requests, folders, device=device, host=host, track=False, jobs=1)

    return run


@pytest.fixture
def few_days(write):
    task = yaml.safe_load(lookup.task_files()["split-digits"].read_text())
    quick = {"seeds": 1, "rows": {"train": 100, "test": 40}, "params": {"days": 2, "budget": 8192}}
    return write(
        "days.yaml", yaml.safe_dump(task | {"name": "days", "protocols": {"quick": quick}})
    )


@pytest.fixture
def few_sums(write, sums):
    task = yaml.safe_load(sums.read_text()) | {
        "data": {"problems": str(sums.with_suffix(".jsonl"))}
    }
    sizes = {"phase_1": 4, "phase_2": 2, "validation": 1, "seen": 1, "test": 2, "answered": 1}
    task["protocols"] = {"quick": {"sizes": sizes, "reply_tokens": 8}}
    return write("sums.yaml", yaml.safe_dump(task))


@pytest.fixture
def small_world(write, monkeypatch):
    monkeypatch.setattr("consolibench.episodic.plan.SEEDS_PER_JOB", 2)

    def small_world(name):
        task = yaml.safe_load(lookup.task_files()[name].read_text())
        task["params"] = {"angles": 4} if name == "ring" else {"dimensions": 2}
        task["protocols"] = {"quick": {"seeds": 1, "epochs": 2, "trials": 1}}
        return write(f"{name}.yaml", yaml.safe_dump(task))

    return small_world


@pytest.fixture
def briefly(ask):
    def briefly(family, task, *methods):
        requests = []
        for name in methods or lookup.method_files(family):
            settings = lookup.bundled_method(name, family).parameters
            sweep = {setting: [BRIEF[setting]] for setting in BRIEF if setting in settings}
            requests += ask(name, task=task, sweep=sweep, save_traces=True)
        return requests

    return briefly


def assert_alike(records, expected):
    assert [(r.method, r.error) for r in records if r.error] == []
    assert {(r.provenance.device, *r.provenance.reused_from) for r in records} == {(NAME,)}
    for record, on_the_cpu in zip(records, expected, strict=True):
        ours, theirs = (each.without_times().metrics for each in (record, on_the_cpu))
        assert ours == pytest.approx(theirs, 1e-3, 1e-4), record.method


def test_every_vision_baseline_and_stage_gives_what_the_cpu_does(run, ask, briefly, few_digits):
    requests = briefly("vision", few_digits)
    wake = {"task.traces": ["wake"], "task.encoder": ["vae"]}
    requests += ask("online", task=few_digits, sweep=wake)
    assert_alike(run(requests), run(requests, "cpu"))


def test_every_continual_baseline_gives_what_the_cpu_does(run, briefly, few_days, monkeypatch):
    monkeypatch.setenv("SIMULATED_FLOAT64", "1")  # as CUDA has; those that solve equations need it
    requests = briefly("continual", few_days)
    assert_alike(run(requests), run(requests, "cpu"))


@pytest.mark.parametrize("world", ["ring", "compositional"])
def test_every_episodic_baseline_gives_what_the_cpu_does(run, briefly, small_world, world):
    methods = [
        name
        for name in lookup.method_files("episodic").keys() - {"ridge"}
        if lookup.bundled_method(name, "episodic").constants.get("world") in (None, world)
    ]
    requests = briefly("episodic", small_world(world), *sorted(methods))
    assert_alike(run(requests), run(requests, "cpu"))


def test_ridge_needs_float64_and_says_so(run, ask, monkeypatch):
    requests = ask("ridge", task="compositional", protocol="check")
    (failed,) = run(requests)
    assert "float64" in failed.error
    assert failed.error.endswith("run this method with --device cpu")
    monkeypatch.setenv("SIMULATED_FLOAT64", "1")
    assert_alike(run(requests), run(requests, "cpu"))


def test_every_language_baseline_and_phase_1_give_what_the_cpu_does(run, briefly, few_sums):
    """Phase 1 uses activation checkpointing here, and transformers' old names for it raise."""
    names = [method.name for method in applicable(lookup.find_task(str(few_sums)))]
    requests = briefly("language", few_sums, *names)
    assert_alike(run(requests), run(requests, "cpu"))


def test_every_baseline_that_compresses_gives_what_the_cpu_does(run, briefly, few_sums, write):
    task = yaml.safe_load(few_sums.read_text())
    task["params"]["keep"] = 0.5
    half = write("half.yaml", yaml.safe_dump(task))
    # In the first layer these rank ties that only rounding breaks.
    names = {m.name for m in applicable(lookup.find_task(str(half)))} - {"knorm", "vnorm"}
    requests = briefly("language", half, *sorted(names))
    assert_alike(run(requests), run(requests, "cpu"))


def test_methods_that_sleep_on_documents_give_what_the_cpu_does(run, ask, tiny_backbone):
    names = "expected-attention", "snapkv", "attention-matching", "cartridge"
    # At few bits, the device's own rounding could move a number to the next level.
    sweep = {"bits": [16], "spread": ["all"], "steps": [1], "length": [2], "written": [0]}
    requests = ask(*names, task=tiny_backbone.with_name("notes.yaml"), sweep=sweep)
    assert_alike(run(requests), run(requests, "cpu"))


def test_a_language_method_may_keep_a_float_without_float64(run, ask, write, few_sums):
    requests = ask(write("mine.py", LANGUAGE_METHOD), task=few_sums)
    assert_alike(run(requests), run(requests, "cpu"))


def test_the_proxy_gives_what_the_cpu_does(run, briefly, few_digits, small_world, few_sums):
    requests = briefly("vision", few_digits, "replay")
    requests += briefly("episodic", small_world("ring"), "em")
    requests += briefly("language", few_sums, "refiner")
    anew = [replace(request, since=time.time()) for request in requests]  # so `fit` crosses too
    assert_alike(run(anew, host=PROXY), run(requests, "cpu"))


def test_a_record_names_the_device_that_trained_the_weights_it_reuses(
    run, ask, few_digits, few_sums
):
    requests = ask("online", task=few_digits) + ask("online", task=few_sums)
    run(requests)
    for record in run(requests, "cpu", cache=NAME):
        assert (record.provenance.device, record.provenance.reused_from) == ("cpu", [NAME])


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        ("p = p * torch.ones(10, device='cpu')", "same device"),
        ("p = torch.cat([p[:1].cpu(), p[1:]])", "same device"),
        ("p = p @ torch.eye(10, device='cpu')", "same device"),
        ("p = p.cpu()[torch.arange(len(p))]", "same device"),
        ("p.detach().numpy()", "to numpy"),
        ("torch.rand(1, generator=torch.Generator())", "generator"),
    ],
)
def test_a_planted_mistake_passes_on_the_cpu_and_fails_on_the_device(
    run, ask, write_method, few_digits, mistake, error
):
    requests = ask(write_method(recall=mistake), task=few_digits)
    assert run(requests, "cpu")[0].status == "ok"
    assert error in run(requests)[0].error


def test_a_pretrained_encoder_gives_what_the_cpu_does(run, ask, few_digits):
    resnet = timm.create_model("test_resnet", pretrained_cfg_overlay={"input_size": (3, 16, 16)})
    timm.models._hub.save_for_hf(resnet, "resnet", safe_serialization=True)
    requests = ask("online", task=few_digits, sweep={"task.encoder": ["resnet"]})
    assert_alike(run(requests), run(requests, "cpu"))
