"""A matrix joined with its transpose, in whole arrays of either kind."""

from __future__ import annotations

from trigraph.kernels import arrays, csr
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import Csr, runs_of_rows


def same_pattern(one: Csr, other: Csr) -> bool:
    return bool((one.indptr == other.indptr).all()) and bool((one.indices == other.indices).all())


def without_loops(pattern: Csr) -> Csr:
    if not len(loops := pattern.loops()):
        return pattern
    stays = arrays.full(pattern.nnz, True, "bool", loops)
    stays[loops] = False
    indptr = pattern.indptr - arrays.library(loops).searchsorted(loops, pattern.indptr)
    return Csr(indptr, pattern.indices[stays], None, pattern.num_cols)


def join(forth: Csr, back: Csr, combine: str | None) -> Csr:
    """See `Backend.undirected`. A run of rows at a time is sorted by row and column together."""
    xp, n = arrays.library(forth.indptr), forth.num_rows
    lengths, indices, values = [], [], []
    for rows, _ in runs_of_rows(forth.indptr + back.indptr, 2 * forth.nnz, csr.PIECE):
        sides = [_off_diagonal(side, rows, combine == "min") for side in (forth, back)]
        keys, order = arrays.sort_ids(xp.concat([keys for keys, _ in sides]), n * n)
        firsts = arrays.firsts(keys)
        alone = xp.roll(firsts, -1)
        if combine == "count":
            values.append(2 - arrays.cast(alone[firsts], "float32"))
        elif combine == "min":
            weights = arrays.take(xp.concat([weights for _, weights in sides]), order)
            lighter = xp.minimum(weights, xp.roll(weights, -1))
            values.append(xp.where(alone, weights, lighter)[firsts])
        keys = keys[firsts]
        starts = arrays.arange(rows.start, rows.stop + 1, keys) * n
        lengths.append(xp.diff(xp.searchsorted(keys, starts)))
        indices.append(arrays.cast(keys % n, "int32"))
    indptr = arrays.offsets_of(xp.concat(lengths))
    return Csr(indptr, xp.concat(indices), xp.concat(values) if values else None, n)


def _off_diagonal(side: Csr, rows: slice, with_values: bool) -> tuple[Array, Array | None]:
    """`row * n + column` for the entries of these rows, and their values."""
    offsets = side.indptr[rows.start : rows.stop + 1]
    at = slice(int(offsets[0]), int(offsets[-1]))
    owners = arrays.owners(offsets[1:] - offsets[:-1], at.stop - at.start) + rows.start
    proper = owners != side.indices[at]
    keys = (owners * side.num_cols + side.indices[at])[proper]
    return keys, side.values[at][proper] if with_values and side.values is not None else None
