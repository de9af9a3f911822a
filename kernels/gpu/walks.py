"""Random walks. `kernels.generic.walks` defines the steps.

Data: the CSR rows. A program owns a block of walks, a lane for each, from the start to the end.
The local primitive is a Philox call and two gathers, and nothing crosses programs. A walk is a row
of the result, so a tile of steps is kept in registers and then written in whole sectors.
"""

from __future__ import annotations

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.generic import draws, walks
from trigraph.kernels.generic.draws import Choices
from trigraph.kernels.generic.walks import Bias
from trigraph.kernels.gpu.draws import choose, fraction, philox, signed
from trigraph.kernels.gpu.launch import batch, kernel, launch
from trigraph.kernels.triage import LOCAL, Method

BLOCK, STEPS, WARPS = 32, 8, 1
BIASED_BLOCK = 32

_WALKS = tl.constexpr(draws.WALKS)


@triton.jit
def _row(indptr_ptr: tl.tensor, node: tl.tensor, mask: tl.tensor) -> tuple:
    start = tl.load(indptr_ptr + node, mask, 0, eviction_policy="evict_last")
    return start, tl.load(indptr_ptr + node + 1, mask, 0, eviction_policy="evict_last") - start


@kernel
def _walk(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor, sums_ptr: tl.tensor, starts_ptr: tl.tensor,
    out_ptr: tl.tensor, count: tl.int64, width: tl.int64, key: tl.int64, BLOCK: tl.constexpr,
    STEPS: tl.constexpr,
) -> None:  # fmt: skip
    walk = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    node = tl.load(starts_ptr + walk, walk < count, -1).to(tl.int32)
    column = tl.arange(0, STEPS)[None, :]
    # A walk waits `lag` turns, so that each of its tiles begins at a multiple of STEPS.
    lag, turn = (walk * width) & (STEPS - 1), tl.cast(0, tl.int64)
    while turn < width + STEPS - 1:
        tile = tl.full((BLOCK, STEPS), -1, tl.int32)
        for ahead in range(STEPS):
            tile, step = tl.where(column == ahead, node[:, None], tile), turn + ahead - lag
            start, length = _row(indptr_ptr, node, (node >= 0) & (step >= 0) & (step + 1 < width))
            high, low, _, _ = philox(key, walk, step, 0, _WALKS)
            entry = start + choose(sums_ptr, start, length, high, low, length > 0)
            found = tl.load(indices_ptr + entry, length > 0, -1, eviction_policy="evict_first")
            node = tl.where(step >= 0, found, node)
        at = (turn - lag)[:, None] + column
        mask = (walk < count)[:, None] & (at >= 0) & (at < width)
        tl.store(out_ptr + walk[:, None] * width + at, tile, mask, eviction_policy="evict_first")
        turn += STEPS


@triton.jit
def _has_edge(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor, source: tl.tensor, target: tl.tensor,
    mask: tl.tensor,
) -> tl.tensor:  # fmt: skip
    """Under the mask, no row is empty."""
    first, left = _row(indptr_ptr, source, mask)
    longest = tl.max(left)
    while longest > 1:
        half = left >> 1
        first += tl.where(tl.load(indices_ptr + first + half - 1, half > 0, 0) < target, half, 0)
        left -= half
        longest -= longest >> 1
    return tl.load(indices_ptr + first, mask, -1) == target


@kernel
def _walk_biased(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor, sums_ptr: tl.tensor, starts_ptr: tl.tensor,
    out_ptr: tl.tensor, count: tl.int64, width: tl.int64, key: tl.int64, all_indptr_ptr: tl.tensor,
    all_indices_ptr: tl.tensor, chances_ptr: tl.tensor, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    """Each turn is one attempt in every lane, whichever step it has reached. `out_ptr` holds -1."""
    back, near, far = tl.load(chances_ptr), tl.load(chances_ptr + 1), tl.load(chances_ptr + 2)
    walk = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    node = tl.load(starts_ptr + walk, walk < count, -1).to(tl.int32)
    tl.store(out_ptr + walk * width, node, walk < count)
    step, attempt = tl.zeros((BLOCK,), tl.int64), tl.zeros((BLOCK,), tl.int64)
    before, chosen, best = node, node, tl.full((BLOCK,), float("inf"), tl.float64)
    start, length = _row(indptr_ptr, node, (node >= 0) & (step + 1 < width))
    longest = tl.max(length)
    while longest > 0:
        high, low, third, fourth = philox(key, walk, step, attempt, _WALKS)
        live, drawing, luck = length > 0, attempt < length, fraction(third, fourth)
        place = choose(sums_ptr, start, length, high, low, drawing)
        place = tl.where(drawing, place, attempt - length)
        other, racing = tl.load(indices_ptr + start + place, live, -1), live & ~drawing

        # Most draws are accepted, or refused, whether the node is near or far.
        asked = live & (step > 0) & (other != before) & (racing | ((luck < near) != (luck < far)))
        is_near = _has_edge(all_indptr_ptr, all_indices_ptr, before, other, asked)
        chance = tl.where(other == before, back, tl.where(is_near, near, far))
        better = drawing & ((luck < chance) | (step == 0))
        moves = better | (live & (attempt + 1 == 2 * length))
        if tl.max(racing.to(tl.int32)) > 0:
            time = tl.log(-tl.log(luck)) - tl.log(chance)
            if sums_ptr is not None:
                lighter = tl.load(sums_ptr + start + place - 1, racing & (place > 0), 0)
                time -= tl.log(tl.load(sums_ptr + start + place, racing, 1) - lighter)
            better |= racing & (time < best)
            best = tl.where(better, time, best)
        chosen = tl.where(better, other, chosen)

        step += moves.to(tl.int64)
        tl.store(out_ptr + walk * width + step, chosen, moves)
        before, node = tl.where(moves, node, before), tl.where(moves, chosen, node)
        attempt, best = tl.where(moves, 0, attempt + 1), tl.where(moves, float("inf"), best)
        next_start, next_length = _row(indptr_ptr, node, moves & (step + 1 < width))
        start, length = tl.where(moves, next_start, start), tl.where(moves, next_length, length)
        longest = tl.max(length)


def method(choices: Choices, biased: bool) -> Method:
    owner = f"{BIASED_BLOCK if biased else BLOCK} walks, to their end"
    how = "CSR rows", owner, "one entry for each walk", walks.primitive(choices, biased)
    return Method(*how, "nothing: walks are independent", "Triton", LOCAL)


def walk(choices: Choices, starts: Tensor, length: int, bias: Bias | None, key: int) -> Tensor:
    """See `Backend.walk`. There is an edge."""
    count, out = starts.shape[0], starts.new_empty((starts.shape[0], length + 1))
    given = *choices[:3], starts, out, count, length + 1, signed(key)
    if bias is None:
        block = BLOCK * batch(128)
        launch(_walk, -(-count // block), *given, BLOCK=block, STEPS=STEPS, num_warps=WARPS)
        return out
    out.fill_(-1)
    block, chances = BIASED_BLOCK * batch(128), out.new_tensor(bias[1:], dtype=torch.float64)
    edges = bias.graph.indptr, bias.graph.indices
    launch(_walk_biased, -(-count // block), *given, *edges, chances, BLOCK=block, num_warps=1)
    return out
