"""A second device for torch, "simulated", which computes on the CPU and is as strict as a GPU.

Its tensors are real tensors of torch's `privateuse1` back end, whose memory happens to be the
CPU's. Each operation runs its CPU kernel on that memory, so the numbers are the CPU's. It raises
where CUDA would: if devices are mixed, a generator is the CPU's, or a tensor goes to NumPy. Like
Apple's MPS it has no float64, unless SIMULATED_FLOAT64 is set.

A process cannot remove the device again, so only new processes get it: see `environment`.
"""

import os
from functools import partial
from pathlib import Path

NAME = "simulated"

_libraries = []  # a library's kernels last only as long as it does


def environment(folder):
    """Return the variables with which `import torch` adds the device, as it would a vendor's."""
    package = folder / "simulated_device-1.dist-info"
    package.mkdir(exist_ok=True)
    (package / "METADATA").write_text("Name: simulated-device\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[torch.backends]\n{NAME} = {__name__}:install\n")
    paths = [str(folder), str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def install():
    """Add the device to torch in this process."""
    import torch
    import torch.utils.checkpoint
    from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

    _setup_privateuseone_for_python_backend(NAME)
    torch.get_device_module(NAME).get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]
    # With a Python back end, an exception in a backward pass aborts. Stopping early raises one.
    torch.utils.checkpoint._enable_checkpoint_early_stop = False
    aten, device, cpu = torch.ops.aten, torch.device(NAME, 0), torch.device("cpu")
    cpu_kernel = torch.DispatchKeySet(torch.DispatchKey.CPU)
    storage_at = torch._C._construct_storage_from_data_pointer
    point = partial(aten.set_.source_Storage_storage_offset.redispatch, cpu_kernel)

    def alias(tensor, where, into=None):
        """Return a tensor on the device `where` that has the memory and layout of `tensor`."""
        owner = tensor.untyped_storage()
        layout = tensor.storage_offset(), tensor.shape, tensor.stride()
        if where is cpu:
            return torch.empty(0, dtype=tensor.dtype, device=cpu).set_(owner.on_the_cpu, *layout)
        if tensor.dtype == torch.float64 and not os.environ.get("SIMULATED_FLOAT64"):
            raise TypeError(f"the {NAME} framework doesn't support float64")
        storage = storage_at(owner.data_ptr(), device, owner.nbytes())
        storage.on_the_cpu = owner
        if into is None:
            into = torch._C._acc.create_empty_tensor((0,), tensor.dtype)
        return point(into, storage, *layout)

    def compute(op, *args, **kwargs):
        originals = {}
        kwargs.pop("grad_scale", None)  # which fused optimisers ignore on MPS, in older torch

        def to_cpu(value, may_be_on_cpu):
            if isinstance(value, list | tuple):
                return [to_cpu(item, may_be_on_cpu) for item in value]
            if isinstance(value, torch.Generator):
                raise RuntimeError(f"Expected a '{NAME}' device type for generator in {op}")
            if isinstance(value, torch.device):
                return cpu
            if not isinstance(value, torch.Tensor):
                return value
            if not value.is_cpu:
                twin = alias(value, cpu)
                originals[id(twin)] = value, twin
                return twin
            if value.dim() and not may_be_on_cpu:
                raise RuntimeError(f"Expected all tensors to be on the same device in {op}")
            return value

        is_indexing = op.overloadpacket in (aten.index, aten.index_put_, aten._index_put_impl_)
        args = [to_cpu(value, is_indexing and place == 1) for place, value in enumerate(args)]
        if op is aten.remainder.Tensor:  # the 2 of `x % 2` arrives as a number, which it refuses
            op = aten.remainder
        result = op(*args, **{name: to_cpu(value, False) for name, value in kwargs.items()})
        for original, twin in originals.values():
            if original.shape != twin.shape:  # an output that the kernel has resized
                alias(twin, device, original)

        def to_device(value):
            if isinstance(value, list | tuple):
                return type(value)(map(to_device, value))
            if not isinstance(value, torch.Tensor):
                return value
            if id(value) in originals:
                return originals[id(value)][0]
            if any(value is given for given in (*args, *kwargs.values())):
                raise RuntimeError(f"Expected all tensors to be on the same device in {op}")
            return alias(value, device)

        return to_device(result)

    def copy(source, target, non_blocking=False):
        into, values = (t if t.is_cpu else alias(t, cpu) for t in (target, source))
        into.copy_(values)
        return target

    def clone(storage, usual=torch.UntypedStorage.clone):
        if storage.device != device:
            return usual(storage)
        raw = torch.empty(0, dtype=torch.uint8, device=cpu).set_(usual(storage.on_the_cpu))
        return alias(raw, device).untyped_storage()

    torch.UntypedStorage.clone = clone  # `deepcopy` calls it, and the device has no allocator
    kernels, others = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    _libraries.extend([kernels, others])
    others.fallback(compute, "PrivateUse1")
    kernels.impl(aten._copy_from.default, copy, "PrivateUse1")
    # These have a default for other devices, which only raises.
    for op in (aten.convolution.default, aten.convolution_backward.default):
        kernels.impl(op, partial(compute, op), "PrivateUse1")
    # These would allocate their result and then fill it, which is two calls of `compute`.
    having = torch._C._dispatch_get_registrations_for_dispatch_key
    for name in set(having("CPU")) & set(having("CompositeExplicitAutogradNonFunctional")):
        packet, _, overload = name.removeprefix("aten::").partition(".")
        op = getattr(getattr(aten, packet), overload or "default")
        kernels.impl(op, partial(compute, op), "PrivateUse1")
    # Views touch no memory, so the CPU's kernels serve as they are.
    views = (aten.as_strided, aten.view, aten._reshape_alias, aten.unfold)
    for op in (*(view.default for view in views), aten.set_.source_Storage_storage_offset):
        kernels.impl(op, partial(op.redispatch, cpu_kernel), "PrivateUse1")
