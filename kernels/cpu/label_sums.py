"""One thread's table for adding up a node's integer weights by the labels of its neighbours.

The table is never cleared. The sums of one node are counted from a *floor*, which is above all
sums of earlier nodes, and a slot that is not above the floor is free. If memory allows, each label
has its own slot. Otherwise labels are hashed, and a short row uses only the start of the table,
which then stays in the cache. The sums are the same either way.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import int64, uint32, uint64

from trigraph.kernels.cpu.phases import inlined, opaque, select

# A table lasts for a hundred passes over weights that add up to this.
TOTAL_WEIGHT = 2.0**52

DIRECT = 1 << 20  # More labels than this are hashed, to stay in the cache.

_FEWEST_SLOTS = 1 << 11
_SPARE = 8  # The next floor stands in a cache line after the slots.


def new_tables(labels: int, longest: int, entries: int, threads: int) -> list[tuple[Any, Any]]:
    """The sums and the keys for each thread, for rows with at most `longest` distinct labels."""
    slots = 1 << (max(2 * longest, 16 * _FEWEST_SLOTS) - 1).bit_length()
    if labels <= min(DIRECT, max(2 * slots, entries // (2 * threads))):
        return [(np.zeros(labels + _SPARE, int64), np.empty(0, uint32)) for _ in range(threads)]
    return [(np.zeros(slots + _SPARE, int64), np.zeros(slots, uint32)) for _ in range(threads)]


@inlined
def open_row(table: Any, length: Any, degree: float, hashed: bool) -> tuple[Any, Any]:
    """Start a node of this many neighbours and about this weight. Returns a floor and a mask."""
    (sums, keys), slots = table, uint64(_FEWEST_SLOTS)
    floor = sums[-1]
    sums[-1] = floor + int64(2 * degree) + 1
    while hashed and slots < min(uint64(16) * length, uint64(len(keys))):
        slots += slots
    return floor, slots - uint64(1)


@inlined
def add(table: Any, row: Any, label: Any, weight: Any, hashed: bool) -> Any:
    """Add to the sum of a label, and return the sum."""
    (sums, keys), (floor, mask), slot = table, row, uint64(label)
    if hashed:
        slot &= mask
        while opaque(select(sums[slot] > floor, keys[slot] ^ label, uint32(0))):
            slot += (uint64(label) * uint64(0x9E3779B97F4A7C15)) >> uint64(32) | uint64(1)
            slot &= mask
        keys[slot] = label
    sums[slot] = total = max(sums[slot], floor) + weight
    return total - floor
