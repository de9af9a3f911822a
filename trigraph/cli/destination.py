"""Where a command's result goes and in what form, settled before any work is done."""

from __future__ import annotations

import glob
import sys
from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

from trigraph.io.atomic import check_writable

_TABLES = {".csv": "csv", ".tsv": "tsv", ".json": "json", ".parquet": "parquet", ".pq": "parquet"}
_GRAPHS = {
    **dict.fromkeys((".txt", ".edges", ".edgelist", ".el"), "tsv"),
    **{f".{name}": name for name in ("mtx", "npz", "graphml", "gml", "gexf")},
}
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_UNWRITABLE = (".xlsx", ".xls", ".zip", ".xz", ".tar", ".dot", ".net")


@dataclass(frozen=True)
class Destination:
    path: Path | None  # None is standard output.
    format: str
    codec: str | None = None
    raw_labels: bool = False
    header: bool = True


def choose(options: Namespace) -> Destination:
    """Also settles `options.top`, whose default depends on the format."""
    given = [name for name in (options.output, vars(options).get("destination")) if name]
    if len(given) > 1:
        raise ValueError(f"give one file to write, not both {given[0]!r} and {given[1]!r}")
    is_graph = options.command in ("convert", "normalize")
    if not given or given == ["-"]:
        place = Destination(
            None, options.format or ("csv" if options.command == "convert" else "table")
        )
        if place.format == "parquet" and sys.stdout.isatty():
            raise ValueError("Parquet is not for a terminal; pass --output FILE")
    else:
        path = _writable(given[0], options.graph)
        codec = _CODECS.get(path.suffix.lower())
        suffix = (path.with_suffix("") if codec else path).suffix.lower()
        if suffix in _UNWRITABLE:
            raise ValueError(f"{suffix} files cannot be written; try .csv, .json or .parquet")
        other = _GRAPHS.get(suffix, "saved") if is_graph else "table"
        place = Destination(path, options.format or _TABLES.get(suffix, other), codec)
    if vars(options).get("plot"):
        _writable(options.plot, options.graph)
    if vars(options).get("top", 0) is None and place.format == "table":
        options.top = options.top_in_a_table
    return replace(place, raw_labels=options.raw_labels, header=options.header)


def _writable(name: str, graph: str) -> Path:
    path = Path(name).expanduser()
    if path.is_dir():
        raise ValueError(f"{name} is a folder; name a file to write")
    if not path.parent.is_dir():
        raise ValueError(f"{name} cannot be written: there is no folder {path.parent}")
    inputs = [graph] if Path(graph).exists() else glob.glob(graph, recursive=True)
    if path.is_file() and any(Path(each).is_file() and path.samefile(each) for each in inputs):
        raise ValueError(f"{name} is the input; write to another file")
    check_writable(path)
    return path
