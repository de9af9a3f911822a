"""The scripts that the `networkx_backend` suite times. They import nothing but NetworkX.

`python -m benchmarks.networkx_scripts MODE FILE Graph|DiGraph` writes a pickle of the findings.
"""

from __future__ import annotations

import logging
import os
import pickle
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from math import inf
from typing import Any

import networkx as nx

Call = Callable[[Any], Any]


def _hub(G: Any) -> Any:
    return max(G, key=lambda node: len(G._adj[node]))


ANALYSIS: dict[str, Call] = {
    "connected_components": lambda G: list(nx.connected_components(G)),
    "pagerank": nx.pagerank,
    "clustering": nx.clustering,
    "louvain_communities": lambda G: nx.community.louvain_communities(G, seed=0),
    "betweenness_centrality, k=100": lambda G: nx.betweenness_centrality(G, 100, seed=0),
}


def calls(G: Any) -> dict[str, Call]:
    """One call for each kind of work that the backend does on such a graph."""
    hub, halves = _hub(G), [set(list(G)[::2]), set(list(G)[1::2])]
    common: dict[str, Call] = {
        "pagerank": nx.pagerank,
        "hits": nx.hits,
        "eigenvector_centrality": lambda G: nx.eigenvector_centrality(G, 1000),
        "katz_centrality": lambda G: nx.katz_centrality(G, 0.002),
        "single_source_dijkstra": lambda G: nx.single_source_dijkstra(G, hub),
        "betweenness_centrality, k=100": ANALYSIS["betweenness_centrality, k=100"],
        "louvain_communities": ANALYSIS["louvain_communities"],
        "modularity": lambda G: nx.community.modularity(G, halves),
    }
    if G.is_directed():
        return common | {
            "weakly_connected_components": lambda G: list(nx.weakly_connected_components(G)),
            "strongly_connected_components": lambda G: list(nx.strongly_connected_components(G)),
        }
    names = "connected_components", "clustering"
    return common | {"triangles": nx.triangles} | {name: ANALYSIS[name] for name in names}


def timed(call: Call, G: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call(G)
    return time.perf_counter() - start, result


def analysis(G: Any) -> dict[str, tuple[float, Any]]:
    return {name: timed(call, G) for name, call in ANALYSIS.items()}


def nothing(G: Any) -> dict[str, Any]:
    return {}


def first_calls(G: Any) -> Iterator[tuple[str, bool, float, float]]:
    """Each call's name, whether trigraph ran it, its time, and a lower bound on NetworkX's."""
    for name, call in calls(G).items():
        ours = theirs = inf
        for _ in range(3):
            seconds, served = _in_a_fork(call, G, ["trigraph"], 0)
            ours = min(ours, seconds)
            theirs = min(theirs, _in_a_fork(call, G, [], ours)[0])
            if theirs > 0.9 * ours:
                break
        yield name, served, ours, theirs


def _in_a_fork(call: Call, G: Any, priority: list[str], limit: float) -> tuple[float, bool]:
    """The child has read the graph, and has yet to import whatever the call needs."""
    if (child := os.fork()) == 0:
        status = 2
        try:
            nx.config.backend_priority.algos = priority
            served: list[Any] = []
            log = logging.getLogger("trigraph.nx_backend")
            log.setLevel(logging.DEBUG)
            log.addFilter(served.append)  # type: ignore[arg-type] # None drops the record.
            signal.setitimer(signal.ITIMER_REAL, limit)
            call(G)
            status = bool(served)
        finally:
            os._exit(status)
    seconds, (_, ending) = timed(lambda child: os.waitpid(child, 0), child)
    status = os.waitstatus_to_exitcode(ending)
    assert status in (0, 1, -signal.SIGALRM), "the call failed"
    return seconds, status == 1


def later_calls(G: Any) -> Iterator[tuple[str, float, float]]:
    """Each call's name, NetworkX's time, and trigraph's on a graph that it has converted."""
    hub = _hub(G)
    for weight, (_, _, data) in enumerate(G.edges(data=True)):
        data["weight"] = 1 + weight % 9
    for name, *args in [
        ("connected_components",),
        ("single_source_shortest_path_length", hub),
        ("single_source_shortest_path", hub),
        ("single_source_dijkstra_path_length", hub),
        ("single_source_dijkstra_path", hub),
        ("core_number",),
        ("triangles",),
    ]:
        times, answers = [], []
        for backend, repeats in ("networkx", 3), ("trigraph", 8):

            def call(G: Any) -> Any:
                result = getattr(nx, name)(G, *args, backend=backend)  # noqa: B023
                return result if isinstance(result, dict) else list(result)

            times.append(min(timed(call, G)[0] for _ in range(repeats)))
            answers.append(call(G))
        assert answers[0] == answers[1], name
        yield name, times[0], times[1]


if __name__ == "__main__":
    mode, file, kind = sys.argv[1:]
    warnings.filterwarnings("ignore", "Note: conversions to backend graphs")
    comma = "," if ".csv" in file else None
    graph = nx.read_edgelist(
        file, delimiter=comma, create_using=getattr(nx, kind), nodetype=int, data=False
    )
    found = globals()[mode](graph)
    pickle.dump(found if isinstance(found, dict) else list(found), sys.stdout.buffer)
