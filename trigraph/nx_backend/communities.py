"""NetworkX's communities. Its dispatcher has already turned each `seed` into a generator."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import networkx as nx

import trigraph as tg
from trigraph.nx_backend.converted import Converted
from trigraph.nx_backend.serving import served

THRESHOLD = 1e-7
_FEWEST_NODES = 100


@served
def louvain_communities(
    G: Converted,
    weight: Hashable | None = "weight",
    resolution: float = 1,
    threshold: float = THRESHOLD,
    max_level: None = None,
    seed: Any = None,
) -> list[set[Any]]:
    if len(G.source) < _FEWEST_NODES:
        raise ValueError("NetworkX is done with so small a graph before the kernels have loaded")
    graph = G.graph(weight)
    return tg.louvain(graph, resolution=resolution, seed=_draw(seed), weight=weight).to_sets()


@served
def leiden_communities(
    G: Converted,
    weight: Hashable | None = "weight",
    resolution: float = 1,
    max_level: None = None,
    seed: Any = None,
) -> list[set[Any]]:
    graph = G.graph(weight)
    return tg.leiden(graph, resolution=resolution, seed=_draw(seed), weight=weight).to_sets()


@served
def modularity(
    G: Converted, communities: Any, weight: Hashable | None = "weight", resolution: float = 1
) -> float:
    sets = list(communities)
    if not nx.community.is_partition(G.source, sets):
        raise ValueError("the communities are not a partition")
    if not any(degree for _, degree in G.source.degree(weight=weight)):
        raise ValueError("no edge has any weight")
    groups = {node: group for group, members in enumerate(sets) for node in members}
    return tg.modularity(G.graph(weight), groups, resolution=resolution, weight=weight)


def _draw(seed: Any) -> int:
    return int(seed.randrange(2**31))
