"""Communities by label propagation: each node takes the heaviest label among its neighbours.

If all nodes move at once, two of them can swap labels for ever. So by default each step lets a
random half of the nodes move, of those whose neighbourhood has changed since they last looked.
"""

from __future__ import annotations

from collections.abc import Hashable
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.engine import graph_call
from trigraph.graph import engine_for, run_on
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import whole_number
from trigraph.kernels.choice import compiled_on_the_host
from trigraph.kernels.csr import Csr, per_matrix
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.generic.groups import least_rows
from trigraph.kernels.generic.randomness import Stream
from trigraph.kernels.generic.votes import SORTED_AT_ONCE, Votes
from trigraph.kernels.handover import on_host
from trigraph.labels import Labels, RangeLabels
from trigraph.results.partition import Partition

# After so many steps, which few graphs need, the CPU moves one node at a time. Each move then adds
# to the weight of the edges inside communities, which cannot go on for ever.
MOST_STEPS = 200

# A run takes about as long as this many products would, which decides whether compiling pays.
SWEEPS = 16


@graph_call
def label_propagation(
    G: Any,
    *,
    rounds: int | None = None,
    seed: int = 0,
    weight: Hashable | None = "weight",
    device: DeviceLike = None,
    backend: str | None = None,
) -> Partition:
    """Find communities quickly, by letting each node take the heaviest label of its neighbours.

    Each node starts with a label of its own. Self-loops have no vote. In a directed graph, both
    the edges into a node and those out of it vote.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        rounds: None goes on until each node's label is a heaviest one among its neighbours, which
            always comes about. A number runs so many rounds as LDBC Graphalytics defines them: all
            nodes move at once, and a tie goes to the label of the smallest integer id, or with
            other ids to that of the earliest row. Graphalytics itself has `weight=None`.
        seed: decides the order of the moves and the ties. `rounds` leaves nothing to chance.
        weight: the edge attribute that weighs the votes, or None to give each edge one.
        device, backend: where it runs. The partition is the same everywhere.

    Returns:
        A `Partition`.

    Raises:
        ValueError: if a weight is negative.

    Cost: each round reads every edge once. The default reads them some five to twenty times in all.

    >>> import networkx as nx
    >>> label_propagation(nx.barbell_graph(5, 0)).to_sets()
    [{0, 1, 2, 3, 4}, {5, 6, 7, 8, 9}]
    """
    rounds = None if rounds is None else whole_number("rounds", rounds)
    seed = whole_number("seed", seed)

    def propagate(graph: Adjacency, backend: Backend) -> Partition:
        votes = votes_of(graph, weight, backend)
        if rounds is None:
            labels = _until_stable(votes, seed)
        else:
            labels = _ranks(graph.labels, graph.csr.indptr)
            for _ in range(rounds):
                labels = votes.elect(labels)
        groups, sizes = backend.number_groups(least_rows(labels))
        name = "label_propagation"
        return Partition(graph.labels, groups, sizes, name=name, backend=backend.name)

    return run_on(G, engine_for(G, device, backend), weight, propagate, columns=SWEEPS)


def _ranks(nodes: Labels, like: Array) -> Array:
    """Each node's place among the ids if they are integers, and else its row."""
    ranks = arrays.arange(0, len(nodes), like, "int32")
    if not isinstance(nodes, RangeLabels):
        ids = nodes.to_array()
        if ids.dtype != object or all(isinstance(id_, int | np.integer) for id_ in ids):
            with suppress(OverflowError):
                ids = arrays.beside(ids.astype(np.int64, copy=False), like)
            ranks[arrays.beside(arrays.argsort(ids), like)] = arrays.copy(ranks)
    return ranks


def _until_stable(votes: Votes, seed: int) -> Array:
    like, n = votes.csr.indptr, votes.csr.num_rows
    labels = arrays.cast(Stream(seed, 0).permutation(n, like), "int32")
    stale, chance = votes.csr.lengths() > 0, Stream(seed, 1)
    for step in count():
        if not len(rows := arrays.nonzero(stale)[0]):
            break
        bits = chance.bits(rows + step * n)
        if step == MOST_STEPS:
            serial = compiled_on_the_host().votes(on_host(votes.csr))
            return arrays.beside(serial.settle(*map(on_host, (labels, rows[bits.argsort()]))), like)
        (drawn,) = arrays.nonzero(bits < 0)
        rows, salts = rows[drawn], arrays.cast(bits[drawn] & (2**31 - 1), "int32")
        elected = votes.elect(labels, rows, salts)
        stale[rows] = False
        (moves,) = arrays.nonzero(elected != labels[rows])
        labels[rows[moves]] = elected[moves]
        votes.mark_neighbors(rows[moves], stale)
    return labels


def votes_of(graph: Adjacency, weight: Hashable | None, backend: Backend) -> Votes:
    matrix = graph.matrix(weight)
    graph.require_nonnegative(matrix, "label propagation")
    return _votes(matrix, graph.directed, backend)


@per_matrix
def _votes(matrix: Csr, directed: bool, backend: Backend) -> Votes:
    csr = Csr(matrix.indptr, matrix.indices, matrix.values, matrix.num_cols)
    if directed:
        csr = _side_by_side(csr, backend.transpose(csr))
    return backend.votes(csr if csr.values is None else csr.with_values(_in_fixed_point(csr)))


def _side_by_side(left: Csr, right: Csr) -> Csr:
    """Each row of one matrix, followed by the same row of the other."""
    size, like = left.nnz + right.nnz, left.indptr
    indices = arrays.empty(size, left.indices.dtype, like)
    values = None if left.values is None else arrays.empty(size, left.values.dtype, like)
    for part, before in (left, right.indptr), (right, left.indptr[1:]):
        for at, rows in part.pieces(SORTED_AT_ONCE):
            places = arrays.take(before, rows) + arrays.arange(at.start, at.stop, like)
            indices[places] = part.indices[at]
            if values is not None and part.values is not None:
                values[places] = part.values[at]
    return Csr(left.indptr + right.indptr, indices, values, left.num_cols)


def _in_fixed_point(csr: Csr) -> Array:
    """The values as int64, each row scaled by a power of two to add up to under 2^62."""
    assert csr.values is not None
    xp, lengths = arrays.library(csr.indptr), arrays.cast(csr.lengths(), "float64")
    fixed = arrays.empty(csr.nnz, "int64", lengths)
    for at, rows in csr.pieces(SORTED_AT_ONCE):
        weights = arrays.cast(csr.values[at], "float64") * (rows != csr.indices[at])
        if len(rows):
            first, last = int(rows[0]), int(rows[-1])
            peaks = arrays.segment_reduce(weights, "max", csr.indptr[first : last + 2] - at.start)
            mantissas, exponents = xp.frexp(weights)
            room = 62 - xp.frexp(lengths[first : last + 1])[1] - xp.frexp(peaks)[1]
            shifts = (62 - exponents - room[rows - first]).clip(0, 63)
            fixed[at] = arrays.cast(mantissas * 2.0**62, "int64") >> shifts
    return fixed
