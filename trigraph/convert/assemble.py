"""From pairs of rows to an `Adjacency`: the one place with the rules for repeated edges.

An entry is a 64-bit key, its row in the high half and its column in the low half. Sorting the keys
gives CSR order and brings repeats together.
"""

from __future__ import annotations

import numpy as np

from trigraph.adjacency import Adjacency, check_node_count, name_edge
from trigraph.convert import compiled
from trigraph.convert.weights import NameEdge, checked
from trigraph.errors import brief
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import Csr
from trigraph.kernels.threads import in_pieces, run_parts, threads_for
from trigraph.labels import Labels

DUPLICATES = (None, "sum", "max", "min")
_COLUMN = 2**32 - 1

# Sums of the same repeated weights, taken in another order, may differ by this share.
SUM_ROUNDING = 1e-12


def check_duplicates(duplicates: str | None) -> None:
    if duplicates not in DUPLICATES:
        raise ValueError(f"duplicates must be 'sum', 'max', 'min' or None, not {brief(duplicates)}")


@np.errstate(over="ignore", invalid="ignore")
def assemble(
    labels: Labels,
    sources: Array,
    targets: Array,
    weights: Array | None,
    *,
    directed: bool,
    duplicates: str | None = None,
) -> Adjacency:
    """Build a graph from edges between valid rows. The result shares no memory with them.

    An undirected edge may be listed in either direction or in both.
    """
    check_node_count(len(labels))
    weighted = weights is not None or duplicates == "sum"
    checked(weights, lambda i: name_edge(labels, int(sources[i]), int(targets[i]), directed))
    if weights is None and duplicates == "sum":
        weights = arrays.full(len(sources), 1, "float64", sources)

    sources, targets = arrays.native(sources), arrays.native(targets)
    keys = _pack(sources, targets)
    if weights is not None:  # Weights with an autograd history are a tensor on the host too.
        weights = arrays.native(weights)
        keys = arrays.beside(keys, weights)
    if directed or weights is None or duplicates is not None:
        keys, weights = (keys, weights) if directed else _mirror(keys, weights)
        listed = len(keys)
        keys, weights = _merge(keys, weights, duplicates or "sum")
        summed = len(keys) < listed and weights is not None and duplicates in (None, "sum")
    else:
        keys, weights = _merge(keys, weights, "sum")
        summed = len(keys) < len(sources)
        keys, weights = _merge_directions(labels, keys, weights, SUM_ROUNDING * summed)

    if len(keys) != len(sources) or not directed:  # Sums may have overflowed.
        weights = checked(weights, _namer(labels, keys, directed))
    elif weights is not None and not arrays.requires_grad(weights) and bool((weights == 1).all()):
        weights = None
    row_starts = arrays.arange(0, len(labels) + 1, keys) << 32
    indptr = arrays.library(keys).searchsorted(keys, row_starts)
    # Narrowing a key keeps its low half.
    csr = Csr(indptr, arrays.copy(keys, "int32"), weights, len(labels))
    return Adjacency(labels, csr.to(csr.device), directed, weighted, summed=summed)


def _pack(rows: Array, columns: Array) -> Array:
    keys = arrays.empty(len(rows), "int64", rows)

    def fill(at: slice) -> None:
        keys[at] = rows[at]
        keys[at] <<= 32
        keys[at] |= columns[at]

    if isinstance(keys, np.ndarray):
        in_pieces(fill, len(keys))
    else:
        fill(slice(None))
    return keys


def _sort_in_place(keys: np.ndarray, threads: int) -> None:
    """Halve the keys around their median until each thread has a part."""
    parts = [keys]
    while 2 * len(parts) <= threads:
        run_parts(lambda i: parts[i].partition(len(parts[i]) // 2), len(parts), threads)
        parts[:] = [half for part in parts for half in np.split(part, [len(part) // 2])]
    run_parts(lambda i: parts[i].sort(), len(parts), threads)


def _namer(labels: Labels, keys: Array, directed: bool) -> NameEdge:
    return lambda i: name_edge(labels, int(keys[i]) >> 32, int(keys[i]) & _COLUMN, directed)


def _mirror(keys: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """Add the reverse of every edge but the self-loops."""
    xp, mirrored = arrays.library(keys), keys << 32
    mirrored |= keys >> 32
    if weights is None:  # A repeat does no harm here.
        return xp.concat([keys, mirrored]), None
    # Both directions must add up their weights in one order, or the sums could differ.
    lower, upper = xp.minimum(keys, mirrored), xp.maximum(keys, mirrored)
    proper = lower != upper
    return xp.concat([lower, upper[proper]]), xp.concat([weights, weights[proper]])


def _sort(keys: Array, weights: Array | None) -> tuple[Array, Array | None]:
    """Sort stably by key. `keys` may be overwritten, and the weights returned are a copy."""
    if bool((keys[1:] >= keys[:-1]).all()):
        return keys, None if weights is None else arrays.copy(weights)
    if not isinstance(keys, np.ndarray):
        keys, order = keys.sort(stable=True)
        return keys, None if weights is None else weights[order]
    if weights is None:
        _sort_in_place(keys, threads_for(len(keys)))
        return keys, None
    # Closing the gap between the halves makes the keys short enough to pack.
    rows, columns = keys >> 32, keys & _COLUMN
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    rows *= width
    rows += columns
    del columns
    order = arrays.sort_ids(rows, height * width)[1]
    return arrays.take(keys, order), arrays.take(weights, order)


def _merge(keys: Array, weights: Array | None, how: str) -> tuple[Array, Array | None]:
    """Sort, and make one entry of each run of equal keys."""
    if merged := compiled.merged(keys, weights, how):
        return merged
    keys, weights = _sort(keys, weights)
    xp, firsts = arrays.library(keys), arrays.firsts(keys)
    if bool(firsts.all()):
        return keys, weights
    if weights is not None:
        # Only the runs are reduced: on a GPU each segment occupies a whole block of threads.
        in_run = ~(firsts & xp.roll(firsts, -1))
        (run_starts,), terms = (
            arrays.nonzero(firsts[in_run]),
            arrays.cast(weights[in_run], "float64"),
        )
        offsets = xp.concat([run_starts, arrays.full(1, len(terms), "int64", keys)])
        weights = arrays.cast(weights[firsts], "float64")
        weights[in_run[firsts]] = arrays.segment_reduce(terms, how, offsets)
    return keys[firsts], weights


def _merge_directions(
    labels: Labels, keys: Array, weights: Array, slack: float
) -> tuple[Array, Array | None]:
    """Mirror distinct entries. An edge's two directions must agree within the share `slack`."""
    checked(weights, _namer(labels, keys, directed=False))
    keys, both = _sort(*_mirror(keys, weights))
    assert both is not None
    xp, firsts = arrays.library(keys), arrays.firsts(keys)
    clash = ~firsts[1:] & (abs(both[1:] - both[:-1]) > slack * abs(both[1:]))
    if bool(clash.any()):
        i = arrays.first_true(clash)
        raise ValueError(
            f"the undirected edge {_namer(labels, keys, directed=False)(i)} is listed both ways "
            f"with different weights, {both[i].item()} and {both[i + 1].item()}; pass "
            "duplicates='sum', 'max' or 'min' to combine them"
        )
    # The two listings share the gradient, and so stay equal in training.
    if arrays.requires_grad(both):
        return keys[firsts], xp.lerp(both[firsts], both[xp.roll(firsts, -1)], 0.5)
    return keys[firsts], both[firsts]
