"""The tiled product by a transpose, which PageRank sweeps with on numba."""

from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from trigraph.kernels.cpu import tiles
from trigraph.kernels.csr import Csr


def skewed(n, entries):
    """Whole weights, whose sums are exact, with long and empty rows and columns at both ends."""
    rng = np.random.default_rng(n)
    rows, columns = (rng.random((2, entries)) ** 6 * n).astype(np.int32)
    return sp.csr_array((rng.integers(1, 9, entries) * 1.0, (rows, n - 1 - columns)), (n, n))


def plan(matrix, weighted=True, precise=True):
    arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
    csr = Csr(*arrays, matrix.data if weighted else None, matrix.shape[0])
    return tiles.Product(tiles.Tiled(csr), precise)


@pytest.mark.parametrize(
    ("n", "entries"),
    [(1, 0), (1, 1), (15, 40), (16, 40), (17, 0), (513, 9000), (4096, 5), (70_001, 300_000)],
)
@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize(("weighted", "dtype"), [(False, np.float32), (True, np.float64)])
def test_matches_scipy(n, entries, precise, weighted, dtype):
    matrix, x = skewed(n, entries), np.arange(n) % 7 + 1.0
    expected = (matrix if weighted else matrix.sign()).T @ x
    product = plan(matrix, weighted, precise)
    np.testing.assert_array_equal(product(x.astype(dtype)), expected)
    np.testing.assert_array_equal(product.lengths(), np.bincount(matrix.indices, minlength=n))


def test_the_widest_tiles_fit_their_keys():
    matrix, x = skewed(140_000, 200_000), np.arange(140_000.0)
    widest = tiles._side_bits(2**31 - 2)
    with mock.patch.object(tiles, "_side_bits", lambda n: widest):
        np.testing.assert_array_equal(plan(matrix)(x), matrix.T @ x)


@pytest.mark.parametrize("precise", [False, True])
def test_rounding_stays_within_the_stated_depth(precise):
    # Added one after another, every small term would be lost.
    n = 100_000
    x = np.append(1, np.full(n - 1, 2.0**-54))
    star = sp.csr_array((np.ones(n), np.zeros(n, np.int32), np.arange(n + 1)), (n, n))
    product = plan(star, precise=precise)
    total = Fraction(product(x)[0])
    assert product.depth < 20 or not precise
    assert abs(total - 1 - Fraction(n - 1, 2**54)) <= Fraction(product.depth, 2**53)


def test_the_thread_count_changes_no_bit():
    matrix, x = skewed(70_001, 300_000), np.random.default_rng(0).random(70_001)
    results = set()
    for count in 1, 2, 4:
        with mock.patch.object(torch, "get_num_threads", return_value=count):
            results.add(plan(matrix)(x).tobytes())
    assert len(results) == 1
