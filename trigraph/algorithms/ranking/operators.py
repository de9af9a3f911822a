"""A graph's matrix as a linear map on float64 vectors, for the spectral rankings."""

from __future__ import annotations

import math
from typing import Protocol

from trigraph.adjacency import Adjacency
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr, per_matrix


class Operator(Protocol):
    """A square matrix that counts its products. `depth` is the roundings in one of them."""

    symmetric: bool
    signed: bool
    depth: int
    products: int

    def __call__(self, x: Array) -> Array: ...


class Sweep:
    """`factor * csr`, or with `inward` its transpose. One product is one pass over the edges."""

    def __init__(
        self, csr: Csr, factor: float, inward: bool, symmetric: bool, backend: Backend
    ) -> None:
        self.csr, self.factor, self.inward, self.symmetric = csr, factor, inward, symmetric
        self.signed = factor < 0 or csr.value_range()[0] < 0
        self.product = backend.sweep(csr, inward=inward, symmetric=symmetric)
        self.depth, self.products, self._backend = self.product.depth + 2, 0, backend

    def __call__(self, x: Array) -> Array:
        image = self.product(x)
        self.products += 1
        if self.factor != 1:
            image *= self.factor
        return image

    def like(self, csr: Csr, factor: float, inward: bool) -> Sweep:
        """Another matrix, which is symmetric if this one is, on the same backend."""
        return Sweep(csr, factor, inward, self.symmetric, self._backend)


def inflow(graph: Adjacency, matrix: Csr, backend: Backend, factor: float | None = None) -> Sweep:
    """`factor * A^T`, which sums over the edges into each node. The default is `unit_factor`."""
    symmetric = not graph.directed or _is_symmetric(matrix, backend)
    return Sweep(
        matrix, unit_factor(matrix) if factor is None else factor, True, symmetric, backend
    )


@per_matrix
def _is_symmetric(a: Csr, backend: Backend) -> bool:
    if not (backend.sweep(a, inward=True, symmetric=False).lengths() == a.lengths()).all():
        return False  # That settles most graphs, on the CPU without a transposition.
    b = backend.transposed(a)
    return bool(
        (a.indices == b.indices).all() and (a.values is None or (a.values == b.values).all())
    )


def unit_factor(csr: Csr) -> float:
    """The power of two that brings the largest weight near 1, so that squares stay in range."""
    return power_below(max(map(abs, csr.value_range()))) ** -1


def power_below(number: float) -> float:
    """The largest power of two up to `number`, within the range where its inverse is exact."""
    return 2.0 ** min(max(math.frexp(number)[1] - 1, -1000), 1000)


def l1(x: Array) -> float:
    return float(abs(x).sum())


def l2(x: Array) -> float:
    return float((x * x).sum()) ** 0.5


def peak(x: Array) -> float:
    return float(abs(x).max())
