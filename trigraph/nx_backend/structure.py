"""NetworkX's cores, triangles and clustering. `can_run` keeps directed graphs away."""

from __future__ import annotations

from typing import Any

import networkx as nx

import trigraph as tg
from trigraph.nx_backend.converted import Converted
from trigraph.nx_backend.serving import served


@served
def core_number(G: Converted) -> dict[Any, int]:
    if nx.number_of_selfloops(G.source):
        raise ValueError("NetworkX refuses self-loops")
    return tg.core_number(G.graph(None), backend=G.backend).to_dict()


@served
def k_core(G: Converted, k: int | None = None, core_number: Any = None) -> Any:
    return nx.k_core(G.source, k, _cores(G, core_number), backend="networkx")


@served
def k_shell(G: Converted, k: int | None = None, core_number: Any = None) -> Any:
    return nx.k_shell(G.source, k, _cores(G, core_number), backend="networkx")


@served
def k_crust(G: Converted, k: int | None = None, core_number: Any = None) -> Any:
    return nx.k_crust(G.source, k, _cores(G, core_number), backend="networkx")


@served
def k_corona(G: Converted, k: int | None, core_number: Any = None) -> Any:
    return nx.k_corona(G.source, k, _cores(G, core_number), backend="networkx")


@served
def triangles(G: Converted, nodes: Any = None) -> Any:
    if nodes is not None:
        _refuse_multigraph(G)
    return _chosen(G, tg.triangles(G.graph(None), backend=G.backend).to_dict(), nodes)


@served
def clustering(G: Converted, nodes: Any = None, weight: None = None) -> Any:
    _refuse_multigraph(G)
    shares = tg.clustering(G.graph(None), backend=G.backend)
    return _chosen(G, {node: share or 0 for node, share in shares.items()}, nodes)


@served
def average_clustering(
    G: Converted, nodes: Any = None, weight: None = None, count_zeros: bool = True
) -> float:
    shares = [share for share in clustering(G, nodes).values() if share or count_zeros]
    return sum(shares) / len(shares)


@served
def transitivity(G: Converted) -> float:
    _refuse_multigraph(G)
    return tg.transitivity(G.graph(None), backend=G.backend) or 0


def _cores(G: Converted, given: Any) -> Any:
    return core_number(G) if given is None else given


def _chosen(G: Converted, values: dict[Any, Any], nodes: Any) -> Any:
    if nodes is None:
        return values
    if nodes in G.source:
        return values[nodes]
    return {node: values[node] for node in G.source.nbunch_iter(nodes)}


def _refuse_multigraph(G: Converted) -> None:
    if G.is_multigraph():
        raise ValueError("NetworkX refuses multigraphs")
