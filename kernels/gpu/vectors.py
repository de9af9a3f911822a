"""The vector work between two sweeps, fused into one kernel each. See `kernels.vectors`.

Data: dense blocks, read as flat arrays. A program owns every P-th tile of them, a few values deep
in each lane, and keeps one running sum for each lane. It writes its share of each sum, and a last
small kernel adds the shares and writes the sums straight into the host's memory too.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels import vectors
from trigraph.kernels.gpu.lanes import only_if
from trigraph.kernels.gpu.launch import Bound, aligned_kernel, batch, kernel
from trigraph.kernels.vectors import (
    DANGLING,
    DOTS,
    DRAINED,
    MIXED,
    WINDOW,
    FusedVectors,
    Walk,
    is_near,
)


class Geometry(NamedTuple):
    programs: int  # as many as an H100's 132 multiprocessors hold at once, given their registers
    depth: int  # how many values of a tile each lane takes
    warps: int


BLOCK = 256

# For each kernel: with one walk, and with several.
GEOMETRY = {
    "_mix": (Geometry(132 * 6, 2, 8), Geometry(132 * 5, 1, 4)),
    "_step": (Geometry(132 * 4, 2, 8), Geometry(132 * 5, 1, 8)),
    "_advance": (Geometry(132 * 4, 4, 8),) * 2,
    "_correlate": (Geometry(132, 4, 8),) * 2,
}
_SHARES = 1024  # the most programs

# The host has a page of sums for each slot, then one for `mix`, then those of `correlate`.
MIX_PAGE, PRODUCTS_PAGE = WINDOW, WINDOW + 1
PAIRS = WINDOW * (WINDOW + 1) // 2
_PAIRS, _TRIANGLE = tl.constexpr(PAIRS), np.tril_indices(WINDOW)

_TOTAL, _HIGH, _LOW = map(tl.constexpr, (vectors.TOTAL, vectors.HIGH, vectors.LOW))
_DANGLING = tl.constexpr(DANGLING)
_VANISHED, _GRID, _WINDOW = map(tl.constexpr, (vectors.VANISHED, vectors.GRID, vectors.WINDOW))

# What the host gives with each `mix`. It is copied to the GPU in one piece.
_ALPHA, _COUNT, _MIX_SHARES = map(tl.constexpr, range(3))


@triton.jit
def _tile(
    first: tl.tensor, n: tl.tensor, K: tl.constexpr, DEPTH: tl.constexpr, BLOCK: tl.constexpr
) -> tuple:
    """The offsets, rows and mask of the tile from row `first` on. Axis 0 lies within one thread."""
    place = tl.arange(0, DEPTH)[:, None] * BLOCK + tl.arange(0, BLOCK)[None, :]
    left = tl.minimum(n - first, DEPTH * BLOCK).to(tl.int32)
    return first * K + place, first + place // K, place // K < left


@triton.jit
def _nodes(
    out_weight_ptr: tl.tensor, leak_ptr: tl.tensor, rows: tl.tensor, mask: tl.tensor
) -> tuple:
    """Each element's out-weight, and its leak, or else any number."""
    out_weight = tl.load(out_weight_ptr + rows, mask, 1)
    return out_weight, out_weight if leak_ptr is None else tl.load(leak_ptr + rows, mask, 0)


@triton.jit
def _divisor(out_weight: tl.tensor) -> tl.tensor:
    return tl.where(out_weight == 0, 1, out_weight).to(tl.float64)


@triton.jit
def _dangling_mass(mass: tl.tensor, leak: tl.tensor, leak_ptr: tl.tensor) -> tl.tensor:
    return tl.sum(tl.where(leak == 0, mass, 0) if leak_ptr is None else mass * leak, 0)


@triton.jit
def _residual_tiles(
    ptr: tl.tensor,
    offs: tl.tensor,
    mask: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    MOST: tl.constexpr,
) -> tuple:
    """Tiles of the first `count` residuals, and zeros up to MOST."""
    tiles = ()  # type: tuple
    for slot in tl.static_range(MOST):
        tile = tl.load(ptr + slot * size + offs, only_if(slot < count, mask), 0)
        tiles = tiles + (tile,)  # noqa: RUF005 (Triton cannot unpack into a tuple)
    return tiles


@triton.jit
def _weighted(
    factor: tl.tensor,
    ptr: tl.tensor,
    used_ptr: tl.tensor,
    constant: tl.tensor,
    offs: tl.tensor,
    rows: tl.tensor,
    mask: tl.tensor,
) -> tl.tensor:
    """`factor` times a block, or times the constant that stands for it.

    Seeds are few, so one byte for each row of the block says whether it is worth reading.
    """
    if ptr is None:
        product = tl.where(mask, factor * constant, 0)
    else:
        product = factor * tl.load(ptr + offs, tl.load(used_ptr + rows, mask, 0) != 0, 0)
    return product


@triton.jit
def _store_sums(sums_ptr: tl.tensor, sums: tl.tuple, K: tl.constexpr, BLOCK: tl.constexpr) -> None:
    """Fold each lane's sums into its column, and store this program's share."""
    for row in tl.static_range(len(sums)):
        place = (row * K + tl.arange(0, K)) * tl.num_programs(0) + tl.program_id(0)
        tl.store(sums_ptr + place, tl.sum(tl.reshape(sums[row], (BLOCK // K, K)), 0))


@kernel
def _mix(
    base_ptr: tl.tensor,
    history_ptr: tl.tensor,
    given_ptr: tl.tensor,
    out_weight_ptr: tl.tensor,
    leak_ptr: tl.tensor,
    x_ptr: tl.tensor,
    sums_ptr: tl.tensor,
    n: tl.int64,
    K: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    column = tl.arange(0, BLOCK)[None, :] % K if K > 1 else 0
    zero = tl.zeros((BLOCK,), tl.float64)
    count, shares_ptr = tl.load(given_ptr + _COUNT).to(tl.int32), given_ptr + _MIX_SHARES
    total_high, total_low, norm, high, low, mixed_norm = zero, zero, zero, zero, zero, zero
    first = tl.program_id(0).to(tl.int64) * (DEPTH * BLOCK // K)
    while first < n:
        offs, rows, mask = _tile(first, n, K, DEPTH, BLOCK)
        # All loads come before the first branch, so that they wait for memory together.
        out_weight, leak = _nodes(out_weight_ptr, leak_ptr, rows, mask)
        vector = tl.load(base_ptr + offs, mask, 0)
        history = _residual_tiles(history_ptr, offs, mask, count, n * K, _WINDOW)
        shift, mixed = tl.zeros_like(vector), tl.zeros_like(vector)
        if count > 0:
            for slot in tl.static_range(_WINDOW):
                residual, used = history[slot].to(tl.float64), column * 0 + slot < count
                shift += residual * tl.load(shares_ptr + slot * K + column, used, 0)
                mixed += residual * tl.load(shares_ptr + (count + slot) * K + column, used, 0)
        divisor = _divisor(out_weight)
        vector += shift * divisor
        stored = (vector / divisor).to(x_ptr.dtype.element_ty)
        tl.store(x_ptr + offs, stored, mask)
        vector = stored.to(tl.float64) * divisor
        coarse = tl.floor(vector * _GRID) * (1 / _GRID)
        total_high += tl.sum(coarse, 0)
        total_low += tl.sum(vector - coarse, 0)
        norm += tl.sum(tl.abs(vector), 0)
        high += _dangling_mass(coarse, leak, leak_ptr)
        low += _dangling_mass(vector - coarse, leak, leak_ptr)
        mixed_norm += tl.sum(tl.abs(mixed * divisor), 0)
        first += tl.num_programs(0) * (DEPTH * BLOCK // K)
    _store_sums(sums_ptr, (total_high + total_low, norm, high, low, mixed_norm), K, BLOCK)


@kernel
def _step(
    swept_ptr: tl.tensor,
    x_ptr: tl.tensor,
    out_weight_ptr: tl.tensor,
    leak_ptr: tl.tensor,
    jump_ptr: tl.tensor,
    jump_used_ptr: tl.tensor,
    jump: tl.float64,
    sink_ptr: tl.tensor,
    sink_used_ptr: tl.tensor,
    sink: tl.float64,
    mixed_ptr: tl.tensor,
    result_ptr: tl.tensor,
    history_ptr: tl.tensor,
    sums_ptr: tl.tensor,
    given_ptr: tl.tensor,
    n: tl.int64,
    K: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    column = tl.arange(0, BLOCK)[None, :] % K if K > 1 else 0
    zero = tl.zeros((BLOCK,), tl.float64)
    alpha = tl.load(given_ptr + _ALPHA)
    scale = 1 / tl.load(mixed_ptr + _TOTAL * K + column)
    sunk = tl.load(mixed_ptr + _HIGH * K + column) + tl.load(mixed_ptr + _LOW * K + column)
    sunk *= scale * alpha
    restart = 1 - alpha
    norm, dangling_mass, linked, negative, drift, square = zero, zero, zero, zero, zero, zero
    first = tl.program_id(0).to(tl.int64) * (DEPTH * BLOCK // K)
    while first < n:
        offs, rows, mask = _tile(first, n, K, DEPTH, BLOCK)
        out_weight, leak = _nodes(out_weight_ptr, leak_ptr, rows, mask)
        divisor = _divisor(out_weight)
        result = scale * alpha * tl.load(swept_ptr + offs, mask, 0)
        result += _weighted(sunk, sink_ptr, sink_used_ptr, sink, offs, rows, mask)
        result += _weighted(restart, jump_ptr, jump_used_ptr, jump, offs, rows, mask)
        residual = result - tl.load(x_ptr + offs, mask, 0).to(tl.float64) * divisor * scale
        stored = (residual / divisor).to(history_ptr.dtype.element_ty)
        tl.store(result_ptr + offs, result, mask)
        tl.store(history_ptr + offs, stored, mask)
        norm += tl.sum(tl.abs(residual), 0)
        dangling_mass += _dangling_mass(residual, leak, leak_ptr)
        drift += tl.sum(residual, 0)
        linked += tl.sum(tl.where(out_weight == 0, 0, tl.abs(residual)), 0)
        residual = stored.to(tl.float64) * divisor
        square += tl.sum(residual * residual, 0)
        negative += tl.sum(tl.where(result < 0, -result, 0), 0)
        first += tl.num_programs(0) * (DEPTH * BLOCK // K)
    _store_sums(sums_ptr, (norm, dangling_mass, linked, negative, drift, square), K, BLOCK)


@aligned_kernel("swept_ptr", "sink_ptr", "history_ptr")
def _advance(
    swept_ptr: tl.tensor,
    slot: tl.int64,
    out_weight_ptr: tl.tensor,
    leak_ptr: tl.tensor,
    sink_ptr: tl.tensor,
    sink_used_ptr: tl.tensor,
    sink: tl.float64,
    previous_ptr: tl.tensor,
    history_ptr: tl.tensor,
    sums_ptr: tl.tensor,
    given_ptr: tl.tensor,
    n: tl.int64,
    K: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """The tile is flat, so that a thread loads four values of a block at once."""
    dtype = history_ptr.dtype.element_ty
    place = tl.arange(0, DEPTH * BLOCK)
    alpha = tl.load(given_ptr + _ALPHA).to(dtype)
    sunk = tl.load(previous_ptr + _DANGLING * K + place % K).to(dtype)
    norm = tl.zeros((DEPTH * BLOCK,), tl.float64)
    dangling_mass = tl.zeros_like(norm)
    first = tl.program_id(0).to(tl.int64) * (DEPTH * BLOCK // K)
    while first < n:
        offs, rows = first * K + place, first + place // K
        mask = place // K < tl.minimum(n - first, DEPTH * BLOCK).to(tl.int32)
        swept = tl.load(swept_ptr + offs, mask, 0)
        out_weight, leak = _nodes(out_weight_ptr, leak_ptr, rows, mask)
        arriving = _weighted(sunk, sink_ptr, sink_used_ptr, sink, offs, rows, mask)
        residual = (swept + arriving).to(dtype) * alpha
        divisor = tl.where(out_weight == 0, 1, out_weight).to(dtype)
        tl.store(history_ptr + slot * n * K + offs, residual / divisor, mask)
        norm += tl.abs(residual)
        dangling_mass += tl.where(leak == 0, residual, 0) if leak_ptr is None else residual * leak
        first += tl.num_programs(0) * (DEPTH * BLOCK // K)
    _store_sums(sums_ptr, (norm, dangling_mass), K, DEPTH * BLOCK)


@kernel
def _correlate(
    count: tl.int64,
    out_weight_ptr: tl.tensor,
    history_ptr: tl.tensor,
    sums_ptr: tl.tensor,
    n: tl.int64,
    K: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """The products of `count` residuals, in the order of a lower triangle, and the drained mass."""
    sums = ()  # type: tuple
    for _ in tl.static_range(_PAIRS + 1):
        sums = sums + (tl.zeros((BLOCK,), tl.float64),)  # noqa: RUF005
    first = tl.program_id(0).to(tl.int64) * (DEPTH * BLOCK // K)
    while first < n:
        offs, rows, mask = _tile(first, n, K, DEPTH, BLOCK)
        divisor = _divisor(tl.load(out_weight_ptr + rows, mask, 1))
        stored = _residual_tiles(history_ptr, offs, mask, count, n * K, _WINDOW)
        residuals, new = (), ()  # type: tuple[tuple, tuple]
        before, last = tl.zeros_like(stored[0]), tl.zeros_like(stored[0])
        for slot in tl.static_range(_WINDOW):
            residuals = residuals + (stored[slot].to(tl.float64) * divisor,)  # noqa: RUF005
            before = tl.where(slot == count - 2, tl.abs(stored[slot]), before)
            last = tl.where(slot == count - 1, tl.abs(stored[slot]), last)
            for other in tl.static_range(slot + 1):
                product = tl.sum(residuals[slot] * residuals[other], 0)
                new = new + (sums[slot * (slot + 1) // 2 + other] + product,)  # noqa: RUF005
        gone = tl.where(last < before * _VANISHED, before, 0).to(tl.float64)
        sums = new + (sums[_PAIRS] + tl.sum(gone * divisor, 0),)  # noqa: RUF005
        first += tl.num_programs(0) * (DEPTH * BLOCK // K)
    _store_sums(sums_ptr, sums, K, BLOCK)


@kernel
def _add_shares(
    sums_ptr: tl.tensor,
    first: tl.int64,
    count: tl.int64,
    programs: tl.int64,
    shares_ptr: tl.tensor,
    host_ptr: tl.tensor,
    SUMS: tl.constexpr,
    SHARES: tl.constexpr,
) -> None:
    which = tl.program_id(0) * SUMS + tl.arange(0, SUMS)
    share = tl.arange(0, SHARES)[None, :]
    mask = (which < count)[:, None] & (share < programs)
    sums = tl.sum(tl.load(shares_ptr + which[:, None] * programs + share, mask, 0), 1)
    tl.store(sums_ptr + which, sums, which < count)
    tl.store(host_ptr + first + which, sums, which < count)


class Vectors(FusedVectors):
    """`mixed` and `sums` lie in pinned memory, where the kernels write them.

    A torch call costs the host as much as a launch, so all memory is taken in a few calls. Later
    kernels are bound while the GPU is busy with the first sweep.
    """

    def __init__(self, walk: Walk, start: Tensor | float) -> None:
        super().__init__(walk, start)
        (self._n, self._k), size = self.result.shape, self.result.numel()
        self._scale = batch(1 if size <= 1 << 12 else 16)
        self._most = min(size // (BLOCK * self._scale) + 1, _SHARES // batch(_SHARES // 2))
        rows, on_gpu, self._gpu = DOTS + WINDOW, self.result.is_cuda, self.result.get_device()
        page, given, products = rows * self._k, 2 + 2 * WINDOW * self._k, (PAIRS + 1) * self._k
        sizes = [products * self._most, page, page, products, given]
        scratch = self.result.new_empty(sum(sizes)).split_with_sizes(sizes)
        self._partials, self._sums, self._mixed, self._products, self._given = scratch
        sizes = [PRODUCTS_PAGE * page + products, given]
        pinned = torch.zeros(sum(sizes), dtype=torch.float64, pin_memory=on_gpu)
        self._host, self._giving = pinned.split_with_sizes(sizes)
        self._rows = self._host.numpy().reshape(-1, self._k)
        pages = self._rows[: PRODUCTS_PAGE * rows].reshape(-1, rows, self._k)
        self.sums, self.mixed, self._to_give = pages[:WINDOW], pages[WINDOW], self._giving.numpy()
        self._nodes, self._swept = (walk.out_weight, walk.leak), None
        self._outputs = self.history, self._partials, self._given
        self._mix = self._bind(
            _mix, self.result, self.history, self._given, *self._nodes, self.x, self._partials
        )
        tile = {"SUMS": batch(64), "SHARES": _SHARES}
        programs = -(-products // tile["SUMS"])
        self._add_shares = Bound(_add_shares, programs, self._partials, self._host, **tile)
        self._stream = torch.cuda.current_stream(self._gpu) if on_gpu else None
        self._events = [torch.cuda.Event() for _ in range(3 * on_gpu)]

    def _bind(self, function: Any, *args: object) -> Bound:
        shape = GEOMETRY[function.__name__][self._k > 1]
        lanes = BLOCK * self._scale
        programs = min(shape.programs, self._most, self._n * self._k // (shape.depth * lanes) + 1)
        tile = {"DEPTH": shape.depth, "BLOCK": lanes, "num_warps": shape.warps}
        return Bound(function, programs, *args, self._n, K=self._k, **tile)

    @cached_property
    def _sink(self) -> tuple[Tensor | None, Tensor | None, float]:
        return _jump_arguments(self.walk.sink)

    @cached_property
    def _step(self) -> Bound:
        jump = self._sink if self.walk.sink is self.walk.jump else _jump_arguments(self.walk.jump)
        vectors = *jump, *self._sink, self._mixed, self.result
        return self._bind(_step, self.x, *self._nodes, *vectors, *self._outputs)

    @cached_property
    def _advance(self) -> Bound:
        return self._bind(_advance, *self._nodes, *self._sink, self._sums, *self._outputs)

    @cached_property
    def _correlate(self) -> Bound:
        return self._bind(_correlate, self.walk.out_weight, self.history, self._partials)

    def mix(self, shares: np.ndarray) -> None:
        self._to_give[:2] = self.walk.alpha, shares.shape[1]
        self._to_give[2 : 2 + shares.size] = shares.ravel()
        self._given.copy_(self._giving, non_blocking=True)
        self._mix(self._gpu)
        self._add_up(self._mix, self._mixed, MIXED + 1, MIX_PAGE)
        self._mark(2)
        # This runs while the host looks at `mixed`. A block is mixed again too often for that.
        self._swept = self.walk.sweep(self.x, self.exact_sweep) if self._k == 1 else None

    def run(self, passes: int, goal: float) -> int:
        """The host reads each pass's sums while the GPU works on the next."""
        first, norm, before = self.count, 0.0, 0.0
        for slot in range(first, first + passes):
            self._pass(slot)
            self.count = slot + 1
            if slot:
                self._wait_for((slot - 1) % 2)
                norm, before = self._largest_norm(slot - 1), norm
                # If the pass under way may be the last that is needed, no other is queued blindly.
                if is_near(
                    norm * min(norm / before, 1) if before else norm,
                    norm,
                    self.walk.alpha,
                    2 * goal,
                ):
                    self.wait()
                    if is_near(self._largest_norm(slot), norm, self.walk.alpha, goal):
                        break
        if self.count > 1:
            self._fill_in_products()
        else:
            self.wait()
        return self.count - first

    def _fill_in_products(self) -> None:
        """Once for all passes, which reads far less than adding them up in each."""
        self._correlate(self._gpu, self.count)
        self._add_up(self._correlate, self._products, PAIRS + 1, PRODUCTS_PAGE)
        self._mark(2)
        self.wait()
        self.sums[_TRIANGLE[0], DOTS + _TRIANGLE[1]] = self._rows[-PAIRS - 1 : -1]
        self.sums[self.count - 1, DRAINED] = self._rows[-1]

    def wait(self) -> None:
        self._wait_for(self._latest)

    def _mark(self, event: int) -> None:
        self._latest = event
        if self._stream is not None:
            self._events[event].record(self._stream)

    def _wait_for(self, event: int) -> None:
        if self._stream is not None:
            self._events[event].synchronize()

    def _pass(self, slot: int) -> None:
        if slot:
            swept = self.walk.sweep(self.history[slot - 1], self.plain_sweep)
            self._advance(self._gpu, swept, slot)
        else:
            swept = self._swept if self._k == 1 else self.walk.sweep(self.x, self.exact_sweep)
            self._step(self._gpu, swept)
        rows = 1 + (DANGLING if slot else DOTS)
        self._add_up(self._advance if slot else self._step, self._sums, rows, slot)
        self._mark(slot % 2)

    def _add_up(self, launched: Bound, sums: Tensor, rows: int, page: int) -> None:
        first, count = page * (DOTS + WINDOW) * self._k, rows * self._k
        self._add_shares(self._gpu, sums, first, count, launched.programs)
        if self.walk.pool is not None:
            sums[:count] = self.walk.pool(sums[:count])
            self._host[first : first + count].copy_(sums[:count], non_blocking=True)


def _jump_arguments(value: Tensor | float) -> tuple[Tensor | None, Tensor | None, float]:
    if isinstance(value, Tensor):
        return value, value.any(1).view(torch.uint8), 0.0
    return None, None, value
