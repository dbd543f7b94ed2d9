"""Tells whether some code has drawn random numbers."""

import hashlib
import random

import numpy as np
import torch

from consolibench.core.generators import torch_states


def generator_states(device: torch.device | str) -> str:
    """Return a hash of the global generators of Python, NumPy and torch, there and on the CPU."""
    _, keys, *rest = np.random.get_state()
    states = [repr([hash(random.getstate()[1]), rest]).encode(), np.asarray(keys).tobytes()]
    states += (state.numpy().tobytes() for state in torch_states([torch.device(device)]).values())
    return hashlib.sha256(b"".join(states)).hexdigest()
