"""Random numbers that are a function of a seed and a counter, and so the same on every device."""

from __future__ import annotations

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.checks import whole_number

_GOLDEN = 0x9E3779B97F4A7C15
_ROUNDS = (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)


def _signed(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def _scramble(state: Array) -> Array:
    """The SplitMix64 finalizer, in place. It is a bijection on 64 bits."""
    for shift, factor in _ROUNDS:
        state ^= (state >> shift) & ((1 << (64 - shift)) - 1)
        state *= _signed(factor)
    return state


class Stream:
    """One of a seed's independent streams."""

    def __init__(self, seed: int, number: int) -> None:
        key = _scramble(np.array([_signed(whole_number("seed", seed) + _GOLDEN)]))
        self._key = int(_scramble(key + _signed(number * _GOLDEN))[0])

    def bits(self, counters: Array) -> Array:
        """64 random bits for each int64 counter. Different counters give different bits."""
        return _scramble(counters * _signed(_GOLDEN) + self._key)

    def below(self, limit: int, counters: Array) -> Array:
        return (self.bits(counters) & (2**63 - 1)) % limit

    def permutation(self, count: int, like: Array) -> Array:
        return self.bits(arrays.arange(0, count, like)).argsort()
