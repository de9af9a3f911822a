"""GraphML, GEXF and GML, which NetworkX parses."""

from __future__ import annotations

import io
import re
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx

from trigraph.adjacency import Adjacency
from trigraph.convert.inputs import convert
from trigraph.io.cells import is_number, to_number
from trigraph.io.request import Request
from trigraph.io.sources import Source
from trigraph.io.text import blocks

# NetworkX does not check a file's structure, so a strange one can raise nearly anything.
_FAULTS = (nx.NetworkXError, ParseError, LookupError, TypeError, AttributeError, RecursionError)
_GML_TEXT = r'"[^"]*"|#[^\r\n]*'  # A string or a comment.


def read_markup(kind: str, source: Source, request: Request) -> Adjacency:
    request.refuse_columns(f"a {kind} file", named_weights=True)
    try:
        graph = _parse_gml(source, request) if kind == "GML" else _parse_xml(kind, source)
    except _FAULTS as error:
        raise ValueError(f"this is not valid {kind}: {error}") from None
    return convert(
        graph,
        request.engine,
        weight=_settle_weights(graph, request),
        directed=request.directed,
        duplicates=request.duplicates,
    )


def _text(source: Source) -> str:
    return b"".join(block.data for block in blocks(source)).decode()


def _parse_gml(source: Source, request: Request) -> Any:
    """Nodes go by their labels if each has its own, and otherwise by their ids."""
    # Without a point, NetworkX reads 1e-05 as 1, and then an attribute e of -5.
    text = _append_in_gml(_text(source), r"(?<![\w.])[0-9]+(?=[eE][-+]?[0-9])", ".0")
    try:
        graph = _from_gml(text)
    except nx.NetworkXError as error:
        if not (repeat := re.match(r"edge #\d+ (\(.*\)) is duplicated", str(error))):
            raise
        # Only NetworkX declares a multigraph.
        graph = _from_gml(_append_in_gml(text, r"\bgraph\s*\[", " multigraph 1 "))
        request.notes.append(f"kept repeats such as {repeat[1]} as parallel edges")
    labels = dict(graph.nodes(data="label"))
    usable = {label for label in labels.values() if isinstance(label, str | int | float)}
    return nx.relabel_nodes(graph, labels) if len(usable) == len(graph) else graph


def _append_in_gml(text: str, pattern: str, more: str) -> str:
    """Put `more` behind each match that is outside strings and comments."""
    return re.sub(f"{_GML_TEXT}|({pattern})", lambda m: m[0] + more if m[1] else m[0], text)


def _from_gml(text: str) -> Any:
    return nx.parse_gml(re.split(r"\r\n?|\n", text), label=None)


def _parse_xml(kind: str, source: Source) -> Any:
    """Editors change a file's encoding and leave its declaration, which is trusted only if rare."""
    declared = re.match(rb"<\?xml[^>]*encoding=[\"'](?!utf|us-ascii)", source.head().lower())
    with source.open() as stream:
        data = stream.read() if declared else None
    data = data or re.sub(r"^\s*<\?xml[^>]*\?>", "", _text(source)).encode()
    if kind == "GEXF":
        return nx.read_gexf(io.BytesIO(data))
    graphs = list(nx.GraphMLReader()(string=data))
    if len(graphs) > 1:
        raise ValueError(f"the file holds {len(graphs)} graphs, and only one can be read")
    return graphs[0] if graphs else nx.read_graphml(io.BytesIO(data))  # It mends a bare root.


def _settle_weights(graph: Any, request: Request) -> str | None:
    """The attribute with the weights, once defaults are filled in and text is parsed."""
    if request.weight is False:
        return None
    edges = [data for *_, data in graph.edges(data=True)]
    defaults = graph.graph.get("edge_default")
    defaults = defaults if isinstance(defaults, dict) else {}
    names = {name for data in (defaults, *edges) for name in data}
    if isinstance(request.weight, str):
        name = request.weight
    else:
        name = next(iter(sorted(n for n in names if str(n).lower() == "weight")[::-1]), "weight")
        if name not in names and edges and all(is_number(str(d.get("value"))) for d in edges):
            name = "value"
            request.notes.append(
                "took the attribute 'value' as the weights; pass weight=False to ignore it, or "
                "weight='value' to confirm"
            )
    if name not in names and request.weight is not None and edges:
        raise ValueError(f"no edge has the attribute {name!r}; they have {sorted(map(str, names))}")
    for data in edges:
        value = data.get(name, defaults.get(name))
        if value is not None:
            data[name] = to_number(value, ".") if type(value) is str and is_number(value) else value
    return name
