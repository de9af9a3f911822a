"""Writing a command's result. A file is replaced only once it is whole."""

from __future__ import annotations

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import IO

import pyarrow as pa

from trigraph.cli import graphs, tables
from trigraph.cli.destination import Destination
from trigraph.cli.options import FORMATS
from trigraph.cli.report import Report
from trigraph.cli.terminal import on_terminal, progress, say
from trigraph.graph import Graph
from trigraph.io.atomic import replacing


def write(result: Report | Graph, place: Destination) -> None:
    if isinstance(result, Graph) and place.format in FORMATS:
        result = graphs.edge_report(result, place.format, place.header)
    if place.path is None:
        assert isinstance(result, Report)
        sys.stdout.flush()
        _write_report(result, sys.stdout.buffer, place)
        sys.stdout.buffer.flush()
    else:
        with progress(f"writing {place.path}"), replacing(place.path) as draft:
            _write_file(result, draft, place)
    shown = place.path is None and place.format == "table" and place.header
    if on_terminal() and isinstance(result, Report) and not shown:
        for line in result.summary.splitlines():
            say(line)


def _write_file(result: Report | Graph, path: Path, place: Destination) -> None:
    if place.codec is not None:
        with tempfile.TemporaryDirectory(prefix=".trigraph-", dir=path.parent) as folder:
            _write_file(result, plain := Path(folder, "plain"), replace(place, codec=None))
            with plain.open("rb") as data, pa.CompressedOutputStream(str(path), place.codec) as out:
                shutil.copyfileobj(data, out)
    elif isinstance(result, Graph):
        graphs.write_graph(result, path, place.format)
    else:
        with path.open("wb") as out:
            _write_report(result, out, place)


def _write_report(report: Report, out: IO[bytes], place: Destination) -> None:
    """A pipe may end on the screen, so only raw labels go into it with their control characters."""
    kind, to_stdout = place.format, place.path is None
    exact = place.raw_labels and not (to_stdout and sys.stdout.isatty())
    if kind == "table":
        encoding = sys.stdout.encoding if to_stdout else "utf-8"
        tables.write_table(report, out, encoding, not exact, place.header)
    elif kind == "json":
        tables.write_json(report, out)
    elif kind == "parquet":
        tables.write_parquet(report, out)
    else:
        separator, escape = "," if kind == "csv" else "\t", to_stdout and not exact
        tables.write_csv(report, out, separator, escape, not place.raw_labels, place.header)
