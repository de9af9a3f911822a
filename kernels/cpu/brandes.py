"""Brandes' algorithm on the CPU. Each thread draws sources, and has its own arrays for them.

Both sweeps go through one array, `flow`, and need neither levels nor lists of predecessors. Going
forward, a node's count is copied out as soon as it is complete, so later additions do no harm.
Going backward, the array starts from zeros, so only the nodes further on add anything.

Dependencies are added up in 128-bit fixed point. Their sums are therefore the same whichever thread
draws which source.
"""

from __future__ import annotations

from threading import Lock
from typing import Any

import numpy as np
from numba import int64, uint64

from trigraph.kernels.cpu.heap import ONE, lift, remove_top
from trigraph.kernels.cpu.jit import claim, jit, prefetch, read_only, unsigned
from trigraph.kernels.devices import available_memory
from trigraph.kernels.generic import brandes
from trigraph.kernels.threads import run_parts, threads_for
from trigraph.kernels.triage import Method, Step

# A thread comes back to Python, to report and to be interrupted, after so many entries and nodes.
_STINT = 1 << 22

# Counts stay within these, which leaves room for sums over 2^31 edges and 2^31 targets.
LARGEST, _SMALLEST = 2.0**950, 2.0**-950
_SHRINK = 2.0**-32  # A level's largest count is under 2^31 times that of the level before.

_FRACTION_BITS = 62
_BYTES_A_NODE = 60  # for one thread, at most
_AHEAD = 8


@jit
def _credit(sums: np.ndarray, node: int, amount: float) -> None:
    """Add to a node's whole part and fraction. With a branch, numba would count references here."""
    whole = int64(amount)
    fraction = sums[node, 1] + int64((amount - whole) * 2.0**_FRACTION_BITS)
    sums[node, 0] += whole + (fraction >> _FRACTION_BITS)
    sums[node, 1] = fraction & ((1 << _FRACTION_BITS) - 1)


@jit
def _by_levels(
    indptr: np.ndarray, indices: np.ndarray, source: int, extra: float, sums: np.ndarray,
    order: np.ndarray, counts: np.ndarray, flow: np.ndarray, starts: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Search breadth first. Returns the nodes reached and the entries read, or 0 nodes.

    That means that the counts of one level lie too far apart for float64, and nothing is credited.
    `starts` has twice the place of each level in `order`, plus 1 if its counts were shrunk.
    """
    order[0], flow[source] = source, 1.0
    first, end, depth, work, fits = 0, 1, 0, 0, True
    while first < end and fits:
        low, high = np.inf, 0.0
        for place in range(first, end):
            counts[place] = count = flow[order[place]]
            low, high = min(low, count), max(high, count)
        starts[depth] = 2 * first + (high > LARGEST)
        if high > LARGEST:
            counts[first:end] *= _SHRINK
            fits = low >= _SMALLEST / _SHRINK
        tail = uint64(end)
        for place in range(first, end):
            prefetch(indices, indptr[order[min(place + _AHEAD, end - 1)]])
            node, count = order[place], counts[place]
            work += int64(indptr[node + uint64(1)] - indptr[node])
            for entry in range(indptr[node], indptr[node + uint64(1)]):
                target = indices[entry]
                order[tail] = target  # It stays there only if it is new. A branch would cost more.
                tail += uint64(flow[target] == 0)
                flow[target] += count
        first, end, depth = end, int64(tail), depth + 1
    for place in range(end):
        flow[order[place]] = 0
    if not fits:
        return 0, work

    reached, scale = end, 1.0
    for level in range(depth - 1, 0, -1):
        first = int64(starts[level]) >> 1
        for place in range(first, end):
            ahead = order[min(place + _AHEAD, end - 1)]
            prefetch(indices, indptr[ahead])
            prefetch(sums, 2 * ahead)
            node, handed = order[place], 0.0
            if end < reached:
                for entry in range(indptr[node], indptr[node + uint64(1)]):
                    handed += flow[indices[entry]]
            dependency = counts[place] * scale * handed
            _credit(sums, node, dependency + extra)
            counts[place] = (1 + dependency) / counts[place]
        for place in range(first, end):
            flow[order[place]] = counts[place]
        end, scale = first, _SHRINK if starts[level] & 1 else 1.0
    for place in range(reached):
        flow[order[place]] = 0
    return reached, work


@jit
def _search_by_levels(
    tickets: np.ndarray, sources: np.ndarray, extra: float, indptr: np.ndarray,
    indices: np.ndarray, sums: np.ndarray, order: np.ndarray, counts: np.ndarray, flow: np.ndarray,
    starts: np.ndarray,
) -> tuple[int, int]:  # fmt: skip
    """Returns how many sources are done, and one that `_by_levels` could not serve, or -1."""
    done = work = 0
    while work < _STINT:
        ticket = claim(tickets)
        if ticket >= len(sources):
            break
        source = sources[ticket]
        reached, entries = _by_levels(
            indptr, indices, source, extra, sums, order, counts, flow, starts
        )
        if not reached:
            return done, source
        _credit(sums, source, extra * (reached - 1))
        done, work = done + 1, work + reached + entries
    return done, -1


@jit
def _length(lengths: np.ndarray | None, entry: int) -> float:
    return 1.0 if lengths is None else np.float64(lengths[entry])


@jit
def _dijkstra(
    indptr: np.ndarray, indices: np.ndarray, lengths: np.ndarray | None, source: int,
    order: np.ndarray, distances: np.ndarray, keys: np.ndarray, heap: np.ndarray,
    slots: np.ndarray,
) -> int:  # fmt: skip
    """List the nodes by distance, and return how many."""
    distances[source], keys[0], heap[0] = 0.0, 0.0, source
    size, reached = ONE, 0
    while size:
        order[reached] = node = heap[0]
        distance, size, reached = keys[0], size - ONE, reached + 1
        remove_top(keys, heap, slots, size)
        for entry in range(indptr[node], indptr[node + ONE]):
            target, key = indices[entry], distance + _length(lengths, entry)
            if key < distances[target]:
                is_new, distances[target] = distances[target] == np.inf, key
                lift(keys, heap, slots, size if is_new else uint64(slots[target]), key, target)
                size += uint64(is_new)
    return reached


@jit
def _count_paths(
    indptr: np.ndarray, indices: np.ndarray, lengths: np.ndarray | None, slack: float,
    order: np.ndarray, counts: np.ndarray, flow: np.ndarray, distances: np.ndarray,
    in_logs: bool,
) -> bool:  # fmt: skip
    """Fill `counts` along `order`, or with `in_logs` their logarithms. Returns whether they fit."""
    for node in order:
        flow[node] = -np.inf if in_logs else 0.0
    flow[order[0]] = 0.0 if in_logs else 1.0
    for place, node in enumerate(order):
        counts[place] = count = flow[node]
        if count > LARGEST and not in_logs:
            return False
        for entry in range(indptr[node], indptr[node + uint64(1)]):
            target = indices[entry]
            if distances[node] + _length(lengths, entry) <= distances[target] * slack:
                flow[target] = (
                    np.logaddexp(flow[target], count) if in_logs else flow[target] + count
                )
    return True


@jit
def _search_by_distance(
    tickets: np.ndarray, sources: np.ndarray, extra: float, indptr: np.ndarray,
    indices: np.ndarray, lengths: np.ndarray | None, slack: float, sums: np.ndarray,
    order: np.ndarray, counts: np.ndarray, flow: np.ndarray, distances: np.ndarray,
    heap: np.ndarray, slots: np.ndarray,
) -> int:  # fmt: skip
    """Returns how many sources are done. Counts that outgrow float64 are kept as logarithms."""
    done = work = 0
    while work < _STINT:
        ticket = claim(tickets)
        if ticket >= len(sources):
            break
        source = sources[ticket]
        nodes = order[
            : _dijkstra(indptr, indices, lengths, source, order, distances, counts, heap, slots)
        ]
        in_logs: Any = np.bool_(False)  # With a literal, the next function would compile twice.
        while not _count_paths(
            indptr, indices, lengths, slack, nodes, counts, flow, distances, in_logs
        ):
            in_logs = ~in_logs
        for node in nodes:
            flow[node] = -np.inf if in_logs else 0.0
        for place in range(len(nodes) - 1, 0, -1):
            node, count, dependency = nodes[place], counts[place], 0.0
            work += 1 + int64(indptr[node + uint64(1)] - indptr[node])
            for entry in range(indptr[node], indptr[node + uint64(1)]):
                target = indices[entry]
                if distances[node] + _length(lengths, entry) <= distances[target] * slack:
                    dependency += np.exp(count + flow[target]) if in_logs else count * flow[target]
            flow[node] = np.log1p(dependency) - count if in_logs else (1 + dependency) / count
            _credit(sums, node, dependency + extra)
        for node in nodes:
            flow[node], distances[node] = 0.0, np.inf
        _credit(sums, source, extra * (len(nodes) - 1))
        done += 1
    return done


class _Searcher:
    """One thread's arrays. Between searches `flow` is zeros, and the distances are infinite."""

    def __init__(self, plan: Brandes, searches: brandes.Searches) -> None:
        csr, n = plan.csr, plan.csr.num_rows
        self.sums = np.zeros((n, 2), np.int64)
        self._graph = float(searches.endpoints), unsigned(csr.indptr), unsigned(csr.indices)
        self._lengths, self._slack = read_only(csr.values), 1 + searches.tie
        self._sweeps = self.sums, np.empty(n + 1, np.uint32), np.empty(n + 3), np.zeros(n)
        self._starts = np.empty(n, np.uint32)
        self._heap: tuple[np.ndarray, ...] = ()

    def stint(self, tickets: np.ndarray, sources: np.ndarray) -> int:
        """Search from the next few sources, and return how many."""
        if self._lengths is not None:
            return self._by_distance(tickets, sources)
        done, left = _search_by_levels(tickets, sources, *self._graph, *self._sweeps, self._starts)
        if left >= 0:
            done += self._by_distance(np.zeros(1, np.int64), read_only(np.array([left], np.int64)))
        return done

    def _by_distance(self, tickets: np.ndarray, sources: np.ndarray) -> int:
        n = len(self.sums)
        self._heap = self._heap or (np.full(n, np.inf), np.empty(n, np.uint32), self._starts)
        return _search_by_distance(
            tickets, sources, *self._graph, self._lengths, self._slack, *self._sweeps, *self._heap
        )


class Brandes(brandes.Brandes):
    def __call__(self, searches: brandes.Searches) -> np.ndarray:
        n, sources = self.csr.num_rows, read_only(searches.sources)
        threads = min(threads_for(len(sources) * (self.csr.nnz + n)), len(sources))
        if n > 1 << 20:
            threads = min(threads, available_memory() // (2 * _BYTES_A_NODE * n))
        tickets, lock = np.zeros(1, np.int64), Lock()
        parts: list[np.ndarray] = []

        def work(_: int) -> None:
            searcher = _Searcher(self, searches)
            try:
                while done := searcher.stint(tickets, sources):
                    with lock:
                        searches.advance(done)
            finally:
                tickets[0] = len(sources)  # After an interruption, the other threads stop too.
            parts.append(searcher.sums)

        run_parts(work, threads := max(threads, 1), threads)
        whole, fraction = (sums := parts.pop()).T
        for part in parts:
            sums += part
            whole += fraction >> _FRACTION_BITS
            fraction &= (1 << _FRACTION_BITS) - 1
        return whole + fraction * 2.0**-_FRACTION_BITS

    def steps(self) -> list[Step]:
        search = "a breadth-first search" if self.csr.values is None else "Dijkstra's search"
        method = Method(
            "CSR rows, and a few arrays of n for each thread", "one source at a time",
            "one row, read in order", f"{search}, then the same nodes in reverse",
            "each thread's sums are added in fixed point", "numba",
            "the steps of a search depend on each other, and the sources do not",
        )  # fmt: skip
        title = "Each source: count the shortest paths to each node, and hand their shares back"
        return [Step(self.csr.lengths(), [method], title, has_hubs=False)]
