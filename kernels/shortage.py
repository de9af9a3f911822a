"""A full GPU, put into words."""

from __future__ import annotations

import gc
import re
from contextlib import suppress
from dataclasses import dataclass

import torch

from trigraph.kernels.devices import free_bytes

# The driver, Triton and cuBLAS allocate outside torch, and report in words of their own.
_FOREIGN = r"CUDA(?: error| driver error|\]): out of memory|CU[A-Z]+_STATUS_ALLOC_FAILED"
_UNITS = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
_SIZE = rf"([\d.]+) ({'|'.join(_UNITS)})"

_WAYS_OUT = (
    "Pass device='cpu' or move the data there, free GPU memory (a Graph holds what it has prepared "
    "until it is deleted), or share the graph among GPUs with trigraph.distributed"
)


@dataclass(frozen=True)
class Shortage:
    """The facts of a failed allocation, without the frames that hold the failed call's tensors."""

    gpu: int | None
    asked: int
    held: int  # by torch in this process, at that moment

    @classmethod
    def behind(cls, error: RuntimeError) -> Shortage | None:
        if isinstance(error, GpuMemoryError):
            return error.shortage
        text = str(error)
        if not (isinstance(error, torch.OutOfMemoryError) or re.search(_FOREIGN, text)):
            return None
        gpu = re.search(r"GPU (\d+)", text)
        asked, held = (
            round(float(size[1]) * _UNITS[size[2]]) if (size := re.search(words, text)) else 0
            for words in (f"Tried to allocate {_SIZE}", f"{_SIZE} is allocated by PyTorch")
        )
        return cls(int(gpu[1]) if gpu else None, asked, held)

    def describe(self) -> str:
        """Call this once the failed call's tensors are gone."""
        gc.collect()
        free = kept = 0
        if torch.cuda.is_initialized():
            with suppress(RuntimeError):  # There may be no room even for a CUDA context.
                gpu = torch.cuda.current_device() if self.gpu is None else self.gpu
                free, kept = free_bytes(f"cuda:{gpu}"), torch.cuda.memory_allocated(gpu)
        if not self.asked:
            return f"the GPU ran out of memory: this call needs more than the {free:,} bytes free"
        needed = self.asked + max(self.held - kept, 0)
        return (
            f"the GPU ran out of memory: this call needs at least {needed:,} bytes, and {free:,} "
            f"bytes are free{', but not in one piece' if needed <= free else ''}"
        )

    def error(self) -> GpuMemoryError:
        error = GpuMemoryError(f"{self.describe()}. {_WAYS_OUT}")
        error.shortage = self
        return error


class GpuMemoryError(torch.OutOfMemoryError, MemoryError):
    """A call did not fit on the GPU where it had to run."""

    shortage: Shortage
