"""The continual family. This module exports all that a continual method needs to import."""

from typing import TYPE_CHECKING

from consolibench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from consolibench.continual.contract import ContinualMethod, Day, Stream
    from consolibench.continual.networks import shrink, sized_network
    from consolibench.continual.packing import pack, pack_module, unpack, unpack_all, unpack_module
    from consolibench.continual.reservoir import Reservoir
    from consolibench.continual.sizes import (
        append_day,
        bytes_for_values,
        day_share,
        fill,
        memory_size,
    )
    from consolibench.continual.store import Store, balanced_order
    from consolibench.core.errors import CannotFitError
    from consolibench.core.generators import generators_kept

__all__ = [
    "CannotFitError",
    "ContinualMethod",
    "Day",
    "Reservoir",
    "Store",
    "Stream",
    "append_day",
    "balanced_order",
    "bytes_for_values",
    "day_share",
    "fill",
    "generators_kept",
    "memory_size",
    "pack",
    "pack_module",
    "shrink",
    "sized_network",
    "unpack",
    "unpack_all",
    "unpack_module",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "consolibench.continual.contract": ["ContinualMethod", "Day", "Stream"],
        "consolibench.continual.networks": ["shrink", "sized_network"],
        "consolibench.continual.packing": [
            "pack",
            "pack_module",
            "unpack",
            "unpack_all",
            "unpack_module",
        ],
        "consolibench.continual.reservoir": ["Reservoir"],
        "consolibench.continual.sizes": [
            "append_day",
            "bytes_for_values",
            "day_share",
            "fill",
            "memory_size",
        ],
        "consolibench.continual.store": ["Store", "balanced_order"],
        "consolibench.core.errors": ["CannotFitError"],
        "consolibench.core.generators": ["generators_kept"],
    },
)
