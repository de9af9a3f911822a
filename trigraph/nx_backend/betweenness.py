"""NetworkX's betweenness, from the sample of sources that NetworkX would draw."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import trigraph as tg
from trigraph.nx_backend.converted import Converted
from trigraph.nx_backend.serving import served


@served
def betweenness_centrality(
    G: Converted,
    k: int | None = None,
    normalized: bool = True,
    weight: Hashable | None = None,
    endpoints: bool = False,
    seed: Any = None,
) -> dict[Any, float]:
    from trigraph.nx_backend.listed import lengths

    # What is refused comes before the draw, which NetworkX's code would otherwise make again.
    if weight is not None and not (lengths(G, weight).values > 0).all():
        raise ValueError("a weight is not positive")
    if weight is not None and G.is_multigraph():
        graph = tg.Graph(G.source, weight=weight, duplicates="min", device=G.device)
    else:
        graph = G.graph(weight)
    sources = None if k in (None, len(G.source)) else seed.sample(list(G.source), k)
    return tg.betweenness_centrality(
        graph, None, bool(normalized), weight, bool(endpoints), sources=sources
    ).to_dict()
