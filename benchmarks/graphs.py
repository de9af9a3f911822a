"""The graphs that every suite measures. Each is built only when its turn comes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

import trigraph as tg

# Each file's name, and whether the graph is directed.
SNAP = {
    "email-Eu-core.txt.gz": True,
    "CollegeMsg.txt.gz": True,
    "ca-GrQc.txt.gz": False,
    "soc-sign-bitcoinotc.csv.gz": True,
    "wiki-Vote.txt.gz": True,
    "p2p-Gnutella31.txt.gz": True,
    "facebook_combined.txt.gz": False,
    "email-Enron.txt.gz": False,
    "soc-Slashdot0902.txt.gz": True,
}

Named = tuple[str, tg.Graph]


def snap(name: str, device: str) -> tg.Graph:
    """One SNAP graph, without weights, from `$TRIGRAPH_DATA/snap`."""
    file = next(file for file in SNAP if file.startswith(f"{name}."))
    path = Path(os.environ.get("TRIGRAPH_DATA", ""), "snap", file)
    if not path.is_file():
        raise SystemExit(f"set $TRIGRAPH_DATA to a folder that holds snap/{file}")
    src, dst = np.loadtxt(
        path, np.int64, delimiter="," if ".csv" in file else None, usecols=(0, 1)
    ).T
    return tg.Graph.from_edges(src, dst, directed=SNAP[file], device=device)


def snap_set(device: str, quick: bool) -> Iterator[Named]:
    if quick:
        yield "R-MAT 8", tg.datasets.rmat(8, device=device)
        return
    for file in SNAP:
        name = file.partition(".")[0]
        yield name, snap(name, device)


def large(device: str, quick: bool) -> Iterator[Named]:
    """About 16M edges each on the CPU, and 47M to 263M on the GPU."""
    if quick:
        yield "R-MAT 12", tg.datasets.rmat(12, device=device)
        yield "Grid 64", tg.datasets.grid(64, keep=0.7, device=device)
        return
    on_gpu = device != "cpu"
    for scale in (22, 24) if on_gpu else (20,):
        yield f"R-MAT {scale}", tg.datasets.rmat(scale, device=device)
    if on_gpu:
        yield "Grid 4096", tg.datasets.grid(4096, keep=0.7, device=device)
    for name, k in ("soc-Slashdot0902", 16), ("email-Enron", 44):
        k *= 4 if on_gpu else 1
        yield f"{name} x {k}", tg.datasets.lift(snap(name, device), k)


def middling(device: str, quick: bool) -> Iterator[Named]:
    """2M, 5M and 20M edges, on which power iteration converges quickly and slowly."""
    for scale, factor, k in [(9, 16, 0)] if quick else [(17, 16, 2), (18, 20, 5), (20, 20, 21)]:
        yield f"R-MAT {scale}, {factor} a node", tg.datasets.rmat(scale, factor, device=device)
        if k:
            yield f"soc-Slashdot0902 x {k}", tg.datasets.lift(snap("soc-Slashdot0902", device), k)


def further(device: str, quick: bool) -> Iterator[Named]:
    """More large graphs: another seed, other base graphs, and weights."""
    if quick:
        yield "R-MAT 11, weighted", with_weights(tg.datasets.rmat(11, seed=1, device=device))
        return
    scale, times = (19, 1) if device == "cpu" else (23, 8)
    yield f"R-MAT {scale}, seed 1", tg.datasets.rmat(scale, seed=1, device=device)
    for name, k in ("wiki-Vote", 80 * times), ("p2p-Gnutella31", 40 * times):
        yield f"{name} x {k}", tg.datasets.lift(snap(name, device), k, seed=1)
    lifted = tg.datasets.lift(snap("ca-GrQc", device), 200 * times, seed=1)
    yield f"ca-GrQc x {200 * times}, weighted", with_weights(lifted)


def held_out(device: str, quick: bool) -> Iterator[Named]:
    """Large graphs that nothing was tuned on."""
    if quick:
        yield "R-MAT 10, seed 2", tg.datasets.rmat(10, 32, seed=2, device=device)
        return
    scale, times = (18, 1) if device == "cpu" else (21, 8)
    yield f"R-MAT {scale}, 32 a node", tg.datasets.rmat(scale, 32, seed=2, device=device)
    for name, k in ("email-Eu-core", 250 * times), ("facebook_combined", 40 * times):
        yield f"{name} x {k}", tg.datasets.lift(snap(name, device), k, seed=2)
    lifted = tg.datasets.lift(snap("CollegeMsg", device), 300 * times, seed=2)
    yield f"CollegeMsg x {300 * times}, weighted", with_weights(lifted)


def with_weights(graph: tg.Graph) -> tg.Graph:
    """A directed graph with the same entries and random float32 weights."""
    matrix = graph.to_torch()
    generator = torch.Generator(graph.device).manual_seed(0)
    weights = torch.rand(matrix._nnz(), generator=generator, device=graph.device) + 0.5
    arrays = matrix.crow_indices(), matrix.col_indices(), weights
    return tg.Graph(torch.sparse_csr_tensor(*arrays, matrix.shape, check_invariants=False))


def with_names_and_weights(graph: Any) -> Any:
    """A copy of a NetworkX graph with string ids and random weights."""
    weights = np.random.default_rng(0).uniform(0.5, 2, graph.number_of_edges()).tolist()
    named = type(graph)()
    edges = zip(graph.edges, weights, strict=True)
    named.add_weighted_edges_from((f"node {u}", f"node {v}", weight) for (u, v), weight in edges)
    return named
