"""Random walks, plain as in DeepWalk or biased as in node2vec."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from trigraph.adjacency import Adjacency
from trigraph.algorithms.rows.choices import choices_of, key_of, weights_to_draw_by
from trigraph.convert.node_list import node_list
from trigraph.engine import Engine, graph_call, rereadable
from trigraph.graph import engine_for, unwrap
from trigraph.kernels import arrays
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import finite_number, whole_number
from trigraph.kernels.csr import Csr, per_matrix
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.generic.draws import Choices, require_memory
from trigraph.kernels.generic.sampling import NoSuchRowError, check_rows
from trigraph.kernels.generic.walks import Bias
from trigraph.kernels.triage import Step

if TYPE_CHECKING:
    from torch import Tensor


@graph_call
def random_walks(
    G: Any,
    starts: Any,
    length: int,
    *,
    p: float = 1.0,
    q: float = 1.0,
    weight: Hashable | None = None,
    seed: int | None = None,
    device: DeviceLike = None,
    backend: str | None = None,
) -> Tensor:
    """Walk along out-edges from each start, choosing each step at random.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        starts: a label for each walk, in order. Repeats walk independently. A set or a Boolean
            mask goes in row order. An integer tensor on the graph's GPU stays there.
        length: the steps in a walk.
        p: node2vec's return parameter. The odds of going back to the node before are divided by it.
        q: its in-out parameter, which divides the odds of any other node that the node before has
            no edge to. Above 1, walks stay close to where they were.
        weight: the name of the weights to step in proportion to, or None for even chances. An
            edge of weight 0 is never taken.
        seed: an integer in `range(2**64)`, which gives the same unweighted walks on every device
            and backend. None takes one from torch's generator.
        device: where to run. See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.

    Returns:
        An int64 tensor of row positions, of shape (starts, length + 1), on the device where it
        ran. Each row begins with its start, and is padded with -1 after a dead end.

    Raises:
        ValueError: a start is not a node, `p` or `q` is not positive, or a weight is negative.
        MemoryError: the walks would not fit in memory.

    Cost: in proportion to the steps, times the logarithm of the degree with `weight`, `p` or `q`.
        The further `p` and `q` are from 1, the more draws a step needs, up to twice the degree.

    >>> from trigraph import Graph
    >>> random_walks(Graph.from_edges([0, 1], [1, 2]), [0, 1], 3).tolist()
    [[0, 1, 2, -1], [1, 2, -1, -1]]
    """
    length, chances, key = whole_number("length", length), _chances(p, q), key_of(seed)
    starts = rereadable(starts)

    def walk(engine: Engine) -> Tensor:
        graph = unwrap(G, engine, weight)
        nodes = node_list(starts, "starts", graph)
        try:
            check_rows(nodes.rows, graph.num_nodes)
        except NoSuchRowError:
            raise nodes.error() from None
        what, steps = f"{len(nodes.rows):,} walks of {length:,} steps", len(nodes.rows) * length
        size = 8 * max(len(nodes.rows), 1) * (length + 1)
        require_memory(size, graph.device, what, "walk from fewer starts at a time")

        # Many steps make a compiled kernel pay, however small the graph.
        chosen = engine.backend_for(graph.csr, steps // max(graph.csr.nnz, 1) + 1)
        graph = graph.adopted(chosen)
        choices = _out_edges(weights_to_draw_by(graph, weight), chosen)
        bias = None if chances is None else Bias(graph.csr, *chances)
        rows = arrays.beside(nodes.rows, choices.indptr)
        return arrays.to_tensor(chosen.walk(choices, rows, length, bias, key))

    return engine_for(G, device, backend, given=[starts]).run(walk)


@per_matrix
def _out_edges(matrix: Csr, backend: Backend) -> Choices:
    choices = choices_of(matrix, "out", True, backend)
    # Every step reads the offsets at random, and narrow ones are more often in the cache.
    indptr = arrays.cast(choices.indptr, "int32" if matrix.nnz < 2**30 else "int64")
    return choices._replace(indptr=indptr, edge_ids=None)


def _chances(p: Any, q: Any) -> list[float] | None:
    """1 / p, 1 and 1 / q, scaled so that the largest is 1, or None if they are equal."""
    divisors = finite_number("p", p), 1.0, finite_number("q", q)
    if (least := min(divisors)) <= 0:
        raise ValueError(f"p and q must be positive, not p={p} and q={q}")
    return None if p == q == 1 else [max(least / each, 1e-300) for each in divisors]


def walk_steps(
    graph: Adjacency, weight: Hashable | None, backend: Backend, *, p: float = 1.0, q: float = 1.0
) -> list[Step]:
    """For `explain`."""
    choices = _out_edges(weights_to_draw_by(graph, weight), backend)
    method, indptr = backend.walk_method(choices, _chances(p, q) is not None), choices.indptr
    title = "Each step: draw one edge out of each walk's node"
    return [Step(indptr[1:] - indptr[:-1], [method], title, has_hubs=False)]
