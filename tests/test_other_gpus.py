"""A GPU that torch can see, but that cannot do the job."""

import os

import numpy as np
import pytest
import torch

import trigraph as tg
from tests.internals import pretended_gpu, resized
from tests.processes import python

MATRIX = tg.datasets.rmat(7, device="cpu").to_scipy()
NO_KERNEL = RuntimeError("CUDA error: no kernel image is available for execution on the device")

UNUSABLE = [
    ({"capability": (6, 1)}, "compute capability 8.0"),
    ({"failure": NO_KERNEL}, "no kernel image.*install a build of torch"),
]


@pytest.mark.parametrize(("gpu", "cause"), UNUSABLE)
def test_one_that_nobody_asked_for_warns_once_and_the_cpu_answers(gpu, cause):
    with (
        pretended_gpu(**gpu),
        resized("least entries for a GPU", 1),
        pytest.warns(UserWarning, match=f"Running on the CPU.*{cause}") as caught,
    ):
        ranks, graph = tg.pagerank(MATRIX), tg.Graph(MATRIX)
    assert len(caught) == 1
    assert graph.device == torch.device("cpu")
    assert ranks.to_dict() == tg.pagerank(MATRIX, device="cpu").to_dict()


def test_one_that_was_asked_for_is_an_error_with_the_remedy():
    gpu, cause = UNUSABLE[1]
    with pretended_gpu(**gpu), pytest.raises(RuntimeError, match=cause):
        tg.pagerank(MATRIX, device="cuda")


@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.parametrize("lacks", ["compiler", "cache"])
def test_a_machine_on_which_triton_cannot_build(lacks, tmp_path):
    script = """
        import warnings, trigraph as tg
        matrix = tg.datasets.rmat(17, device="cpu").to_scipy()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            print(*(tg.pagerank(matrix).backend for _ in range(2)))
        print(*(each.message for each in caught if "CPU" in str(each.message)), sep="\\n")
        try:
            tg.pagerank(matrix, device="cuda")
        except RuntimeError as error:
            print(error)
    """
    faults = {"compiler": {"CC": str(tmp_path / "none")}, "cache": {}}[lacks]
    cache = os.devnull + "/cache" if lacks == "cache" else str(tmp_path)
    backends, warning, error = python(script, TRITON_CACHE_DIR=cache, **faults).splitlines()
    assert backends == "numba numba"
    assert "install a C compiler" in warning
    assert "TRITON_CACHE_DIR" in error


def test_more_edges_than_a_gpu_sorts_are_refused_with_the_way_out():
    with (
        pretended_gpu(),
        resized("edges sorted on a GPU", 5),
        pytest.raises(ValueError, match=r"6 entries.*device='cpu' and move it"),
    ):
        tg.Graph.from_edges([0, 1, 2], [1, 2, 0], directed=False, device="cuda")


@pytest.mark.gpu
def test_with_the_device_left_open_they_are_sorted_on_the_cpu():
    with resized("edges sorted on a GPU", 5), resized("least entries for a GPU", 1):
        graph = tg.Graph.from_edges(*MATRIX.nonzero(), nodes=np.arange(MATRIX.shape[0]))
    assert graph.device.type == "cuda"
    assert (graph.to_scipy() != MATRIX).nnz == 0
