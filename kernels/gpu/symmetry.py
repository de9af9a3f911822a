"""Whether a square matrix with sorted rows is its own transpose, which then need not be made.

Data: the row and the column of each entry. A program owns one tile of entries. Its local primitive
is a binary search for the mirror image of each entry above the diagonal. If all are found, and as
many entries lie below the diagonal as above, the matrix is symmetric.
"""

from __future__ import annotations

import torch
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr, per_matrix
from trigraph.kernels.gpu.launch import batch, kernel, launch

TILE = 512

# With fewer entries, transposing takes no longer than asking.
SMALLEST = 1 << 22

# So many entries are tried first, which settles it for nearly every matrix that is not symmetric.
SAMPLE = 1 << 14


@kernel
def _find_mirrors(
    rows_ptr: tl.tensor,
    indptr_ptr: tl.tensor,
    indices_ptr: tl.tensor,
    values_ptr: tl.tensor,
    counts_ptr: tl.tensor,
    size: tl.int64,
    stride: tl.int64,
    TILE: tl.constexpr,
) -> None:
    """For every `stride`-th entry. Counts the missing images, and those above less those below."""
    place = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    row = tl.load(rows_ptr + place, place < size, 0)
    column = tl.load(indices_ptr + place * stride, place < size, 0)
    above = row < column
    low = tl.load(indptr_ptr + column, above, 0)
    span = (tl.load(indptr_ptr + column + 1, above, 0) - low).to(tl.int32)
    found, widest = tl.zeros((TILE,), tl.int1), tl.max(span)
    while widest > 0:
        half = span >> 1
        probe = tl.load(indices_ptr + low + half, span > 0, -1)
        hit, beyond = probe == row, (span > 0) & (probe < row)
        found |= hit
        low += tl.where(hit, half, tl.where(beyond, half + 1, 0))
        span = tl.where(hit, 0, tl.where(beyond, span - half - 1, half))
        widest >>= 1
    if values_ptr is not None:
        found &= tl.load(values_ptr + low, found, 0) == tl.load(
            values_ptr + place * stride, found, 0
        )
    missing = tl.sum((above & ~found).to(tl.int32))
    surplus = tl.sum(above.to(tl.int32) - (row > column).to(tl.int32))
    tl.atomic_add(counts_ptr, missing.to(tl.int64), missing != 0, sem="relaxed")
    tl.atomic_add(counts_ptr + 1, surplus.to(tl.int64), sem="relaxed")


def _counts(csr: Csr, rows: Tensor, stride: int) -> list[int]:
    counts, tile = csr.indptr.new_zeros(2), TILE * batch(64)
    launch(
        _find_mirrors, -(-len(rows) // tile),
        rows, csr.indptr, csr.indices, csr.values, counts, len(rows), stride, TILE=tile,
    )  # fmt: skip
    return counts.tolist()


@per_matrix
def is_symmetric(csr: Csr) -> bool:
    """False also for a small matrix, where it is not worth knowing."""
    if csr.nnz < SMALLEST or csr.num_rows != csr.num_cols:
        return False
    stride = csr.nnz // SAMPLE | 1
    sample = torch.arange(0, csr.nnz, stride, device=csr.indptr.device)
    rows = torch.searchsorted(csr.indptr[1:], sample, right=True, out_int32=True)
    return not _counts(csr, rows, stride)[0] and _counts(csr, csr.rows(), 1) == [0, 0]
