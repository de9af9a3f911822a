"""Mini-batches for a graph neural network: a few neighbours of each node, hop by hop."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Set
from itertools import accumulate, pairwise
from typing import Any

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.rows.choices import choices_of, key_of, weights_to_draw_by
from trigraph.convert.node_list import node_list
from trigraph.engine import Engine, graph_call, rereadable
from trigraph.errors import brief
from trigraph.graph import engine_for, unwrap
from trigraph.kernels import arrays
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import whole_number
from trigraph.kernels.csr import Csr, per_matrix
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.generic.sampling import ALL, Batch, NoSuchRowError, Sampler, is_first
from trigraph.kernels.triage import Step
from trigraph.results.sample import Sample

DIRECTIONS = "in", "out", "both"

# No node has this many edges.
_LARGEST_FANOUT = 2**32 - 1


@graph_call
def sample_neighbors(
    G: Any,
    seeds: Any,
    fanouts: Iterable[int],
    *,
    direction: str = "in",
    replace: bool = False,
    weight: Hashable | None = None,
    seed: int | None = None,
    device: DeviceLike = None,
    backend: str | None = None,
) -> Sample:
    """Draw a few edges of each seed, then of each node that those reach, and so on.

    Each node is expanded once, in the hop after it was first reached.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        seeds: labels, in order. A repeat is dropped. A set or a Boolean mask goes in row order. An
            integer tensor on the graph's GPU stays there.
        fanouts: for each hop, the most edges to draw at a node. -1 takes them all.
        direction: "in" draws the edges into a node, along which PyG passes messages. "out" draws
            those that leave it, and "both" draws from the two together.
        replace: whether an edge may be drawn again. A node with an edge then gets the full fanout.
        weight: the name of the weights to draw in proportion to, or None for even chances. An
            edge of weight 0 is never drawn.
        seed: an integer in `range(2**64)`, which gives the same unweighted sample on every device
            and backend. None takes one from torch's generator.
        device: where to run. See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.

    Returns:
        A `Sample`, whose tensors are on the device where it ran.

    Raises:
        ValueError: a seed is not a node, a fanout is below -1, or a weight is negative.
        MemoryError: a hop would not fit in memory.

    Cost: in proportion to the edges drawn, times the logarithm of the degree if by weight. The
        first call on a `Graph` sorts its edges for that direction and weight, and keeps them.

    >>> from trigraph import Graph
    >>> G = Graph.from_edges(["b", "c", "d"], ["a", "a", "b"])
    >>> batch = sample_neighbors(G, ["a"], [2, 2])
    >>> G.nodes[batch.nodes], batch.edge_index.tolist(), batch.nodes_per_hop
    (['a', 'b', 'c', 'd'], [[1, 2, 3], [0, 0, 1]], [1, 2, 1])
    """
    checks.check_choice("direction", direction, DIRECTIONS)
    checks.check_flag("replace", replace)
    counts, key = _fanouts(fanouts, replace), key_of(seed)
    seeds = rereadable(seeds)

    def sample(engine: Engine) -> Sample:
        graph = unwrap(G, engine, weight)
        chosen = engine.backend_for(graph.csr)
        graph = graph.adopted(chosen)
        nodes, matrix = node_list(seeds, "seeds", graph), weights_to_draw_by(graph, weight)
        sampler = _sampler(matrix, direction, graph.directed, chosen)
        try:
            batch = sampler.batch(nodes.rows, counts, bool(replace), key)
        except NoSuchRowError:
            raise nodes.error() from None
        if direction == "both" and graph.directed:
            batch = _pointing_as_stored(batch, graph.csr, bool(replace))
        return Sample(*batch)

    return engine_for(G, device, backend, given=[seeds]).run(sample)


def _fanouts(given: Any, replace: bool) -> list[int]:
    given = given.tolist() if arrays.is_array(given) else given
    if not isinstance(given, Iterable) or isinstance(given, str | Set | Mapping):
        raise TypeError(
            f"fanouts must list a number for each hop, such as [10, 5], not {brief(given)}"
        )
    fanouts = [whole_number("a fanout", each, ALL) for each in given]
    if replace and (most := max(fanouts, default=0)) > _LARGEST_FANOUT:
        raise MemoryError(f"with replacement, a fanout of {most:,} needs too much memory")
    return [min(each, _LARGEST_FANOUT) for each in fanouts]


@per_matrix
def _sampler(matrix: Csr, direction: str, directed: bool, backend: Backend) -> Sampler:
    return backend.sampler(choices_of(matrix, direction, directed, backend))


def _pointing_as_stored(batch: Batch, csr: Csr, replace: bool) -> Batch:
    """Turn the out-edges around. Without replacement, an edge drawn at both ends stays once."""
    nodes, ends, ids, sizes, counts = batch
    xp = arrays.library(ids)
    ends = xp.where(csr.indices[ids] == nodes[ends[1]], ends, xp.stack([ends[1], ends[0]]))
    if not replace:
        (kept,) = arrays.nonzero(is_first(ids, csr.nnz))
        cuts = [int(xp.searchsorted(kept, end)) for end in accumulate(counts, initial=0)]
        ends, ids = arrays.cast(ends[:, kept], "int64"), ids[kept]
        counts = [end - start for start, end in pairwise(cuts)]
    return Batch(nodes, ends, ids, sizes, counts)


def sampling_steps(
    graph: Adjacency,
    weight: Hashable | None,
    backend: Backend,
    *,
    fanouts: Iterable[int] = (10,),
    direction: str = "in",
    replace: bool = False,
) -> list[Step]:
    """For `explain`."""
    checks.check_choice("direction", direction, DIRECTIONS)
    checks.check_flag("replace", replace)
    sampler = _sampler(weights_to_draw_by(graph, weight), direction, graph.directed, backend)
    method, indptr = sampler.method(_fanouts(fanouts, replace), replace), sampler.choices.indptr
    title = "Each hop: draw some edges of each new node"
    return [Step(indptr[1:] - indptr[:-1], [method], title, has_hubs=False)]
