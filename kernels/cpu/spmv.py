"""CSR times a vector on the CPU.

A thread owns a run of rows, and sums each in float64. Nothing crosses threads.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import uint64

from trigraph.kernels.cpu.jit import jit, prefetch, read_only, unsigned
from trigraph.kernels.cpu.rows import RowRuns, by_runs
from trigraph.kernels.csr import Csr
from trigraph.kernels.triage import Method

RUN = 64  # Entries added one after another. The sums of runs are added with compensation.
LOOKAHEAD = 128
PREFETCH_FROM = 1 << 20  # A smaller x stays in the cache anyway.


@jit
def _sum_rows(
    indptr: np.ndarray, indices: np.ndarray, values: Any, x: Any, out: np.ndarray
) -> None:
    ahead_until = uint64(0)
    if x is not None and x.nbytes >= PREFETCH_FROM:
        ahead_until = uint64(max(len(indices) - LOOKAHEAD, 0))
    for i in range(len(out)):
        start, end = indptr[i], indptr[i + 1]
        total = lost = 0.0
        while start < end:
            stop = min(start + uint64(RUN), end)
            run = 0.0
            for entry in range(start, stop):
                term = 1.0
                if x is not None:
                    if entry < ahead_until:
                        prefetch(x, indices[entry + uint64(LOOKAHEAD)])
                    term = np.float64(x[indices[entry]])
                if values is not None:
                    term *= values[entry]
                run += term
            summed = total + run
            added = summed - total
            lost += (total - (summed - added)) + (run - added)
            total, start = summed, stop
        out[i] = total + lost if lost == lost else total


class Plan:
    """See `product.Plan`."""

    _kernel = staticmethod(_sum_rows)

    def __init__(self, csr: Csr) -> None:
        # A compensated sum of k terms is off by at most u + (k u)^2 of their size, u being 2^-53.
        self.depth = min(csr.nnz, RUN) + 3 + ((csr.nnz // RUN) ** 2 >> 52)
        self._runs, self._indices = RowRuns(csr.indptr), unsigned(csr.indices)

    def __call__(self, values: np.ndarray | None, x: np.ndarray | None, out: np.ndarray) -> None:
        inputs, width = (self._indices, read_only(values), read_only(x)), out[:1].size // 8
        self._runs.run(lambda at, rows: self._kernel(at, *inputs, out[rows]), max(width, 1))

    def methods(self) -> list[Method]:
        pointers = "indices[start .. end], and x gathered through it"
        return by_runs(pointers, f"sums of {RUN} terms, added with compensation")
