"""What `Graph.prepare` builds: everything that pays only if a graph is used many times."""

from __future__ import annotations

import sys

import torch
from torch import Tensor

from trigraph.adjacency import Adjacency
from trigraph.algorithms.walk import Recording, Transitions, Walk, transitions_of
from trigraph.kernels import products
from trigraph.kernels.backends import choose_backend
from trigraph.kernels.plan import HUB_THRESHOLD

# Above this many entries a pass takes the GPU longer than its launches take the host.
RECORD_UP_TO = 1 << 27

# Up to this many, a pass takes the GPU less time than the host needs to tell if it is wanted.
WHOLE_WINDOWS_UP_TO = 1 << 21


def prepare(graph: Adjacency) -> None:
    csr, backend = graph.csr, choose_backend(None, graph.device, sys.maxsize)
    for matrix in csr, graph.incoming(csr, backend):
        products.prepare(matrix, backend, HUB_THRESHOLD)
        matrix.values_as(torch.float32)
    if not csr.nnz or graph.lowest_weight(csr) < 0:  # PageRank has nothing to do, or refuses.
        return
    steps = transitions_of(graph, "weight", backend, HUB_THRESHOLD)
    steps.incoming.values_as(torch.float32)
    if backend.name == "triton" and csr.nnz <= RECORD_UP_TO:
        steps.record_once(lambda: _record(steps))


def _record(steps: Transitions) -> dict[type, Recording]:
    from trigraph.kernels.gpu.replay import RecordedVectors

    n = len(steps.out_weight)
    uniform = torch.full((n, 1), 1 / n, dtype=torch.float64, device=steps.out_weight.device)
    jumps: tuple[Tensor | float, ...] = 1 / n, uniform
    whole_windows = steps.incoming.nnz + n <= WHOLE_WINDOWS_UP_TO
    recordings: dict[type, Recording] = {}
    for jump in jumps:
        vectors = RecordedVectors(uniform.clone(), steps.out_weight, jump, whole_windows)
        vectors.record(Walk(steps, vectors.alpha, jump, jump).sweep)
        recordings[type(jump)] = Recording([vectors], whole_windows)
    return recordings
