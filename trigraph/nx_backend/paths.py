"""NetworkX's searches from one source or several, by hops and by weight."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import networkx as nx

from trigraph.nx_backend.converted import Converted
from trigraph.nx_backend.serving import served

if TYPE_CHECKING:
    from trigraph.nx_backend.listed import Search

Weight = Hashable | None
Cutoff = float | None
Routes = dict[Any, list[Any]]


@served
def single_source_shortest_path_length(G: Converted, source: Any, cutoff: Cutoff = None) -> Any:
    return _search(G, [source], _hops(cutoff)).to_lengths()


@served
def single_target_shortest_path_length(G: Converted, target: Any, cutoff: Cutoff = None) -> Any:
    return _search(G, [target], _hops(cutoff), backwards=True).to_lengths()


@served
def single_source_shortest_path(G: Converted, source: Any, cutoff: Cutoff = None) -> Routes:
    return _paths(_search(G, [source], _hops(cutoff)))


@served
def single_target_shortest_path(G: Converted, target: Any, cutoff: Cutoff = None) -> Routes:
    return _turned(_paths(_search(G, [target], _hops(cutoff), backwards=True)))


@served
def shortest_path_length(
    G: Converted,
    source: Any = None,
    target: Any = None,
    weight: Weight = None,
    method: str = "dijkstra",
) -> Any:
    """`can_run` lets through only a call with one of `source` and `target`."""
    return _search(
        G, [target if source is None else source], None, weight, source is None
    ).to_lengths()


@served
def shortest_path(
    G: Converted,
    source: Any = None,
    target: Any = None,
    weight: Weight = None,
    method: str = "dijkstra",
) -> Routes:
    if source is None:
        return _turned(_paths(_search(G, [target], None, weight, backwards=True)))
    return _paths(_search(G, [source], None, weight))


@served
def multi_source_dijkstra_path_length(
    G: Converted, sources: Any, cutoff: Cutoff = None, weight: Weight = "weight"
) -> Any:
    return _search(G, sources, cutoff, weight).to_lengths()


@served
def multi_source_dijkstra_path(
    G: Converted, sources: Any, cutoff: Cutoff = None, weight: Weight = "weight"
) -> Routes:
    return _paths(_search(G, sources, cutoff, weight))


@served
def multi_source_dijkstra(
    G: Converted, sources: Any, target: Any = None, cutoff: Cutoff = None, weight: Weight = "weight"
) -> tuple[Any, Any]:
    search = _search(G, sources, cutoff, weight)
    if target is None:
        order, before = search.tree()
        return search.to_lengths(order), search.to_paths(order, before)
    if (length := search.to_lengths().get(target)) is None:
        raise nx.NetworkXNoPath(f"No path to {target}.")
    return length, search.path_to(target)


@served
def single_source_dijkstra_path_length(
    G: Converted, source: Any, cutoff: Cutoff = None, weight: Weight = "weight"
) -> Any:
    return multi_source_dijkstra_path_length(G, [source], cutoff, weight)


@served
def single_source_dijkstra_path(
    G: Converted, source: Any, cutoff: Cutoff = None, weight: Weight = "weight"
) -> Routes:
    return multi_source_dijkstra_path(G, [source], cutoff, weight)


@served
def single_source_dijkstra(
    G: Converted, source: Any, target: Any = None, cutoff: Cutoff = None, weight: Weight = "weight"
) -> tuple[Any, Any]:
    return multi_source_dijkstra(G, [source], target, cutoff, weight)


@served
def bfs_layers(G: Converted, sources: Any) -> Iterator[list[Any]]:
    search = _search(G, set([sources] if sources in G.source else sources))
    return (layer for layer in search.layers())


@served
def descendants(G: Converted, source: Any) -> set[Any]:
    return _others(_search(G, [source]), source)


@served
def ancestors(G: Converted, source: Any) -> set[Any]:
    return _others(_search(G, [source], backwards=True), source)


@served
def ego_graph(
    G: Converted,
    n: Any,
    radius: Cutoff = 1,
    center: bool = True,
    undirected: bool = False,
    distance: Weight = None,
) -> Any:
    # Of two opposite edges, NetworkX's undirected copy keeps the weight that it meets last.
    within = Converted(G.source.to_undirected()) if undirected and G.is_directed() else G
    search = _search(within, [n], _hops(radius) if distance is None else radius, distance)
    ego = G.source.subgraph(search.nodes(search.tree()[0])).copy()
    if not center:
        ego.remove_node(n)
    return ego


def _search(
    G: Converted,
    sources: Iterable[Any],
    cutoff: Cutoff = None,
    weight: Weight = None,
    backwards: bool = False,
) -> Search:
    from trigraph.nx_backend.listed import Search

    return Search(G, sources, cutoff, weight, backwards)


def _hops(cutoff: Cutoff) -> int | None:
    """Without weights, NetworkX takes another step while it is short of the cutoff."""
    return None if cutoff is None or cutoff == math.inf else max(math.ceil(cutoff), 0)


def _paths(search: Search) -> Routes:
    return search.to_paths(*search.tree())


def _turned(paths: Routes) -> Routes:
    for path in paths.values():
        path.reverse()
    return paths


def _others(search: Search, source: Any) -> set[Any]:
    nodes = set(search.nodes(search.reached))
    nodes.remove(source)
    return nodes
