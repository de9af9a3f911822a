"""Betweenness and label propagation on the GPU, against cuSPARSE and plain torch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import trigraph as tg
from benchmarks import cusparse, graphs, timing
from benchmarks.report import Ratio, Table

NEEDS_GPU = True

SOURCES, ROUNDS = 64, 10

_COLUMNS = (
    "Milliseconds. *Repeat* is a further call on a `Graph`. *First* is its first call, which "
    "transposes and plans, once the kernels have been compiled. *Peak* is the most memory that a "
    "repeat holds, over the graph's own."
)


def run(quick: bool) -> Iterator[Table]:
    paths = Table(
        f"Betweenness from {SOURCES} sources",
        f"{_COLUMNS} The sources are random nodes with out-edges. The peer makes one product with "
        "a float64 block for each level in each direction, through the faster of torch and CuPy, "
        "and its transposition is not timed. The answers agree to 1e-9.",
    )
    labels = Table(
        f"{ROUNDS} rounds of label propagation",
        f"{_COLUMNS} The peer sorts the pairs of a node and a neighbour's label in each round, and "
        "listing the neighbours is not timed. The partitions are equal. *Until stable* is a repeat "
        "without `rounds`.",
    )
    for name, graph in _graphs(quick):
        paths.add({"Graph": name, **_betweenness(graph)})
        labels.add({"Graph": name, **_label_propagation(graph)})
    yield from (paths, labels)


def _graphs(quick: bool) -> Iterator[graphs.Named]:
    if quick:
        yield "R-MAT 12", tg.datasets.rmat(12, device="cuda")
        return
    yield "R-MAT 22", tg.datasets.rmat(22, device="cuda")
    lifted = tg.datasets.lift(graphs.snap("soc-Slashdot0902", "cuda"), 64)
    yield "soc-Slashdot0902 x 64", tg.Graph(lifted.to_torch())


def _matrix(graph: tg.Graph) -> Tensor:
    matrix = graph.to_torch()
    arrays = matrix.crow_indices().int(), matrix.col_indices().int(), matrix.values().double()
    return cusparse.csr(*arrays)


def _compare(graph: tg.Graph, ours: Callable[..., Any], peer: Callable[[], Any]) -> dict[str, Any]:
    fresh = tg.Graph(graph.to_torch())
    first = timing.once(partial(ours, fresh))[0]
    del fresh
    seconds = timing.race({"ours": partial(ours, graph), "peer": peer}, 3)
    size = 8 * graph.num_nodes + 4 * graph.num_edges
    return {
        "Peer": seconds["peer"] * 1e3,
        "Repeat": seconds["ours"] * 1e3,
        "First": first * 1e3,
        "Speed-up": Ratio(seconds["peer"] / seconds["ours"]),
        "Speed-up, first": Ratio(seconds["peer"] / first),
        "Peak": timing.peak_gpu_bytes(partial(ours, graph))[0] / size,
    }


def _betweenness(graph: tg.Graph) -> dict[str, Any]:
    matrix, n = _matrix(graph), graph.num_nodes
    linked = matrix.crow_indices().diff().nonzero()[:, 0]
    order = torch.randperm(len(linked), generator=torch.Generator().manual_seed(0))
    sources = linked[order[:SOURCES]]
    bind = cusparse.fastest(matrix, matrix.values().new_ones((n, SOURCES)))[1]
    peer = partial(sweeps, bind(matrix), bind(cusparse.transposed(matrix)), sources, n)
    ours = partial(tg.betweenness_centrality, normalized=False, sources=sources, progress=False)
    expected = peer() * (n - 1) / SOURCES
    expected[sources] *= SOURCES / (SOURCES - 1)
    torch.testing.assert_close(ours(graph).to_torch(), expected, rtol=1e-9, atol=0)
    return _compare(graph, ours, peer)


def sweeps(
    outward: Callable[[Tensor], Tensor], inward: Callable[[Tensor], Tensor], sources: Tensor, n: int
) -> Tensor:
    """Brandes' algorithm as products with a block, which has a column for each source."""
    front = torch.zeros((n, len(sources)), dtype=torch.float64, device=sources.device)
    front[sources, torch.arange(len(sources))] = 1
    counts, levels, seen = front.clone(), [], front > 0
    while True:
        front = inward(front).contiguous().masked_fill_(seen, 0)
        if not (level := front > 0).any():
            break
        levels.append(level)
        counts += front
        seen |= level
    flow = counts.reciprocal().masked_fill_(~seen, 0)
    totals = torch.zeros_like(flow)
    for after, level in zip(levels[:0:-1], levels[-2::-1], strict=True):
        totals.addcmul_(outward((flow + totals).mul_(after)), level)
    return totals.mul_(counts).sum(1)


def _label_propagation(graph: tg.Graph) -> dict[str, Any]:
    src, dst = graph.to_edge_index()[0]
    src, dst = src[src != dst], dst[src != dst]
    rows, order = torch.cat([src, dst]).sort(stable=True)
    peer = partial(by_sorting, rows << 32, torch.cat([dst, src])[order].int(), graph.num_nodes)
    del src, dst, rows, order
    ours = partial(tg.label_propagation, rounds=ROUNDS)
    found, expected = ours(graph), peer()
    pairs = found.to_torch().long() << 32 | expected
    assert found.count == len(expected.unique()) == len(pairs.unique())
    row = _compare(graph, ours, peer)
    tg.label_propagation(graph)
    return row | {"Until stable": timing.once(partial(tg.label_propagation, graph))[0] * 1e3}


def by_sorting(rows: Tensor, voters: Tensor, n: int) -> Tensor:
    """`rows` are shifted into the upper half of an int64."""
    labels, low = torch.arange(n, device=rows.device), 2**32 - 1
    for _ in range(ROUNDS):
        pairs = labels.index_select(0, voters).bitwise_or_(rows).sort().values
        pairs, counts = pairs.unique_consecutive(return_counts=True)
        best = (low - labels).scatter_reduce_(0, pairs >> 32, counts << 32 | (~pairs & low), "amax")
        labels = low - (best & low)
    return labels
