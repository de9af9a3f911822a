"""Numbers that the solver keeps for each walk: a float for a single walk, and else an array.

Arithmetic and comparisons read the same for both. The GPU waits while the host decides, and one
NumPy call takes as long as dozens of operations on floats.
"""

from __future__ import annotations

from typing import Any

import numpy as np

PerWalk = Any


def split(sums: np.ndarray) -> Any:
    """The rows of `sums`, which has one column for each walk."""
    return sums.ravel().tolist() if sums.shape[1] == 1 else sums


def where(condition: PerWalk, then: PerWalk, otherwise: PerWalk) -> PerWalk:
    if isinstance(condition, np.ndarray):
        return np.where(condition, then, otherwise)
    return then if condition else otherwise


def at_least(value: PerWalk, limit: PerWalk) -> PerWalk:
    return np.maximum(value, limit) if isinstance(value, np.ndarray) else max(value, limit)


def at_most(value: PerWalk, limit: PerWalk) -> PerWalk:
    return np.minimum(value, limit) if isinstance(value, np.ndarray) else min(value, limit)


def largest(value: PerWalk) -> float:
    return float(value.max()) if isinstance(value, np.ndarray) else value


def every(condition: PerWalk) -> bool:
    return bool(condition.all() if isinstance(condition, np.ndarray) else condition)
