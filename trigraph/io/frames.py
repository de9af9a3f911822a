"""Edge tables in memory: pandas' DataFrames, and whatever offers its columns to Arrow."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from trigraph.adjacency import Adjacency
from trigraph.convert.assemble import assemble
from trigraph.convert.bipartite import both_ways, relabel_sides
from trigraph.convert.edges import id_columns
from trigraph.convert.ids import as_column, relabel
from trigraph.convert.inputs import refused
from trigraph.engine import Engine, rereadable
from trigraph.errors import brief
from trigraph.io import cells
from trigraph.io.columns import SAMPLE_ROWS, choose
from trigraph.io.edges import Edges, build
from trigraph.io.reading import request_of, say_notes
from trigraph.io.request import Request
from trigraph.kernels import arrays


def from_table(
    table: Any,
    source: Any,
    target: Any,
    weight: Any,
    directed: bool | None,
    bipartite: bool,
    nodes: Any,
    duplicates: str | None,
    engine: Engine,
) -> Adjacency:
    keys, columns = _columns(table, [source, target])
    request = _by_position(request_of(directed, weight, source, target, duplicates, engine), keys)
    edges = _edges(list(map(str, keys)), columns, bipartite, request)
    nodes = rereadable(nodes)
    graph = engine.run(lambda engine: _build(edges, nodes, replace(request, engine=engine)))
    say_notes("Graph.from_table", request.notes)
    return graph


def _by_position(request: Request, keys: list[Any]) -> Request:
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


def _edges(names: list[str], columns: list[Any], bipartite: bool, request: Request) -> Edges:
    sample = [_texts(column, SAMPLE_ROWS) for column in columns]
    roles = choose(names, sample, request)
    titles = [f"the column {brief(name)}" for name in names]
    edges = Edges([as_column(columns[i], titles[i]) for i in (roles.source, roles.target)])
    edges.bipartite = bipartite
    is_text = [isinstance(value, str) for i in roles[:2] for value in _values(columns[i], 1)]
    if not bipartite and any(is_text) and any(map(arrays.is_array, edges.ids)):
        request.notes.append(
            f"one of {titles[roles.source]} and {titles[roles.target]} holds integers and the "
            "other text, so no node is in both; give them one type, or pass bipartite=True"
        )
    if (i := roles.weight) is not None:
        parse = partial(cells.weights, "weight", cells.decimal_mark(sample[i], ""))
        edges.weights = _weights(columns[i], titles[i], parse)
    if (i := roles.edge_type) is not None and not bipartite:
        edges.undirected = _parsed(columns[i], titles[i], cells.undirected)
    return edges


def _values(column: Any, count: int | None = None) -> list[Any]:
    """The first values, with None for a missing one."""
    if isinstance(column, pa.ChunkedArray):
        return column[:count].to_pylist()
    return column.iloc[:count].astype(object).to_numpy(na_value=None).tolist()


def _texts(column: Any, count: int | None = None) -> list[str]:
    return ["" if value is None else str(value) for value in _values(column, count)]


def _parsed(column: Any, title: str, parse: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    try:
        return parse(pa.array(_texts(column), pa.large_string()))
    except cells.CellError as error:
        raise ValueError(f"{title}, at position {error.row}: {error}") from None


def _weights(column: Any, title: str, parse: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    """A column that is no array of numbers is read as its text would be."""
    if isinstance(column, pa.ChunkedArray) and pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if (weights := np.asarray(column)).dtype.kind not in "biuf":
        return _parsed(column, title, parse)
    if not (finite := np.isfinite(weights)).all():
        position = int(finite.argmin())
        cause = "a missing" if np.isnan(weights[position]) else "an infinite"
        raise ValueError(f"{title} has {cause} weight at position {position}")
    return arrays.shared(weights if weights.dtype == np.float32 else np.asarray(weights, float))


def _build(edges: Edges, nodes: Any, request: Request) -> Adjacency:
    """`edges` stays as it is, for a second attempt."""
    engine, duplicates = request.engine, request.duplicates
    if edges.bipartite:
        device = engine.place(len(edges.ids[0]) * (1 if request.directed else 2))
        weights = None if edges.weights is None else arrays.to_device(edges.weights, device)
        listed = relabel_sides(edges.ids, device, nodes)
        graph = assemble(*listed, weights, directed=True, duplicates=duplicates)
        if isinstance(request.weight, str):
            graph = replace(graph, weight_name=request.weight)
        return graph if request.directed else both_ways(graph)
    graph = build(replace(edges, ids=[*edges.ids]), request)
    return graph if nodes is None else _with_nodes(graph, nodes)


def _with_nodes(graph: Adjacency, nodes: Any) -> Adjacency:
    labels, (rows, _, _) = relabel(id_columns(graph.labels, graph.labels, nodes), graph.device)
    csr = graph.csr
    wider = assemble(labels, rows[csr.rows()], rows[csr.indices], csr.values, directed=True)
    return replace(graph, labels=labels, csr=wider.csr)
