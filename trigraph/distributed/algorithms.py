"""`pagerank` and `degree` on a shard. Every rank ends with the whole answer, as plain `Scores`."""

from __future__ import annotations

import zlib
from collections.abc import Hashable
from functools import partial
from typing import Any

import torch

from trigraph import checks
from trigraph.adjacency import Adjacency
from trigraph.algorithms.ranking.pagerank import require_certified, scores_of
from trigraph.algorithms.ranking.solver import needs_float64, solve
from trigraph.algorithms.ranking.transitions import normalized
from trigraph.algorithms.rows.degrees import DIRECTIONS, degree_scores, degrees_of
from trigraph.convert.vectors import asks_for_gradients, distribution
from trigraph.distributed.collectives import own_device
from trigraph.distributed.partition import Shard
from trigraph.distributed.transitions import ShardedSweep, transitions_of
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.choice import choose_backend
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.triage import resolve_threshold
from trigraph.results.scores import Scores

_REVERSED = {"out": "in", "in": "out", "total": "total"}


def _engine(
    shard: Shard,
    same: dict[str, Any],
    weight: Hashable | None,
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> tuple[Adjacency, Backend]:
    """Check the arguments that all calls have, and note what must be the same on every rank."""
    graph = shard.reverse
    if device is not None and torch.device(graph.device) != own_device(device):
        raise ValueError(
            f"this shard is on {graph.device} and cannot move; pass device={device!r} to "
            "distributed.read or distributed.from_edges"
        )
    graph.matrix(weight)
    threshold = resolve_threshold(hub_threshold)
    chosen = choose_backend(backend, graph.device, sum(shard.entries), threshold)
    same["the graph"] = f"number {shard.number}"
    same["ignoring the weights"] = weight is None or weight is False
    same.update(backend=chosen.name, hub_threshold=threshold)
    return graph.adopted(chosen), chosen


def pagerank(
    shard: Shard,
    *,
    alpha: float,
    tol: float,
    max_iter: int | None,
    weight: Hashable | None,
    personalization: Any,
    dangling: Any,
    nstart: Any,
    **engine: Any,
) -> Scores:
    link, graph = shard.link, shard.reverse
    n, rows = graph.num_nodes, shard.rows

    def vector(given: Any, name: str) -> Array | None:
        """This rank's rows of a vector that every rank has in full."""
        same[name] = None
        if given is None or n == 0:
            return None
        if asks_for_gradients(given):
            raise ValueError(f"a sharded graph carries no gradients; detach {name}")
        whole = normalized(distribution(given, name, graph.labels, graph.device)[:, None])
        same[name] = f"values with the checksum {zlib.crc32(arrays.to_numpy(whole).data):08x}"
        return arrays.copy(arrays.beside(whole[rows], graph.csr.indptr))

    with link.ranks.call():
        with link.ranks.agreed("pagerank") as same:
            alpha, tol = checks.damping(alpha), checks.tolerance(tol)
            max_passes = checks.pass_limit(max_iter)
            same.update(alpha=alpha, tol=tol, max_iter=max_passes)
            graph, backend = _engine(shard, same, weight, **engine)
            jump, sink = vector(personalization, "personalization"), vector(dangling, "dangling")
            start, matrix = vector(nstart, "nstart"), graph.matrix(weight)
            if matrix.values is not None:
                forward = shard.reverse.reversed()
                forward.require_nonnegative(forward.csr, "PageRank")
        if n == 0:
            return scores_of(graph.labels, arrays.empty(0, "float64", matrix.indptr), None, backend)
        key, make = (
            (same["ignoring the weights"], backend),
            partial(transitions_of, shard, matrix, backend),
        )
        steps = shard.prepared.build(key, matrix.indptr, make)
        sweep = ShardedSweep(steps.sweep, link, shard.cuts)
        steps = steps._replace(sweep=sweep, precise=needs_float64(alpha, tol))
        jumps = 1 / n if jump is None else jump
        walk = steps.walk(alpha, jumps, jumps if sink is None else sink)
        solution = solve(steps, walk, 1 / n if start is None else start, tol, max_passes)
        del sweep, steps, walk
        whole = link.concatenate(solution.vectors[:, 0], shard.cuts)
    result = scores_of(graph.labels, whole, solution, backend)
    require_certified(solution, tol, max_passes, lambda: result)
    return result


def degree(shard: Shard, direction: str, weight: Hashable | None, **engine: Any) -> Scores:
    link, graph = shard.link, shard.reverse
    with link.ranks.call():
        with link.ranks.agreed("degree") as same:
            checks.check_choice("direction", direction, DIRECTIONS)
            same.update(direction=direction)
            graph, backend = _engine(shard, same, weight, **engine)
            own = degrees_of(graph, _REVERSED[direction], weight, backend)
        return degree_scores(graph.labels, link.reduce(own), direction, backend)


def isolated_and_loops(shard: Shard) -> tuple[int, int]:
    ranks, graph = shard.link.ranks, shard.reverse
    edges = degree(shard, "total", None)._values
    with ranks.call():
        with ranks.agreed("count the self-loops"):
            loops = len(graph.csr.loops())
        return int((edges == 0).sum()), sum(ranks.gather(loops))
