"""Matrix Market files, whose entries are parsed as a table, and SciPy's `.npz`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from trigraph.adjacency import Adjacency
from trigraph.convert.assemble import assemble
from trigraph.convert.direction import redirect, undirect_matrix
from trigraph.convert.inputs import convert
from trigraph.io import cells, table
from trigraph.io.request import LineError, Request, check_claimed_nodes, quote
from trigraph.io.sources import Source
from trigraph.io.table import Column
from trigraph.io.text import (
    BLANKS,
    Block,
    Dialect,
    Row,
    after,
    blocks,
    first_block,
    line_ends,
    scan,
)
from trigraph.kernels.arrays import to_device
from trigraph.labels import RangeLabels

# Network Repository writes the banner with one "%".
BANNER = re.compile(r"^[ \t]*%+[ \t]*MatrixMarket\b([^\r\n]*)", re.IGNORECASE | re.MULTILINE)
_KIND = re.compile(
    r"\s+matrix\s+(coordinate|array)\s+(real|double|integer|unsigned-integer|complex|pattern)"
    r"\s+(general|symmetric|skew-symmetric|hermitian)\s*"
)
_VALUE_FIELDS = {"pattern": 0, "complex": 2}

_COMMENTED_SIZE = re.compile(r"%[ \t]*+(\d+)[ \t]+(\1)[ \t]+(\d+)\s*+\Z")


def read_npz(source: Source, request: Request) -> Adjacency:
    import scipy.sparse

    request.refuse_columns("a sparse matrix")
    with source.seekable() as stream:
        try:
            with np.load(stream, allow_pickle=False) as arrays:
                if not {"format", "shape"} <= set(arrays):
                    raise ValueError("these arrays were not written by scipy.sparse.save_npz")
                check_claimed_nodes(int(arrays["shape"].max()))
            stream.seek(0)
            matrix = scipy.sparse.load_npz(stream)
        except ValueError:
            raise
        except Exception as error:  # Neither library checks the arrays, so damage raises anything.
            raise ValueError(f"the matrix is damaged or too large ({error})") from None
    weight = None if request.weight is False else "weight"
    options: dict[str, Any] = {"directed": request.directed, "duplicates": request.duplicates}
    return convert(matrix, request.engine, weight=weight, borrow=True, **options)


def read_matrix_market(
    source: Source, first: Block, rest: Iterator[Block], request: Request
) -> Adjacency:
    """Network Repository may put the size in the last comment, above an entry that looks alike."""
    request.refuse_columns("a Matrix Market file")
    text = first.data.decode()
    row = next(scan(text, Dialect(BLANKS), first.line), None)
    comments = text[: row.start] if row else text
    commented = _COMMENTED_SIZE.search(comments)
    try:
        return _read_entries(first, text, row, rest, request)
    except LineError:
        if commented is None or (row and row.fields == list(commented.groups())):
            raise
    line = first.line + line_ends(text, 0, commented.start())
    row = Row(line, list(commented.groups()), commented.start(), len(comments))
    with closing(blocks(source)) as rest:
        return _read_entries(first_block(rest), text, row, rest, request)


def _read_entries(
    first: Block, text: str, sizes: Row | None, rest: Iterator[Block], request: Request
) -> Adjacency:
    banner = next(BANNER.finditer(text))
    kind = _KIND.fullmatch(banner[1].lower())
    if kind is None or kind.group(1, 2) == ("array", "pattern"):
        line = first.line + line_ends(text, 0, banner.start())
        raise LineError(line, f"{quote(banner[1].strip())} is no known kind of matrix")
    dense, field, symmetry = kind[1] == "array", kind[2], kind[3]
    if field == "complex" and (dense or request.weight is not False):
        hint = "" if dense else "; pass weight=False to read the pattern"
        raise ValueError(f"the entries are complex numbers, which cannot be weights{hint}")

    if sizes is None:
        raise LineError(
            first.line + line_ends(text, 0, len(text)),
            "the file ends before the line with the matrix's size",
        )
    n, promised = _size(sizes, dense, symmetry)
    roles = () if dense else ("row", "column")
    columns = [Column(i, role, partial(cells.indices, role, n)) for i, role in enumerate(roles)]
    width = len(columns) + _VALUE_FIELDS.get(field, 1)
    if has_values := dense or (field != "pattern" and request.weight is not False):
        to_values = partial(cells.weights, "value", None)
        columns.append(Column(width - 1, "value", to_values, pa.float64()))
    ragged = cells.is_number if request.weight is False else None
    layout = table.Layout(Dialect(BLANKS), width, columns, ragged=ragged)
    parsed = table.parse(chain([after(first, text, sizes.end)], rest), layout)
    if parsed.rows != promised:
        cause = f"the header promises {promised:,} entries, but the file has {parsed.rows:,}"
        raise LineError(sizes.line, cause)

    values = parsed.columns[-1].astype(np.float64, copy=False) if has_values else None
    if dense:
        assert values is not None
        rows, cols = (part[values != 0] for part in _dense_positions(n, symmetry))
        values = None if request.weight is False else values[values != 0]
    else:
        rows, cols = parsed.columns[:2]
    return _graph(n, rows, cols, values, symmetry, request)


def _size(row: Row, dense: bool, symmetry: str) -> tuple[int, int]:
    """The number of nodes, and of the entries that follow."""
    wanted = "rows and columns" if dense else "rows, columns and entries"
    if len(row.fields) != 3 - dense or not all(re.fullmatch("[0-9]{1,30}", f) for f in row.fields):
        raise LineError(row.line, f"{quote(' '.join(row.fields))} is not the number of {wanted}")
    n, columns, *entries = map(int, row.fields)
    if n != columns:
        raise LineError(row.line, f"an adjacency matrix must be square, not {n} x {columns}")
    check_claimed_nodes(n, row.line)
    triangle = n * (n - 1 if symmetry == "skew-symmetric" else n + 1) // 2
    return n, entries[0] if entries else n * n if symmetry == "general" else triangle


def _dense_positions(n: int, symmetry: str) -> tuple[np.ndarray, np.ndarray]:
    """Column by column, and only the lower triangle unless the matrix is general."""
    if symmetry == "general":
        columns, rows = np.divmod(np.arange(n * n), max(n, 1))
    else:
        columns, rows = np.triu_indices(n, int(symmetry == "skew-symmetric"))
    return rows, columns


def _graph(
    n: int,
    rows: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray | None,
    symmetry: str,
    request: Request,
) -> Adjacency:
    if symmetry == "skew-symmetric":
        off = rows != columns
        rows, columns = np.append(rows, columns[off]), np.append(columns, rows[off])
        values = None if values is None else np.append(values, -values[off])
    directed = symmetry in ("general", "skew-symmetric")
    device = request.engine.place(len(rows) * (1 if directed else 2))
    ends = to_device(rows, device), to_device(columns, device)
    weights = None if values is None else to_device(values, device)
    duplicates = request.duplicates
    graph = assemble(RangeLabels(n), *ends, weights, directed=directed, duplicates=duplicates)
    graph = replace(graph, weighted=graph.csr.values is not None)
    if directed and request.directed is False:
        return undirect_matrix(graph, duplicates)
    return redirect(graph, request.directed, duplicates)
