"""Paths, components, cores and triangles on the GPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import trigraph as tg
from benchmarks import graphs, timing
from benchmarks.report import Ratio, Table

NEEDS_GPU = True
DEVICE = "cuda"

# Milliseconds that CUDA C++ codes took on an H100, on the three graphs in order, where known.
CUDA_CPP: dict[str, tuple[str, tuple[float | None, ...]]] = {
    "`shortest_paths`": ("GARDENIA", (19, None, 25)),
    "`connected_components`": ("ECL-CC", (2.2, 1.8, 2.7)),
    "`core_number`": ("KCoreGPU", (72, 9.1, 12.4)),
    "`triangles`": ("GARDENIA", (95, 8.1, 22)),
}

NOTE = (
    "Milliseconds for the whole call, on simple undirected graphs. A search starts at the node of "
    "highest degree. The first call prepares what the graph keeps, and on the first graph it also "
    "loads or compiles the kernels."
)
RECORDED = (
    "{}'s times were measured apart from this run, on an H100, and are of its kernels alone. "
)
REMARKS = {
    "`shortest_paths`": "The weights are 1 to 255. It has no time for the grid.",
    "`connected_components`": "trigraph also counts the components and numbers them by size.",
    "`core_number`": "",
    "`triangles`": "It counts the total, and trigraph the triangles of each node. Both order the "
    "nodes by degree beforehand.",
}


def run(quick: bool) -> Iterator[Table]:
    tables = {"`bfs`": Table("`bfs`", f"{NOTE} The peer expands a frontier at a time in torch.")}
    for job, (code, _) in CUDA_CPP.items():
        tables[job] = Table(job, (RECORDED.format(code) + REMARKS[job]).strip())
    for place, (name, graph) in enumerate(_graphs(quick)):
        case = _Case(graph)
        about = {"Graph": name, "Entries": len(case.rows)}
        peer, hops = timing.once(case.plain_bfs)
        peer = min(peer, timing.once(case.plain_bfs)[0])
        search = partial(tg.bfs, graph, case.label)
        tables["`bfs`"].add(
            about | _measure(search, partial(torch.equal, hops), "torch", peer * 1e3)
        )
        jobs: list[tuple[Callable[[], Any], Callable[[Tensor], bool]]] = [
            (partial(tg.shortest_paths, case.weighted, case.label), case.are_distances),
            (partial(tg.connected_components, graph), case.are_components),
            (partial(tg.core_number, graph), case.are_cores),
            (partial(tg.triangles, graph), case.are_triangles),
        ]
        for (job, (code, times)), (call, check) in zip(CUDA_CPP.items(), jobs, strict=True):
            tables[job].add(about | _measure(call, check, code, times[place]))
    yield from tables.values()


def _graphs(quick: bool) -> Iterator[graphs.Named]:
    scale, side = (8, 16) if quick else (22, 4096)
    yield f"R-MAT {scale}", _simple(tg.datasets.rmat(scale, device=DEVICE))
    yield f"Grid {side}", tg.datasets.grid(side, keep=0.7, device=DEVICE)
    if not quick:
        lifted = tg.datasets.lift(graphs.snap("soc-Slashdot0902", DEVICE), 64)
        yield "soc-Slashdot0902 x 64", _simple(lifted)


def _simple(graph: tg.Graph) -> tg.Graph:
    edges = graph.without_self_loops().to_edge_index()[0]
    return tg.Graph.from_edge_index(edges, num_nodes=graph.num_nodes, directed=False)


def _measure(
    call: Callable[[], Any], is_right: Callable[[Tensor], bool], peer: str, theirs: float | None
) -> dict[str, object]:
    first, result = timing.once(call)
    assert is_right(result.to_torch())
    ours = timing.race({"ours": call}, 7)["ours"] * 1e3
    row: dict[str, object] = {"trigraph": ours, "First call": first * 1e3}
    return row if theirs is None else {peer: theirs, **row, "Speed-up": Ratio(theirs / ours)}


class _Case:
    """One graph, with the peer and with checks that take another route than the kernels."""

    def __init__(self, graph: tg.Graph) -> None:
        self.graph, self.indptr = graph, graph.to_torch().crow_indices().long()
        self.rows, self.columns = edges = graph.to_edge_index()[0]
        self.degrees = self.indptr.diff()
        self.source = int(self.degrees.argmax())
        self.label = graph.nodes[self.source]
        mixed = (edges.amin(0) * 2654435761 + edges.amax(0)) * 0x61C8864680B583EB
        self.weights = ((mixed >> 33) % 255 + 1).float()
        parts = self.indptr, self.columns, self.weights, (graph.num_nodes,) * 2
        matrix = torch.sparse_csr_tensor(*parts, check_invariants=False)
        self.weighted = tg.Graph(matrix, nodes=graph.nodes)

    def neighbors(self, nodes: Tensor) -> Tensor:
        counts = self.degrees[nodes]
        ends = counts.cumsum(0)
        total = int(ends[-1])
        offsets = (self.indptr[1:][nodes] - ends).repeat_interleave(counts, output_size=total)
        return self.columns[offsets + torch.arange(total, device=nodes.device)]

    def plain_bfs(self) -> Tensor:
        hops = torch.full_like(self.degrees, -1)
        frontier, level = hops.new_tensor([self.source]), 0
        while len(frontier):
            hops.index_fill_(0, frontier, level)
            found = self.neighbors(frontier)
            frontier, level = found[hops[found] < 0].unique(), level + 1
        return hops

    def are_distances(self, distances: Tensor) -> bool:
        """With positive weights, Bellman's equations have one solution."""
        best = torch.full_like(distances, torch.inf)
        best[self.source] = 0
        best.scatter_reduce_(0, self.columns, distances[self.rows] + self.weights, "amin")
        return torch.equal(best, distances)

    def are_components(self, groups: Tensor) -> bool:
        """No edge joins two groups, and one node of each group reaches all nodes."""
        nodes = torch.arange(len(groups), device=groups.device)
        chosen = nodes.new_empty(int(groups.max()) + 1).scatter_(0, groups, nodes)
        reached = tg.bfs(self.graph, torch.isin(nodes, chosen)).to_torch() >= 0
        return torch.equal(groups[self.rows], groups[self.columns]) and bool(reached.all())

    def are_cores(self, cores: Tensor) -> bool:
        return torch.equal(cores.cpu(), tg.core_number(self.graph.to("cpu")).to_torch())

    def are_triangles(self, counts: Tensor) -> bool:
        """For the node that has most, and for 30 others."""
        some = range(0, len(counts), len(counts) // 30)
        for node in [int(counts.argmax()), *some]:
            near = self.columns[self.indptr[node] : self.indptr[node + 1]]
            is_near = torch.zeros_like(counts, dtype=torch.bool).index_fill_(0, near, True)
            if 2 * counts[node] != (is_near[self.neighbors(near)].sum() if len(near) else 0):
                return False
        return True
