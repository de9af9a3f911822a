"""Scaling the weights of each node's edges."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.rows.degrees import side_sums
from trigraph.engine import graph_call
from trigraph.graph import Graph, engine_for, run_on, wrap
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr, per_matrix
from trigraph.kernels.devices import DeviceLike

NORMS = ("l1", "l2", "max", "softmax", "sym")

# Between these sizes, the squares of weights and any sum of them fit in float64.
_SMALL, _LARGE = 1e-140, 1e140


@graph_call
def row_normalize(
    G: Any,
    norm: str = "l1",
    *,
    weight: Hashable | None = "weight",
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> Graph:
    """Rescale the weights of the edges out of each node, by default so that they sum to 1.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        norm: "l1", "l2" or "max" divides a row by that norm of its absolute values, and leaves a
            row of zeros alone. "softmax" is over the row's edges. "sym" is D_out^-1/2 A D_in^-1/2,
            with the sums of the rows and columns of A.
        weight: the name of the weights, or None to start from ones.
        device: where to run, such as "cpu" or "cuda". See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a node with more edges than this (4,096) is split.

    Returns:
        A directed `Graph` with the same edges, in which an undirected edge has become two. The
        weights are float32 if the input's are, and else float64. They carry the input's gradients.

    Raises:
        ValueError: `norm` is none of the five, or it is "sym" and a weight is negative.

    Cost: O(nodes + edges). The result shares a `Graph`'s edges, and holds only new weights.

    >>> G = Graph.from_edges([0, 0, 1], [1, 2, 2], [1.0, 3.0, 5.0])
    >>> row_normalize(G).to_scipy().data.tolist()
    [0.25, 0.75, 1.0]
    """
    checks.check_choice("norm", norm, NORMS)
    engine = engine_for(G, device, backend, hub_threshold)

    def normalize(graph: Adjacency, backend: Backend) -> Graph:
        matrix = graph.matrix(weight)
        if norm == "sym":
            values = _symmetric(graph, matrix, backend)
        else:
            plan, values = backend.segments(matrix), _weights(matrix)
            if norm in ("l1", "l2") and (has_huge(matrix) or (norm == "l2" and _has_tiny(matrix))):
                values = plan.normalize(values, "linf")
            values = plan.normalize(values, "linf" if norm == "max" else norm)
        if matrix.tracked is not None:
            from trigraph.algorithms.rows.gradients import tracked_normalized

            values = tracked_normalized(values, matrix, norm)
        if not isinstance(G, Graph):  # The pattern may be the caller's own memory.
            matrix = Csr(
                arrays.copy(matrix.indptr), arrays.copy(matrix.indices), None, matrix.num_cols
            )
        scaled = replace(graph, csr=matrix.with_values(values), directed=True, weighted=True)
        return wrap(scaled, engine.pinned)

    return run_on(G, engine, weight, normalize)


def _weights(matrix: Csr) -> Array:
    if matrix.values is None:
        return arrays.full(matrix.nnz, 1, "float64", matrix.indptr)
    return matrix.values


def has_huge(matrix: Csr) -> bool:
    """Whether a sum of the weights, or of their squares, might overflow."""
    return _is_wide(matrix) and max(map(abs, matrix.value_range())) > _LARGE


@per_matrix
def _has_tiny(matrix: Csr) -> bool:
    values = matrix.values
    return (
        values is not None
        and _is_wide(matrix)
        and bool(((abs(values) < _SMALL) & (values != 0)).any())
    )


def _is_wide(matrix: Csr) -> bool:
    return matrix.values is not None and matrix.values.itemsize == 8


def summable(matrix: Csr) -> Csr:
    """`matrix`, scaled exactly so that no sum of its weights overflows."""
    if matrix.values is None or not has_huge(matrix):
        return matrix
    return matrix.with_values(matrix.values * 2.0**-32)


def _symmetric(graph: Adjacency, matrix: Csr, backend: Backend) -> Array:
    graph.require_nonnegative(matrix, "norm='sym'")
    matrix = summable(matrix)
    xp, dtype = (
        arrays.library(matrix.indptr),
        "float64" if matrix.values is None else matrix.values.dtype,
    )

    def roots(side: str) -> Array:
        sums = arrays.cast(side_sums(graph, matrix, side, backend), "float64")
        return arrays.cast(xp.where(sums > 0, xp.sqrt(sums), 1), dtype)

    of_rows = roots("out")
    of_columns = roots("in") if graph.directed else of_rows
    out = arrays.empty(matrix.nnz, dtype, matrix.indptr)
    for entries, rows in matrix.pieces():
        a, b = arrays.take(of_rows, rows), arrays.take(of_columns, matrix.indices[entries])
        values = arrays.full(1, 1, dtype, a) if matrix.values is None else matrix.values[entries]
        # The larger root goes first at both ends of an edge, so a symmetric matrix stays symmetric.
        scaled = xp.maximum(a, b, out=out[entries])
        xp.divide(values, scaled, out=scaled)
        scaled /= xp.minimum(a, b, out=a)
    return out
