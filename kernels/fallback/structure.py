"""Searches, components and core numbers in torch, a whole frontier in each round."""

from __future__ import annotations

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from trigraph.kernels import arrays
from trigraph.kernels.csr import Csr
from trigraph.kernels.generic.frontier import TooDeepError, entries_of, scatter_add, scatter_min
from trigraph.kernels.triage import Method, whole_arrays

# A round takes some twenty calls however small its frontier is, so the CPU gets a deeper graph.
MOST_ROUNDS = 512


def methods(job: str, csr: Csr) -> list[Method]:
    deep = f"; after {MOST_ROUNDS} rounds the CPU starts again"
    primitives = {
        "bfs": f"a gather over the frontier's edges{deep}",
        "shortest_paths": f"a scattered minimum over the frontier's edges{deep}",
        "components": "a scattered minimum over all edges, then pointer jumping",
        "core_numbers": f"a scattered sum over the peeled nodes' edges{deep}",
    }
    return [whole_arrays(csr.indptr, primitives[job])] if job in primitives else []


def _rounds() -> Iterator[int]:
    yield from range(1, MOST_ROUNDS + 1)
    raise TooDeepError


def bfs(csr: Csr, sources: Tensor, max_depth: int) -> Tensor:
    hops, frontier = arrays.full(csr.num_rows, -1, "int32", sources), sources
    hops[sources] = 0
    for depth in _rounds():
        if depth > max_depth or not len(frontier):
            break
        found = []
        for _, entries in entries_of(csr, frontier):
            targets = csr.indices[entries]
            found.append(targets[hops[targets] < 0].unique())
            hops[found[-1]] = depth
        frontier = torch.cat(found)
    return hops


def shortest_paths(csr: Csr, sources: Tensor, cutoff: float) -> Tensor:
    """Bellman and Ford's method, over the edges of the nodes that the last round brought nearer."""
    assert csr.values is not None
    distances, frontier = arrays.full(csr.num_rows, math.inf, "float64", sources), sources
    distances[sources] = 0
    for _ in _rounds():
        if not len(frontier):
            break
        found = []
        for owners, entries in entries_of(csr, frontier):
            targets = csr.indices[entries]
            offers = distances[frontier[owners]] + csr.values[entries]
            nearer = (offers < distances[targets]) & (offers <= cutoff)
            found.append(targets[nearer])
            scatter_min(distances, found[-1], offers[nearer])
        frontier = torch.cat(found).unique()
    return distances


def components(csr: Csr) -> Tensor:
    """Hang each tree under the least root beside it, and flatten. Two rounds halve the trees."""
    roots = arrays.arange(0, csr.num_rows, csr.indptr, "int32")
    while True:
        parents = roots.clone()
        for at, rows in csr.pieces():
            ends = roots[rows], roots[csr.indices[at]]
            scatter_min(parents, torch.maximum(*ends), torch.minimum(*ends))
        if torch.equal(parents, roots):
            return roots
        while not torch.equal(roots := parents[parents], parents):
            parents = roots


def core_numbers(simple: Csr) -> Tensor:
    """Peel the nodes of least degree, level by level. A peeled node's degree is its core number."""
    degrees, level = simple.lengths("int32"), 0
    left = arrays.arange(0, simple.num_rows, degrees)
    frontier = left[:0]
    for _ in _rounds():
        if not len(frontier):
            if not len(left := left[degrees[left] > level]):
                break
            level = int(degrees[left].min())
            frontier = left[degrees[left] == level]
        found = []
        for _, entries in entries_of(simple, frontier):
            targets = simple.indices[entries]
            targets = targets[degrees[targets] > level]
            scatter_add(degrees, targets, torch.full_like(targets, -1))
            found.append(targets[degrees[targets] <= level].unique())
            degrees[found[-1]] = level
        frontier = torch.cat(found)
    return degrees
