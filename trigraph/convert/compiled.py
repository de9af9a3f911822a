"""The slowest steps of building a large graph on the host, by compiled kernels.

Each function gives None where it does not apply, and the caller then uses NumPy or Arrow.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from trigraph.adjacency import check_node_count
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.choice import compiled_on_the_host
from trigraph.kernels.threads import in_pieces

# From this many elements on, a kernel saves about as much time as numba takes to load.
SMALLEST = 1 << 21


def merged(keys: Array, weights: Array | None, how: str) -> tuple[Array, Array] | None:
    """See `Backend.merge_entries`."""
    if weights is None or not isinstance(keys, np.ndarray) or len(keys) < SMALLEST:
        return None
    is_sorted = bool((keys[1:] > keys[:-1]).all())
    return None if is_sorted else compiled_on_the_host().merge_entries(keys, weights, how)


def integer_rows(columns: list[Array]) -> tuple[np.ndarray, list[np.ndarray]] | None:
    """The ids that occur, in ascending order, and the rows of each column."""
    if not isinstance(columns[0], np.ndarray) or sum(map(len, columns)) < SMALLEST:
        return None
    if (found := compiled_on_the_host().factorize(columns)) is None:
        return None
    ids, codes = found
    order = ids.argsort()
    return ids[order], as_rows(codes, order, columns)


def text_rows(columns: list[Any]) -> tuple[Any, list[np.ndarray]] | None:
    """The same for Arrow's strings."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if sum(map(len, columns)) < SMALLEST:
        return None
    chunks = []
    for chunk in (each for column in columns for each in getattr(column, "chunks", [column])):
        if len(chunk):
            _, offsets, data = (chunk := chunk.cast(pa.large_string())).buffers()
            starts = np.frombuffer(offsets, np.int64, len(chunk) + 1, 8 * chunk.offset)
            chunks.append((arrays.shared(starts), np.frombuffer(data or b"", np.uint8)))
    if (found := compiled_on_the_host().factorize_text(chunks)) is None:
        return None
    ends, text, codes = found
    names = pa.LargeStringArray.from_buffers(len(ends) - 1, *map(pa.py_buffer, (ends, text)))
    order = pc.sort_indices(names)
    return names.take(order), as_rows(codes, np.from_dlpack(order), columns)


def packed_text(objects: Any) -> Any:
    """An array of strings as Arrow's. It is one of two columns, so half the length repays numba."""
    import pyarrow as pa

    if not isinstance(objects, np.ndarray) or 2 * len(objects) < SMALLEST:
        return None
    if (found := compiled_on_the_host().pack_text(objects)) is None:
        return None
    return pa.chunked_array(
        [pa.LargeStringArray.from_buffers(len(objects), *map(pa.py_buffer, found))]
    )


def as_rows(codes: np.ndarray, order: np.ndarray, columns: list[Any]) -> list[np.ndarray]:
    """Renumber the codes in place, so that `order` becomes 0, 1, 2, ..., and cut them apart."""
    check_node_count(len(order))
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order), dtype=np.int32)
    in_pieces(lambda at: np.copyto(codes[at], arrays.take(rank, codes[at])), len(codes))
    return np.split(codes, np.cumsum([len(column) for column in columns])[:-1])
