"""NetworkX's connected, weak and strong components."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import trigraph as tg
from trigraph.nx_backend.converted import Converted
from trigraph.nx_backend.paths import descendants
from trigraph.nx_backend.serving import served


@served
def connected_components(G: Converted) -> Iterator[set[Any]]:
    from trigraph.nx_backend.listed import by_first_node

    parts = _components(G)
    sets = parts.to_sets()
    return (sets[group] for group in by_first_node(parts))


@served
def number_connected_components(G: Converted) -> int:
    return _components(G).count


@served
def is_connected(G: Converted) -> bool:
    return _components(G).count == 1


@served
def node_connected_component(G: Converted, n: Any) -> set[Any]:
    return descendants(G, n) | {n}


@served
def weakly_connected_components(G: Converted) -> Iterator[set[Any]]:
    return connected_components(G)


@served
def number_weakly_connected_components(G: Converted) -> int:
    return _components(G).count


@served
def is_weakly_connected(G: Converted) -> bool:
    return _components(G).count == 1


@served
def strongly_connected_components(G: Converted) -> Iterator[set[Any]]:
    from trigraph.nx_backend.listed import sinks_first

    parts = _components(G, "strong")
    sets = parts.to_sets()
    return (sets[group] for group in sinks_first(G, parts))


@served
def number_strongly_connected_components(G: Converted) -> int:
    return _components(G, "strong").count


@served
def is_strongly_connected(G: Converted) -> bool:
    return _components(G, "strong").count == 1


def _components(G: Converted, connection: str = "weak") -> tg.Partition:
    return tg.connected_components(G.graph(None), connection, backend=G.backend)
