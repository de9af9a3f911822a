"""Allocation of large buffers."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from trigraph._host import available_memory

_NUMPY = {
    torch.float32: np.float32,
    torch.float64: np.float64,
    torch.int32: np.int32,
    torch.int64: np.int64,
}


def suits_numpy(tensor: Tensor) -> bool:
    """Whether a simple pass over `tensor` is best left to NumPy.

    After a parallel operation torch's threads spin for milliseconds, on the cores that our kernels
    are about to need. On a mid-sized graph that nearly doubles the time of a call.
    """
    plain = tensor.is_cpu and tensor.dtype in _NUMPY and tensor.is_contiguous()
    return plain and tensor.numel() <= 1 << 21 and not (tensor.requires_grad or tensor.is_neg())


def empty(shape: int | tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Like `torch.empty`. NumPy allocates on the CPU, because it asks Linux for huge pages.

    Those make the first write about three times faster, and random reads cheaper.
    """
    shape = (shape,) if isinstance(shape, int) else shape
    if device.type == "cpu" and dtype in _NUMPY and all(shape):
        return torch.from_numpy(np.empty(shape, _NUMPY[dtype]))
    return torch.empty(shape, dtype=dtype, device=device)


def full(
    shape: int | tuple[int, ...], value: float, dtype: torch.dtype, device: torch.device
) -> Tensor:
    out = empty(shape, dtype, device)
    if not suits_numpy(out):
        return out.fill_(value)
    out.numpy().fill(value)
    return out


def zeros(shape: int | tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    return full(shape, 0, dtype, device)


def copy(tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """A contiguous tensor that shares no memory with `tensor`."""
    out = empty(tuple(tensor.shape), dtype or tensor.dtype, tensor.device)
    if not (suits_numpy(tensor) and suits_numpy(out)):
        return out.copy_(tensor)
    with np.errstate(all="ignore"):
        out.numpy()[...] = tensor.numpy()
    return out


def cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """`tensor` itself if it is contiguous and of this type, else a copy that is."""
    return tensor if tensor.dtype == dtype and tensor.is_contiguous() else copy(tensor, dtype)


def free_bytes(device: torch.device) -> int:
    """About how much more can be allocated on `device`, as far as can be told."""
    if device.type != "cuda":
        return available_memory()
    free, total = torch.cuda.mem_get_info(device)
    allowed = int(total * torch.cuda.get_per_process_memory_fraction(device))
    reachable = min(free + torch.cuda.memory_reserved(device), allowed)
    return max(reachable - torch.cuda.memory_allocated(device), 0)


def settle(device: torch.device) -> None:
    """Wait for queued work, so that what it writes may be read from any CUDA stream."""
    if device.type == "cuda" and not torch.cuda.is_current_stream_capturing():
        torch.cuda.current_stream(device.index).synchronize()
