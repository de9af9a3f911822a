"""Sorting weighted entries and merging their repeats, on the CPU.

One pass deals the entries into buckets of consecutive rows. A thread then owns a bucket, which
usually fits its cache, and radix sorts it. Both steps are stable, so repeats combine in the order
in which they were listed, on any number of threads.
"""

from __future__ import annotations

import numpy as np
from numpy import uint64

from trigraph.kernels import arrays
from trigraph.kernels.cpu.jit import jit, read_only, unsigned
from trigraph.kernels.threads import run_parts, threads_for

BUCKET_BITS = 9
_DIGIT_BITS = 11
_RULES = "sum", "max", "min"


@jit
def _count(keys: np.ndarray, shift: np.uint64, counts: np.ndarray) -> None:
    for key in keys:
        counts[key >> shift] += 1


@jit
def _deal(
    keys: np.ndarray,
    weights: np.ndarray,
    shift: np.uint64,
    cursors: np.ndarray,
    new_keys: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    for i in range(len(keys)):
        place = cursors[keys[i] >> shift]
        cursors[keys[i] >> shift] = place + uint64(1)
        new_keys[place], new_weights[place] = keys[i], weights[i]


@jit
def _merge(keys: np.ndarray, weights: np.ndarray, shifts: np.ndarray, rule: int) -> int:
    """Sort a bucket by the digits at `shifts`, and leave its distinct keys at its front."""
    mask, counts = uint64((1 << _DIGIT_BITS) - 1), np.empty(1 << _DIGIT_BITS, uint64)
    from_keys, from_weights = keys, weights
    to_keys, to_weights = np.empty_like(keys), np.empty_like(weights)
    for shift in shifts:
        counts[:] = 0
        for key in from_keys:
            counts[(key >> shift) & mask] += uint64(1)
        total = uint64(0)
        for digit in range(len(counts)):
            counts[digit], total = total, total + counts[digit]
        for i in range(len(keys)):
            place = counts[(from_keys[i] >> shift) & mask]
            counts[(from_keys[i] >> shift) & mask] = place + uint64(1)
            to_keys[place], to_weights[place] = from_keys[i], from_weights[i]
        from_keys, from_weights, to_keys, to_weights = to_keys, to_weights, from_keys, from_weights
    size = 0
    for i in range(len(keys)):
        key, weight = from_keys[i], from_weights[i]
        if size and key == keys[size - 1]:
            size, old = size - 1, weights[size - 1]
            weight = (
                old + weight if rule == 0 else max(old, weight) if rule == 1 else min(old, weight)
            )
        keys[size], weights[size] = key, weight
        size += 1
    return size


def merge_entries(keys: np.ndarray, weights: np.ndarray, how: str) -> tuple[np.ndarray, np.ndarray]:
    """See `Backend.merge_entries`."""
    used = int(np.bitwise_or.reduce(keys))
    shift, threads = max(used.bit_length() - BUCKET_BITS, 0), threads_for(len(keys))
    shifts, unsorted = [], used & ((1 << shift) - 1)
    while unsorted:  # A digit starts at the lowest bit that any key has set.
        shifts.append(low := (unsorted & -unsorted).bit_length() - 1)
        unsorted &= -1 << (low + _DIGIT_BITS)

    parts = np.array_split(unsigned(keys), threads), np.array_split(read_only(weights), threads)
    counts = np.zeros((threads, 1 << BUCKET_BITS), np.int64)
    run_parts(lambda i: _count(parts[0][i], uint64(shift), counts[i]), threads, threads)
    starts = arrays.offsets_of(counts.sum(0))
    cursors = (starts[:-1] + counts.cumsum(0) - counts).view(uint64)
    dealt = np.empty(len(keys), uint64), np.empty(len(keys))

    def deal(i: int) -> None:
        _deal(parts[0][i], parts[1][i], uint64(shift), cursors[i], *dealt)

    def merge(bucket: int) -> None:
        own = (part[starts[bucket] : starts[bucket + 1]] for part in dealt)
        sizes[bucket] = _merge(*own, digits, _RULES.index(how))

    sizes, digits = np.empty(1 << BUCKET_BITS, np.int64), np.array(shifts, uint64)
    run_parts(deal, threads, threads)
    run_parts(merge, len(sizes), threads)
    if sizes.sum() == len(keys):
        return dealt[0].view(np.int64), arrays.cast(dealt[1], weights.dtype)
    fronts = list(map(slice, starts, starts[:-1] + sizes))
    merged = [np.concatenate([part[front] for front in fronts]) for part in dealt]
    return merged[0].view(np.int64), merged[1]
