"""Whether a call gains more than converting the graph and loading trigraph would cost.

Nothing here imports NumPy, and nothing takes more than a small part of the call that it judges.
The figures are seconds on one machine, of which only the ratios matter. Savings are rounded down
and costs up; `python -m benchmarks networkx_backend` checks the outcome.
"""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import networkx as nx

from trigraph.nx_backend.converted import (
    count_entries,
    cuda_has_started,
    is_converted,
    is_view,
    stays_on_scipy,
)

_OURS, _SPARSE, _CSGRAPH = "trigraph.graph", "scipy.sparse", "scipy.sparse.csgraph"
_NUMBA, _TRITON = "trigraph.kernels.cpu.backend", "trigraph.kernels.gpu.backend"
# With the first kernels, read from their cache.
_IMPORTS = {"numpy": 0.08, _OURS: 0.14, _SPARSE: 0.18, _CSGRAPH: 0.08, _NUMBA: 0.75, _TRITON: 2.0}
_PLAIN = ("numpy", _OURS)
_SCIPY, _COMPILED = (*_PLAIN, _SPARSE, _CSGRAPH), (*_PLAIN, _NUMBA)
# The sizes from which the engine chooses each. To ask it would import NumPy.
_NUMBA_FROM, _TRITON_FROM = 1 << 18, 1 << 20


class Rate(NamedTuple):
    """Nanoseconds for each node and each entry, and the modules that must be loaded first."""

    node: float
    entry: float
    imports: tuple[str, ...] = _PLAIN

    def seconds(self, nodes: int, entries: int) -> float:
        return (self.node * nodes + self.entry * entries) * 1e-9


_CONVERSION, _WEIGHTS, _VIEW = Rate(600, 250), Rate(0, 150), Rate(6000, 3000)
# What any call of trigraph's takes, however small the graph.
_CALL = 0.002

# What trigraph saves on a graph that is converted. A name that is not here never gains.
_SAVINGS = {
    name: rate
    for rate, names in [
        (Rate(500, 900, (_OURS,)), "pagerank"),  # NetworkX imports NumPy and SciPy too.
        (Rate(500, 600, (_OURS,)), "hits"),
        (Rate(1000, 400, _SCIPY), "eigenvector_centrality"),
        (Rate(2000, 1000, _SCIPY), "katz_centrality"),
        (Rate(100, 0), "degree_centrality in_degree_centrality out_degree_centrality"),
        (Rate(150, 20, _SCIPY), "connected_components number_connected_components"),
        (Rate(400, 50, _SCIPY), "weakly_connected_components number_weakly_connected_components"),
        (Rate(1500, 250, _SCIPY), "strongly_connected_components"),
        (Rate(2500, 400, _SCIPY), "number_strongly_connected_components"),
        (Rate(2000, 400), "core_number k_core k_shell k_crust k_corona"),
        (Rate(1500, 600), "triangles"),
        (Rate(4000, 2500), "clustering average_clustering transitivity"),
        (Rate(700, 150, _COMPILED), "betweenness_centrality"),  # For each source.
        (Rate(15_000, 8000, _COMPILED), "louvain_communities"),
        (Rate(1000, 250, _COMPILED), "modularity"),
    ]
    for name in names.split()
}
# The same for a search that reaches much of the graph. NetworkX passes the rest on to these.
_SEARCHES = {
    name: rate
    for rate, names in [
        (Rate(200, 30, _COMPILED), "descendants ancestors node_connected_component"),
        (Rate(200, 30, _COMPILED), "single_source_shortest_path_length"),
        (Rate(200, 30, _COMPILED), "single_target_shortest_path_length"),
        (Rate(0, 30, _COMPILED), "single_source_shortest_path single_target_shortest_path"),
        (Rate(1000, 200, _COMPILED), "multi_source_dijkstra_path_length"),
        (Rate(0, 150, _COMPILED), "multi_source_dijkstra"),
    ]
    for name in names.split()
}
_BACKWARDS = ("ancestors", "single_target_shortest_path", "single_target_shortest_path_length")

# A cost that no one call repays is paid once calls have forgone this many times as much. A script
# that ends just then has lost less than a sixth of its time.
_PATIENCE = 6
# One search in so many is tried out in Python, until it has reached this share of the nodes.
_TRIED, _WIDE = 8, 1 / 8
_FEWEST_SEARCHED = 1000


@dataclass
class _Process:
    forgone: float = 0.0  # What calls would have saved, had trigraph been loaded.


_process = _Process()


def loss(name: str, graph: Any, given: dict[str, Any]) -> str | None:
    """Why NetworkX would be as fast, or None."""
    if name == "leiden_communities":
        return None  # NetworkX has none of its own.
    if (rate := _SAVINGS.get(name) or _SEARCHES.get(name)) is None:
        return "NetworkX may stop early, or passes the work on to a function that is judged itself"
    if given.get("nodes") is not None or given.get("core_number") is not None:
        return "NetworkX reads only a part of the graph"
    times = _sources(graph, given.get("k")) if name == "betweenness_centrality" else 1
    view = is_view(graph)
    if view and rate.entry * times < _VIEW.entry:
        return "a view is converted on every call, which takes longer than NetworkX's call"
    if name in _SEARCHES and not _is_wide(name, graph, given):
        return "the search may end long before it has read the graph"

    size = len(graph), count_entries(graph)
    saved = rate.seconds(*size) * times - _CALL
    if saved <= 0:
        return "the graph is too small to gain"
    loading = _loading(rate, size[1])
    weight, cached = given.get("weight"), nx.config.cache_converted_graphs and not view
    converting = 0.0
    if not (cached and is_converted(graph, weight)):
        converting = (_VIEW if view else _CONVERSION).seconds(*size)
        converting += 0 if weight is None else _WEIGHTS.seconds(*size)
    if name == "betweenness_centrality" and saved > converting + loading:
        saved *= _share_of_wide(graph, min(times, _TRIED))
    return _unpaid(graph, saved, converting, loading, cached)


def _unpaid(
    graph: Any, saved: float, converting: float, loading: float, cached: bool
) -> str | None:
    """The cost that neither this call nor those before it repay, if there is one."""
    gain = saved - converting
    if gain < 0 and cached:
        account = _account(graph)
        account["forgone"] += saved
        if account["forgone"] >= _PATIENCE * converting:
            gain = saved
    if gain < 0:
        return "NetworkX's call takes less time than a conversion"
    _process.forgone += gain
    if max(gain, _process.forgone / _PATIENCE) < loading:
        return "NetworkX's call takes less time than loading trigraph"
    return None


def _loading(rate: Rate, entries: int) -> float:
    modules = set(rate.imports)
    if entries >= _TRITON_FROM and cuda_has_started():
        modules.add(_TRITON)
    elif entries >= _NUMBA_FROM and not stays_on_scipy(entries):
        modules.update(_COMPILED)
    return sum(_IMPORTS[module] for module in modules if module not in sys.modules)


def _sources(graph: Any, k: Any) -> int:
    return max(k, 1) if isinstance(k, int) else len(graph)


def _account(graph: Any) -> dict[str, Any]:
    """Plain numbers, which NetworkX forgets when the graph changes."""
    cache = getattr(graph, "__networkx_cache__", None)
    fresh = {"forgone": 0.0, "searches": 0, "wide": False}
    return fresh if cache is None else cache.setdefault("trigraph", fresh)


def _is_wide(name: str, graph: Any, given: dict[str, Any]) -> bool:
    """Whether the searches on this graph have lately reached much of it."""
    backwards = name in _BACKWARDS and graph.is_directed()
    limited = given.get("cutoff") is not None or (
        "sources" in given and given.get("target") is not None
    )
    if limited or len(graph) < _FEWEST_SEARCHED:
        return False
    account = _account(graph)
    account["searches"] += 1
    if account["searches"] % _TRIED == 0:
        one = next((given[key] for key in ("source", "target", "n") if key in given), None)
        sources = given.get("sources", [one])
        adjacency = graph._pred if backwards else graph._adj
        account["wide"] = isinstance(sources, Collection) and _reaches_far(
            adjacency, filter(graph.__contains__, sources)
        )
    return bool(account["wide"])


def _share_of_wide(graph: Any, count: int) -> float:
    """Of `count` sources. One that reaches little still costs NetworkX a dict of all nodes."""
    tried = list(islice(graph, 0, None, max(len(graph) // count, 1)))[:count]
    return max(sum(_reaches_far(graph._adj, [node]) for node in tried) / len(tried), 0.05)


def _reaches_far(adjacency: Any, sources: Iterable[Any]) -> bool:
    queue, enough = list(sources), _WIDE * len(adjacency)
    seen = set(queue)
    for node in queue:
        if len(queue) >= enough:
            return True
        for other in adjacency[node]:
            if other not in seen:
                seen.add(other)
                queue.append(other)
    return False
