"""Paths, components, cores and triangles on the CPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse import csgraph

import trigraph as tg
from benchmarks.graphs import Named, snap
from benchmarks.report import Ratio, Table
from benchmarks.timing import once, race

NEEDS_GPU = False

Calls = dict[str, Callable[[], Any]]

NOTES = {
    "BFS": "SciPy's `breadth_first_order` and igraph's `bfs` give an order and no distances. "
    "NetworKit stores no paths.",
    "Shortest paths": "The weights are random, from 1 to 255. NetworKit stores no paths.",
    "Components": "SciPy is timed with `connection='strong'`, which gives the same answer here "
    "and spares it a transposition. NetworKit's time is the better of its serial and parallel "
    "algorithms, but the parallel one, which takes a round for each hop, is not run on the grid. "
    "igraph remembers that a graph is connected. Only trigraph numbers the components by size.",
    "Core numbers": "SciPy has no such function.",
    "Triangles of each node": "The first call also orders the edges by degree, which the graph "
    "keeps. The peers give the clustering coefficient, which is their fastest way to the counts, "
    "NetworKit in its turbo mode. SciPy has no such function.",
}


class Built(NamedTuple):
    """One simple undirected graph in each library's own form."""

    matrix: Any
    igraph: Any
    networkit: Any
    source: int
    is_grid: bool


def run(quick: bool) -> Iterator[Table]:
    method = (
        "Times are in milliseconds, on simple undirected graphs that each library has already "
        'built. Searches start at the node of highest degree. "First" is the first call on a '
        "`Graph`, with the kernels loaded. The others are medians of repeated calls, except that a "
        "peer that takes over 300 ms runs once. The speed-ups are over the fastest peer."
    )
    tables = {job: Table(job, f"{note} {method}") for job, note in NOTES.items()}
    for job in JOBS.values():  # This compiles the kernels, or loads them.
        job(_built(tg.datasets.rmat(6, device="cpu")))[0]()()
    for name, graph in _graphs(quick):
        built = _built(graph, name.startswith("Grid"))
        for title, job in JOBS.items():
            tables[title].add({"Graph": name, "Entries": built.matrix.nnz} | _measure(*job(built)))
    yield from tables.values()


def _graphs(quick: bool) -> Iterator[Named]:
    scale, side = (9, 30) if quick else (18, 1000)
    yield f"R-MAT {scale}", tg.datasets.rmat(scale, device="cpu")
    yield f"Grid {side}", tg.datasets.grid(side, keep=0.7, device="cpu")
    if not quick:
        for name in "email-Enron", "soc-Slashdot0902":
            yield name, snap(name, "cpu")
        yield "wiki-Vote x 8", tg.datasets.lift(snap("wiki-Vote", "cpu"), 8)


def _built(graph: tg.Graph, is_grid: bool = False) -> Built:
    import igraph
    import networkit

    networkit.setNumberOfThreads(torch.get_num_threads())
    matrix, n = graph.to_scipy(), graph.num_nodes
    upper = sp.triu(matrix + matrix.T, 1, "csr").tocoo()
    upper.data = np.random.default_rng(0).uniform(1, 255, upper.nnz)
    matrix = sp.csr_array(upper + upper.T)
    in_igraph = igraph.Graph(n, list(zip(upper.row.tolist(), upper.col.tolist(), strict=True)))
    in_igraph.es["weight"] = upper.data.tolist()
    in_networkit = networkit.Graph(n, weighted=True)
    in_networkit.addEdges((upper.data, (upper.row.astype(np.uint64), upper.col.astype(np.uint64))))
    return Built(matrix, in_igraph, in_networkit, int(np.diff(matrix.indptr).argmax()), is_grid)


# What makes a call of ours on a new `Graph`, the peers' calls, and the right answer.
Job = tuple[Callable[[], Callable[[], Any]], Calls, np.ndarray]


def _ours(
    built: Built, function: Callable[..., Any], *args: Any
) -> Callable[[], Callable[[], Any]]:
    def on_a_new_graph() -> Callable[[], Any]:
        G = tg.Graph(built.matrix, directed=False, device="cpu")
        return lambda: function(G, *args, backend="numba")

    return on_a_new_graph


def _bfs(built: Built) -> Job:
    from networkit.distance import BFS

    A, source = built.matrix, built.source
    peers = {
        "SciPy": lambda: csgraph.breadth_first_order(A, source, return_predecessors=False),
        "igraph": lambda: built.igraph.bfs(source),
        "NetworKit": lambda: BFS(built.networkit, source, storePaths=False).run(),
    }
    hops = csgraph.dijkstra(A, indices=source, unweighted=True)
    return _ours(built, tg.bfs, source), peers, np.where(hops < np.inf, hops, -1)


def _shortest_paths(built: Built) -> Job:
    from networkit.distance import Dijkstra

    source = built.source
    peers = {
        "SciPy": lambda: csgraph.dijkstra(built.matrix, indices=source),
        "igraph": lambda: built.igraph.distances(source, weights="weight", algorithm="dijkstra"),
        "NetworKit": lambda: Dijkstra(built.networkit, source, storePaths=False).run(),
    }
    return _ours(built, tg.shortest_paths, source), peers, peers["SciPy"]()


def _components(built: Built) -> Job:
    from networkit.components import ConnectedComponents, ParallelConnectedComponents

    peers = {
        "SciPy": lambda: csgraph.connected_components(built.matrix, connection="strong"),
        "igraph": lambda: built.igraph.connected_components("weak"),
        "NetworKit": lambda: ConnectedComponents(built.networkit).run(),
    }
    if not built.is_grid:
        peers["NetworKit, parallel"] = lambda: ParallelConnectedComponents(built.networkit).run()
    _, firsts, groups, sizes = np.unique(peers["SciPy"]()[1], True, True, True)
    return (
        _ours(built, tg.connected_components),
        peers,
        np.lexsort((firsts, -sizes)).argsort()[groups],
    )


def _cores(built: Built) -> Job:
    from networkit.centrality import CoreDecomposition

    peers = {
        "igraph": built.igraph.coreness,
        "NetworKit": lambda: CoreDecomposition(built.networkit).run(),
    }
    return _ours(built, tg.core_number), peers, np.array(built.igraph.coreness())


def _triangles(built: Built) -> Job:
    from networkit.centrality import LocalClusteringCoefficient

    peers = {
        "igraph": lambda: built.igraph.transitivity_local_undirected(mode="zero"),
        "NetworKit": lambda: LocalClusteringCoefficient(built.networkit, turbo=True).run(),
    }
    degrees = np.diff(built.matrix.indptr).astype(float)
    counts = np.rint(np.array(peers["NetworKit"]().scores()) * degrees * (degrees - 1) / 2)
    return _ours(built, tg.triangles), peers, counts


JOBS = dict(zip(NOTES, (_bfs, _shortest_paths, _components, _cores, _triangles), strict=True))


def _measure(
    on_a_new_graph: Callable[[], Callable[[], Any]], peers: Calls, expected: np.ndarray
) -> dict[str, object]:
    ours = on_a_new_graph()
    first, result = once(ours)
    np.testing.assert_array_equal(result.to_numpy(), expected)
    # Each runs several times in a row: in turns, the others would empty the caches for it.
    times = {"trigraph": race({"": ours}, 9)[""]}
    for name, call in peers.items():
        took = once(call)[0]
        times[name] = took if took > 0.3 else race({"": call}, 5 if took < 0.05 else 3)[""]
    if "NetworKit, parallel" in times:
        times["NetworKit"] = min(times["NetworKit"], times.pop("NetworKit, parallel"))
    best = min(took for name, took in times.items() if name in peers)
    return {name: 1e3 * took for name, took in ({"First": first} | times).items()} | {
        "Speed-up": Ratio(best / times["trigraph"]),
        "Of the first call": Ratio(best / first),
    }
