"""Long jobs in slices. Python answers Ctrl-C only between two calls of a kernel."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from trigraph.kernels.threads import run_parts

# About how many entries one call of a kernel takes: some hundredths of a second.
SLICE = 1 << 23


def over_rows(task: Callable[[int, int], object], offsets: np.ndarray, threads: int) -> None:
    """`task(first, end)` for runs of rows with about equal shares of `offsets[-1]`."""
    rows, total = len(offsets) - 1, int(offsets[-1])
    parts = max(1 if threads == 1 else 2 * threads, (rows + total) // SLICE)
    if parts == 1:
        task(0, rows)
        return
    inner = offsets.searchsorted(np.arange(1, parts) * (total // parts))
    cuts = [0, *inner.tolist(), rows]
    run_parts(lambda part: task(cuts[part], cuts[part + 1]), parts, threads)
