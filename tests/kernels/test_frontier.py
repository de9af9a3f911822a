"""Triton's searches, components, cores and triangles: long rows, resumed launches, vast graphs."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import trigraph as tg
from tests import internals
from tests.kernels.variants import compiled_for_gpus, launches

JOBS = {
    "bfs": lambda G, **kw: tg.bfs(G, 0, **kw),
    "bfs against the edges": lambda G, **kw: tg.bfs(G, 0, direction="in", **kw),
    "shortest_paths": lambda G, **kw: tg.shortest_paths(G, 0, **kw),
    "components": tg.connected_components,
    "cores": tg.core_number,
    "triangles": tg.triangles,
    "directed clustering": lambda G, **kw: tg.clustering(G, directed=True, **kw),
}


def hubs_and_tails(n, directed, seed=0):
    """Two like parts, each with rows of every length from 0 to n / 3, and a path."""
    rng = np.random.default_rng(seed)
    src, dst = (rng.random((2, 6 * n)) ** [[5], [2]] * (n - 9)).astype(int)
    src, dst = np.r_[src, n - 10 : n - 2], np.r_[dst, n - 9 : n - 1]
    part = sp.csr_array((rng.random(len(src)) ** 4, (src, dst)), (n, n))
    return tg.Graph(sp.block_diag([part if directed else part + part.T] * 2), directed=directed)


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("directed", [False, True])
def test_rows_of_every_length(triton_target, job, directed):
    G = hubs_and_tails(150 if triton_target.interpreted else 30_000, directed)
    expected = JOBS[job](G, backend="scipy", device="cpu").to_numpy()
    for _ in range(1 if triton_target.interpreted else 20):  # A race would not show every time.
        assert np.array_equal(JOBS[job](G, **triton_target.kw).to_numpy(), expected)


@pytest.mark.parametrize("job", ["bfs", "shortest_paths", "cores"])
def test_a_long_search_takes_several_launches(triton_target, job, monkeypatch):
    from trigraph.kernels.gpu import frontier

    G, seen, launch = hubs_and_tails(24, False), [], frontier.launch_together
    monkeypatch.setattr(frontier, "launch_together", lambda *a, **k: seen.append(launch(*a, **k)))
    whole = JOBS[job](G, **triton_target.kw)
    assert len(seen) == 1
    with internals.resized("work in one launch", 1):
        assert JOBS[job](G, **triton_target.kw) == whole == JOBS[job](G, backend="scipy")
    assert len(seen) > 5


def test_the_kernels_compile(triton_target):
    G = tg.Graph.from_edges([0, 0, 1], [1, 2, 2], [1.0, 2.0, 3.0])
    modules = ["gpu.bfs", "gpu.shortest_paths", "gpu.components", "gpu.cores", "gpu.triangles"]
    with compiled_for_gpus(*modules):
        for job in JOBS.values():
            job(G, **triton_target.kw)


@pytest.mark.gpu
def test_a_path_and_a_star_of_a_million_nodes():
    n = 10**6
    order = torch.randperm(n, generator=torch.Generator().manual_seed(0)).cuda()
    ones = torch.full((n - 1,), 2.0, device="cuda")
    for src, hops in (order[:-1], torch.arange(n)), (order[:1].expand(n - 1), torch.arange(n) > 0):
        G = tg.Graph.from_edges(src, order[1:], ones, directed=False)
        with launches() as variants:
            assert torch.equal(tg.bfs(G, int(order[0])).to_torch()[order].cpu(), hops.long())
        assert len(variants) == 1
        distances = tg.shortest_paths(G, int(order[0])).to_torch()
        assert torch.equal(distances[order].cpu(), 2 * hops.double())
        assert tg.connected_components(G).sizes.tolist() == [n]
        assert (tg.core_number(G).to_torch() == 1).all()
        assert not tg.triangles(G).to_torch().any()


@pytest.mark.gpu(gigabytes=30)
def test_offsets_past_two_to_the_31():
    """Blocks of 1,024 nodes, each joined to all of the next block but for one gap."""
    block, blocks, gap = 1024, 2060, 2055
    n, ids = block * blocks, torch.arange(blocks, device="cuda")
    targets = torch.where((ids == gap) | (ids == blocks - 1), ids, ids + 1).int() * block
    columns = targets[:, None, None] + torch.arange(block, dtype=torch.int32, device="cuda")
    indptr = torch.arange(n + 1, device="cuda") * block
    G = internals.graph_over(indptr, columns.expand(-1, block, -1).reshape(-1))
    assert G.num_edges > 2**31
    hops = tg.bfs(G, 0).to_torch().reshape(blocks, block)
    assert torch.equal(hops[:, 1], torch.where((ids > 0) & (ids <= gap), ids, -1))
    sizes = tg.connected_components(G).sizes.tolist()
    assert sizes == [(gap + 1) * block, (blocks - gap - 1) * block]
