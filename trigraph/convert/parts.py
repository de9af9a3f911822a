"""Parts of a graph: a subgraph, one node's neighbours, and the graph with or without its loops."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr


def subgraph(graph: Adjacency, keep: Array, backend: Backend) -> Adjacency:
    csr, plain = graph.csr, graph.csr.tracked is None and graph.multiplicity is None
    # With their positions as values, the entries say where each of the others came from.
    part = backend.induced(csr if plain else csr.with_values(arrays.arange(0, csr.nnz, keep)), keep)
    labels = graph.labels.subset(arrays.nonzero(keep)[0])  # A GPU is still filling `part`.
    if plain:
        return replace(graph, labels=labels, csr=part)
    return _with_entries(replace(graph, labels=labels), part.indptr, part.indices, part.values)


def _with_entries(graph: Adjacency, indptr: Array, indices: Array, entries: Array) -> Adjacency:
    """A graph of this pattern, with the weights and counts that `entries` picks from `graph`."""
    return _rebuilt(graph, indptr, indices, lambda old, _: old[arrays.beside(entries, old)])


def _rebuilt(
    graph: Adjacency,
    indptr: Array,
    indices: Array,
    change: Callable[[Array, float], Array],
    weight: float = 1,
) -> Adjacency:
    """`change` gets each array that has a value for every entry, and the value of a new entry."""
    values, counts = graph.csr.live_values, graph.multiplicity
    shared = counts is values and weight == 1  # Unweighted parallel edges weigh their count.
    values = None if values is None else change(values, weight)
    counts = values if shared else None if counts is None else change(counts, 1)
    return replace(graph, csr=Csr(indptr, indices, values, len(indptr) - 1), multiplicity=counts)


def neighbors(row: int, direction: str, graph: Adjacency, backend: Backend) -> np.ndarray:
    matrices = [graph.csr] if direction != "in" else []
    matrices += [graph.incoming(graph.csr, backend)] if direction != "out" else []
    lists = [csr.indices[slice(*csr.indptr[row : row + 2].tolist())] for csr in matrices]
    return arrays.distinct(np.concatenate(list(map(arrays.to_numpy, lists))))


def without_self_loops(graph: Adjacency) -> Adjacency:
    csr, loops = graph.csr, graph.csr.loops()
    if not len(loops):
        return graph
    stays = arrays.full(csr.nnz, True, "bool", loops)
    stays[loops] = False
    indptr = csr.indptr - arrays.library(loops).searchsorted(loops, csr.indptr)
    return _with_entries(graph, indptr, csr.indices[stays], stays)


def with_self_loops(graph: Adjacency, weight: float) -> Adjacency:
    csr, n, like = graph.csr, graph.num_nodes, graph.csr.indptr
    lacks = arrays.full(n, True, "bool", like)
    lacks[csr.indices[csr.loops()]] = False
    (added,) = arrays.nonzero(lacks)
    if not len(added):
        return graph
    if csr.values is None and weight != 1:
        graph = replace(graph, csr=csr.with_values(arrays.full(csr.nnz, 1, "float64", like)))
    elif csr.values is not None and abs(weight) > float(np.finfo(f"f{csr.values.itemsize}").max):
        raise ValueError(f"weight={weight} is too large for the graph's float32 weights")

    # A new loop stands behind the entries of its row that lie left of the diagonal.
    indptr = csr.indptr + arrays.offsets_of(arrays.cast(lacks, "int64"))
    to_the_left = sum(arrays.tally(rows[csr.indices[at] < rows], n) for at, rows in csr.pieces())
    is_old = arrays.full(csr.nnz + len(added), True, "bool", like)
    is_old[places := (indptr[:-1] + to_the_left)[added]] = False

    def widened(old: Array, fill: float) -> Array:
        new = arrays.full(len(is_old), fill, old.dtype, old)
        new[arrays.beside(is_old, old)] = old
        return new

    indices = widened(csr.indices, 0)
    indices[places] = arrays.cast(added, "int32")
    looped = _rebuilt(graph, indptr, indices, widened, weight)
    return replace(looped, weighted=graph.weighted or weight != 1)
