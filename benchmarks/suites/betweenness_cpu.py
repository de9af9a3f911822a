"""Betweenness on the CPU, against igraph and NetworKit."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

import trigraph as tg
from benchmarks import graphs, timing
from benchmarks.report import Ratio, Table

NEEDS_GPU = False

SOURCES = 64


def run(quick: bool) -> Iterator[Table]:
    hops = Table(
        f"Hops, from {SOURCES} sources",
        "Milliseconds, each library on its own graph, which is built beforehand. igraph has one "
        "thread, the same random sources and the same answer to 1e-9. NetworKit's "
        "`EstimateBetweenness` has all the threads, and draws its own sources. A peer is timed "
        "once if that takes over half a second. *First* is trigraph's first call on the graph, "
        "and in the first row also loads the kernels. *Peak* is the most memory that a call holds, "
        "over the graph's own.",
    )
    lengths = Table("Lengths", "The same, with random whole weights from 1 to 255.")
    for name, graph, also_weighted in _graphs(quick):
        matrix = graph.to_scipy()
        hops.add({"Graph": name, **_compare(matrix, graph.directed, None)})
        if also_weighted:
            matrix.data = np.random.default_rng(0).integers(1, 256, matrix.nnz).astype(float)
            matrix = matrix if graph.directed else matrix.maximum(matrix.T)
            lengths.add({"Graph": name, **_compare(matrix, graph.directed, "weight")})
    yield from (hops, lengths)


def _graphs(quick: bool) -> Iterator[tuple[str, tg.Graph, bool]]:
    if quick:
        yield "R-MAT 8", tg.datasets.rmat(8, device="cpu"), True
        return
    for name in "email-Enron", "p2p-Gnutella31", "soc-Slashdot0902":
        yield name, graphs.snap(name, "cpu"), True
    yield "R-MAT 18", tg.datasets.rmat(18, device="cpu"), False
    # On a larger one, igraph's path counts overflow.
    yield "Grid 500", tg.datasets.grid(500, device="cpu"), False


def _compare(matrix: Any, directed: bool, weight: str | None) -> dict[str, Any]:
    import networkit as nk

    graph, n = tg.Graph(matrix, directed=directed, device="cpu"), matrix.shape[0]
    sources = np.random.default_rng(0).choice(n, SOURCES, replace=False)
    ours = partial(tg.betweenness_centrality, graph, None, False, weight, sources=sources)
    first, scores = timing.once(ours)
    seconds = {"trigraph": timing.race({"": ours})[""]}
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    theirs = partial(graph.to_igraph().betweenness, weights=weight, sources=sources.tolist())
    seconds["igraph"], answer = _time(theirs)
    expected = np.array(answer) * (n - 1) / (SOURCES - np.isin(np.arange(n), sources))
    np.testing.assert_allclose(scores.to_numpy(), expected, rtol=1e-9)

    edges = (matrix if directed else sp.triu(matrix)).tocoo()
    peer = nk.Graph(n, weighted=bool(weight), directed=directed)
    peer.addEdges((edges.data, (edges.row.astype(np.uint64), edges.col.astype(np.uint64))))
    nk.setNumberOfThreads(torch.get_num_threads())
    nk.setSeed(0, True)
    estimate = partial(nk.centrality.EstimateBetweenness, peer, SOURCES, False, True)
    seconds["NetworKit"] = _time(lambda: estimate().run())[0]

    size = 8 * n + (12 if weight else 4) * matrix.nnz
    return {name: each * 1e3 for name, each in seconds.items()} | {
        "Speed-up": Ratio(min(seconds["igraph"], seconds["NetworKit"]) / seconds["trigraph"]),
        "First": first * 1e3,
        "Peak": peak / size,
    }


def _time(call: Callable[[], Any]) -> tuple[float, Any]:
    seconds, result = timing.once(call)
    return seconds if seconds > 0.5 else timing.race({"": call}, 3)[""], result
