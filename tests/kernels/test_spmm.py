import math

import numpy as np
import pytest
import torch

import trigraph as tg
from tests.internals import gpu_geometry, spoiled_hubs
from tests.kernels.test_spmv import LENGTHS, expected, matrix
from tests.kernels.variants import compiled_for_gpus
from trigraph.kernels import spmm, spmv


def problem(lengths, k):
    *arrays, x = matrix(lengths)
    return *arrays, np.random.default_rng(k).integers(1, 10, (len(x), k)) * 1.0


def run(target, indptr, indices, values, x, dtype=torch.float64, **options):
    floats = (target.tensor(part, dtype) for part in (values, x))
    result = spmm(
        *map(target.tensor, (indptr, indices)), *floats, backend=target.backend, **options
    )
    assert (result.dtype, result.device.type) == (dtype, target.device)
    return result.cpu().numpy()


@pytest.mark.parametrize("shape", LENGTHS)
@pytest.mark.parametrize(("dtype", "weighted"), [(torch.float32, False), (torch.float64, True)])
def test_any_rows(target, shape, dtype, weighted):
    indptr, indices, values, x = problem(LENGTHS[shape], 32 if weighted else 3)
    arrays = indptr, indices, values if weighted else None, x
    np.testing.assert_array_equal(run(target, *arrays, dtype), expected(*arrays))


@pytest.mark.parametrize("k", [0, 1, 2, 12, 33, 100])
def test_any_width(target, k):
    arrays = problem([5, 0, 1, 2, 3, 4, 64, 65, 300, 7, 1, 1], k)
    with gpu_geometry():
        np.testing.assert_array_equal(run(target, *arrays, hub_threshold=64), expected(*arrays))


def test_torch_finishes_the_hubs(triton_target):
    indptr, indices, _, x = problem(LENGTHS["around the hub threshold"], 3)
    with spoiled_hubs("products"):
        unfinished = run(triton_target, indptr, indices, None, x)
    wrong = unfinished != expected(indptr, indices, None, x)
    assert np.flatnonzero(wrong.any(1)).tolist() == [4]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from the interpreter's NumPy
def test_infinity_stays_in_its_row_and_column(target):
    arrays = problem([1, 2, 3, 5, 90], 3)
    arrays[3][arrays[1][[0, 2, 5, 20]], 1] = math.inf
    np.testing.assert_array_equal(run(target, *arrays), expected(*arrays))


def test_strided_blocks_and_bad_ones(target):
    indptr, indices, values, x = map(target.tensor, problem([3, 9], 8))
    result = spmm(indptr, indices, values, x.T.contiguous().T[:, ::2], backend=target.backend)
    assert torch.equal(result, spmm(indptr, indices, values, x, backend="torch")[:, ::2])
    with pytest.raises(ValueError, match="x must be 2-dimensional"):
        spmm(indptr, indices, values, x[0], backend=target.backend)
    with pytest.raises(ValueError, match="out of range"):
        spmm(indptr, indices, values, x[:2], backend=target.backend)


@pytest.mark.parametrize("product", [spmv, spmm])
def test_gradients(target, product):
    indptr, indices, values, x = map(target.tensor, matrix([2, 0, 3], columns=4))
    x = x if product is spmv else torch.stack([x, x.flip(0)], 1)
    inputs = values.requires_grad_(), x.requires_grad_()

    def call(*tracked):
        return product(indptr, indices, *tracked, backend=target.backend)

    assert torch.autograd.gradcheck(call, inputs, fast_mode=target.interpreted)
    if not target.interpreted:
        # Only the second derivative in the values adds with atomics on a GPU.
        assert torch.autograd.gradgradcheck(call, inputs, nondet_tol=1e-12)


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("shape", [(4,), (4, 1), (4, 3)])
def test_a_graph_times_x_is_differentiable(device, directed, shape):
    def call(x, weights):
        return tg.Graph.from_edges([0, 0, 1, 3], [1, 2, 1, 0], weights, directed=directed) @ x

    options = {"dtype": torch.float64, "device": device, "requires_grad": True}
    inputs = torch.rand(shape, **options), torch.tensor([1, 2, 3, 4], **options)
    assert torch.autograd.gradcheck(call, inputs)


def test_compiles_and_fits(triton_target):
    indptr, indices, values, x = problem([3, 9], 32)
    with compiled_for_gpus("gpu.spmm"):
        run(triton_target, indptr, indices, None, x, torch.float32)
        run(triton_target, indptr, indices, values, x[:, :3])
