"""Checkpoints, which let a long training resume where it was stopped."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from consolibench.core.cache import build_once, is_complete
from consolibench.core.generators import set_torch_states, torch_states

_FILE = "checkpoint.safetensors"


def save_checkpoint(folder: Path, tensors: Mapping[str, Tensor], progress: object) -> None:
    """Replace the last checkpoint with these tensors, and with `progress`, which is plain data.

    It also holds the states of torch's generators: the CPU's, and that of the tensors' device.
    """
    plain = {name: tensor.detach().contiguous() for name, tensor in tensors.items()}
    states = torch_states(_devices(tensors))
    plain |= {_generator_name(device): state for device, state in states.items()}
    metadata = {"progress": json.dumps(progress)}
    build_once(folder, lambda new: save_file(plain, new / _FILE, metadata), since=float("inf"))


def resume(folder: Path | None, tensors: Mapping[str, Tensor]) -> Any:
    """Fill `tensors` and torch's generators from the last checkpoint, and return its progress.

    Return None if there is no checkpoint.
    """
    if not (folder and is_complete(folder)):
        return None
    with safe_open(folder / _FILE, "pt") as file:
        for name, tensor in tensors.items():
            tensor.detach().copy_(file.get_tensor(name))
        # A checkpoint that was made on another kind of device has no generator for this one.
        saved = set(file.keys())
        names = {device: _generator_name(device) for device in _devices(tensors)}
        set_torch_states({d: file.get_tensor(name) for d, name in names.items() if name in saved})
        return json.loads(file.metadata()["progress"])


def _devices(tensors: Mapping[str, Tensor]) -> set[torch.device]:
    return {torch.device("cpu"), *(tensor.device for tensor in tensors.values())}


def _generator_name(device: torch.device) -> str:
    """Name a generator by its kind of device, since a job may resume on another of the GPUs."""
    return "generator" if device.type == "cpu" else f"generator on {device.type}"
