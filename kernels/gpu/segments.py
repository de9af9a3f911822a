"""CSR rows sorted into classes by length, each class with a tile that fits it.

One launch serves all classes: a program looks up its class and its rows. Rows are sorted only
within a stretch of the matrix, so programs that run together share their cache lines. A launch for
each class would fetch most lines once for each.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
import triton.language as tl
from torch import Tensor

from trigraph.kernels.arrays import identity, is_float, offsets_of
from trigraph.kernels.gpu import row_loops, selection
from trigraph.kernels.gpu.launch import batch, launch
from trigraph.kernels.row_terms import Ranking, accumulator
from trigraph.kernels.triage import counted

TRITON_TYPES = {"float32": tl.float32, "float64": tl.float64, "int32": tl.int32, "int64": tl.int64}


@dataclass(frozen=True)
class Shape:
    """A tile for rows of up to `longest` entries. A row has `lanes`, or `ranks` in a top-k."""

    longest: int
    rows: int
    width: int
    lanes: int
    ranks: int

    def fitted(self, count: int) -> Shape:
        """For `count` rows. The interpreter wants few, large operations."""
        if batch(2) == 1:
            return self
        width = self.width * (4 if self.longest > 4 * self.width else 1)
        rows = min(1 << max(count - 1, 0).bit_length(), (1 << 20) // width)
        return Shape(self.longest, rows, width, width, width)

    def tile(self, selecting: bool) -> tuple[int, int, int]:
        """The rows, the lanes of each, and the entries of each lane."""
        lanes = self.ranks if selecting else self.lanes
        return self.rows, lanes, self.width // lanes


SHAPES = (
    Shape(4, 128, 4, 1, 4),
    Shape(16, 64, 16, 4, 4),
    Shape(32, 32, 32, 8, 8),
    Shape(256, 16, 64, 8, 8),
    Shape(2**30, 4, 256, 32, 32),
)
STRETCH = 1 << 18  # entries
_LEVELS = 32  # Rows are sorted by their turns of the loop, and the longest share the last level.


@dataclass(frozen=True)
class Schedule:
    """Ranges in the order in which programs take them.

    `programs` holds each one's first range, number of ranges and shape (see `lanes.assignment`).
    It is None if there is one shape, and they take the ranges in turn.
    """

    shapes: tuple[Shape, ...]
    programs: Tensor | None
    rows: Tensor
    starts: Tensor
    lengths: Tensor

    def run(self, function: Any, *args: Any, **constants: Any) -> None:
        count, programs = self.rows.shape[0], self.programs
        launch(
            function, -(-count // self.shapes[0].rows) if programs is None else programs.shape[0],
            programs, self.rows, self.starts, self.lengths, count, *args, **constants,
            TILES=tuple(shape.tile(function is selection.select) for shape in self.shapes),
        )  # fmt: skip

    def topk(self, ranking: Ranking, best: Tensor, found: Tensor) -> None:
        values, real = ranking.values, is_float(ranking.dtype)
        self.run(
            selection.select, values, ranking.columns, best, found,
            ranking.k, 0 if ranking.largest else -1,
            float(ranking.pad) if real else 0.0, 0 if real else ranking.pad,
            BY_COLUMN=ranking.by_column,
            TOP=2 ** (31 if values is None else 8 * values.element_size() - 1) - 1,
        )  # fmt: skip


def in_turn(starts: Tensor, lengths: Tensor, longest: int) -> Schedule:
    """The schedule for ranges of which nearly all have the length `longest`."""
    count = lengths.shape[0]
    shape = next(shape for shape in SHAPES if longest <= shape.longest).fitted(count)
    return Schedule((shape,), None, torch.arange(count, device=starts.device), starts, lengths)


def by_length(starts: Tensor, ends: Tensor, longest: int) -> Schedule:
    """The schedule for ascending ranges of any lengths, less those above `longest`."""
    limits, shape_of_level = [0], []
    for index, shape in enumerate(SHAPES):
        while limits[-1] < shape.longest:
            turn = (limits[-1] // shape.width + 1) * shape.width
            limits.append(turn if len(limits) < _LEVELS else shape.longest)
            shape_of_level.append(index)
    lengths = ends - starts
    levels = torch.bucketize(lengths, lengths.new_tensor(limits[1:]), out_int32=True)
    # Longest first, so that the launch does not end on them. Hubs go to the very end.
    keys = (starts // (STRETCH * batch(1 << 10))).int() * _LEVELS + (_LEVELS - 1 - levels)
    keys, order = torch.sort(keys.masked_fill_(lengths > longest, 2**31 - 1), stable=True)
    count = int((lengths <= longest).sum())
    keys, order = keys[:count], order[:count]

    # A run is the rows of one shape in one stretch, and is cut into programs.
    kinds = keys.new_tensor(shape_of_level[::-1]).index_select(0, keys % _LEVELS)
    runs, sizes = torch.unique_consecutive(keys // _LEVELS * 8 + kinds, return_counts=True)
    kinds = runs.long() % 8
    totals = sizes.new_zeros(len(SHAPES)).index_add_(0, kinds, sizes).tolist()
    shapes = tuple(map(Shape.fitted, SHAPES, totals))
    capacity = sizes.new_tensor([shape.rows for shape in shapes])[kinds]
    needed, firsts = (sizes + capacity - 1) // capacity, offsets_of(sizes)
    run = torch.repeat_interleave(needed)
    rank = torch.arange(run.shape[0], device=run.device) - offsets_of(needed)[run]
    first = firsts[run] + rank * capacity[run]
    programs = first << 24 | torch.minimum(capacity[run], firsts[run + 1] - first) << 3 | kinds[run]
    rows = order.int() if starts.shape[0] < 2**31 else order
    return Schedule(shapes, programs, rows, starts[order], lengths[order].int())


class Ranges:
    """Kernels over the ranges `starts[i]:ends[i]`. Those longer than `longest` are left alone."""

    def __init__(self, starts: Tensor, ends: Tensor, longest: int) -> None:
        self._schedule = by_length(starts, ends, longest)

    def shares(self, selecting: bool, unit: str) -> list[tuple[int, str, str]]:
        """For each shape of tile: its longest range, what a program owns, and its pointers."""
        shares = []
        for shape in self._schedule.shapes:
            rows, lanes, _ = shape.tile(selecting)
            owner = f"{counted(rows, unit)}, on {counted(lanes, 'lane')} each"
            tile = f"start[{rows:,}, 1] + offset[1, {shape.width:,}], masked by the {unit}'s length"
            shares.append((shape.longest, owner, tile))
        return shares

    def reduce(self, values: Tensor, op: str, out: Tensor) -> None:
        wide, first = TRITON_TYPES[accumulator(op, values.dtype)], identity(op, values.dtype)
        self._schedule.run(row_loops.reduce, values, out, OP=op, IDENTITY=first, WIDE=wide)

    def measure(self, values: Tensor, norm: str, sizes: Tensor) -> None:
        """Set `sizes[0, i]` to the peak of range i and `sizes[1, i]` to its total, in float64.

        The total is the sum of |v| for "l1", the sum of squares for "l2", the largest |v| for
        "linf", and the sum of exp(v - peak) for "softmax". The peak, the largest v, is only for it.
        """
        self._schedule.run(row_loops.normalize, values, sizes[0], sizes[1], None, NORM=norm)

    def normalize(self, values: Tensor, norm: str, out: Tensor, sizes: Tensor | None) -> None:
        """Scale each range by the `sizes` given, or else by its own."""
        peaks, totals = (None, None) if sizes is None else (sizes[0], sizes[1])
        self._schedule.run(row_loops.normalize, values, peaks, totals, out, NORM=norm)

    def cumsum(self, values: Tensor, out: Tensor, carries: Tensor | None) -> None:
        """The running sums of each range, from `carries[i]` or else from 0."""
        wide = TRITON_TYPES[accumulator("sum", values.dtype)]
        self._schedule.run(row_loops.cumsum, values, carries, out, WIDE=wide)

    def topk(self, ranking: Ranking, best: Tensor, found: Tensor) -> None:
        self._schedule.topk(ranking, best, found)


class HubTiles(Ranges):
    def __init__(self, starts: Tensor, ends: Tensor, longest: int) -> None:
        self._schedule = in_turn(starts, (ends - starts).int(), longest)
