"""Adds to a sweep the runs that choose among its settings, where a task has no validation split."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from consolibench.core.hashing import digest
from consolibench.family.plan import Request
from consolibench.family.registry import load_family


def validation_requests(requests: Sequence[Request]) -> list[Request]:
    """Return a request for the validation seeds of each setting that is part of a sweep."""
    settings = Counter(map(_sweep_key, requests))
    further = []
    for request in requests:
        seeds = load_family(request.task.family).validation_seeds(request)
        seeds = tuple(seed for seed in seeds if seed not in request.seeds)
        if seeds and settings[_sweep_key(request)] > 1:
            further.append(replace(request, seeds=seeds, save_traces=False))
    return further


def _sweep_key(request: Request) -> str:
    """Return a key that two requests share if they differ only in the method's setting."""
    method = request.method
    return digest(
        [request.task.name, request.task_params, method.name, method.code.source.code_hash]
    )
