"""Groups of rows, numbered in the one way that every result uses."""

from __future__ import annotations

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.generic.frontier import scatter_min

_FIRST_ROWS = 1 << 14


def least_rows(groups: Array) -> Array:
    """For each row, the least row of its group, as int32. The ids are in `range(len(groups))`."""
    rows = arrays.arange(0, len(groups), groups, "int32")
    least = arrays.full(len(groups), len(groups), "int32", groups)
    if arrays.is_tensor(groups):
        # On a GPU, the rows of a large group would queue for its place. The first few settle it.
        scatter_min(least, groups[:_FIRST_ROWS], rows[:_FIRST_ROWS])
        (rest,) = arrays.nonzero(arrays.take(least, groups) == len(groups))
        scatter_min(least, groups[rest], rows[rest])
    else:
        scatter_min(least, groups, rows)
    return arrays.take(least, groups)


def number_groups(roots: Array) -> tuple[Array, Array]:
    """From each row's least row: its group's int32 number, and the int64 sizes, which fall."""
    counts = arrays.tally(roots, len(roots))
    (firsts,) = arrays.nonzero(counts)
    sizes = counts[firsts]
    order = arrays.sort_ids(len(roots) - sizes, len(roots))[1]
    numbers = arrays.empty(len(roots), "int32", roots)
    numbers[firsts[order]] = arrays.arange(0, len(order), roots, "int32")
    return arrays.take(numbers, roots), sizes[order]
