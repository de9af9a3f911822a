"""The triage: which rows are hubs, how they are cut up, and the words in which plans say so."""

from __future__ import annotations

import math
from typing import NamedTuple

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.checks import whole_number
from trigraph.kernels.csr import Csr, per_pattern

HUB_THRESHOLD = 4096
NO_HUBS = 2**62

LOCAL = "a regular tile with a local reduction"
ACROSS = "combining across tiles is the wrong job for a kernel"


def resolve_threshold(hub_threshold: int | float | None) -> int:
    """The longest row that is not a hub. `math.inf` means that no row is one."""
    if hub_threshold is None:
        return HUB_THRESHOLD
    if hub_threshold == math.inf:
        return NO_HUBS
    return min(whole_number("hub_threshold", hub_threshold), NO_HUBS)


class Hubs:
    """The rows with more than `threshold` entries, in ascending order, and where they lie."""

    def __init__(self, indptr: Array, threshold: int) -> None:
        lengths = indptr[1:] - indptr[:-1]
        self.threshold = threshold
        self.longest_row = int(lengths.max()) if len(lengths) else 0  # of all rows, hubs or not
        self.rows = self.starts = self.ends = indptr[:0]
        if self.longest_row > threshold:
            (self.rows,) = arrays.nonzero(lengths > threshold)
            self.starts, self.ends = indptr[self.rows], indptr[self.rows + 1]

    def __len__(self) -> int:
        return self.rows.shape[0]


@per_pattern
def hubs_of(csr: Csr, threshold: int) -> Hubs:
    return Hubs(csr.indptr, threshold)


class Tiles:
    """Each range `starts[i]:ends[i]` cut into tiles of `size`, of which the last may be short.

    Range i has the tiles `offsets[i]:offsets[i + 1]`, and `owners` names the range of each tile.
    """

    def __init__(self, starts: Array, ends: Array, size: int) -> None:
        counts = (ends - starts + (size - 1)) // size
        self.offsets, self.owners = arrays.offsets_of(counts), arrays.owners(counts)
        rank = arrays.arange(0, len(self.owners), starts) - self.offsets[self.owners]
        self.starts = starts[self.owners] + rank * size
        self.ends = arrays.library(starts).minimum(self.starts + size, ends[self.owners])

    def __len__(self) -> int:
        return self.starts.shape[0]


class Method(NamedTuple):
    """How a plan treats the rows of up to `longest` entries that no earlier method has taken."""

    structure: str
    owner: str
    tile: str
    primitive: str
    crossing: str
    tool: str
    reason: str
    longest: int = NO_HUBS


class Step(NamedTuple):
    """One pass over rows of these lengths, for `explain`. The last method also takes the hubs."""

    lengths: Array
    methods: list[Method]
    title: str = ""
    has_hubs: bool = True  # False where the length of a row plays no part.


def whole_arrays(like: Array, primitive: str, reason: str | None = None) -> Method:
    """The method of a pass in which NumPy or torch takes every row."""
    tool = "torch" if arrays.is_tensor(like) else "NumPy"
    how = "CSR arrays", "no program of ours runs", "whole arrays", primitive, f"left to {tool}"
    usual = "this backend was asked for, or no compiled kernel would pay here"
    return Method(*how, tool, reason or usual)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
