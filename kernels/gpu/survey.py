"""Whether CSR arrays are valid and canonical, and the range of their values, in one reading.

Data: unchecked arrays. A program owns every P-th tile of the entries, and of the rows. The columns
rise within each row if they fail to rise only as often as they do at the start of a row.
"""

from __future__ import annotations

import torch
import triton.language as tl

from trigraph.kernels.csr import Csr
from trigraph.kernels.gpu.launch import batch, kernel, launch

TILE, PROGRAMS = 512, 132 * 8

# With fewer entries, torch's own checks take no longer than loading this kernel.
SMALLEST = 1 << 20


@kernel
def _survey(
    indptr_ptr: tl.tensor,
    indices_ptr: tl.tensor,
    values_ptr: tl.tensor,
    facts_ptr: tl.tensor,
    rows: tl.int64,
    columns: tl.int64,
    nnz: tl.int64,
    TILE: tl.constexpr,
) -> None:
    """Each program leaves its faults, its balance of falls, and its least and greatest value."""
    lane, stride = tl.arange(0, TILE), tl.num_programs(0) * TILE
    wrong, falls = tl.zeros((TILE,), tl.int1), tl.zeros((TILE,), tl.int32)
    dtype = tl.float32 if values_ptr is None else values_ptr.dtype.element_ty
    low, high = tl.full((TILE,), float("inf"), dtype), tl.full((TILE,), -float("inf"), dtype)
    first = tl.program_id(0).to(tl.int64) * TILE
    while first < nnz:
        mask = lane < tl.minimum(nnz - first, TILE).to(tl.int32)
        column = tl.load(indices_ptr + first + lane, mask, 0)
        before = tl.load(indices_ptr + first + lane - 1, mask & (first + lane > 0), -1)
        if values_ptr is not None:
            value = tl.load(values_ptr + first + lane, mask, 0)
            wrong |= value != value
            low = tl.where(mask & (value < low), value, low)
            high = tl.where(mask & (value > high), value, high)
        wrong |= (column < 0) | (column >= columns)
        falls += (column <= before).to(tl.int32)
        first += stride
    first = tl.program_id(0).to(tl.int64) * TILE
    while first < rows:
        row = first + lane
        start = tl.load(indptr_ptr + row, row < rows, 0)
        end = tl.load(indptr_ptr + row + 1, row < rows, 0)
        wrong |= (end < start) | ((row == 0) & (start != 0)) | ((row == rows - 1) & (end != nnz))
        inner = (start > 0) & (start < end) & (start < nnz)
        fell = tl.load(indices_ptr + start, inner, 0) <= tl.load(indices_ptr + start - 1, inner, -1)
        falls -= fell.to(tl.int32)
        first += stride
    facts_ptr += 4 * tl.program_id(0)
    tl.store(facts_ptr, tl.max(wrong.to(tl.int32)))
    tl.store(facts_ptr + 1, tl.sum(falls))
    tl.store(facts_ptr + 2, tl.min(low))
    tl.store(facts_ptr + 3, tl.max(high))


def survey(csr: Csr) -> tuple[float, float] | None:
    """See `Backend.survey`."""
    if csr.nnz < SMALLEST or not csr.num_rows:
        return None
    programs = PROGRAMS // batch(PROGRAMS // 2)
    facts = csr.indptr.new_empty((programs, 4), dtype=torch.float64)
    launch(
        _survey, programs,
        csr.indptr, csr.indices, csr.values, facts, csr.num_rows, csr.num_cols, csr.nnz,
        TILE=TILE * batch(4), num_warps=8,
    )  # fmt: skip
    faults, falls, low, high = facts.cpu().numpy().T
    return None if faults.any() or falls.sum() else (float(low.min()), float(high.max()))
