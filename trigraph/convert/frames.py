"""Edge tables in memory: pandas' DataFrames, and whatever offers its columns to Arrow."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
import pyarrow as pa

from trigraph.adjacency import Adjacency
from trigraph.convert import cells
from trigraph.convert.columns import SAMPLE_ROWS, choose
from trigraph.convert.edge_table import Edges, Options, build, say_notes
from trigraph.convert.ids import as_column
from trigraph.convert.inputs import refused
from trigraph.engine import Engine, rereadable
from trigraph.errors import brief
from trigraph.kernels import arrays


def from_table(table: Any, nodes: Any, request: Options) -> Adjacency:
    keys, columns = _columns(table, [request.source, request.target])
    request, names, nodes = _by_position(request, keys), list(map(str, keys)), rereadable(nodes)
    try:
        edges = to_edges(names, columns, lambda position, _: columns[position], request)
    except cells.CellError as error:
        raise ValueError(f"{error.column}, at position {error.row}: {error}") from None

    def attempt(engine: Engine) -> Adjacency:  # `edges` stays as it is, for a second one.
        return build(replace(edges), replace(request, engine=engine), nodes)

    graph = request.engine.run(attempt)
    say_notes("Graph.from_table", request.notes)
    return graph


def _by_position(request: Options, keys: list[Any]) -> Options:
    """pandas may name its columns by integers. Those of one call are all names or all positions."""
    roles = {"source": request.source, "target": request.target, "weight": request.weight}
    numbers = {role: column for role, column in roles.items() if type(column) is int}
    if any(number not in keys for number in numbers.values()):
        return request
    positions: dict[str, Any] = {role: keys.index(number) for role, number in numbers.items()}
    return replace(request, **positions)


def _columns(table: Any, ends: list[Any]) -> tuple[list[Any], list[Any]]:
    """The names and the columns. pandas keeps its own, because Arrow cannot hold every label."""
    if hasattr(table, "iloc"):
        if levels := _index_columns(table, ends):
            table = table.reset_index(levels, allow_duplicates=True)
        if table.ndim == 2:
            return list(table.columns), [table.iloc[:, i] for i in range(table.shape[1])]
    elif isinstance(table, Mapping) or hasattr(table, "__arrow_c_stream__"):
        keys = list(table) if isinstance(table, Mapping) else None
        try:
            table = _from_mapping(table) if isinstance(table, Mapping) else pa.table(table)
        except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError) as error:
            advice = "for columns of any ids, use Graph.from_edges(src, dst)"
            raise ValueError(f"Arrow cannot take this table ({error!s:.150}); {advice}") from None
        return keys or table.column_names, table.columns
    raise TypeError(f"table must be a pandas, Polars or Arrow table, not {refused(table)}")


def _index_columns(table: Any, ends: list[Any]) -> list[int]:
    """The levels of a pandas index that count as columns: `groupby` leaves the ends there."""
    names, own = table.index.names, list(getattr(table, "columns", ()))
    if len(names) == 1 and not any(isinstance(end, str) and end == names[0] for end in ends):
        return []
    # Levels without a name, as `concat` leaves them, only tell the rows apart.
    return [
        level
        for level, name in enumerate(names)
        if (len(own) < 2 if name is None else name not in own)
    ]


def _from_mapping(columns: Mapping[Any, Any]) -> pa.Table:
    for name, column in columns.items():
        # Arrow would take the keys of a mapping, and the letters of a text.
        if isinstance(column, str | bytes | Mapping | Set):
            raise TypeError(
                f"the column {brief(name)} must be a sequence, not {type(column).__name__}; for "
                "what pandas' to_dict() gives, pass the DataFrame itself"
            )
    return pa.table(list(columns.values()), names=list(map(str, columns)))


def to_edges(
    names: list[str], heads: list[Any], whole: Callable[[int, str], Any], request: Options
) -> Edges:
    """`heads` begin the columns. `whole` gives all of one, by its position and its role."""
    sample = [_texts(column, SAMPLE_ROWS) for column in heads]
    source, target, weight, edge_type = choose(names, sample, request)
    titles = [f"the column {brief(name)}" for name in names]
    ends = {source: "source id", target: "target id"}
    edges = Edges([as_column(whole(i, role), titles[i]) for i, role in ends.items()])
    firsts = [id_ for i in ends for id_ in _values(heads[i], 1)]
    kinds = ["numbers" if isinstance(id_, Number) else type(id_).__name__ for id_ in firsts]
    # A column of Python's objects may hold several types.
    may_mix = all(getattr(heads[i], "dtype", None) == "O" for i in ends)
    if len(set(kinds)) > 1 and not (may_mix or request.bipartite):
        request.notes.append(
            f"the sources are {kinds[0]} and the targets {kinds[1]}, so no node is in both "
            "columns; give them one type, or pass bipartite=True"
        )
    if weight is not None:
        parse = partial(cells.weights, "weight", cells.decimal_mark(sample[weight], ""))
        edges.weights = _weights(whole(weight, "weight"), titles[weight], parse)
    if edge_type is not None and not request.bipartite:
        edges.undirected = _parsed(whole(edge_type, "type"), titles[edge_type], cells.undirected)
    return edges


def _values(column: Any, count: int | None = None) -> list[Any]:
    """The first values, with None for a missing one."""
    if not hasattr(column, "iloc"):
        return column[:count].to_pylist()
    return column.iloc[:count].astype(object).to_numpy(na_value=None).tolist()


def _texts(column: Any, count: int | None = None) -> list[str]:
    return ["" if value is None else str(value) for value in _values(column, count)]


def _parsed(column: Any, title: str, parse: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    is_text = isinstance(column, pa.ChunkedArray) and column.type == pa.large_string()
    try:
        if is_text and not column.null_count:
            return parse(column.combine_chunks())
        return parse(pa.array(_texts(column), pa.large_string()))
    except cells.CellError as error:
        error.column = title
        raise


def _weights(column: Any, title: str, parse: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    """A column that is no array of numbers is read as its text would be."""
    if isinstance(column, pa.ChunkedArray) and pa.types.is_decimal(column.type):
        column = column.cast(pa.large_string())
    if (weights := np.asarray(column)).dtype.kind not in "biuf":
        return _parsed(column, title, parse)
    if not (finite := np.isfinite(weights)).all():
        position = int(finite.argmin())
        cause = "a missing" if np.isnan(weights[position]) else "an infinite"
        raise ValueError(f"{title} has {cause} weight at position {position}")
    return arrays.shared(weights if weights.dtype == np.float32 else np.asarray(weights, float))
