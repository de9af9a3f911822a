"""A matrix that is ready to be multiplied: the contract, and the usual way to fill it."""

from __future__ import annotations

from typing import Protocol

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import Csr
from trigraph.kernels.triage import Method

# The most depth of a product that need not be precise. It costs an error bound of 1e-6 about 1%.
ROUGH_DEPTH = 1 << 23


class Product(Protocol):
    """`depth` is the most roundings that a term meets on its way into a row's float64 sum.

    That does not count the multiplication.
    """

    @property
    def depth(self) -> int: ...

    def __call__(self, x: Array, out: Array | None = None) -> Array:
        """The product with a contiguous `x`, in the type of `out`, or else of `x`.

        `out` is no narrower than `x`, and holds zeros or an earlier result. It may be reused.
        """

    def lengths(self) -> Array:
        """How many terms each element of the result has."""

    def methods(self) -> list[Method]:
        """How it works, for `explain`."""


class Plan(Protocol):
    """What a backend has worked out for multiplying by one pattern, with any values."""

    depth: int

    def __call__(self, values: Array | None, x: Array | None, out: Array) -> None:
        """Set `out[i]` to the sum of `values[e] * x[indices[e]]` over row i, in `out`'s type.

        Either `values` or `x` may be None, for ones. All arrays are contiguous, and neither input
        is wider than `out`. `out` must already hold 0 in empty rows: they may not be written.
        """

    def methods(self) -> list[Method]: ...


class Planned:
    """A plan together with the values of one matrix."""

    def __init__(self, csr: Csr, plan: Plan) -> None:
        self.csr, self.plan, self.depth = csr, plan, plan.depth

    def __call__(self, x: Array, out: Array | None = None) -> Array:
        out = self._allocate(x) if out is None else out
        if 0 not in out.shape:
            self.plan(self.csr.values_as(out.dtype), x, out)
        return out

    def _allocate(self, x: Array) -> Array:
        return arrays.zeros((self.csr.num_rows, *x.shape[1:]), x.dtype, x)

    def row_sums(self) -> tuple[Array, int]:
        sums = arrays.zeros(self.csr.num_rows, "float64", self.csr.indptr)
        self.plan(self.csr.values, None, sums)
        return sums, self.depth

    def lengths(self) -> Array:
        return self.csr.lengths()

    def methods(self) -> list[Method]:
        return self.plan.methods()
