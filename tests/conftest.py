"""Fixtures for the whole suite. Without a GPU, Triton's kernels run in its interpreter.

`--quick` leaves out the tests that need the interpreter, and those marked `slow`. Any other test
then fails if it starts a Python process or asks for the interpreter.
"""

import gc
import os
import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib.util import find_spec

import pytest
import torch
from hypothesis import HealthCheck, Phase, settings

from tests.internals import without_one_launch

HAS_GPU = torch.cuda.is_available()

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    phases=[Phase.explicit, Phase.generate],  # Shrinking takes minutes in the interpreter.
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@dataclass(frozen=True)
class Target:
    """A backend, asked for by name, and the device it runs on."""

    backend: str
    device: str
    one_launch: bool = True  # whether Triton may rank a small graph in one launch

    def __str__(self):
        return f"{self.backend}-{self.device}" + "-by passes" * (not self.one_launch)

    @property
    def interpreted(self):
        return self.backend == "triton" and not HAS_GPU

    @property
    def kw(self):
        """The keywords for a function of the graph API."""
        return {"backend": self.backend, "device": self.device}

    def tensor(self, data, dtype=None):
        return None if data is None else torch.as_tensor(data, dtype=dtype).to(self.device)

    def array(self, data, dtype=None):
        """As the backend itself takes it."""
        tensor = self.tensor(data, dtype)
        return tensor.numpy() if self.backend in ("numba", "scipy") and data is not None else tensor


TRITON = Target("triton", "cuda" if HAS_GPU else "cpu")
TARGETS = [TRITON, Target("numba", "cpu"), Target("scipy", "cpu"), Target("torch", "cpu")]
TARGETS += [Target("torch", "cuda")] * HAS_GPU

# For tests of PageRank on small graphs, which would else miss the path that large ones take.
BY_PASSES = replace(TRITON, one_launch=False)
on_every_path = pytest.mark.parametrize("target", [*TARGETS, BY_PASSES], indirect=True, ids=str)
by_passes = pytest.mark.parametrize("target", [BY_PASSES, *TARGETS[1:]], indirect=True, ids=str)


def _available(target):
    if target.backend == "triton" and find_spec("triton") is None:
        pytest.skip("Triton is not installed on this platform")
    return target


@pytest.fixture(params=TARGETS, ids=str)
def target(request):
    with nullcontext() if _available(request.param).one_launch else without_one_launch():
        yield request.param


@pytest.fixture
def triton_target():
    return _available(TRITON)


@pytest.fixture(params=["cpu", "cuda"] if HAS_GPU else ["cpu"])
def device(request):
    return request.param


@pytest.fixture(params=["cpu", "cuda", "cuda by passes"] if HAS_GPU else ["cpu"])
def ranking_device(request):
    """As `device`, with a GPU once for each of Triton's two paths through PageRank."""
    with without_one_launch() if "passes" in request.param else nullcontext():
        yield request.param.split()[0]


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="leave out slow tests and Triton's interpreter"
    )


def pytest_configure(config):
    if config.getoption("quick"):
        os.environ.pop("TRITON_INTERPRET", None)
        sys.addaudithook(_refuse_processes)
    elif not HAS_GPU:
        os.environ["TRITON_INTERPRET"] = "1"


def _refuse_processes(event, args):
    """Only Python counts, because libraries run small system tools when they are first used."""
    starts_python = event == "subprocess.Popen" and sys.executable in map(str, args[1])
    if (starts_python or event == "os.fork") and "PYTEST_CURRENT_TEST" in os.environ:
        pytest.fail("a test that starts a process must be marked slow")


def _is_quick(item):
    params = item.callspec.params if hasattr(item, "callspec") else {}
    target = TRITON if "triton_target" in item.fixturenames else params.get("target")
    interpreted = isinstance(target, Target) and target.interpreted
    return not (interpreted or item.get_closest_marker("slow"))


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("gpu")
    if marker and not HAS_GPU:
        pytest.skip("there is no CUDA GPU")
    if marker and (gigabytes := marker.kwargs.get("gigabytes")):
        gc.collect()
        torch.cuda.empty_cache()  # What earlier tests left in torch's cache does not count as free.
        if torch.cuda.mem_get_info()[0] < gigabytes * 1e9:
            pytest.skip(f"it needs {gigabytes} GB of free GPU memory")
