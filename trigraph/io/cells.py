"""From the columns of a table, as Arrow holds them, to ids, weights and edge types.

`pyarrow.array` and `Array.to_numpy` import pandas, so arrays are passed as buffers. A file of
integers needs nothing from `pyarrow.compute`, which is slow to import too.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from trigraph.io.numbers import INTEGER, to_number
from trigraph.io.request import quote

# Gephi's words for an edge's type, and whether each is undirected.
EDGE_TYPES = {"directed": False, "undirected": True, "mutual": True}


class CellError(ValueError):
    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def to_numpy(numbers: pa.Array) -> np.ndarray:
    return numbers.to_tensor().to_numpy()


def to_arrow(texts: list[str]) -> pa.Array:
    encoded = list(map(str.encode, texts))
    offsets = pa.py_buffer(np.cumsum([0, *map(len, encoded)], dtype=np.int32))
    return pa.StringArray.from_buffers(len(texts), offsets, pa.py_buffer(b"".join(encoded)))


def _each(cells: pa.Array, parse: Callable[[str], Any], dtype: type) -> np.ndarray:
    """Parse each distinct text once."""
    encoded, values = cells.cast(pa.large_string()).dictionary_encode(), []
    codes = to_numpy(encoded.indices)
    for code, text in enumerate(encoded.dictionary.to_pylist()):
        try:
            values.append(parse(text))
        except ValueError as error:
            raise CellError(int((codes == code).argmax()), str(error)) from None
    return np.array(values, dtype)[codes]


def ids(role: str, cells: pa.Array) -> np.ndarray | pa.Array:
    """A NumPy array if they are all integers of 64 bits, and otherwise the text."""
    if pa.types.is_integer(cells.type):
        return to_numpy(cells)
    import pyarrow.compute as pc

    if not (lengths := to_numpy(pc.binary_length(cells))).all():
        raise CellError(int(lengths.argmin()), f"the {role} id is empty")
    matches = (pc.match_substring_regex(part, f"^(?:{INTEGER})$") for part in (cells[:16], cells))
    if not any(each.false_count for each in matches):
        for kind in (pa.int32(), pa.int64()):
            with suppress(pa.ArrowInvalid):
                return to_numpy(cells.cast(kind))
    return cells


def indices(role: str, size: int, cells: pa.Array) -> np.ndarray:
    """A matrix's rows or columns, counted from 1 in the file and from 0 here."""

    def parse(text: str) -> int:
        if not re.fullmatch(r"\+?[0-9]{1,20}", text) or not 1 <= int(text) <= size:
            raise ValueError(f"the {role} {quote(text)} is no integer from 1 to {size}")
        return int(text)

    numbers = ids(role, cells)
    if not isinstance(numbers, np.ndarray) or numbers.min() < 1 or numbers.max() > size:
        numbers = _each(cells, parse, np.int32)
    return (numbers - 1).astype(np.int32, copy=False)


def _weight(role: str, decimal: str | None, text: str) -> float:
    try:
        return to_number(text, decimal)
    except ValueError as error:
        cause = f"{quote(text)} {error}" if text else "is empty"
        raise ValueError(f"the {role} {cause} (weight=False ignores the weights)") from None


def weights(role: str, decimal: str | None, cells: pa.Array) -> np.ndarray:
    plain = cells
    if decimal == ",":
        import pyarrow.compute as pc

        # Here a point may mark thousands, so Arrow must not accept one.
        plain = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    with suppress(pa.ArrowInvalid):
        numbers = to_numpy(plain if plain.type == pa.float64() else plain.cast(pa.float64()))
        if np.isfinite(numbers).all():
            return numbers
    return _each(cells, lambda text: _weight(role, decimal, text), np.float64)


def attribute(name: str, cells: pa.Array) -> np.ndarray:
    """One value of each dict that `networkx.write_edgelist` wrote, or NaN where it has none."""

    def parse(text: str) -> float:
        # NumPy's scalars print as calls, which are no literals.
        literal = re.sub(r"\bnp\.\w+\(([^()]*)\)", r"\1", text)
        try:
            value = ast.literal_eval(literal).get(name, ...)
        except (ValueError, TypeError, SyntaxError, AttributeError, RecursionError, MemoryError):
            raise ValueError(f"{quote(text)} is no dict of plain values") from None
        return np.nan if value is ... else _weight("weight", None, str(value))

    return _each(cells, parse, np.float64)


def undirected(cells: pa.Array) -> np.ndarray:
    def parse(text: str) -> bool:
        if text.lower() not in EDGE_TYPES:
            raise ValueError(f"the type {quote(text)} is neither Directed nor Undirected")
        return EDGE_TYPES[text.lower()]

    return _each(cells, parse, bool)
