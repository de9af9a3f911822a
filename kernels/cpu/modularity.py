"""Modularity in float64, summed in an order that does not depend on the threads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import float64

from trigraph.kernels.cpu.jit import claim, jit, plus, read_only, unsigned
from trigraph.kernels.csr import Csr
from trigraph.kernels.threads import run_shared

_ROWS = 512  # in a task


@jit
def _weigh_rows(
    tickets: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    values: Any,
    scale: float,
    loop: float,
    groups: np.ndarray,
    totals: np.ndarray,
    inside: np.ndarray,
) -> None:
    """Each row's weight, and each task's weight inside `groups`. A loop counts `loop` times."""
    while True:
        task = claim(tickets)
        if task >= len(inside):
            return
        inside_rows = 0.0
        for row in range(task * _ROWS, min((task + 1) * _ROWS, len(totals))):
            total, within, own = 0.0, 0.0, groups[row] if len(groups) else 0
            for entry in range(indptr[row], indptr[row + 1]):
                weight = 1.0 if values is None else float64(values[entry]) * scale
                weight *= loop if indices[entry] == row else 1.0
                total = plus(total, weight)
                if len(groups):
                    within = plus(within, weight * (groups[indices[entry]] == own))
            totals[row] = total
            inside_rows += within
        inside[task] = inside_rows


def weight_scale(csr: Csr) -> float:
    """A power of two that brings the largest weight near 1, so that no sum or product overflows."""
    return 2.0 ** min(1 - math.frexp(max(map(abs, csr.value_range())))[1], 1023)


def weigh_rows(csr: Csr, directed: bool, groups: np.ndarray) -> tuple[np.ndarray, float]:
    """The scaled degrees, and the scaled weight inside `groups`, which may be empty."""
    totals, inside = np.empty(csr.num_rows), np.empty(-(-csr.num_rows // _ROWS))
    edges = unsigned(csr.indptr), unsigned(csr.indices), read_only(csr.values)
    factors = weight_scale(csr), 1.0 if directed else 2.0
    run_shared(_weigh_rows, csr.nnz // 2, *edges, *factors, unsigned(groups), totals, inside)
    return totals, float(inside.sum())


def modularity(sides: Sequence[Csr], groups: np.ndarray, resolution: float) -> float:
    """See `Backend.modularity`."""
    volumes, inside = [], 0.0
    for csr in reversed(sides):
        degrees, inside = weigh_rows(
            csr, len(sides) == 2, groups if csr is sides[0] else groups[:0]
        )
        volumes.append(np.bincount(groups, degrees))
    if (total := float(volumes[0].sum())) == 0:
        return math.nan if any(sides[0].value_range()) else 0.0
    return inside / total - resolution * (float((volumes[0] * volumes[-1]).sum()) / total / total)
