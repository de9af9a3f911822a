"""The "torch" backend."""

from __future__ import annotations

import torch
from torch import Tensor

from trigraph.kernels import arrays
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr, per_pattern
from trigraph.kernels.fallback import spmv, structure, transpose
from trigraph.kernels.product import Planned
from trigraph.kernels.row_terms import accumulator
from trigraph.kernels.triage import Method


def _settle_mkl() -> None:
    """Call once, on one thread, each function that torch hands to MKL and that we use.

    MKL picks a kernel in a function's first call. If several threads make that call together, one
    can get a kernel of half the precision: https://github.com/pytorch/pytorch/issues/188792.
    """
    for dtype in torch.float32, torch.float64:
        for function in torch.sqrt, torch.exp, torch.log, torch.log2:
            function(torch.ones(1, dtype=dtype, device="cpu"))


_settle_mkl()


class TorchBackend(Backend):
    """Dense matrices may have any strides, and 16-bit floats."""

    name = "torch"
    takes_tensors = True

    def transpose(self, csr: Csr) -> Csr:
        return transpose.transpose(csr)

    def product(self, csr: Csr, block: bool = False) -> Planned:
        return Planned(csr, _plan(csr))

    def row_sums(self, csr: Csr) -> tuple[Tensor, int]:
        return self.product(csr).row_sums()

    def bfs(self, csr: Csr, incoming: Csr | None, sources: Tensor, max_depth: int) -> Tensor:
        return structure.bfs(csr, sources, max_depth)

    def shortest_paths(self, csr: Csr, sources: Tensor, cutoff: float) -> Tensor:
        return structure.shortest_paths(csr, sources, cutoff)

    def components(self, csr: Csr, symmetric: bool) -> Tensor:
        return structure.components(csr)

    def core_numbers(self, simple: Csr) -> Tensor:
        return structure.core_numbers(simple)

    def methods(self, job: str, csr: Csr) -> list[Method]:
        return structure.methods(job, csr) or super().methods(job, csr)

    def row_reduce(self, a: Tensor, op: str, dtype: str) -> Tensor:
        if op == "max":
            return a.amax(1)
        return arrays.cast(a.sum(1, dtype=getattr(torch, accumulator(op, a.dtype))), dtype)

    def row_scan(self, a: Tensor, op: str, dtype: str) -> Tensor:
        if op == "max":
            return a.cummax(1).values
        # On a GPU, torch sums a lone row in an order that changes from run to run.
        rows = a.expand(2, -1) if a.is_cuda and a.shape[0] == 1 else a
        sums = rows.cumsum(1, dtype=getattr(torch, accumulator(op, a.dtype)))
        return arrays.cast(sums[: a.shape[0]], dtype)

    def row_topk(self, a: Tensor, k: int, largest: bool) -> tuple[Tensor, Tensor]:
        # `torch.topk` has no rule for ties, so this sorts.
        positions = arrays.argsort(a, descending=largest)[:, :k].contiguous()
        return a.gather(1, positions), positions


@per_pattern
def _plan(csr: Csr) -> spmv.Plan:
    return spmv.Plan(csr)
