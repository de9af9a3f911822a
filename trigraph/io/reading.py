"""From a file to a graph: the format is told from the content."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import IO, Any

from trigraph.adjacency import Adjacency
from trigraph.convert.bipartite import sides
from trigraph.convert.edge_table import build, say_notes
from trigraph.convert.inputs import convert
from trigraph.engine import Engine, graph_call
from trigraph.graph import Graph, wrap
from trigraph.io import store
from trigraph.io.edge_list import read_edge_list
from trigraph.io.gml import read_gml
from trigraph.io.json_edges import read_json
from trigraph.io.matrices import BANNER, read_matrix_market, read_npz
from trigraph.io.request import LineError, Request
from trigraph.io.sources import ZIP_MAGIC, Source, opened
from trigraph.io.text import Block, blocks, first_block
from trigraph.io.xml_graphs import read_xml
from trigraph.kernels.devices import DeviceLike

_XML_PROLOG = r"\s*(?:(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\])?\s*>)\s*)*+"
_GML_PAIR = r'[A-Za-z]\w*\s+(?:"[^"]*"|[-+\d]\S*)|(?i:Creator|Version)\s+\S+'
_MARKUP = {
    "GraphML": _XML_PROLOG + r"<(?:[\w.-]+:)?graphml\b",
    "GEXF": _XML_PROLOG + r"<(?:[\w.-]+:)?gexf\b",
    "GML": rf"\s*(?:(?:#[^\r\n]*|{_GML_PAIR})\s*)*+graph\s*\[",
    "JSON": r'\s*\{\s*(?:"directed"\s*:\s*\w+\s*,\s*)?"edges"\s*:',
}
_WITH_ATTRIBUTES = ("GraphML", "GEXF", "GML")
# These would pass for strange edge lists.
_FOREIGN = {
    "a web page or XML of an unknown kind": r"(?i)\s*<(?:\?xml|!doctype|html)\b",
    "JSON": r'\s*(?:(?://|```)[^\r\n]*\s*)*+(?:\{\s*"[^"]*"\s*:|\[\s*[\[{])',
    "a Pajek file": r"(?i)\s*(?:%[^\r\n]*\s*)*+\*(?:vertices|network)\b",
    "a Graphviz file": r'\s*(?:strict\s+)?(?:di)?graph\b[\w" ]*\s*\{(?![\'}])',
    "a DIMACS file": r"(?:c\b[^\r\n]*\s*)*+p (?:sp|edge|max|col) \d+ \d+",
    "a list of Python tuples": r"\s*\[?\((?:-?\d+|'[^']*'), ",
    "a Git LFS pointer": r"version https://git-lfs",
}

EDGE_LIST, PARQUET, _SAVED, _NPZ = "an edge list", "Parquet", "a saved graph", "a SciPy matrix"
_BINARY = {_SAVED: (store.MAGIC,), PARQUET: (b"PAR1\x15",), _NPZ: ZIP_MAGIC}


@graph_call
def read(
    path: str | os.PathLike[str],
    *,
    directed: bool | None = None,
    bipartite: bool = False,
    weight: str | int | bool | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    duplicates: str | None = None,
    label: str | None = None,
    encoding: str | None = None,
    device: DeviceLike = None,
) -> Graph:
    """Read a graph from a file, which may be compressed. The content tells the format.

    The formats are edge lists (SNAP, KONECT, Network Repository, CSV and TSV), Matrix Market,
    Parquet, SciPy's `.npz`, GraphML, GML, GEXF, and what `Graph.save` writes.

    Args:
        path: the file.
        directed: None follows the file's format, and is directed if that does not say.
        bipartite: take the sources of a table, or the rows of a matrix, as `("left", id)`, and the
            others as `("right", id)`. The graph is then undirected unless `directed=True`.
        weight: the column or attribute with the weights, or False to ignore them. The default is
            what the header or the format names, and else a third column unless it looks like times.
        source: the column where edges start, by name or by position from 0.
        target: the column where edges end.
        duplicates: "sum", "max" or "min", to combine repeated edges and the two directions of an
            undirected edge.
        label: in GraphML, GEXF and GML, the node attribute that holds the labels.
        encoding: that of a text file, such as "cp1251" or "shift_jis". UTF-8, UTF-16, UTF-32 and
            Windows-1252 are recognized without it.
        device: where the graph lives. See `Graph` for the default.

    Returns:
        The graph. Whatever had to be assumed is said in one `UserWarning`.

    Raises:
        ValueError: the file is broken or ambiguous. The message has the line and the cause.
        TypeError: an argument has the wrong type.
        OSError: the file cannot be opened.

    Cost: one pass over the file and a sort of the edges, with memory in proportion to the edges.

    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (path := pathlib.Path(folder, "roads.csv")).write_text("from,to\\nLyon,Nice")
    ...     read(path).nodes
    ['Lyon', 'Nice']
    """
    engine = Engine.of(device)
    request = Request(
        directed, weight, source, target, duplicates, engine, [], bipartite, label, encoding
    )
    return wrap(read_file(Path(path).expanduser(), os.fspath(path), request), engine.pinned)


def read_file(file: Path | IO[bytes], name: str, request: Request) -> Adjacency:
    """Read a path or a stream, and put `name` before any error or warning."""
    with naming(name), opened(file, request.encoding) as source:
        # A source can be read twice, even a pipe's.
        def attempt(engine: Engine) -> tuple[Adjacency, list[str]]:
            asked = replace(request, engine=engine, notes=[*request.notes])
            return _read_source(source, asked), asked.notes

        graph, notes = request.engine.run(attempt)
    say_notes(name, notes)
    return graph


@contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name}{',' if isinstance(error, LineError) else ':'} {error}") from None


def _read_source(source: Source, request: Request) -> Adjacency:
    with closing(blocks(source)) as rest:
        kind, first = find_format(source, rest)
        if kind not in _WITH_ATTRIBUTES:
            request.refuse_label()
        if request.bipartite and kind in _MARKUP:
            raise ValueError(f"bipartite=True is for tables and matrices, and this is {kind}")
        if kind not in (EDGE_LIST, PARQUET):
            request.refuse_columns(kind, named_weights=kind in (_SAVED, *_WITH_ATTRIBUTES))
        if kind == EDGE_LIST:
            return read_edge_list(source, first, rest, request)
        if kind == "Matrix Market":
            return read_matrix_market(source, first, rest, request)
        if kind in ("GML", "JSON"):
            text = b"".join(block.data for block in blocks(source)).decode()
            return read_gml(text, request) if kind == "GML" else read_json(text, request)
    if kind == PARQUET:
        from trigraph.io.parquet import parse_parquet

        return build(parse_parquet(source, request, Fraction(0), Fraction(1)), request)
    if kind == _SAVED:
        weight = "weight" if request.weight in (None, True) else request.weight
        options: dict[str, Any] = {"directed": request.directed, "duplicates": request.duplicates}
        graph = convert(store.restore(source), Engine(), weight=weight, **options)
        if request.bipartite:
            sides(graph)  # This refuses a graph that was saved without any.
        return graph.to(request.engine.place(graph.csr.nnz))
    return read_npz(source, request) if kind == _NPZ else read_xml(kind, source, request)


def find_format(source: Source, rest: Iterator[Block]) -> tuple[str, Block]:
    """The format, and the first block of a text, which is taken from `rest`."""
    head = source.head()
    if binary := next((kind for kind, magic in _BINARY.items() if head.startswith(magic)), None):
        return binary, Block(b"", 1)
    first = first_block(rest)
    start = first.data.lstrip()[: 1 << 16].decode(errors="ignore")
    if BANNER.search(start):
        return "Matrix Market", first
    for kind, pattern in _MARKUP.items():
        if re.match(pattern, start, re.DOTALL):
            return kind, first
    for kind, pattern in _FOREIGN.items():
        if re.match(pattern, start):
            raise ValueError(f"this looks like {kind}, which is no format that can be read")
    if source.suffix == ".mtx":
        raise LineError(1, "the Matrix Market banner is missing; rename the file if it lists edges")
    return EDGE_LIST, first
