"""Leiden on 60 million edges: all cores against one."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

import trigraph as tg
from benchmarks import timing
from benchmarks.report import Ratio, Table

NEEDS_GPU = False


def undirected(graph: tg.Graph) -> tg.Graph:
    """The same nodes and edges on the CPU, without direction, weights or loops."""
    edges, size = graph.without_self_loops().to_edge_index()[0], graph.num_nodes
    both = torch.cat([edges, edges.flip(0)], 1)
    keys = torch.unique(both[0] * size + both[1])
    edges = torch.stack([keys // size, keys % size])
    return tg.Graph.from_edge_index(edges, num_nodes=size, directed=False).to("cpu")


def run(quick: bool) -> Iterator[Table]:
    table = Table(
        "Threads",
        "Seconds for `leiden`: the median of three calls on all threads, and one call on one. Both "
        "find the same partition. The graph is undirected. A GPU, if there is one, only draws it.",
    )
    scale, threads = 10 if quick else 22, torch.get_num_threads()
    graph = undirected(tg.datasets.rmat(scale))
    tg.leiden(tg.datasets.grid(8, device="cpu"))
    call = partial(tg.leiden, graph)
    runs = [timing.once(call) for _ in range(3)]
    together, found = float(np.median([seconds for seconds, _ in runs])), runs[0][1]
    torch.set_num_threads(1)
    try:
        alone, same = timing.once(call)
    finally:
        torch.set_num_threads(threads)
    assert np.array_equal(found, same)
    table.add(
        {
            "Graph": f"R-MAT {scale}",
            "Edges": graph.num_edges,
            "Modularity": f"{found.modularity:.4f}",
            "One thread": alone,
            f"{threads} threads": together,
            "Speed-up": Ratio(alone / together),
        }
    )
    yield table
