"""From columns of node ids to labels in ascending order, and the row of each id."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np

from trigraph.adjacency import check_node_count
from trigraph.convert import compiled
from trigraph.convert.weights import holds_tensors
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.threads import run_parts, threads_for
from trigraph.labels import IntLabels, Labels, ObjectLabels, RangeLabels

# Integers as a NumPy array or a tensor, text as an Arrow array (perhaps of codes into a
# dictionary), and anything else as a list.
Column = Any
Relabel = Callable[[Sequence[Column], str], tuple[Labels, list[Array]]]

# Integer ids are looked up in a table if it has at most this many slots for each id listed.
_TABLE_SLOTS = 2
_PIECE = 1 << 22
_HOST_PIECE = 1 << 16

# Fewer strings than this go through a dict in less time than Arrow takes to import.
_ARROW_FROM = 1 << 15


def as_column(ids: Any, name: str) -> Column:
    """Bring a caller's ids to one of the three forms of `Column`, refusing missing ones."""
    if isinstance(ids, Labels):
        ids = ids.to_array()
    if isinstance(ids, str | bytes | Mapping) or not isinstance(ids, Iterable):
        raise TypeError(f"{name} must be a sequence of node ids, not {type(ids).__name__}")
    if getattr(ids, "ndim", 1) != 1:
        raise ValueError(f"{name} must be one-dimensional, but has the shape {tuple(ids.shape)}")  # type: ignore[attr-defined]
    if arrays.is_tensor(ids):
        return _from_tensor(ids, name)
    if _is_instance(ids, "pandas", "Series", "Index", "api.extensions.ExtensionArray"):
        return _from_pandas(ids, name)
    if _is_instance(ids, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(ids, name)
    if isinstance(ids, np.ndarray):
        return _from_numpy(ids, name)
    return _from_list(list(ids), name)


def _is_instance(value: Any, module: str, *classes: str) -> bool:
    """`isinstance` that imports nothing: a value of an unloaded module cannot exist."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(attrgetter(c)(loaded) for c in classes))


def _missing(name: str, position: Any) -> ValueError:
    return ValueError(f"{name} has a missing id (None or NaN) at position {int(position)}")


def _from_tensor(ids: Array, name: str) -> Column:
    torch = arrays.library(ids)
    if ids.is_floating_point() or ids.is_complex() or ids.dtype == torch.bool:
        raise TypeError(f"a tensor of node ids must hold integers, but {name} is {ids.dtype}")
    if ids.dtype == torch.uint64 and bool((ids.view(torch.int64) < 0).any()):
        return ids.tolist()
    return arrays.native(ids if ids.dtype in (torch.int32, torch.int64) else ids.long())


def _from_numpy(ids: np.ndarray, name: str) -> Column:
    if np.ma.is_masked(ids):
        raise _missing(name, np.ma.getmaskarray(ids).argmax())
    if ids.dtype.kind in "iu" and (ids.dtype.kind == "i" or not ids.size or int(ids.max()) < 2**63):
        return arrays.shared(ids if ids.dtype == np.int32 else ids.astype(np.int64, copy=False))
    # `tolist` would turn times in nanoseconds into integers.
    return _from_list(list(ids) if ids.dtype.kind in "mM" else ids.tolist(), name)


def _as_text(ids: Any) -> Column | None:
    """A list or an array of objects as an Arrow array, if all are strings that UTF-8 can hold.

    In an array, a subclass among plain strings becomes the plain string that it equals, as it does
    in pandas' own text columns. To look at each type there would take longer than the copy.
    """
    if type(ids[0]) is not str or (isinstance(ids, list) and set(map(type, ids)) != {str}):
        return None
    if (text := compiled.packed_text(ids)) is not None:
        return text
    import pyarrow as pa

    try:
        text = pa.array(ids)
    except (pa.ArrowException, UnicodeEncodeError):
        return None
    if text.type != pa.string() or text.null_count:  # Any bytes would have made it binary.
        return None
    return pa.chunked_array(getattr(text, "chunks", [text])).cast(pa.large_string())


def _from_pandas(ids: Any, name: str) -> Column:
    if ids.dtype == object:
        return _from_list(np.asarray(ids), name)
    if (absent := np.asarray(ids.isna())).any():
        raise _missing(name, absent.argmax())
    if isinstance(ids.dtype, sys.modules["pandas"].StringDtype):
        import pyarrow as pa

        return _from_arrow(pa.array(ids), name)
    if ids.dtype == "category" and len(ids):
        coded = getattr(ids, "array", ids)
        if (names := _as_text(coded.categories.tolist())) is not None:
            import pyarrow as pa

            return pa.DictionaryArray.from_arrays(coded.codes, names.combine_chunks())
    values = np.asarray(ids)
    return _from_numpy(values, name) if values.dtype.kind in "iu" else _from_list(list(ids), name)


def _from_arrow(ids: Any, name: str) -> Column:
    import pyarrow as pa

    if pa.types.is_dictionary(ids.type):
        if ids.type.value_type == pa.string_view():  # Polars' categories, which Arrow cannot decode
            ids = ids.cast(pa.dictionary(ids.type.index_type, pa.large_string()))
        ids = ids.cast(ids.type.value_type)
    if ids.null_count:
        raise _missing(name, ids.is_null().to_numpy(zero_copy_only=False).argmax())
    if pa.types.is_integer(ids.type):
        return _from_numpy(ids.to_numpy(zero_copy_only=False), name)
    if ids.type in (pa.string(), pa.large_string(), pa.string_view()):
        return ids.cast(pa.large_string())
    return _from_list(ids.to_pylist(), name)


def _from_list(ids: Any, name: str) -> Column:
    """From a list, or from an array of objects."""
    if len(ids) >= _ARROW_FROM and (text := _as_text(ids)) is not None:
        return text
    ids = ids if isinstance(ids, list) else ids.tolist()
    kinds = set(map(type, ids))
    if holds_tensors(kinds):  # These would hash by identity.
        return _from_list([id_.tolist() if arrays.is_tensor(id_) else id_ for id_ in ids], name)
    if all(
        kind is int or (issubclass(kind, np.integer) and kind is not np.timedelta64)
        for kind in kinds
    ):
        try:
            return np.fromiter(ids if kinds <= {int} else map(int, ids), np.int64, len(ids))
        except OverflowError:
            return ids
    if not kinds <= {str, int, tuple}:
        for position, id_ in enumerate(ids):
            if _is_missing(id_):
                raise _missing(name, position)
    return ids


def _is_missing(id_: Any) -> bool:
    if id_ is None or type(id_).__name__ == "NAType":
        return True
    unequal = id_ != id_  # NaN and NaT
    return isinstance(unequal, bool | np.bool_) and bool(unequal)


def relabel(
    columns: Sequence[Column], device: str, overwrite: bool = False
) -> tuple[Labels, list[Array]]:
    """Return the ids that occur, in ascending order, and each column as int32 rows on `device`.

    With `overwrite`, the rows may take the place of the ids.
    """
    filled = [column for column in columns if len(column)]
    labels: Labels
    rows: list[Array]
    if not filled:
        labels, rows = RangeLabels(0), []
    elif all(map(arrays.is_array, filled)):
        labels, rows = _relabel_integers([arrays.to_device(c, device) for c in filled], overwrite)
    elif (texts := _all_text(filled)) is not None:
        labels, rows = _relabel_coded(texts)
    else:
        labels, rows = _relabel_objects([_as_list(column) for column in filled])
    check_node_count(len(labels))
    found, nothing = iter(rows), np.empty(0, np.int32)
    return labels, [arrays.to_device(next(found) if len(c) else nothing, device) for c in columns]


def _all_text(columns: list[Column]) -> list[Column] | None:
    """The columns as Arrow arrays, if one is that already and the others hold only strings."""
    if any(map(arrays.is_array, columns)) or all(isinstance(c, list) for c in columns):
        return None
    texts = [_as_text(c) if isinstance(c, list) else c for c in columns]
    return None if any(text is None for text in texts) else texts


def _as_list(column: Column) -> list[Any]:
    if isinstance(column, list):
        return column
    return column.tolist() if arrays.is_array(column) else column.to_pylist()


def _relabel_integers(columns: list[Array], overwrite: bool) -> tuple[Labels, list[Array]]:
    xp, ends = arrays.library(columns[0]), [end for c in columns for end in arrays.extremes(c)]
    low, high = min(ends), max(ends)
    if high - low >= _TABLE_SLOTS * sum(map(len, columns)) + 1024:
        if found := compiled.integer_rows(columns):
            return IntLabels(found[0]), found[1]
        ids = arrays.distinct(
            xp.concat([arrays.distinct(arrays.cast(c, "int64")) for c in columns])
        )
        return IntLabels(ids), [_look_up_sparse(ids, column) for column in columns]

    if xp is np:
        rows = [
            c
            if overwrite and c.dtype == np.int32 and c.flags.writeable
            else np.empty(len(c), np.int32)
            for c in columns
        ]
        ids = _through_host_table(columns, rows, low, high - low + 1)
    else:
        ids, rows = _through_device_table(columns, low, high - low + 1)
    return RangeLabels(len(ids)) if (low, high) == (0, len(ids) - 1) else IntLabels(ids), rows


def _through_device_table(columns: list[Array], low: int, span: int) -> tuple[Array, list[Array]]:
    torch, seen = arrays.library(columns[0]), arrays.zeros(span, "bool", columns[0])
    for column in columns:
        for piece in column.split(_PIECE):
            seen[piece.long() - low] = True
    table = torch.cumsum(seen, 0, dtype=torch.int32).sub_(1)
    rows = [_by_pieces(c, lambda piece: table.index_select(0, piece.long() - low)) for c in columns]
    return torch.nonzero(seen).squeeze(1).add_(low), rows


def _through_host_table(columns: list[Array], rows: list[Array], low: int, span: int) -> Array:
    """The same in NumPy, whose pieces can be small enough to stay in the cache."""
    seen, table = np.zeros(span, bool), np.empty(span, np.int32)
    pieces = [
        (ids[start : start + _HOST_PIECE], out[start : start + _HOST_PIECE])
        for ids, out in zip(columns, rows, strict=True)
        for start in range(0, len(ids), _HOST_PIECE)
    ]

    def mark(index: int) -> None:
        slots = np.subtract(pieces[index][0], low, dtype=np.int64)
        # Reading first keeps the threads from taking cache lines from each other.
        seen[slots[~seen.take(slots, mode="clip")]] = True

    def look_up(index: int) -> None:
        ids, out = pieces[index]
        table.take(np.subtract(ids, low, dtype=np.int64), out=out, mode="clip")

    threads = threads_for(sum(map(len, columns)))
    run_parts(mark, len(pieces), threads)
    used = np.flatnonzero(seen)
    table[used] = np.arange(len(used), dtype=np.int32)
    run_parts(look_up, len(pieces), threads)
    return used + low


def _by_pieces(column: Array, to_rows: Callable[[Array], Array]) -> Array:
    """Apply `to_rows` piece by piece, which keeps its temporaries small."""
    rows = arrays.empty(len(column), "int32", column)
    for piece, out in zip(column.split(_PIECE), rows.split(_PIECE), strict=True):
        out.copy_(to_rows(piece))
    return rows


def _look_up_sparse(ids: Array, column: Array) -> Array:
    if arrays.is_tensor(column):
        search = arrays.library(ids).searchsorted
        return _by_pieces(column, lambda piece: search(ids, piece.long().contiguous()))
    import pyarrow as pa
    import pyarrow.compute as pc

    # On the CPU a hash table is several times faster than a binary search.
    return pc.index_in(np.asarray(column, np.int64), value_set=pa.array(ids)).to_numpy()


def _relabel_coded(columns: list[Any]) -> tuple[Labels, list[Array]]:
    """Text, of which a column of codes has only the names that it uses looked up."""
    names, places = list(columns), {}
    for i, column in enumerate(columns):
        if hasattr(column, "dictionary"):
            codes, used = column.indices.to_numpy(), np.zeros(len(column.dictionary), bool)
            used[codes] = True
            names[i], places[i] = column.dictionary.filter(used), (used.cumsum() - 1, codes)
    labels, rows = _relabel_text(names)
    for i, (among_used, codes) in places.items():
        rows[i] = rows[i][among_used].take(codes)
    return labels, rows


def _relabel_text(columns: list[Any]) -> tuple[Labels, list[Array]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    if found := compiled.text_rows(columns):
        return ObjectLabels.from_arrow(found[0]), found[1]
    chunks = chain.from_iterable(getattr(column, "chunks", [column]) for column in columns)
    encoded = pa.chunked_array(chunks).dictionary_encode()
    names = encoded.chunks[-1].dictionary
    # UTF-8 bytes sort as Python's strings do. `Array.to_numpy` would import pandas.
    ascending = pc.sort_indices(names)
    codes = np.concatenate([np.from_dlpack(chunk.indices) for chunk in encoded.chunks])
    rows = compiled.as_rows(codes, np.from_dlpack(ascending), columns)
    return ObjectLabels.from_arrow(names.take(ascending)), rows


def _relabel_objects(columns: list[list[Any]]) -> tuple[Labels, list[Array]]:
    try:
        distinct = list(dict.fromkeys(chain.from_iterable(columns)))
    except TypeError as error:
        raise TypeError(f"node ids must be hashable, but one has an {error}") from None
    labels = ObjectLabels(_ascending(distinct))
    row_of = labels.rows.__getitem__
    return labels, [np.fromiter(map(row_of, c), np.int32, len(c)) for c in columns]


def _ascending(ids: list[Any]) -> list[Any]:
    """Sort. Ids that do not compare go by type, numbers first, and failing that as they came."""

    def by_type(id_: Any) -> tuple[str, Any]:
        return "" if isinstance(id_, numbers.Real) else type(id_).__name__, id_

    for key in (None, by_type):
        try:
            return sorted(ids, key=key)
        except TypeError:
            continue
    return ids
