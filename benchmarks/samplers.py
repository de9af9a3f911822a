"""Neighbour sampling and random walks in plain NumPy and torch, and the tables that race them.

The peers are given their arrays for nothing, in int32 where that is faster. They draw by Floyd's
algorithm, so a hub costs them no more than any node, and they number nodes without sorting.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import torch
from torch import Tensor

import trigraph as tg
from benchmarks.graphs import Named, with_weights
from benchmarks.report import Ratio, Table
from benchmarks.timing import once, race

SEEDS, FANOUTS, STEPS = 1024, (15, 10, 5), 80


class InNumpy:
    name = "NumPy"

    def __init__(self, graph: tg.Graph) -> None:
        self.indptr, self.sources, self.ids = (each.numpy() for each in _in_edges(graph))
        self.starts, self.degrees, self.targets = (each.numpy() for each in _out_edges(graph))
        self.table, self.rng = np.full(graph.num_nodes, -1, np.int32), np.random.default_rng(0)

    def sample(self, seeds: Tensor) -> tuple[Any, Any, Any]:
        table, frontier, first = self.table, seeds.numpy(), 0
        table[frontier], nodes, hops = np.arange(len(frontier)), [frontier], []
        for k in FANOUTS:
            starts = self.indptr.take(frontier)
            degrees = self.indptr.take(frontier + 1) - starts
            counts = np.minimum(degrees, k)
            offsets = counts.cumsum() - counts
            entries = (starts - offsets).repeat(counts) + np.arange(counts.sum())
            rows, turns = np.flatnonzero(degrees > k), np.arange(k, dtype=np.int32)[:, None]
            last = degrees[rows] - k + turns
            picks = (self.rng.random(last.shape) * (last + 1)).astype(np.int32)
            for turn in range(1, k):
                np.copyto(picks[turn], last[turn], where=(picks[:turn] == picks[turn]).any(0))
            entries[offsets[rows] + turns] = starts[rows] + picks

            found, known = self.sources.take(entries).astype(np.int64), first + len(frontier)
            new = found.compress(table.take(found) < 0)
            table[new] = places = np.arange(len(new), dtype=np.int32)
            frontier = new.compress(table.take(new) == places)
            table[frontier] = np.arange(known, known + len(frontier), dtype=np.int32)
            parents, first = np.arange(first, known).repeat(counts), known
            hops.append(np.stack([table.take(found), parents, self.ids.take(entries)]))
            nodes.append(frontier)
        every, edges = np.concatenate(nodes), np.concatenate(hops, axis=1)
        table[every] = -1
        return every, edges[:2], edges[2]

    def walk(self, starts: Tensor) -> Any:
        out = np.empty((STEPS + 1, len(starts)), np.int64)
        out[0] = starts.numpy()
        for step in range(STEPS):
            luck = self.rng.random(len(starts), np.float32)
            luck *= self.degrees.take(out[step])
            entries = self.starts.take(out[step]) + luck.astype(np.int32)
            out[step + 1] = self.targets.take(entries)
        return out.T


class InTorch:
    name = "torch"

    def __init__(self, graph: tg.Graph) -> None:
        self.indptr, self.sources, self.ids = _in_edges(graph)
        self.starts, self.degrees, self.targets = _out_edges(graph)
        self.table = torch.full((graph.num_nodes,), -1, device=graph.device)
        self.lengths, self.counting = self.indptr.diff(), torch.arange(1 << 20, device=graph.device)
        self.earlier = {k: self.counting[:k, None] > self.counting[:k] for k in FANOUTS}

    def sample(self, seeds: Tensor) -> tuple[Any, Any, Any]:
        table, counting, frontier, first = self.table, self.counting, seeds, 0
        table[frontier], nodes, hops = counting[: len(frontier)], [frontier], []
        for k in FANOUTS:
            degrees, turns = self.lengths[frontier, None], counting[:k]
            spare = (degrees - k).clamp_(min=0)
            last = spare + turns
            picks = (torch.rand(last.shape, device=seeds.device) * (last + 1)).long()
            # All turns at once: a pick is taken if it repeats one, or what an earlier one became.
            taken = ((picks[:, :, None] == picks[:, None]) & self.earlier[k]).any(2)
            link, many = torch.where(picks >= spare, picks - spare, turns), spare > 0
            taken &= many
            while not torch.equal(more := taken | taken.gather(1, link), taken):
                taken = more
            picks = torch.where(many & ~taken, picks, last) + self.indptr[frontier, None]
            parents, slots = (turns < degrees).nonzero(as_tuple=True)
            entries = picks[parents, slots]

            found, known = self.sources[entries], first + len(frontier)
            places = counting[known : known + len(found)]
            old = table[found]
            table[found] = torch.where(old < 0, places, old)
            frontier = found[table[found] == places]
            table[frontier] = places[: len(frontier)]
            hops.append(torch.stack([table[found], parents + first, self.ids[entries]]))
            nodes.append(frontier)
            first = known
        every, edges = torch.cat(nodes), torch.cat(hops, 1)
        table.index_fill_(0, every.long(), -1)
        return every, edges[:2], edges[2]

    def walk(self, starts: Tensor) -> Any:
        out = starts.new_empty((STEPS + 1, len(starts)))
        out[0] = nodes = starts.int()
        for step in range(STEPS):
            luck = torch.rand(len(starts), device=starts.device).mul_(self.degrees[nodes])
            out[step + 1] = nodes = self.targets[self.starts[nodes].add_(luck.int())]
        return out.T


def _in_edges(graph: tg.Graph) -> tuple[Tensor, Tensor, Tensor]:
    """The offsets, the sources and the ids of the edges into each node."""
    sources, targets = graph.to_edge_index()[0].int()
    targets, ids = targets.sort(stable=True)
    nodes = torch.arange(graph.num_nodes + 1, dtype=torch.int32, device=graph.device)
    return torch.searchsorted(targets, nodes, out_int32=True), sources[ids], ids.int()


def _out_edges(graph: tg.Graph) -> tuple[Tensor, Tensor, Tensor]:
    """Starts, degrees and targets, where a dead end and the node -1 lead to -1 without a test."""
    matrix = graph.to_torch()
    indptr, targets = matrix.crow_indices().int(), matrix.col_indices().int()
    degrees = indptr.diff(append=indptr[-1:])
    starts = torch.where(degrees > 0, indptr, len(targets))
    return starts, degrees.float(), torch.cat([targets, targets.new_full((1,), -1)])


def tables(graphs: Iterable[Named], peer_type: type[InNumpy | InTorch]) -> Iterator[Table]:
    first = (
        '"First call" builds what the graph keeps and, where a kernel is new to the process, '
        "compiles or loads it."
    )
    batches = Table(
        f"`sample_neighbors`: {SEEDS:,} seeds, fanouts {', '.join(map(str, FANOUTS))}",
        "Milliseconds for a batch of in-edges without replacement, from random seeds on the device "
        "to `nodes`, `edge_index` and `edge_ids`. Every batch has other seeds. The peer, in "
        "`benchmarks/samplers.py`, is given their rows, while trigraph looks up their labels. "
        f'{first} "By weight" has random weights, and no peer.',
    )
    walks = Table(
        f"`random_walks`: {STEPS} steps from every node",
        "Milliseconds. The peer takes a step at a time, and is spared turning its result into one "
        'row for each walk. "Steps" leaves out the padding after dead ends. "node2vec" has p = 0.5 '
        "and q = 2, and no peer.",
    )
    for name, graph in graphs:
        peer = peer_type(graph)
        batches.add({"Graph": name, **_batches(graph, peer)})
        walks.add({"Graph": name, **_walks(graph, peer)})
    yield from (batches, walks)


def _batches(graph: tg.Graph, peer: InNumpy | InTorch) -> dict[str, object]:
    generator = torch.Generator(graph.device).manual_seed(0)
    order = torch.randperm(graph.num_nodes, generator=generator, device=graph.device)
    rows = order[: 64 * SEEDS].split(SEEDS)
    labels = torch.tensor(np.asarray(graph.nodes), device=graph.device)
    named = [labels[part] for part in rows]

    def each_batch(sample: Callable[[Tensor], Any], parts: Sequence[Tensor]) -> Callable[[], Any]:
        batches = cycle(parts)
        return lambda: sample(next(batches))

    def ours(seeds: Tensor, graph: tg.Graph = graph, weight: str | None = None) -> tg.Sample:
        return tg.sample_neighbors(graph, seeds, FANOUTS, weight=weight)

    first, batch = once(lambda: ours(named[0]))
    edges = graph.to_edge_index()[0]
    _check_batch(edges, rows[0], batch.nodes, batch.edge_index, batch.edge_ids)
    _check_batch(edges, rows[0], *map(torch.as_tensor, peer.sample(rows[0])))
    seconds = race({"peer": each_batch(peer.sample, rows), "ours": each_batch(ours, named)}, 61)
    weighted = with_weights(graph)
    by_weight = each_batch(lambda seeds: ours(seeds, weighted, "weight"), rows)
    weighted_first = once(by_weight)[0]
    return {
        "Nodes drawn": len(batch.nodes),
        "Edges drawn": len(batch.edge_ids),
        peer.name: seconds["peer"] * 1e3,
        "trigraph": seconds["ours"] * 1e3,
        "Speed-up": Ratio(seconds["peer"] / seconds["ours"]),
        "First call": first * 1e3,
        "By weight": race({"": by_weight}, 21)[""] * 1e3,
        "Its first call": weighted_first * 1e3,
    }


def _check_batch(edges: Tensor, seeds: Tensor, nodes: Tensor, ends: Tensor, ids: Tensor) -> None:
    """The edges are the graph's, none repeats, and each node has drawn as many as it should."""
    assert torch.equal(nodes[: len(seeds)], seeds)
    assert torch.equal(nodes[ends], edges[:, ids])
    assert (len(nodes.unique()), len(ids.unique())) == (len(nodes), len(ids))
    degrees = edges[1].bincount(minlength=int(nodes.max()) + 1)[nodes]
    drawn, first, end = ends[1].bincount(minlength=len(nodes)), 0, len(seeds)
    for fanout in FANOUTS:
        assert torch.equal(drawn[first:end], degrees[first:end].clamp(max=fanout))
        first, end = end, max(int(ends[0, ends[1] < end].max()) + 1, end)
    assert (end, int(drawn[first:].sum())) == (len(nodes), 0)


def _walks(graph: tg.Graph, peer: InNumpy | InTorch) -> dict[str, object]:
    starts = torch.arange(graph.num_nodes, device=graph.device)
    calls = {
        "peer": lambda: peer.walk(starts),
        "ours": lambda: tg.random_walks(graph, graph.nodes, STEPS),
    }
    first, steps = once(calls["ours"])
    steps = _check_walks(graph, steps)
    _check_walks(graph, torch.as_tensor(calls["peer"]()))
    seconds = race(calls, 5)
    tg.random_walks(graph, starts[: len(starts) // 8], STEPS, p=0.5, q=2)
    biased, walks = once(lambda: tg.random_walks(graph, graph.nodes, STEPS, p=0.5, q=2))
    _check_walks(graph, walks)
    return {
        "Steps": steps,
        peer.name: seconds["peer"] * 1e3,
        "trigraph": seconds["ours"] * 1e3,
        "Speed-up": Ratio(seconds["peer"] / seconds["ours"]),
        "First call": first * 1e3,
        "node2vec": biased * 1e3,
    }


def _check_walks(graph: tg.Graph, walks: Tensor) -> int:
    """Some of the walks follow edges, and stop only at dead ends. Returns the steps of all."""
    (sources, targets), n = graph.to_edge_index()[0], graph.num_nodes
    here, there = walks[:: max(n // 4096, 1)].unfold(1, 2, 1).reshape(-1, 2).T
    edges, taken = sources * n + targets, (here * n + there)[there >= 0]
    assert torch.equal(edges[torch.searchsorted(edges, taken).clamp(max=len(edges) - 1)], taken)
    assert not sources.bincount(minlength=n)[here[(there < 0) & (here >= 0)]].any()
    return int((walks[:, 1:] >= 0).count_nonzero())
