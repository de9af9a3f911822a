"""A report as a table, CSV, JSON or Parquet. Each label is spelt once, and Arrow joins the rows."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trigraph.cli.report import Column, Nodes, Report
from trigraph.cli.spelling import TEXT, joined, numbers, spelt, texts
from trigraph.cli.terminal import display_width, printable
from trigraph.errors import brief, warn
from trigraph.io.text import PADDING
from trigraph.labels import ObjectLabels

_BATCH = 1 << 16
_WIDEST = 80  # A longer label juts out of its column in a table, and pads no other row.
# A spreadsheet runs a cell that starts so, quoted or not, unless it is a plain number.
# Apostrophes before it count too, or a guarded "=x" would become the node "'=x".
_FORMULA = re.compile(r"'*+(?![-+]?[0-9]+(\.[0-9]+)?\Z)(\s*[-=+@]|[\t\r])")
_NEEDS_QUOTES = re.compile(rf'[,;|"#%\t\r\n]|^[{PADDING}]|[{PADDING}]\Z|\A\Z')


def _lines(parts: list[Any], count: int) -> Iterator[bytes]:
    """Join columns and fixed texts, row by row."""
    for start in range(0, count, _BATCH):
        rows = joined(*(x if isinstance(x, str) else _as_text(x[start:][:_BATCH]) for x in parts))
        whole = pa.LargeListArray.from_arrays(numbers(np.array([0, len(rows)])), rows)
        yield pc.binary_join(whole, texts([""])[0])[0].as_buffer().to_pybytes()


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return cells.dictionary.take(cells.indices)
    # Through float64, a float32 is written so that it reads back as the same number.
    return (cells.cast(pa.float64()) if cells.type == pa.float32() else cells).cast(TEXT)


def _between(columns: list[Any], separator: str) -> list[Any]:
    parts = [part for column in columns for part in (separator, column)]
    return [*parts[1:], "\n"]


def write_csv(
    report: Report, out: IO[bytes], separator: str, escape: bool, guard: bool, header: bool
) -> None:
    """`escape` is for control characters, and `guard` for what a spreadsheet would run."""
    changed: dict[str, str] = {}

    def spell(label: Any) -> str:
        text = printable(str(label), keep="\t\n") if escape else _encodable(label)
        if guard and isinstance(label, str) and _FORMULA.match(label):
            text = "'" + text
        if text != str(label):
            changed[str(label)] = text
        return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

    columns = [spelt(column, spell) for column in report.columns.values()]
    if changed:
        label, text = map(brief, next(iter(changed.items())))
        warn(
            f"changed the labels that a spreadsheet or a terminal could run, {len(changed):,} of "
            f"them, such as {label} to {text}; --raw-labels writes them to a file as they are"
        )
    if header:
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


def _finite(fact: Any) -> Any:
    """JSON has no infinity and no NaN, so null stands for them."""
    if isinstance(fact, dict):
        return {name: _finite(value) for name, value in fact.items()}
    if isinstance(fact, list):
        return list(map(_finite, fact))
    return None if isinstance(fact, float) and not math.isfinite(fact) else fact


def _json_cells(column: Column) -> pa.Array:
    cells = spelt(column, _json)
    if (
        isinstance(column, np.ndarray)
        and column.dtype.kind == "f"
        and not np.isfinite(column).all()
    ):
        return pc.if_else(pc.is_finite(cells), _as_text(cells), texts(["null"])[0])
    return cells


def write_json(report: Report, out: IO[bytes]) -> None:
    facts = [f"{_json(name)}: {_json(_finite(value))}" for name, value in report.facts.items()]
    if report.key is None:
        out.write(f"{{{', '.join(facts)}}}\n".encode())
        return
    parts: list[Any] = []
    for name, column in report.columns.items():
        parts += [(", " if parts else ",\n{") + f'"{name}": ', _json_cells(column)]
    out.write(f'{{"{report.key}": ['.encode())
    for index, lines in enumerate(_lines([*parts, "}"], len(report))):
        out.write(lines if index else lines[1:])
    out.write((", ".join(["\n]", *facts]) + "}\n").encode())


def write_parquet(report: Report, out: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    def typed(column: Column) -> pa.Array:
        if isinstance(column, Nodes) and isinstance(column.labels, ObjectLabels):
            labels = column.labels
            if all(type(label) is int and -(2**63) <= label < 2**63 for label in labels):
                return numbers(np.array(labels.tolist(), np.int64)[column.rows])
        cells = spelt(column, _encodable)
        return _as_text(cells) if pa.types.is_dictionary(cells.type) else cells

    columns = {name: typed(column) for name, column in report.columns.items()}
    pq.write_table(pa.table(columns, metadata={"trigraph": _json(_finite(report.facts))}), out)


def write_table(report: Report, out: IO[bytes], encoding: str, escape: bool, header: bool) -> None:
    """Without `header`, a report that has rows is only its rows."""

    def emit(text: str) -> None:
        out.write(text.encode(encoding, errors="backslashreplace"))

    if report.heading and (header or not report.key):
        emit(printable(report.heading, keep="\n") + "\n" * (2 if report.key else 1))
    if report.key:
        aligned = (_aligned(title, column, escape) for title, column in report.columns.items())
        titles, columns = zip(*aligned, strict=True)
        if header:
            emit("  ".join(titles) + "\n")
        for lines in _lines(_between(list(columns), "  "), len(report)):
            emit(lines.decode())
    if report.summary and header:
        emit(f"\n{report.summary}\n")


def _aligned(title: str, column: Column, escape: bool) -> tuple[str, pa.Array]:
    """Labels go to the left, and numbers to the right."""
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        values, rows = np.unique(column, return_inverse=True)
        style = "#.6g" if (values != np.floor(values)).any() else ".15g"
        cells = texts([f"{value:{style}}" for value in values.tolist()]).take(numbers(rows))
    else:
        cells = spelt(column, (lambda label: printable(str(label))) if escape else _encodable)
    if pa.types.is_dictionary(cells.type):
        width, padded = _padded(cells.dictionary, len(title))
        return title.ljust(width), pa.DictionaryArray.from_arrays(cells.indices, padded)
    cells = cells.cast(TEXT)
    width = max(len(title), pc.max(pc.binary_length(cells)).as_py() or 0)
    if isinstance(column, Nodes):
        return title.ljust(width), pc.ascii_rpad(cells, width)
    return title.rjust(width), pc.ascii_lpad(cells, width)


def _padded(words: pa.Array, least: int) -> tuple[int, pa.Array]:
    """The width of a column of text, and the words filled up to it with blanks."""
    sizes = np.from_dlpack(pc.binary_length(words)).copy()
    foreign = pc.indices_nonzero(pc.invert(pc.string_is_ascii(words)))
    sizes[foreign.to_pylist()] = list(map(display_width, words.take(foreign).to_pylist()))
    width = int(sizes[sizes <= _WIDEST].max(initial=least))
    return width, joined(words, pc.binary_repeat(texts([" "])[0], numbers((width - sizes).clip(0))))
