"""The transpose of a square CSR matrix times a vector on the CPU, without transposing it.

The entries are regrouped into square tiles, which costs less than a transposition. A thread owns
*stripes*: runs of tiles that add into the same piece of the result. That piece stays in the cache,
x is read in rising order, and no loop ends with a row, so no branch is mispredicted. Nothing
crosses threads, and no result depends on their number.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy import float64, uint32, uint64

from trigraph.kernels import arrays
from trigraph.kernels.cpu.jit import claim, jit, prefetch, read_only, unsigned
from trigraph.kernels.csr import Csr
from trigraph.kernels.product import ROUGH_DEPTH
from trigraph.kernels.threads import run_shared
from trigraph.kernels.triage import LOCAL, Method


def _side_bits(n: int) -> int:
    """Enough stripes to share out, then sums that fit the L2 cache, then not too many tiles."""
    bits = n.bit_length()
    return max(min(bits - 5, 15), min(bits - 8, 16), 4)


@jit
def _count(
    tickets: np.ndarray, indptr: np.ndarray, indices: np.ndarray, bits: int, counts: np.ndarray
) -> None:
    """For each band of rows, how many entries it has in each stripe."""
    while True:
        band = claim(tickets)
        if band >= len(counts):
            return
        rows = indptr[band << bits : ((band + 1) << bits) + 1]
        # Neighbours often share a stripe. Taking turns, they need not wait for each other's count.
        turns = np.zeros((counts.shape[1], 4), np.int64)
        for entry in range(rows[0], rows[-1]):
            turns[indices[entry] >> uint64(bits), entry & uint64(3)] += 1
        for stripe in range(counts.shape[1]):
            counts[band, stripe] = turns[stripe].sum()


@jit
def _scatter(
    tickets: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: Any,
    bits: int,
    offsets: np.ndarray,
    keys: np.ndarray,
    new_values: Any,
) -> None:
    """Copy each band into its tiles. A key is the row and the column within the tile."""
    stripes, mask = (len(indptr) - 2 >> bits) + 1, uint32((1 << bits) - 1)
    cursors = np.empty(stripes, uint64)
    marks = np.zeros(4096, uint32)
    while True:
        band = claim(tickets)
        if band >= stripes:
            return
        rows = indptr[band << bits : ((band + 1) << bits) + 1]
        for stripe in range(stripes):
            cursors[stripe] = offsets[stripe * stripes + band]
        row, high = 0, uint32(0)
        for at in range(np.int64(rows[0]), np.int64(rows[-1]), len(marks)):
            columns = indices[at : min(at + len(marks), np.int64(rows[-1]))]
            # Marking where rows start spares the loop below a branch for each of them.
            while rows[row] < uint64(at + len(columns)):
                marks[rows[row] - uint64(at)] = row << 16
                row += 1
            for i in range(len(columns)):
                high, marks[i] = max(high, marks[i]), 0
                column = columns[i]
                place = cursors[column >> uint64(bits)]
                cursors[column >> uint64(bits)] = place + uint64(1)
                prefetch(keys, place + uint64(32))
                keys[place] = high | (column & mask)
                if values is not None:
                    new_values[place] = values[uint64(at + i)]


@jit
def _lengths(
    tickets: np.ndarray, offsets: np.ndarray, keys: np.ndarray, bits: int, lengths: np.ndarray
) -> None:
    """The number of entries in each column."""
    stripes = -(-len(lengths) >> bits)
    while True:
        stripe = claim(tickets)
        if stripe >= stripes:
            return
        counts = lengths[stripe << bits : (stripe + 1) << bits]
        counts[:] = 0
        for entry in range(offsets[stripe * stripes], offsets[(stripe + 1) * stripes]):
            counts[np.uint16(keys[entry])] += 1


@jit
def _add_up(
    tickets: np.ndarray,
    offsets: np.ndarray,
    keys: np.ndarray,
    values: Any,
    bits: int,
    compensated: bool,
    x: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sum each stripe in float64."""
    stripes, sums = -(-len(out) >> bits), np.empty((2 if compensated else 1) << bits)
    while True:
        stripe = claim(tickets)
        if stripe >= stripes:
            return
        sums[:] = 0.0
        for band in range(stripes):
            tile, base = stripe * stripes + band, uint64(band << bits)
            for entry in range(offsets[tile], offsets[tile + 1]):
                key = keys[entry]
                term, place = float64(x[base + (key >> uint64(16))]), uint64(np.uint16(key))
                if values is not None:
                    term *= values[entry]
                if compensated:
                    before = sums[place + place]
                    summed = before + term
                    added = summed - before
                    lost = (before - (summed - added)) + (term - added)
                    sums[place + place] = summed
                    sums[place + place + uint64(1)] += lost
                else:
                    sums[place] += term
        result = out[stripe << bits : (stripe + 1) << bits]
        for i in range(len(result)):
            result[i] = sums[2 * i] + sums[2 * i + 1] if compensated else sums[i]


class Tiled:
    """The entries of a square matrix, tile after tile and stripe after stripe."""

    def __init__(self, csr: Csr) -> None:
        self.n, self.nnz = csr.num_rows, csr.nnz
        self.bits, self.work = _side_bits(self.n), self.nnz + self.n
        stripes, inputs = -(-self.n >> self.bits), (unsigned(csr.indptr), unsigned(csr.indices))
        counts = np.empty((stripes, stripes), np.int64)
        run_shared(_count, self.work, *inputs, self.bits, counts)
        self.offsets = unsigned(np.append(0, counts.T.cumsum()))
        self.keys = np.empty(csr.nnz, uint32)
        self.values = None if csr.values is None else np.empty_like(csr.values)
        outputs = self.offsets, self.keys, self.values
        run_shared(_scatter, self.work, *inputs, read_only(csr.values), self.bits, *outputs)

    def lengths(self) -> np.ndarray:
        """The number of entries in each column."""
        lengths = np.empty(self.n, np.int32)
        run_shared(_lengths, self.work, self.offsets, self.keys, self.bits, lengths)
        return lengths

    @cached_property
    def narrow_values(self) -> np.ndarray | None:
        return None if self.values is None else arrays.copy(self.values, "float32")


class Product:
    """See `product.Product`. The terms must be finite. A `precise` one adds with compensation."""

    def __init__(self, tiled: Tiled, precise: bool) -> None:
        self._tiled, self.lengths = tiled, tiled.lengths
        longest = min(tiled.n, tiled.nnz)
        self._compensated = precise or longest > ROUGH_DEPTH
        # A compensated sum of k terms is off by at most u + (k u)^2 of their size, u being 2^-53.
        self.depth = 2 + (longest * longest >> 52) if self._compensated else longest

    def __call__(self, x: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        tiled, out = self._tiled, np.empty_like(x) if out is None else out
        values = tiled.values
        if values is not None and values.itemsize > out.itemsize:
            values = tiled.narrow_values
        how = tiled.bits, self._compensated and out.itemsize == 8
        run_shared(_add_up, tiled.work, tiled.offsets, tiled.keys, values, *how, x, out)
        return out

    def methods(self) -> list[Method]:
        side = 1 << self._tiled.bits
        how = (
            f"the entries regrouped into square tiles, {side:,} nodes a side",
            f"a stripe of tiles that add into the same {side:,} rows, on one thread",
            "a tile's keys, each a source and a target within the tile",
            "additions into sums that stay in the cache",
        )
        return [Method(*how, "nothing", "numba", LOCAL)]
