"""The sharded graph that users hold."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import torch

from trigraph.distributed import algorithms
from trigraph.distributed.partition import Shard
from trigraph.results.scores import Scores
from trigraph.sharded import Sharded


class ShardedGraph(Sharded):
    """An immutable graph of which each rank holds the edges into one range of nodes.

    `read` and `from_edges` return it; the constructor is private. Its attributes describe the whole
    graph, as those of a `Graph` do, and reading them involves no other rank.

    Attributes:
        num_nodes, num_edges, nodes, directed, weighted: as in `Graph`.
        device: where this rank's shard lives.
        rank: this process's rank.
        entries_by_rank: how many entries each rank stores. An undirected edge is two.
    """

    def __init__(self, shard: Shard) -> None:
        self._shard, self._reverse = shard, shard.reverse.settled()
        self._entries = sum(shard.entries)
        if not self.directed:  # A self-loop is one entry, and any other edge two.
            self._entries += sum(shard.link.ranks.gather(len(self._reverse.csr.loops())))

    @property
    def num_nodes(self) -> int:
        return self._reverse.num_nodes

    @property
    def num_edges(self) -> int:
        return self._entries if self.directed else self._entries // 2

    @property
    def nodes(self) -> Sequence[Any]:
        return self._reverse.labels

    @property
    def directed(self) -> bool:
        return self._reverse.directed

    @property
    def weighted(self) -> bool:
        return self._reverse.weighted

    @property
    def device(self) -> torch.device:
        return torch.device(self._reverse.device)

    @property
    def rank(self) -> int:
        return self._shard.link.ranks.rank

    @property
    def entries_by_rank(self) -> tuple[int, ...]:
        return tuple(self._shard.entries)

    def _pagerank(self, **arguments: Any) -> Scores:
        return algorithms.pagerank(self._shard, **arguments)

    def _degree(self, direction: str, weight: Hashable | None, **engine: Any) -> Scores:
        return algorithms.degree(self._shard, direction, weight, **engine)

    def _isolated_and_loops(self) -> tuple[int, int]:
        return algorithms.isolated_and_loops(self._shard)

    def __reduce__(self) -> Any:
        raise TypeError("a ShardedGraph belongs to its ranks and cannot be pickled or copied")

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        weights = "weighted" if self.weighted else "unweighted"
        size = f"{self.num_nodes:,} nodes, {self.num_edges:,} edges"
        place = f"rank {self.rank} of {len(self._shard.entries)} on {self.device}"
        return f"<ShardedGraph: {size}, {kind}, {weights}, {place}>"
