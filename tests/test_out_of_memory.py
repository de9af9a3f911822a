"""A full GPU: its logic with an allocation that fails as torch's does, and the real thing."""

import gc
import os
import pickle
import re
import threading
import warnings
import weakref
from collections import defaultdict
from contextlib import contextmanager
from unittest import mock

import networkx as nx
import numpy as np
import pytest
import torch

import trigraph as tg
from tests.conftest import HAS_GPU
from tests.entry_points import entry_point
from tests.internals import pretended_gpu
from tests.processes import python
from tests.watching import ALLOCATORS, DRIVER_FULL, FULL_GPU, before_each, out_of_memory

CLUB = nx.karate_club_graph()
MATRIX = nx.to_scipy_sparse_array(CLUB)


@contextmanager
def falls_back():
    with pytest.warns(UserWarning, match=r"needs .* bytes.* Running on the CPU") as caught:
        yield
    assert [each.filename for each in caught if "on the CPU" in str(each.message)] == [__file__]


def plain(result):
    if isinstance(result, tg.Graph):
        return list(result.nodes), result.to_scipy().toarray().tolist()
    return result.to_dict() if hasattr(result, "to_dict") else repr(result)


CALLS = {
    "Graph": lambda: tg.Graph(MATRIX),
    "from_edges": lambda: tg.Graph.from_edges(
        iter([1, 2]), (i for i in (2, 3)), weights=map(float, "45"), nodes=iter([9])
    ),
    "rmat": lambda: tg.datasets.rmat(4),
    "grid": lambda: tg.datasets.grid(3),
    "datasets.load": lambda: tg.datasets.load("les-miserables"),
    "pagerank": lambda: tg.pagerank(MATRIX, backend="torch"),
    "personalized_pagerank": lambda: tg.personalized_pagerank(MATRIX, [0])[0],
    "degree": lambda: tg.degree(MATRIX),
    "degree_stats": lambda: tg.degree_stats(MATRIX),
    "row_normalize": lambda: tg.row_normalize(MATRIX),
    "topk_neighbors": lambda: tg.topk_neighbors(MATRIX, 2),
    "hits": lambda: tg.hits(MATRIX)[0],
    "katz_centrality": lambda: tg.katz_centrality(MATRIX),
    "eigenvector_centrality": lambda: tg.eigenvector_centrality(MATRIX),
    "explain": lambda: tg.explain(MATRIX),
    "lift": lambda: tg.datasets.lift(MATRIX, 2),
}


@pytest.mark.parametrize("name", CALLS)
def test_with_the_device_left_open_every_call_warns_and_uses_the_cpu(name):
    expected = plain(CALLS[name]())
    with out_of_memory(), falls_back():
        result = CALLS[name]()
    assert plain(result) == expected


ITERATING = {
    "from_edges": lambda it: [
        tg.Graph.from_edges(it([1, 2]), it([2, 3]), weights=it([4.0, 5.0]), nodes=it([9]))
    ],
    "pagerank": lambda it: [tg.pagerank(MATRIX, 0.85, it(range(34)), dangling=it(range(34)))],
    "personalized": lambda it: tg.personalized_pagerank(MATRIX, it([it([0, 1]), it([1, 2])])),
}


@pytest.mark.parametrize("name", ITERATING)
def test_iterators_serve_the_second_attempt(name):
    unspent = []

    def iterator(items):
        def spend():
            yield from items
            unspent.pop()

        unspent.append(items)
        return spend()

    expected = ITERATING[name](list)
    with out_of_memory(when=lambda: not unspent), falls_back():
        results = ITERATING[name](iterator)
    assert list(map(plain, results)) == list(map(plain, expected))


@contextmanager
def piped(path, data):
    if not hasattr(os, "mkfifo"):
        pytest.skip("there are no named pipes")
    os.mkfifo(path)
    writer = threading.Thread(target=path.write_bytes, args=[data], daemon=True)
    writer.start()
    yield path
    writer.join()


def test_a_saved_graph_that_does_not_fit_stays_on_the_cpu(tmp_path):
    expected = tg.datasets.grid(520, device="cpu")  # It is large enough to go to a GPU.
    expected.save(saved := tmp_path / "saved")
    with piped(tmp_path / "pipe", saved.read_bytes()) as pipe:
        for path in saved, pipe:
            with (
                pretended_gpu(),
                mock.patch.object(torch.Tensor, "to", side_effect=RuntimeError(DRIVER_FULL)),
                falls_back(),
            ):
                result = tg.load(path)
            assert (result.to_scipy() != expected.to_scipy()).nnz == 0


def test_files_fall_back_and_no_pipe_is_opened_twice(tmp_path, capsys):
    expected, text = tg.Graph.from_edges([1, 2], [2, 3]), b"1 2\n2 3\n"
    (edges := tmp_path / "edges").write_bytes(text)
    assert plain(tg.read(edges)) == plain(expected)
    with out_of_memory(), falls_back():
        result = tg.read(edges)
    assert plain(result) == plain(expected)
    with piped(tmp_path / "a", text) as pipe, out_of_memory(), falls_back():
        result = tg.read(pipe)
    assert plain(result) == plain(expected)
    main = entry_point("console_scripts")
    with out_of_memory():
        assert main(["pagerank", str(edges)]) == 0
    assert "Running on the CPU" in capsys.readouterr().err


def test_a_graph_remembers_whether_its_device_was_asked_for():
    left, asked = tg.Graph(MATRIX), tg.Graph(MATRIX, device="cpu")
    moved = tg.Graph(MATRIX).to("cpu")

    def family(graph):
        twin = pickle.loads(pickle.dumps(graph))
        pruned = pickle.loads(pickle.dumps(tg.topk_neighbors(graph, 2))).to_graph()
        return graph, graph.T, tg.Graph(graph), tg.row_normalize(graph), twin, pruned

    for graph in family(left):
        with out_of_memory(), falls_back():
            ranks = tg.pagerank(graph)
        assert ranks == tg.pagerank(graph)
    for graph in *family(asked), moved:
        with out_of_memory(), pytest.raises(MemoryError):
            tg.pagerank(graph)
        assert tg.pagerank(graph).error_bound <= 1e-6


def test_methods_fall_back_too():
    x, graph = np.arange(34.0), tg.Graph(MATRIX)
    with out_of_memory(), falls_back():
        product = graph @ x
    np.testing.assert_array_equal(product, MATRIX @ x)
    graph = tg.Graph(MATRIX)
    with out_of_memory(RuntimeError(DRIVER_FULL)), falls_back():
        turned = graph.T
    assert plain(turned) == plain(tg.Graph(MATRIX.T))


@pytest.mark.parametrize(
    "options",
    [{"device": "cpu"}, {"backend": "triton"}, {"nstart": torch.ones(34, device="meta")}],
    ids=["device", "backend", "tensor"],
)
def test_with_the_device_asked_for_the_error_gives_the_bytes_and_the_ways_out(options, monkeypatch):
    if not HAS_GPU:  # The call fails before it launches anything.
        monkeypatch.setenv("TRITON_INTERPRET", "1")
    gpu = mock.patch.multiple(
        torch.cuda,
        is_initialized=lambda: True,
        mem_get_info=lambda _: (1234567, 2**36),
        memory_allocated=lambda _: 2**30,
        memory_stats_as_nested_dict=lambda _: defaultdict(lambda: {"all": {"current": 2**30}}),
        get_per_process_memory_fraction=lambda _: 1.0,
    )
    with gpu, out_of_memory(), pytest.raises(torch.OutOfMemoryError) as caught:
        tg.pagerank(CLUB, **options)
    needed = 2**29 + 2**21
    caught.match(f"at least {needed:,} bytes, and 1,234,567 bytes are free. Pass device='cpu'")
    assert isinstance(caught.value, MemoryError)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    "text", ["CUDA error: out of memory\nSearch for", "Triton Error [CUDA]: out of memory"]
)
def test_allocations_outside_torch_count(text):
    with out_of_memory(RuntimeError(text)), falls_back():
        tg.pagerank(MATRIX)


def test_other_errors_pass_untouched():
    error = RuntimeError("CUDA error: an illegal memory access was encountered")
    with out_of_memory(error), pytest.raises(RuntimeError) as caught:
        tg.pagerank(MATRIX)
    assert caught.value is error


def test_kernels_explain_it_too():
    segment_cumsum = tg.kernels.segment_cumsum
    with out_of_memory(), pytest.raises(MemoryError, match="needs at least"):
        segment_cumsum(torch.tensor([0, 1]), torch.ones(1))


BACKWARD = {
    "product": lambda x: tg.Graph(MATRIX) @ x,
    "dropout": lambda x: tg.kernels.dropout(x, 0.5, 0),
    "attention": lambda x: tg.attention(MATRIX, x, x, x),
    "pagerank": lambda x: tg.pagerank(MATRIX, 0.85, x[:, 0]).to_torch(),
}


@pytest.mark.parametrize("name", BACKWARD)
def test_backward_passes_explain_it_too(name):
    loss = BACKWARD[name](torch.ones(34, 2, requires_grad=True)).square().sum()
    with out_of_memory(RuntimeError(DRIVER_FULL)), pytest.raises(MemoryError, match="device='cpu'"):
        loss.backward()


def test_the_failed_attempt_is_freed_before_the_retry_and_the_error():
    taken, alive = [], []

    def fail(_):
        large = torch.ones(1)  # It lives as long as the failed call's frames do.
        taken.append(weakref.ref(large))
        raise torch.OutOfMemoryError(FULL_GPU)

    with before_each(ALLOCATORS, fail), warnings.catch_warnings(action="always"):
        # The warning comes just before the retry.
        warnings.showwarning = lambda *_: alive.append(taken[0]() is not None)
        tg.pagerank(MATRIX)
    assert alive == [False]

    with before_each(ALLOCATORS, fail), pytest.raises(MemoryError) as caught:
        tg.pagerank(MATRIX, device="cpu")
    assert taken[1]() is None
    caught.match("needs at least")


def fill_the_gpu():
    matrix = tg.datasets.rmat(18, device="cuda").to_scipy()
    expected = tg.pagerank(matrix, device="cpu").to_numpy()
    left, asked = tg.Graph(matrix), tg.Graph(matrix, device="cuda")
    assert left.device == asked.device

    gc.collect()
    torch.cuda.empty_cache()
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**22) / total)
    ballast = []  # It fills the gaps in what is reserved.
    with pytest.raises(torch.OutOfMemoryError):
        ballast.extend(torch.empty(2**21, dtype=torch.uint8, device="cuda") for _ in range(10**4))

    for data in matrix, left:
        with falls_back():
            ranks = tg.pagerank(data)
        assert ranks.to_torch().is_cpu
        assert abs(ranks.to_numpy() - expected).sum() <= 2e-6
    with falls_back():
        assert tg.Graph(matrix).device.type == "cpu"
    for data, device in (matrix, "cuda"), (left, "cuda"), (asked, None):
        with pytest.raises(MemoryError, match="device='cpu'") as caught:
            tg.pagerank(data, device=device)
        figures = re.search(r"at least ([\d,]+) bytes, and ([\d,]+) bytes", str(caught.value))
        needed, free = (int(figure.replace(",", "")) for figure in figures.groups())
        assert 0 < needed < 2**30
        assert free < 2**25

    torch.cuda.set_per_process_memory_fraction(1.0)
    for graph in left, asked:
        ranks = tg.pagerank(graph)
        assert ranks.to_torch().is_cuda
        assert abs(ranks.to_numpy() - expected).sum() <= 2e-6
    print(caught.value)


@pytest.mark.slow
@pytest.mark.gpu
def test_a_gpu_that_is_really_full():
    assert "ran out of memory" in python(f"from {__name__} import fill_the_gpu; fill_the_gpu()")
