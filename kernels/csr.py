"""A trusted CSR matrix, which keeps whatever has been worked out for it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import partial, wraps
from itertools import pairwise
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.arrays import CPU, Array
from trigraph.kernels.devices import settle

P = ParamSpec("P")
T = TypeVar("T")

# Work that needs temporaries for each entry takes about this many entries at a time.
PIECE = 1 << 26


def runs_of_rows(indptr: Array, entries: int, size: int) -> Iterator[tuple[slice, slice]]:
    """Cut the rows into runs of about `size` entries. Yields the rows and the entries of each."""
    cuts = [(0, 0), (len(indptr) - 1, entries)]
    if entries > size:
        marks = arrays.arange(0, -(-entries // size), indptr) * size
        rows = arrays.distinct(arrays.library(indptr).searchsorted(indptr, marks))
        cuts[:1] = zip(rows.tolist(), indptr[rows].tolist(), strict=True)
    for (first, start), (last, end) in pairwise(cuts):
        yield slice(first, last), slice(start, end)


class Memo(dict[Hashable, Any]):
    """Things that are built once. Racing threads may both build one, and then share the first."""

    def build(self, key: Hashable, like: Array, make: Callable[[], T]) -> T:
        """`like` is an array of the kind, and on the device, that `make` works with."""
        if key in self:
            return self[key]
        if isinstance(like, np.ndarray):
            return self.setdefault(key, make())
        torch = arrays.library(like)
        # Tensors made in inference mode could not serve a later call that needs gradients.
        with torch.inference_mode(False), torch.no_grad():
            item = make()
        settle(str(like.device))
        return self.setdefault(key, item)

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, ()


def per_pattern(function: Callable[Concatenate[Csr, P], T]) -> Callable[Concatenate[Csr, P], T]:
    """Keep what `function(csr, *args)` gives, which depends on no value and must not hold `csr`."""
    return _kept(function, "_of_pattern")


def per_matrix(function: Callable[Concatenate[Csr, P], T]) -> Callable[Concatenate[Csr, P], T]:
    """The same for something that depends on the values too."""
    return _kept(function, "_of_values")


def _kept(function: Callable[..., T], memo: str) -> Callable[..., T]:
    @wraps(function)
    def kept(csr: Csr, *args: Hashable) -> T:
        return getattr(csr, memo).build((kept, *args), csr.indptr, partial(function, csr, *args))

    return kept


class Csr:
    """Contiguous, valid CSR arrays of one kind, which nobody changes. `values=None` means ones.

    `indptr` is int64. `indices` is int32 in a graph, and may be int64 in a kernel call. `values`
    never requires gradients. If the caller's did, `tracked` is the same numbers with their history.
    """

    def __init__(self, indptr: Array, indices: Array, values: Array | None, num_cols: int) -> None:
        self.indptr, self.indices, self.num_cols = indptr, indices, num_cols
        self.values = None if values is None else arrays.beside(values, indptr)
        self.tracked = values if arrays.requires_grad(values) else None
        self.device = arrays.device_of(indptr)
        self._of_pattern, self._of_values = Memo(), Memo()

    def __reduce__(self) -> tuple[Any, ...]:
        return Csr, (self.indptr, self.indices, self.values, self.num_cols)

    @property
    def live_values(self) -> Array | None:
        """The values, with their autograd history if they have one."""
        return self.values if self.tracked is None else self.tracked

    @property
    def num_rows(self) -> int:
        return self.indptr.shape[0] - 1

    @property
    def nnz(self) -> int:
        return self.indices.shape[0]

    @property
    def prepared(self) -> bool:
        """Whether this pattern will be used so often that the costliest plans pay."""
        return Csr.prepared in self._of_pattern

    def mark_prepared(self) -> None:
        self._of_pattern[Csr.prepared] = True

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """As `per_matrix`, where `make` needs more than its key says."""
        return self._of_values.build(key, self.indptr, make)

    def with_values(self, values: Array | None) -> Csr:
        if values is self.live_values:
            return self
        other = Csr(self.indptr, self.indices, values, self.num_cols)
        other._of_pattern = self._of_pattern
        return other

    def to(self, device: str) -> Csr:
        """This matrix in the usual kind of array for `device`."""
        if device == self.device and (device != CPU or isinstance(self.indptr, np.ndarray)):
            return self
        return self._converted(partial(arrays.to_device, device=device))

    def as_tensors(self) -> Csr:
        """This matrix for a backend that takes tensors, over the same memory."""
        if not isinstance(self.indptr, np.ndarray):
            return self
        if Csr.as_tensors not in self._of_values:
            like = arrays.to_tensor(self.indptr[:0])
            self._of_values.build(Csr.as_tensors, like, partial(self._converted, arrays.to_tensor))
        tensors = self._of_values[Csr.as_tensors]
        if self.prepared:
            tensors.mark_prepared()
        return tensors

    def _converted(self, convert: Callable[[Array], Array]) -> Csr:
        values = None if self.values is None else convert(self.live_values)
        return Csr(convert(self.indptr), convert(self.indices), values, self.num_cols)

    def values_as(self, dtype: Any) -> Array | None:
        """The values for arithmetic in `dtype`. Kernels widen float32 values as they read them."""
        values = self.values
        return values if values is None or values.itemsize <= dtype.itemsize else self._narrowed()

    @per_matrix
    def _narrowed(self) -> Array:
        return arrays.cast(self.values, "float32")

    @per_matrix
    def value_range(self) -> tuple[float, float]:
        """The least and the greatest value, or zeros if there are no entries."""
        if self.values is None or not self.nnz:
            return (1.0, 1.0) if self.nnz else (0.0, 0.0)
        return tuple(arrays.extremes(self.values))

    def know_value_range(self, low: float, high: float) -> None:
        """Spare `value_range` a pass, for a caller that has just made it."""
        self._of_values[Csr.value_range,] = low, high

    def transposed(self, transpose: Callable[[Csr], Csr]) -> Csr:
        """The transpose, with sorted rows. Every backend's `transpose` gives the same arrays."""
        return self.kept(Csr.transposed, partial(transpose, self))

    @property
    def has_transpose(self) -> bool:
        return Csr.transposed in self._of_values

    def lengths(self, dtype: str = "int64") -> Array:
        out = arrays.empty(self.num_rows, dtype, self.indptr)
        return arrays.library(out).subtract(self.indptr[1:], self.indptr[:-1], out=out)

    def rows(self) -> Array:
        """The row of every entry, in the type of `indices`."""
        return self._rows(slice(0, self.num_rows), slice(0, self.nnz))

    def pieces(self, size: int | None = None) -> Iterator[tuple[slice, Array]]:
        """`rows()` in runs of whole rows: the entries of each run, and the row of each entry."""
        for rows, entries in runs_of_rows(self.indptr, self.nnz, size or PIECE):
            yield entries, self._rows(rows, entries)

    def _rows(self, rows: slice, entries: slice) -> Array:
        offsets = self.indptr[rows.start : rows.stop + 1]
        if isinstance(offsets, np.ndarray):
            return np.arange(rows.start, rows.stop, dtype=self.indices.dtype).repeat(
                np.diff(offsets)
            )
        # Mark where each row ends, and count the marks.
        marks = self.indices.new_zeros(entries.stop - entries.start + 1)
        marks.index_add_(0, offsets[1:] - entries.start, marks.new_ones(1).expand(len(offsets) - 1))
        marks[0] += rows.start
        return marks[:-1].cumsum_(0)

    def locate(self, entry: int) -> tuple[int, int]:
        """The row and column of one entry."""
        row = arrays.library(self.indptr).searchsorted(self.indptr, entry, side="right")
        return int(row) - 1, int(self.indices[entry])

    def find(self, rows: Array, columns: Array) -> Array:
        """Where these entries are stored. The matrix has them all, and its rows are sorted."""
        xp, low, high = arrays.library(rows), self.indptr[rows], self.indptr[rows + 1] - 1
        for _ in range(int((high - low).max()).bit_length() if len(rows) else 0):
            middle = (low + high) >> 1
            before = self.indices[middle] < columns
            low, high = xp.where(before, middle + 1, low), xp.where(before, high, middle)
        return low

    @per_pattern
    def loops(self) -> Array:
        """The entries on the diagonal."""
        found = [arrays.nonzero(row == self.indices[at])[0] + at.start for at, row in self.pieces()]
        return arrays.library(self.indptr).concat(found)
