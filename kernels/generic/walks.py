"""Random walks: the contract, and a step at a time in whole-array operations.

A step of node2vec draws as a plain step does, and accepts the draw with a chance that depends on
the node before. Those chances may be tiny, so at a node with d edges only d attempts are made.
Attempts d to 2d - 1 then give each edge an exponential waiting time, and the shortest wins. Both
ways are exact, and together they cost at most twice the cheaper one.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import Csr
from trigraph.kernels.generic import draws
from trigraph.kernels.generic.draws import Choices
from trigraph.kernels.triage import Method, whole_arrays

# So many walks, or attempts, are worked on together, which bounds the temporaries.
_AT_ONCE = 1 << 20


class Bias(NamedTuple):
    """The chance of accepting the node before, a node that it has an edge to, and any other.

    `graph` has those edges, in sorted rows.
    """

    graph: Csr
    back: float
    near: float
    far: float


def primitive(choices: Choices, biased: bool) -> str:
    how = "a Philox draw" if choices.sums is None else "a search in the row's running weights"
    return f"{how} for each step" + ", accepted or not after a search in the row before" * biased


def method(choices: Choices, biased: bool) -> Method:
    return whole_arrays(choices.indptr, primitive(choices, biased))


def walk(choices: Choices, starts: Array, length: int, bias: Bias | None, key: int) -> Array:
    """See `Backend.walk`."""
    out = arrays.full((len(starts), length + 1), -1, "int64", starts)
    out[:, 0], indptr = starts, choices.indptr
    for first in range(0, len(starts), _AT_ONCE):
        nodes = starts[first : first + _AT_ONCE]
        walks = arrays.arange(first, first + len(nodes), starts)
        for step in range(length):
            begins = indptr[nodes]
            lengths = indptr[nodes + 1] - begins
            (live,) = arrays.nonzero(lengths)
            if not len(live):
                break
            walks, begins, lengths = walks[live], begins[live], lengths[live]
            if bias is None or step == 0:
                high, low, _, _ = draws.philox(key, walks, step, 0, draws.WALKS)
                places = draws.choose(choices.sums, begins, lengths, high, low)
            else:
                state = _State(walks, out[walks, step - 1], begins, lengths)
                places = _biased_step(choices, state, step, bias, key)
            out[walks, step + 1] = nodes = arrays.cast(choices.indices[begins + places], "int64")
    return out


class _State(NamedTuple):
    walks: Array
    before: Array
    begins: Array
    lengths: Array


def _biased_step(choices: Choices, state: _State, step: int, bias: Bias, key: int) -> Array:
    """The place of each walk's next edge. An accepted draw has a waiting time of minus infinity."""
    xp, sums, count = arrays.library(state.walks), choices.sums, len(state.walks)
    chosen = arrays.zeros(count, "int64", state.walks)
    best = arrays.full(count, math.inf, "float64", chosen)
    left, made = arrays.arange(0, count, chosen), 0
    while len(left):
        walks, before, begins, lengths = (column[left, None] for column in state)
        width = max(min(made, _AT_ONCE // len(left)), 1)
        attempts = arrays.arange(made, made + width, chosen)
        words, drawing = draws.philox(key, walks, step, attempts, draws.WALKS), attempts < lengths
        drawn = draws.choose(sums, begins, lengths, *words[:2])
        # The attempts past a row's last repeat its last edge, and are struck out below.
        places = xp.where(drawing, drawn, xp.minimum(attempts - lengths, lengths - 1))
        entries, luck = begins + places, draws.fraction(*words[2:])
        chance = _chances(bias, before, choices.indices[entries])

        times = xp.log(-xp.log(luck)) - xp.log(chance)
        if sums is not None:
            times -= xp.log(sums[entries] - xp.where(places > 0, sums[entries - 1], 0))
        times[drawing | (attempts >= 2 * lengths)] = math.inf
        times[drawing & (luck < chance)] = -math.inf
        at = arrays.arange(0, len(left), left), times.argmin(1)
        better = times[at] < best[left]
        best[left[better]], chosen[left[better]] = times[at][better], places[at][better]
        made += width
        left = left[(best[left] > -math.inf) & (made < 2 * lengths[:, 0])]
    return chosen


def _chances(bias: Bias, before: Array, nodes: Array) -> Array:
    """The walk has left `before`, so its row is not empty."""
    graph, xp = bias.graph, arrays.library(nodes)
    first, last = graph.indptr[before] + 0 * nodes, graph.indptr[before + 1] - 1
    for _ in range(int((last - first).max()).bit_length()):
        middle = (first + last) >> 1
        later = (graph.indices[middle] < nodes) & (first < last)
        first, last = xp.where(later, middle + 1, first), xp.where(later, last, middle)
    chances = arrays.full(tuple(nodes.shape), bias.far, "float64", nodes)
    chances[graph.indices[first] == nodes] = bias.near
    chances[nodes == before] = bias.back
    return chances
