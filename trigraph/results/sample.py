"""A mini-batch for a graph neural network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.calls import public_call
from trigraph.kernels.devices import resolve_device
from trigraph.kernels.triage import counted
from trigraph.pickling import portable

if TYPE_CHECKING:
    import torch


@portable
class Sample:
    """What `sample_neighbors` returns. It holds nothing of the graph, so it is quick to send.

    Attributes:
        nodes: an int64 tensor of row positions without repeats: the seeds, then each hop's nodes.
        edge_index: an int64 tensor of shape (2, edges), with positions in `nodes`. The sources
            are above the targets, and each edge points as it does in the graph.
        edge_ids: an int64 tensor with the position of each edge in `G.to_edge_index()`.
        nodes_per_hop: a list with the number of seeds, and then of the nodes that each hop added.
        edges_per_hop: a list with the number of edges that each hop drew.
    """

    def __init__(
        self,
        nodes: Array,
        edge_index: Array,
        edge_ids: Array,
        nodes_per_hop: list[int],
        edges_per_hop: list[int],
    ) -> None:
        tensors = map(arrays.to_tensor, (nodes, edge_index, edge_ids))
        self.nodes, self.edge_index, self.edge_ids = tensors
        self.nodes_per_hop, self.edges_per_hop = nodes_per_hop, edges_per_hop

    @public_call
    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> Sample:
        """The same sample on `device`."""
        target = resolve_device(device)
        return self._changed(lambda tensor: tensor.to(target, non_blocking=non_blocking))

    def pin_memory(self) -> Sample:
        """The same in pinned memory. A `DataLoader` calls this if it has `pin_memory=True`."""
        return self._changed(lambda tensor: tensor.pin_memory())

    @public_call
    def to_pandas(self) -> Any:
        """The edges: "source" and "target" as row positions, "edge_id", and "hop" (from 1)."""
        import pandas as pd

        source, target = arrays.to_numpy(self.nodes[self.edge_index])
        hop = np.repeat(np.arange(len(self.edges_per_hop)) + 1, self.edges_per_hop)
        ids = arrays.to_numpy(self.edge_ids)
        return pd.DataFrame({"source": source, "target": target, "edge_id": ids, "hop": hop})

    def __repr__(self) -> str:
        sizes = f"{counted(len(self.nodes), 'node')} and {counted(len(self.edge_ids), 'edge')}"
        seeds = counted(self.nodes_per_hop[0], "seed")
        return f"<Sample: {sizes} around {seeds}, on {self.nodes.device}>"

    def __reduce__(self) -> tuple[Any, ...]:
        tensors = self.nodes, self.edge_index, self.edge_ids
        return Sample, (*tensors, self.nodes_per_hop, self.edges_per_hop)

    def _changed(self, change: Any) -> Sample:
        nodes, edge_index, edge_ids = map(change, (self.nodes, self.edge_index, self.edge_ids))
        return Sample(nodes, edge_index, edge_ids, self.nodes_per_hop, self.edges_per_hop)
