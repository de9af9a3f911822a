"""Steps that the attention kernels share. `kernels.attention` has the formulas."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.choice import interpreting

LOG2_E = tl.constexpr(1.4426950408889634)
# Where the running maximum starts. It is finite, so that masked scores give 0 and never NaN.
LOWEST = tl.constexpr(-(2.0**126))
_INTERPRETED = tl.constexpr(interpreting())
_FLOAT32_DOT = tl.constexpr("ieee" if torch.version.hip else "tf32x3")


def _count_up(start: Any, end: Any, step: Any = 1, num_stages: Any = None) -> Iterator[Any]:
    while start < end:
        yield start
        start = start + step


# The compiler does far better on a `for` loop than on a `while`, and Triton 3.6's interpreter
# cannot take a `range` with run-time bounds under NumPy 2.4.
loop = _count_up if interpreting() else tl.range


def padded(dim: int, least: int = 1) -> int:
    return max(1 << (dim - 1).bit_length(), least)


def block_geometry(size: int, *operands: Tensor) -> dict[str, int]:
    """Wide heads and wide types work on parts of a block, to stay within registers."""
    row_bytes = max(padded(x.shape[2], 16) for x in operands) * operands[0].element_size()
    room = 1 << (14 if operands[0].element_size() == 2 else 13)
    return {"BLOCK": size, "TILE": min(size, 64, max(room // row_bytes, 16))}


@triton.jit
def load_vectors(
    ptr: tl.tensor, place: tl.tensor, mask: tl.tensor, DIM: tl.constexpr, WIDTH: tl.constexpr
) -> tl.tensor:
    """The vectors at `place` (node * heads + head, whose last axis is 1), padded with zeros."""
    offs = tl.arange(0, WIDTH)
    if DIM < WIDTH:
        vectors = tl.load(
            ptr + place * DIM + offs, (offs < DIM) if mask is None else mask & (offs < DIM), 0
        )
    elif mask is None:
        vectors = tl.load(ptr + place * DIM + offs)
    else:
        vectors = tl.load(ptr + place * DIM + offs, mask, 0)
    return vectors


@triton.jit
def store_vectors(
    ptr: tl.tensor, place: tl.tensor, vectors: tl.tensor, mask: tl.tensor, DIM: tl.constexpr
) -> None:
    offs = tl.arange(0, vectors.shape[len(vectors.shape) - 1])
    tl.store(ptr + place * DIM + offs, vectors.to(ptr.dtype.element_ty), mask & (offs < DIM))


@triton.jit
def dot(a: tl.tensor, b: tl.tensor, total: tl.tensor) -> tl.tensor:
    """`total + a @ b`, with `a` rounded to the type of `b`. float32 keeps its precision."""
    a = a.to(b.dtype)
    if _INTERPRETED:  # Its bfloat16 arithmetic is wrong.
        total += tl.dot(a.to(total.dtype), b.to(total.dtype), out_dtype=total.dtype)
    elif b.dtype == tl.float32:
        total = tl.dot(a, b, total, input_precision=_FLOAT32_DOT)
    else:
        total = tl.dot(a, b, total, out_dtype=total.dtype)
    return total


@triton.jit
def mask_bits(
    masks_ptr: tl.tensor,
    mask_id: tl.tensor,
    first_row: tl.tensor,
    first_column: tl.tensor,
    BLOCK: tl.constexpr,
    TILE: tl.constexpr,
) -> tl.tensor:
    """One tile of a block's mask, as booleans. The tile starts at these nodes."""
    offs = tl.arange(0, TILE)
    row = mask_id.to(tl.int64) * BLOCK + first_row % BLOCK + offs[:, None]
    words_ptr = masks_ptr + row * ((BLOCK + 31) // 32) + first_column % BLOCK // 32
    word = tl.load(words_ptr)
    if TILE == 64:
        word = tl.where(offs[None, :] < 32, word, tl.load(words_ptr + 1))
    elif TILE < BLOCK:
        word = word >> (first_column % 32).to(tl.int32)
    return (word & (1 << (offs[None, :] % 32))) != 0
