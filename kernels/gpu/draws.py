"""The random numbers of `kernels.generic.draws`, as device functions."""

from __future__ import annotations

import triton
import triton.language as tl


def signed(key: int) -> int:
    """The key as a kernel takes it."""
    return key - (key >> 63 << 64)


@triton.jit
def philox(
    key: tl.tensor, c0: tl.tensor, c1: tl.tensor, c2: tl.tensor, STREAM: tl.constexpr
) -> tuple:
    """Four uint32 words, in the shape of `c0` and `c1` broadcast together."""
    w0, w1 = tl.broadcast(tl.cast(c0, tl.uint32), tl.cast(c1, tl.uint32))
    zero = tl.zeros(w0.shape, tl.uint32)
    return tl.philox(tl.cast(key, tl.int64), w0, w1, zero + tl.cast(c2, tl.uint32), zero + STREAM)


@triton.jit
def below(high: tl.tensor, low: tl.tensor, limit: tl.tensor) -> tl.tensor:
    wide = limit.to(tl.uint32).to(tl.int64)
    return ((high >> 1).to(tl.int64) * wide + ((low >> 1).to(tl.int64) * wide >> 31)) >> 31


@triton.jit
def fraction(high: tl.tensor, low: tl.tensor) -> tl.tensor:
    bits = high.to(tl.int64) << 20 | (low >> 12).to(tl.int64)
    return (bits.to(tl.float64) + 0.5) * 2.0**-52


@triton.jit
def choose(
    sums_ptr: tl.tensor, start: tl.tensor, length: tl.tensor, high: tl.tensor, low: tl.tensor,
    mask: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """A place among the first `length` entries from `start`, by weight. `mask` has their shape."""
    if sums_ptr is None:
        place = below(high, low, length)
    else:
        place, left = tl.zeros(mask.shape, tl.int64), tl.where(mask, length, 1).to(tl.int64)
        wanted = fraction(high, low) * tl.load(sums_ptr + start + left - 1, mask, 0)
        longest = tl.max(left)
        while longest > 1:
            half = left >> 1
            passed = tl.load(sums_ptr + start + place + half - 1, half > 0, 0) <= wanted
            place += tl.where(passed, half, 0)
            left -= half
            longest -= longest >> 1
    return place
