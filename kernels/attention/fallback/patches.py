"""Attention in plain torch, on one small batch of dense patches at a time.

A patch pairs a few nodes of its own with every node that they see: one row with its neighbours, or
one block row with its blocks. Patches of about one length are padded into a batch.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from trigraph.kernels.attention.core import Operands
from trigraph.kernels.attention.fallback.dropout import keeps_edges

# About how many numbers the largest temporary of a batch holds.
BATCH_ON_CPU = 1 << 19
BATCH_ELSEWHERE = 1 << 24


class Patches(NamedTuple):
    """`own` is (patches, m), `other` (patches, l) and `allowed` (patches, m, l).

    Padding repeats valid nodes, and is not allowed. Results are (patches, m, heads, ...).
    """

    own: Tensor
    other: Tensor
    allowed: Tensor

    def attend(self, given: Operands) -> tuple[Tensor, Tensor]:
        """The output and the stats."""
        scores = _products(_gather(given.q, self.own), _gather(given.k, self.other))
        scores.masked_fill_(~self.allowed[:, None], -torch.inf)
        top = scores.amax(3, keepdim=True).clamp_(min=torch.finfo(scores.dtype).min)
        weights = scores.sub_(top).mul_(given.rate).exp2_()
        # The largest weight is 1, so this changes only the rows that see nothing.
        total = weights.sum(3, keepdim=True).clamp_(min=1)
        weights = self._dropped(given, weights, transposed=False)
        out = _mix(weights, self._seen(given.v)).div_(total)
        return out.transpose(1, 2), torch.cat([top, total.log2_()], 3).transpose(1, 2)

    def query_gradient(
        self, given: Operands, out: Tensor, grad: Tensor, stats: Tensor
    ) -> tuple[Tensor, Tensor]:
        """dq and delta."""
        k, grad = self._seen(given.k), _gather(grad, self.own)
        delta = (grad * _gather(out, self.own)).sum(3, keepdim=True)
        top, log_total = _gather(stats, self.own).split(1, 3)
        weights = self._weights(given, _products(_gather(given.q, self.own), k), top, log_total)
        pull = self._dropped(given, _products(grad, self._seen(given.v)), transposed=False)
        dq = _mix(pull.sub_(delta).mul_(weights), k).mul_(given.scale)
        return dq.transpose(1, 2), delta.squeeze(3).transpose(1, 2)

    def key_gradients(
        self, given: Operands, grad: Tensor, stats: Tensor, delta: Tensor
    ) -> tuple[Tensor, Tensor]:
        """dk and dv, on patches of the transpose."""
        q, grad = self._seen(given.q), self._seen(grad)
        top, log_total = self._seen(stats).mT.split(1, 2)
        weights = self._weights(given, _products(_gather(given.k, self.own), q), top, log_total)
        kept = self._dropped(given, weights, transposed=True)
        slopes = _products(_gather(given.v, self.own), grad).mul_(kept)
        slopes.sub_(weights * self._seen(delta[..., None]).mT)
        return _mix(slopes, q).mul_(given.scale).transpose(1, 2), _mix(kept, grad).transpose(1, 2)

    def _seen(self, x: Tensor) -> Tensor:
        return _gather(x, self.other)

    def _weights(self, given: Operands, scores: Tensor, top: Tensor, log_total: Tensor) -> Tensor:
        # A matrix product may round differently from the one that found the maximum.
        exponents = scores.sub_(top).clamp_(max=0).mul_(given.rate).sub_(log_total)
        return exponents.exp2_().masked_fill_(~self.allowed[:, None], 0)

    def _dropped(self, given: Operands, x: Tensor, transposed: bool) -> Tensor:
        if given.dropout.seed is None:
            return x
        own, other = self.own[:, None, :, None], self.other[:, None, None, :]
        query, key = (other, own) if transposed else (own, other)
        head = torch.arange(x.shape[1], device=x.device)[:, None, None]
        return torch.where(keeps_edges(given.dropout, query, key, head), x * given.dropout.boost, 0)


def _gather(x: Tensor, nodes: Tensor) -> Tensor:
    """(patches, heads, nodes, dim), in float32 or wider."""
    heads = x.shape[1]
    index = nodes[:, None] * heads + torch.arange(heads, device=x.device)[:, None]
    picked = x.flatten(0, 1).index_select(0, index.view(-1)).view(*index.shape, x.shape[2])
    return picked.to(torch.promote_types(x.dtype, torch.float32))


def _products(own: Tensor, other: Tensor) -> Tensor:
    if own.shape[2] == 1:
        # This adds in one order for an edge and for its transpose, so both get the same score.
        return (own * other).sum(3).unsqueeze(2)
    return _mix(own, other.mT)


def _mix(weights: Tensor, vectors: Tensor) -> Tensor:
    # Autocast leaves alone an operation that is given its output.
    out = weights.new_empty((*weights.shape[:-1], vectors.shape[-1]))
    return torch.matmul(weights, vectors, out=out)


def batches(lengths: Tensor, cost: int) -> Iterator[tuple[slice, int]]:
    """Cut descending lengths into batches, each with its longest. The zeros are left out.

    `cost` is how many numbers a unit of length takes. At most a quarter of a batch is padding.
    """
    room = (BATCH_ON_CPU if lengths.device.type == "cpu" else BATCH_ELSEWHERE) // cost
    rising = lengths.neg().cpu().numpy()
    start = 0
    while start < len(rising) and (longest := -int(rising[start])):
        similar = int(rising.searchsorted(rising.dtype.type(-(longest * 3 // 4))))
        end = min(similar, start + max(room // longest, 1))
        yield slice(start, end), longest
        start = end
