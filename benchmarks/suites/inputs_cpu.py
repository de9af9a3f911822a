"""Text ids in each kind of column, and warm starts from a graph with other nodes, on the CPU."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import trigraph as tg
from benchmarks import solvers, timing
from benchmarks.report import Ratio, Table

NEEDS_GPU = False

CHANGED = 0.001  # the share of the edges that each of the two graphs lacks
ROUNDS = 7


def run(quick: bool) -> Iterator[Table]:
    scale = 8 if quick else 18
    ends = tg.datasets.rmat(scale, device="cpu").to_scipy().tocoo().coords
    order = np.random.default_rng(0).permutation(len(ends[0]))
    src, dst = (end[order].astype(np.int64) for end in ends)
    yield _columns(f"R-MAT {scale}", src, dst)
    yield _warm_starts(f"R-MAT {scale}", src, dst)


def _as_text(ids: np.ndarray) -> Any:
    import pandas as pd

    return "user" + pd.Series(ids).astype("string[pyarrow]")


def _columns(name: str, src: np.ndarray, dst: np.ndarray) -> Table:
    text = _as_text(src), _as_text(dst)
    kinds = {"str": text} | {
        kind: [c.astype(kind) for c in text] for kind in ("category", "object")
    }
    calls = {
        kind: partial(tg.Graph.from_edges, *columns, device="cpu")
        for kind, columns in kinds.items()
    }
    wanted, *others = (call() for call in calls.values())
    for graph in others:
        assert graph.nodes == wanted.nodes
        assert (graph.to_scipy() != wanted.to_scipy()).nnz == 0

    table = Table(
        "Text ids from pandas",
        f"Milliseconds for `Graph.from_edges` on the {len(src):,} edges of {name}, shuffled.",
    )
    seconds = timing.race(calls, ROUNDS)
    for kind, time in seconds.items():
        table.add({"Column": kind, "Build": time * 1e3, "Time over str's": time / seconds["str"]})
    return table


def _warm_starts(name: str, src: np.ndarray, dst: np.ndarray) -> Table:
    table = Table(
        "A warm start from a graph with other nodes",
        f"Milliseconds for `pagerank` on {name}. `nstart` is the result for an earlier graph. Each "
        f"of the two has {CHANGED:.1%} of the edges to itself, and the nodes that only those "
        "touch. Every call gets new graphs, so that no lookup of labels is reused. To make "
        "the last graph, a third of the edges start at a copy of their source, which has no "
        "in-edges, and a third end at a copy of their target, so PageRank can peel most nodes.",
    )
    cut = max(int(CHANGED * len(src)), 1)
    third, copy = np.arange(len(src)) % 3, max(src.max(), dst.max()) + 1
    for kind, ids in {
        "integers": (src * 7, dst * 7),
        "text": (_as_text(src), _as_text(dst)),
        "integers, peeled": (src + copy * (third == 1), dst + 2 * copy * (third == 2)),
    }.items():
        rounds = [_cold_and_warm(*ids, cut) for _ in range(ROUNDS)]
        cold, warm, cold_passes, warm_passes = np.median(rounds, axis=0).tolist()
        table.add(
            {
                "Labels": kind,
                "Cold": cold * 1e3,
                "Warm": warm * 1e3,
                "Passes, cold": int(cold_passes),
                "Passes, warm": int(warm_passes),
                "Speed-up": Ratio(cold / warm),
            }
        )
    return table


def _cold_and_warm(src: Any, dst: Any, cut: int) -> tuple[float, ...]:
    """The seconds of each, and then their passes."""
    earlier = tg.pagerank(tg.Graph.from_edges(src[:-cut], dst[:-cut], device="cpu"))
    first, second = (tg.Graph.from_edges(src[cut:], dst[cut:], device="cpu") for _ in range(2))
    cold_time, cold = timing.once(partial(tg.pagerank, first))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "nstart has keys that are not nodes")
        warm_time, warm = timing.once(partial(tg.pagerank, second, nstart=earlier))
    assert solvers.error(warm.to_numpy(), cold.to_numpy()) <= 2 * solvers.TOL
    return cold_time, warm_time, cold.passes or 0, warm.passes or 0
