"""A walk's vectors that are kept between calls, with each operation recorded as a CUDA graph.

On a small graph the host takes several times as long to launch a pass as the GPU takes to run it.
A replay runs the very same kernels, so it gives the same bits.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np
import torch
from torch import Tensor

from trigraph.kernels.csr import Csr, per_matrix
from trigraph.kernels.gpu import vectors
from trigraph.kernels.product import Planned
from trigraph.kernels.vectors import WINDOW, Walk

# Above this many entries a pass takes the GPU longer than its launches take the host.
RECORD_UP_TO = 1 << 27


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


class RecordedVectors(vectors.Vectors):
    """Serves one call at a time. Between calls it holds no matrix, because a matrix holds it."""

    def __init__(self, walk: Walk) -> None:
        jump = walk.jump if isinstance(walk.jump, float) else walk.jump.clone()
        super().__init__(walk._replace(jump=jump, sink=jump), 1 / len(walk.out_weight))
        self._graphs: list[torch.cuda.CUDAGraph] = []
        self.mix(np.empty((2, 0, 1)))  # Compiling and planning cannot be recorded.
        self.run(WINDOW, -1.0)
        work: list[Callable[[], None]] = [
            *(partial(self._queue_pass, slot) for slot in range(WINDOW)),
            self._queue_mix,
            self._queue_sweep,
        ]
        graphs, pool = [torch.cuda.CUDAGraph() for _ in work], torch.cuda.graph_pool_handle()
        with _ready_to_capture(self.result.device):
            for graph, queue in zip(graphs, work, strict=True):
                graph.capture_begin(pool, capture_error_mode="thread_local")
                try:
                    queue()
                finally:
                    graph.capture_end()
        self._graphs = graphs
        del self.walk

    def start_over(self, walk: Walk, start: Tensor | float) -> None:
        self.walk, self.count, self.unread = walk, 0, 0
        self._stream = torch.cuda.current_stream(self.result.get_device())
        self.result.fill_(start) if isinstance(start, float) else self.result.copy_(start)
        for kept, new in zip(self._jump, vectors.jump_arguments(walk.jump), strict=True):
            if isinstance(kept, Tensor) and isinstance(new, Tensor):
                kept.copy_(new)

    def answer(self) -> Tensor:
        return self.result.clone()

    def _queue_mix(self) -> None:
        self._graphs[WINDOW].replay() if self._graphs else super()._queue_mix()

    def _queue_sweep(self) -> None:
        self._graphs[WINDOW + 1].replay() if self._graphs else super()._queue_sweep()

    def _queue_pass(self, slot: int) -> None:
        self._graphs[slot].replay() if self._graphs else super()._queue_pass(slot)


@per_matrix
def _recordings(csr: Csr) -> dict[Hashable, list[RecordedVectors]]:
    """A call takes the vectors out of their list while it runs."""
    return {}


def _place(walk: Walk) -> tuple[dict[Hashable, list[RecordedVectors]], Hashable]:
    """Where the recording for a walk would be kept, and its key. A scratch place if none can be."""
    sweep = walk.sweep
    if not isinstance(sweep, Planned) or walk.precise or walk.sink is not walk.jump:
        return {}, None
    kept = _recordings(sweep.csr) if sweep.csr.prepared else {}
    return kept, (id(sweep.plan), id(walk.out_weight), isinstance(walk.jump, float))


def record(walk: Walk) -> None:
    """Record a single walk in float32, whose dangling nodes jump, on a prepared matrix."""
    assert isinstance(walk.sweep, Planned)
    kept, key = _place(walk)
    if key not in kept and walk.out_weight.is_cuda and walk.sweep.csr.nnz <= RECORD_UP_TO:
        with torch.inference_mode(False), torch.no_grad():
            kept[key] = [RecordedVectors(walk)]


@contextmanager
def borrowed(walk: Walk, start: Tensor | float) -> Iterator[RecordedVectors | None]:
    """Recorded vectors, if there are some that suit and no other thread is using them."""
    kept, key = _place(walk)
    recorded = None
    with suppress(KeyError, IndexError):
        recorded = kept[key].pop()
    try:
        if recorded is not None:
            recorded.start_over(walk, start)
        yield recorded
    finally:
        if recorded is not None:
            del recorded.walk
            kept[key].append(recorded)
