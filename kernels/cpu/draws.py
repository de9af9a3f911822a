"""The random numbers of `kernels.generic.draws`, for numba.

Kernels fill a whole array with them in a loop of its own, which the compiler vectorizes.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba import int64
from numpy import uint64

from trigraph.kernels.generic import draws

_LOW, _HALF = uint64(draws.LOW), uint64(32)
_M0, _M1 = map(uint64, draws.MULTIPLIERS)
_S0, _S1 = map(uint64, draws.KEY_STEPS)
_ROUNDS = draws.ROUNDS

# Left to itself, the compiler calls Philox, which then takes ten times as long.
inlined = numba.njit(forceinline=True, error_model="numpy")


@inlined
def philox(key: Any, c0: Any, c1: Any, c2: Any, c3: Any) -> tuple[Any, Any]:
    """The first two words as one uint64, and the last two as another."""
    w0, w1, w2, w3 = uint64(c0), uint64(c1), uint64(c2), uint64(c3)
    k0, k1 = key, key >> _HALF
    for _ in range(_ROUNDS):
        first, second = (w0 & _LOW) * _M0, (w2 & _LOW) * _M1
        w0, w1, w2, w3 = second >> _HALF ^ w1 ^ k0, second, first >> _HALF ^ w3 ^ k1, first
        k0, k1 = k0 + _S0, k1 + _S1
    return w0 << _HALF | w1 & _LOW, w2 << _HALF | w3 & _LOW


@inlined
def scramble(counters: np.ndarray, key: Any, stream: int) -> None:
    """Replace each `c0 << 32 | c1` by the first two words of the counter (c0, c1, 0, stream)."""
    for i in range(len(counters)):
        counters[i] = philox(key, counters[i] >> _HALF, counters[i], 0, stream)[0]


@inlined
def below(bits: Any, limit: int) -> int:
    high, low = int64(bits >> uint64(33)), int64((bits & _LOW) >> uint64(1))
    return (high * limit + (low * limit >> 31)) >> 31


@inlined
def fraction(bits: Any) -> float:
    return (int64(bits >> uint64(12)) + 0.5) * 2.0**-52


@inlined
def choose(sums: Any, start: int, length: int, bits: Any) -> int:
    if sums is None:
        return below(bits, length)
    first, wanted = start, fraction(bits) * sums[uint64(start + length - 1)]
    while length > 1:
        half = length >> 1
        first += half * (sums[uint64(first + half - 1)] <= wanted)
        length -= half
    return first - start
