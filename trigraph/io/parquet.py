"""Edge tables in Parquet. The ids keep their types."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from trigraph.convert.ids import as_column
from trigraph.io import cells
from trigraph.io.columns import SAMPLE_ROWS, choose
from trigraph.io.edges import Edges
from trigraph.io.request import Request
from trigraph.io.sources import Source


def parse_parquet(source: Source, request: Request, start: Fraction, end: Fraction) -> Edges:
    """The row groups whose middle row lies between these shares of the file."""
    try:
        data = pa.OSFile(str(source.path)) if source.path else pa.BufferReader(source.head(None))
        with data, pq.ParquetFile(data, page_checksum_verification=True) as file:
            return _edges(file, request, start, end)
    except (pa.ArrowException, OSError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"the Parquet data is truncated or damaged ({cause})") from None


def _edges(file: Any, request: Request, start: Fraction, end: Fraction) -> Edges:
    sizes = np.array([file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)], int)
    middles, rows = sizes.cumsum() - (sizes + 1) // 2, int(sizes.sum())
    groups = range(*middles.searchsorted([int(start * rows), int(end * rows)]))
    first_row = int(sizes[: groups.start].sum()) + 1
    names = file.schema_arrow.names
    head = next(file.iter_batches(SAMPLE_ROWS), None)
    sample = [[] for _ in names] if head is None else [_texts(column) for column in head.columns]
    roles = choose(names, sample, request)

    def column(position: int, role: str) -> pa.ChunkedArray:
        name = names[position]
        values = file.read_row_groups(groups, [name]).column(names[:position].count(name))
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        if values.type in (pa.string(), pa.string_view()):
            values = values.cast(pa.large_string())
        missing = values.is_null(nan_is_null=True)
        if values.type == pa.large_string():
            missing = pc.or_kleene(missing, pc.equal(values, ""))
        if (row := pc.index(missing, True).as_py()) >= 0:
            raise ValueError(f"row {first_row + row}: the {role} is empty")
        return values

    ids = [column(roles.source, "source id"), column(roles.target, "target id")]
    firsts = [each[0].as_py() for each in ids if len(each)]
    kinds = ["numbers" if isinstance(id_, Number) else type(id_).__name__ for id_ in firsts]
    if len(set(kinds)) > 1 and not request.bipartite:
        request.notes.append(
            f"the sources are {kinds[0]} and the targets {kinds[1]}, so no node is in both "
            "columns; give them one type if the ids are shared"
        )
    edges = Edges([as_column(ids[0], "the source"), as_column(ids[1], "the target")])
    if roles.weight is not None:
        values = column(roles.weight, "weight")
        if pa.types.is_floating(values.type) and values.type != pa.float16():
            edges.weights = values.to_numpy()
        elif pa.types.is_primitive(values.type) and not pa.types.is_temporal(values.type):
            edges.weights = values.to_numpy().astype(np.float64)
        else:
            convert = partial(cells.weights, "weight", cells.decimal_mark(sample[roles.weight], ""))
            edges.weights = _convert(values, convert, first_row)
    if roles.edge_type is not None:
        edges.undirected = _convert(column(roles.edge_type, "type"), cells.undirected, first_row)
    return edges


def _texts(column: Any) -> list[str]:
    return ["" if value is None else str(value) for value in column.to_pylist()]


def _convert(column: pa.ChunkedArray, convert: Callable[[Any], Any], first_row: int) -> np.ndarray:
    is_text = column.type == pa.large_string()
    try:
        return convert(column.combine_chunks() if is_text else cells.to_arrow(_texts(column)))
    except cells.CellError as error:
        raise ValueError(f"row {first_row + error.row}: {error}") from None
