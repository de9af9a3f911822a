"""The text formats that are no tables: GraphML, GEXF, GML, and the command line's own JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.convert.direction import redirect
from trigraph.convert.edges import from_edges
from trigraph.io.gml import read_gml
from trigraph.io.request import LineError, Request
from trigraph.io.sources import Source
from trigraph.io.text import blocks
from trigraph.io.xml_graphs import read_xml


def read_markup(kind: str, source: Source, request: Request) -> Adjacency:
    request.refuse_columns(f"a {kind} file", named_weights=kind != "JSON")
    if kind in ("GraphML", "GEXF"):
        return read_xml(kind, partial(_xml, source), request)
    text = b"".join(block.data for block in blocks(source)).decode()
    return read_gml(text, request) if kind == "GML" else _read_json(text, request)


def _xml(source: Source) -> Iterator[bytes]:
    """The text is in UTF-8 by now, so its declaration is blanked out."""
    pieces = (block.data for block in blocks(source))
    yield re.sub(rb"\A\s*<\?xml\s[^>]*>", lambda m: re.sub(rb"\S", b" ", m[0]), next(pieces))
    yield from pieces


def _read_json(text: str, request: Request) -> Adjacency:
    def label(value: Any) -> Any:
        return tuple(map(label, value)) if isinstance(value, list) else value

    request.refuse_label()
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
