"""PageRank's passes on a prepared graph that fits the cache: one thread, and no Python between.

The rows are taken in order of length, four at a time. Their sums then do not wait for each other,
and the end of a row is seldom mispredicted. That is three times as fast as taking them in turn.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from trigraph.kernels.cpu import vectors
from trigraph.kernels.cpu.jit import jit, read_only, unsigned
from trigraph.kernels.csr import Csr
from trigraph.kernels.triage import LOCAL, Method
from trigraph.kernels.vectors import NORM, is_near

# Above this many entries and nodes together, tiles on several threads are faster.
LARGEST = 1 << 19

_is_near = jit(is_near)


@jit
def _term(indices: np.ndarray, values: Any, x: np.ndarray, entry: Any, zero: Any) -> Any:
    if values is None:
        return x[indices[entry]]
    return type(zero)(values[entry]) * x[indices[entry]]


@jit
def _sum_rows(
    rows: np.ndarray, indices: np.ndarray, values: Any, x: np.ndarray, out: np.ndarray
) -> None:
    """`rows` holds each row's number, start and end, longest first. It adds in `out`'s type."""
    zero, whole = out.dtype.type(0), len(rows) // 4 * 4
    for i in range(0, whole, 4):
        sa, sb, sc, sd = rows[i, 1], rows[i + 1, 1], rows[i + 2, 1], rows[i + 3, 1]
        common, a, b, c, d = rows[i + 3, 2] - sd, zero, zero, zero, zero
        for step in range(common):
            a += _term(indices, values, x, sa + step, zero)
            b += _term(indices, values, x, sb + step, zero)
            c += _term(indices, values, x, sc + step, zero)
            d += _term(indices, values, x, sd + step, zero)
        if sa + common < rows[i, 2]:
            for entry in range(sa + common, rows[i, 2]):
                a += _term(indices, values, x, entry, zero)
            for entry in range(sb + common, rows[i + 1, 2]):
                b += _term(indices, values, x, entry, zero)
            for entry in range(sc + common, rows[i + 2, 2]):
                c += _term(indices, values, x, entry, zero)
        out[rows[i, 0]], out[rows[i + 1, 0]], out[rows[i + 2, 0]], out[rows[i + 3, 0]] = a, b, c, d
    for i in range(whole, len(rows)):
        a = zero
        for entry in range(rows[i, 1], rows[i, 2]):
            a += _term(indices, values, x, entry, zero)
        out[rows[i, 0]] = a


@jit
def _run(
    first: int, end: int, goal: float, rows: np.ndarray, indices: np.ndarray, values: Any,
    out_weight: np.ndarray, leak: np.ndarray, history: np.ndarray, alpha: float,
    sink: Any, jump: Any, mixed: np.ndarray, sums: np.ndarray,
    exact_sweep: np.ndarray, plain_sweep: np.ndarray, x: np.ndarray, result: np.ndarray,
) -> int:  # fmt: skip
    """As `Vectors.run`. Returns how many residuals there are."""
    before, common = 0.0, (out_weight, leak, history, alpha, sink)
    for slot in range(first, end):
        tickets, out = np.zeros(1, np.int64), sums[slot : slot + 1]
        out[:] = 0
        if slot:
            _sum_rows(rows, indices, values, history[slot - 1], plain_sweep)
            vectors.advance(tickets, out, *common, sums, plain_sweep, slot)
        else:
            _sum_rows(rows, indices, values, x, exact_sweep)
            vectors.step(tickets, out, *common, jump, mixed, exact_sweep, x, result)
        if _is_near(sums[slot, NORM, 0], before, alpha, goal):
            return slot + 1
        before = sums[slot, NORM, 0]
    return end


class Product:
    """See `product.Product`. It adds the terms of a sum one after another."""

    def __init__(self, csr: Csr) -> None:
        self._lengths = lengths = csr.lengths()
        order = np.argsort(-lengths, stable=True)[: np.count_nonzero(lengths)]
        rows = np.column_stack([order, csr.indptr[order], csr.indptr[order + 1]])
        self.depth = int(lengths.max(initial=0))
        self.parts = unsigned(rows), unsigned(csr.indices), read_only(csr.values)

    def __call__(self, x: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        _sum_rows(*self.parts, x, out := np.zeros_like(x) if out is None else out)
        return out

    def lengths(self) -> np.ndarray:
        return self._lengths

    def methods(self) -> list[Method]:
        pointers = "indices[start .. end] of four rows at a time, and x gathered through them"
        how = (
            "CSR rows in order of length",
            "all the rows, on one thread",
            pointers,
            "four running sums",
        )
        return [Method(*how, "nothing", "numba", LOCAL)]


class Vectors(vectors.Vectors):
    """For a single walk whose sweep is such a `Product`."""

    CHUNK = LARGEST

    def run(self, passes: int, goal: float) -> int:
        first, sweep = self.count, self.walk.sweep
        assert isinstance(sweep, Product)
        self.count = _run(
            first, first + passes, goal, *sweep.parts, *self._common, self.walk.alpha,
            self._sink, self._jump, self.mixed, self.sums,
            self.exact_sweep, self.plain_sweep, self.x, self.result.ravel(),
        )  # fmt: skip
        return self.count - first
