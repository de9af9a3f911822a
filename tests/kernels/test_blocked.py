from unittest import mock

import numpy as np
import pytest
import torch

import trigraph as tg
from tests.internals import without_one_launch
from tests.kernels.test_spmv import LENGTHS, expected, matrix
from tests.kernels.variants import compiled_for_gpus, launches
from trigraph.kernels.csr import Csr
from trigraph.kernels.fallback.hub_sum import HubSum

pytest.importorskip("triton")

from trigraph.kernels.gpu import blocked_plan, blocked_spmv, spmv

SMALL = blocked_plan.Geometry(
    columns=64, chunk=256, span=1024, warps=1, steps=8, lanes=64, rows=128
)


def multiply(target, indptr, indices, values, x, dtype, shape=SMALL, threshold=4096):
    csr = Csr(target.tensor(indptr), target.tensor(indices), None, len(x))
    product = blocked_spmv.Plan(csr, spmv.Plan(csr, threshold), shape)
    assert product.rough_depth >= product.depth + 2 * shape.tile
    out = target.tensor(np.zeros(csr.num_rows), dtype)
    product(target.tensor(values, dtype), target.tensor(x), out)
    return out.cpu().numpy()


@pytest.mark.parametrize("name", [name for name in LENGTHS if sum(LENGTHS[name])])
@pytest.mark.parametrize("weighted", [False, True])
def test_rows_of_every_length(triton_target, name, weighted):
    lengths = LENGTHS[name]
    if triton_target.interpreted and name == "skewed":
        lengths = lengths[:300]  # The interpreter scans one entry at a time.
    indptr, indices, values, x = matrix(lengths, columns=200)
    values = values if weighted else None
    result = multiply(triton_target, indptr, indices, values, np.float32(x), torch.float32)
    np.testing.assert_array_equal(result, expected(indptr, indices, values, x))


@pytest.mark.parametrize(("dtype", "columns"), [(torch.float32, 2**20), (torch.float64, 2**24)])
def test_the_real_geometries(triton_target, dtype, columns):
    shape = blocked_plan.geometry_for(columns)
    lengths = [shape.tile - 1, 1, 0, *[1] * (shape.rows + 9), 2 * shape.tile + 5, *[7] * 500]
    indptr, indices, values, x = matrix(lengths, columns=2 * shape.columns + 3)
    result = multiply(triton_target, indptr, indices, values, np.float32(x), dtype, shape)
    np.testing.assert_array_equal(result, expected(indptr, indices, values, x))


def test_a_float64_sum_of_float32_terms_is_not_rounded_to_float32(triton_target):
    indptr, indices, _, x = matrix([3000, 5, 700])
    x = np.float32(1 / x)
    result = multiply(triton_target, indptr, indices, None, x, torch.float64)
    np.testing.assert_allclose(result, expected(indptr, indices, None, np.float64(x)), rtol=1e-13)


def test_a_float64_vector_takes_the_plain_kernel(triton_target):
    indptr, indices, values, x = matrix([5, 300])
    with launches() as variants:
        result = multiply(triton_target, indptr, indices, values, x, torch.float64)
    np.testing.assert_array_equal(result, expected(indptr, indices, values, x))
    assert "_spread" not in {variant["name"] for variant in variants}


def test_infinities_stay_in_their_rows(triton_target):
    indptr, indices, _, x = matrix([3] * 400 + [900, 2], columns=2000)
    x[indices[[0, 700, -1]]] = np.inf, np.nan, -np.inf
    result = multiply(triton_target, indptr, indices, None, np.float32(x), torch.float32)
    np.testing.assert_array_equal(result, expected(indptr, indices, None, x))


def test_torch_finishes_the_hubs(triton_target):
    indptr, indices, _, x = matrix([5, 3000, 5])
    with mock.patch.object(HubSum, "add_to"):
        result = multiply(
            triton_target, indptr, indices, None, np.float32(x), torch.float32, threshold=100
        )
    assert (result == expected(indptr, indices, None, x)).tolist() == [True, False, True]


def test_only_large_graphs_without_locality_are_blocked(device):
    scattered, local = tg.datasets.rmat(16, device=device), tg.datasets.grid(300, device=device)
    assert not blocked_plan.pays(scattered._adjacency.csr.as_tensors())
    with mock.patch.multiple(blocked_plan, ENTRIES=range(1 << 16, 1 << 30), COLUMNS_FROM=0):
        assert blocked_plan.pays(scattered._adjacency.csr.as_tensors())
        assert not blocked_plan.pays(local._adjacency.csr.as_tensors())


def test_prepare_leads_pagerank_and_explain_to_it(triton_target):
    graph = tg.datasets.rmat(6, device=triton_target.device)
    exact = tg.pagerank(graph, tol=1e-12).to_numpy()
    with (
        mock.patch.multiple(blocked_plan, pays=lambda _: True, geometry_for=lambda _: SMALL),
        without_one_launch(),
        launches() as variants,
    ):
        graph.prepare()
        ranks = tg.pagerank(graph, backend="triton")
        plan = str(tg.explain(graph, "pagerank", backend="triton"))
    assert "_reduce_tiles" not in {variant["name"] for variant in variants}
    assert np.abs(ranks.to_numpy() - exact).sum() <= ranks.error_bound <= 1e-6
    assert "shared memory" in " ".join(plan.split())


def test_compiles_and_fits(triton_target):
    indptr, indices, values, x = matrix([3, 300])
    shape = blocked_plan.Geometry()
    with compiled_for_gpus("gpu.blocked_spmv"):
        multiply(triton_target, indptr, indices, None, np.float32(x), torch.float32, shape)
        shape = blocked_plan.geometry_for(2**24)
        multiply(triton_target, indptr, indices, values, np.float32(x), torch.float64, shape)
