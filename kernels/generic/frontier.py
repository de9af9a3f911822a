"""Work on the entries of chosen rows, in whole arrays of either kind."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.arrays import CPU, Array
from trigraph.kernels.csr import Csr, runs_of_rows

# How many entries are listed at once, on the host and on a GPU.
LISTED = {True: 1 << 18, False: 1 << 25}


class TooDeepError(Exception):
    """A backend that pays for each round gives up on a job that takes very many."""


def entries_of(csr: Csr, rows: Array) -> Iterator[tuple[Array, Array]]:
    """The entries of these rows, in pieces: each one's place in `rows`, and its place in `csr`."""
    starts = arrays.take(csr.indptr, rows)
    lengths = arrays.take(csr.indptr[1:], rows) - starts
    offsets = arrays.offsets_of(lengths)
    starts -= offsets[:-1]
    for some, span in runs_of_rows(offsets, int(offsets[-1]), LISTED[csr.device == CPU]):
        owners = arrays.owners(lengths[some], span.stop - span.start) + some.start
        yield owners, arrays.take(starts, owners) + arrays.arange(span.start, span.stop, rows)


def scatter_min(out: Array, places: Array, values: Array) -> None:
    """Lower `out[places[i]]` to `values[i]`, which has its type."""
    if isinstance(out, np.ndarray):
        np.minimum.at(out, places, values)
    else:
        out.scatter_reduce_(0, places.long(), values, "amin")


def scatter_add(out: Array, places: Array, values: Array) -> None:
    """Add `values[i]` to `out[places[i]]`. Both hold integers of one type."""
    if isinstance(out, np.ndarray):
        np.add.at(out, places, values)
    else:
        out.index_add_(0, places, values)
