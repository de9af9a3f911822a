"""A walk's vectors that are kept between calls, with each operation recorded as a CUDA graph.

On a small graph the host takes several times as long to launch a pass as the GPU takes to run it.
A replay runs the very same kernels, so it gives the same bits.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from trigraph.kernels.gpu import walk
from trigraph.kernels.walk_vectors import DOTS, WINDOW, Pending, Sweep


@contextmanager
def _ready_to_capture(device: torch.device) -> Iterator[None]:
    """During a capture torch cannot free its cache, and collecting an old recording is an error."""
    torch.cuda.current_stream(device).synchronize()
    if torch.cuda.mem_get_info(device)[0] < 1 << 30:
        torch.cuda.empty_cache()
    collecting = gc.isenabled()
    gc.disable()
    try:
        with torch.cuda.device(device), torch.cuda.stream(torch.cuda.Stream(device)):
            yield
    finally:
        if collecting:
            gc.enable()


class RecordedVectors(walk.Vectors):
    """Serves one call at a time, in float32. Dangling nodes jump.

    What `sweep` reads must outlive this.
    """

    _stream: torch.cuda.Stream

    def __init__(
        self, start: Tensor, out_weight: Tensor, jump: Tensor | float, whole_windows: bool
    ) -> None:
        super().__init__(start, torch.float32, out_weight, 0.5, jump, jump)
        self.whole_windows = whole_windows

    def record(self, sweep: Sweep) -> None:
        self._give(np.empty((2, 0, 1)))
        work = self._operations(sweep)
        for queue in work.values():  # Compiling and planning cannot be recorded.
            queue()
        pool = torch.cuda.graph_pool_handle()
        self._graphs = {name: torch.cuda.CUDAGraph() for name in work}
        with _ready_to_capture(self.result.device):
            for name, graph in self._graphs.items():
                graph.capture_begin(pool, capture_error_mode="thread_local")
                try:
                    work[name]()
                finally:
                    graph.capture_end()

    def _operations(self, sweep: Sweep) -> dict[Hashable, Callable[[], None]]:
        mix, sweep_x, step = (
            super()._queue_mix,
            partial(super().sweep_x, sweep),
            super()._queue_step,
        )

        def advance(slot: int) -> None:
            sweep(self.slots[slot - 1], self.fast_sweep)
            self._queue_advance(slot)

        def window(passes: int) -> None:
            for queue in mix, sweep_x, step:
                queue()
            for slot in range(1, passes):
                advance(slot)

        work: dict[Hashable, Callable[[], None]] = {"mix": mix, "sweep": sweep_x, "step": step}
        work |= {("advance", slot): partial(advance, slot) for slot in range(1, WINDOW)}
        if self.whole_windows:
            work |= {("window", passes): partial(window, passes) for passes in (1, WINDOW)}
        return work

    def start_over(self, start: Tensor | float, alpha: float, jump: Tensor | float) -> None:
        self.alpha, self._stream = alpha, torch.cuda.current_stream(self.result.get_device())
        if isinstance(start, Tensor):
            self.result.copy_(start)
        else:
            self.result.fill_(start)
        if isinstance(jump, Tensor):
            for kept, new in zip(self._jump, walk.jump_arguments(jump), strict=True):
                if isinstance(kept, Tensor) and isinstance(new, Tensor):
                    kept.copy_(new)

    def answer(self) -> Tensor:
        return self.result.clone()

    def sweep_x(self, sweep: Sweep) -> None:
        self._graphs["sweep"].replay()

    def sweep_and_advance(self, sweep: Sweep, slot: int) -> Pending:
        self._graphs["advance", slot].replay()
        return self._pending(DOTS + slot + 1, slot)

    def run_window(self, shares: np.ndarray, sweep: Sweep, passes: int) -> Sequence[np.ndarray]:
        if ("window", passes) not in self._graphs:
            return super().run_window(shares, sweep, passes)
        self._give(shares)
        self._graphs["window", passes].replay()
        self._stream.synchronize()
        pages = self._pages.copy()
        return [pages[walk.MIX_PAGE], *pages[:passes]]

    def _queue_mix(self) -> None:
        self._graphs["mix"].replay()

    def _queue_step(self) -> None:
        self._graphs["step"].replay()
