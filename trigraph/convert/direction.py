"""Turning a directed graph into an undirected one, and back."""

from __future__ import annotations

from dataclasses import replace

from trigraph.adjacency import Adjacency
from trigraph.convert.assemble import assemble
from trigraph.kernels.arrays import first_true
from trigraph.kernels.csr import Csr


def redirect(graph: Adjacency, directed: bool | None, duplicates: str | None) -> Adjacency:
    """Each undirected edge becomes two directed ones, or each directed one loses its direction."""
    if directed is None or directed == graph.directed:
        return graph
    if directed:
        return replace(graph, directed=True)
    csr, counts = graph.csr, graph.multiplicity
    ends = csr.rows(), csr.indices
    weights = csr.live_values
    merged = assemble(graph.labels, *ends, weights, directed=False, duplicates=duplicates)
    if counts is not None:
        counted = assemble(
            graph.labels, *ends, counts, directed=False, duplicates=duplicates or "max"
        )
        counts = counted.csr.values
    weighted = graph.weighted or (counts is None and merged.csr.values is not None)
    graph = replace(graph, summed=graph.summed or merged.summed)
    return replace(graph, csr=merged.csr, directed=False, weighted=weighted, multiplicity=counts)


def undirect_matrix(graph: Adjacency, duplicates: str | None) -> Adjacency:
    """A symmetric matrix is an undirected graph as it stands. Any other needs `duplicates`."""
    csr = graph.csr
    entry = first_asymmetry(csr, graph.reversed().csr)
    if entry is None:
        # A fresh `Csr` lets go of the transpose.
        return replace(
            graph, csr=Csr(csr.indptr, csr.indices, csr.live_values, csr.num_cols), directed=False
        )
    if duplicates is not None:
        return redirect(graph, False, duplicates)
    i, j = entry
    raise ValueError(
        f"directed=False needs a symmetric matrix, but the entries ({i}, {j}) and ({j}, {i}) "
        "differ; pass duplicates='sum', 'max' or 'min' to combine the two directions"
    )


def first_asymmetry(csr: Csr, transposed: Csr, slack: float = 0.0) -> tuple[int, int] | None:
    """An entry that its twin lacks, or differs from by more than the share `slack`."""
    differs = (csr.indices != transposed.indices) | (csr.rows() != transposed.rows())
    if csr.values is not None:
        differs |= abs(csr.values - transposed.values) > slack * abs(csr.values)
    if not bool(differs.any()):
        return None
    # Both lists are sorted and agree up to here, so the smaller entry is the one without a twin.
    entry = first_true(differs)
    return min(csr.locate(entry), transposed.locate(entry))
