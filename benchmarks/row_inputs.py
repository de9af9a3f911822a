"""What the two suites for row operations share."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from unittest import mock

import torch

import trigraph as tg
from benchmarks import graphs
from benchmarks.report import Table
from benchmarks.timing import race

K = 8


def weighted(device: str, quick: bool, dtype: torch.dtype) -> Iterator[tuple[str, torch.Tensor]]:
    """The large graphs as CSR tensors, with uniform random weights."""
    for name, G in graphs.large(device, quick):
        matrix = G.to_torch()
        del G
        generator = torch.Generator(device).manual_seed(0)
        weights = torch.rand(matrix.values().shape, generator=generator, dtype=dtype, device=device)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            matrix = torch.sparse_csr_tensor(
                matrix.crow_indices(), matrix.col_indices(), weights, matrix.shape
            )
        yield name, matrix


def hub_share(G: tg.Graph) -> str:
    return f"{tg.explain(G, 'row_normalize').hub_edges / G.num_edges:.0%}"


def large_k(backend: str, device: str, rows: int) -> Table:
    """The measurements behind the limits above which top-k sorts."""
    names = ("gpu.dense", "gpu.hubs") if backend == "triton" else ("cpu.segments",) * 2
    dense, segments = (import_module(f"trigraph.kernels.{name}") for name in names)
    table = Table(
        "Where sorting takes over top-k",
        f"Milliseconds for {rows:,} random float32 rows of 4,096, with the selection kernel forced "
        f"for every k. The CSR times include validation and planning. "
        f"By default, dense rows are sorted above k = {dense.LARGEST_K:,}, and CSR "
        f"rows above k = {segments.LARGEST_K:,}.",
    )
    a = torch.rand(rows, 4096, generator=torch.Generator(device).manual_seed(0), device=device)
    csr = torch.arange(rows + 1, device=device) * 4096, a.view(-1)
    for k in 32, 64, 128, 256, 512, 1024:
        calls = {
            "Dense kernel": partial(tg.kernels.row_topk, a, k, backend=backend),
            "Dense sort": partial(tg.kernels.row_topk, a, k, backend="torch"),
            "CSR kernel": partial(tg.kernels.segment_topk, *csr, k, backend=backend),
            "CSR sorts": partial(tg.kernels.segment_topk, *csr, k, backend="torch"),
        }
        with (
            mock.patch.object(segments, "LARGEST_K", k),
            mock.patch.object(dense, "LARGEST_K", k),
        ):
            first, *others = (call()[1] for call in calls.values())
            assert all(torch.equal(first, other) for other in others)
            table.add({"k": k} | milliseconds(race(calls, 3)))
    return table


def milliseconds(times: dict[str, float]) -> dict[str, object]:
    return {name: seconds * 1e3 for name, seconds in times.items()}
