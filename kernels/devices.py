"""Which devices there are, and how much memory they have to spare.

A device is named as torch prints it, such as "cpu" or "cuda:0".
"""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, TypeAlias

from trigraph.kernels.arrays import CPU
from trigraph.kernels.messages import brief
from trigraph.kernels.readiness import torch_fault

if TYPE_CHECKING:
    import torch

DeviceLike: TypeAlias = "torch.device | str | int | None"


class UnavailableError(ValueError, RuntimeError):
    """A device or backend was asked for and cannot run."""


def is_cuda(device: str) -> bool:
    return device.startswith("cuda")


def resolve_device(device: torch.device | str | int) -> str:
    """The name of `device`. Raises if it cannot be used."""
    if isinstance(device, str) and device == CPU:
        return CPU
    import torch

    try:
        resolved = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    except TypeError:
        raise TypeError(f"device must be a name such as 'cuda', not {brief(device)}") from None
    except (RuntimeError, ValueError, OverflowError):
        raise UnavailableError(
            f"device={brief(device)} is no torch device; try 'cpu' or 'cuda'"
        ) from None
    if resolved.type == "cpu":
        return CPU
    if resolved.type == "cuda":
        if not torch.cuda.is_available():
            raise UnavailableError(f"device={device!r} was asked for, but torch finds no CUDA GPU")
        index = torch.cuda.current_device() if resolved.index is None else resolved.index
        if index >= (count := torch.cuda.device_count()):
            raise UnavailableError(f"device={device!r} was asked for, but there are {count} GPUs")
        if fault := torch_fault(name := f"cuda:{index}"):
            raise UnavailableError(f"{fault}, or pass device='cpu'")
        return name
    try:
        probe = torch.zeros(1, dtype=torch.float64, device=resolved)
        probe.item()
    except (RuntimeError, TypeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise UnavailableError(f"device={device!r} cannot compute in float64: {cause}") from None
    return str(probe.device)


def has_gpu() -> bool:
    """Whether this process can use a GPU. torch is imported to ask only if there is a driver."""
    if "torch" not in sys.modules and not _has_driver():
        return False
    import torch

    # A child forked after CUDA was started cannot use it.
    return not torch.cuda._is_in_bad_fork() and torch.cuda.is_available()


def gpu_name() -> str | None:
    return sys.modules["torch"].cuda.get_device_name() if has_gpu() else None


@cache
def _has_driver() -> bool:
    import ctypes

    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    try:  # Loading the driver does not start CUDA.
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return os.path.exists("/dev/kfd")  # AMD's
    return True


def settle(device: str) -> None:
    """Wait for queued work, so that what it writes may be read from any CUDA stream."""
    if is_cuda(device):
        import torch

        if not torch.cuda.is_current_stream_capturing():
            stream = torch.cuda.current_stream(int(device[5:]))
            if not stream.query():
                stream.synchronize()


def free_bytes(device: str) -> int:
    """About how much more can be allocated on `device`, as far as can be told."""
    if not is_cuda(device):
        return available_memory()
    import torch

    free, total = torch.cuda.mem_get_info(device)
    allowed = int(total * torch.cuda.get_per_process_memory_fraction(torch.device(device)))
    stats = torch.cuda.memory_stats_as_nested_dict(device)  # The flat forms take far longer.
    reserved, used = (
        stats[f"{kind}_bytes"]["all"]["current"] for kind in ("reserved", "allocated")
    )
    return max(min(free + reserved, allowed) - used, 0)


def available_memory() -> int:
    """The bytes that this process may still take, or a huge number if the system does not say."""
    limits = [sys.maxsize]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path, pattern, unit in (
        ("/proc/meminfo", r"MemAvailable:\s*(\d+)", 1024),
        ("/proc/self/limits", r"Max address space\s*(\d+)", 1),
        ("/sys/fs/cgroup/memory.max", r"(\d+)", 1),
        ("/sys/fs/cgroup/memory/memory.limit_in_bytes", r"(\d+)", 1),
    ):
        with suppress(OSError), open(path) as file:
            limits += [int(size) * unit for size in re.findall(pattern, file.read())]
    return min(limits)
