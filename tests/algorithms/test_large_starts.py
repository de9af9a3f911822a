"""What a first call on a large graph does in place of a transposition, on small graphs."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import trigraph as tg
from tests.algorithms import test_one_launch, test_peeling
from tests.algorithms.oracles import assert_certified, solved
from tests.internals import resized, transpositions, without_one_launch
from tests.kernels.variants import compiled_for_gpus

pytest.importorskip("triton")
pytestmark = pytest.mark.filterwarnings("ignore:Sparse", "ignore::RuntimeWarning")


@pytest.fixture(autouse=True)
def _as_if_large():
    with (
        without_one_launch(),
        resized("least entries for a test of symmetry", 1),
        resized("least entries for a survey", 1),
        resized("sample for a test of symmetry", 4),
    ):
        yield


def nearly_symmetric(change, seed=0):
    rng = np.random.default_rng(seed)
    dense = rng.integers(1, 4, (40, 40)) * (rng.random((40, 40)) < 0.2)
    dense[0] = 1
    dense = (dense + dense.T).astype(float)
    i, j = np.argwhere(np.triu(dense, 1))[rng.integers(100)]
    if change in ("above", "moved"):
        dense[i, j] = 0
    if change == "below":
        dense[j, i] = 0
    if change == "moved":  # As many entries above the diagonal as below.
        dense[tuple(np.argwhere(np.triu(dense + dense.T == 0, 1))[0])] = 1
    if change == "weight":
        dense[j, i] += 1
    return dense


@pytest.mark.parametrize("change", [None, "above", "below", "moved", "weight"])
@pytest.mark.parametrize("weighted", [False, True])
def test_only_a_symmetric_matrix_is_not_transposed(triton_target, change, weighted):
    dense = nearly_symmetric(change)
    dense = dense if weighted else np.sign(dense)
    with transpositions() as transpose:
        ranks = tg.pagerank(sp.csr_array(dense), 0.3, tol=1e-2, **triton_target.kw)
    assert transpose.called == (dense != dense.T).any()
    assert_certified(ranks, solved(dense, 0.3), 1e-2)


def tensor_of(target, indptr, indices, values):
    parts = target.tensor(indptr), target.tensor(indices), target.tensor(values, torch.float64)
    return torch.sparse_csr_tensor(*parts, (len(indptr) - 1,) * 2, check_invariants=False)


@pytest.mark.parametrize(("indptr", "indices", "values", "message"), test_one_launch.FAULTY)
def test_the_quick_check_passes_no_fault(triton_target, indptr, indices, values, message):
    with pytest.raises(ValueError, match=message):
        tg.pagerank(tensor_of(triton_target, indptr, indices, values), **triton_target.kw)


@pytest.mark.parametrize("seed", range(6))
def test_the_quick_check_tells_canonical_rows_from_others(triton_target, seed):
    """Rows span tiles, and some are empty. All but the first matrix have one entry out of order."""
    rng = np.random.default_rng(seed)
    matrix = sp.csr_array(
        rng.random((90, 90)) * (rng.random((90, 90)) < 0.6) * (np.arange(90) % 4 > 0)[:, None]
    )
    if seed:
        entry = matrix.indptr[4 * seed + 1] + seed
        matrix.indices[entry] = matrix.indices[entry - 1] - seed % 2 * (
            matrix.indices[entry - 1] > 0
        )
    tensor = tensor_of(triton_target, matrix.indptr, matrix.indices, matrix.data)
    result, dense = tg.row_normalize(tensor, **triton_target.kw).to_scipy(), matrix.toarray()
    assert result.nnz == np.count_nonzero(dense)
    assert result.has_sorted_indices
    np.testing.assert_allclose(result.toarray() * dense.sum(1)[:, None], dense)


def test_compiles_and_fits(triton_target):
    with compiled_for_gpus("gpu.symmetry", "gpu.survey"):
        tg.pagerank(
            tg.Graph(test_peeling.sample("weights")).to_torch(), tol=1e-2, **triton_target.kw
        )
