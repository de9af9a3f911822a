"""Where and on what a call runs: its device, its backend and its hub threshold, chosen once.

When a GPU that nobody asked for runs out of memory, the call starts again on the CPU.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Set
from functools import cache, wraps
from typing import Any, NamedTuple, ParamSpec, TypeVar

import numpy as np

from trigraph.errors import warn
from trigraph.kernels import arrays, readiness
from trigraph.kernels.arrays import CPU
from trigraph.kernels.backend import Backend
from trigraph.kernels.calls import public_call, shortage_behind
from trigraph.kernels.choice import ON_THE_HOST, check_backend_name, choose_backend
from trigraph.kernels.csr import Csr
from trigraph.kernels.devices import DeviceLike, UnavailableError, has_gpu, is_cuda, resolve_device
from trigraph.kernels.triage import HUB_THRESHOLD, resolve_threshold

P = ParamSpec("P")
R = TypeVar("R")

# Below this many entries, the copy to a GPU and its launches cost more than they save.
GPU_FROM = 1 << 20


class Engine(NamedTuple):
    """What the caller asked for. Anything left open is settled once the graph's size is known."""

    device: str | None = None
    backend: str | None = None
    threshold: int = HUB_THRESHOLD
    pinned: bool = False  # The device was asked for, so nothing falls back to the CPU.

    @classmethod
    def of(
        cls,
        device: DeviceLike = None,
        backend: str | None = None,
        hub_threshold: int | None = None,
        given: Iterable[Any] = (),
    ) -> Engine:
        """A device is asked for by name, by the backend, or by a tensor `given` on it."""
        check_backend_name(backend)
        threshold, pinned = resolve_threshold(hub_threshold), backend == "triton"
        engine = cls(None if device is None else resolve_device(device), backend, threshold, pinned)
        for value in given:
            if value is not None and arrays.is_tensor(value) and not value.is_cpu:
                engine = engine.reaching(str(value.device), pinned=True)
        return engine if device is None else engine._replace(pinned=True)

    def reaching(self, home: str, pinned: bool) -> Engine:
        """This engine for an argument that lives on `home`, and may be `pinned` there."""
        if is_cuda(home) and sys.modules["torch"].cuda._is_in_bad_fork():
            raise UnavailableError(
                f"this process was forked, and so cannot reach data on {home}; keep the graph on "
                "the CPU with device='cpu', or start workers with the 'spawn' method"
            )
        return self._replace(pinned=True) if pinned and not self.pinned else self

    def place(self, entries: int, home: str | None = None) -> str:
        """The device for a graph of this size. `home` is where its tensors live, if it has any."""
        if chosen := self.device or home:
            return chosen
        if self.backend == "triton":
            return resolve_device("cuda") if has_gpu() else CPU
        if entries < GPU_FROM or self.backend in ON_THE_HOST or not has_gpu():
            return CPU
        gpu = f"cuda:{sys.modules['torch'].cuda.current_device()}"
        return gpu if _is_usable(gpu, self.backend == "torch") else CPU

    def backend_for(self, csr: Csr, columns: int = 1) -> Backend:
        """The backend for sweeps over `csr` with this many vectors."""
        work = sys.maxsize if csr.prepared else csr.nnz * columns
        return choose_backend(self.backend, csr.device, work, self.threshold)

    def run(self, body: Callable[[Engine], R]) -> R:
        """`body(self)`, and if need be `body` again on the CPU. It must use up no argument."""
        with np.errstate(all="ignore"):  # Algorithms look for overflow themselves.
            try:
                return body(self)
            except RuntimeError as error:
                if self.pinned or (shortage := shortage_behind(error)) is None:
                    raise
            way_out = "Running on the CPU instead; pass device='cpu' to start there"
            warn(f"{shortage.describe()}. {way_out}")
            return body(self._replace(device=CPU))


@cache
def _is_usable(gpu: str, by_torch: bool) -> bool:
    """Whether a GPU that nobody asked for can run. If not, this warns once."""
    if fault := (readiness.torch_fault if by_torch else readiness.fault)(gpu):
        warn(f"Running on the CPU, because {fault}. Pass device='cpu' to start there")
    return not fault


def graph_call(function: Callable[P, R]) -> Callable[P, R]:
    """A `public_call` that builds or runs on a graph."""
    guarded, hidden = public_call(function), list[Any]()

    @wraps(function)
    def untraced(*args: P.args, **kwargs: P.kwargs) -> R:
        # torch.compile would turn the host's NumPy code into torch's, which does not act alike.
        # After a graph break it goes on doing so, although `is_compiling()` is then False.
        if "torch._dynamo" not in sys.modules:
            return guarded(*args, **kwargs)
        if not hidden:
            hidden.append(sys.modules["torch"].compiler.disable(guarded))
        return hidden[0](*args, **kwargs)

    return untraced


def rereadable(value: Any) -> Any:
    """An argument that a second attempt can read as the first did."""
    if value is None or hasattr(value, "__getitem__") or isinstance(value, Set):
        return value
    return list(value) if isinstance(value, Iterable) else value
