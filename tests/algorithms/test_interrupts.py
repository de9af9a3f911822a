"""Python answers Ctrl-C only between calls of a kernel, so a long job must be many short calls."""

import signal
import time
from itertools import pairwise

import pytest
import torch

import trigraph as tg
from tests.internals import resized

JOBS = {
    "bfs": lambda G: tg.bfs(G, 0),
    "shortest_paths": lambda G: tg.shortest_paths(G, 0),
    "core_number": tg.core_number,
    "triangles": tg.triangles,
    "leiden": tg.leiden,
    "betweenness": lambda G: tg.betweenness_centrality(G, 8, seed=0),
    "node2vec": lambda G: tg.random_walks(G, [0] * 256, 2000, p=1e-3, q=1e3),
}


@pytest.fixture(scope="module")
def grid():
    matrix = tg.datasets.grid(1200, device="cpu").to_scipy()
    return tg.Graph(2 * matrix, directed=False, device="cpu")


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="this platform has no interval timers")
@pytest.mark.parametrize("job", JOBS)
def test_signals_are_answered_throughout_a_call(job, grid):
    """Times are the thread's own, so a busy machine does not stretch them."""
    JOBS[job](tg.Graph(grid).subgraph(range(300_000)))  # This loads the kernels.
    threads, times = torch.get_num_threads(), []
    before = signal.signal(signal.SIGALRM, lambda *_: times.append(time.thread_time()))
    torch.set_num_threads(1)
    try:
        with resized("slice of a long job", 1 << 16):
            signal.setitimer(signal.ITIMER_REAL, 5e-4, 5e-4)
            times.append(time.thread_time())
            JOBS[job](grid)
            times.append(time.thread_time())
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
        torch.set_num_threads(threads)
    assert max(later - earlier for earlier, later in pairwise(times)) < (times[-1] - times[0]) / 2
