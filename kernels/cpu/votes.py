"""The heaviest label of each row, counted in a hash table that is as small as the row."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import int64, uint64

from trigraph.kernels.cpu import slices
from trigraph.kernels.cpu.jit import claim, jit, prefetch, read_only, unsigned
from trigraph.kernels.cpu.phases import inlined
from trigraph.kernels.csr import Csr
from trigraph.kernels.generic import votes
from trigraph.kernels.threads import run_shared
from trigraph.kernels.triage import Method, Step

_ROWS = 256  # that a thread draws at once
_AHEAD = 16
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def _slot(keys: np.ndarray, bits: int, key: int) -> int:
    """Where `key` is, or belongs, among the first 2^bits keys. A free slot holds -1."""
    slot = uint64(key) * _GOLDEN >> uint64(64 - bits)
    while keys[slot] != key and keys[slot] >= 0:
        slot = (slot + uint64(1)) & uint64((1 << bits) - 1)
    return slot


@inlined
def _winner(matrix: Any, table: Any, labels: np.ndarray, row: int, salt: int, salted: Any) -> int:
    (indptr, indices, values), (keys, totals) = matrix, table
    length, bits = int64(indptr[row + 1] - indptr[row]), 2
    while 1 << bits < 4 * length:
        bits += 1
    for slot in range(1 << bits):
        keys[slot] = -1
    best = winner = 0
    for entry in range(indptr[row], indptr[row + 1]):
        prefetch(labels, indices[min(entry + uint64(_AHEAD), uint64(len(indices) - 1))])
        voter = indices[entry]
        if voter != row:
            key = labels[voter] ^ salt
            at, total = _slot(keys, bits, key), values[entry] if len(values) else 1
            total += totals[at] if keys[at] == key else 0
            keys[at], totals[at] = key, total
            if total > best or (total == best and key < winner):
                best, winner = total, key
    needed = 0
    if salted:
        at = _slot(keys, bits, labels[row] ^ salt)
        needed = (totals[at] if keys[at] >= 0 else 0) + (len(values) > 0) * length
    return winner ^ salt if best > needed else labels[row]


@jit
def _elect(
    tickets: np.ndarray, matrix: Any, room: int, labels: np.ndarray, rows: np.ndarray,
    salts: np.ndarray, elected: np.ndarray,
) -> None:  # fmt: skip
    """Without salts, `rows` is not read."""
    table = np.empty(room, np.int32), np.empty(room, np.int64)
    while True:
        first = claim(tickets) * _ROWS
        if first >= len(elected):
            return
        for place in range(first, min(first + _ROWS, len(elected))):
            row, salt = (rows[place], int64(salts[place])) if len(salts) else (place, 0)
            elected[place] = _winner(matrix, table, labels, row, salt, len(salts) > 0)


@jit
def _settle(
    matrix: Any, room: int, labels: np.ndarray, stale: np.ndarray, stack: np.ndarray, size: int,
    budget: int,
) -> int:  # fmt: skip
    """Take rows from `stack[:size]` for about `budget` entries. Returns its new size."""
    (indptr, indices, _), table = matrix, (np.empty(room, np.int32), np.empty(room, np.int64))
    while size and budget > 0:
        size -= 1
        row, salt = stack[size], int64(stack[size])
        label, stale[row] = _winner(matrix, table, labels, row, salt, np.bool_(True)), False
        budget -= int64(indptr[row + 1] - indptr[row]) + 8
        if label != labels[row]:
            labels[row] = label
            for other in indices[indptr[row] : indptr[row + 1]]:
                if not stale[other]:
                    stack[size], stale[other] = other, True
                    size += 1
    return size


@jit
def _mark(
    tickets: np.ndarray, indptr: np.ndarray, indices: np.ndarray, rows: np.ndarray,
    marks: np.ndarray,
) -> None:  # fmt: skip
    while True:
        first = claim(tickets) * _ROWS
        if first >= len(rows):
            return
        for row in rows[first : first + _ROWS]:
            for entry in range(indptr[row], indptr[row + 1]):
                if not marks[indices[entry]]:  # Threads then share the line instead of taking it.
                    marks[indices[entry]] = True


class Votes(votes.Votes):
    def __init__(self, csr: Csr) -> None:
        super().__init__(csr)
        self._pattern = unsigned(csr.indptr), unsigned(csr.indices)
        values = np.empty(0, np.int64) if csr.values is None else csr.values
        self._matrix = *self._pattern, read_only(values)
        self._room = 8 * int(csr.lengths().max(initial=0)) + 4

    def elect(
        self, labels: np.ndarray, rows: np.ndarray | None = None, salts: np.ndarray | None = None
    ) -> np.ndarray:
        elected = np.empty(len(labels if rows is None else rows), np.int32)
        if rows is None:  # Empty arrays save compiling twice.
            rows, salts = np.empty(0, np.int64), np.empty(0, np.int32)
        given = self._matrix, self._room, labels, rows, salts
        run_shared(_elect, self._work(elected), *given, elected)
        return elected

    def settle(self, labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
        stale, stack, size = np.zeros(len(labels), bool), np.empty(len(labels), np.int64), len(rows)
        stale[rows], stack[:size] = True, rows
        while size:
            size = _settle(self._matrix, self._room, labels, stale, stack, size, slices.SLICE)
        return labels

    def mark_neighbors(self, rows: np.ndarray, marks: np.ndarray) -> None:
        run_shared(_mark, self._work(rows), *self._pattern, rows, marks)

    def _work(self, rows: np.ndarray) -> int:
        return 4 * len(rows) * (1 + self.csr.nnz // max(self.csr.num_rows, 1))

    def describe(self) -> Step:
        method = Method(
            "CSR rows", f"{_ROWS} rows at a time", "one row, read in order",
            "a sum for each label, in a hash table of the row's size",
            "nothing: a row stays in its thread", "numba", "a thread finishes a row of any length",
        )  # fmt: skip
        return Step(self.csr.lengths(), [method], votes.TITLE, has_hubs=False)
