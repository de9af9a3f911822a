"""Sparse matrices that `scipy.sparse.save_npz` wrote."""

from __future__ import annotations

import zipfile
import zlib
from tokenize import TokenError

import numpy as np
import scipy.sparse

from trigraph.adjacency import Adjacency
from trigraph.convert.inputs import convert
from trigraph.io.limits import check_claimed_nodes
from trigraph.io.request import Request
from trigraph.io.sources import Source

_DAMAGE = (zipfile.BadZipFile, zlib.error, TokenError, EOFError, KeyError, TypeError, RuntimeError)


def read_npz(source: Source, request: Request) -> Adjacency:
    request.refuse_columns("a sparse matrix")
    try:
        with source.seekable() as stream:
            with np.load(stream, allow_pickle=False) as arrays:
                if not {"format", "shape"} <= set(arrays):
                    raise ValueError("these arrays were not written by scipy.sparse.save_npz")
                check_claimed_nodes(int(arrays["shape"].max()))
            stream.seek(0)
            matrix = scipy.sparse.load_npz(stream)
    except (*_DAMAGE, OSError, MemoryError) as error:
        raise ValueError(f"the matrix is damaged or too large ({error})") from None
    return convert(
        matrix,
        request.engine,
        weight=None if request.weight is False else "weight",
        directed=request.directed,
        duplicates=request.duplicates,
        borrow=True,  # Nobody else holds the matrix.
    )
