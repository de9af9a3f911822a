"""What the row kernels of every backend agree on: types, and the request for a top-k."""

from __future__ import annotations

from typing import Any, NamedTuple

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array

HALF_TYPES = ("float16", "bfloat16")
REAL_TYPES = (*HALF_TYPES, "float32", "float64")
NUMBER_TYPES = (*REAL_TYPES, "int32", "int64")


def accumulator(op: str, dtype: Any) -> str:
    """The type in which "sum" or "max" is carried out."""
    if (name := arrays.type_name(dtype)) in HALF_TYPES:
        return "float32"
    return name if op == "max" else "float64" if arrays.is_float(dtype) else "int64"


def result_type(op: str, dtype: Any) -> str:
    """As in torch, sums of integers are int64 and everything else keeps its type."""
    return "int64" if op == "sum" and not arrays.is_float(dtype) else arrays.type_name(dtype)


def worst(dtype: Any, largest: bool) -> float:
    """The number that a top-k prefers least."""
    return arrays.identity("max" if largest else "min", dtype)


def widened(values: Array) -> Array:
    """`values`, contiguous and at least 32 bits wide, which is what the CSR kernels take."""
    return arrays.cast(values, "float32" if values.itemsize == 2 else values.dtype)


class Ranking(NamedTuple):
    """A request for the k best entries of each row, best first.

    NaN is above every number, -0.0 equals 0.0, and among equals the earlier entry wins. The answer
    is two (rows, k) arrays: the values, and where they were found. A row that runs out is padded
    with `pad` and -1.

    Attributes:
        values: one for each entry, or with `by_column` for each column. None stands for ones.
        columns: what to report for each entry. None reports its position in the row.
    """

    values: Array | None
    k: int
    largest: bool
    pad: float
    columns: Array | None = None
    by_column: bool = False

    @property
    def dtype(self) -> str:
        return "float64" if self.values is None else arrays.type_name(self.values.dtype)

    def allocate(self, rows: int, like: Array) -> tuple[Array, Array]:
        index_type = "int64" if self.columns is None else self.columns.dtype
        shape = rows, self.k
        return arrays.empty(shape, self.dtype, like), arrays.empty(shape, index_type, like)


def padded(block: Array, width: int, pad: float) -> Array:
    """`block` with columns of `pad` added up to `width`."""
    if block.shape[1] == width:
        return block
    wide = arrays.full((block.shape[0], width), pad, block.dtype, block)
    wide[:, : block.shape[1]] = block
    return wide
