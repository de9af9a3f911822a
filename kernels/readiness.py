"""Whether a GPU that torch can see can also run kernels, and what to do if it cannot."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from importlib.util import find_spec

# What a missing compiler, missing headers and a cache that cannot be written raise inside Triton.
BUILD_ERRORS = (OSError, subprocess.CalledProcessError)

TO_BUILD = (
    "install a C compiler and Python's headers (gcc and python3-dev, say), and set "
    "TRITON_CACHE_DIR to a folder that can be written"
)


@cache
def torch_fault(device: str) -> str | None:
    """Why torch cannot compute on this GPU, with the remedy."""
    try:
        sys.modules["torch"].ones(1, device=device).item()
    except RuntimeError as error:
        if "out of memory" in str(error):
            raise
        cause = str(error).partition("\n")[0]
        return f"torch cannot run on {device} ({cause}); install a build of torch for this GPU"
    return None


@cache
def is_too_old(device: str) -> bool:
    return bool(sys.modules["torch"].cuda.get_device_capability(device) < (8, 0))


@cache
def build_fault() -> str | None:
    """Why Triton, if it is installed, could not build a kernel, with the remedy."""
    if find_spec("triton") is None:
        return None
    import triton

    try:
        compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
        if not any(map(shutil.which, compilers)):
            raise FileNotFoundError(f"there is no {' or '.join(compilers)}")
        os.makedirs(triton.knobs.cache.dir, exist_ok=True)
        tempfile.TemporaryFile(dir=triton.knobs.cache.dir).close()
        triton.runtime.driver.active.get_current_target()  # This builds a module in C.
    except (*BUILD_ERRORS, RuntimeError, AssertionError) as error:
        return cannot_build(error)
    return None


def cannot_build(error: Exception) -> str:
    cause = "the C compiler failed" if isinstance(error, subprocess.CalledProcessError) else error
    return f"Triton cannot build its kernels ({cause}); {TO_BUILD}"


def fault(device: str) -> str | None:
    """Why a GPU that nobody asked for should be left alone."""
    if is_too_old(device):
        return f"{device} is too old: the kernels need compute capability 8.0 or above"
    return torch_fault(device) or build_fault()
