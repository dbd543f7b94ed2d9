"""Estimates the bytes of memory that phase 1 or a job takes, from the size of its backbone."""

from consolibench.core.devices import is_cuda
from consolibench.family.pretrained import PretrainedModel
from consolibench.language.task import BackboneProtocol

GIB = 1 << 30

_PROCESS = 2 * GIB  # in RAM, for the libraries and for passes without gradients
_CUDA_CONTEXT = GIB
_BYTES = {"float32": 4, "bfloat16": 2}
_TRAINING_COPIES = 4  # the weights, their gradients and Adam's two moments
# The activations, caches and method: so many bytes, with a backbone of so many parameters.
_WORKING_ON_A_GPU = 11 * GIB, 8e9  # estimated for the `paper` protocol
_WORKING_ON_A_CPU = 3.25 * GIB, 135e6  # from the peaks of the published runs on `math`


def least_memory(model: PretrainedModel, protocol: BackboneProtocol, *, trains_it: bool) -> int:
    """Return what the protocol's device must have free, with the backbone trained or frozen."""
    weights = weight_bytes(model, protocol) * (_TRAINING_COPIES if trains_it else 1)
    if is_cuda(protocol.device):
        return weights + _CUDA_CONTEXT + _scaled(*_WORKING_ON_A_GPU, model)
    return weights + _PROCESS


def peak_ram(
    model: PretrainedModel, protocol: BackboneProtocol, *, trains_it: bool, learns: bool
) -> int:
    """Return the RAM that is expected at the peak. A job that `learns` anything keeps graphs."""
    if is_cuda(protocol.device):
        return weight_bytes(model, protocol) + _PROCESS  # they pass through RAM as they are loaded
    graphs = _scaled(*_WORKING_ON_A_CPU, model) if learns else 0
    return least_memory(model, protocol, trains_it=trains_it) + graphs


def weight_bytes(model: PretrainedModel, protocol: BackboneProtocol) -> int:
    """Return what one copy of the backbone takes."""
    return model.parameters * _BYTES[protocol.dtype]


def _scaled(working_memory: float, at_parameters: float, model: PretrainedModel) -> int:
    """Scale a known working memory to another backbone.

    Activations and caches grow as depth × width, and parameters as depth × width². Models grow in
    both about alike, which gives the power of 2/3.
    """
    return int(working_memory * (model.parameters / at_parameters) ** (2 / 3))
