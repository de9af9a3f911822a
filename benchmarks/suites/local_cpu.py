"""Local PageRank on the CPU: against PyG, on a larger graph, and beside the exact answer."""

from __future__ import annotations

import tracemalloc
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch

import trigraph as tg
from benchmarks import graphs, timing
from benchmarks.report import Ratio, Table

NEEDS_GPU = False

ALPHA, EPSILON, TOP = 0.85, 1e-4, 32


def run(quick: bool) -> Iterator[Table]:
    small = "Grid 8", tg.datasets.grid(8, device="cpu")
    name, graph = small if quick else ("email-Enron", graphs.snap("email-Enron", "cpu"))
    yield _every_node(name, graph, with_peer=not quick and find_spec("torch_geometric") is not None)
    yield _lifts(name, graph, 50 if quick else 10_000)
    others = () if quick else ("ca-GrQc", "wiki-Vote", "facebook_combined")
    yield _recall([(name, graph), *((each, graphs.snap(each, "cpu")) for each in others)])


def _every_node(name: str, graph: tg.Graph, with_peer: bool) -> Table:
    table = Table(
        "Every node",
        f"Seconds at `epsilon={EPSILON}` and the same threads. trigraph also sorts out each seed's "
        f"top {TOP}. PyG's `get_ppr` pushes to the same threshold, selects nothing, and is timed "
        "once, after compiling. *Settled* is the mean sum of all of a seed's scores.",
    )
    ours = partial(tg.local_pagerank, graph, alpha=ALPHA, epsilon=EPSILON, top=TOP)
    first, rankings = timing.once(ours)
    seconds = timing.race({"ours": ours})["ours"]
    settled = 1 - _mean_bound(rankings)
    row = {"Graph": name, "trigraph": seconds, "First call": first, "Settled": settled}
    if with_peer:
        import numba
        from torch_geometric.utils import get_ppr

        numba.set_num_threads(min(threads := torch.get_num_threads(), numba.get_num_threads()))
        get_ppr(tg.datasets.grid(2).to_edge_index()[0])
        torch.set_num_threads(threads)  # numba's first parallel call resets it.
        edge_index = graph.to_edge_index()[0]
        peer, (_, scores) = timing.once(lambda: get_ppr(edge_index, 1 - ALPHA, EPSILON))
        theirs = float(scores.sum()) / graph.num_nodes
        assert theirs <= settled <= 1
        row |= {"PyG": peer, "Settled by PyG": theirs, "Speed-up": Ratio(peer / seconds)}
    table.add(row)
    return table


def _lifts(name: str, graph: tg.Graph, count: int) -> Table:
    table = Table(
        f"{count:,} random seeds on larger graphs",
        "A lift has the same degrees and fewer short cycles, so a seed reaches more nodes. *Peak* "
        "is the most memory that the call holds, with the answer.",
    )
    calls: dict[str, Any] = {}
    for k in 1, 10, 100:
        lifted = tg.datasets.lift(graph, k, device="cpu")
        seeds = np.random.default_rng(0).choice(lifted.num_nodes, count, replace=False)
        calls[f"{name} x {k}"] = call = partial(tg.local_pagerank, lifted, seeds, top=TOP)
        call()
    seconds = timing.race(calls)
    for title, call in calls.items():
        lifted, seeds = call.args
        tracemalloc.start()
        rankings = call()
        held, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert len(rankings) == count
        table.add(
            {
                "Graph": title,
                "Nodes": lifted.num_nodes,
                "Milliseconds": seconds[title] * 1e3,
                "Time over the first's": seconds[title] / next(iter(seconds.values())),
                "Nodes reached": float(
                    np.mean([*map(len, tg.local_pagerank(lifted, seeds[:200], top=None))])
                ),
                "Answer, MB": held / 1e6,
                "Peak, MB": peak / 1e6,
            }
        )
    return table


def _recall(named: list[graphs.Named]) -> Table:
    table = Table(
        "Recall",
        "Means over 128 random seeds that have out-edges. Recall is the share of the exact top k "
        "that is in the local top k, where nodes with equal exact scores stand for each other. "
        '*New* is with `exclude="neighbors"`. The times are for `personalized_pagerank` at its '
        f"default `tol` and for `local_pagerank`, both with `top={TOP}`.",
    )
    for name, graph in named:
        linked = np.flatnonzero(np.diff(graph.to_scipy().indptr))
        seeds = [graph.nodes[row] for row in np.random.default_rng(0).permutation(linked)[:128]]
        truth = tg.personalized_pagerank(graph, seeds, tol=1e-10)
        new = tg.personalized_pagerank(graph, seeds, tol=1e-10, exclude="neighbors")
        exact = partial(tg.personalized_pagerank, graph, seeds, top=TOP)
        exact()
        slow = timing.once(exact)[0]
        for epsilon in 1e-3, 1e-4, 1e-5, 1e-6:
            local = partial(tg.local_pagerank, graph, seeds, epsilon=epsilon)
            rankings = local(top=TOP)
            table.add(
                {
                    "Graph": name,
                    "`epsilon`": f"1e{round(np.log10(epsilon))}",
                    f"Top {TOP}": _found(rankings, truth, TOP),
                    "New top 10": _found(local(top=10, exclude="neighbors"), new, 10),
                    "`error_bound`": _mean_bound(rankings),
                    "Local, ms a seed": timing.race({"": local}, 3)[""] * 1e3 / len(seeds),
                    "Exact, ms a seed": slow * 1e3 / len(seeds),
                }
            )
    return table


def _mean_bound(rankings: Any) -> float:
    return sum(scores.error_bound for scores in rankings) / len(rankings)


def _found(rankings: Any, truth: Any, k: int) -> float:
    shares = []
    for scores, exact in zip(rankings, truth, strict=True):
        assert all(score <= exact[node] + 1e-10 for node, score in scores.items())
        if best := [score for _, score in exact.top(k) if score > 0]:
            shares.append(sum(exact[node] >= best[-1] - 1e-10 for node in scores) / len(best))
    return float(np.mean(shares))
