"""Operations on each row of a CSR matrix, on the CPU.

A thread owns a run of rows, and goes through each from start to end. Nothing crosses threads.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.cpu.jit import jit, read_only
from trigraph.kernels.cpu.rows import RowRuns, by_runs
from trigraph.kernels.cpu.selection import select
from trigraph.kernels.generic import segments
from trigraph.kernels.row_terms import Ranking, accumulator
from trigraph.kernels.triage import Method

LARGEST_K = 512  # Above it, two sorts beat the selection kernel.
RUN = 4096  # A long row is summed in runs of this many entries, which keeps its rounding small.

_NORMS = {"l1": 0, "l2": 1, "linf": 2, "softmax": 3}
_L1, _L2, _LINF, _SOFTMAX = _NORMS.values()
_POINTERS = "start[row] .. end[row], in order"


@jit
def _fold(
    indptr: np.ndarray, values: np.ndarray, adding: bool, first: Any, out: np.ndarray
) -> None:
    for i in range(len(out)):
        start, end, total = indptr[i], indptr[i + 1], first
        while start < end:
            stop, run = min(start + np.uint64(RUN), end), first
            if adding:
                for entry in range(start, stop):
                    run += values[entry]
                total += run
            else:
                for entry in range(start, stop):
                    if values[entry] > total or values[entry] != values[entry]:
                        total = values[entry]
            start = stop
        out[i] = total


@jit
def _scan(
    indptr: np.ndarray, values: np.ndarray, adding: bool, first: Any, out: np.ndarray
) -> None:
    for i in range(len(indptr) - 1):
        total = first
        for entry in range(indptr[i], indptr[i + 1]):
            if adding:
                total += values[entry]
            elif values[entry] > total or values[entry] != values[entry]:
                total = values[entry]
            out[entry] = total


@jit
def _normalize(indptr: np.ndarray, values: np.ndarray, norm: int, out: np.ndarray) -> None:
    for i in range(len(indptr) - 1):
        start, end = indptr[i], indptr[i + 1]
        peak, total, at = -math.inf, 0.0, start
        if norm == _SOFTMAX:
            for entry in range(start, end):
                peak = max(peak, np.float64(values[entry]))
        while at < end:
            stop, run = min(at + np.uint64(RUN), end), 0.0
            if norm == _L1:
                for entry in range(at, stop):
                    run += abs(values[entry])
            elif norm == _L2:
                for entry in range(at, stop):
                    run += np.float64(values[entry]) * values[entry]
            elif norm == _LINF:
                for entry in range(at, stop):
                    total = max(total, abs(values[entry]))
            else:
                for entry in range(at, stop):
                    run += math.exp(values[entry] - peak)
            total, at = total + run, stop

        if norm == _SOFTMAX:
            for entry in range(start, end):
                out[entry] = math.exp(values[entry] - peak) / total
        else:
            total = 1.0 if total == 0 else math.sqrt(total) if norm == _L2 else total
            for entry in range(start, end):
                out[entry] = values[entry] / total


def _inputs(values: np.ndarray, op: str) -> tuple[np.ndarray, bool, Any]:
    """With the identity of `op`, as a scalar of the accumulator's type."""
    dtype = np.dtype(accumulator(op, values.dtype))
    return read_only(values), op == "sum", dtype.type(arrays.identity(op, dtype))


class Segments(segments.Segments):
    def __init__(self, indptr: np.ndarray) -> None:
        super().__init__(indptr)
        self._run = RowRuns(indptr).run

    def reduce(self, values: np.ndarray, op: str, dtype: Any) -> np.ndarray:
        inputs, out = _inputs(values, op), np.empty(self._count, dtype)
        self._run(lambda offsets, rows: _fold(offsets, *inputs, out[rows]))
        return out

    def normalize(self, values: np.ndarray, norm: str) -> np.ndarray:
        inputs, out = (read_only(values), _NORMS[norm]), np.empty_like(values)
        self._run(lambda offsets, _: _normalize(offsets, *inputs, out))
        return out

    def cumsum(self, values: np.ndarray, dtype: Any) -> np.ndarray:
        return self.scan(values, "sum", dtype)

    def scan(self, values: np.ndarray, op: str, dtype: Any) -> np.ndarray:
        inputs, out = _inputs(values, op), np.empty(len(values), dtype)
        self._run(lambda offsets, _: _scan(offsets, *inputs, out))
        return out

    def topk(self, ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
        if ranking.k > LARGEST_K:
            return super().topk(ranking)
        best, found = ranking.allocate(self._count, self._indptr)
        columns, pad = read_only(ranking.columns), best.dtype.type(ranking.pad)
        through = columns if ranking.by_column else None
        inputs = read_only(ranking.values), through, columns, ranking.largest, pad
        if ranking.k:
            self._run(lambda offsets, rows: select(offsets, *inputs, best[rows], found[rows]))
        return best, found

    def _methods(self, primitive: str, finish: str) -> list[Method]:
        return by_runs(_POINTERS, primitive)

    def _topk_methods(self, k: int) -> list[Method]:
        if k > LARGEST_K:
            return self._sorting(LARGEST_K)
        return by_runs(_POINTERS, f"insertion among the {k} best so far")
