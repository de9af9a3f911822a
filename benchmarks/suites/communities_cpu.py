"""Leiden and Louvain on the CPU, against igraph and NetworKit."""

from __future__ import annotations

import random
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

import trigraph as tg
from benchmarks import graphs, startup, timing
from benchmarks.report import Ratio, Table, cell
from benchmarks.suites.communities_scaling import undirected

NEEDS_GPU = False

TIMED = "p2p-Gnutella31", "email-Enron", "soc-Slashdot0902"
PATIENCE = 1.5  # A contender that has run for this many seconds gets no more turns.


class Outcome(NamedTuple):
    seconds: float
    modularity: float

    def __str__(self) -> str:
        return f"{cell(self.seconds * 1e3)} ({self.modularity:.4f})"


def run(quick: bool) -> Iterator[Table]:
    as_read = dict(graphs.snap_set("cpu", quick))
    real = {name: undirected(graph) for name, graph in as_read.items()}
    scale, side = (8, 16) if quick else (18, 1000)
    as_read[f"R-MAT {scale}"] = rmat = tg.datasets.rmat(scale, device="cpu")
    timed = {
        f"R-MAT {scale}": undirected(rmat),
        f"Grid {side}": tg.datasets.grid(side, keep=0.7, device="cpu"),
        **{name: graph for name, graph in real.items() if name in TIMED},
    }
    outcomes = {name: _race(graph) for name, graph in (real | timed).items()}
    others = [name for name in real if name not in timed]
    yield _leiden("Leiden", {name: outcomes[name] for name in timed}, _METHOD)
    yield _louvain("Louvain", {name: outcomes[name] for name in timed})
    if others:
        yield _leiden("Leiden on smaller graphs", {name: outcomes[name] for name in others}, "")
        yield _louvain("Louvain on smaller graphs", {name: outcomes[name] for name in others})
    directed = {f"{name}, directed": as_read[name] for name in timed if name in as_read}
    yield _memory(timed | {name: graph for name, graph in directed.items() if graph.directed})
    if not quick:
        yield startup.first_calls("cpu", "tg.leiden(G)", quick, 12)


def _race(graph: tg.Graph) -> dict[str, Outcome]:
    """Median times and mean modularities over up to five seeds. The contenders take turns."""
    import igraph
    import networkit

    networkit.setNumberOfThreads(torch.get_num_threads())
    edges = graph.to_edge_index()[0].numpy()
    edges = np.ascontiguousarray(edges[:, edges[0] < edges[1]])
    for_igraph = igraph.Graph(graph.num_nodes, edges.T)
    for_networkit = networkit.GraphFromCoo(tuple(edges.astype(np.uint64)), n=graph.num_nodes)

    def by_networkit(method: Any, seed: int, **options: int) -> Callable[[], Any]:
        networkit.setSeed(seed, False)
        return method(for_networkit, **options).run().getPartition().getVector

    def by_igraph(seed: int) -> Callable[[], Any]:
        random.seed(seed)
        return partial(getattr, for_igraph.community_leiden("modularity"), "membership")

    # Each returns a function that hands over the groups, off the clock.
    calls: dict[str, Callable[[int], Callable[[], Any]]] = {
        "leiden": lambda seed: tg.leiden(graph, seed=seed).to_numpy,
        "louvain": lambda seed: tg.louvain(graph, seed=seed).to_numpy,
        "NetworKit": partial(by_networkit, networkit.community.ParallelLeiden),
        "once": partial(by_networkit, networkit.community.ParallelLeiden, iterations=1),
        "PLM": partial(by_networkit, networkit.community.PLM),
        "igraph": by_igraph,
    }
    tg.leiden(tg.datasets.grid(8, device="cpu"))
    runs: dict[str, list[Outcome]] = {name: [] for name in calls}
    for seed in range(5):
        time.sleep(0.05)  # NetworKit's threads may still spin.
        for name, call in calls.items():
            if sum(earlier.seconds for earlier in runs[name]) < PATIENCE:
                seconds, groups = timing.once(partial(call, seed))
                runs[name].append(Outcome(seconds, _modularity(edges, np.asarray(groups()))))
    reported = tg.leiden(graph).modularity
    assert reported is not None
    assert abs(runs["leiden"][0].modularity - reported) < 1e-9
    return {
        name: Outcome(statistics.median(t for t, _ in each), statistics.mean(q for _, q in each))
        for name, each in runs.items()
    }


def _modularity(edges: np.ndarray, groups: np.ndarray) -> float:
    """One judge for all, from each edge once."""
    ends = groups[edges]
    return float((ends[0] == ends[1]).mean() - ((np.bincount(ends.ravel()) / ends.size) ** 2).sum())


_METHOD = (
    "Milliseconds, and in brackets the modularity, on the simple undirected form of each graph, "
    "which every library has already built. Times are medians and modularities are means, over "
    f"five seeds or as many as begin within {PATIENCE} s. The peers make their default number of "
    "iterations: igraph two, on one thread, and NetworKit three. *Speed-up* is against the faster "
    "of them, and *Quality* is our modularity over the better one's. NetworKit is also shown with "
    "one iteration, which is its fastest setting and finds less modularity."
)


def _leiden(title: str, outcomes: dict[str, dict[str, Outcome]], note: str) -> Table:
    table = Table(title, note)
    for name, each in outcomes.items():
        ours, peers = each["leiden"], (each["igraph"], each["NetworKit"])
        table.add(
            {
                "Graph": name,
                "trigraph": ours,
                "igraph": each["igraph"],
                "NetworKit": each["NetworKit"],
                "Speed-up": Ratio(min(peer.seconds for peer in peers) / ours.seconds),
                "Quality": f"{ours.modularity / max(peer.modularity for peer in peers):.1%}",
                "NetworKit, one iteration": each["once"],
                "Speed-up over that": Ratio(each["once"].seconds / ours.seconds),
            }
        )
    return table


def _louvain(title: str, outcomes: dict[str, dict[str, Outcome]]) -> Table:
    table = Table(title, "")
    for name, each in outcomes.items():
        ours, peer = each["louvain"], each["PLM"]
        table.add(
            {
                "Graph": name,
                "trigraph": ours,
                "NetworKit's PLM": peer,
                "Speed-up": Ratio(peer.seconds / ours.seconds),
                "Quality": f"{ours.modularity / peer.modularity:.1%}",
            }
        )
    return table


def _memory(named: dict[str, tg.Graph]) -> Table:
    table = Table(
        "Peak memory",
        "The most that a call holds beside the graph, as a multiple of the graph's CSR arrays. It "
        "includes the result and, for a directed graph, the transpose.",
    )
    for name, graph in named.items():
        matrix = graph.to_scipy()
        size = 8 * (graph.num_nodes + 1) + 4 * matrix.nnz
        row: dict[str, object] = {"Graph": name, "Graph, MB": size / 1e6}
        for find in tg.leiden, tg.louvain:
            fresh = tg.Graph(matrix.astype(bool), directed=graph.directed, device="cpu")
            tracemalloc.start()
            find(fresh)
            row[f"`{find.__name__}`"] = tracemalloc.get_traced_memory()[1] / size
            tracemalloc.stop()
        table.add(row)
    return table
