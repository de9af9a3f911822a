"""The thread pool and the compiler's wrapper, under the numba kernels."""

import threading

import numba
import pytest
import torch

import trigraph as tg
from trigraph.kernels import threads
from trigraph.kernels.cpu.jit import jit


@pytest.fixture
def thread_count():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize("count", [1, 3])
def test_numba_follows_the_thread_count(thread_count, count, monkeypatch):
    graph, seen, real = tg.datasets.rmat(16, device="cpu"), [], threads.run_parts

    def watch(task, parts, limit):
        ids = set()
        real(lambda part: (ids.add(threading.get_ident()), task(part)), parts, limit)
        seen.append(len(ids))

    monkeypatch.setattr(threads, "run_parts", watch)
    thread_count(count)
    tg.pagerank(graph, tol=1e-12)
    assert min(count, 2) <= max(seen, default=1) <= count
    assert torch.get_num_threads() == count


def test_an_error_in_a_worker_thread_is_raised():
    with pytest.raises(ZeroDivisionError):
        threads.run_parts(lambda part: 1 / (part - 5), 8, 4)


def test_an_unwritable_cache_is_no_error(monkeypatch):
    real = numba.njit

    def without_a_cache_folder(function, cache=False, **options):
        if cache:
            raise RuntimeError("cannot cache function")
        return real(function, **options)

    monkeypatch.setattr(numba, "njit", without_a_cache_folder)
    assert jit(lambda a: a + 1)(1) == 2
