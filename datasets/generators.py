"""Seeded graphs, built on the device asked for. A seed gives the same graph on every device."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency, check_node_count
from trigraph.convert.assemble import assemble
from trigraph.engine import Engine, graph_call
from trigraph.graph import Graph, build, engine_for, unwrap
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.checks import real_number, whole_number
from trigraph.kernels.csr import Csr, runs_of_rows
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.generic.randomness import Stream
from trigraph.labels import IntLabels, RangeLabels

# Graph500's chances for the quadrants are 0.57, 0.19, 0.19 and 0.05. These are the running sums.
_QUADRANTS = [round(share * 2**16) for share in (0.57, 0.76, 0.95)]


def _on(device: str) -> Array:
    """An array of the kind that `device` holds."""
    return arrays.to_device(np.empty(0), device)


def _piece_size(like: Array) -> int:
    """How many edges to make at once: what stays in a CPU's cache, or keeps a GPU busy."""
    return 1 << (17 if isinstance(like, np.ndarray) else 22)


@graph_call
def rmat(scale: int, edge_factor: int = 16, seed: int = 0, *, device: DeviceLike = None) -> Graph:
    """A random directed R-MAT graph with Graph500's parameters, which has a few very large hubs.

    Args:
        scale: the graph has `2 ** scale` nodes, with shuffled ids.
        edge_factor: how many edges to draw for each node. Repeats merge, and self-loops and
            isolated nodes stay.
        seed: the same seed gives the same graph on every device.
        device: where the graph lives. By default a large one goes to the GPU if there is one.

    Returns:
        An unweighted `Graph` whose nodes count from 0.

    Raises:
        ValueError: an argument is negative, or `scale` is above 30.

    Cost: O(scale) for each edge drawn, and a sort of the edges.

    >>> rmat(4).num_nodes
    16
    """
    n = 1 << min(whole_number("scale", scale), 64)
    check_node_count(n)
    count = n * whole_number("edge_factor", edge_factor)
    return build(Engine.of(device), partial(_rmat, int(scale), count, seed))


def _rmat(scale: int, count: int, seed: int, engine: Engine) -> Adjacency:
    n, like = 1 << scale, _on(engine.place(count))
    shuffle = arrays.cast(Stream(seed, 0).permutation(n, like), "int32")
    streams = [Stream(seed, 1 + level // 4) for level in range(0, scale, 4)]
    sources, targets = (arrays.empty(count, "int32", like) for _ in range(2))
    for start in range(0, count, _piece_size(like)):
        end = min(start + _piece_size(like), count)
        counters = arrays.arange(start, end, like)
        source, target = (arrays.zeros(end - start, "int32", like) for _ in range(2))
        for level in range(scale):
            if level % 4 == 0:
                bits = streams[level // 4].bits(counters)
            draw = arrays.cast(bits >> 16 * (level % 4), "int32") & 0xFFFF
            past_a, past_b, past_c = (draw >= edge for edge in _QUADRANTS)
            source, target = 2 * source + past_b, 2 * target + (past_a ^ past_b ^ past_c)
        sources[start:end], targets[start:end] = shuffle[source], shuffle[target]
    return assemble(RangeLabels(n), sources, targets, None, directed=True)


@graph_call
def grid(side: int, keep: float = 1.0, seed: int = 0, *, device: DeviceLike = None) -> Graph:
    """An undirected square grid, of which some edges may be left out at random.

    Args:
        side: the number of rows, and of columns.
        keep: the chance of keeping each edge.
        seed: the same seed gives the same graph on every device.
        device: where the graph lives. By default a large one goes to the GPU if there is one.

    Returns:
        An unweighted `Graph`, in which the node in row r and column c is `r * side + c`.

    Raises:
        ValueError: `keep` is outside [0, 1], or `side` is negative or gives 2 ** 31 nodes or more.

    Cost: a sort of the edges, of which there are about `2 * keep * side ** 2`.

    >>> grid(3).neighbors(4)
    [1, 3, 5, 7]
    """
    n = whole_number("side", side) ** 2
    check_node_count(n)
    if not 0 <= (keep := real_number("keep", keep)) <= 1:
        raise ValueError(f"keep must be between 0 and 1, not {keep}")
    return build(Engine.of(device), partial(_grid, int(side), keep, seed))


def _grid(side: int, keep: float, seed: int, engine: Engine) -> Adjacency:
    n = side * side
    like = _on(engine.place(round(4 * n * keep)))
    xp, ids = arrays.library(like), arrays.arange(0, n, like, "int32").reshape(side, side)
    sources = xp.concat([ids[:, :-1].flatten(), ids[:-1].flatten()])
    targets = xp.concat([ids[:, 1:].flatten(), ids[1:].flatten()])
    kept = Stream(seed, 0).below(2**53, arrays.arange(0, len(sources), like)) < round(keep * 2**53)
    return assemble(RangeLabels(n), sources[kept], targets[kept], None, directed=False)


@graph_call
def lift(G: Any, k: int, seed: int = 0, *, device: DeviceLike = None) -> Graph:
    """A random k-lift of `G`: a graph k times as large whose exact PageRank is known.

    Each node becomes k copies, and each edge u -> v becomes k edges that join the copies of u to
    those of v by a random rotation. Every copy has 1 / k of its base node's PageRank.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        k: the number of copies.
        seed: the same seed gives the same graph on every device.
        device: where to build it. By default a `Graph` or a tensor stays where it is.

    Returns:
        A `Graph` L with the direction and weights of `G`, and shuffled rows. The node labelled `c`
        is a copy of `G.nodes[c // k]`, so `numpy.asarray(L.nodes) // k` gives each row's base row.

    Raises:
        ValueError: `k` is below 1, or the lift would have 2 ** 31 nodes or more.

    Cost: about proportional to k * edges. The edges are made in pieces, and never held twice.

    >>> L = lift(grid(2), 10)
    >>> L.num_nodes, L.num_edges
    (40, 40)
    """
    k = whole_number("k", k, least=1)
    return build(engine_for(G, device), partial(_lift, G, k, seed))


def _lift(G: Any, k: int, seed: int, engine: Engine) -> Adjacency:
    base = unwrap(G, engine, "weight")
    check_node_count(base.num_nodes * k)
    home = base.device if isinstance(G, Graph) or arrays.is_tensor(G) else None
    base = base.to(engine.place(base.csr.nnz * k, home))
    csr, like = base.csr, base.csr.indptr

    ids = Stream(seed, 0).permutation(base.num_nodes * k, like)
    row_of = arrays.empty(len(ids), "int64", like)
    row_of[ids] = arrays.arange(0, len(ids), like)
    turns = _rotations(base, k, Stream(seed, 1))
    indptr = arrays.offsets_of(csr.lengths()[ids // k])
    indices = arrays.empty(csr.nnz * k, "int32", like)
    # Weights with a history are gathered at the end, in one step, from the entries noted here.
    noted = csr.values if csr.tracked is None else arrays.arange(0, csr.nnz, like)
    carried = [part for part in (noted, base.multiplicity) if part is not None]
    lifted = [arrays.empty(len(indices), part.dtype, like) for part in carried]

    # Whole rows at a time, so that only a piece of the edges is ever sorted or held twice.
    for run, span in runs_of_rows(indptr, len(indices), _piece_size(like)):
        start, end, offsets = span.start, span.stop, indptr[run.start : run.stop + 1]
        own = arrays.owners(offsets[1:] - offsets[:-1], end - start)
        copies = ids[run][own]
        entries = csr.indptr[copies // k] + arrays.arange(start, end, like) - offsets[own]
        targets = arrays.cast(csr.indices[entries], "int64") * k + (copies + turns[entries]) % k
        targets = row_of[targets]
        order = arrays.sort_ids(own * len(ids) + targets, len(offsets) * len(ids))[1]
        indices[start:end] = targets[order]
        for part, out in zip(carried, lifted, strict=True):
            out[start:end] = part[entries[order]]

    values = None if csr.values is None else lifted[0]
    if csr.tracked is not None:
        values = csr.tracked[arrays.to_tensor(values)]
    counts = None if base.multiplicity is None else lifted[-1]
    csr = Csr(indptr, indices, values, len(ids))
    # Labels are only ever looked up on the host, and would take 8 bytes a node from the GPU.
    return replace(base, labels=IntLabels(arrays.to_numpy(ids)), csr=csr, multiplicity=counts)


def _rotations(base: Adjacency, k: int, stream: Stream) -> Array:
    """For each entry u -> v, the turn that takes copy i of u to copy i + turn of v."""
    rows, columns = (arrays.cast(ends, "int64") for ends in (base.csr.rows(), base.csr.indices))
    xp = arrays.library(rows)
    if base.directed:
        return stream.below(k, rows << 32 | columns)
    # The way back must undo the way there, so a self-loop stays a self-loop.
    pair = xp.minimum(rows, columns) << 32 | xp.maximum(rows, columns)
    return stream.below(k, pair) * xp.sign(columns - rows) % k
