"""Sharded graphs on the CPU.

Run as a module, this is one rank: it reads a file, ranks its nodes, and saves what it measured.
"""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch

import trigraph as tg
from benchmarks import graphs
from benchmarks.read_once import memory
from benchmarks.report import Table
from benchmarks.timing import once
from trigraph.distributed.partition import balanced_cuts

NEEDS_GPU = False

_ALONE = 0  # As a number of ranks: one process, without `trigraph.distributed`.
_WRITTEN_AT_ONCE = 1 << 22


def run(quick: bool) -> Iterator[Table]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield _memory_and_time(folder, quick)
        yield _balance(folder, quick)


def _write(graph: tg.Graph, ids: np.ndarray, path: Path) -> None:
    """An edge list in random order, so that no rank's share is any easier than another's."""
    ends = graph.to_scipy().nonzero()
    order = np.random.default_rng(0).permutation(len(ends[0]))
    options = pa.csv.WriteOptions(include_header=False, delimiter="\t")
    with path.open("wb") as out:
        for start in range(0, len(order), _WRITTEN_AT_ONCE):
            piece = order[start : start + _WRITTEN_AT_ONCE]
            pa.csv.write_csv(pa.table([ids[end[piece]] for end in ends], ["u", "v"]), out, options)


def _launch(ranks: int, path: Path) -> tuple[list[dict[str, Any]], np.ndarray]:
    """What each rank measured, and the scores."""
    command = ["-m", __name__, str(path)]
    if ranks != _ALONE:
        with socket.create_server(("127.0.0.1", 0)) as server:
            address = ["--master-addr", "127.0.0.1", "--master-port", str(server.getsockname()[1])]
        command = [
            "-m",
            "torch.distributed.run",
            "--nproc-per-node",
            str(ranks),
            *address,
            *command,
        ]
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    threads = max(torch.get_num_threads() // max(ranks, 1), 1)
    settings = {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": str(threads)}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, *command], cwd=root, env=os.environ | settings, check=True)
    saved = (path.with_suffix(f".{rank}.json") for rank in range(max(ranks, 1)))
    return [json.loads(each.read_text()) for each in saved], np.load(path.with_suffix(".npy"))


def _check(scores: np.ndarray, exact: tg.Scores, copies: int, bound: float) -> float:
    error = float(np.abs(scores - np.repeat(exact.to_numpy(), copies) / copies).sum())
    if not error - (exact.error_bound or 0) <= bound <= 1e-6:
        raise SystemExit(f"the error is {error:.3g}, but the bound says {bound:.3g}")
    return error


def _memory_and_time(folder: Path, quick: bool) -> Table:
    name, k = ("les-miserables", 4) if quick else ("soc-Slashdot0902", 68)
    base = tg.datasets.load(name, device="cpu") if quick else graphs.snap(name, "cpu")
    base = tg.Graph(base, weight=None, directed=True)
    lift, exact = tg.datasets.lift(base, k), tg.pagerank(base, tol=1e-12)
    # The labels count the copies of one node after another, so the ids are shuffled too.
    shuffle = np.random.default_rng(1).permutation(lift.num_nodes)
    _write(lift, shuffle[np.asarray(lift.nodes)], path := folder / "lift.txt")
    table = Table(
        "Memory and time",
        f"`read` and `pagerank` on a text file of {name} x {k}: {lift.num_nodes:,} nodes and "
        f"{lift.num_edges:,} edges. The memory is the highest peak of any rank above its imports, "
        "and the target for 4 ranks is 0.4 of one rank's. The ranks share this machine's cores and "
        "talk over the loopback interface, so the seconds, from one run each, show what sharding "
        "costs and not what more machines would gain. The error is against the exact answer.",
    )
    del lift
    runs = {ranks: _launch(ranks, path) for ranks in ((1,) if quick else (_ALONE, 1, 2, 4))}
    peaks = {ranks: max(each["peak"] for each in run[0]) for ranks, run in runs.items()}
    for ranks, ((first, *_), scores) in runs.items():
        table.add(
            {
                "Ranks": ranks or "`trigraph.read`",
                "Peak MB": peaks[ranks] / 1e6,
                "Against 1 rank": peaks[ranks] / max(peaks[1], 1),
                "Read s": first["read"],
                "PageRank s": first["first"],
                "Repeat s": first["repeat"],
                "Passes": first["passes"],
                "Error": _check(scores[shuffle], exact, k, first["bound"]),
                "Bound": first["bound"],
            }
        )
    return table


def _balance(folder: Path, quick: bool) -> Table:
    scale = 8 if quick else 20
    graph = tg.datasets.rmat(scale, device="cpu")
    table = Table(
        "Balance",
        f"Edges on the fullest rank against the mean, on R-MAT {scale}. The target is 1.1. Ids in "
        "order of degree are the hard case, where equal numbers of nodes would be far out. Rows "
        "without started ranks apply the same rule for the cuts to the degrees.",
    )
    degrees = tg.degree(graph, "in").to_numpy()
    orders = {"shuffled": np.arange(len(degrees)), "by degree": np.argsort(-degrees, kind="stable")}
    for name, order in orders.items():
        lengths = torch.from_numpy(degrees[order])
        for ranks in (8,) if quick else (4, 8, 64):
            if started := ranks == 4:
                _write(graph, np.argsort(order), path := folder / "rmat.txt")
                entries = _launch(ranks, path)[0][0]["entries"]
                if sum(entries) != graph.num_edges:
                    raise SystemExit("the ranks have lost or gained edges")
            fullest = max(entries) if started else balanced_cuts(lengths, ranks)[1]
            by_nodes = max(int(part.sum()) for part in lengths.tensor_split(ranks))
            mean = graph.num_edges / ranks
            row = {"Ids": name, "Ranks": ranks, "Started": "yes" if started else "no"}
            ratios = {"Fullest": f"{fullest / mean:.4f}", "With equal nodes": by_nodes / mean}
            table.add({**row, **ratios})
    return table


def _measure(path: Path) -> None:
    import numba  # noqa: F401 (the first product imports it)
    import pandas  # noqa: F401 (Arrow imports it on first use, where it is installed)

    read: Any = tg.distributed.read if "RANK" in os.environ else tg.read
    rank_nodes, before = tg.pagerank, memory("VmRSS")
    facts: dict[str, Any] = {}
    facts["read"], graph = once(lambda: read(path, device="cpu"))
    facts["first"] = once(lambda: rank_nodes(graph))[0]
    facts["repeat"], scores = once(lambda: rank_nodes(graph))
    facts |= {"peak": memory("VmHWM") - before, "entries": getattr(graph, "entries_by_rank", None)}
    facts |= {"passes": scores.passes, "bound": scores.error_bound}
    rank = getattr(graph, "rank", 0)
    path.with_suffix(f".{rank}.json").write_text(json.dumps(facts))
    if rank == 0:
        np.save(path.with_suffix(".npy"), scores.to_numpy())


if __name__ == "__main__":
    _measure(Path(sys.argv[1]))
