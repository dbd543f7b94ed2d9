"""The continual family. This module exports all that a continual method needs to import."""

from typing import TYPE_CHECKING

from consolibench.core.lazy import lazy_exports

if TYPE_CHECKING:
    from consolibench.continual.class_table import ClassTable, by_class
    from consolibench.continual.contract import ContinualMethod, Day, Stream
    from consolibench.continual.gradients import gradient_features
    from consolibench.continual.kernels import Kernel, herd
    from consolibench.continual.networks import shrink, sized_network
    from consolibench.continual.packing import pack, pack_module, unpack, unpack_all, unpack_module
    from consolibench.continual.recalls import (
        Draw,
        fit_kernel_ridge,
        train_convnet,
        train_perceptron,
        uniformly_from,
    )
    from consolibench.continual.reservoir import Reservoir
    from consolibench.continual.sizes import bytes_for_values, fill, memory_size
    from consolibench.continual.store import Store, balanced_order
    from consolibench.continual.training import augment, batches, minimise, only
    from consolibench.core.errors import CannotFitError
    from consolibench.core.generators import generators_kept

__all__ = [
    "CannotFitError",
    "ClassTable",
    "ContinualMethod",
    "Day",
    "Draw",
    "Kernel",
    "Reservoir",
    "Store",
    "Stream",
    "augment",
    "balanced_order",
    "batches",
    "by_class",
    "bytes_for_values",
    "fill",
    "fit_kernel_ridge",
    "generators_kept",
    "gradient_features",
    "herd",
    "memory_size",
    "minimise",
    "only",
    "pack",
    "pack_module",
    "shrink",
    "sized_network",
    "train_convnet",
    "train_perceptron",
    "uniformly_from",
    "unpack",
    "unpack_all",
    "unpack_module",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "consolibench.continual.class_table": ["ClassTable", "by_class"],
        "consolibench.continual.contract": ["ContinualMethod", "Day", "Stream"],
        "consolibench.continual.gradients": ["gradient_features"],
        "consolibench.continual.kernels": ["Kernel", "herd"],
        "consolibench.continual.networks": ["shrink", "sized_network"],
        "consolibench.continual.packing": [
            "pack",
            "pack_module",
            "unpack",
            "unpack_all",
            "unpack_module",
        ],
        "consolibench.continual.recalls": [
            "Draw",
            "fit_kernel_ridge",
            "train_convnet",
            "train_perceptron",
            "uniformly_from",
        ],
        "consolibench.continual.reservoir": ["Reservoir"],
        "consolibench.continual.sizes": ["bytes_for_values", "fill", "memory_size"],
        "consolibench.continual.store": ["Store", "balanced_order"],
        "consolibench.continual.training": ["augment", "batches", "minimise", "only"],
        "consolibench.core.errors": ["CannotFitError"],
        "consolibench.core.generators": ["generators_kept"],
    },
)
