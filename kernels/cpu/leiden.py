"""Leiden's and Louvain's methods, after Traag, Waltman and van Eck, and Blondel and others.

On the way up, nodes move to the communities that suit them best, and each community becomes a node
of the next level. Leiden first cuts the communities into parts and makes nodes of those, so that a
part can still leave. On the way down, the nodes of each level move once more, as in Rotta and
Noack's multilevel refinement. That gains about as much as a second way up, in half the time. Last,
a community that has fallen apart is split into its components, which can only add modularity.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy import uint32

from trigraph.kernels.cpu.atomics import compare_and_swap
from trigraph.kernels.cpu.components import flatten
from trigraph.kernels.cpu.jit import claim, jit, unsigned
from trigraph.kernels.cpu.label_sums import TOTAL_WEIGHT
from trigraph.kernels.cpu.levels import NO_NODES, Edges, Level, merge, stored
from trigraph.kernels.cpu.modularity import modularity, weigh_rows, weight_scale
from trigraph.kernels.cpu.moves import Mover
from trigraph.kernels.cpu.phases import inlined
from trigraph.kernels.csr import Csr
from trigraph.kernels.threads import in_pieces, run_shared

# The stored levels together get this many times the graph's bytes, or half of it if the graph needs
# a transpose too. Each level may take a share of what is left.
ROOM, SHARE = 2, 0.6

_ROWS = 512  # in a task


def find_communities(
    sides: Sequence[Csr], resolution: float, seed: int, refine: bool
) -> tuple[np.ndarray, float]:
    """See `Backend.find_communities`."""
    if sides[0].value_range()[1] == 0:
        return np.arange(sides[0].num_rows, dtype=np.int32), 0.0
    size = sum(
        a.nbytes for a in (sides[0].indptr, sides[0].indices, sides[0].values) if a is not None
    )
    labels = _search(_first_level(sides), resolution, seed, refine, ROOM * size // len(sides))
    roots = _split(sides[0], labels)
    return roots, modularity(sides, roots, resolution)


def _first_level(sides: Sequence[Csr]) -> Level:
    """The graph itself. Any weights are scaled so that little is lost if they become integers."""
    degrees = np.empty((sides[0].num_rows, len(sides)), np.float32)
    lengths = np.zeros(len(degrees), uint32)
    for side, csr in enumerate(sides):
        degrees[:, side] = weigh_rows(csr, len(sides) == 2, NO_NODES)[0]
        lengths += csr.lengths().astype(uint32)
    if sides[0].values is None:
        return Level(
            tuple(Edges.of(csr, np.empty(0, np.float32)) for csr in sides), degrees, lengths
        )
    scale = TOTAL_WEIGHT * 2.0 ** -math.frexp(degrees.sum(dtype=float))[1]
    degrees *= scale
    return Level(tuple(Edges.of(csr, _scaled(csr, scale)) for csr in sides), degrees, lengths)


def _scaled(csr: Csr, scale: float) -> np.ndarray:
    values, weights, first = (
        np.asarray(csr.values),
        np.empty(csr.nnz, np.float32),
        weight_scale(csr),
    )

    def convert(piece: slice) -> None:
        weights[piece] = np.multiply(values[piece], first, dtype=float) * scale

    in_pieces(convert, csr.nnz)
    return weights


def _search(level: Level, resolution: float, seed: int, refine: bool, room: int) -> np.ndarray:
    """Each node's community. Only nodes without weight can share the community 0."""
    mover, labels = Mover(level, resolution, seed), np.arange(level.size, dtype=uint32)
    below: list[tuple[Level, np.ndarray]] = []
    while True:
        mover.move(level, labels, from_singletons=not (refine and below))
        merged = merge(level, mover.refine(level, labels) if refine else labels, labels)
        if merged is None:
            break
        view, parents, labels = merged
        below.append((level, parents))
        level, taken = stored(view, int(SHARE * room))
        room -= taken
        del view, merged

    labels = np.arange(level.size, dtype=uint32)
    while below:
        level, parents = below.pop()
        labels = labels[parents]
        mover.move(level, labels, from_singletons=False)
    return labels


@inlined
def _root(parents: np.ndarray, row: np.uint32) -> np.uint32:
    while parents[parents[row]] != parents[row]:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return parents[row]


@jit
def _join_inside(
    tickets: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    labels: np.ndarray,
    parents: np.ndarray,
) -> None:
    """Join the ends of each edge inside a community, in a forest whose parents are lesser rows."""
    while True:
        first = claim(tickets) * _ROWS
        if first >= len(labels):
            return
        for row in range(first, min(first + _ROWS, len(labels))):
            own, root = labels[row], parents[row]
            for entry in range(indptr[row], indptr[row + 1] if own else indptr[row]):
                other = indices[entry]
                if (labels[other] == own) & (parents[parents[other]] != root):
                    while True:
                        one, other = _root(parents, root), _root(parents, other)
                        root, other = min(one, other), max(one, other)
                        if root == other or compare_and_swap(parents, other, other, root) == other:
                            break


def _split(csr: Csr, labels: np.ndarray) -> np.ndarray:
    """For each row, the least row that it reaches inside its community."""
    parents = np.arange(len(labels), dtype=uint32)
    run_shared(_join_inside, csr.nnz, unsigned(csr.indptr), unsigned(csr.indices), labels, parents)
    flatten(parents)
    return parents.view(np.int32)
