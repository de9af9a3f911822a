"""Softmax attention along a graph's edges, which stores nothing for each edge."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from trigraph.adjacency import Adjacency
from trigraph.algorithms.attention import operators
from trigraph.algorithms.attention.plan import pattern_of
from trigraph.graph import BUILT_BEFORE_TORCH, Graph, engine_for, pattern_tensors, unwrap, wrap
from trigraph.kernels.attention import checks as attention_checks
from trigraph.kernels.attention.backend import refuse_host_backends
from trigraph.kernels.attention.core import attend
from trigraph.kernels.attention.fallback.dropout import Dropout
from trigraph.kernels.calls import public_call
from trigraph.kernels.devices import DeviceLike, resolve_device
from trigraph.kernels.triage import resolve_threshold


@public_call
def attention(
    G: Any,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    dropout: float = 0.0,
    seed: int | None = None,
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
) -> Tensor:
    """Let each node i attend to every j with an edge i -> j. It is differentiable, once.

    `out[i]` is the sum of `v[j]` over those j, weighted by the softmax of `scale * q[i] . k[j]`, in
    each head. Weights play no part, parallel edges count once, and a node with no edge out gets
    zeros. The same call gives the same bits, in the gradients too.

    Args:
        G: a `Graph`, which keeps its plan for the next call, or anything that `Graph()` takes.
        q: (nodes, heads, dim) or (nodes, dim), in row order. float16, bfloat16, float32 or float64.
        k: like `q`.
        v: like `q`, but its dim may differ.
        scale: multiplies the scores. The default is `dim ** -0.5`.
        dropout: the chance of dropping the weight of each edge in each head.
        seed: fixes which are dropped, on every device. None draws a seed from torch's generator.
        device: where to run. The default is where `q` is. The result comes back there either way.
        backend: "triton" or "torch". The default suits the device and the size.
        hub_threshold: the work on a node with more edges than this (4,096) is split.

    Returns:
        A tensor like `v`, or under autocast in that type.

    Raises:
        ValueError: the shapes or devices do not agree, `dropout` is outside [0, 1], or `scale` is
            beyond 1e38 in size and the type is not float64.
        TypeError: `q`, `k` and `v` are not tensors of one floating-point type.

    Cost: O(edges * heads * dim). For the backward pass it keeps two numbers for each node and head,
    and nothing for an edge.

    >>> G = Graph.from_edges([0, 0, 1], [1, 2, 2])
    >>> zeros, v = torch.zeros(3, 1), torch.tensor([[1.0], [2.0], [4.0]])
    >>> attention(G, zeros, zeros, v).tolist()
    [[3.0], [4.0], [0.0]]
    """
    refuse_host_backends(backend)
    threshold, p = (
        resolve_threshold(hub_threshold),
        attention_checks.probability("dropout", dropout),
    )
    queries, keys, values = attention_checks.operands(q=q, k=k, v=v)
    queries, scale = attention_checks.positive_scale(queries, scale)
    if device is not None:
        queries, keys, values = (x.to(resolve_device(device)) for x in (queries, keys, values))
    compiling = torch.compiler.is_compiling()
    if compiling and not isinstance(G, Graph):  # Other input is converted untraced.
        G = torch.compiler.disable(_as_graph)(G, queries.device)
    # The operator moves a graph to the device itself.
    graph = G._adjacency if compiling else _on_device(G, queries.device)
    if not graph.num_nodes == q.shape[0] == k.shape[0]:
        raise ValueError(
            f"the graph has {graph.num_nodes} nodes, but q has {q.shape[0]} rows, and k and v have "
            f"{k.shape[0]}"
        )
    key = attention_checks.seed_on(queries.device, seed, p)
    if compiling:
        _make_pattern_tensors()
        arrays = queries, keys, values, *G._pattern, key
        out, _ = operators.attend(*arrays, scale, p, graph.directed, backend, threshold)
    else:
        csr, dim = graph.csr.as_tensors(), max(q.shape[-1], v.shape[-1])
        pattern = pattern_of(csr, graph.directed, backend, threshold, dim, queries.dtype)
        out = attend(pattern, queries, keys, values, scale, Dropout.of(p, key))
    return (out if q.ndim == 3 else out[:, 0]).to(q.device)


def _on_device(G: Any, device: torch.device) -> Adjacency:
    # The backward pass outlives this call, so it must not borrow the caller's arrays.
    return unwrap(G, engine_for(G, device), None, borrow=False)


def _as_graph(G: Any, device: torch.device) -> Graph:
    return wrap(_on_device(G, device))


@torch.compiler.assume_constant_result
def _make_pattern_tensors() -> None:
    """This runs during the trace. Given a graph, it would tie the trace to that one."""
    for graph in list(BUILT_BEFORE_TORCH):
        pattern_tensors(graph)
    BUILT_BEFORE_TORCH.clear()
