"""The part of a square CSR matrix that lies among some of its rows, on the CPU.

A thread owns a run of the rows that are kept. It filters them into room for all of their entries,
and the runs are then pushed together. The new numbers are looked up in a table small enough to stay
in the cache: a word for 32 columns, with a bit for each that is kept and the count before them.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import uint64

from trigraph.kernels import arrays
from trigraph.kernels.cpu.jit import count_bits, jit, read_only, unsigned
from trigraph.kernels.cpu.rows import RowRuns
from trigraph.kernels.csr import Csr


@jit
def _filter(
    starts: np.ndarray,
    room: np.ndarray,
    indices: np.ndarray,
    values: Any,
    table: np.ndarray,
    lengths: np.ndarray,
    new_indices: np.ndarray,
    new_values: Any,
) -> int:
    """Row i has the entries from `starts[i]`, as many as its `room`. Returns how many are kept."""
    place, one = uint64(0), uint64(1)
    for i in range(len(lengths)):
        first = place
        for entry in range(starts[i], starts[i] + (room[i + 1] - room[i])):
            word, bit = table[indices[entry] >> uint64(5)], indices[entry] & uint64(31)
            new_indices[place] = (word >> uint64(32)) + count_bits(word & ((one << bit) - one))
            if values is not None:
                new_values[place] = values[entry]
            place += (word >> bit) & one
        lengths[i] = place - first
    return int(place)


def induced(csr: Csr, keep: np.ndarray) -> Csr:
    """See `Backend.induced`."""
    kept, bits = np.flatnonzero(keep), np.packbits(keep, bitorder="little")
    words = np.pad(bits, (0, -len(bits) % 4)).view("<u4")
    table = arrays.offsets_of(np.bitwise_count(words))[:-1].view(uint64) << 32 | words
    starts, lengths = csr.indptr[kept], np.empty(len(kept), np.int64)
    inputs = unsigned(csr.indices), read_only(csr.values), table
    pieces: dict[tuple[int, int], list[np.ndarray]] = {}

    def run(room: np.ndarray, rows: slice) -> None:
        size = int(room[-1] - room[0])
        parts = [None if p is None else np.empty(size, p.dtype) for p in (csr.indices, csr.values)]
        count = _filter(unsigned(starts[rows]), room, *inputs, lengths[rows], *parts)
        pieces[rows.start, rows.stop] = [part[:count] for part in parts if part is not None]

    RowRuns(arrays.offsets_of(csr.indptr[kept + 1] - starts)).run(run)
    indices, *values = map(np.concatenate, zip(*map(pieces.get, sorted(pieces)), strict=True))
    return Csr(arrays.offsets_of(lengths), indices, values[0] if values else None, len(kept))
