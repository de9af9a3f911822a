"""The heaviest label among each row's neighbours: the contract, and a plan that sorts.

Votes are integers, whose sums are the same in any order. So every backend elects the same labels.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import Csr, runs_of_rows
from trigraph.kernels.triage import Step, Tiles, whole_arrays

# Sorting takes some 80 bytes an entry, so a large matrix is taken a run of rows at a time.
SORTED_AT_ONCE = 1 << 23

TITLE = "Each round: find the heaviest label among the neighbours of each node"


class Votes:
    """The plan for a square matrix whose entry (i, j) is the vote of j in the election of row i.

    Rows may be unsorted and have repeats. The diagonal has no vote. Any values are int64 and not
    negative, and a row's add up to less than 2^62.
    """

    def __init__(self, csr: Csr) -> None:
        self.csr = csr

    def elect(self, labels: Array, rows: Array | None = None, salts: Array | None = None) -> Array:
        """The new int32 label of each of the int64 `rows`, or of every row, which has no `salts`.

        Of equally heavy labels the least wins, and a row without votes keeps its own. With `rows`
        come int32 `salts`, which like the labels are not negative. Then the least `label ^ salt`
        wins, and only if it is heavier than the row's own label. Values may have been rounded down,
        so with them it must be heavier by more than the row's length.
        """
        chosen = arrays.arange(0, len(labels), labels) if rows is None else rows
        elected = labels[chosen]
        for run, entries in self._runs(chosen):
            voters, row = self.csr.indices[entries.starts], entries.owners
            keys = labels[voters] if salts is None else labels[voters] ^ salts[run][row]
            votes = arrays.cast(voters != chosen[run][row], "int64")
            if self.csr.values is not None:
                votes *= self.csr.values[entries.starts]
            some = None if salts is None else salts[run]
            elected[run] = self.decide(labels, chosen[run], some, row, keys, votes)
        return elected

    def decide(
        self, labels: Array, rows: Array, salts: Array | None, row: Array, keys: Array, votes: Array
    ) -> Array:
        """`elect`, from a list of `votes` for `label ^ salt`. `row` is the position in `rows`."""
        xp, own = arrays.library(rows), labels[rows]
        pairs, order = arrays.sort_ids(row << 31 | keys, len(rows) << 31)
        is_first = arrays.firsts(pairs)
        pairs = pairs[is_first]
        totals = _run_sums(votes[order], is_first)
        row, keys = pairs >> 31, pairs & (2**31 - 1)
        best = _maxima(totals, row, len(rows))
        # The least key is the greatest complement.
        least = _maxima(xp.where(totals == best[row], 2**31 - keys, 0), row, len(rows))
        winners = arrays.cast(2**31 - least, "int32")
        if salts is None:
            return xp.where(best > 0, winners, own)
        needed = _maxima(xp.where(keys == (own ^ salts)[row], totals, 0), row, len(rows))
        if self.csr.values is not None:
            needed += self.csr.indptr[rows + 1] - self.csr.indptr[rows]
        return xp.where(best > needed, winners ^ salts, own)

    def settle(self, labels: Array, rows: Array) -> Array:
        """Let these rows move one at a time, the last first, until none would. Only numba can.

        The neighbours of a row that has moved go next, so a label runs along a chain in one go.
        """
        raise NotImplementedError("this backend moves no single rows")

    def mark_neighbors(self, rows: Array, marks: Array) -> None:
        """Set `marks` to True at the columns of the entries in these rows."""
        for _, entries in self._runs(rows):
            marks[self.csr.indices[entries.starts]] = True

    def _runs(self, rows: Array) -> Iterator[tuple[slice, Tiles]]:
        starts, ends = self.csr.indptr[rows], self.csr.indptr[rows + 1]
        offsets = arrays.offsets_of(ends - starts)
        for run, _ in runs_of_rows(offsets, int(offsets[-1]), SORTED_AT_ONCE):
            yield run, Tiles(starts[run], ends[run], 1)

    def describe(self) -> Step:
        """How it works, for `explain`."""
        lengths = self.csr.lengths()
        method = whole_arrays(lengths, "a sort by row and label, and a sum of each run")
        return Step(lengths, [method], TITLE, has_hubs=False)


def _run_sums(terms: Array, is_first: Array) -> Array:
    """The sum of each run. The running total may wrap around, which leaves differences right."""
    xp, running = arrays.library(terms), terms.cumsum(0)
    bounds = xp.concat([(running - terms)[is_first], running[-1:]])
    return bounds[1:] - bounds[:-1]


def _maxima(terms: Array, ids: Array, size: int) -> Array:
    """The greatest of 0 and the terms of each id."""
    if not arrays.is_tensor(terms):
        np.maximum.at(out := np.zeros(size, terms.dtype), ids, terms)
        return out
    # An id with many terms gets several places, because on a GPU they would queue for one.
    ways = len(terms) // (16 * max(size, 1)) + 1
    places = ids * ways + arrays.arange(0, len(ids), ids) % ways
    return (
        terms.new_zeros(size * ways)
        .scatter_reduce_(0, places, terms, "amax")
        .view(-1, ways)
        .amax(1)
    )
