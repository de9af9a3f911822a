"""The body of a text table, block by block on all threads.

Arrow parses a block that is regular. Any other goes line by line through `fields.scan`, which
forgives more and knows the line of each fault. Both give the same columns.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from trigraph.io.cells import Cells, Ids
from trigraph.io.fields import BLANKS, MARKS, PADDING, Dialect, Row, filled, scan, split
from trigraph.io.numbers import is_number
from trigraph.io.piles import Pile
from trigraph.io.request import LineError, quote
from trigraph.io.text import Block
from trigraph.kernels.threads import thread_count

_ODD_AMONG_BLANKS = [char.encode() for char in "{" + PADDING.strip(" \t")]
_PLAIN_COMMENT = re.compile(rb"\n[#%][ \t#%][^\r\n]*")
_COMMENT_STARTS = [(before + mark).encode() for before in "\r\n" + PADDING for mark in MARKS]


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    width: int
    columns: list[Cells]
    header: list[str] | None = None  # A repeat of it, as in joined files, is no edge.
    ragged: bool = False  # Lines may have further numbers, or lack columns that are not read.
    any_blanks: bool = False  # Tabs separate, but no field has a space, so spaces may too.


@dataclass
class Parsed:
    """The columns, and the first line of each kind that deserves a warning."""

    columns: list[Any]  # Arrays for a block, and piles for a file.
    rows: int = 0
    short: int | None = None
    tagged: int | None = None
    broken: int | None = None
    repeated: int | None = None


def parse(blocks: Iterable[Block], layout: Layout) -> Parsed:
    whole, done = Parsed([Pile() for _ in layout.columns]), 0
    for block, part in _parse_ahead(blocks, layout):
        whole.rows += part.rows
        done += len(block.data)
        if part.rows:
            expected = whole.rows * block.file_size * 5 // (4 * done)
            for pile, piece in zip(whole.columns, part.columns, strict=True):
                pile.add(piece, expected)
        whole.short = whole.short or part.short
        whole.tagged = whole.tagged or part.tagged
        whole.broken = whole.broken or part.broken
        whole.repeated = whole.repeated or part.repeated
    return whole


def _parse_ahead(blocks: Iterable[Block], layout: Layout) -> Iterator[tuple[Block, Parsed]]:
    threads = thread_count()
    pending: deque[Future[tuple[Block, Parsed]]] = deque()
    with ThreadPoolExecutor(threads, thread_name_prefix="trigraph-read") as pool:
        for block in blocks:
            pending.append(pool.submit(_parse_block, block, layout))
            if len(pending) > threads + 2:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _parse_block(block: Block, layout: Layout) -> tuple[Block, Parsed]:
    return block, at_once(block.data, layout) or line_by_line(block, layout)


def line_by_line(block: Block, layout: Layout) -> Parsed:
    values: list[list[Any]] = [[] for _ in layout.columns]
    parsed = Parsed([])
    header = layout.header and layout.header[: filled(layout.header)]
    readers = [
        (c.position, c.one, out.append) for c, out in zip(layout.columns, values, strict=True)
    ]
    for row in scan(block.data.decode(), layout.dialect, block.line):
        fields = row.fields
        if row.comment is not None:
            if row.comment[1:2].isalnum() and filled(fields) == layout.width:
                parsed.tagged = parsed.tagged or row.line
            continue
        if header and fields[0] == header[0] and fields[: filled(fields)] == header:
            parsed.repeated = parsed.repeated or row.line
            continue
        if len(fields) != layout.width:
            fields = _fit(row, layout)
            if len(fields) < layout.width and not layout.ragged:
                parsed.short = parsed.short or row.line
        try:
            for position, one, append in readers:
                append(value := one(fields[position]))
                if type(value) is str and ("\n" in value or "\r" in value):
                    parsed.broken = parsed.broken or row.line
        except ValueError as error:
            raise LineError(row.line, str(error)) from None
        parsed.rows += 1
    if parsed.rows:
        parsed.columns = [c.pack(out) for c, out in zip(layout.columns, values, strict=True)]
    return parsed


def _fit(row: Row, layout: Layout) -> list[str]:
    """The fields of a row that has more or fewer than it should."""
    fields, width = row.fields, layout.width
    surplus = [text for text in fields[width:] if text]
    if len(fields) > width and (not surplus or (layout.ragged and all(map(is_number, surplus)))):
        return fields
    if surplus and layout.dialect.separator == "\t" and layout.dialect.starts_comment(surplus[0]):
        return fields
    if layout.any_blanks and len(words := split(" ".join(fields), BLANKS)) == width:
        return words
    shown = quote(layout.dialect.separator.join(fields))
    if surplus:
        raise LineError(row.line, f"{shown} has {filled(fields)} fields, but {width} are expected")
    for column in layout.columns:
        if column.position >= len(fields):
            cause = f"{shown} is too short, with {len(fields)} of {width} fields: no {column.role}"
            raise LineError(row.line, cause)
    return fields


def at_once(data: bytes, layout: Layout) -> Parsed | None:
    """Parse a block with Arrow, or return None if anything about it is unusual."""
    separator, quoted = layout.dialect.separator, b'"' in data
    if _has_comments(data, layout.dialect):
        data = data if quoted else _PLAIN_COMMENT.sub(b"", b"\n" + data)
        if _has_comments(data, layout.dialect):
            return None
    if separator == BLANKS:
        squeezed = _single_spaces(data)
        if (quoted and squeezed != data) or any(
            odd[:1] in data and odd in data for odd in _ODD_AMONG_BLANKS
        ):
            return None
        data = squeezed
    first = re.search(rb"[^\r\n]+", data)
    if first is None or (quoted and not _quotes_are_plain(data, separator)):
        return None
    count = re.sub(rb'"[^"]*"', b"", first[0]).count(separator.encode()) + 1
    if count < layout.width:
        return None

    names = [str(position) for position in range(count)]
    surplus = names[layout.width :]
    for integers in _integer_types(data):
        types = {str(c.position): c.arrow_type(integers) for c in layout.columns}
        if integers is None:
            types = dict.fromkeys(types, pa.string())
        types |= dict.fromkeys(surplus, pa.string())
        try:
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(delimiter=separator, quote_char=quoted and '"'),
                csv.ConvertOptions(
                    column_types=types, include_columns=[*types], null_values=[], check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            continue
        if any(pc.max(pc.binary_length(table[name])).as_py() for name in surplus):
            return None
        columns = [_convert(table[str(c.position)], c, layout, quoted) for c in layout.columns]
        if any(column is None for column in columns):
            return None
        return Parsed(columns, len(table))
    return None


def _convert(chunks: pa.ChunkedArray, cells: Cells, layout: Layout, quoted: bool) -> Any:
    column = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    if not len(column):
        return None
    if pa.types.is_string(column.type):
        trimmed = pc.utf8_trim(column, PADDING)
        if quoted and not trimmed.equals(column):  # Padding inside quotes counts.
            return None
        column = trimmed
        name = (layout.header or [])[cells.position : cells.position + 1]
        if isinstance(cells, Ids) and name and pc.index(column, name[0]).as_py() >= 0:
            return None
    return cells.many(column)


def _has_comments(data: bytes, dialect: Dialect) -> bool:
    if b"#" not in data and b"%" not in data:
        return False
    if dialect.hashtags:
        return re.search(rb"%|#(?![0-9A-Za-z])|\d[ \t]+#", data) is not None
    return data.startswith((b"#", b"%")) or any(start in data for start in _COMMENT_STARTS)


def _single_spaces(data: bytes) -> bytes:
    """One space for each run of blanks, and none at either end of a line."""
    chars = np.frombuffer(data := data.replace(b"\t", b" "), np.uint8)
    for forward in (True, False):
        space = chars == 32
        edge = (chars == 10) | (chars == 13)
        if forward:
            space[1:] &= edge[:-1] | space[:-1]
        else:
            space[:-1] &= edge[1:]
        if space.any():
            chars = chars[~space]
    return data if len(chars) == len(data) else chars.tobytes()


def _quotes_are_plain(data: bytes, separator: str) -> bool:
    """Whether quotes only ever enclose whole fields, each within one line."""
    stops = rf"\x{ord(separator):02x}\r\n"
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{stops}]*)'
    text = pa.array([data], pa.large_binary())
    return pc.match_substring_regex(text, rf"^{cell}(?:[{stops}]{cell})*$")[0].as_py()


def _integer_types(data: bytes) -> Iterator[pa.DataType | None]:
    """The types to try for ids, and last None for text. Arrow would take 007 and 0x7 for 7."""
    chars = np.frombuffer(data, np.uint8)
    padded_quotes = b'"' in data and (b" " in data or b"\t" in data)
    if chars.max() <= ord("9") and not padded_quotes and not (b"-" in data and b"-0" in data):
        padded = (chars[:-1] == ord("0")) & (chars[1:] >= ord("0"))
        padded[1:] &= chars[:-2] < ord(".")
        if not padded.any():
            yield from (pa.int32(), pa.int64())
    yield None
