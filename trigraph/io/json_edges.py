"""Edges in JSON, as the command line writes them."""

from __future__ import annotations

import json
from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.convert.direction import redirect
from trigraph.convert.edges import from_edges
from trigraph.io.request import LineError, Request


def read_json(text: str, request: Request) -> Adjacency:
    def label(value: Any) -> Any:
        return tuple(map(label, value)) if isinstance(value, list) else value

    try:
        edges, directed = (whole := json.loads(text)).pop("edges"), whole.pop("directed")
        sources, targets = ([label(edge[end]) for edge in edges] for end in ("source", "target"))
        weighted = request.weight is not False and any("weight" in edge for edge in edges)
        weights = [edge["weight"] for edge in edges] if weighted else None
        if whole or not isinstance(directed, bool):
            raise KeyError
    except json.JSONDecodeError as error:
        raise LineError(error.lineno, f"this is not valid JSON: {error.msg}") from None
    except (KeyError, TypeError, RecursionError):
        raise ValueError("this looks like JSON, but not as `trigraph convert` writes it") from None
    if request.weight and edges and not weighted:
        raise ValueError("the edges have no weights")
    directed &= request.directed is not False
    graph = from_edges(
        sources, targets, weights, None, directed, request.duplicates, request.engine
    )
    return redirect(graph, request.directed, request.duplicates)
