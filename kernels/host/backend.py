"""The "scipy" backend."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr, per_matrix
from trigraph.kernels.host import structure, vectors
from trigraph.kernels.product import ROUGH_DEPTH, Product
from trigraph.kernels.row_terms import accumulator
from trigraph.kernels.sums import TreeSum
from trigraph.kernels.triage import Method
from trigraph.kernels.vectors import Vectors, Walk


class ScipyBackend(Backend):
    name = "scipy"

    def transpose(self, csr: Csr) -> Csr:
        order = arrays.sort_ids(csr.indices, csr.num_cols)[1]
        indptr = arrays.offsets_of(arrays.tally(csr.indices, csr.num_cols))
        values = None if csr.values is None else csr.values[order]
        return Csr(indptr, csr.rows()[order], values, csr.num_rows)

    def product(self, csr: Csr, block: bool = False) -> Product:
        return _product(csr, False)

    def row_sums(self, csr: Csr) -> tuple[np.ndarray, int]:
        tree = TreeSum(csr.indptr)
        return tree(arrays.cast(csr.values, "float64")), tree.depth

    def sweep(
        self, csr: Csr, *, inward: bool, symmetric: bool, block: bool = False, precise: bool = True
    ) -> Product:
        if not precise and (inward or symmetric) and csr.num_rows <= ROUGH_DEPTH:
            return _product(csr, True)
        return super().sweep(csr, inward=inward, symmetric=symmetric)

    def vectors(self, walk: Walk, start: np.ndarray | float) -> AbstractContextManager[Vectors]:
        plain = walk.pool is None and walk.leak is None and not walk.precise
        if walk.columns == 1 and plain and len(walk.out_weight) <= ROUGH_DEPTH:
            return nullcontext(vectors.Vectors(walk, start))
        return super().vectors(walk, start)

    def bfs(
        self, csr: Csr, incoming: Csr | None, sources: np.ndarray, max_depth: int
    ) -> np.ndarray:
        return structure.bfs(csr, sources, max_depth)

    def shortest_paths(self, csr: Csr, sources: np.ndarray, cutoff: float) -> np.ndarray:
        return structure.shortest_paths(csr, sources, cutoff)

    def components(self, csr: Csr, symmetric: bool) -> np.ndarray:
        return structure.components(csr, "weak")

    def strong_components(self, csr: Csr) -> np.ndarray:
        return structure.components(csr, "strong")

    def core_numbers(self, simple: Csr) -> np.ndarray:
        return structure.core_numbers(simple)

    def methods(self, job: str, csr: Csr) -> list[Method]:
        return [structure.METHODS[job]] if job in structure.METHODS else super().methods(job, csr)

    def row_scan(self, a: np.ndarray, op: str, dtype: str) -> np.ndarray:
        scan = (np.add if op == "sum" else np.maximum).accumulate
        return arrays.cast(scan(a, 1, accumulator(op, a.dtype)), dtype)


@per_matrix
def _product(csr: Csr, pushed: bool) -> Product:
    from trigraph.kernels.host.products import Pulled, Pushed  # Reading a file needs no SciPy.

    return Pushed(csr) if pushed else Pulled(csr)
