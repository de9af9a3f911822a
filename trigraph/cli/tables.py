"""A report as a table, CSV, JSON or Parquet. Each label is spelt once, and Arrow joins the rows."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trigraph.cli.report import Nodes, Report
from trigraph.cli.terminal import display_width, printable
from trigraph.convert.cells import to_arrow
from trigraph.errors import brief, warn
from trigraph.io.text import PADDING
from trigraph.labels import ObjectLabels

_BATCH = 1 << 16
_WIDEST = 80  # A longer label juts out of its column in a table, and pads no other row.
_TEXT = pa.large_string()
# A spreadsheet runs a cell that starts so, quoted or not, unless it is a plain number.
# Apostrophes before it count too, or a guarded "=x" would become the node "'=x".
_FORMULA = re.compile(r"'*+(?![-+]?[0-9]+(\.[0-9]+)?\Z)(\s*[-=+@]|[\t\r])")
_NEEDS_QUOTES = re.compile(rf'[,;|"#%\t\r\n]|^[{PADDING}]|[{PADDING}]\Z|\A\Z')

Column = Nodes | np.ndarray


_texts = partial(to_arrow, large=True)


def _numbers(values: np.ndarray) -> pa.Array:
    """`pa.array` and `pa.scalar` import pandas, which takes as long as a small job does."""
    if values.dtype.kind not in "iuf":
        return pa.array(values)
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _spelt(column: Column, spell: Callable[[Any], str]) -> pa.Array:
    """Numbers stay as they are. Labels and text become a dictionary array of their spellings."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind != "U":
            return _numbers(column)
        words, rows = np.unique(column, return_inverse=True)
        column = Nodes(ObjectLabels(words.tolist()), rows)
    if not isinstance(column.labels, ObjectLabels):
        return _numbers(column.labels.to_array()[column.rows])
    used = np.zeros(len(column.labels), bool)
    used[column.rows] = True
    spellings = _texts(list(map(spell, column.labels.take(np.flatnonzero(used)))))
    return pa.DictionaryArray.from_arrays(_numbers((np.cumsum(used) - 1)[column.rows]), spellings)


def _lines(parts: list[Any], count: int) -> Iterator[bytes]:
    """Join columns and fixed texts, row by row."""
    nothing = _texts([""])[0]
    for start in range(0, count, _BATCH):
        cells = [
            _texts([part])[0] if isinstance(part, str) else _as_text(part[start:][:_BATCH])
            for part in parts
        ]
        rows = pc.binary_join_element_wise(*cells, nothing)
        whole = pa.LargeListArray.from_arrays(_numbers(np.array([0, len(rows)])), rows)
        yield pc.binary_join(whole, nothing)[0].as_buffer().to_pybytes()


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return cells.dictionary.take(cells.indices)
    # Through float64, a float32 is written so that it reads back as the same number.
    return (cells.cast(pa.float64()) if cells.type == pa.float32() else cells).cast(_TEXT)


def _between(columns: list[Any], separator: str) -> list[Any]:
    parts = [part for column in columns for part in (separator, column)]
    return [*parts[1:], "\n"]


def write_csv(report: Report, out: IO[bytes], separator: str, escape: bool, guard: bool) -> None:
    """`escape` is for control characters, and `guard` for what a spreadsheet would run."""
    changed: dict[str, str] = {}

    def spell(label: Any) -> str:
        text = printable(str(label), keep="\t\n") if escape else _encodable(label)
        if guard and isinstance(label, str) and _FORMULA.match(label):
            text = "'" + text
        if text != str(label):
            changed[str(label)] = text
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    columns = [_spelt(column, spell) for column in report.columns.values()]
    if changed:
        label, text = map(brief, next(iter(changed.items())))
        warn(
            f"changed the labels that a spreadsheet or a terminal could run, {len(changed):,} of "
            f"them, such as {label} to {text}; --raw-labels writes them to a file as they are"
        )
    out.write(f"{separator.join(report.columns)}\n".encode())
    out.writelines(_lines(_between(columns, separator), len(report)))


def _encodable(label: Any) -> str:
    return str(label).encode(errors="backslashreplace").decode()


def _json(value: Any) -> str:
    """In ASCII, so that it is safe on a terminal. What JSON lacks is written as text."""
    try:
        text = json.dumps(value, allow_nan=False, default=_plain)
    except ValueError:
        text = json.dumps(str(value))
    return text.replace("\x7f", r"\u007f")


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)


def write_json(report: Report, out: IO[bytes]) -> None:
    facts = [f"{_json(name)}: {_json(value)}" for name, value in report.facts.items()]
    if report.key is None:
        out.write(f"{{{', '.join(facts)}}}\n".encode())
        return
    parts: list[Any] = []
    for name, column in report.columns.items():
        parts += [(", " if parts else ",\n{") + f'"{name}": ', _spelt(column, _json)]
    out.write(f'{{"{report.key}": ['.encode())
    for index, lines in enumerate(_lines([*parts, "}"], len(report))):
        out.write(lines if index else lines[1:])
    out.write((", ".join(["\n]", *facts]) + "}\n").encode())


def write_parquet(report: Report, out: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    def typed(column: Column) -> pa.Array:
        if isinstance(column, Nodes) and isinstance(column.labels, ObjectLabels):
            labels = column.labels.tolist()
            if all(type(label) is int and -(2**63) <= label < 2**63 for label in labels):
                return pa.array(np.array(labels, np.int64)[column.rows])
        cells = _spelt(column, _encodable)
        return _as_text(cells) if pa.types.is_dictionary(cells.type) else cells

    columns = {name: typed(column) for name, column in report.columns.items()}
    pq.write_table(pa.table(columns, metadata={"trigraph": _json(report.facts)}), out)


def write_table(report: Report, out: IO[bytes], encoding: str, escape: bool) -> None:
    def emit(text: str) -> None:
        out.write(text.encode(encoding, errors="backslashreplace"))

    if report.heading:
        emit(printable(report.heading, keep="\n") + "\n" * (2 if report.key else 1))
    if report.key:
        aligned = (_aligned(title, column, escape) for title, column in report.columns.items())
        titles, columns = zip(*aligned, strict=True)
        emit("  ".join(titles) + "\n")
        for lines in _lines(_between(list(columns), "  "), len(report)):
            emit(lines.decode())
    if report.summary:
        emit(f"\n{report.summary}\n")


def _aligned(title: str, column: Column, escape: bool) -> tuple[str, pa.Array]:
    """Labels go to the left, and numbers to the right."""
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        values, rows = np.unique(column, return_inverse=True)
        style = "#.6g" if (values % 1).any() else ".15g"
        texts = _texts([f"{value:{style}}" for value in values.tolist()])
        cells = texts.take(_numbers(rows))
    else:
        cells = _spelt(column, (lambda label: printable(str(label))) if escape else _encodable)
    if pa.types.is_dictionary(cells.type):
        words = cells.dictionary.to_pylist()
        width = max([len(title), *(size for size in map(display_width, words) if size <= _WIDEST)])
        padded = _texts([word + " " * (width - display_width(word)) for word in words])
        return title.ljust(width), pa.DictionaryArray.from_arrays(cells.indices, padded)
    cells = cells.cast(_TEXT)
    width = max(len(title), pc.max(pc.binary_length(cells)).as_py() or 0)
    if isinstance(column, Nodes):
        return title.ljust(width), pc.ascii_rpad(cells, width)
    return title.rjust(width), pc.ascii_lpad(cells, width)
