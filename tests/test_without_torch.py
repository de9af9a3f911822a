"""Without a GPU, no call on host data imports torch or Triton."""

import os

import pytest

from benchmarks.entry_points import backend_path
from tests.processes import python

SCRIPT = """
    import io, pickle, sys
    from contextlib import redirect_stdout
    import networkx as nx, numpy as np, pandas as pd
    import trigraph as tg
    from trigraph.cli.main import main

    small, large = nx.karate_club_graph(), tg.datasets.rmat(17)
    assert large.num_edges > 2**20  # It would go to a GPU.
    table = nx.to_pandas_edgelist(small)
    table.to_csv("g.csv", index=False), table.to_parquet("g.parquet")
    nx.write_graphml(small, "g.xml")
    tg.Graph(small).save("g.tg")
    graphs = [
        small, nx.to_numpy_array(small), nx.to_scipy_sparse_array(small, format="csc"),
        nx.MultiDiGraph([(0, 1), (0, 1), (1, 2), (2, 0)]), tg.datasets.load("les-miserables"),
        tg.Graph.from_edges(table.source, table.target, table.weight).prepare(), tg.load("g.tg"),
        *map(tg.read, ["g.csv", "g.parquet", "g.xml"]), tg.datasets.grid(5),
        tg.Graph.from_table(table, bipartite=True), tg.Graph.from_bipartite(np.ones((2, 3))),
        tg.Graph.from_edge_index([[0, 1], [1, 0]]), tg.Graph(np.ones((2, 2)), nodes=["a", "b"]),
        tg.datasets.lift(small, 2), tg.Graph.from_edges(*[pd.Categorical(["a", "b"])] * 2),
    ]
    for G in [*graphs, large.to_scipy()]:
        built = pickle.loads(pickle.dumps(tg.Graph(G, device="cpu")))
        seed = built.nodes[0]
        results = [
            built.T, built @ np.ones(built.num_nodes), built.to_scipy(), tg.explain(G),
            tg.pagerank(G, personalization={seed: 1}).to_pandas(), tg.degree(G), tg.degree_stats(G),
            tg.row_normalize(G), tg.topk_neighbors(G, 2, mass=0.5).to_graph(),
            built.subgraph([seed]).with_self_loops().to_pandas(), built.neighbors(seed, "both"),
            tg.local_pagerank(G, [seed], among=built.nodes).to_graph(), tg.rank_inflow(G, seed),
            tg.bfs(G, seed, direction="both").path(seed), tg.shortest_paths(G, seed).to_pandas(),
            tg.connected_components(G), tg.largest_component(G, "strong"), tg.core_number(G),
            tg.clustering(G, directed=True),
        ]
        if built.num_nodes < 100:
            results += [
                tg.personalized_pagerank(G, [seed, seed], top=2).to_pandas(), tg.hits(G),
                tg.katz_centrality(G, 0.01), tg.eigenvector_centrality(G), built.to_networkx(),
                built @ tg.degree(G).to_pandas()[::-1], tg.hits(G, nstart=tg.degree(G)),
            ]
        repr(results)
    nx.pagerank(small, backend="trigraph")
    for command in "pagerank", "degrees", "topk", "normalize", "info":
        with redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            assert main([command, "g.csv"]) == 0
    print(sorted({"torch", "triton"} & set(sys.modules)))
"""


@pytest.mark.slow
def test_no_call_on_host_data_imports_torch(tmp_path):
    hidden = {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": backend_path(tmp_path)}
    assert python(SCRIPT, cwd=tmp_path, **hidden) == "[]"


@pytest.mark.slow
def test_a_graph_that_was_built_before_torch_was_imported_compiles():
    printed = python("""
        import trigraph as tg
        G = tg.datasets.grid(4, device="cpu")
        import torch
        x = torch.rand(16, 8)
        compiled = torch.compile(tg.attention, fullgraph=True, backend="aot_eager")(G, x, x, x)
        print(torch.equal(compiled, tg.attention(G, x, x, x)), G.device)
    """)
    assert printed == "True cpu"


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="there is no affinity to set")
def test_threads_follow_the_affinity_and_change_no_bit():
    script = """
        import os, threading, zlib
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{}])
        import trigraph as tg
        ranks = tg.pagerank(tg.datasets.rmat(16, device="cpu"))
        print(threading.active_count(), zlib.crc32(ranks.to_numpy().tobytes()))
    """
    (one, bits), (two, again) = (
        python(script.format(n), OMP_NUM_THREADS="").split() for n in (1, 2)
    )
    assert (int(one), int(two), bits) == (1, min(len(os.sched_getaffinity(0)), 2), again)
