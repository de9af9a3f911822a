"""The "triton" backend. Sorting, transposing and finishing hubs are left to torch."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from trigraph.kernels.csr import Csr, per_pattern
from trigraph.kernels.devices import settle
from trigraph.kernels.fallback.backend import TorchBackend
from trigraph.kernels.generic.draws import Choices
from trigraph.kernels.generic.walks import Bias
from trigraph.kernels.gpu import (
    bfs,
    blocked_plan,
    blocked_spmv,
    brandes,
    components,
    cores,
    dense,
    hubs,
    induced,
    one_launch,
    sampling,
    shortest_paths,
    spmm,
    spmv,
    survey,
    symmetry,
    triangles,
    vectors,
    votes,
    walks,
)
from trigraph.kernels.product import Planned, Product
from trigraph.kernels.readiness import build_fault
from trigraph.kernels.triage import HUB_THRESHOLD, Hubs, Method
from trigraph.kernels.vectors import Vectors, Walk

_METHODS = {
    "bfs": bfs.METHODS,
    "shortest_paths": shortest_paths.METHODS,
    "components": components.METHODS,
    "core_numbers": cores.METHODS,
    "triangles": triangles.METHODS,
}


class TritonBackend(TorchBackend):
    name = "triton"
    vectors_type = vectors.Vectors

    def survey(self, csr: Csr) -> tuple[float, float] | None:
        # Building a graph must work where no kernel can be built.
        return None if csr.indptr.is_cuda and build_fault() else survey.survey(csr)

    def induced(self, csr: Csr, keep: Tensor) -> Csr:
        by_torch = not csr.nnz or (csr.indptr.is_cuda and build_fault())
        return (super().induced if by_torch else induced.induced)(csr, keep)

    def product(self, csr: Csr, block: bool = False) -> Planned:
        if block:
            return _BlockProduct(csr, _block_plan(csr, self.threshold))
        fastest = csr.prepared and self.threshold == HUB_THRESHOLD
        return _Product(csr, _fastest_plan(csr) if fastest else _plan(csr, self.threshold))

    def row_sums(self, csr: Csr) -> tuple[Tensor, int]:
        return Planned(csr, _plan(csr, self.threshold)).row_sums()

    def sweep(
        self, csr: Csr, *, inward: bool, symmetric: bool, block: bool = False, precise: bool = True
    ) -> Product:
        symmetric = symmetric or (inward and symmetry.is_symmetric(csr))
        product = super().sweep(csr, inward=inward, symmetric=symmetric, block=block)
        assert isinstance(product, Planned)
        if not precise and isinstance(product.plan, blocked_spmv.Plan):
            product.depth = product.plan.rough_depth
        return product

    def brandes(self, csr: Csr, directed: bool) -> brandes.Brandes:
        reverse = directed and not symmetry.is_symmetric(csr)
        return brandes.Brandes(csr, self.transposed(csr) if reverse else csr)

    def votes(self, csr: Csr) -> votes.Votes:
        return votes.Votes(csr, self.threshold)

    def plan_segments(self, indptr: Tensor) -> hubs.Segments:
        return hubs.Segments(indptr, Hubs(indptr, min(self.threshold, hubs.LONGEST_ROW)))

    @contextmanager
    def vectors(self, walk: Walk, start: Tensor | float) -> Iterator[Vectors]:
        used = self.vectors_type(walk, start)
        try:
            yield used
        finally:  # Queued kernels write to host memory that is about to go.
            settle(str(walk.out_weight.device))

    def whole_solver(self, csr: Csr) -> one_launch.Solver | None:
        fits = (
            csr.nnz
            and csr.nnz + one_launch.NODE_COST * csr.num_rows <= one_launch.LARGEST[csr.prepared]
        )
        return one_launch.Solver(csr) if fits else None

    def bfs(self, csr: Csr, incoming: Csr | None, sources: Tensor, max_depth: int) -> Tensor:
        return bfs.bfs(csr, incoming, sources, max_depth)

    def shortest_paths(self, csr: Csr, sources: Tensor, cutoff: float) -> Tensor:
        return shortest_paths.shortest_paths(csr, sources, cutoff)

    def components(self, csr: Csr, symmetric: bool) -> Tensor:
        return components.components(csr, symmetric) if csr.nnz else super().components(csr, True)

    def number_groups(self, roots: Tensor) -> tuple[Tensor, Tensor]:
        return components.number_groups(roots)

    def core_numbers(self, simple: Csr) -> Tensor:
        return cores.core_numbers(simple)

    def triangles(self, simple: Csr) -> Tensor:
        return triangles.triangles(simple)

    def methods(self, job: str, csr: Csr) -> list[Method]:
        return _METHODS.get(job) or super().methods(job, csr)

    def sampler(self, choices: Choices) -> sampling.Sampler:
        return sampling.Sampler(choices)

    def walk(
        self, choices: Choices, starts: Tensor, length: int, bias: Bias | None, key: int
    ) -> Tensor:
        walk = walks.walk if len(choices.indices) else super().walk
        return walk(choices, starts, length, bias, key)

    def walk_method(self, choices: Choices, biased: bool) -> Method:
        return walks.method(choices, biased)

    def row_reduce(self, a: Tensor, op: str, dtype: str) -> Tensor:
        return dense.reduce(a, op, dtype)

    def row_scan(self, a: Tensor, op: str, dtype: str) -> Tensor:
        return dense.scan(a, op, dtype)

    def row_topk(self, a: Tensor, k: int, largest: bool) -> tuple[Tensor, Tensor]:
        return (super().row_topk if k > dense.LARGEST_K else dense.topk)(a, k, largest)


class _Product(Planned):
    def __call__(self, x: Tensor, out: Tensor | None = None) -> Tensor:
        if out is None and isinstance(self.plan, spmv.Plan) and self.csr.nnz:
            return self.plan.multiply(self.csr.values_as(x.dtype), x)
        return super().__call__(x, out)


class _BlockProduct(Planned):
    def _allocate(self, x: Tensor) -> Tensor:
        """Clearing the whole of a block could take a third of the time."""
        out, empty = x.new_empty((self.csr.num_rows, x.shape[1])), _empty_rows(self.csr)
        return out.zero_() if 4 * len(empty) > len(out) else out.index_fill_(0, empty, 0)


@per_pattern
def _empty_rows(csr: Csr) -> Tensor:
    return torch.nonzero(csr.lengths() == 0)[:, 0]


@per_pattern
def _plan(csr: Csr, threshold: int) -> spmv.Plan:
    return spmv.Plan(csr, threshold)


@per_pattern
def _block_plan(csr: Csr, threshold: int) -> spmm.Plan:
    return spmm.Plan(csr, threshold)


@per_pattern
def _fastest_plan(csr: Csr) -> spmv.Plan | blocked_spmv.Plan:
    plain = _plan(csr, HUB_THRESHOLD)
    if not blocked_plan.pays(csr):
        return plain
    return blocked_spmv.Plan(csr, plain, blocked_plan.geometry_for(csr.num_cols))
