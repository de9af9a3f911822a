"""The triangles of each node, by intersecting sorted rows.

Data: the nodes numbered by rising degree, and each edge once, from its lower end. No row is then
longer than the root of the number of entries, and a triangle u < v < w is found once. A program
owns one tile of entries (u, w), whatever their rows. For each earlier entry (u, v) of the same row,
its local primitive is a binary search for w in row v. Lanes of one row search the same row v, for
neighbouring keys. Counts cross tiles by integer atomics.
"""

from __future__ import annotations

import torch
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr, per_matrix
from trigraph.kernels.gpu.launch import batch, kernel, launch
from trigraph.kernels.triage import LOCAL, Method

TILE, WARPS = 64, 1

METHODS = [
    Method(
        "each edge once, from its end of lower degree, which torch sorts",
        "a tile of entries, whatever their rows",
        "consecutive entries, each paired with every earlier one of its row",
        "a binary search for the edge that closes the pair",
        "none: integer atomics give the same result in any order",
        "Triton",
        LOCAL,
    )
]


@kernel
def _count(
    rows_ptr: tl.tensor, indptr_ptr: tl.tensor, indices_ptr: tl.tensor, values_ptr: tl.tensor,
    counts_ptr: tl.tensor, nnz: tl.int64, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """With values, each corner counts the value of the edge opposite."""
    lane = tl.arange(0, TILE)
    entry = tl.program_id(0).to(tl.int64) * TILE + lane
    u, w = tl.load(rows_ptr + entry, entry < nnz, 0), tl.load(indices_ptr + entry, entry < nnz, 0)
    start = tl.load(indptr_ptr + u)
    earlier = tl.where(entry < nnz, entry - start, 0).to(tl.int32)
    closes = (lane == TILE - 1) | (entry + 1 == tl.load(indptr_ptr + u + 1))
    uw = 1 if values_ptr is None else tl.load(values_ptr + entry, entry < nnz, 0)
    for_u, for_w = tl.zeros((TILE,), tl.int32), tl.zeros((TILE,), tl.int32)
    done, most = 0, tl.max(earlier)
    while done < most:
        active = done < earlier
        v = tl.load(indices_ptr + start + done, active, 0)
        low = tl.load(indptr_ptr + v, active, 0)
        span = (tl.load(indptr_ptr + v + 1, active, 0) - low).to(tl.int32)
        row_ptr, place, widest = indices_ptr + low, tl.zeros((TILE,), tl.int32), tl.max(span)
        while widest > 1:
            half = span >> 1
            place += tl.where(tl.load(row_ptr + (place + half), half > 0, 0) <= w, half, 0)
            span -= half
            widest -= widest >> 1
        found = tl.load(row_ptr + place, span > 0, -1) == w
        if tl.max(found.to(tl.int32)) > 0:
            if values_ptr is None:
                for_u += found.to(tl.int32)
                for_w += found.to(tl.int32)
            else:
                for_u += tl.load(values_ptr + low + place, found, 0)
                for_w += tl.load(values_ptr + start + done, found, 0)
            # A row's share of a running sum is the sum at its last lane less that before its first.
            for_v = tl.where(found, uw, 0)
            running = tl.cumsum(for_v)
            share = tl.where(closes, running, 0) - tl.where(earlier == done + 1, running - for_v, 0)
            tl.atomic_add(counts_ptr + v, share.to(tl.int64), active & (share != 0), sem="relaxed")
        done += 1
    tl.atomic_add(counts_ptr + u, for_u.to(tl.int64), for_u > 0, sem="relaxed")
    tl.atomic_add(counts_ptr + w, for_w.to(tl.int64), for_w > 0, sem="relaxed")


@per_matrix
def _oriented(csr: Csr) -> tuple[Tensor, Tensor, Csr]:
    """The new number of each node, and the row of each entry of the matrix in those numbers."""
    n, order = csr.num_rows, csr.lengths("int32").argsort(stable=True)
    numbers = torch.empty_like(order, dtype=torch.int32)
    numbers[order] = torch.arange(n, dtype=torch.int32, device=order.device)
    pieces = []
    for at, rows in csr.pieces():
        low, high = numbers.index_select(0, rows), numbers.index_select(0, csr.indices[at])
        kept = (low < high).nonzero()[:, 0]
        key = (low[kept].long() << 32) | (high[kept].long() << 1)
        pieces.append(key if csr.values is None else key | (csr.values[at][kept] == 2))
    keys = torch.cat(pieces)
    pieces.clear()
    keys = keys.sort().values
    indptr = torch.searchsorted(keys, torch.arange(n + 1, device=keys.device) << 32)
    values = None if csr.values is None else (keys & 1).int() + 1
    return numbers, (keys >> 32).int(), Csr(indptr, ((keys >> 1) & (2**31 - 1)).int(), values, n)


def triangles(csr: Csr) -> Tensor:
    """See `Backend.triangles`."""
    if not csr.nnz:
        return csr.indptr.new_zeros(csr.num_rows)
    numbers, rows, upper = _oriented(csr)
    counts, tile = csr.indptr.new_zeros(csr.num_rows), TILE * batch(128)
    launch(
        _count, -(-upper.nnz // tile),
        rows, upper.indptr, upper.indices, upper.values, counts, upper.nnz,
        TILE=tile, num_warps=WARPS,
    )  # fmt: skip
    return counts.index_select(0, numbers)
