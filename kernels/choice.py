"""Which backend a call runs on. Nothing else names one."""

from __future__ import annotations

import math
import os
from functools import cache
from importlib.util import find_spec

from trigraph.kernels.arrays import CPU
from trigraph.kernels.backend import Backend
from trigraph.kernels.devices import UnavailableError, is_cuda
from trigraph.kernels.messages import brief
from trigraph.kernels.readiness import build_fault, is_too_old
from trigraph.kernels.triage import HUB_THRESHOLD

NAMES = ("triton", "numba", "scipy", "torch")
ON_THE_HOST = ("numba", "scipy")

# With fewer entries, a plain backend finishes before a compiled kernel has loaded from its cache.
# Once loaded, Triton's kernels beat torch's at any size, so only a toy is spared the wait for them.
_NUMBA_FROM, _TRITON_FROM = 1 << 18, 1 << 10

# Where Triton cannot build its kernels, torch serves up to this size, and an error says so above.
_TORCH_UP_TO = 1 << 15


def interpreting() -> bool:
    """Whether Triton kernels run in its interpreter, which takes tensors on the CPU."""
    return os.environ.get("TRITON_INTERPRET", "").lower() in ("1", "true", "on", "yes", "y")


def check_backend_name(name: str | None) -> None:
    if name is not None and name not in NAMES:
        known = ", ".join(map(repr, NAMES))
        raise ValueError(f"backend must be {known} or None, not {brief(name)}")


def choose_name(name: str | None, device: str, work: float, on_host: str = "scipy") -> str:
    """The backend asked for, or else the best one for this many entries on `device`.

    `on_host` is the one that serves small work on the CPU.
    """
    check_backend_name(name)
    if name is not None:
        if obstacle := _obstacle(name, device):
            raise UnavailableError(f"backend={name!r} cannot run: {obstacle}")
        return name
    if device == CPU:
        return "numba" if work >= _NUMBA_FROM and _installed("numba") else on_host
    worthwhile = is_cuda(device) and work >= _TRITON_FROM
    if worthwhile and work < _TORCH_UP_TO and build_fault():
        return "torch"
    return "triton" if worthwhile and not _obstacle("triton", device) else "torch"


def compiled_on_the_host() -> Backend:
    """For a job that needs a compiled loop, whatever its size."""
    return choose_backend(None, CPU, math.inf)


def choose_backend(
    name: str | None,
    device: str,
    work: float,
    threshold: int = HUB_THRESHOLD,
    on_host: str = "scipy",
) -> Backend:
    return _backend_type(choose_name(name, device, work, on_host))(threshold)


@cache
def _backend_type(name: str) -> type[Backend]:
    if name == "triton":
        from trigraph.kernels.gpu.backend import TritonBackend

        return TritonBackend
    if name == "numba":
        from trigraph.kernels.cpu.backend import NumbaBackend

        return NumbaBackend
    if name == "torch":
        from trigraph.kernels.fallback.backend import TorchBackend

        return TorchBackend
    from trigraph.kernels.host.backend import ScipyBackend

    return ScipyBackend


def _obstacle(name: str, device: str) -> str | None:
    if not _installed(name):
        return f"{name} is not installed"
    if name in ON_THE_HOST:
        return None if device == CPU else f"the data is on {device}; pass device='cpu'"
    if name == "torch" or (interpreting() and (device == CPU or is_cuda(device))):
        return None
    if not is_cuda(device):
        return f"it needs a CUDA GPU (or TRITON_INTERPRET=1), and the data is on {device}"
    if is_too_old(device):
        return "it needs a GPU of compute capability 8.0 or above"
    return None


@cache
def _installed(name: str) -> bool:
    return find_spec(name) is not None
