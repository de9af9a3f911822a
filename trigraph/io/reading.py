"""From a file to a graph: the format is told from the content."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from trigraph.adjacency import Adjacency
from trigraph.checks import check_flag
from trigraph.convert.assemble import check_duplicates
from trigraph.convert.inputs import convert
from trigraph.engine import Engine, graph_call
from trigraph.errors import warn
from trigraph.graph import Graph, wrap
from trigraph.io import store
from trigraph.io.edge_list import read_edge_list
from trigraph.io.matrices import BANNER, read_matrix_market, read_npz
from trigraph.io.request import LineError, Request
from trigraph.io.sources import Source, is_zip, opened
from trigraph.io.text import Block, blocks, first_block
from trigraph.kernels.devices import DeviceLike

_XML_PROLOG = r"\s*(?:(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*(?:\[.*?\])?\s*>)\s*)*+"
_GML_PAIR = r'[A-Za-z]\w*\s+(?:"[^"]*"|[-+\d]\S*)|(?i:Creator|Version)\s+\S+'
_MARKUP = {
    "GraphML": _XML_PROLOG + r"<(?:[\w.-]+:)?graphml\b",
    "GEXF": _XML_PROLOG + r"<(?:[\w.-]+:)?gexf\b",
    "GML": rf"\s*(?:(?:#[^\r\n]*|{_GML_PAIR})\s*)*+graph\s*\[",
    "JSON": r'\s*\{\s*(?:"directed"\s*:\s*\w+\s*,\s*)?"edges"\s*:',
}
# These would pass for strange edge lists.
_FOREIGN = {
    "a web page or XML of an unknown kind": r"(?i)\s*<(?:\?xml|!doctype|html)\b",
    "JSON": r'\s*(?:\{\s*"[^"]*"\s*:|\[\s*[\[{])',
    "a Pajek file": r"(?i)\s*(?:%[^\r\n]*\s*)*+\*(?:vertices|network)\b",
    "a Graphviz file": r'\s*(?:strict\s+)?(?:di)?graph\b[\w" ]*\s*\{(?![\'}])',
    "a DIMACS file": r"(?:c\b[^\r\n]*\s*)*+p (?:sp|edge|max|col) \d+ \d+",
    "a list of Python tuples": r"\s*\[?\((?:-?\d+|'[^']*'), ",
    "a Git LFS pointer": r"version https://git-lfs",
}

PARQUET_MAGIC = b"PAR1\x15"
EDGE_LIST = "an edge list"


@graph_call
def read(
    path: str | os.PathLike[str],
    *,
    directed: bool | None = None,
    weight: str | int | bool | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    duplicates: str | None = None,
    label: str | None = None,
    encoding: str | None = None,
    device: DeviceLike = None,
) -> Graph:
    """Read a graph from a file, which may be compressed.

    The formats are edge lists (SNAP, KONECT, Network Repository, CSV and TSV), Matrix Market,
    Parquet, SciPy's `.npz`, GraphML, GML, GEXF, and what `Graph.save` writes. Whatever had to be
    assumed is said in one warning.

    Args:
        path: the file.
        directed: None follows the file's format, and is directed if that does not say.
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

    Raises:
        ValueError: the file is broken or ambiguous. The message has the line and the cause.
    """
    request = request_of(directed, weight, source, target, duplicates, Engine.of(device))
    request = replace(request, label=label, encoding=encoding)
    return wrap(read_file(Path(path).expanduser(), os.fspath(path), request), request.engine.pinned)


def request_of(
    directed: Any, weight: Any, source: Any, target: Any, duplicates: Any, engine: Engine
) -> Request:
    """The arguments of `read`, checked."""
    check_flag("directed", directed, optional=True)
    check_duplicates(duplicates)
    return Request(
        None if directed is None else bool(directed),
        weight if isinstance(weight, bool) else _column("weight", weight),
        _column("source", source),
        _column("target", target),
        duplicates,
        engine,
    )


def _column(name: str, value: Any) -> str | int | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a column's name or position, not {value!r}")
    return operator.index(value)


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


def say_notes(name: str, notes: list[str]) -> None:
    if notes:
        warn(f"{name}: {'. Also: '.join(notes)}")


def _read_source(source: Source, request: Request) -> Adjacency:
    head = source.head()
    if head.startswith((store.MAGIC, PARQUET_MAGIC)) or is_zip(head):
        request.refuse_label()
    if head.startswith(store.MAGIC):
        request.refuse_columns("a saved graph", named_weights=True)
        weight = "weight" if request.weight in (None, True) else request.weight
        options: dict[str, Any] = {"directed": request.directed, "duplicates": request.duplicates}
        graph = convert(store.restore(source), Engine(), weight=weight, **options)
        return graph.to(request.engine.place(graph.csr.nnz))
    if head.startswith(PARQUET_MAGIC):
        from trigraph.io.parquet import read_parquet

        return read_parquet(source, request)
    if is_zip(head):
        return read_npz(source, request)
    with closing(blocks(source)) as rest:
        return _read_text(source, first_block(rest), rest, request)


def _read_text(source: Source, first: Block, rest: Iterator[Block], request: Request) -> Adjacency:
    kind = text_format(source, first)
    if kind in _MARKUP:
        from trigraph.io.markup import read_markup

        return read_markup(kind, source, request)
    request.refuse_label()
    reader = read_edge_list if kind == EDGE_LIST else read_matrix_market
    return reader(source, first, rest, request)


def text_format(source: Source, first: Block) -> str:
    start = first.data.lstrip()[: 1 << 16].decode(errors="ignore")
    if BANNER.search(start):
        return "Matrix Market"
    for kind, pattern in _MARKUP.items():
        if re.match(pattern, start, re.DOTALL):
            return kind
    for kind, pattern in _FOREIGN.items():
        if re.match(pattern, start):
            raise ValueError(f"this looks like {kind}, which is no format that can be read")
    if source.suffix == ".mtx":
        raise LineError(1, "the Matrix Market banner is missing; rename the file if it lists edges")
    return EDGE_LIST
