"""What `Backend.push_locally` takes and gives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class LocalWalks(NamedTuple):
    """Walk q jumps to `rows[offsets[q]:offsets[q + 1]]`, which are distinct, by those `shares`.

    Its ranking keeps the `top` best of the nodes that the mask `allowed` has, if there is one.
    """

    offsets: np.ndarray
    rows: np.ndarray
    shares: np.ndarray
    alpha: float
    epsilon: float
    top: int
    allowed: np.ndarray | None
    without_seeds: bool
    without_neighbors: bool


class LocalRanks(NamedTuple):
    """The rankings of consecutive walks, end to end, with the length and the bound of each."""

    lengths: np.ndarray
    bounds: np.ndarray
    rows: np.ndarray
    scores: np.ndarray
