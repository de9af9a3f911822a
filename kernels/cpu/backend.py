"""The "numba" backend. It finishes every row itself, so the hub threshold changes nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.cpu import (
    bfs,
    block_vectors,
    brandes,
    components,
    cores,
    dijkstra,
    entries,
    factorize,
    induced,
    leiden,
    local,
    modularity,
    sampling,
    segments,
    small,
    spmm,
    spmv,
    strings,
    tiles,
    transpose,
    triangles,
    undirected,
    vectors,
    votes,
    walks,
)
from trigraph.kernels.csr import Csr, per_matrix, per_pattern
from trigraph.kernels.generic.draws import Choices
from trigraph.kernels.generic.walks import Bias
from trigraph.kernels.local import LocalRanks, LocalWalks
from trigraph.kernels.product import Planned, Product
from trigraph.kernels.triage import Method
from trigraph.kernels.vectors import Vectors, Walk

_METHODS = {
    "bfs": bfs.METHOD,
    "shortest_paths": dijkstra.METHOD,
    "components": components.METHOD,
    "core_numbers": cores.METHOD,
    "triangles": triangles.METHOD,
}


class NumbaBackend(Backend):
    name = "numba"
    vectors_type = block_vectors.Vectors

    def transpose(self, csr: Csr) -> Csr:
        return transpose.transpose(csr)

    def induced(self, csr: Csr, keep: np.ndarray) -> Csr:
        return induced.induced(csr, keep)

    def product(self, csr: Csr, block: bool = False) -> Planned:
        return Planned(csr, _plan(csr, block))

    def row_sums(self, csr: Csr) -> tuple[np.ndarray, int]:
        return self.product(csr).row_sums()

    def sweep(
        self, csr: Csr, *, inward: bool, symmetric: bool, block: bool = False, precise: bool = True
    ) -> Product:
        if block:
            return super().sweep(csr, inward=inward, symmetric=symmetric, block=True)
        if csr.prepared and not precise and csr.nnz + csr.num_rows <= small.LARGEST:
            return _small(self.transposed(csr) if inward and not symmetric else csr)
        return tiles.Product(_tiled(csr if inward or symmetric else self.transposed(csr)), precise)

    def vectors(self, walk: Walk, start: np.ndarray | float) -> AbstractContextManager[Vectors]:
        if isinstance(walk.sweep, small.Product):
            return nullcontext(small.Vectors(walk, start))
        return nullcontext((vectors if walk.columns == 1 else block_vectors).Vectors(walk, start))

    def merge_entries(self, keys: Array, weights: Array, how: str) -> tuple[Array, Array]:
        return entries.merge_entries(keys, weights, how)

    def factorize(self, columns: Sequence[Array]) -> tuple[Array, Array]:
        return factorize.factorize(columns)

    def factorize_text(self, chunks: Sequence[tuple[Array, Array]]) -> tuple[Array, ...] | None:
        return factorize.factorize_text(chunks)

    def pack_text(self, objects: Array) -> tuple[Array, Array] | None:
        return strings.pack_text(objects)

    def push_locally(self, csr: Csr, walks: LocalWalks) -> Iterator[LocalRanks]:
        return local.push_locally(csr, walks)

    def find_communities(
        self, sides: Sequence[Csr], resolution: float, seed: int, refine: bool
    ) -> tuple[np.ndarray, float]:
        return leiden.find_communities(sides, resolution, seed, refine)

    def modularity(self, sides: Sequence[Csr], groups: np.ndarray, resolution: float) -> float:
        return modularity.modularity(sides, groups, resolution)

    def brandes(self, csr: Csr, directed: bool) -> brandes.Brandes:
        return brandes.Brandes(csr)

    def votes(self, csr: Csr) -> votes.Votes:
        return votes.Votes(csr)

    def sampler(self, choices: Choices) -> sampling.Sampler:
        return sampling.Sampler(choices)

    def walk(
        self, choices: Choices, starts: Array, length: int, bias: Bias | None, key: int
    ) -> Array:
        return walks.walk(choices, starts, length, bias, key)

    def walk_method(self, choices: Choices, biased: bool) -> Method:
        return walks.method(choices, biased)

    def plan_segments(self, indptr: np.ndarray) -> segments.Segments:
        return segments.Segments(indptr)

    def without_loops(self, csr: Csr) -> Csr:
        return undirected.without_loops(csr)

    def _join(self, forth: Csr, back: Csr, combine: str | None) -> Csr:
        return undirected.join(forth, back, combine)

    def bfs(
        self, csr: Csr, incoming: Csr | None, sources: np.ndarray, max_depth: int
    ) -> np.ndarray:
        return bfs.bfs(csr, incoming, sources, max_depth)

    def shortest_paths(self, csr: Csr, sources: np.ndarray, cutoff: float) -> np.ndarray:
        return dijkstra.shortest_paths(csr, sources, cutoff)

    def components(self, csr: Csr, symmetric: bool) -> np.ndarray:
        return components.components(csr, symmetric)

    def number_groups(self, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return components.number_groups(roots)

    def core_numbers(self, simple: Csr) -> np.ndarray:
        return cores.core_numbers(simple)

    def triangles(self, simple: Csr) -> np.ndarray:
        return triangles.triangles(simple)

    def methods(self, job: str, csr: Csr) -> list[Method]:
        return [_METHODS[job]]

    def row_scan(self, a: np.ndarray, op: str, dtype: str) -> np.ndarray:
        plan = self.plan_segments(np.arange(len(a) + 1) * a.shape[1])
        return plan.scan(a.reshape(-1), op, dtype).reshape(a.shape)


@per_pattern
def _plan(csr: Csr, block: bool) -> spmv.Plan:
    return spmm.Plan(csr) if block else spmv.Plan(csr)


@per_matrix
def _small(csr: Csr) -> small.Product:
    return small.Product(csr)


@per_matrix
def _tiled(csr: Csr) -> tiles.Tiled:
    return tiles.Tiled(csr)
