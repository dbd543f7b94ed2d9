from dataclasses import replace

import pytest
import torch

from consolibench.core.errors import UsageError
from consolibench.execution.runner import execute
from consolibench.family.registry import load_family
from consolibench.language.phases import hardware


def test_jobs_are_limited_to_the_memory_and_too_little_is_refused(plan, monkeypatch):
    job, language = plan("online"), load_family("language")
    monkeypatch.setattr(hardware, "_free_bytes", lambda device: 7 << 30)
    assert language.max_parallel_jobs(job) == 3
    monkeypatch.setattr(hardware, "_free_bytes", lambda device: 1 << 30)
    with pytest.raises(UsageError, match=r"about 2 GiB of memory, and 1\.0 are free"):
        language.max_parallel_jobs(job)


def test_the_need_on_a_gpu_follows_the_model(plan, monkeypatch):
    setup = plan("online").setup
    protocol = setup.protocol.model_copy(update={"device": "cuda", "dtype": "bfloat16"})
    monkeypatch.setattr(hardware, "_free_bytes", lambda device: 4 << 30)

    def jobs(parameters):
        pretrained = replace(setup.pretrained, parameters=parameters)
        return hardware.jobs_that_fit(replace(setup, protocol=protocol, pretrained=pretrained))

    assert jobs(286_368) == jobs(135_000_000) == 1
    with pytest.raises(UsageError, match="about 27 GiB of GPU memory"):
        jobs(8_000_000_000)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_the_papers_protocol_says_that_it_needs_a_gpu(ask, sums, tiny_backbone, workspace):
    assert "Llama-3-8B" in ask("online", task=sums, protocol="paper")[0].task.params.backbone
    sweep = {"task.backbone": [str(tiny_backbone)]}
    with pytest.raises(UsageError, match="needs a CUDA GPU"):
        execute(ask("online", task=sums, protocol="paper", sweep=sweep), workspace, track=False)
