"""Neighbour sampling and random walks on the CPU, against vectorized NumPy."""

from __future__ import annotations

from collections.abc import Iterator

import trigraph as tg
from benchmarks import graphs, samplers
from benchmarks.report import Table

NEEDS_GPU = False


def run(quick: bool) -> Iterator[Table]:
    return samplers.tables(_graphs(quick), samplers.InNumpy)


def _graphs(quick: bool) -> Iterator[graphs.Named]:
    scale = 8 if quick else 18
    yield f"R-MAT {scale}", tg.datasets.rmat(scale, device="cpu")
    if not quick:
        yield "soc-Slashdot0902 x 4", tg.datasets.lift(graphs.snap("soc-Slashdot0902", "cpu"), 4)
