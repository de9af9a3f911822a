"""What NumPy and torch spell differently. On the host an array is NumPy's, and elsewhere a tensor.

Code for both kinds uses operators, these functions, and `library(array)` for the names that the
two share. A type is given by its name, or as the dtype of another array. torch is imported only to
make a tensor.
"""

from __future__ import annotations

import math
import sys
import warnings
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from trigraph.kernels.threads import in_pieces

if TYPE_CHECKING:
    from torch import Tensor

Array = Any  # a NumPy array or a tensor
Shape = int | tuple[int, ...]

CPU = "cpu"
_COUNTED_AT_ONCE = 1 << 30


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or is_tensor(value)


def requires_grad(value: Any) -> bool:
    return is_tensor(value) and value.requires_grad


def library(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def device_of(array: Array) -> str:
    return CPU if isinstance(array, np.ndarray) else _device_name(array.device)


_device_name = cache(str)


@cache
def type_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def is_float(dtype: Any) -> bool:
    return "float" in type_name(dtype)


def _dtype(dtype: Any, like: Array) -> Any:
    return getattr(library(like), type_name(dtype))


def shared(array: np.ndarray) -> np.ndarray:
    """A caller's array in a form that kernels can read, copied only if need be. Never write it."""
    array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    return array if array.flags.aligned else array.copy()


def to_tensor(array: Array) -> Tensor:
    """A tensor over the same memory."""
    import torch

    if not isinstance(array, np.ndarray):
        return array
    array = shared(array) if array.size else np.empty(array.shape, array.dtype)
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array)


def to_numpy(array: Array) -> np.ndarray:
    """The same memory if it is the host's, and else a copy."""
    return array if isinstance(array, np.ndarray) else array.numpy(force=True)


def to_device(array: Array, device: str) -> Array:
    """The usual kind of array for `device`. One with an autograd history stays a tensor."""
    if device == CPU and not requires_grad(array):
        return to_numpy(array)
    return to_tensor(array).to(device)


def native(array: Array) -> Array:
    """The usual kind of array for the device that it is on."""
    return to_device(array, device_of(array))


def beside(array: Array, like: Array) -> Array:
    """`array` as the same kind as `like` and on its device, without any autograd history."""
    if isinstance(like, np.ndarray):
        return to_numpy(array)
    return to_tensor(array).detach().to(like.device)


def empty(shape: Shape, dtype: Any, like: Array) -> Array:
    return library(like).empty(shape, dtype=_dtype(dtype, like), device=like.device)


def zeros(shape: Shape, dtype: Any, like: Array) -> Array:
    return library(like).zeros(shape, dtype=_dtype(dtype, like), device=like.device)


def full(shape: Shape, value: float, dtype: Any, like: Array) -> Array:
    shape = shape if isinstance(shape, tuple) else (shape,)
    return library(like).full(shape, value, dtype=_dtype(dtype, like), device=like.device)


def arange(start: int, stop: int, like: Array, dtype: Any = "int64") -> Array:
    return library(like).arange(start, stop, dtype=_dtype(dtype, like), device=like.device)


def copy(array: Array, dtype: Any = None) -> Array:
    """A contiguous array that shares no memory with `array`."""
    out = empty(tuple(array.shape), array.dtype if dtype is None else dtype, array)
    if not isinstance(array, np.ndarray):
        return out.copy_(array)
    in_pieces(lambda piece: np.copyto(out[piece], array[piece], "unsafe"), len(array))
    return out


def cast(array: Array, dtype: Any) -> Array:
    """`array` itself if it is contiguous and of this type, else a copy that is."""
    if isinstance(array, np.ndarray):
        return np.asarray(array, _dtype(dtype, array), order="C")
    wanted = _dtype(dtype, array)
    return (array if array.dtype == wanted else array.to(wanted)).contiguous()


def take(array: Array, positions: Array) -> Array:
    """`array[positions]`, for positions that are in range."""
    if isinstance(array, np.ndarray):
        return array.take(positions, axis=0, mode="wrap")  # This mode tests least.
    return array.index_select(0, positions)


def nonzero(array: Array) -> tuple[Array, ...]:
    return array.nonzero() if isinstance(array, np.ndarray) else array.nonzero(as_tuple=True)


def first_true(mask: Array) -> int:
    """The position of the first True in a vector that has one."""
    return int(mask.view(library(mask).uint8).argmax())


def extremes(vector: Array) -> list[Any]:
    """The least and the greatest element of a vector that has some. Both are NaN if any is."""
    if not isinstance(vector, np.ndarray):
        torch = library(vector)
        return torch.stack(tuple(torch.aminmax(vector.detach()))).tolist()
    ends = np.array(in_pieces(lambda at: (vector[at].min(), vector[at].max()), len(vector)))
    return [ends.min().item(), ends.max().item()]


def offsets_of(counts: Array) -> Array:
    """The `indptr` of rows with these lengths."""
    offsets = zeros(len(counts) + 1, "int64", counts)
    library(counts).cumsum(counts, 0, out=offsets[1:])
    return offsets


def owners(counts: Array, total: int | None = None) -> Array:
    """Each position, as many times as its count. Knowing the total saves waiting for a GPU."""
    if isinstance(counts, np.ndarray):
        return np.repeat(np.arange(len(counts)), counts)
    return library(counts).repeat_interleave(counts, output_size=total)


def tally(ids: Array, size: int) -> Array:
    """How often each of `range(size)` occurs."""
    counts = zeros(size, "int64", ids)
    # NumPy widens the ids as it counts, and torch counts at most 2^31 at once.
    step = max(size, 1 << 20) if isinstance(ids, np.ndarray) else _COUNTED_AT_ONCE
    for start in range(0, len(ids), step):
        counts += library(ids).bincount(ids[start : start + step], minlength=size)
    return counts


def distinct(vector: Array) -> Array:
    """The values that occur, in ascending order."""
    if not isinstance(vector, np.ndarray):
        return vector.sort().values.unique_consecutive()
    ordered = np.sort(vector)
    return ordered[firsts(ordered)]


def firsts(ordered: Array) -> Array:
    """Which elements differ from the one before."""
    mask = full(len(ordered), True, "bool", ordered)
    library(ordered).not_equal(ordered[1:], ordered[:-1], out=mask[1:])
    return mask


def argsort(values: Array, descending: bool = False) -> Array:
    """The stable order along the last axis. NaN is above every number, and -0.0 equals 0.0."""
    if not isinstance(values, np.ndarray):
        if values.is_floating_point():  # A GPU's radix sort goes by the bits.
            values = library(values).where(values.isnan(), math.nan, values + 0.0)
        return values.argsort(dim=-1, stable=True, descending=descending)
    if not descending:
        return values.argsort(stable=True)
    return values.shape[-1] - 1 - values[..., ::-1].argsort(stable=True)[..., ::-1]


def sort_ids(ids: Array, limit: int) -> tuple[Array, Array]:
    """A vector of integers in `range(limit)` in ascending order, and that stable order."""
    if not isinstance(ids, np.ndarray):
        return tuple(ids.sort(stable=True))
    bits, order = len(ids).bit_length(), np.arange(len(ids))
    if limit << bits > 2**63:
        order = argsort(ids)
        return ids[order], order
    # With its position in its low bits every key is distinct, so NumPy's vectorized sort will do.
    packed = np.left_shift(ids, bits, dtype=np.int64)
    packed |= order
    packed.sort()
    np.bitwise_and(packed, (1 << bits) - 1, out=order)
    packed >>= bits
    return packed.astype(ids.dtype, copy=False), order


def identity(op: str, dtype: Any) -> float:
    """The "sum", "max" or "min" of nothing."""
    if op == "sum":
        return 0
    if is_float(dtype):
        return -math.inf if op == "max" else math.inf
    limits = np.iinfo(type_name(dtype))
    return limits.min if op == "max" else limits.max


def segment_reduce(terms: Array, op: str, offsets: Array) -> Array:
    """The "sum", "max" or "min" of each `terms[offsets[i]:offsets[i + 1]]`, in a fixed order."""
    xp = library(terms)
    if xp is not np and terms.is_floating_point() and terms.numel():
        return xp.segment_reduce(terms, op, offsets=offsets, unsafe=True)
    out = full((len(offsets) - 1, *terms.shape[1:]), identity(op, terms.dtype), terms.dtype, terms)
    if xp is np:
        filled = np.flatnonzero(offsets[1:] != offsets[:-1])
        reduce = {"sum": np.add, "max": np.maximum, "min": np.minimum}[op].reduceat
        out[filled] = reduce(terms, offsets[filled])
    elif terms.numel():
        rows = owners(offsets.diff(), len(terms))
        out.scatter_reduce_(0, rows, terms, "sum" if op == "sum" else f"a{op}")
    return out
