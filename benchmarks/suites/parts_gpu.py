"""Subgraphs on the GPU, against masks and a scan in plain torch."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor

import trigraph as tg
from benchmarks import graphs, timing
from benchmarks.report import Ratio, Table

NEEDS_GPU = True
DEVICE = "cuda"


def run(quick: bool) -> Iterator[Table]:
    table = Table(
        "`subgraph` of a random half of the nodes",
        "Milliseconds from a mask on the GPU to the new CSR arrays, and for trigraph the labels "
        "too. The peer has int32 indices, and is given the row of every entry for nothing. The "
        "first call on the first graph, and on the weighted one, includes compiling.",
    )
    for name, graph in _graphs(quick):
        table.add({"Graph": name, "Entries": graph.to_torch()._nnz(), **_subgraph(graph)})
    yield table


def _graphs(quick: bool) -> Iterator[graphs.Named]:
    for scale in (8,) if quick else (16, 19, 22):
        yield f"R-MAT {scale}", (graph := tg.datasets.rmat(scale, device=DEVICE))
    yield f"R-MAT {scale}, weighted", graphs.with_weights(graph)
    side = 16 if quick else 4096
    yield f"Grid {side}", tg.datasets.grid(side, keep=0.7, device=DEVICE)
    scale, k = (6, 2) if quick else (14, 128)
    yield f"R-MAT {scale} x {k}", tg.datasets.lift(tg.datasets.rmat(scale, device=DEVICE), k)


def _subgraph(graph: tg.Graph) -> dict[str, object]:
    generator = torch.Generator(graph.device).manual_seed(0)
    keep = torch.rand(graph.num_nodes, generator=generator, device=graph.device) < 0.5
    edge_index, values = graph.to_edge_index()
    rows, columns = edge_index.int()
    indptr = graph.to_torch().crow_indices()
    del edge_index

    def plain() -> tuple[Tensor, Tensor, Tensor | None]:
        entries = (keep.index_select(0, rows) & keep.index_select(0, columns)).nonzero()[:, 0]
        numbers = keep.cumsum(0, dtype=torch.int32).sub_(1)
        offsets = torch.searchsorted(entries, torch.cat([indptr[:-1][keep], indptr[-1:]]).long())
        indices = numbers.index_select(0, columns.index_select(0, entries))
        return offsets, indices, None if values is None else values.index_select(0, entries)

    first, part = timing.once(lambda: graph.subgraph(keep))
    found, (offsets, indices, weights) = part.to_torch(), plain()
    assert torch.equal(found.crow_indices().long(), offsets)
    assert torch.equal(found.col_indices(), indices)
    assert weights is None or torch.equal(found.values(), weights)
    seconds = timing.race({"torch": plain, "ours": lambda: graph.subgraph(keep)}, 9)
    return {
        "torch": seconds["torch"] * 1e3,
        "trigraph": seconds["ours"] * 1e3,
        "Speed-up": Ratio(seconds["torch"] / seconds["ours"]),
        "First call": first * 1e3,
    }
