"""Numbering the distinct ids of long columns in the order in which they first appear, on the CPU.

Integers go through one hash table, whose places are fetched ahead of their use. Strings are
numbered by their hashes, and each is then compared with the first that has its number.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy import uint64

from trigraph.kernels import arrays
from trigraph.kernels.cpu.jit import jit, prefetch, read_only, unsigned
from trigraph.kernels.threads import PIECE, run_parts, threads_for

_AHEAD = 16
_ODD = uint64(0x9E3779B97F4A7C15)


@intrinsic
def _word(typing_context: Any, data: Any, at: Any) -> Any:
    """The eight bytes from `data[at]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(start, [args[1]]), ir.IntType(64).as_pointer())
        return builder.load(address, align=1)

    return numba.uint64(data, numba.int64), generate


@jit
def _mix(word: Any) -> Any:
    word = (word ^ (word >> uint64(32))) * _ODD
    return (word ^ (word >> uint64(29))) * _ODD


@jit
def _number(keys: np.ndarray, table: np.ndarray, count: int, codes: np.ndarray) -> tuple[int, int]:
    """Number keys until the table is half full. Returns how many, and the new count.

    A place in `table` is two words: a key, and its number plus 1.
    """
    mask = uint64(len(table) - 2)
    for i in range(len(keys)):
        prefetch(table, (_mix(keys[min(i + _AHEAD, len(keys) - 1)]) >> uint64(24)) & mask)
        place = (_mix(keys[i]) >> uint64(24)) & mask
        while (table[place] != keys[i]) & (table[place + uint64(1)] != 0):
            place = (place + uint64(2)) & mask
        if table[place + uint64(1)] == 0:
            if 4 * count >= len(table):
                return i, count
            count += 1
            table[place], table[place + uint64(1)] = keys[i], count
        codes[i] = table[place + uint64(1)] - uint64(1)
    return len(keys), count


def _distinct(table: np.ndarray, count: int) -> np.ndarray:
    keys = np.empty(count + 1, uint64)
    keys[table[1::2]] = table[::2]
    return keys[1:]


def factorize(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """See `Backend.factorize`."""
    codes = np.empty(sum(map(len, columns)), np.int32)
    table, count, done = np.zeros(1 << 12, uint64), 0, 0
    for column in columns:
        keys = unsigned(arrays.cast(column, "int64"))
        while True:
            numbered, count = _number(keys, table, count, codes[done:])
            keys, done = keys[numbered:], done + numbered
            if not len(keys):
                break
            known, table = read_only(_distinct(table, count)), np.zeros(4 * len(table), uint64)
            _number(known, table, 0, np.empty(count, np.int32))
    return _distinct(table, count).view(np.int64), codes


@jit
def _hash(offsets: np.ndarray, data: np.ndarray, hashes: np.ndarray) -> None:
    for i in range(len(hashes)):
        start, end = offsets[i], offsets[i + 1]
        state = _mix(uint64(end - start))
        if end - start < 8:
            for at in range(start, end):
                state = (state ^ data[at]) * _ODD
        else:
            for at in range(start, end - 8, 8):
                state = _mix(state ^ _word(data, at))
            state = _mix(state) ^ _word(data, end - 8)
        hashes[i] = state


@jit
def _note_lengths(offsets: np.ndarray, codes: np.ndarray, count: int, ends: np.ndarray) -> int:
    """Lay out the strings that appear here for the first time, after the first `count`."""
    for i in range(len(codes)):
        if codes[i] == count:
            ends[count + 1] = ends[count] + (offsets[i + 1] - offsets[i])
            count += 1
    return count


@jit
def _copy_new(
    offsets: np.ndarray,
    data: np.ndarray,
    codes: np.ndarray,
    count: int,
    ends: np.ndarray,
    names: np.ndarray,
) -> int:
    for i in range(len(codes)):
        if codes[i] == count:
            for at in range(offsets[i + 1] - offsets[i]):
                names[ends[count] + at] = data[offsets[i] + at]
            count += 1
    return count


@jit
def _match(
    offsets: np.ndarray, data: np.ndarray, codes: np.ndarray, ends: np.ndarray, names: np.ndarray
) -> bool:
    """Whether each string is the name that has its code."""
    last, differs = len(codes) - 1, uint64(0)
    for i in range(len(codes)):
        prefetch(ends, codes[min(i + 2 * _AHEAD, last)])
        prefetch(names, ends[codes[min(i + _AHEAD, last)]])
        start, size, name = offsets[i], offsets[i + 1] - offsets[i], ends[codes[i]]
        if ends[codes[i] + 1] - name != size:
            return False
        if size < 8:
            for at in range(size):
                differs |= uint64(data[start + at] ^ names[name + at])
        else:
            for at in range(0, size - 8, 8):
                differs |= _word(data, start + at) ^ _word(names, name + at)
            differs |= _word(data, start + size - 8) ^ _word(names, name + size - 8)
    return differs == 0


def factorize_text(
    chunks: Sequence[tuple[np.ndarray, np.ndarray]],
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """See `Backend.factorize_text`. None says that two strings share a hash."""
    pieces = [
        (read_only(offsets[start : start + PIECE + 1]), read_only(data))
        for offsets, data in chunks
        for start in range(0, len(offsets) - 1, PIECE)
    ]
    cuts = np.cumsum([0, *(len(offsets) - 1 for offsets, _ in pieces)])
    spans, threads = list(map(slice, cuts, cuts[1:])), threads_for(int(cuts[-1]))
    hashes = np.empty(cuts[-1], np.int64)
    run_parts(lambda i: _hash(*pieces[i], hashes[spans[i]]), len(pieces), threads)
    distinct, codes = factorize([hashes])

    ends, count = np.zeros(len(distinct) + 1, np.int64), 0
    for (offsets, _), span in zip(pieces, spans, strict=True):
        count = _note_lengths(offsets, codes[span], count, ends)
    names, count = np.empty(ends[-1], np.uint8), 0
    for piece, span in zip(pieces, spans, strict=True):
        count = _copy_new(*piece, codes[span], count, ends, names)
    matched: list[bool] = []

    def match(i: int) -> None:
        matched.append(_match(*pieces[i], codes[spans[i]], ends, names))

    run_parts(match, len(pieces), threads)
    return (ends, names, codes) if all(matched) else None
