"""Top-k on the CPU: one pass over a row, which keeps the k best so far in order."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import uint64

from trigraph.kernels.cpu.jit import jit


@jit
def _beats(value: Any, other: Any, largest: bool) -> bool:
    """Strictly better, with NaN above every number."""
    high, low = (value, other) if largest else (other, value)
    return not high <= low and low == low


@jit
def select(
    indptr: np.ndarray,
    values: Any,
    through: Any,
    columns: Any,
    largest: bool,
    pad: Any,
    best: np.ndarray,
    found: np.ndarray,
) -> None:
    """An entry's value is `values[through[entry]]`, or `values[entry]`, or 1."""
    k, one = uint64(best.shape[1]), uint64(1)
    for i in range(len(best)):
        start, end = indptr[i], indptr[i + 1]
        if values is None:
            end = min(end, start + k)
        held, worst = uint64(0), pad
        for entry in range(start, end):
            if values is None:
                value = type(pad)(1)
            elif through is None:
                value = values[entry]
            else:
                value = values[uint64(through[entry])]
            if held < k:
                held += one
            elif not _beats(value, worst, largest):
                continue
            slot = held - one
            while slot and _beats(value, best[i, slot - one], largest):
                best[i, slot], found[i, slot] = best[i, slot - one], found[i, slot - one]
                slot -= one
            best[i, slot] = value
            found[i, slot] = entry - start if columns is None else uint64(columns[entry])
            worst = best[i, held - one]
        for spare in range(held, k):
            best[i, spare], found[i, spare] = pad, -1
