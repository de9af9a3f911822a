"""Graphs whose edges are shared among the processes that `torchrun` starts.

Every rank makes the same calls in the same order. `trigraph.pagerank`, `degree` and `degree_stats`
take a `ShardedGraph`, and give every rank the whole answer.
"""

from typing import TYPE_CHECKING

from trigraph.kernels.lazy import exports

if TYPE_CHECKING:
    from trigraph.distributed.edges import from_edges
    from trigraph.distributed.graph import ShardedGraph
    from trigraph.distributed.reading import read

__all__ = ["ShardedGraph", "from_edges", "read"]

if not TYPE_CHECKING:
    __getattr__, __dir__ = exports(
        __name__, {"ShardedGraph": "graph", "from_edges": "edges", "read": "reading"}
    )
