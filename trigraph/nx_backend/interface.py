"""What NetworkX's dispatcher calls: the algorithms, the conversions, and the two questions.

Every call of a served function asks the questions, also in a tight loop on a tiny graph.
"""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Iterator
from functools import cache
from typing import Any

import networkx as nx

from trigraph.nx_backend import (  # noqa: F401 (each adds its functions to SERVED)
    betweenness,
    communities,
    components,
    costs,
    paths,
    rankings,
    structure,
)
from trigraph.nx_backend.converted import Converted
from trigraph.nx_backend.serving import SERVED

globals().update(SERVED)

_UNDIRECTED = {name for name, serve in SERVED.items() if serve.__module__ == structure.__name__}
_BEFORE_3_5 = nx.__version__.startswith("3.4")


def convert_from_nx(G: Any, *_: Any, **__: Any) -> Converted:
    """The edges are read when an algorithm first needs them, with the weight that it names."""
    return Converted(G)


def convert_to_nx(obj: Any, *, name: str | None = None) -> Any:
    return obj.source if isinstance(obj, Converted) else obj


def can_run(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool | str:
    """True, or the reason why trigraph would answer differently."""
    given = _arguments(name, args, kwargs)
    if len(given) > len(_defaults(name)) or len(args) > len(given):
        return "there is an unknown argument"
    if not isinstance(given["G"], (nx.Graph, Converted)):
        return "G is not a NetworkX graph"
    weight = given.get("weight", given.get("distance"))
    if weight is not None and (
        callable(weight) or isinstance(weight, bool) or not isinstance(weight, Hashable)
    ):
        return "weight is not the name of an edge attribute"
    return _difference(name, given) or True


def _difference(name: str, given: dict[str, Any]) -> str | None:
    if name in _UNDIRECTED and given["G"].is_directed():
        return "trigraph would ignore the direction of the edges"
    if name in _UNDIRECTED and given.get("weight") is not None:
        return "trigraph would ignore the weights"
    if isinstance(given.get("alpha"), complex) or isinstance(given.get("beta"), complex):
        return "alpha or beta is complex"
    if given.get("max_iter", 0) is None:
        return "max_iter is None"
    if given.get("max_level") is not None or (
        "threshold" in given and given["threshold"] != communities.THRESHOLD
    ):
        return "trigraph takes no max_level or threshold"
    if "method" in given and (
        given["method"] != "dijkstra" or (given["source"] is None) == (given["target"] is None)
    ):
        return "trigraph runs Dijkstra's search from one source, or to one target"
    if "dijkstra" in name and isinstance(given.get("sources"), Iterator):
        return "NetworkX uses up an iterator of sources before it searches"
    if _BEFORE_3_5 and (
        name == "single_target_shortest_path_length"
        or (name == "betweenness_centrality" and given["k"] is not None)
    ):
        return "NetworkX changed this result in its version 3.5"
    return None


def should_run(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool | str:
    """True, or the reason why NetworkX would be as fast."""
    given = _arguments(name, args, kwargs)
    return costs.loss(name, convert_to_nx(given["G"]), given) or True


@cache
def _defaults(name: str) -> dict[str, Any]:
    parameters = inspect.signature(SERVED[name]).parameters.values()
    return {each.name: each.default for each in parameters}


def _arguments(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """`Signature.bind` would take longer than many of NetworkX's calls."""
    defaults = _defaults(name)
    given = defaults | kwargs
    given.update(zip(defaults, args, strict=False))
    return given
