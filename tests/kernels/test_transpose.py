from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from tests.internals import backend_of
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
