"""Adds to a command the runs of each method's own ablation.

A method declares its ablation in one of three ways. `ablation = {"dreams": 0}` is the method itself
with those settings, and `ablation = "awake.py"` is a method in a file beside it. These two are its
*own*, and run with it. `ablation = "online"` names a baseline, whose results are mostly published.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from consolibench.catalogue import lookup
from consolibench.catalogue.names import Names
from consolibench.catalogue.requests import declarations
from consolibench.core.hashing import digest
from consolibench.family.plan import Request
from consolibench.parsing.methods import MethodSpec
from consolibench.records.record import Record

Params = dict[str, Any]


def with_ablations(requests: Sequence[Request]) -> list[Request]:
    """Return the requests, followed by one for each own ablation, on the same task and seeds."""
    return [*requests, *filter(None, map(_ablation_of, requests))]


def asked_for(records: Sequence[Record], requests: Sequence[Request], out: Path) -> list[Record]:
    """Return the records of the `requests` themselves, without those of the added ablations."""
    asked = {
        digest([request.task.name, request.method.name, request.params, seed])
        for request in Names(out).give(requests)
        for seed in request.seeds
    }
    return [r for r in records if digest([r.task, r.method, r.params, r.seed]) in asked]


def own_ablation(method: MethodSpec, params: Params) -> tuple[MethodSpec, Params] | None:
    """Return the method and the parameters of a setting's own ablation, if it has one."""
    declared = declarations(method, params)
    switches = declared.pop("ablation")
    if isinstance(switches, dict):
        return method, params | switches
    if beside := lookup.ablation_beside(method):
        given = declared | params  # so that it has the same labels, if it has a field for them
        for_harness = {k: v for k, v in params.items() if k not in method.parameters}
        return beside, for_harness | {k: given.get(k, v) for k, v in beside.defaults.items()}
    return None


def _ablation_of(request: Request) -> Request | None:
    if not (found := own_ablation(request.method, request.params)):
        return None
    method, params = found
    declared = declarations(method, params)
    return replace(
        request, method=method, params=params, declarations=declared, ablates=request.method
    )
