"""Edge arrays in, a share on each rank."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from trigraph.adjacency import name_edge
from trigraph.checks import check_flag
from trigraph.convert.assemble import check_duplicates
from trigraph.convert.edges import id_columns, weight_column
from trigraph.convert.ids import Column, relabel
from trigraph.convert.weights import as_weights, checked
from trigraph.distributed.collectives import Link, own_device
from trigraph.distributed.graph import ShardedGraph
from trigraph.distributed.partition import Share, partition, unite_labels
from trigraph.distributed.ranks import TIMEOUT, Ranks, join
from trigraph.errors import brief
from trigraph.graph import Graph
from trigraph.kernels.arrays import is_array, to_tensor
from trigraph.kernels.calls import public_call
from trigraph.kernels.devices import DeviceLike


@public_call
def from_edges(
    src: Any,
    dst: Any,
    weights: Any = None,
    *,
    directed: bool = True,
    nodes: Any = None,
    duplicates: str | None = None,
    device: DeviceLike = None,
    timeout: float = TIMEOUT,
) -> ShardedGraph:
    """Build one graph from the edges `src[i] -> dst[i]` that each rank passes, which may be none.

    It is the graph that `Graph.from_edges` builds from all the shares in the order of their ranks.
    Every rank of a `torchrun` job calls it, and it starts torch.distributed unless you have.

    Args:
        src, dst: this rank's share of the edges. The ids are 64-bit integers, with any gaps.
        weights, directed, nodes, duplicates: as for `Graph.from_edges`.
        device: where this rank's shard lives. "cuda" is the GPU of its `LOCAL_RANK`. By default
            CUDA tensors stay where they are, and other input goes to that GPU if the machine has
            one for each of its ranks.
        timeout: the most seconds that a rank waits for another, here and in calls on the graph.

    Returns:
        A `ShardedGraph`, which `pagerank`, `degree` and `degree_stats` take.

    Raises:
        ValueError, TypeError: on every rank, if the input is bad on any. A process that is no rank
            of a distributed run gets a `ValueError` too.
        RuntimeError: another rank has died, or has not answered within `timeout`.

    Cost: each edge is sent to the rank that stores it, which sorts it. Every rank keeps all ids.

    In a script that `torchrun --nproc-per-node 2` starts:

    >>> import os
    >>> rank = int(os.environ["RANK"])  # doctest: +SKIP
    >>> from_edges([rank], [rank + 1]).num_edges  # doctest: +SKIP
    2
    """
    ranks = join(timeout)
    with ranks.call():
        with ranks.agreed("from_edges") as same:
            check_flag("directed", directed)
            check_duplicates(duplicates)
            on_gpu = [x.device for x in (src, dst, weights) if isinstance(x, Tensor) and x.is_cuda]
            place = own_device(on_gpu[0] if device is None and on_gpu else device)
            same.update(directed=bool(directed), duplicates=duplicates, device=place.type)
            require_integers(ids := id_columns(src, dst, nodes))
            share = share_of(ids, weights, bool(directed), place)
            del ids
        given = ranks.gather(weights is not None if len(share.columns[0]) else None)
        with ranks.agreed("compare the weights"):
            if True in given and False in given:
                raise ValueError(
                    f"rank {given.index(True)} passed weights, but rank {given.index(False)} "
                    "passed edges without any"
                )
        link = Link(ranks, place)
        unite_labels(link, share)
        return ShardedGraph(partition(link, share, bool(directed), duplicates))


def spread(load: Callable[[], Graph], ranks: Ranks, device: DeviceLike) -> ShardedGraph:
    """Share out a graph that rank 0 loads whole. It may have any labels, but no parallel edges."""
    with ranks.call():
        with ranks.agreed("load on rank 0") as same:
            place, facts = own_device(device), None
            same.update(device=place.type)
            columns = [torch.empty(0, dtype=torch.int32, device=place)] * 2
            if ranks.rank == 0:
                graph = load()._adjacency
                csr, facts = graph.csr, (graph.labels, graph.directed, graph.weighted)
                columns = [
                    to_tensor(c).to(place)
                    for c in (csr.rows(), csr.indices, csr.values)
                    if c is not None
                ]
        labels, directed, weighted = ranks.gather(facts)[0]
        shard = partition(Link(ranks, place), Share(labels, columns), True, None)
        return ShardedGraph(shard.described(directed=directed, weighted=weighted))


def require_integers(columns: list[Column]) -> None:
    others = [column for column in columns if len(column) and not is_array(column)]
    if others:
        odd = next((id_ for id_ in map(_odd_id, others) if id_ is not None), str(others[0][0]))
        raise ValueError(
            f"the ids of a sharded graph must be 64-bit integers, but one is {brief(odd)}"
        )


def _odd_id(column: Column) -> Any:
    if isinstance(column, list):
        return next((x for x in column if type(x) is not int or not -(2**63) <= x < 2**63), None)
    import pyarrow.compute as pc

    column = column.cast("large_string")
    position = pc.index(pc.match_substring_regex(column, "^(0|-?[1-9][0-9]{0,17})$"), False).as_py()
    return None if position < 0 else column[position].as_py()


def share_of(
    ids: list[Column], weights: Any, directed: bool, device: torch.device, overwrite: bool = False
) -> Share:
    """`ids` are the sources, the targets, and any further nodes."""
    labels, rows = relabel(ids, str(device), overwrite)
    sources, targets = map(to_tensor, rows[:2])
    if weights is None:
        return Share(labels, [sources, targets])

    def name(i: int) -> str:
        return name_edge(labels, int(sources[i]), int(targets[i]), directed)

    weights = to_tensor(as_weights(weight_column(weights, len(sources)), name)).to(device)
    if weights.requires_grad:
        raise ValueError("a sharded graph carries no gradients; pass weights.detach()")
    checked(weights, name)
    return Share(labels, [sources, targets, weights])
