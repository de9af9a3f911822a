"""GML: pairs of a key and a value, where a value may be a list of pairs in brackets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html.entities import name2codepoint
from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.errors import brief
from trigraph.io.listing import DEEPEST, SEVERAL, Attributes, Listing, put
from trigraph.io.request import LineError, Request

_GAP = r"(?:\s+|\#.*)*+"
_TOKEN = re.compile(
    rf"""{_GAP} (?: (?P<key>[^\W\d]\w*+) {_GAP} (?:
        (?P<list>\[) | (?P<text>"[^"]*") | (?P<int>[-+]?[0-9]{{1,4000}}+)(?![\w.])
        | (?P<float>[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?)(?![\w.])
        | (?P<word>[-+]?\w+)
    ) | (?P<close>\]) | (?P<end>\Z) | (?P<other>.+) )""",
    re.VERBOSE,
)
_ENTITY = re.compile(r"&(?:#([0-9]{1,9})|#x([0-9A-Fa-f]{1,9})|(\w+));")
_VALUES: dict[str | None, Any] = {
    "text": lambda text: _ENTITY.sub(_character, " ".join(map(str.strip, text.split("\n")))[1:-1]),
    "int": int,
    "float": float,
    "word": str,
}
_NO = (0, "0", "false", "False")


def read_gml(text: str, request: Request) -> Adjacency:
    """Without `label=`, nodes go by their labels if all differ, and otherwise by their ids."""
    listing, graphs, edges, lines = Listing("GML", request), [], [], []
    listing.label = request.label or "label"
    for path, pairs, line in _lists(re.sub(r"\r\n?", "\n", text)):
        if path == ["graph"]:
            graphs.append(pairs)
        elif path == ["graph", "node"]:
            if pairs.get("id") in listing.nodes:
                raise LineError(line, f"two nodes have the id {brief(str(pairs['id']))}")
            listing.add_node(pairs, line)
        elif path == ["graph", "edge"]:
            edges.append(pairs)
            lines.append(line)
        elif path == ["graph", "edge_default"]:  # NetworkX carries it over from GraphML.
            listing.defaults["edge"] |= pairs
    if len(graphs) != 1:
        raise ValueError(f"the file holds {len(graphs)} graphs, and must hold one")
    labels = {label for label, _ in listing.nodes.values()} - {None, SEVERAL}
    if request.label is None and len(labels) < len(listing.nodes):
        listing.label = None
    directed = graphs[0].get("directed", 0) not in _NO
    if any((edge.get("directed", directed) not in _NO) != directed for edge in edges):
        request.notes.append("ignored the edges' attribute 'directed', where it is not the graph's")
    listing.add_edges(edges, lines, [directed] * len(edges))
    graph = listing.build(directed, implicit_nodes=False)
    if graph.multiplicity is not None and graphs[0].get("multigraph", 0) in _NO:
        request.notes.append("kept the edges that are listed more than once as parallel edges")
    return graph


def _lists(text: str) -> Iterator[tuple[list[str], Attributes, int]]:
    """Each list at its end: the keys that lead to it, its plain values, and its first line."""
    path: list[str] = []
    opened: list[tuple[Attributes, int]] = [({}, 1)]
    line, counted = 1, 0
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup or ""
        if kind in _VALUES:
            put(opened[-1][0], token["key"], token[kind], _VALUES[kind])
            continue
        line, counted = line + text.count("\n", counted, token.start(kind)), token.start(kind)
        if kind == "list":
            if len(path) == DEEPEST:
                raise LineError(line, f"lists are nested more than {DEEPEST:,} deep")
            opened[-1][0][token["key"]] = SEVERAL
            path.append(token["key"])
            opened.append(({}, line))
        elif kind == "close" and path:
            yield path, *opened.pop()
            path.pop()
        elif kind != "end" or path:
            cause = "a list is not closed" if kind == "end" else f"{brief(token[kind])} is no pair"
            raise LineError(line, f"this is not valid GML: {cause}")


def _character(entity: re.Match[str]) -> str:
    """`html.unescape` would drop control characters, and take "&copy" in an address for "©"."""
    digits, hex_digits, name = entity.groups()
    code = int(digits) if digits else name2codepoint.get(name, -1) if name else int(hex_digits, 16)
    return chr(code) if 0 <= code <= 0x10FFFF else entity[0]
