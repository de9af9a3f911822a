"""Random walks on the CPU. Each step waits for memory, so a block of walks steps together."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import int64
from numpy import uint64

from trigraph.kernels.cpu.draws import choose, fraction, philox, scramble
from trigraph.kernels.cpu.jit import jit, prefetch, read_only
from trigraph.kernels.generic import walks
from trigraph.kernels.generic.draws import WALKS, Choices
from trigraph.kernels.generic.walks import Bias
from trigraph.kernels.threads import GRAIN, run_parts, threads_for
from trigraph.kernels.triage import Method

BLOCK = 256


@jit
def _walk(
    indptr: np.ndarray, indices: np.ndarray, sums: Any, starts: np.ndarray, first: int, key: Any,
    out: np.ndarray,
) -> None:  # fmt: skip
    """`first` is the number of the first of these walks."""
    live, begins, lengths = np.empty(BLOCK, int64), np.empty(BLOCK, int64), np.empty(BLOCK, int64)
    nodes, bits = np.empty(BLOCK, int64), np.empty(BLOCK, uint64)
    for head in range(0, len(starts), BLOCK):
        count = min(BLOCK, len(starts) - head)
        for i in range(count):
            out[head + i] = -1
            live[i], nodes[i], out[head + i, 0] = head + i, starts[head + i], starts[head + i]
        for step in range(out.shape[1] - 1):
            kept = uint64(0)
            for i in range(count):
                begin, end = indptr[uint64(nodes[i])], indptr[uint64(nodes[i] + 1)]
                live[kept], begins[kept], lengths[kept] = live[i], begin, end - begin
                kept += uint64(end > begin)
            count = int64(kept)
            if not count:
                break
            for i in range(count):
                bits[i] = (first + live[i]) << 32 | step
            scramble(bits[:count], key, WALKS)
            for i in range(count):
                begins[i] += choose(sums, begins[i], lengths[i], bits[i])
                prefetch(indices, begins[i])
            for i in range(count):
                nodes[i] = out[uint64(live[i]), step + 1] = indices[uint64(begins[i])]
                prefetch(indptr, nodes[i])


@jit
def _has_edge(indptr: np.ndarray, indices: np.ndarray, source: int, target: int) -> bool:
    """The row is not empty."""
    first, length = indptr[source], indptr[source + 1] - indptr[source]
    while length > 1:
        half = length >> 1
        first += half * (indices[uint64(first + half - 1)] < target)
        length -= half
    return indices[uint64(first)] == target


@jit
def _walk_biased(
    indptr: np.ndarray, indices: np.ndarray, sums: Any, starts: np.ndarray, first: int, key: Any,
    out: np.ndarray, all_indptr: np.ndarray, all_indices: np.ndarray, back: float, near: float,
    far: float,
) -> None:  # fmt: skip
    for i in range(len(starts)):
        out[i] = -1
        before, node, out[i, 0] = -1, starts[i], starts[i]
        for step in range(out.shape[1] - 1):
            begin, length = indptr[node], indptr[node + 1] - indptr[node]
            if not length:
                break
            chosen, best = -1, math.inf
            for attempt in range(2 * length):
                bits, more = philox(key, first + i, step, attempt, WALKS)
                drawing, luck = attempt < length, fraction(more)
                place = choose(sums, begin, length, bits) if drawing else attempt - length
                other = int64(indices[begin + place])
                chance = 1.0 if step == 0 else back if other == before else far
                # Most draws are accepted, or refused, whether the node is near or far.
                open_question = not drawing or (luck < near) != (luck < far)
                if open_question and step > 0 and other != before:
                    chance = near if _has_edge(all_indptr, all_indices, before, other) else far
                if not drawing:
                    time = math.log(-math.log(luck)) - math.log(chance)
                    if sums is not None:
                        lighter = sums[begin + place - 1] if place else 0.0
                        time -= math.log(sums[begin + place] - lighter)
                    if time < best:
                        chosen, best = other, time
                elif luck < chance:
                    chosen = other
                    break
            before, node, out[i, step + 1] = node, chosen, chosen


def method(choices: Choices, biased: bool) -> Method:
    owner = "a run of walks, on one thread" + f", {BLOCK} at a time" * (not biased)
    how = "CSR rows", owner, "one entry for each walk", walks.primitive(choices, biased)
    return Method(*how, "nothing: walks are independent", "numba", "a step reads only one edge")


def walk(
    choices: Choices, starts: np.ndarray, length: int, bias: Bias | None, key: int
) -> np.ndarray:
    """See `Backend.walk`."""
    out = np.empty((len(starts), length + 1), np.int64)
    graph = [read_only(each) for each in (choices.indptr, choices.indices, choices.sums)]
    # A biased step may take this many attempts, and Python answers Ctrl-C only between parts.
    attempts = 1 if bias is None else int(min(1 / min(bias[1:]), 2 * len(choices.indices) + 1))
    size = max(GRAIN // ((length + 1) * attempts), BLOCK if bias is None else 1)

    def run(part: int) -> None:
        at = slice(part * size, (part + 1) * size)
        given = *graph, read_only(starts[at]), at.start, uint64(key), out[at]
        if bias is None:
            _walk(*given)
        else:
            _walk_biased(
                *given, *map(read_only, (bias.graph.indptr, bias.graph.indices)), *bias[1:]
            )

    run_parts(run, -(-len(starts) // size), threads_for(out.size * attempts))
    return out
