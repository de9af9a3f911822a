"""The PageRank step on a graph, and the proof of how close one step's result is to the answer.

With P the row-normalized matrix, v the jump vector and u the sink vector, the step is

    T(x) = alpha * (P^T x + (x's mass on dangling nodes) * u) + (1 - alpha) * v.

T shrinks L1 distances by alpha. So if t is T(x) computed with an L1 error of at most e, then

    |t - exact| <= (alpha * |t - x| + e) / (1 - alpha)

for any x, however it was found. docs/accuracy.md derives e.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trigraph.adjacency import Adjacency
from trigraph.algorithms.per_walk import PerWalk, at_least, where
from trigraph.kernels import memory
from trigraph.kernels.backends import Backend
from trigraph.kernels.checks import extremes
from trigraph.kernels.csr import Csr
from trigraph.kernels.fallback.sums import pairwise_depth, pairwise_sum
from trigraph.kernels.products import FLOAT32_DEPTH, Product, product_of, transposed_product
from trigraph.kernels.walk_vectors import EXACT_BELOW, GRID, Pool, Vectors

# The unit roundoff of float64, with 1% to spare for second-order terms and underflow.
ROUNDOFF = 1.01 * 2.0**-53

# The roundings that a term meets outside the sums: see `fallback.walk.Vectors.step`.
STEP_ROUNDINGS = 16

# Out-weights in this range keep every divided residual well inside float32's range.
_TAME = 1e-12, 1e12


@dataclass(frozen=True)
class Recording:
    """Vectors that `prepare` has recorded. A call takes them out of `spare` while it runs."""

    spare: list[Any]
    whole_windows: bool


@dataclass(frozen=True)
class Transitions:
    """A graph prepared for walking: the edges into each node, and the weight out of each."""

    outgoing: Csr
    incoming: Csr
    product: Product
    out_weight: Tensor
    depth: int  # of the out-weights' sums and a sweep's, together
    backend: Backend

    @property
    def recordings(self) -> dict[type, Recording]:
        """What `prepare` has recorded for this product, by the type of the jump vector."""
        return self.incoming.find_derived(("recordings", id(self.product))) or {}

    def record_once(self, record: Callable[[], dict[type, Recording]]) -> None:
        self.incoming.derived(("recordings", id(self.product)), record)


def transitions_of(
    graph: Adjacency, weight: Hashable | None, backend: Backend, threshold: int, block: bool = False
) -> Transitions:
    """With `block`, it is prepared for several walks at once."""
    matrix = graph.matrix(weight)
    graph.require_nonnegative(matrix, "PageRank")
    out_weight, depth, tame = out_weights(matrix, backend, threshold)
    if not tame:
        matrix = matrix.derived("rescaled", lambda: _rescale_rows(graph.matrix(weight)))
        out_weight, depth, _ = out_weights(matrix, backend, threshold)
    symmetric = tame and not graph.directed
    incoming, product = transposed_product(matrix, backend, threshold, block, symmetric)
    return Transitions(matrix, incoming, product, out_weight, depth + product.depth, backend)


def out_weights(matrix: Csr, backend: Backend, threshold: int) -> tuple[Tensor, int, bool]:
    """The row sums, their depth, and whether they are all 0 or in the tame range.

    Sums of ones are int32, because every pass reads them.
    """
    if matrix.values is None:
        degrees = matrix.planned("degrees", lambda: memory.cast(matrix.lengths(), torch.int32))
        return degrees, 0, True

    def build() -> tuple[Tensor, int, bool]:
        product = product_of(matrix, backend, threshold)
        sums = memory.zeros(matrix.num_rows, torch.float64, matrix.device)
        product(matrix.values, None, sums)
        low, high = extremes(torch.where(sums == 0, 1, sums))
        return sums, product.depth, low >= _TAME[0] and high <= _TAME[1]

    return matrix.derived(("out-weights", backend, threshold), build)


def _rescale_rows(matrix: Csr) -> Csr:
    return rescaled(matrix, matrix.rows(), matrix.num_rows)


def rescaled(matrix: Csr, sources: Tensor, n: int, pool: Pool | None = None) -> Csr:
    """Scale each node's out-weights, exactly, by the power of two that brings the largest near 1.

    Where processes share the edges, `pool` gives the largest of everyone's.
    """
    sources, values = sources.long(), matrix.values
    values = torch.ones_like(sources, dtype=torch.float64) if values is None else values.double()
    largest = values.new_zeros(n).scatter_reduce_(0, sources, values, "amax")
    exponent = -torch.frexp(largest if pool is None else pool(largest)).exponent.long()
    for part in (exponent // 2, exponent - exponent // 2):  # 2 ** 1074 itself is no float.
        values = values * ((part + 1023) << 52).view(torch.float64)[sources]
    return matrix.with_values(values)


def normalized(block: Tensor) -> Tensor:
    """Each column over its sum, with `pairwise_depth(n) + 1` roundings."""
    return (block / pairwise_sum(block)).contiguous()


def column_sums(block: Tensor) -> tuple[Tensor, int]:
    return pairwise_sum(block), pairwise_depth(block.shape[0])


@dataclass(frozen=True)
class Walk:
    """One walk for each column. A float stands for a constant vector, that is 1 / n.

    Where processes share the nodes, a subclass overrides `num_nodes`, `sweep`, `pool` and `total`.
    """

    transitions: Transitions
    alpha: float
    jump: Tensor | float
    sink: Tensor | float

    @property
    def num_nodes(self) -> int:
        return self.transitions.out_weight.shape[0]

    @property
    def columns(self) -> int:
        return self.jump.shape[1] if isinstance(self.jump, Tensor) else 1

    @property
    def pool(self) -> Pool | None:
        return None

    def total(self, block: Tensor) -> tuple[Tensor, int]:
        """Each column's sum over all the nodes, and its depth."""
        return column_sums(block)

    def block(self, vector: Tensor | float) -> Tensor:
        if isinstance(vector, Tensor):
            return vector
        rows = self.transitions.out_weight
        return memory.full((len(rows), self.columns), vector, torch.float64, rows.device)

    @contextmanager
    def vectors(self, start: Tensor | float, dtype: torch.dtype) -> Iterator[Vectors]:
        """Recorded ones, if `prepare` has left some that suit and no other thread is using them."""
        steps, recorded = self.transitions, None
        suits = dtype == torch.float32 and self.sink is self.jump
        recording = steps.recordings.get(type(self.jump)) if suits else None
        if recording is not None:
            with suppress(IndexError):
                recorded = recording.spare.pop()
        try:
            if (vectors := recorded) is None:
                kind = steps.backend.primitives("walk").Vectors
                how = self.alpha, self.jump, self.sink, self.pool
                vectors = kind(self.block(start), dtype, steps.out_weight, *how)
            else:
                vectors.start_over(start, self.alpha, self.jump)
            if recording is not None:  # The result must not depend on who gets the spare.
                vectors.whole_windows = recording.whole_windows
            yield vectors
        finally:
            # Queued kernels write to host memory that is about to go.
            memory.settle(steps.out_weight.device)
            if recording is not None and recorded is not None:
                recording.spare.append(recorded)

    def sweep(self, x: Tensor, out: Tensor) -> None:
        """One pass over the edges, in the type of `out`, which starts as zeros and is reused."""
        values = self.transitions.incoming.values_as(out.dtype)
        self.transitions.product(values, x, out)

    def rounding(self, size: PerWalk, stored: torch.dtype) -> PerWalk:
        """e: the most that rounding can add to one step from a vector of L1 norm `size`."""
        n = self.num_nodes
        roundings = self.transitions.depth + pairwise_depth(n) + STEP_ROUNDINGS
        roundings += FLOAT32_DEPTH * (stored == torch.float32)
        dangling = where(size < EXACT_BELOW, n * (n / GRID), n * size)
        return ROUNDOFF * (roundings * at_least(size, 1.0) + dangling)

    def floor(self, stored: torch.dtype) -> float:
        """The least bound that rounding allows, for a step from a vector of this type."""
        return self.bound(0.0, self.rounding(1.0, stored))

    def bound(self, change: PerWalk, rounding: PerWalk) -> PerWalk:
        """How far a step's result can be from the answer, given the L1 change that it made."""
        # The change is itself a rounded sum of n terms, and this formula rounds too.
        inflation = 1 + ROUNDOFF * (self.num_nodes + 8)
        return (self.alpha * change + rounding) * inflation / (1 - self.alpha)


def clip_negatives(
    result: Tensor, bound: PerWalk, sums: Callable[[Tensor], tuple[Tensor, int]] = column_sums
) -> tuple[Tensor, np.ndarray]:
    """Make each column a probability vector, and return it with its new bound.

    No exact value is negative, so clipping brings a vector closer by the mass clipped. Scaling it
    back to sum 1 then moves it by about as much again.
    """
    clipped = result.clamp(min=0)
    (total, depth), (removed, _) = sums(clipped), sums(clipped - result)
    moved = ((total - 1).abs() - removed).clamp(min=0)
    roundings = 2 * depth + 4
    return clipped / total, bound + (moved + ROUNDOFF * roundings * total).cpu().numpy()
