"""The body of a text table, block by block on all threads.

Arrow splits a regular block into columns. Any other block is first cleaned line by line, which
forgives more and knows the line of each fault. The same functions then convert the columns.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from trigraph.convert.cells import CellError, is_number, to_arrow
from trigraph.errors import brief
from trigraph.io.request import LineError
from trigraph.io.text import BLANKS, PADDING, Block, Dialect, Row, filled, line_ends, scan, split
from trigraph.kernels.threads import thread_count

_PIECE = 1 << 18  # Arrays of a whole block's size would each be fetched anew from the system.
_ODD_BLANKS = [char.encode() for char in PADDING.strip(" \t")]
_PLAIN_COMMENT = re.compile(rb"\n[#%][ \t#%][^\r\n]*")
_COMMENT_STARTS = [(before + mark).encode() for before in "\r\n" + PADDING for mark in "#%"]
_WORD_COMMENT = re.compile(rf"(?<![^\r\n])[{PADDING}]*+([#%][^\W_][^\r\n]*)")


class Column(NamedTuple):
    position: int
    role: str
    convert: Callable[[pa.Array], Any]
    type: pa.DataType | None = None  # What Arrow parses among plain numbers, if not integers.


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    width: int
    columns: list[Column]
    header: list[str] | None = None  # A repeat of it, as in joined files, is no edge.
    # If set, lines may lack columns that are not read, or have further fields that pass this test.
    ragged: Callable[[str], bool] | None = None
    any_blanks: bool = False  # Tabs separate, but no field has a space, so spaces may too.


@dataclass
class Parsed:
    columns: list[Any]  # NumPy arrays, or Arrow text.
    rows: int = 0
    # The first line of each kind that may deserve a warning: "short", "comment", "header" and
    # "multiline".
    irregular: dict[str, int] = field(default_factory=dict)


def as_text(ids: Any) -> Any:
    """Integers become the text that they were read from."""
    if isinstance(ids, np.ndarray):
        kind = pa.from_numpy_dtype(ids.dtype)
        ids = pa.Array.from_buffers(kind, len(ids), [None, pa.py_buffer(ids)])
    return ids.cast(pa.large_string())


def parse(blocks: Iterable[Block], layout: Layout) -> Parsed:
    whole = _joined(_parse_ahead(blocks, layout), len(layout.columns))
    pa.default_memory_pool().release_unused()  # NumPy cannot use what the blocks' columns held.
    return whole


def _parse_ahead(blocks: Iterable[Block], layout: Layout) -> list[Parsed]:
    threads, futures = thread_count(), []
    with ThreadPoolExecutor(threads, thread_name_prefix="trigraph-read") as pool:
        for block in blocks:
            futures.append(pool.submit(_parse_block, block, layout))
            if len(futures) > threads + 2:  # Read only so far ahead, and stop at the first fault.
                futures[-threads - 3].result()
        return [future.result() for future in futures]


def _joined(parts: list[Parsed], width: int) -> Parsed:
    irregular = {kind: line for part in parts[::-1] for kind, line in part.irregular.items()}
    columns = []
    for i in range(width):
        pieces = [part.columns[i] for part in parts if part.rows] or [np.empty(0, np.int32)]
        is_text = not all(isinstance(piece, np.ndarray) for piece in pieces)
        columns.append(pa.chunked_array(map(as_text, pieces)) if is_text else np.concat(pieces))
    return Parsed(columns, len(columns[0]), irregular)


def _parse_block(block: Block, layout: Layout) -> Parsed:
    def convert(cells: list[pa.Array]) -> list[Any]:
        return [column.convert(each) for column, each in zip(layout.columns, cells, strict=True)]

    with suppress(CellError):  # Only cleaning can tell the line.
        if cells := _split_regular(block.data, layout):
            return Parsed(convert(cells), len(cells[0]))
    cells, lines, irregular = _clean(block, layout)
    try:
        return Parsed(convert(cells) if lines else [], len(lines), irregular)
    except CellError as error:
        raise LineError(lines[error.row], str(error)) from None


def _clean(block: Block, layout: Layout) -> tuple[list[pa.Array], list[int], dict[str, int]]:
    """The columns as text, the line of each row, and the first irregular line of each kind."""
    text, lines, irregular = block.data.decode(), [], dict[str, int]()
    columns: list[tuple[int, list[str]]] = [(column.position, []) for column in layout.columns]
    header = layout.header and layout.header[: filled(layout.header)]
    for row in scan(text, layout.dialect, block.line):
        fields = row.fields
        if header and fields[0] == header[0] and fields[: filled(fields)] == header:
            irregular.setdefault("header", row.line)
            continue
        if len(fields) != layout.width:
            fields = _fit(row, layout)
            if len(fields) < layout.width and not layout.ragged:
                irregular.setdefault("short", row.line)
        for position, cells in columns:
            cells.append(fields[position])
        lines.append(row.line)
    for _, cells in columns[:2] if '"' in text else ():
        if spanning := [i for i, cell in enumerate(cells) if "\n" in cell or "\r" in cell]:
            irregular.setdefault("multiline", lines[spanning[0]])
    for match in _WORD_COMMENT.finditer(text) if "#" in text or "%" in text else ():
        fields = split(match[1], layout.dialect.separator)
        if filled(fields) == layout.width and re.match(layout.dialect.comment, match[1]):
            irregular["comment"] = block.line + line_ends(text, 0, match.start())
            break
    return [to_arrow(cells) for _, cells in columns], lines, irregular


def _fit(row: Row, layout: Layout) -> list[str]:
    """The fields of a row that has more or fewer than it should."""
    fields, width, separator = row.fields, layout.width, layout.dialect.separator
    surplus = [text for text in fields[width:] if text]
    if len(fields) > width and all(map(layout.ragged or operator.not_, surplus)):
        return fields
    if surplus and separator == "\t" and re.match(layout.dialect.comment, surplus[0]):
        return fields
    if layout.any_blanks and len(words := split(" ".join(fields), BLANKS)) == width:
        return words
    shown = brief(separator.join(fields))
    if surplus:
        has_words = separator == BLANKS and not all(map(is_number, fields))
        hint = "; a name with blanks needs quotes around it" if has_words else ""
        cause = f"{shown} has {filled(fields)} fields, but {width} are expected{hint}"
        raise LineError(row.line, cause)
    for column in layout.columns:
        if column.position >= len(fields):
            cause = f"{shown} is too short, with {len(fields)} of {width} fields: no {column.role}"
            raise LineError(row.line, cause)
    return fields


def _split_regular(data: bytes, layout: Layout) -> list[pa.Array] | None:
    """The columns of a block, or None if anything about it is unusual."""
    separator, quoted, header = layout.dialect.separator, b'"' in data, layout.header
    if _has_comments(data, layout.dialect):
        data = data if quoted else _PLAIN_COMMENT.sub(b"", b"\n" + data)
        if _has_comments(data, layout.dialect):
            return None
    if separator == BLANKS:
        data, unsqueezed = _single_spaces(data), data
        if (quoted and data != unsqueezed) or any(b[:1] in data and b in data for b in _ODD_BLANKS):
            return None
    first = re.search(rb"[^\r\n]+", data)
    if first is None or (quoted and not _quotes_are_plain(data, separator)):
        return None
    if header and not header[0] and f"\n{separator.join(header)}".encode() in b"\n" + data:
        return None  # pandas' ",0,1" would pass for an edge.
    count = re.sub(rb'"[^"]*"', b"", first[0]).count(separator.encode()) + 1
    names = [str(position) for position in range(max(count, layout.width))]
    surplus = names[layout.width :]  # These must be empty. Looking for that slows Arrow by a third.
    options = {"null_values": [""] if surplus else [], "check_utf8": False}
    for integers in _integer_types(data):
        types = {str(c.position): c.type or integers for c in layout.columns}
        types = types if integers else dict.fromkeys(types, pa.string())
        types |= dict.fromkeys(surplus, pa.null())
        with suppress(pa.ArrowInvalid):
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(delimiter=separator, quote_char=quoted and '"'),
                csv.ConvertOptions(column_types=types, include_columns=[*types], **options),
            )
            cells = [_trimmed(table[str(c.position)], c, layout, quoted) for c in layout.columns]
            return None if any(each is None for each in cells) else cells
    return None


def _trimmed(chunks: pa.ChunkedArray, column: Column, layout: Layout, quoted: bool) -> Any:
    """None if a cell is empty, has padding that its quotes may protect, or repeats the header."""
    if chunks.null_count or not len(chunks):
        return None
    cells = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    if not pa.types.is_string(cells.type):
        return cells
    import pyarrow.compute as pc

    trimmed = pc.utf8_trim(cells, PADDING)
    name = to_arrow((layout.header or [])[column.position : column.position + 1])
    is_odd = (quoted and not trimmed.equals(cells)) or pc.is_in(trimmed, name).true_count
    return None if is_odd else trimmed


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
    import pyarrow.compute as pc

    stops = rf"\x{ord(separator):02x}\r\n"
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{stops}]*)'
    text = to_arrow([data.decode()])
    return pc.match_substring_regex(text, rf"^{cell}(?:[{stops}]{cell})*$")[0].as_py()


def _integer_types(data: bytes) -> Iterator[pa.DataType | None]:
    """The types to try for ids, and last None for text. Arrow would take 007 and 0x7 for 7."""
    chars = np.frombuffer(data, np.uint8)
    padded_quotes = b'"' in data and (b" " in data or b"\t" in data)
    if chars.max() <= ord("9") and not padded_quotes and not (b"-" in data and b"-0" in data):
        pieces = (chars[start : start + _PIECE + 2] for start in range(0, len(chars), _PIECE))
        zeros = ((c[:-2] < ord(".")) & (c[1:-1] == ord("0")) & (c[2:] >= ord("0")) for c in pieces)
        if not re.match(rb"0[0-9]", data) and not any(map(np.any, zeros)):
            yield from (pa.int32(), pa.int64())
    yield None
