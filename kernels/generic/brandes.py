"""Brandes' sums over shortest paths: the contract, and a plan in whole-array operations.

A source's *dependency* on a node is the share of the shortest paths to a target that pass through
the node, summed over all targets. A forward sweep counts the paths to each node, level by level. A
backward sweep hands each node's dependency to its predecessors, in proportion to their counts.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import Csr
from trigraph.kernels.generic.frontier import TooDeepError
from trigraph.kernels.triage import Step, Tiles, whole_arrays

# So many entries and nodes are searched at once, over all the sources of a block.
_AT_ONCE = 1 << 22

# A plan that returns to Python for each level raises `TooDeepError` after so many.
MOST_LEVELS = 2048

FORWARD = "Each level, forward: count the shortest paths to the nodes that it reaches"
BACKWARD = "Each level, backward: add up what the next level hands to each of its nodes"


class Searches(NamedTuple):
    """`sources` are distinct int64 rows. With `endpoints`, a path also counts for its two ends.

    Lengths whose relative difference is at most `tie` are equal. `advance` is told how many more
    sources are done, from one thread at a time.
    """

    sources: Array
    endpoints: bool
    tie: float
    advance: Callable[[int], object]


class Brandes:
    """The plan for a square matrix. Only numba's takes values, which are positive off the diagonal.

    Here a path count is a mantissa and an exponent of its own, and so cannot overflow.
    """

    def __init__(self, csr: Csr) -> None:
        self.csr = csr

    def __call__(self, searches: Searches) -> Array:
        """The sum of the sources' dependencies on each node, in float64."""
        csr, sources = self.csr, searches.sources
        totals = arrays.zeros(csr.num_rows, "float64", sources)
        width = max(_AT_ONCE // (csr.nnz + csr.num_rows + 1), 1)
        for first in range(0, len(sources), width):
            block = sources[first : first + width]
            totals += _dependencies(csr, block, searches.endpoints).sum(0)
            searches.advance(len(block))
        return totals

    def steps(self) -> list[Step]:
        """How it works, for `explain`."""
        lengths = self.csr.lengths()
        primitives = {FORWARD: "a sort of the level's edges", BACKWARD: "a segmented sum"}
        return [
            Step(lengths, [whole_arrays(lengths, primitive)], title, has_hubs=False)
            for title, primitive in primitives.items()
        ]


def _dependencies(csr: Csr, sources: Array, endpoints: bool) -> Array:
    """One row for each source. A node of the i-th search is numbered i * n + node."""
    xp, n = arrays.library(sources), csr.num_rows
    frontier = roots = arrays.arange(0, len(sources), sources) * n + sources
    seen = arrays.zeros(len(sources) * n, "bool", sources)
    mantissas = arrays.full(len(sources), 1.0, "float64", sources)
    exponents, levels = xp.zeros_like(mantissas), list[tuple[Array, ...]]()
    while len(frontier):
        if len(levels) > MOST_LEVELS:
            raise TooDeepError
        seen[frontier] = True
        rows = frontier % n
        edges = Tiles(csr.indptr[rows], csr.indptr[rows + 1], 1)
        targets = (frontier - rows)[edges.owners] + csr.indices[edges.starts]
        (fresh,) = arrays.nonzero(~seen[targets])
        parents, targets = edges.owners[fresh], targets[fresh]

        ordered, order = arrays.sort_ids(targets, len(seen))
        (starts,) = arrays.nonzero(is_first := arrays.firsts(ordered))
        child, offsets = is_first.cumsum(0) - 1, _closed(starts, len(order))
        exponents = exponents[parents[order]]
        tops = arrays.segment_reduce(exponents, "max", offsets)
        terms = mantissas[parents[order]] * xp.exp2(exponents - tops[child])
        counts, shares = arrays.segment_reduce(terms, "sum", offsets), xp.empty_like(terms)
        shares[order] = terms / counts[child]
        levels.append((frontier, xp.searchsorted(fresh, edges.offsets), targets, shares))
        mantissas, exponents = xp.frexp(counts)
        frontier, exponents = ordered[starts], tops + exponents

    dependencies = arrays.zeros(len(seen), "float64", sources)
    for frontier, offsets, targets, shares in reversed(levels):
        handed = shares * (1 + dependencies[targets])
        dependencies[frontier] = arrays.segment_reduce(handed, "sum", offsets)
    if endpoints:  # What a source has been handed is the number of its targets.
        seen[roots] = False
        dependencies += seen
    else:
        dependencies[roots] = 0
    return dependencies.reshape(-1, n)


def _closed(starts: Array, end: int) -> Array:
    return arrays.library(starts).concat([starts, arrays.full(1, end, "int64", starts)])
