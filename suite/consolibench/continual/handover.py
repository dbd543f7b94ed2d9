"""Turns examples as they are cached into what a method gets.

A day's images reach the method's process as bytes and become floats only there. Sending copies a
tensor several times, which for a large day of floats would take gigabytes.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from consolibench.continual.contract import Day
from consolibench.family.contract import Learner


def as_inputs(stored: Tensor) -> Tensor:
    """Return a copy of traces, or of uint8 pixels with their channels first and in [0, 1]."""
    if stored.ndim != 4:
        return stored.float().clone()
    images = stored.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
    return images.div_(255)


def with_inputs(day: Day) -> Day:
    """Return a day whose examples are as they are cached, in the form that `Day` describes."""
    stored, labels = day.validation
    return replace(day, inputs=as_inputs(day.inputs), validation=(as_inputs(stored), labels))


def consolidate(learner: Learner, memory: dict[str, Tensor], stored: Day) -> Any:
    """Give the method a day, and return its reply. The harness checks that reply like any other."""
    return learner.call("consolidate", memory, with_inputs(stored))
