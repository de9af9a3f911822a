"""The numba kernels for paths and structure, cut into many slices and shared among threads."""

import threading
import time

import numpy as np
import pytest

import trigraph as tg
from trigraph.kernels import threads
from trigraph.kernels.cpu import bfs, slices
from trigraph.kernels.generic import frontier

JOBS = {
    "bfs": lambda G, **kw: tg.bfs(G, [3, 500], **kw),
    "bfs against the edges": lambda G, **kw: tg.bfs(G, [3, 500], direction="in", **kw),
    "bfs to a depth": lambda G, **kw: tg.bfs(G, [3, 500], direction="both", max_depth=2, **kw),
    "shortest_paths": lambda G, **kw: tg.shortest_paths(G, [3, 500], direction="both", **kw),
    "components": tg.connected_components,
    "cores": tg.core_number,
    "triangles": tg.triangles,
    "clustering": lambda G, **kw: tg.clustering(G, directed=True, **kw),
}


def matrices():
    """Skewed, even, in many components, and deep."""
    rng = np.random.default_rng(0)
    graphs = [tg.datasets.rmat(10, device="cpu"), tg.datasets.grid(40, 0.6, device="cpu")]
    graphs += [tg.Graph.from_edge_index(rng.integers(0, 900, (2, m))) for m in (700, 14_000)]
    for graph in graphs:
        matrix = graph.to_scipy()
        matrix.data = rng.random(matrix.nnz)
        yield matrix


@pytest.mark.parametrize("job", JOBS)
def test_slices_and_threads_change_nothing(job, monkeypatch):
    def results(backend):
        graphs = [
            tg.Graph(matrix, directed=directed, duplicates="min", device="cpu")
            for matrix in matrices()
            for directed in (True, False)
        ]
        return [JOBS[job](G, backend=backend).to_numpy().tolist() for G in graphs]

    expected = results("scipy")
    monkeypatch.setattr(slices, "SLICE", 500)
    monkeypatch.setattr(bfs, "WIDE", 0)
    monkeypatch.setattr(threads, "GRAIN", 100)
    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    monkeypatch.setitem(frontier.LISTED, True, 3000)
    assert results("numba") == expected
    assert results("torch") == expected


def test_ctrl_c_stops_every_thread_after_its_slice():
    caller, begun = threading.current_thread(), []

    def task(first, end):
        begun.append(first)
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        slices.over_rows(task, np.arange(501) * slices.SLICE, 2)
    assert len(begun) < 250
