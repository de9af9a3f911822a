"""The part of a square CSR matrix that lies among some of its rows: a count, a scan and a fill.

Data: a word of 32 bits for each 32 entries, with a bit set for each entry that stays. A program
owns one tile of words, whatever their rows, so hubs need no care. The scan says how many entries
stay before each word, and a count of bits then gives the new place of any entry or row.

No entry needs the number of its row. Each row that is kept after one that is not, or the reverse,
flips the bits from its first entry on, which leaves those of the kept rows set.
"""

from __future__ import annotations

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr
from trigraph.kernels.gpu.launch import batch, kernel, launch
from trigraph.kernels.gpu.spmv import count_bits

WORDS, ROWS = 32, 1024


@triton.jit
def _below(bit: tl.tensor) -> tl.tensor:
    """A word with the bits below this one set."""
    return ~(tl.full(bit.shape, -1, tl.int32) << bit)


@kernel
def _flip(
    indptr_ptr: tl.tensor,
    keep_ptr: tl.tensor,
    bits_ptr: tl.tensor,
    n: tl.int64,
    ROWS: tl.constexpr,
) -> None:
    """Flip up to the end of the word. Its top bit then says whether the later words flip too."""
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    before = tl.load(keep_ptr + row - 1, (row > 0) & (row < n), 0) != 0
    changes = (tl.load(keep_ptr + row, row < n, 0) != 0) != before
    start = tl.load(indptr_ptr + row, changes, 0)
    flipped = ~_below((start & 31).to(tl.int32))
    tl.atomic_xor(bits_ptr + (start >> 5), flipped, changes, sem="relaxed")


@kernel
def _count(
    indices_ptr: tl.tensor,
    keep_ptr: tl.tensor,
    flips_ptr: tl.tensor,
    bits_ptr: tl.tensor,
    stays_ptr: tl.tensor,
    counts_ptr: tl.tensor,
    nnz: tl.int64,
    WORDS: tl.constexpr,
) -> None:
    """`flips_ptr` counts the flips that reach each word from those before it."""
    word, bit = tl.program_id(0).to(tl.int64) * WORDS + tl.arange(0, WORDS), tl.arange(0, 32)
    rows_kept = tl.load(bits_ptr + word) ^ -(tl.load(flips_ptr + word - 1, word > 0, 0) & 1)
    entry = word[:, None] * 32 + bit[None, :]
    wanted = (((rows_kept[:, None] >> bit[None, :]) & 1) != 0) & (entry < nnz)
    column = tl.load(indices_ptr + entry, wanted, 0, eviction_policy="evict_first")
    kept = (tl.load(keep_ptr + column, wanted, 0) != 0).to(tl.int32)
    stays = tl.sum(kept << bit[None, :], 1)
    tl.store(stays_ptr + word, stays)
    tl.store(counts_ptr + word, count_bits(stays))


@kernel
def _fill(
    indices_ptr: tl.tensor,
    values_ptr: tl.tensor,
    numbers_ptr: tl.tensor,
    stays_ptr: tl.tensor,
    ends_ptr: tl.tensor,
    new_indices_ptr: tl.tensor,
    new_values_ptr: tl.tensor,
    WORDS: tl.constexpr,
) -> None:
    """`numbers_ptr` counts the kept rows from 1, and `ends_ptr` the entries up to a word's end."""
    first, lane = tl.program_id(0).to(tl.int64) * WORDS, tl.arange(0, WORDS * 32)
    onward = tl.load(stays_ptr + first + (lane >> 5)) & ~_below(lane & 31)
    stays, entry = ((onward >> (lane & 31)) & 1) != 0, first * 32 + lane
    place = tl.load(ends_ptr + first + (lane >> 5)) - count_bits(onward)
    column = tl.load(indices_ptr + entry, stays, 0, eviction_policy="evict_first")
    if values_ptr is not None:
        value = tl.load(values_ptr + entry, stays, eviction_policy="evict_first")
        tl.store(new_values_ptr + place, value, stays)
    tl.store(new_indices_ptr + place, tl.load(numbers_ptr + column, stays, 0) - 1, stays)


@kernel
def _fill_offsets(
    indptr_ptr: tl.tensor,
    keep_ptr: tl.tensor,
    numbers_ptr: tl.tensor,
    stays_ptr: tl.tensor,
    ends_ptr: tl.tensor,
    new_indptr_ptr: tl.tensor,
    n: tl.int64,
    ROWS: tl.constexpr,
) -> None:
    """Each kept row writes where it ends, and the first row writes the 0 in front."""
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    kept = tl.load(keep_ptr + row, row < n, 0) != 0
    end = tl.load(indptr_ptr + row + 1, kept, 0)
    onward = tl.load(stays_ptr + (end >> 5), kept, 0) & ~_below((end & 31).to(tl.int32))
    place = tl.load(ends_ptr + (end >> 5), kept, 0) - count_bits(onward)
    tl.store(new_indptr_ptr + tl.load(numbers_ptr + row, kept, 0), place, kept)
    tl.store(new_indptr_ptr + row, 0, row == 0)


def induced(csr: Csr, keep: Tensor) -> Csr:
    """See `Backend.induced`. The matrix has an entry. Only the two sizes are read by the host."""
    n, words, rows = csr.num_rows, WORDS * batch(32), ROWS * batch(32)
    tiles, row_tiles = csr.nnz // (32 * words) + 1, -(-n // rows)
    keep = keep.contiguous().view(torch.uint8)
    bits = keep.new_zeros(tiles * words, dtype=torch.int32)
    stays, ends = torch.empty_like(bits), torch.empty_like(bits, dtype=torch.int64)

    launch(_flip, row_tiles, csr.indptr, keep, bits, n, ROWS=rows)
    flips = (bits >> 31).cumsum_(0)
    launch(_count, tiles, csr.indices, keep, flips, bits, stays, ends, csr.nnz, WORDS=words)
    numbers = keep.cumsum(0, dtype=torch.int32)
    size, nnz = torch.stack([numbers[-1], ends.cumsum_(0)[-1]]).tolist()

    indptr, indices = csr.indptr.new_empty(size + 1), numbers.new_empty(nnz)
    values = None if csr.values is None else csr.values.new_empty(nnz)
    outputs = indices, values
    launch(_fill, tiles, csr.indices, csr.values, numbers, stays, ends, *outputs, WORDS=words)
    launch(_fill_offsets, row_tiles, csr.indptr, keep, numbers, stays, ends, indptr, n, ROWS=rows)
    return Csr(indptr, indices, values, size)
