"""Runs of whole rows, which is how threads share a CSR matrix."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from trigraph.kernels.cpu.jit import unsigned
from trigraph.kernels.threads import GRAIN, balanced_cuts, run_parts, threads_for
from trigraph.kernels.triage import LOCAL, Method

ROW_COST = 8  # A row costs as much as this many entries, mostly for its mispredicted end.


class RowRuns:
    """A row is never split, however long, so no result depends on the cuts."""

    def __init__(self, indptr: np.ndarray) -> None:
        self._indptr, self._rows = unsigned(indptr), len(indptr) - 1
        self._cuts: dict[int, list[int]] = {}

    def _cost_before(self, row: int) -> int:
        return int(self._indptr[row]) + ROW_COST * row

    def run(self, task: Callable[[np.ndarray, slice], object], width: int = 1) -> None:
        """Call `task(offsets, rows)` for each run. An entry is `width` times the usual work."""
        work = self._cost_before(self._rows) * width
        threads = threads_for(work)
        # Several parts a thread let the others make up for one that is held up.
        parts = threads * min(max(work // (threads * 8 * GRAIN), 1), 8)
        if parts not in self._cuts:
            self._cuts[parts] = balanced_cuts(self._cost_before, self._rows, parts)
        cuts = self._cuts[parts]

        def run(part: int) -> None:
            task(self._indptr[cuts[part] : cuts[part + 1] + 1], slice(cuts[part], cuts[part + 1]))

        run_parts(run, parts, threads)


def by_runs(pointers: str, primitive: str) -> list[Method]:
    owner, crossing = "a run of whole rows, on one thread", "nothing: a row stays on its thread"
    return [Method("CSR rows", owner, pointers, primitive, crossing, "numba", LOCAL)]
