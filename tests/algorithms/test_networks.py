"""`G @ x` in a neural network: under `torch.compile`, and as a GCN's propagation."""

import gc
import weakref

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck
from torch.testing import assert_close

import trigraph as tg
from tests.algorithms.drawing import tangle
from tests.processes import python


@pytest.fixture
def compiled(device):
    torch.compiler.reset()
    backend = "inductor" if device == "cuda" else "aot_eager"
    return lambda function, whole=True: torch.compile(function, fullgraph=whole, backend=backend)


def inputs(device, directed=False):
    """Each edge once, with loops among them, its weight, and features."""
    G = tangle(directed, device=device)
    ends = G.to_edge_index()[0]
    ends = ends if directed else ends[:, ends[0] <= ends[1]]
    like = {"dtype": torch.float64, "device": device}
    like["generator"] = torch.Generator(device).manual_seed(0)
    weights, x = torch.rand(ends.shape[1], **like) + 0.1, torch.randn(60, 3, **like)
    return ends, weights.requires_grad_(), x.requires_grad_()


def with_gradients(out, *leaves):
    return out, *torch.autograd.grad(out.sin().sum(), leaves)


@pytest.mark.slow
def test_a_product_is_traced_whole_with_its_gradients(device, compiled):
    def layers(G, x):
        return G @ (G @ x).tanh()

    whole = compiled(layers)
    for directed in True, False:
        ends, weights, x = inputs(device, directed)
        for scale in 1, 2:  # A new graph in each step is no reason to compile again.
            with torch.compiler.set_stance("default" if scale == 1 else "fail_on_recompile"):
                got, wanted = (
                    call(
                        tg.Graph.from_edge_index(
                            ends, weights * scale, num_nodes=60, directed=directed
                        ),
                        x,
                    )
                    for call in (whole, layers)
                )
            gc.collect()  # The backward pass outlives the Graph.
            assert_close(with_gradients(got, x, weights), with_gradients(wanted, x, weights))


@pytest.mark.slow
def test_compiled_products_of_every_kind(device, compiled):
    class Layer(torch.nn.Module):
        def __init__(self, G):
            super().__init__()
            self.G = G

        def forward(self, x):
            return self.G @ x

    G = tg.datasets.rmat(8, device=device)
    layer, x = compiled(Layer(G)), torch.rand(3, 256, device=device)
    for factor in x[1], x.T.half(), (9 * x[:1].T).int().cpu():
        assert_close(layer(factor), G @ factor, rtol=0, atol=0)


@pytest.mark.slow
def test_other_calls_run_as_they_are_inside_a_compiled_function(device, compiled):
    G = tg.datasets.rmat(5, device=device)

    def gather(x):
        batch = tg.sample_neighbors(G, [1], [2], seed=0)
        walks = tg.random_walks(G, [1], 3, seed=0)
        groups = tg.connected_components(G).to_torch()
        return x[batch.nodes].sum() + x[walks].sum() + x * tg.bfs(G, 1).to_torch() + groups

    x = torch.rand(32, device=device)
    torch.testing.assert_close(compiled(gather, whole=False)(x), gather(x))


def test_warnings_point_at_the_caller_once_the_compiler_is_loaded():
    torch.compiler.reset()
    with pytest.warns(UserWarning, match="not nodes") as caught:
        tg.pagerank(np.ones((2, 2)), nstart={0: 1, 7: 1})
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.slow
def test_compiling_changes_no_error_and_no_other_operand(device, compiled):
    G, x = tangle(device=device), torch.ones(60, device=device)
    with pytest.raises(TypeError):
        compiled(lambda: x @ G, whole=False)()
    with pytest.raises(ValueError, match="by the shape"):
        compiled(lambda: G @ x[1:], whole=False)()
    for other in {3: 1.0}, np.ones(60):
        assert np.array_equal(compiled(lambda y: G @ y, whole=False)(other), G @ other)


def test_a_graph_is_not_taken_for_a_tensor_or_kept_alive():
    G, (_, _, x) = tangle(), inputs("cpu")
    assert gradcheck(tg.Graph.__matmul__, (G, x), fast_mode=True)
    weights = torch.rand(1, requires_grad=True)
    G, watched = tg.Graph.from_edges([0], [1], weights), weakref.ref(weights)
    del G, weights
    assert watched() is None


@pytest.mark.slow
def test_a_graph_that_was_built_before_torch_was_imported_is_traced():
    printed = python("""
        import trigraph as tg
        G = tg.datasets.grid(2, device="cpu")
        import torch
        print(torch.compile(lambda x: G @ x, fullgraph=True, backend="eager")(torch.ones(4)))
    """)
    assert printed == "tensor([2., 2., 2., 2.])"


def both_ways(ends, weights):
    apart = ends[0] != ends[1]
    return torch.cat([ends, ends[:, apart].flip(0)], 1), torch.cat([weights, weights[apart]])


def by_formula(ends, weights, x):
    A = x.new_zeros(60, 60).index_put((*ends,), weights)
    A = A + A.triu(1).T + torch.diag(A.diag() == 0)
    return A / A.sum(1, keepdim=True).sqrt() / A.sum(0).sqrt() @ x


def by_pyg(ends, weights, x):
    nn = pytest.importorskip("torch_geometric.nn", reason="PyG is not installed")
    layer = nn.GCNConv(3, 3, bias=False).to(x)
    torch.nn.init.eye_(layer.lin.weight)
    return layer(x, *both_ways(ends, weights))


@pytest.mark.parametrize("oracle", [by_formula, by_pyg])
@pytest.mark.parametrize("listed", ["once", "both ways"])
def test_gcn_propagation(device, oracle, listed):
    ends, weights, x = inputs(device)
    given = both_ways(ends, weights) if listed == "both ways" else (ends, weights)
    G = tg.Graph.from_edge_index(*given, num_nodes=60, directed=False)
    got, wanted = tg.row_normalize(G.with_self_loops(), "sym") @ x, oracle(ends, weights, x)
    assert_close(with_gradients(got, x, weights), with_gradients(wanted, x, weights))
