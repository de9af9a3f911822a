from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from tests.internals import backend_of, gpu_geometry
from tests.kernels.variants import compiled_for_gpus
from trigraph.kernels.csr import Csr
from trigraph.kernels.fallback import transpose as by_sorting


@pytest.mark.parametrize(
    ("shape", "density"), [((0, 0), 0), ((3, 5), 0), ((40, 7), 0.3), ((900, 700), 0.4)]
)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("whole_up_to", [5, 2**24], ids=["in parts", "whole"])
def test_matches_scipy(target, shape, density, weighted, whole_up_to):
    rng = np.random.default_rng(0)
    matrix = sp.csr_array(rng.random(shape) * (rng.random(shape) < density))
    values = target.array(matrix.data) if weighted else None
    csr = Csr(
        target.array(matrix.indptr, torch.int64),
        target.array(matrix.indices, torch.int32),
        values,
        shape[1],
    )
    with mock.patch.object(by_sorting, "WHOLE_UP_TO", whole_up_to):
        result = backend_of(target).transpose(csr).to("cpu")
    expected = matrix.T.tocsr()
    assert (result.num_rows, result.num_cols) == expected.shape
    assert (result.indptr.dtype, result.indices.dtype) == (np.int64, np.int32)
    np.testing.assert_array_equal(result.indptr, expected.indptr)
    np.testing.assert_array_equal(result.indices, expected.indices)
    assert result.values.tolist() == expected.data.tolist() if weighted else result.values is None


@pytest.mark.parametrize(("n", "density"), [(1, 0), (30, 0.2), (1200, 0.3)])
@pytest.mark.parametrize("share", [0, 0.4, 1])
@pytest.mark.parametrize("weighted", [False, True])
def test_an_induced_matrix_matches_scipy(target, n, density, share, weighted):
    rng = np.random.default_rng(0)
    matrix, keep = sp.random_array((n, n), density=density, rng=rng).tocsr(), rng.random(n) < share
    arrays = target.array(matrix.indptr, torch.int64), target.array(matrix.indices, torch.int32)
    csr = Csr(*arrays, target.array(matrix.data) if weighted else None, n)
    result, expected = backend_of(target).induced(csr, target.array(keep)), matrix[keep][:, keep]
    assert result.num_cols == keep.sum()
    assert result.indptr.tolist() == expected.indptr.tolist()
    assert result.indices.tolist() == expected.indices.tolist()
    assert result.values.tolist() == expected.data.tolist() if weighted else result.values is None


def assert_induced(target, lengths, keep, dtype=torch.float32, index=torch.int32):
    n, indptr = len(lengths), np.cumsum([0, *lengths])
    columns = np.random.default_rng(0).integers(n, size=indptr[-1])
    arrays = target.array(indptr), target.array(columns, index)
    csr = Csr(*arrays, dtype and target.array(np.arange(len(columns)), dtype), n)
    result = backend_of(target).induced(csr, target.array(keep))
    stays = np.repeat(keep, lengths) & keep[columns]
    assert result.indptr.tolist() == [0, *np.cumsum([0, *stays])[indptr[1:][keep]]]
    assert result.indices.tolist() == (keep.cumsum() - 1)[columns[stays]].tolist()
    assert dtype is None or result.values.tolist() == np.flatnonzero(stays).tolist()


@pytest.mark.parametrize(
    "lengths",
    [[32] * 32, [31, 1, 0, 0, 33, 0], [0, 2500, 0, 1, 1023, 0], [1] * 1025, [0] * 1024 + [5]],
    ids=["whole tile", "word ends", "hubs", "many rows", "empty rows"],
)
def test_induced_rows_across_words_and_tiles(target, lengths):
    rows = np.arange(len(lengths))
    with gpu_geometry() if target.backend == "triton" else nullcontext():
        for keep in rows % 2 == 0, rows % 2 == 1, rows % 5 > 0, rows == rows[-1]:
            assert_induced(target, lengths, keep)


@pytest.mark.slow
def test_the_induced_kernels_compile(triton_target):
    with compiled_for_gpus("gpu.induced"):
        for types in [None], [torch.float32], [torch.int64], [torch.float64, torch.int64]:
            assert_induced(triton_target, [3, 40, 2], np.array([True, True, False]), *types)
