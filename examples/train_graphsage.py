"""Train a two-layer GraphSAGE on sampled batches to find the groups of a planted partition.

A node's own features say little about its group, but most of its neighbours are in the same one.
The same model is trained again without edges, to show how much they add.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

import trigraph as tg

NODES, GROUPS, FEATURES = 4000, 4, 16


def planted_partition() -> tuple[tg.Graph, Tensor, Tensor]:
    """The graph, each node's noisy features, and its group. Most edges stay within a group."""
    groups = torch.arange(NODES) % GROUPS
    sources, targets = torch.randint(NODES, (2, 8 * NODES))
    within = targets - groups[targets] + groups[sources]
    targets = torch.where(torch.rand(len(targets)) < 0.7, within, targets)
    edges = torch.stack([sources, targets])
    G = tg.Graph.from_edge_index(edges, num_nodes=NODES, directed=False)
    return G, torch.eye(GROUPS, FEATURES)[groups] + 1.5 * torch.randn(NODES, FEATURES), groups


class SageLayer(nn.Module):
    """Each node combines its own features with the mean of those that its edges bring."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.combine = nn.Linear(2 * inputs, outputs)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        sources, targets = edge_index
        total = torch.zeros_like(x).index_add(0, targets, x[sources])
        count = targets.bincount(minlength=len(x)).clamp(min=1)
        return self.combine(torch.cat([x, total / count[:, None]], 1))


class GraphSage(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = SageLayer(FEATURES, 32), SageLayer(32, GROUPS)

    def forward(self, features: Tensor, batch: tg.Sample) -> Tensor:
        """A score for each seed and group. The seeds are the first nodes of a batch."""
        x = self.hidden(features[batch.nodes], batch.edge_index).relu()
        return self.output(x, batch.edge_index)[: batch.nodes_per_hop[0]]


def train(G: tg.Graph, features: Tensor, groups: Tensor, fanouts: list[int]) -> float:
    """Learn from half of the nodes, and return the accuracy on the other half."""
    known, withheld = torch.arange(NODES).chunk(2)
    model = GraphSage()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(4):
        for seeds in known[torch.randperm(len(known))].split(128):
            batch = tg.sample_neighbors(G, seeds, fanouts)
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(features, batch), groups[seeds]).backward()
            optimizer.step()
    with torch.no_grad():
        guesses = model(features, tg.sample_neighbors(G, withheld, fanouts)).argmax(1)
    return (guesses == groups[withheld]).float().mean().item()


if __name__ == "__main__":
    torch.manual_seed(0)
    data = planted_partition()
    sampled, blind = train(*data, fanouts=[10, 5]), train(*data, fanouts=[0, 0])
    print(f"Accuracy with sampled edges: {sampled:.0%}. Without edges: {blind:.0%}.")
    if sampled > 0.8 and blind < 0.6:
        print("Only the model that sees the edges has learned the groups.")
