"""Edge lists in text: SNAP's, KONECT's, Network Repository's, CSV and TSV."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.io import table
from trigraph.io.cells import Attributes, Cells, EdgeTypes, Ids, Weights
from trigraph.io.columns import choose
from trigraph.io.doubts import doubts, refuse_other_layouts
from trigraph.io.edges import Edges, build
from trigraph.io.fields import Row
from trigraph.io.limits import check_claimed_nodes
from trigraph.io.numbers import decimal_mark, doubtful, to_number
from trigraph.io.request import LineError, Request
from trigraph.io.sniffing import Shape, sniff
from trigraph.io.text import Block, count_lines

_KONECT = re.compile(r"%\s*(sym|asym|bip)[\s,;]+(\w+)[\s,;]*")
_KONECT_COUNTS = re.compile(r"%\s*(?P<edges>\d{1,20})(?:[\s,;]+(?P<nodes>\d{1,20})){1,2}[\s,;]*")
_SNAP_COUNTS = re.compile(r"#\s*Nodes:\s*(?P<nodes>\d{1,20})\s+Edges:\s*(?P<edges>\d{1,20})[\s,;]*")


@dataclass(frozen=True)
class _Claims:
    """What the comments at the top say. SNAP's say "Directed" of any graph, which is ignored."""

    structure: str | None = None
    weights: str | None = None
    edges: int = 0
    line: int = 0  # Where `edges` stands.


def read_edge_list(first: Block, rest: Iterator[Block], request: Request) -> Adjacency:
    edges = parse_edge_list(first, request, lambda top, how: table.parse(chain([top], rest), how))
    require_promised(edges.promised, len(edges.ids[0]))
    return build(edges, request)


def require_promised(promised: tuple[int, int], found: int) -> None:
    count, line = promised
    if found < count:
        raise LineError(
            line,
            f"the header promises {count:,} edges, but the file has {found:,}; if it was "
            "shortened on purpose, delete this line",
        )


def parse_edge_list(
    first: Block, request: Request, parse: Callable[[Block, table.Layout], table.Parsed]
) -> Edges:
    """`first` tells the layout. `parse` gets what is left of it below the header."""
    text = first.data.decode()
    asked = (request.source, request.target, request.weight)
    shape = sniff(text, [column for column in asked if isinstance(column, str)])
    request.notes.extend(shape.notes)
    claims = _claims(shape.comments)
    if shape.header is None and claims.structure is None and asked[:2] == (None, None):
        refuse_other_layouts(shape)
    layout = _layout(shape, claims, request)
    if shape.above is not None:
        skipped = len(text[: shape.above.end].encode())
        first = first._replace(
            data=first.data[skipped:], line=1 + count_lines(first.data[:skipped])
        )
    parsed = parse(first, layout)

    ends = parsed.columns[:2]
    is_text = any(pile.has_text for pile in ends)  # One text id makes all of them text.
    edges = Edges(
        [pile.take_text() if is_text else pile.take_numbers(np.int32) for pile in ends],
        parsed=True,
        promised=(claims.edges, claims.line),
    )
    edges.bipartite = claims.structure == "bip"
    edges.undirected = claims.structure in ("sym", "bip")
    for cells, pile in zip(layout.columns[2:], parsed.columns[2:], strict=True):
        if isinstance(cells, EdgeTypes):
            edges.undirected = pile.take_numbers(bool)
        else:
            edges.weights = pile.take_numbers(np.float64)
            if isinstance(cells, Attributes) and not re.search(
                rf"\b{re.escape(cells.role)}\b", text
            ):
                edges.weights = None if (edges.weights == 1).all() else edges.weights
    request.notes.extend(doubts(shape, parsed, edges.ids, request))
    return edges


def _claims(comments: list[Row]) -> _Claims:
    claims = _Claims()
    for row in comments:
        comment = row.comment or ""
        if match := _KONECT.fullmatch(comment):
            claims = replace(claims, structure=match[1], weights=match[2])
        elif match := (_KONECT_COUNTS if claims.structure else _SNAP_COUNTS).fullmatch(comment):
            check_claimed_nodes(int(match["nodes"]), row.line)
            claims = replace(claims, edges=int(match["edges"]), line=row.line)
    return claims


def _layout(shape: Shape, claims: _Claims, request: Request) -> table.Layout:
    width, separator = shape.width, shape.dialect.separator
    header = None if shape.header is None else shape.header.fields
    rows = [row.fields + [""] * (width - len(row.fields)) for row in shape.rows]
    sample = [[fields[position] for fields in rows] for position in range(width)]
    has_dicts = width == 3 and bool(rows) and all(t[:1] + t[-1:] == "{}" for t in sample[2])

    asked = request
    if has_dicts:
        asked = replace(request, weight=False)
    elif claims.weights is not None and request.weight is None:
        if claims.weights == "dynamic":
            raise ValueError(
                "this KONECT file is a log of edges added and removed; pass weight=False to read "
                "every edge that it mentions"
            )
        asked = replace(request, weight=claims.weights != "unweighted" and width > 2)
    roles = choose(header and header[:width], sample, asked)

    columns: list[Cells] = [Ids(roles.source, "source"), Ids(roles.target, "target")]
    if roles.weight is not None:
        decimal = decimal_mark(sample[roles.weight], separator)
        columns.append(Weights(roles.weight, "weight", decimal))
        if (text := doubtful(sample[roles.weight], decimal, separator)) is not None:
            number = to_number(text, decimal)
            request.notes.append(f"read the weight {text!r} as {number:g}; its point is ambiguous")
    elif has_dicts and request.weight is not False:
        name = request.weight if isinstance(request.weight, str) else "weight"
        if name != "weight" and not any(repr(name) in text for text in sample[2]):
            raise ValueError(f"weight={name!r} is no attribute of the first edges")
        columns.append(Attributes(2, name))
    if roles.edge_type is not None:
        columns.append(EdgeTypes(roles.edge_type, "type"))
    spaced = any(" " in text for row in shape.rows if len(row.fields) > 1 for text in row.fields)
    return table.Layout(
        shape.dialect,
        width,
        columns,
        header=header if shape.header and shape.header.comment is None else None,
        ragged=claims.structure is not None or (request.weight is False and header is None),
        any_blanks=separator == "\t" and not spaced,
    )
