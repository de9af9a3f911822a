"""Operations on each row of a CSR matrix: the contract, and a plan in whole-array operations."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import runs_of_rows
from trigraph.kernels.row_terms import Ranking, accumulator
from trigraph.kernels.sums import TreeSum
from trigraph.kernels.triage import Method, Step, whole_arrays

# Two sorts take some 50 bytes an entry, so a large matrix is ranked a run of rows at a time.
SORTED_AT_ONCE = 1 << 26


class Segments:
    """The plan for working on the rows of one pattern, with any values.

    Values are contiguous, and float32, float64, int32 or int64. Sums are carried out in 64 bits
    and in a fixed order. Compiled backends override each method, and sort only for a large k.
    """

    def __init__(self, indptr: Array) -> None:
        self._indptr, self._count = indptr, len(indptr) - 1

    @cached_property
    def longest_row(self) -> int:
        return int(self._lengths().max()) if self._count else 0

    @cached_property
    def _tree(self) -> TreeSum:
        return TreeSum(self._indptr)

    def _lengths(self) -> Array:
        return self._indptr[1:] - self._indptr[:-1]

    def reduce(self, values: Array, op: str, dtype: Any) -> Array:
        """The "sum" or "max" of each row, as `dtype`. NaN spreads to its row's result."""
        values = arrays.cast(values, accumulator(op, values.dtype))
        if op == "sum" and arrays.is_float(values.dtype):
            return arrays.cast(self._tree(values), dtype)
        return arrays.cast(arrays.segment_reduce(values, op, self._indptr), dtype)

    def normalize(self, values: Array, norm: str) -> Array:
        """Each row over its "l1", "l2" or "linf" norm, or its "softmax", in the values' type.

        A row of zeros has no norm and stays as it is. The sums must fit in float64.
        """
        xp, wide = arrays.library(values), arrays.cast(values, "float64")
        rows = arrays.owners(self._lengths(), len(values))
        if norm == "softmax":
            wide = xp.exp(wide - self.reduce(wide, "max", "float64")[rows])
            totals = self.reduce(wide, "sum", "float64")
        else:
            terms = wide * wide if norm == "l2" else abs(wide)
            totals = self.reduce(terms, "max" if norm == "linf" else "sum", "float64")
            totals = xp.where(totals > 0, xp.sqrt(totals) if norm == "l2" else totals, 1)
        return arrays.cast(wide / totals[rows], values.dtype)

    def cumsum(self, values: Array, dtype: Any) -> Array:
        """The running sums of each row, as `dtype`."""
        # One running sum less each row's start would let a large or infinite row spoil the next.
        sums = arrays.copy(values, accumulator("sum", values.dtype))
        rows = arrays.owners(self._lengths(), len(values))
        rank = arrays.arange(0, len(values), values) - self._indptr[rows]
        for level in range(max(self.longest_row - 1, 0).bit_length()):
            back = 1 << level
            sums[back:] += arrays.library(sums).where(rank[back:] >= back, sums[:-back], 0)
        return arrays.cast(sums, dtype)

    def topk(self, ranking: Ranking) -> tuple[Array, Array]:
        """The values and places that `ranking` asks for."""
        indptr = self._indptr
        best, found = ranking.allocate(self._count, indptr)
        for rows, entries in runs_of_rows(indptr, int(indptr[-1]), SORTED_AT_ONCE):
            offsets = indptr[rows.start : rows.stop + 1] - entries.start
            _sort_rows(ranking, offsets, entries, best[rows], found[rows])
        return best, found

    def describe(self, primitive: str, finish: str) -> Step:
        """A reduction or a scan. `finish` says what torch would do with the tiles of a hub."""
        return Step(self._lengths(), self._methods(primitive, finish))

    def describe_topk(self, k: int) -> Step:
        return Step(self._lengths(), self._topk_methods(min(k, self.longest_row)))

    def _methods(self, primitive: str, finish: str) -> list[Method]:
        return [whole_arrays(self._indptr, primitive)]

    def _topk_methods(self, k: int) -> list[Method]:
        return self._sorting()

    def _sorting(self, above: int | None = None) -> list[Method]:
        reason = None if above is None else f"a k above {above:,} is a global ordering"
        return [whole_arrays(self._indptr, "stable sorts by value and by row", reason)]


def best_first(values: Array, rows: Array, count: int, largest: bool) -> Array:
    """The entries by row, and best first within each of the `count` rows: two stable sorts."""
    order = arrays.argsort(values, descending=largest)
    return order[arrays.sort_ids(rows[order], count)[1]]


def _sort_rows(ranking: Ranking, offsets: Array, entries: slice, best: Array, found: Array) -> None:
    """Rank the rows that hold `entries`."""
    xp, size = arrays.library(offsets), entries.stop - entries.start
    if not size:
        best[...], found[...] = ranking.pad, -1
        return
    columns = None if ranking.columns is None else ranking.columns[entries]
    if ranking.values is None:
        values = arrays.full(size, 1, best.dtype, best)
    else:
        values = ranking.values[columns if ranking.by_column else entries]
    rows = arrays.owners(offsets[1:] - offsets[:-1], size)
    rows = arrays.cast(rows, "int32") if len(offsets) <= 2**31 else rows
    order = best_first(values, rows, len(offsets), ranking.largest)
    places = offsets[:-1, None] + arrays.arange(0, ranking.k, offsets)
    present, chosen = places < offsets[1:, None], order[places.clip(max=size - 1)]
    best[...] = xp.where(present, values[chosen], ranking.pad)
    chosen = chosen - offsets[:-1, None] if columns is None else columns[chosen]
    found[...] = xp.where(present, chosen, -1)
