"""`pagerank` and `degree` on a shard. Every rank ends with the whole answer, as plain `Scores`."""

from __future__ import annotations

import zlib
from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

from trigraph.algorithms import arguments
from trigraph.algorithms.degrees import DIRECTIONS, check_choice, degree_scores, degrees_of
from trigraph.algorithms.gradients import requires_grad
from trigraph.algorithms.pagerank import require_certified
from trigraph.algorithms.solver import solve
from trigraph.algorithms.walk import normalized
from trigraph.convert.vectors import distribution
from trigraph.distributed.collectives import own_device
from trigraph.distributed.partition import Shard
from trigraph.distributed.walk import ShardedWalk, transitions_of
from trigraph.kernels import memory
from trigraph.kernels.backends import Backend, DeviceLike, choose_backend
from trigraph.kernels.plan import resolve_threshold
from trigraph.scores import Scores

_REVERSED = {"out": "in", "in": "out", "total": "total"}


def _engine(
    shard: Shard,
    same: dict[str, Any],
    weight: Hashable | None,
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> tuple[Backend, int]:
    """Check the arguments that all calls have, and note what must be the same on every rank."""
    graph = shard.reverse
    if device is not None and graph.device != own_device(device):
        raise ValueError(
            f"this shard is on {graph.device} and cannot move; pass device={device!r} to "
            "distributed.read or distributed.from_edges"
        )
    graph.matrix(weight)
    chosen = choose_backend(backend, graph.device, sum(shard.entries))
    threshold = resolve_threshold(hub_threshold)
    same["the graph"] = f"number {shard.number}"
    same["ignoring the weights"] = weight is None or weight is False
    same.update(backend=chosen.name, hub_threshold=threshold)
    return chosen, threshold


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

    def vector(given: Any, name: str) -> Tensor | None:
        """This rank's rows of a vector that every rank has in full."""
        same[name] = None
        if given is None or n == 0:
            return None
        if requires_grad(given):
            raise ValueError(f"a sharded graph carries no gradients; detach {name}")
        whole = normalized(distribution(given, name, graph.labels, graph.device)[:, None])
        same[name] = f"values with the checksum {zlib.crc32(whole.cpu().numpy().data):08x}"
        return memory.copy(whole[rows])

    def scores(values: Tensor, bound: float, passes: int) -> Scores:
        facts: dict[str, Any] = {"error_bound": bound, "passes": passes, "backend": backend.name}
        return Scores(graph.labels, values, name="pagerank", **facts)

    with link.ranks.call():
        with link.ranks.agreed("pagerank") as same:
            alpha, tol = arguments.damping(alpha), arguments.tolerance(tol)
            max_passes = arguments.pass_limit(max_iter)
            same.update(alpha=alpha, tol=tol, max_iter=max_passes)
            backend, threshold = _engine(shard, same, weight, **engine)
            jump, sink = vector(personalization, "personalization"), vector(dangling, "dangling")
            start, matrix = vector(nstart, "nstart"), graph.matrix(weight)
            if matrix.values is not None:
                forward = graph.reversed()
                forward.require_nonnegative(forward.csr, "PageRank")
        if n == 0:
            return scores(memory.empty(0, torch.float64, graph.device), 0.0, 0)
        steps = shard.prepared.get(
            (same["ignoring the weights"], backend, threshold),
            graph.device,
            lambda: transitions_of(shard, matrix, backend, threshold),
        )
        jumps = 1 / n if jump is None else jump
        walk = ShardedWalk(steps, alpha, jumps, jumps if sink is None else sink, shard=shard)
        first = 1 / n if start is None else start
        solution = solve(walk, first, tol, max_passes, reversible=not graph.directed)
        del walk
        whole = link.concatenate(solution.vectors[:, 0], shard.cuts)
    result = scores(whole, float(solution.bounds[0]), solution.passes)
    require_certified(solution, tol, max_passes, lambda: result)
    return result


def degree(shard: Shard, direction: str, weight: Hashable | None, **engine: Any) -> Scores:
    link, graph = shard.link, shard.reverse
    with link.ranks.call():
        with link.ranks.agreed("degree") as same:
            check_choice("direction", direction, DIRECTIONS)
            same.update(direction=direction)
            backend, threshold = _engine(shard, same, weight, **engine)
            own = degrees_of(graph, _REVERSED[direction], weight, backend, threshold)
        return degree_scores(graph.labels, link.reduce(own), direction, backend)


def isolated_and_loops(shard: Shard) -> tuple[int, int]:
    ranks, graph = shard.link.ranks, shard.reverse
    edges = degree(shard, "total", None).to_torch()
    with ranks.call():
        with ranks.agreed("count the self-loops"):
            loops = len(graph.loops())
        return graph.num_nodes - int(torch.count_nonzero(edges)), sum(ranks.gather(loops))
