"""Products by SciPy, which adds the terms of a sum one after another."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from trigraph.kernels.csr import Csr
from trigraph.kernels.sums import FAN_IN, TreeSum
from trigraph.kernels.triage import Method, whole_arrays


def scipy_arrays(csr: Csr, indptr: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
    """The values, indices and offsets. SciPy would widen the indices to match int64 offsets."""
    indptr = csr.indptr if indptr is None else indptr
    offsets = indptr.astype(csr.indices.dtype) if csr.nnz < 2**31 else indptr
    return np.ones(csr.nnz) if csr.values is None else csr.values, csr.indices, offsets


def _in_float64(kind: Any, parts: tuple[np.ndarray, ...], shape: tuple[int, int]) -> Any:
    return kind((parts[0].astype(np.float64, copy=False), *parts[1:]), shape)


class Pulled:
    """`csr` times x. SciPy sums runs of entries, and a long row's runs are added by levels."""

    def __init__(self, csr: Csr) -> None:
        self._indptr, self._tree = csr.indptr, TreeSum(csr.indptr)
        leaves, self.depth = self._tree.leaves, self._tree.depth
        shape = len(leaves) - 1, csr.num_cols
        self._runs = _in_float64(csr_array, scipy_arrays(csr, leaves), shape)

    def __call__(self, x: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        sums = self._tree(self._runs @ x, levels_done=1)
        return sums.astype((x if out is None else out).dtype, copy=False)

    def lengths(self) -> np.ndarray:
        return np.diff(self._indptr)

    def methods(self) -> list[Method]:
        method = whole_arrays(
            self._indptr, f"a gather, then sums of up to {FAN_IN} terms by levels"
        )
        return [method._replace(tool="SciPy", crossing="left to NumPy")]


class Pushed:
    """The transpose of a square `csr` times a float64 x, with no transposition and no plan."""

    def __init__(self, csr: Csr) -> None:
        self._transpose = _in_float64(csc_array, scipy_arrays(csr), (csr.num_rows,) * 2)
        self._indices, self._weighted = csr.indices, csr.values is not None
        self.depth = min(csr.nnz, csr.num_rows)

    def __call__(self, x: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return self._transpose @ x

    def lengths(self) -> np.ndarray:
        return self._lengths

    @cached_property
    def _lengths(self) -> np.ndarray:
        n = self._transpose.shape[0]
        if self._weighted:
            return np.bincount(self._indices, minlength=n)
        return self(np.ones(n)).astype(np.int64)  # This takes under half the time of counting.

    def methods(self) -> list[Method]:
        method = whole_arrays(self._indices, "each node adds its share to the sums of its targets")
        return [method._replace(tool="SciPy", crossing="nothing")]
