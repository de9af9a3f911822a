"""Gradients of the row operations. The kernels give the values, and torch their derivatives."""

from __future__ import annotations

import torch
from torch import Tensor

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import Csr


def _entries(matrix: Csr) -> tuple[Tensor, Tensor, Tensor]:
    """The row, the column and the tracked float64 weight of each entry."""
    assert matrix.tracked is not None
    rows, columns = (arrays.to_tensor(ends).long() for ends in (matrix.rows(), matrix.indices))
    return rows, columns, matrix.tracked.double()


def tracked_degrees(degrees: Array, matrix: Csr, sides: tuple[str, ...], directed: bool) -> Tensor:
    """The same weighted degrees, with the weights' history."""
    rows, columns, weights = _entries(matrix)
    zeros, total = weights - weights.detach(), arrays.to_tensor(degrees)
    if not directed:
        zeros = zeros * (1 + (rows == columns))
    for side in sides:
        total = total.index_add(0, rows if side == "out" else columns, zeros)
    return total


def tracked_normalized(values: Array, matrix: Csr, norm: str) -> Tensor:
    """The same normalized weights, with the history of those in `matrix`."""
    rows, columns, weights = _entries(matrix)

    def largest(terms: Tensor, ends: Tensor) -> Tensor:
        lowest = terms.new_full((matrix.num_rows,), -torch.inf)
        return lowest.scatter_reduce(0, ends, terms, "amax")[ends]

    def total(terms: Tensor, ends: Tensor) -> Tensor:
        # Unlike `index_add`, this adds in a fixed order on a GPU.
        sums = terms.new_zeros(matrix.num_rows).index_put((ends,), terms, accumulate=True)
        return _or_one(sums)[ends]

    def root_of_total(ends: Tensor) -> Tensor:
        scale = _or_one(largest(weights.detach(), ends))
        return total(weights / scale, ends).sqrt() * scale.sqrt()

    # Constant shifts and scales keep the sums in range, and change no derivative.
    if norm == "softmax":
        terms = (weights - largest(weights.detach(), rows)).exp()
        result = terms / total(terms, rows)
    elif norm == "sym":
        result = weights / root_of_total(rows) / root_of_total(columns)
    elif norm == "max":
        result = weights / _or_one(largest(weights.abs(), rows))
    else:
        terms = weights / _or_one(largest(weights.detach().abs(), rows))
        size = total(terms.abs(), rows) if norm == "l1" else total(terms * terms, rows).sqrt()
        result = terms / size
    exact = arrays.to_tensor(values)
    return exact + (result - result.detach()).to(exact.dtype)


def _or_one(divisors: Tensor) -> Tensor:
    return torch.where(divisors > 0, divisors, 1.0)
