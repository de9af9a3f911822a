"""Neighbour sampling and random walks on the GPU, against plain torch."""

from __future__ import annotations

from collections.abc import Iterator

import trigraph as tg
from benchmarks import graphs, samplers
from benchmarks.report import Table

NEEDS_GPU = True


def run(quick: bool) -> Iterator[Table]:
    return samplers.tables(_graphs(quick), samplers.InTorch)


def _graphs(quick: bool) -> Iterator[graphs.Named]:
    scale = 12 if quick else 22
    yield f"R-MAT {scale}", tg.datasets.rmat(scale, device="cuda")
    if not quick:
        yield "soc-Slashdot0902 x 64", tg.datasets.lift(graphs.snap("soc-Slashdot0902", "cuda"), 64)
