"""Imports, compilation, memory over many calls, threads, streams and fork."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import trigraph as tg
from tests.processes import python
from tests.watching import array_bytes, tracing


@pytest.mark.slow
def test_imports_are_lazy_and_a_small_graph_compiles_nothing():
    printed = python("""
        import sys, trigraph as tg
        heavy = lambda: sorted({"torch", "numba", "triton"} & set(sys.modules))
        tg.kernels, tg.datasets
        print(heavy())
        import networkx as nx
        tg.pagerank(nx.les_miserables_graph())
        print(heavy())
    """)
    assert printed.splitlines() == ["[]", "[]"]


@pytest.mark.slow
@pytest.mark.parametrize("edges", ["1 2\n2 3\n", "ann bob\nbob cy\n"])
def test_the_command_does_not_wait_for_pandas(edges, tmp_path):
    (tmp_path / "edges.txt").write_text(edges)
    printed = python(f"""
        import sys
        from trigraph.cli.main import main
        status = main(["pagerank", {str(tmp_path / "edges.txt")!r}])
        print(status, "pandas" in sys.modules)
    """)
    assert printed.endswith("0 False")


@pytest.mark.slow
def test_another_size_and_another_process_compile_nothing(device, tmp_path):
    script = f"""
        import pathlib, trigraph as tg
        def cached():
            files = pathlib.Path({str(tmp_path)!r}).rglob("*")
            return {{(f, f.stat().st_mtime_ns) for f in files if f.suffix in (".nbc", ".cubin")}}
        options = dict(device={device!r}, backend="numba" if {device!r} == "cpu" else "triton")
        before = cached()
        for scale in 8, 15:  # Only the second is large enough to be peeled.
            tg.pagerank(tg.datasets.rmat(scale), **options)
        first = cached()
        for graph in tg.datasets.rmat(16), tg.datasets.grid(17), tg.datasets.rmat(0):
            tg.pagerank(graph, **options)
        print(len(first - before) > 0, len(cached() - first))
    """
    caches = dict.fromkeys(["NUMBA_CACHE_DIR", "TRITON_CACHE_DIR"], str(tmp_path))
    assert [python(script, **caches) for _ in range(2)] == ["True 0", "False 0"]


def answers(graph, **options):
    """The bytes that four kinds of call give."""
    results = (
        tg.pagerank(graph, **options).to_numpy(),
        tg.topk_neighbors(graph, 3, by="degree", direction="in", **options).indices,
        tg.row_normalize(graph, "sym", **options).to_scipy().data,
        tg.degree_stats(graph, **options).quantile([0.1, 0.5, 0.9]),
    )
    return tuple(result.tobytes() for result in results)


def test_calls_from_several_threads_and_streams_share_one_new_graph(device):
    expected = answers(tg.datasets.rmat(15, device=device))
    graph = tg.datasets.rmat(15, device=device)

    def ask(_):
        with torch.cuda.stream(torch.cuda.Stream() if device == "cuda" else None):
            return answers(graph)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(ask, range(8))) == {expected}


@pytest.mark.gpu
def test_a_call_waits_for_its_own_stream_and_is_done_when_it_returns():
    source = tg.datasets.rmat(15, device="cuda")
    jump = torch.linspace(0, 1, source.num_nodes, device="cuda")
    expected = tg.pagerank(source, personalization=jump).to_torch()
    late = torch.zeros_like(jump)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph = tg.datasets.rmat(15, device="cuda")
        torch.cuda._sleep(10**8)
        ranks = tg.pagerank(graph, personalization=late.copy_(jump))
    assert torch.equal(ranks.to_torch(), expected)
    assert answers(graph) == answers(source)


@pytest.mark.slow
def test_a_thousand_calls_leave_memory_flat(target):
    if target.interpreted:
        pytest.skip("the interpreter is too slow")
    graph = tg.datasets.rmat(5, device=target.device)
    inputs = graph, graph.to_scipy()

    def held():
        objects = gc.get_objects()
        return sum(type(each) is torch.Tensor for each in objects), array_bytes()

    def ask(rounds):
        for _ in range(rounds):
            for data in inputs:
                answers(data, **target.kw)

    ask(2)
    gc.collect()
    gc.disable()  # Arrays in a cycle would stay for as long as the collector pleases.
    try:
        objects = len(gc.get_objects())
        with tracing():
            before = held()
            ask(125)
            assert held() == before
    finally:
        gc.enable()
    gc.collect()
    assert len(gc.get_objects()) < objects + 125


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.parametrize("parent_ranks", [True, False], ids=["after use", "before import"])
def test_a_forked_child_neither_hangs_nor_dies(parent_ranks):
    printed = python(f"""
        import multiprocessing, torch
        torch.set_num_threads(2)
        torch.rand(10**6).exp().sum()
        def rank(backend):
            import trigraph as tg
            matrix = tg.datasets.rmat(15, device="cpu").to_scipy()
            return tg.pagerank(matrix, backend=backend, device="cpu").top(1)[0][0]
        if {parent_ranks}:
            rank("numba")
        with multiprocessing.get_context("fork").Pool(2) as pool:
            answers = pool.map_async(rank, ["numba", "torch"]).get(200)
        print(answers == [rank("torch")] * 2)
    """)
    assert printed == "True"
