"""What the samplers draw from, and the random numbers that every backend draws with.

A number is Philox-4x32-10 of the 64-bit key and a counter, so no draw depends on an earlier one,
on a thread or on a device:

    neighbour j of node v, in round r    the counter (v, j, r, 0)
    step s of walk w, at attempt t       the counter (w, s, t, 1)

The first two words choose an entry of a row. The last two decide whether node2vec accepts it.
"""

from __future__ import annotations

from typing import NamedTuple

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.devices import free_bytes

LOW = 0xFFFFFFFF
ROUNDS = 10
MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
KEY_STEPS = 0x9E3779B9, 0xBB67AE85
NEIGHBORS, WALKS = 0, 1

# Asking how much memory is free would be a large part of a smaller call.
_CHECKED_FROM = 1 << 28


class Choices(NamedTuple):
    """A CSR pattern whose row v has the edges that may be drawn at node v: fewer than 2^32.

    `sums` is None for even chances. Otherwise each row is in ascending order of weight, no weight
    is 0, and `sums` has the row's running sums in float64. `edge_ids` says where the graph stores
    each entry, unless that is the same place. With `inward`, an entry is an edge into v.
    """

    indptr: Array
    indices: Array
    sums: Array | None
    edge_ids: Array | None
    inward: bool


def philox(key: int, c0: Array, c1: Array | int, c2: Array | int, c3: int) -> list[Array]:
    """The four words of each counter. Words are 32 bits held in int64, and the arrays broadcast."""
    w0, w1, w2, w3 = c0 & LOW, c1, c0 * 0 + c2, c3
    for turn in range(ROUNDS):
        # The products wrap, which leaves their 64 bits right.
        first, second = w0 * MULTIPLIERS[0], w2 * MULTIPLIERS[1]
        w0 = ((second >> 32) ^ w1 ^ ((key + turn * KEY_STEPS[0]) & LOW)) & LOW
        w2 = ((first >> 32) ^ w3 ^ (((key >> 32) + turn * KEY_STEPS[1]) & LOW)) & LOW
        w1, w3 = second, first
    return [w0, w1 & LOW, w2, w3 & LOW]


def below(high: Array, low: Array, limit: Array) -> Array:
    """An integer in `range(limit)`, from 62 bits of two words."""
    return ((high >> 1) * limit + ((low >> 1) * limit >> 31)) >> 31


def fraction(high: Array, low: Array) -> Array:
    """A float64 between 0 and 1 that is neither, from 52 bits of two words."""
    return (arrays.cast(high << 20 | low >> 12, "float64") + 0.5) * 2.0**-52


def choose(sums: Array | None, starts: Array, lengths: Array, high: Array, low: Array) -> Array:
    """A place among the first `lengths` entries from `starts`, by weight. No length is 0."""
    if sums is None:
        return below(high, low, lengths)
    xp, last = arrays.library(sums), starts + lengths - 1
    wanted, first = fraction(high, low) * sums[last], starts + 0 * high
    for _ in range(int(lengths.max() - 1).bit_length()):
        middle = (first + last) >> 1
        later = (sums[middle] <= wanted) & (first < last)
        first, last = xp.where(later, middle + 1, first), xp.where(later, last, middle)
    return first - starts


def require_memory(size: int, device: str, what: str, advice: str) -> None:
    if size >= _CHECKED_FROM and size > (free := free_bytes(device)):
        raise MemoryError(
            f"{what} would need {size:,} bytes of memory on {device}, and {free:,} are free; "
            f"{advice}"
        )
