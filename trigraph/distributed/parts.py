"""One part of a file of edges, for processes that share the reading."""

from __future__ import annotations

import io
from collections.abc import Generator
from contextlib import closing
from fractions import Fraction
from functools import partial
from itertools import islice
from pathlib import Path

from trigraph.convert.edge_table import Edges
from trigraph.io import table, text
from trigraph.io.edge_list import parse_edge_list
from trigraph.io.reading import EDGE_LIST, PARQUET, find_format
from trigraph.io.request import LineError, Request
from trigraph.io.sources import Source, opened
from trigraph.io.text import Block, blocks, count_lines, to_blocks


def read_part(path: Path, start: Fraction, end: Fraction, request: Request) -> Edges:
    """The edges between two shares of a file's length. Parts that meet hold each edge once."""
    with opened(path, request.encoding) as source:
        with closing(blocks(source)) as rest:
            kind, first = find_format(source, rest)
        if kind == PARQUET:
            from trigraph.io.parquet import parse_parquet

            return parse_parquet(source, request, start, end)
        if kind != EDGE_LIST:
            raise ValueError(
                f"this is {kind}, and only edge lists and Parquet can be read in parts; make one "
                "with `trigraph convert`"
            )
        if b"\0" in source.head():
            raise ValueError("UTF-16 and UTF-32 cannot be read in parts; save the file as UTF-8")
        newline = b"\n" if b"\n" in first.data else b"\r"
        return parse_edge_list(source, first, request, partial(_parse, source, newline, start, end))


def _parse(
    source: Source, newline: bytes, start: Fraction, end: Fraction, top: Block, layout: table.Layout
) -> table.Parsed:
    body = _offset(source, top.line)  # Decoding changes a header's length, but not its lines.
    # Measuring a compressed file takes a pass, which one that is read whole can do without.
    size = 2**62 if (start, end) == (0, 1) and source.path is None else _size(source) - body
    low, high = body + int(start * size), body + int(end * size)

    def lines_before() -> int:
        if start == 0:
            return top.line - 1
        earlier = to_blocks(_lines(source, 0, low, newline, exact=True), "latin-1")
        return sum(count_lines(block.data) for block in earlier)

    try:
        with closing(_lines(source, low, high, newline, exact=start == 0)) as pieces:
            parsed = table.parse(to_blocks(pieces, source.encoding), layout)
    except LineError as error:
        cut = end < 1 and "never closed" in error.cause
        hint = "; in a file that is read in parts, a field may not span lines" if cut else ""
        raise LineError(lines_before() + error.line, error.cause + hint) from None
    if "short" in parsed.irregular:
        parsed.irregular["short"] += lines_before()
    return parsed


def _offset(source: Source, line: int) -> int:
    """Where a line begins, in bytes."""
    with source.open() as stream, io.TextIOWrapper(stream, "latin-1", newline="") as lines:
        return sum(map(len, islice(lines, line - 1)))


def _size(source: Source) -> int:
    if source.path is not None:
        return source.path.stat().st_size
    with source.open() as stream:
        return sum(map(len, iter(partial(stream.read, text.BLOCK_SIZE), b"")))


def _lines(
    source: Source, start: int, end: int, newline: bytes, exact: bool
) -> Generator[bytes, None, None]:
    """The bytes after the first `newline` from `start` on, up to the first from `end` on.

    So ranges that meet hold every line once. If `exact`, a line begins at `start` and is included.
    """
    with source.open() as stream:
        if source.path is not None:
            stream.seek(start)
        else:
            for skipped in range(0, start, text.BLOCK_SIZE):
                stream.read(min(start - skipped, text.BLOCK_SIZE))
        while piece := stream.read(text.BLOCK_SIZE):
            first = 0 if exact else piece.find(newline) + 1
            last = piece.find(newline, max(end - start, 0)) + 1
            if (exact := exact or first > 0) and (lines := piece[first : last or None]):
                yield lines
            if last:
                return
            start += len(piece)
