"""Many personalized PageRanks at once: one sweep over the edges serves a whole chunk of walks."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.ranking.candidates import Candidates
from trigraph.algorithms.ranking.pagerank import require_certified
from trigraph.algorithms.ranking.peeling import peeled, solve_from_core
from trigraph.algorithms.ranking.solver import needs_float64, solve
from trigraph.convert.seeds import find_seeds, list_seeds
from trigraph.convert.vectors import warn_of_lost_gradients
from trigraph.engine import graph_call
from trigraph.graph import engine_for, run_on
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import whole_number
from trigraph.kernels.csr import Csr
from trigraph.kernels.devices import DeviceLike, free_bytes, settle
from trigraph.kernels.triage import Tiles
from trigraph.labels import Labels
from trigraph.results.rankings import LEFT_OUT, Rankings

# Walks in a chunk. On the CPU, more would only push the vectors out of the cache.
WIDEST = {"cpu": 16}
WIDEST_ELSEWHERE = 256

PATIENCE = 2.0  # seconds before a progress bar shows


@graph_call
def personalized_pagerank(
    G: Any,
    seeds: Any,
    *,
    alpha: float = 0.85,
    tol: float = 1e-6,
    top: int | None = None,
    among: Any = None,
    exclude: Any = None,
    weight: Hashable | None = "weight",
    progress: bool | None = None,
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> Rankings:
    """One PageRank for each entry of `seeds`, each within a proven L1 error of `tol`.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        seeds: a sequence. Each entry says where one walk jumps to: a label, a list of labels
            (equally likely), or a mapping from label to weight.
        alpha: the chance of following an edge rather than jumping to a seed, in [0, 1).
        tol: the largest L1 distance from each ranking to the exact one.
        top: keep only this many of each ranking, best first, and no node with a score of 0.
        among: keep only these nodes in the rankings, such as `G.right`. It is any iterable of
            labels, or a Boolean array or tensor in row order. The walks still visit all nodes.
        exclude: such a set of nodes to leave out. Or "seeds" leaves each ranking's seeds out of it,
            and "neighbors" also the nodes that they have an edge to. No other score changes.
        weight: the name of the weights, or None to ignore them.
        progress: whether a run of over two seconds shows a bar on standard error. None shows it
            only on a terminal.
        device: where to run, such as "cpu" or "cuda". See `Graph` for the default.
        backend: "triton", "numba", "scipy" or "torch". The default suits the device and the size.
        hub_threshold: on Triton, the work on a node with more edges than this (4,096) is split.

    Returns:
        A sequence with one `Scores` for each entry, and with `to_pandas()` and `to_graph()`. The
        scores carry no gradients. Their bounds are those of the whole, uncut rankings.

    Raises:
        ValueError: a label is not a node, a weight is negative, or a number is out of range.
        TypeError: `seeds` is a single label or mapping, and not a sequence of them.
        MemoryError: the result cannot fit. This is found before any ranking is computed.
        ConvergenceError: float64 cannot certify `tol`.

    Cost: a `pagerank` for each entry, though many share each pass over the edges. An entry's
    result takes 8 bytes a node, or with `top` 16 bytes for each node kept.

    >>> import networkx as nx
    >>> best = personalized_pagerank(nx.path_graph(6), [0, [4, 5]], top=2, exclude="neighbors")
    >>> [list(scores) for scores in best]
    [[2, 3], [2, 1]]
    """
    alpha, tol = checks.damping(alpha), checks.tolerance(tol)
    top = None if top is None else whole_number("top", top)
    checks.check_flag("progress", progress, optional=True)
    engine = engine_for(G, device, backend, hub_threshold, [seeds, among, exclude])
    given, candidates = list_seeds(seeds), Candidates.of(among, exclude)
    rank = partial(_rank, given, alpha, tol, top, candidates, weight, progress, engine.pinned)
    return run_on(G, engine, weight, rank, columns=len(given))


def _rank(
    given: list[Any] | Labels, alpha: float, tol: float, top: int | None, candidates: Candidates,
    weight: Hashable | None, progress: bool | None, pinned: bool,
    graph: Adjacency, backend: Backend,
) -> Rankings:  # fmt: skip
    wanted, like = find_seeds(given, graph.labels), graph.csr.indptr
    allowed = candidates.mask(graph.labels, like)
    warn_of_lost_gradients("personalized_pagerank", graph.matrix(weight).tracked)
    n, count = graph.num_nodes, len(wanted)
    values, rows = _allocate(count, n, top, like)
    bounds, passes = np.zeros(count), np.zeros(count, np.int64)

    def finished(end: int) -> Rankings:
        if top is not None:  # A walk never puts anything on a node that it cannot reach.
            values[:end] = arrays.library(values).where(values[:end] > 0, values[:end], LEFT_OUT)
        settle(graph.device)
        kept = values[:end], None if rows is None else rows[:end], bounds[:end], passes[:end]
        seeds = given if end == count else given[:end]
        return Rankings(graph.labels, seeds, *kept, backend.name, pinned)

    width = _chunk_width(graph, count, backend)
    with progress_bar(count, progress) as bar:
        for first in range(0, count, width):
            size = min(width, count - first)
            # A short last chunk repeats its last walk, and so needs no kernels of its own.
            walks = np.minimum(np.arange(first, first + width), count - 1)
            seed_rows, columns, shares = wanted.entries(walks, like)
            jump = arrays.zeros((n, width), "float64", like)
            jump[seed_rows, columns] = shares
            steps, core = peeled(graph, weight, backend, needs_float64(alpha, tol), width > 1)
            if core is None:
                solution = solve(
                    steps, steps.walk(alpha, jump, jump), arrays.copy(jump), tol, np.inf
                )
            else:
                solution = solve_from_core(steps, core, alpha, jump, tol, np.inf)

            ranks, chunk = solution.vectors, slice(first, first + size)
            if allowed is not None:
                ranks = arrays.library(ranks).where(allowed[:, None], ranks, LEFT_OUT)
            if candidates.mode is not None:
                ranks[seed_rows, columns] = LEFT_OUT
            if candidates.mode == "neighbors":
                ranks[_neighbours(graph.csr, seed_rows, columns)] = LEFT_OUT
            if rows is None:
                values[chunk] = ranks.T[:size]
            elif rows.shape[1]:
                values[chunk], rows[chunk] = backend.row_topk(ranks.T[:size], rows.shape[1], True)
            bounds[chunk], passes[chunk] = solution.bounds[:size], solution.passes
            require_certified(solution, tol, np.inf, partial(finished, first + size))
            del jump, solution, ranks
            bar.update(size)
    return finished(count)


def progress_bar(seeds: int, progress: bool | None) -> Any:
    from tqdm import tqdm

    hidden = None if progress is None else not progress
    return tqdm(total=seeds, unit="seed", delay=PATIENCE, leave=False, disable=hidden)


def _allocate(count: int, n: int, top: int | None, like: Array) -> tuple[Array, Array | None]:
    """Room for every ranking's values, and with `top` for their rows."""
    shape, device = (count, n if top is None else min(top, n)), arrays.device_of(like)
    needed, free = shape[0] * shape[1] * (8 if top is None else 16), free_bytes(device)
    if needed > free:
        raise MemoryError(
            f"{count:,} rankings of {shape[1]:,} nodes need {needed:,} bytes, and {free:,} are "
            f"free on {device}; pass a small top=, or fewer seeds at a time"
        )
    rows = None if top is None else arrays.empty(shape, "int64", like)
    return arrays.empty(shape, "float64", like), rows


def _chunk_width(graph: Adjacency, count: int, backend: Backend) -> int:
    """The widest power of two that is of use and fits in half of the free memory."""
    # Beside the solver's vectors there are the jump vector and the carries of the sweeps.
    each_value = backend.vectors_type.BYTES_A_VALUE + 8
    each_walk = graph.num_nodes * each_value + graph.csr.nnz // 16 + 1
    fits = max(free_bytes(graph.device) // 2 // each_walk, 1)
    widest = min(WIDEST.get(graph.device, WIDEST_ELSEWHERE), 1 << (fits.bit_length() - 1))
    return min(widest, 1 << max(count - 1, 0).bit_length())


def _neighbours(csr: Csr, rows: Array, columns: Array) -> tuple[Array, Array]:
    """The targets of the edges out of `rows`, each beside its row's column."""
    entries = Tiles(csr.indptr[rows], csr.indptr[rows + 1], 1)
    return arrays.cast(csr.indices[entries.starts], "int64"), columns[entries.owners]
