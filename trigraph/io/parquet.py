"""Edge tables in Parquet. They are converted as tables in memory are."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from trigraph.convert.cells import CellError
from trigraph.convert.columns import SAMPLE_ROWS
from trigraph.convert.edge_table import Edges
from trigraph.convert.frames import to_edges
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
    names = file.schema_arrow.names
    head = next(file.iter_batches(SAMPLE_ROWS), None) or file.schema_arrow.empty_table()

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
            raise CellError(row, f"the {role} is empty")
        return values

    try:
        return to_edges(names, head.columns, column, request)
    except CellError as error:
        raise ValueError(f"row {sizes[: groups.start].sum() + error.row + 1}: {error}") from None
