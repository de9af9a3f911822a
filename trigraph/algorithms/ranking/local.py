"""Personalized PageRank near each seed, at a cost that does not grow with the graph."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.ranking.candidates import Candidates
from trigraph.algorithms.ranking.personalized import progress_bar
from trigraph.convert.seeds import find_seeds, list_seeds
from trigraph.convert.vectors import warn_of_lost_gradients
from trigraph.engine import graph_call
from trigraph.graph import host_engine, run_on
from trigraph.kernels import arrays
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import finite_number, whole_number
from trigraph.kernels.csr import Csr
from trigraph.kernels.devices import DeviceLike, available_memory
from trigraph.kernels.local import LocalRanks, LocalWalks
from trigraph.results.rankings import Rankings

# Below this, a residual is lost in the rounding of the scores.
SMALLEST_EPSILON = 1e-18

_BYTES_A_SCORE = 12


@graph_call
def local_pagerank(
    G: Any,
    seeds: Any = None,
    *,
    alpha: float = 0.85,
    epsilon: float = 1e-4,
    top: int | None = 32,
    among: Any = None,
    exclude: Any = None,
    weight: Hashable | None = "weight",
    progress: bool | None = None,
    device: DeviceLike = None,
    backend: str | None = None,
) -> Rankings:
    """Approximate `personalized_pagerank` by pushing each seed's mass to the nodes near it.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        seeds: as for `personalized_pagerank`. None is every node, in row order.
        epsilon: pushing ends when each node holds less unsettled mass than this times its number
            of out-edges (at least 1). A seed costs at most 1 / (epsilon * (1 - alpha)) edge visits.
        top: keep this many of each ranking, best first. None keeps every node that was reached.
        alpha, among, exclude, weight, progress: as for `personalized_pagerank`.
        device, backend: it runs on the CPU's threads, with "numba", wherever the graph lives.

    Returns:
        A sequence with one `Scores` for each seed. No score is above the exact one. `error_bound`
        is the mass that is still unsettled, which is the L1 error before any node was left out.

    >>> import networkx as nx
    >>> best = local_pagerank(nx.path_graph(6), top=2, exclude="neighbors")
    >>> list(best[0]), list(best[5])
    ([2, 3], [3, 2])
    """
    alpha, epsilon = checks.damping(alpha), finite_number("epsilon", epsilon)
    if epsilon < SMALLEST_EPSILON:
        raise ValueError(
            f"epsilon must be positive, and at least {SMALLEST_EPSILON}, not {epsilon}"
        )
    top = None if top is None else whole_number("top", top)
    checks.check_flag("progress", progress, optional=True)
    why = "each push depends on those before it, so local_pagerank runs on the CPU, with numba"
    engine = host_engine(G, device, backend, [seeds, among, exclude], why)
    given, candidates = None if seeds is None else list_seeds(seeds), Candidates.of(among, exclude)

    def rank(graph: Adjacency, backend: Backend) -> Rankings:
        labels, matrix = graph.labels, graph.matrix(weight)
        wanted = find_seeds(labels if given is None else given, labels)
        graph.require_nonnegative(matrix, "PageRank")
        warn_of_lost_gradients("local_pagerank", matrix.tracked)
        walks = LocalWalks(
            wanted.offsets, wanted.rows, wanted.shares, alpha, epsilon,
            graph.num_nodes if top is None else top, candidates.mask(labels, matrix.indptr),
            candidates.mode is not None, candidates.mode == "neighbors",
        )  # fmt: skip
        lengths, bounds, rows, scores = _collect(backend, matrix, walks, progress)
        offsets = arrays.offsets_of(lengths)
        facts = bounds, None, backend.name, False
        return Rankings(labels, wanted.given, scores, rows, *facts, offsets=offsets)

    return run_on(G, engine, weight, rank)


def _collect(backend: Backend, matrix: Csr, walks: LocalWalks, progress: bool | None) -> LocalRanks:
    """All rankings end to end. Without a `top`, their size is known only as they come."""
    pieces = [LocalRanks(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int32), np.empty(0))]
    count, size, free = len(walks.offsets) - 1, 0, None
    with progress_bar(count, progress) as bar:
        for piece in backend.push_locally(matrix, walks):
            pieces.append(piece)
            size += _BYTES_A_SCORE * len(piece.rows)
            if size > 1 << 24 and 2 * size > (free := free or available_memory()):
                raise MemoryError(
                    f"these {count:,} rankings need more than the {free:,} bytes that are free; "
                    "pass a small top=, a larger epsilon=, or fewer seeds at a time"
                )
            bar.update(len(piece.lengths))
    return LocalRanks(*map(np.concatenate, zip(*pieces, strict=True)))
