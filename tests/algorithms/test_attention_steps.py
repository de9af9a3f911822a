import networkx as nx
import pytest
import torch

import trigraph as tg
from tests.kernels.attention_reference import random_mask, targets_with_attention
from tests.kernels.variants import launches

target = targets_with_attention()


def test_a_sparse_graph_goes_by_rows_with_its_hubs_in_tiles(target):
    plan = tg.explain(nx.star_graph(999), "attention", hub_threshold=100, **target.kw)
    assert (plan.tile_rows, plan.hub_rows, plan.hub_edges) == (999, 1, 999)
    assert all(fact in str(plan) for fact in ("1.57%", "31 blocks", "10 tiles"))


def test_a_dense_graph_goes_by_blocks_and_has_no_hubs(target):
    plan = tg.explain(torch.ones(70, 70), "attention", hub_threshold=5, **target.kw)
    assert (plan.tile_rows, plan.hub_rows) == (70, 0)
    assert all(fact in str(plan) for fact in ("1 full", "3 with"))


@pytest.mark.parametrize(
    ("density", "dim", "dtype", "path"),
    [
        (0.02, 16, torch.bfloat16, "row"),
        (0.1, 16, torch.bfloat16, "block"),
        (0.1, 16, torch.float32, "row"),
        (0.2, 16, torch.float32, "block"),
        (0.2, 130, torch.float32, "row"),
    ],
)
def test_it_names_the_kernel_that_runs(triton_target, density, dim, dtype, path):
    G, x = tg.Graph(random_mask(64, 64, density).numpy()), torch.ones(64, dim, dtype=dtype)
    with launches() as variants:
        tg.attention(G, x, x, x, **triton_target.kw)
    (variant,) = variants
    assert path in variant["module"].rpartition(".")[2]
    plan = tg.explain(G, "attention", dim=dim, dtype=dtype, hub_threshold=0, **triton_target.kw)
    assert (plan.hub_rows == 0) == (path == "block")  # Blocks have no hubs.


def test_refuses_a_type_that_attention_does_not_take():
    with pytest.raises(TypeError, match="dtype must be a floating-point type"):
        tg.explain(nx.path_graph(3), "attention", dtype="bfloat16")
