"""Transposition in torch: a stable sort of the entries by column."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise

import torch
from torch import Tensor

from trigraph.kernels.arrays import offsets_of
from trigraph.kernels.csr import Csr

# torch's sort takes 32 bytes an entry while it runs. Sorting in parts takes under half of that,
# and twice the time.
WHOLE_UP_TO = 1 << 29
FEWEST_PARTS = 16
LARGEST_PART = 1 << 27


def transpose(csr: Csr) -> Csr:
    if csr.nnz <= WHOLE_UP_TO:
        with suppress(torch.OutOfMemoryError):
            return _transpose_whole(csr)
    return _transpose_in_parts(csr, max(FEWEST_PARTS, -(-csr.nnz // LARGEST_PART)))


def _transpose_whole(csr: Csr) -> Csr:
    columns, order = csr.indices.sort(stable=True)
    indptr = _column_starts(columns, csr.num_cols)
    del columns
    values = None if csr.values is None else csr.values.index_select(0, order)
    return Csr(indptr, csr.rows().index_select(0, order), values, csr.num_rows)


def _column_starts(sorted_columns: Tensor, num_cols: int) -> Tensor:
    wanted = torch.arange(num_cols + 1, dtype=sorted_columns.dtype, device=sorted_columns.device)
    return torch.searchsorted(sorted_columns, wanted)


def _transpose_in_parts(csr: Csr, parts: int) -> Csr:
    """Sort each part of the entries, and put each column's share behind the earlier parts'."""
    device = csr.device
    cuts = [csr.nnz * part // parts for part in range(parts + 1)]
    counts = torch.zeros(csr.num_cols, dtype=torch.int32, device=device)
    for start, end in pairwise(cuts):
        counts.index_add_(0, csr.indices[start:end], counts.new_ones(1).expand(end - start))
    indptr = offsets_of(counts)
    del counts
    indices = torch.empty_like(csr.indices)
    values = None if csr.values is None else torch.empty_like(csr.values)
    cursor = indptr[:-1].clone()
    for start, end in pairwise(cuts):
        part = Csr(csr.indptr.clamp(start, end) - start, csr.indices[start:end], None, csr.num_cols)
        columns, order = part.indices.sort(stable=True)
        starts = _column_starts(columns, csr.num_cols)
        places = (cursor - starts[:-1]).index_select(0, columns)
        del columns
        places += torch.arange(end - start, device=device)
        indices[places] = part.rows()[order]
        if values is not None and csr.values is not None:
            values[places] = csr.values[start:end][order]
        cursor += starts.diff()
        del places, order
    return Csr(indptr, indices, values, csr.num_rows)
