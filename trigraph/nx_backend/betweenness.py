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
    from trigraph.algorithms.paths.betweenness import betweenness, betweenness_engine
    from trigraph.nx_backend.listed import lengths, rows_of

    # What is refused comes before the draw, which NetworkX's code would otherwise make again.
    if weight is not None and len(values := lengths(G, weight).values):
        longest = min(values.sum(), values.max() * len(G.source))
        if not values.min() > longest * 2.0**-52:
            raise ValueError("a weight is not positive, or may be lost in a path's length")
    if weight is not None and G.is_multigraph():
        graph = tg.Graph(G.source, weight=weight, duplicates="min", device=G.device)
    else:
        graph = G.graph(weight)
    if k == 0:
        raise ValueError("the sample is empty")
    sources = G.source if k in (None, len(G.source)) else seed.sample(list(G.source), k)
    rows, engine = (
        rows_of(G, sources).astype("int64"),
        betweenness_engine(graph, weight, None, None),
    )
    # To NetworkX, lengths that differ by rounding are no tie.
    options = bool(normalized), weight, bool(endpoints), None, lambda _: 0.0
    return betweenness(graph, engine, lambda _: rows, *options).to_dict()
