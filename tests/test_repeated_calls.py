"""On a GPU, a call that has been seen before skips its checks. What differs must not."""

import pytest
import torch

import trigraph as tg

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def test_products_with_vectors_that_differ_from_the_last(device):
    graph = tg.datasets.rmat(8, device=device)
    dense, n = graph.to_torch().to_dense().double(), graph.num_nodes
    wide = torch.rand(2 * n, device=device)
    x = wide[:n]
    for other in wide[n:], wide[1 : n + 1], wide[::2], x.double(), x._neg_view(), x.cpu():
        graph @ x
        result = graph @ other
        assert (result.dtype, result.device) == (other.dtype, other.device)
        torch.testing.assert_close(result, (dense @ other.to(dense)).to(other))
    graph @ x
    with pytest.raises(ValueError, match="shape"):
        graph @ wide
    (graph @ (live := x.clone().requires_grad_())).sum().backward()
    torch.testing.assert_close(live.grad, dense.sum(0).float())


@pytest.mark.parametrize(("name", "peer"), [("row_sum", torch.sum), ("cumsum", torch.cumsum)])
def test_dense_rows_of_one_shape_in_other_layouts(device, name, peer):
    wide = torch.rand(64, 129, dtype=torch.float64, device=device)
    a = wide[:, :64].contiguous()
    for other in a, a + 1, a.T, wide[:, 1:65], wide[:, :128:2], a._neg_view(), a.float():
        torch.testing.assert_close(getattr(tg.kernels, name)(other), peer(other, 1))
