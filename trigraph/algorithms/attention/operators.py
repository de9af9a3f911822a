"""Attention as a pair of operators that `torch.compile` keeps whole.

An operator takes only tensors and scalars, so it is handed the graph's arrays and finds the plans
again from those. Planning reads sizes on the host, which a CUDA graph must not capture.
"""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from trigraph.algorithms.attention.plan import pattern_of
from trigraph.kernels.attention import core as kernels
from trigraph.kernels.attention.fallback.dropout import Dropout
from trigraph.kernels.csr import Csr, Memo

_TAGS = (torch.Tag.cudagraph_unsafe,)

# Keyed by the storage of a graph's `indptr`. An entry holds only a copy of that, so it dies with
# the graph. It does hold `indices`, so that no other array can come to have the same address.
_GRAPHS: WeakKeyDictionary[Any, Memo] = WeakKeyDictionary()


def _prepared(
    q: Tensor, k: Tensor, v: Tensor, indptr: Tensor, indices: Tensor, seed: Tensor | None,
    scale: float, p: float, directed: bool, backend: str | None, threshold: int,
) -> tuple[kernels.Pattern, kernels.Operands]:  # fmt: skip
    def build() -> tuple[Csr, Tensor]:
        return Csr(indptr.clone(), indices, None, q.shape[0]).to(
            str(q.device)
        ).as_tensors(), indices

    key = q.device, indptr.data_ptr(), indptr.shape[0], indices.data_ptr()
    csr, _ = _GRAPHS.setdefault(indptr.untyped_storage(), Memo()).build(key, q, build)
    pattern = pattern_of(csr, directed, backend, threshold, max(q.shape[2], v.shape[2]), q.dtype)
    q, k, v = q.contiguous(), k.contiguous(), v.contiguous()
    return pattern, kernels.Operands(q, k, v, scale, Dropout.of(p, seed))


@torch.library.custom_op("trigraph::attention", mutates_args=(), tags=_TAGS)
def attend(
    q: Tensor, k: Tensor, v: Tensor, indptr: Tensor, indices: Tensor, seed: Tensor | None,
    scale: float, p: float, directed: bool, backend: str | None, threshold: int,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """The output and the stats."""
    options = scale, p, directed, backend, threshold
    return kernels.forward(*_prepared(q, k, v, indptr, indices, seed, *options))


@torch.library.custom_op("trigraph::attention_backward", mutates_args=(), tags=_TAGS)
def _gradients(
    grad: Tensor, out: Tensor, stats: Tensor,
    q: Tensor, k: Tensor, v: Tensor, indptr: Tensor, indices: Tensor, seed: Tensor | None,
    scale: float, p: float, directed: bool, backend: str | None, threshold: int,
) -> tuple[Tensor, Tensor, Tensor]:  # fmt: skip
    pattern, given = _prepared(
        q, k, v, indptr, indices, seed, scale, p, directed, backend, threshold
    )
    return kernels.backward(pattern, given, out.contiguous(), stats.contiguous(), grad)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*output, *inputs[:6])
    ctx.options = inputs[6:]


def _backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return *_gradients(grad, *ctx.saved_tensors, *ctx.options), *[None] * 8


attend.register_fake(lambda q, k, v, *_: kernels.empty_results(q, v))
attend.register_autograd(_backward, setup_context=_remember)
_gradients.register_fake(lambda *given: tuple(x.new_empty(x.shape) for x in given[3:6]))
