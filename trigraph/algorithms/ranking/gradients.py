"""Gradients of PageRank, by one transposed solve. Nothing is kept from the forward passes.

With S the row-stochastic matrix of the walk, the ranks solve x = alpha S^T x + (1 - alpha) v. For a
loss with gradient g in x, let y solve y = g + alpha S y. Then the gradients are

    (1 - alpha) y                                  for the jump vector v,
    alpha (x's mass on dangling nodes) y           for the sink vector, and
    alpha x_i (y_j - (S y)_i) / (i's out-weight)   for the weight of the edge i -> j.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trigraph.algorithms.ranking.transitions import Transitions, out_weights
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.autograd import Gradients, first_order
from trigraph.kernels.calls import public_call
from trigraph.kernels.csr import Csr
from trigraph.kernels.vectors import Walk


def with_gradients(
    ranks: Array, inputs: tuple[Any, ...], graph: Transitions, walk: Walk, matrix: Csr, tol: float
) -> Tensor:
    """`ranks`, joined to the autograd history of `inputs`: the weights, the jump and the sink."""
    inputs = tuple(each if arrays.requires_grad(each) else None for each in inputs)
    return _Ranks.apply(*inputs, arrays.to_tensor(ranks), graph, walk, matrix, tol)


class _Ranks(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, _weights: Any, _jump: Any, _sink: Any, ranks: Tensor, *rest: Any
    ) -> Tensor:
        ranks, ctx.problem = ranks.clone(), rest
        ctx.save_for_backward(ranks)
        return ranks

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        (ranks,) = ctx.saved_tensors
        gradients = partial(_gradients, ctx.needs_input_grad, grad, ranks, *ctx.problem)
        return *first_order("pagerank", gradients, grad, ranks), None, None, None, None, None


@public_call
@np.errstate(all="ignore")
def _gradients(
    wanted: tuple[bool, ...], grad: Tensor, ranks: Tensor,
    graph: Transitions, walk: Walk, matrix: Csr, tol: float,
) -> Gradients:  # fmt: skip
    """Those of the weights, the jump vector and the sink vector."""
    grad, ranks = (arrays.beside(each, matrix.indptr) for each in (grad.resolve_neg(), ranks))
    alpha, adjoint, for_weights = walk.alpha, _solve_transposed(graph, walk, grad, tol), None
    if wanted[0]:
        out_weight, rows = out_weights(matrix, graph.backend).sums, matrix.rows()
        # At an out-weight of 0 the ranks jump, so there is no derivative to give.
        share = arrays.library(ranks).where(out_weight > 0, alpha * ranks / out_weight, 0)
        for_weights = (adjoint[matrix.indices] - _expected(graph, walk, adjoint)[rows]) * share[
            rows
        ]
    sunk = ranks[walk.out_weight == 0].sum()
    for_jump = (1 - alpha) * adjoint[:, None] if wanted[1] else None
    for_sink = alpha * sunk * adjoint[:, None] if wanted[2] else None
    return tuple(x if x is None else arrays.to_tensor(x) for x in (for_weights, for_jump, for_sink))


def _expected(graph: Transitions, walk: Walk, values: Array) -> Array:
    """S times `values`: for each node, their mean over where the walk goes next."""
    summed = graph.backend.multiply(graph.outgoing, values)
    after_sinking = (
        values * (walk.sink if isinstance(walk.sink, float) else walk.sink[:, 0])
    ).sum()
    return arrays.library(values).where(
        walk.out_weight > 0, summed / walk.out_weight, after_sinking
    )


def _solve_transposed(graph: Transitions, walk: Walk, grad: Array, tol: float) -> Array:
    """Solve y = grad + alpha S y, up to a constant, to within `tol` times the spread of `grad`.

    A constant added to y changes no gradient, because the jump and sink vectors are normalized.
    The spread (largest less least) of each term of the series shrinks by at least alpha.
    """
    alpha = walk.alpha
    low, high = arrays.extremes(grad)
    if not math.isfinite(high - low):
        return grad * math.nan
    term = (grad - low) / (high - low or 1)
    total, spread = arrays.copy(term), float(high > low)
    while alpha * spread > tol * (1 - alpha):
        term = alpha * _expected(graph, walk, term)
        term -= term.min()
        total += term
        spread = float(term.max())
    return total * (high - low)
