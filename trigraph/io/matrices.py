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
from trigraph.convert import cells
from trigraph.convert.assemble import assemble
from trigraph.convert.bipartite import from_biadjacency
from trigraph.convert.direction import redirect, undirect_matrix
from trigraph.convert.inputs import convert
from trigraph.errors import brief
from trigraph.io import table
from trigraph.io.ids import to_ids
from trigraph.io.request import LineError, Request, check_claimed_nodes
from trigraph.io.sources import Source
from trigraph.io.text import BLANKS, Block, Dialect, after, blocks, first_block, line_ends, scan
from trigraph.kernels.arrays import to_device
from trigraph.labels import RangeLabels

# Network Repository writes the banner with one "%".
BANNER = re.compile(r"(?<![^\r\n])[ \t]*%+[ \t]*MatrixMarket\b([^\r\n]*)", re.IGNORECASE)
_KIND = re.compile(
    r"\s+matrix\s+(coordinate|array)\s+(real|double|integer|unsigned-integer|complex|pattern)"
    r"\s+(general|symmetric|skew-symmetric|hermitian)\s*"
)
# The comments at the top, the last of which has the size. The first entry does not repeat it.
_COMMENTED_SIZE = re.compile(
    rb"((?:\s*+%[^\r\n]*+)*?\s*+)%+[ \t]*+(?=((\d+)[ \t]+\3[ \t]+\d++)\s*+(?!%|\2(?!\S)))"
)


def read_npz(source: Source, request: Request) -> Adjacency:
    import scipy.sparse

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
    if request.bipartite:
        return _two_sides(matrix, request)
    if matrix.ndim == 2 and matrix.shape[0] != matrix.shape[1]:
        raise ValueError(_not_square(*matrix.shape))
    weight = None if request.weight is False else "weight"
    options: dict[str, Any] = {"directed": request.directed, "duplicates": request.duplicates}
    return convert(matrix, request.engine, weight=weight, borrow=True, **options)


def _two_sides(matrix: Any, request: Request) -> Adjacency:
    how = request.engine, request.weight is not False, request.duplicates
    return from_biadjacency(matrix, None, None, bool(request.directed), *how)


def _not_square(n: int, m: int) -> str:
    advice = "if its rows and columns are two kinds of node, pass bipartite=True"
    return f"an adjacency matrix must be square, not {n} x {m}; {advice}"


def read_matrix_market(
    source: Source, first: Block, rest: Iterator[Block], request: Request
) -> Adjacency:
    """Network Repository may put the size in the last comment, above an entry that looks alike."""
    try:
        return _read_entries(first, rest, request)
    except LineError:
        if not (comments := _COMMENTED_SIZE.match(first.data)):
            raise
    with closing(blocks(source)) as rest:
        data = comments[1] + first_block(rest).data[comments.end() :]
        return _read_entries(Block(data, first.line), rest, request)


def _read_entries(first: Block, rest: Iterator[Block], request: Request) -> Adjacency:
    banner = next(BANNER.finditer(text := first.data.decode()))
    kind = _KIND.fullmatch(banner[1].lower())
    if kind is None or kind.group(1, 2) == ("array", "pattern"):
        line = first.line + line_ends(text, 0, banner.start())
        raise LineError(line, f"{brief(banner[1].strip())} is no known kind of matrix")
    dense, field, symmetry = kind[1] == "array", kind[2], kind[3]
    if field == "complex" and (dense or request.weight is not False):
        hint = "" if dense else "; pass weight=False to read the pattern"
        raise ValueError(f"the entries are complex numbers, which cannot be weights{hint}")

    if (sizes := next(scan(text, Dialect(BLANKS), first.line), None)) is None:
        line = first.line + line_ends(text, 0, len(text))
        raise LineError(line, "the file ends before the line with the matrix's size")
    if not re.fullmatch(" ".join(["[0-9]{1,30}"] * (3 - dense)), shown := " ".join(sizes.fields)):
        wanted = "rows and columns" if dense else "rows, columns and entries"
        raise LineError(sizes.line, f"{brief(shown)} is not the number of {wanted}")
    n, m, *entries = map(int, sizes.fields)
    if request.bipartite and symmetry != "general":
        raise ValueError(f"a {symmetry} matrix has one kind of node; leave bipartite= out")
    if n != m and not request.bipartite:
        raise LineError(sizes.line, _not_square(n, m))
    check_claimed_nodes(n + m * request.bipartite, sizes.line)
    # An array is listed column by column, and only its lower triangle unless it is general.
    diagonal = {"general": -max(n, m), "skew-symmetric": 1}.get(symmetry, 0)
    promised = entries[0] if entries else n * m if diagonal < 0 else n * (n + 1 - 2 * diagonal) // 2

    roles = [] if dense else [(0, "row", n), (1, "column", m)]
    columns = [table.Column(i, r, partial(_indices, r, size)) for i, r, size in roles]
    width = len(columns) + {"pattern": 0, "complex": 2}.get(field, 1)
    if has_values := dense or (field != "pattern" and request.weight is not False):
        to_values = partial(cells.weights, "value", None)
        columns.append(table.Column(width - 1, "value", to_values, pa.float64()))
    ragged = cells.is_number if request.weight is False else None
    layout = table.Layout(Dialect(BLANKS), width, columns, ragged=ragged)
    parsed = table.parse(chain([after(first, text, sizes.end)], rest), layout)
    if parsed.rows != promised:
        cause = f"the header promises {promised:,} entries, but the file has {parsed.rows:,}"
        raise LineError(sizes.line, cause)

    values = parsed.columns[-1].astype(np.float64, copy=False) if has_values else None
    if dense:
        cols, rows = (part[values != 0] for part in np.triu_indices(m, diagonal, n))
        values = None if request.weight is False else parsed.columns[0][values != 0]
    else:
        rows, cols = parsed.columns[:2]
    if request.bipartite:
        from scipy.sparse import coo_array

        values = np.ones(len(rows), bool) if values is None else values
        return _two_sides(coo_array((values, (rows, cols)), shape=(n, m)), request)
    return _graph(n, rows, cols, values, symmetry, request)


def _indices(role: str, size: int, texts: pa.Array) -> np.ndarray:
    """A matrix's rows or columns, counted from 1 in the file and from 0 here."""

    def parse(text: str) -> int:
        if not re.fullmatch(r"\+?[0-9]{1,20}", text) or not 1 <= int(text) <= size:
            raise ValueError(f"the {role} {brief(text)} is no integer from 1 to {size}")
        return int(text)

    numbers = to_ids(role, texts)
    if not isinstance(numbers, np.ndarray) or numbers.min() < 1 or numbers.max() > size:
        numbers = cells.parse_each(texts, parse, np.int32)
    return (numbers - 1).astype(np.int32, copy=False)


def _graph(n: int, rows: Any, cols: Any, values: Any, symmetry: str, request: Request) -> Adjacency:
    if symmetry == "skew-symmetric":
        off = rows != cols
        rows, cols = np.append(rows, cols[off]), np.append(cols, rows[off])
        values = None if values is None else np.append(values, -values[off])
    directed, duplicates = symmetry in ("general", "skew-symmetric"), request.duplicates
    device = request.engine.place(len(rows) * (1 if directed else 2))
    ends = to_device(rows, device), to_device(cols, device)
    weights = None if values is None else to_device(values, device)
    graph = assemble(RangeLabels(n), *ends, weights, directed=directed, duplicates=duplicates)
    graph = replace(graph, weighted=graph.csr.values is not None)
    if directed and request.directed is False:
        return undirect_matrix(graph, duplicates)
    return redirect(graph, request.directed, duplicates)
