"""The best few neighbours of every node."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.rows.degrees import degrees_of, oriented, row_sums
from trigraph.algorithms.rows.normalize import summable
from trigraph.convert.vectors import live_vector
from trigraph.engine import graph_call, rereadable
from trigraph.errors import brief
from trigraph.graph import engine_for, run_on
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import check_ranking, real_number
from trigraph.kernels.csr import Csr
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.row_terms import Ranking
from trigraph.results.neighbors import Neighbors

# A share that is this close to `mass` has reached it, so that rounding does not decide.
_SLACK = 1e-12

# A padded block may have this many slots for each row, and this many more for each entry. A narrow
# one is kept as it is, because packing it would take longer than filling it did.
_SMALL_K, _PADDING = 16, 4


@graph_call
def topk_neighbors(
    G: Any,
    k: int,
    *,
    by: Any = "weight",
    direction: str = "out",
    largest: bool = True,
    mass: float | None = None,
    weight: Hashable | None = "weight",
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> Neighbors:
    """The k best neighbours of each node, best first. Ties go to the earlier node in row order.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        k: the most neighbours to keep for a node.
        by: "weight" for the edge's weight, "degree" for the neighbour's total degree, or scores
            for the nodes: a mapping from labels (0 for those left out) or an array in row order.
        direction: "out" for successors, or "in" for predecessors.
        largest: False prefers small values.
        mass: stop before k, at the neighbour whose edge brings those kept to this share of the
            node's weight. A share within a factor of 1 - 1e-12 has reached it.
        weight: the name of the weights, or None to ignore them.
        device: where to run, such as "cpu" or "cuda". See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a node with more edges than this (4,096) is split.

    Returns:
        `Neighbors`, in which `result[label]` lists `(label, value)` pairs. It has `to_pandas()`,
        and `to_graph()` for the graph of the edges kept.

    Raises:
        ValueError: `k` is negative, `by` or `direction` is an unknown word, or `mass` is outside
            (0, 1] or meets a negative weight.

    Cost: at most O(k * edges), and sorts for k above a few hundred. Memory follows the graph's size
    and not nodes * k: the work arrays have at most 16 slots a node and 4 an edge.

    >>> from trigraph import Graph
    >>> G = Graph.from_edges([0, 0, 0], [1, 2, 3], [5.0, 5.0, 7.0])
    >>> topk_neighbors(G, 2)[0]
    [(3, 7.0), (1, 5.0)]
    """
    k = check_ranking(k, largest)
    checks.check_choice("direction", direction, ("out", "in"))
    if mass is not None and not 0 < real_number("mass", mass) <= 1:
        raise ValueError(f"mass must be above 0 and at most 1, not {mass}")
    if isinstance(by, str) and by not in ("weight", "degree"):
        raise ValueError(
            f"by must be 'weight', 'degree' or scores for the nodes, not {brief(by)}; to rank by "
            f"an edge attribute, pass weight={brief(by)}"
        )
    engine, by = engine_for(G, device, backend, hub_threshold, [by]), rereadable(by)

    def select(graph: Adjacency, backend: Backend) -> Neighbors:
        weights = graph.matrix(weight)
        if mass is not None:
            graph.require_nonnegative(weights, "mass=")
        matrix = oriented(graph, weights, direction, backend)

        by_node, tracked = not (isinstance(by, str) and by == "weight"), None
        if not by_node:
            values, tracked = matrix.values, weights.tracked
        elif isinstance(by, str):
            values = degrees_of(graph, "total", None, backend)
        else:
            live = live_vector(by, "by", graph.labels, graph.device)
            values = arrays.beside(live, matrix.indptr)
            tracked = arrays.copy(live) if arrays.requires_grad(live) else None

        share = None if mass is None else float(mass)
        ranking = Ranking(values, k, bool(largest), 0, by_column=by_node)
        lists = _select(matrix, ranking, share, backend)
        return Neighbors(graph, weight, direction, k, *lists, tracked, by_node, engine.pinned)

    return run_on(G, engine, weight, select, borrow=False)


def _select(
    matrix: Csr, ranking: Ranking, mass: float | None, backend: Backend
) -> tuple[Array | None, Array, Array]:
    """The offsets, columns and values of each row's list, or None and two padded blocks."""
    n, like = matrix.num_rows, matrix.indptr
    width = min(ranking.k, backend.segments(matrix).longest_row)
    if n * (width - _SMALL_K) <= _PADDING * matrix.nnz:
        block = _block(matrix, ranking, mass, backend)
        if width <= 2 * _SMALL_K:
            return None, *block
        kept = block[0] >= 0
        return arrays.offsets_of(kept.sum(1)), block[0][kept], block[1][kept]

    # Rows of like length share a block, so that a few long rows do not pad all the others.
    counts, parts = arrays.zeros(n, "int64", like), []
    widths, low = matrix.lengths().clip(max=width), 0
    while low < width:
        high = max(low, 1) * _PADDING
        (rows,) = arrays.nonzero((widths > low) & (widths <= high))
        low = high
        if len(rows):
            offsets, entries = _spans(like[rows], like[rows + 1] - like[rows])
            values = None if matrix.values is None else matrix.values[entries]
            part = Csr(offsets, matrix.indices[entries], values, matrix.num_cols)
            own = ranking if ranking.by_column else ranking._replace(values=values)
            found, best = _block(part, own, mass, backend)
            kept = found >= 0
            counts[rows] = kept.sum(1)
            parts.append((rows, found[kept], best[kept]))
    offsets = arrays.offsets_of(counts)
    total = int(offsets[-1])
    all_found, all_best = (arrays.empty(total, each.dtype, like) for each in parts[0][1:])
    for rows, found, best in parts:
        places = _spans(offsets[rows], counts[rows])[1]
        all_found[places], all_best[places] = found, best
    return offsets, all_found, all_best


def _spans(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Ranges laid end to end: their new offsets, and the old position of each element."""
    offsets, owners = arrays.offsets_of(lengths), arrays.owners(lengths)
    return offsets, (starts - offsets[:-1])[owners] + arrays.arange(0, len(owners), starts)


def _block(
    matrix: Csr, ranking: Ranking, mass: float | None, backend: Backend
) -> tuple[Array, Array]:
    """The best columns of each row and their values, padded to the longest list."""
    plan = backend.segments(matrix)
    width = min(ranking.k, plan.longest_row)
    best, found = plan.topk(ranking._replace(k=width, columns=matrix.indices))
    if mass is not None and width > 1:
        surplus = _beyond_mass(matrix, found, None if ranking.by_column else best, mass, backend)
        best[:, 1:][surplus], found[:, 1:][surplus] = 0, -1
    return found, best


def _beyond_mass(
    matrix: Csr, found: Array, kept: Array | None, mass: float, backend: Backend
) -> Array:
    """For each neighbour but the first, whether those before it have already reached `mass`."""
    scaled = summable(matrix)
    if scaled.values is None:
        kept = found >= 0
    elif kept is None or scaled is not matrix:
        rows, slots = arrays.nonzero(found >= 0)
        kept = arrays.zeros(tuple(found.shape), scaled.values.dtype, found)
        kept[rows, slots] = scaled.values[matrix.find(rows, found[rows, slots])]
    wanted = row_sums(scaled, backend) * (mass * (1 - _SLACK))
    return (
        backend.row_scan(arrays.cast(kept[:, :-1], "float64"), "sum", "float64") >= wanted[:, None]
    )
