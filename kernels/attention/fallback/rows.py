"""Attention over CSR rows in plain torch. `kernels.attention` has the formulas.

Every tensor is contiguous and not empty. `stats` is (queries, heads, 2) and `delta` is (queries,
heads), both in float32 or wider. Each function writes all of its outputs, which come last.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor

from trigraph.kernels.attention.core import Operands
from trigraph.kernels.attention.fallback.patches import Patches, batches
from trigraph.kernels.attention.rows import RowTiles


def attend(tiles: RowTiles, given: Operands, out: Tensor, stats: Tensor) -> None:
    """The output, and each query's largest product and log2 normalizer. An empty row gets zeros."""
    results, statistics = _Sink(tiles, out), _Sink(tiles, stats)
    for chosen, in_hubs, patches in _patches(tiles, given):
        for sink, values in zip((results, statistics), patches.attend(given), strict=True):
            sink.put(chosen, in_hubs, values)
    tiles.merge_hubs(results.partials, statistics.partials, given.rate, out, stats)


def query_gradient(
    tiles: RowTiles,
    given: Operands,
    out: Tensor,
    grad: Tensor,
    stats: Tensor,
    delta: Tensor,
    dq: Tensor,
) -> None:
    """`delta` and the gradient of q, where `grad` is that of `out`."""
    sink = _Sink(tiles, dq)
    for chosen, in_hubs, patches in _patches(tiles, given):
        values, deltas = patches.query_gradient(given, out, grad, stats)
        sink.put(chosen, in_hubs, values)
        delta[patches.own] = deltas
    tiles.add_hubs(sink.partials, dq)


def key_gradients(
    tiles: RowTiles,
    given: Operands,
    grad: Tensor,
    stats: Tensor,
    delta: Tensor,
    dk: Tensor,
    dv: Tensor,
) -> None:
    """The gradients of k and v. `tiles` is the plan of the transpose."""
    sinks = _Sink(tiles, dk), _Sink(tiles, dv)
    for chosen, in_hubs, patches in _patches(tiles, given):
        gradients = patches.key_gradients(given, grad, stats, delta)
        for sink, values in zip(sinks, gradients, strict=True):
            sink.put(chosen, in_hubs, values)
    for sink in sinks:
        tiles.add_hubs(sink.partials, sink.out)


class _Sink:
    """Takes the results of tiles: whole rows for `out`, and the pieces of hubs for `partials`."""

    def __init__(self, tiles: RowTiles, out: Tensor) -> None:
        self._rows, self.out, self.partials = tiles.rows, out.zero_(), tiles.partials(out)

    def put(self, chosen: Tensor, in_hubs: bool, values: Tensor) -> None:
        target, places = (self.partials, chosen) if in_hubs else (self.out, self._rows[chosen])
        target.index_copy_(0, places.long(), values[:, 0].to(target.dtype))


def _patches(tiles: RowTiles, given: Operands) -> Iterator[tuple[Tensor, bool, Patches]]:
    """Batches of tiles that are not empty: their numbers, whether they are of hubs, and patches."""
    device = tiles.rows.device
    cost = given.q.shape[1] * max(given.q.shape[2], given.v.shape[2], 8)
    pieces = tiles.lengths[: tiles.hub_tiles].argsort(descending=True, stable=True)
    whole = torch.arange(tiles.hub_tiles, len(tiles), device=device)
    for numbers, in_hubs in (pieces, True), (whole, False):
        lengths = tiles.lengths[numbers]
        for part, longest in batches(lengths, cost):
            chosen, length = numbers[part], lengths[part, None]
            steps = torch.arange(longest, device=device)
            other = tiles.indices[tiles.starts[chosen, None] + torch.minimum(steps, length - 1)]
            own = tiles.rows[chosen, None].long()
            yield chosen, in_hubs, Patches(own, other.long(), (steps < length)[:, None])
