"""Seeds, saves and restores the global random generators, on the CPU and on the devices in use."""

import random
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

_WITH_A_GENERATOR = "cuda", "mps"


def seed_generators(seed: int) -> None:
    """Seed Python, NumPy, and torch on every device."""
    import numpy as np
    import torch

    random.seed(seed)
    np.random.seed(seed)
    if torch.cuda.device_count() or torch.backends.mps.is_available():
        torch.manual_seed(seed)
    else:  # that would note a traceback for each kind of GPU, which costs more than a small hook
        torch.default_generator.manual_seed(seed)


def torch_states(devices: Iterable["torch.device"]) -> dict["torch.device", "torch.Tensor"]:
    """Return the state of torch's generator on the CPU, and on each of `devices`."""
    import torch

    states = {torch.device("cpu"): torch.get_rng_state()}
    for device in devices:
        if device.type in _WITH_A_GENERATOR:
            states[device] = torch.get_device_module(device).get_rng_state(device)
    return states


def set_torch_states(states: Mapping["torch.device", "torch.Tensor"]) -> None:
    """Give torch's generators the states that `torch_states` returned."""
    import torch

    for device, state in states.items():
        if device.type == "cpu":
            torch.set_rng_state(state)
        else:
            torch.get_device_module(device).set_rng_state(state, device)


@contextmanager
def generators_kept() -> Iterator[None]:
    """Undo what the block draws and seeds: in Python, in NumPy, and in torch on every device.

    It never starts CUDA, so it is safe in work on the CPU.
    """
    import numpy as np
    import torch

    # `torch.manual_seed` reaches every device, whichever one is in use.
    cuda_has_started = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
    devices = [torch.device("mps")] if torch.backends.mps.is_available() else []
    if cuda_has_started:
        devices += [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    states = torch_states(devices)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        set_torch_states(states)
        if not cuda_has_started:  # it had drawn nothing, so its state was the program's seed
            torch.cuda.manual_seed_all(torch.initial_seed())
