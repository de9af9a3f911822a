"""CSR times an (n, k) block on the CPU, with the rows shared out as in `spmv`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import float64, uint64

from trigraph.kernels.cpu import spmv
from trigraph.kernels.cpu.jit import jit, prefetch

RUN = spmv.RUN
LOOKAHEAD = 16


@jit
def _sum_block_rows(
    indptr: np.ndarray, indices: np.ndarray, values: Any, x: np.ndarray, out: np.ndarray
) -> None:
    k, flat, last = uint64(x.shape[1]), x.reshape(-1), uint64(max(len(indices) - 1, 0))
    run, total, lost = np.empty(k), np.empty(k), np.empty(k)
    for i in range(len(out)):
        start, end = indptr[i], indptr[i + 1]
        is_long = end - start > uint64(RUN)
        if is_long:
            total[:] = 0.0
            lost[:] = 0.0
        while True:
            stop = min(start + uint64(RUN), end)
            for j in range(k):
                run[j] = 0.0
            # Four entries at a time. A short last group repeats one, which the flags leave out.
            while start < stop:
                for ahead in range(start + uint64(LOOKAHEAD), start + uint64(LOOKAHEAD + 4)):
                    place = indices[ahead if ahead < last else last] * k
                    prefetch(flat, place)
                    prefetch(flat, place + k - uint64(1))
                left = stop - start
                has_b, has_c, has_d = left > uint64(1), left > uint64(2), left > uint64(3)
                b = start + uint64(has_b)
                c = b + uint64(has_c)
                d = c + uint64(has_d)
                wa = wb = wc = wd = 1.0
                if values is not None:
                    wa, wb, wc, wd = values[start], values[b], values[c], values[d]
                ra, rb, rc, rd = indices[start], indices[b], indices[c], indices[d]
                for j in range(k):
                    pair = wa * float64(x[ra, j])
                    pair += wb * float64(x[rb, j]) if has_b else 0.0
                    other = wc * float64(x[rc, j]) if has_c else 0.0
                    other += wd * float64(x[rd, j]) if has_d else 0.0
                    run[j] += pair + other
                start = d + uint64(1)
            if not is_long:
                break
            for j in range(k):
                summed = total[j] + run[j]
                added = summed - total[j]
                lost[j] += (total[j] - (summed - added)) + (run[j] - added)
                total[j] = summed
                run[j] = summed + lost[j] if lost[j] == lost[j] else summed
            if start == end:
                break
        for j in range(k):
            out[i, j] = run[j]


class Plan(spmv.Plan):
    """The same for an `x` and an `out` of k > 1 columns."""

    _kernel = staticmethod(_sum_block_rows)
