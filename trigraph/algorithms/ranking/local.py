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
    """Approximate `personalized_pagerank` quickly, by visiting only the nodes near each seed.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        seeds: a sequence with an entry for each ranking: a label, a list of labels, or a mapping
            from label to weight. None is every node, in row order.
        alpha: the chance of following an edge rather than jumping to a seed, in [0, 1).
        epsilon: smaller is slower and more exact. Mass is pushed out from the seed until each node
            holds less than this times its number of out-edges (at least 1). So a seed with more
            than 1 / epsilon out-edges ranks only itself.
        top: keep this many of each ranking, best first. None keeps every node that was reached.
        among, exclude, weight, progress: as for `personalized_pagerank`.
        device, backend: it runs on the CPU's threads, with "numba", wherever the graph lives.

    Returns:
        A sequence with one `Scores` for each entry, and with `to_pandas()` and `to_graph()`. No
        score is above the exact one. `error_bound` is the L1 error before any node was left out.

    Raises:
        ValueError: a label is not a node, a weight is negative, `epsilon` is below 1e-18, or
            another backend was asked for.
        TypeError: `seeds` is a single label or mapping, and not a sequence of them.
        MemoryError: the result cannot fit.

    Cost: a seed visits at most 1 / (epsilon * (1 - alpha)) edges, whatever the graph's size. The
    result takes 12 bytes a score.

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
