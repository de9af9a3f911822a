"""The private names that tests of public behaviour need, so that a move is mended in one place.

Most are sizes, which a test shrinks to reach with a small input what only a large one would. Each
is imported when it is used. Tests of a single private kernel import that kernel themselves.
"""

import itertools
import math
import pkgutil
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from unittest import mock

import numpy as np
import scipy.sparse as sp
import torch

SIZES = {
    "attention tile": "kernels.attention.rows.LARGEST_TILE",
    "block score slots": "kernels.attention.gpu.scores.SLOTS_AT_ONCE",
    "block of searches": "kernels.generic.brandes._AT_ONCE",
    "bytes of a block of searches": "kernels.gpu.brandes.BLOCK_BYTES",
    "steps of label propagation": "algorithms.community.label_propagation.MOST_STEPS",
    "largest path count on triton": "kernels.gpu.brandes.LARGEST",
    "sorted votes": "kernels.generic.votes.SORTED_AT_ONCE",
    "tile of a search": "kernels.gpu.brandes.TILE",
    "cells of a walk": "kernels.cpu.local.CELLS",
    "counted columns": "kernels.arrays._COUNTED_AT_ONCE",
    "default step limits": "algorithms.ranking.iteration._STEPS",
    "exchanged edges": "distributed.collectives.PIECE",
    "labels with their own slots": "kernels.cpu.label_sums.DIRECT",
    "least ids for compiled kernels": "convert.compiled.SMALLEST",
    "layout bits": "kernels.api.layouts.BITS_AT_ONCE",
    "longest row in one launch": "kernels.gpu.one_launch.LONGEST",
    "passes in one launch": "kernels.gpu.one_launch.MOST_PASSES",
    "work in one launch": "kernels.gpu.frontier.MOST_WORK",
    "least entries for a test of symmetry": "kernels.gpu.symmetry.SMALLEST",
    "sample for a test of symmetry": "kernels.gpu.symmetry.SAMPLE",
    "least entries for a survey": "kernels.gpu.survey.SMALLEST",
    "slice of a long job": "kernels.cpu.slices.SLICE",
    "row piece": "kernels.csr.PIECE",
    "segment stretch": "kernels.gpu.segments.STRETCH",
    "edges sorted on a GPU": "convert.edges.MOST_SORTED_ON_A_GPU",
    "least entries for a GPU": "engine.GPU_FROM",
    "short pass": "algorithms.ranking.solver.SHORT_PASS",
    "sorted entries": "kernels.generic.segments.SORTED_AT_ONCE",
    "largest k on numba": "kernels.cpu.segments.LARGEST_K",
    "largest k on triton": "kernels.gpu.hubs.LARGEST_K",
}


def _find(name):
    return pkgutil.resolve_name(f"trigraph.{name}")


def _patch(name, value):
    return mock.patch(f"trigraph.{name}", value)


def size(name):
    return _find(SIZES[name])


def resized(name, value):
    return _patch(SIZES[name], value)


def graph_over(indptr, indices):
    """A directed graph over these very arrays, which no copy would leave room for."""
    n = len(indptr) - 1
    parts = _find("labels.RangeLabels")(n), _find("kernels.csr.Csr")(indptr, indices, None, n)
    return _find("graph.wrap")(_find("adjacency.Adjacency")(*parts, True, False), True)


def exchange_in_pieces_of(edges, device):
    size("exchanged edges")[device] = edges


def gpu_geometry():
    """Launch with a GPU's tile sizes, also in the interpreter."""
    return _patch("kernels.gpu.launch.batched", lambda: False)


@contextmanager
def dense_tile(rows, columns, warps):
    forget = _find("kernels.gpu.dense._launches").cache_clear
    forget()
    try:
        with _patch("kernels.gpu.dense._tile", lambda *_: (rows, columns, warps)):
            yield
    finally:
        forget()


def peeling_at_any_size():
    sizes = dict.fromkeys(itertools.product([False, True], repeat=2), 1)
    return _patch("algorithms.ranking.peeling.PEEL_FROM", sizes)


def without_one_launch():
    """Rank a small graph on Triton as a large one would be."""
    if find_spec("triton") is None:
        return nullcontext()
    return _patch("kernels.gpu.one_launch.LARGEST", {False: 0, True: 0})


@contextmanager
def pretended_gpu(capability=(9, 0), failure=None):
    """torch reports a GPU, on which any work raises `failure`. Triton is not tried."""
    answers = {"is_available": True, "current_device": 0, "device_count": 1}
    answers["get_device_capability"] = capability
    kept = "engine._is_usable", "kernels.readiness.is_too_old", "kernels.readiness.torch_fault"
    real = torch.ones

    def ones(*size, device=None, **options):
        if failure and str(device).startswith("cuda"):
            raise failure
        return real(*size, **options)

    def forget():
        for name in kept:
            _find(name).cache_clear()

    forget()
    try:
        with (
            mock.patch.multiple(torch.cuda, **{k: lambda *_, v=v: v for k, v in answers.items()}),
            mock.patch.object(torch, "ones", ones),
            _patch("kernels.readiness.build_fault", lambda: None),
        ):
            yield
    finally:
        forget()


def transpositions():
    """A mock that notes each matrix that torch transposes."""
    name = "kernels.fallback.transpose.transpose"
    return _patch(name, mock.Mock(wraps=_find(name)))


def attention_by(path):
    """Send attention by "rows" or by "blocks", whatever the graph's density."""
    return _patch("algorithms.attention.plan.blocks_from", lambda _: {"rows": 2, "blocks": 0}[path])


def spoiled_hubs(family):
    """Break torch's step for hub rows, so that the rows which it finishes come out wrong."""
    if family == "products":
        return _patch("kernels.fallback.hub_sum.HubSum.add_to", lambda *_: None)
    if family == "segments":
        real = _find(name := "kernels.generic.segments.Segments.reduce")
        return _patch(name, lambda *args: real(*args) * math.nan)

    def spoil(tiles, partials, partial_stats, rate, out, stats):
        out[tiles.hubs.rows] = math.nan

    return _patch("kernels.attention.rows.RowTiles.merge_hubs", spoil)


def backend_of(target, threshold=4096):
    return _find("kernels.choice.choose_backend")(
        target.backend, target.device + ":0" * (target.device == "cuda"), 0, threshold
    )


def stated_depth(target, indptr, indices, values, columns, threshold):
    """The roundings in one row's sum that the error bound allows for."""
    csr = _find("kernels.csr.Csr")(*map(target.array, (indptr, indices, values)), columns)
    return backend_of(target, threshold).product(csr).depth


def dropout_from(target, x, p, seed, counter):
    """`dropout`, as if `x` were the part of a huge tensor that starts at this Philox counter."""
    out, rule = torch.empty_like(x), _find("kernels.attention.fallback.dropout.Dropout")
    backend = _find("kernels.attention.backend.choose")(target.backend, x.device, 0)
    backend.drop(x, rule.of(p, target.tensor(seed)), out, counter)
    return out


def shard_of(graph):
    """A rank's in-edges as a SciPy matrix, and the type of device over which it sends."""
    csr = graph._shard.reverse.csr.to("cpu")
    values = np.ones(csr.nnz) if csr.values is None else csr.values.astype(float)
    matrix = sp.csr_array((values, csr.indices, csr.indptr), (graph.num_nodes,) * 2)
    return matrix, graph._shard.link.wire.type
