"""The typed interface that attention's two backends fill, and the choice between them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor

from trigraph.kernels.choice import ON_THE_HOST, check_backend_name, choose_name
from trigraph.kernels.devices import UnavailableError
from trigraph.kernels.fallback import backend as _settled  # noqa: F401 (it makes MKL's first calls)

if TYPE_CHECKING:
    from trigraph.kernels.attention.blocks import BlockLayout, Blocks
    from trigraph.kernels.attention.core import Operands
    from trigraph.kernels.attention.fallback.dropout import Dropout
    from trigraph.kernels.attention.rows import RowTiles

Plan = TypeVar("Plan", contravariant=True)


class Passes(Protocol, Generic[Plan]):
    """The three passes over one kind of plan. See `fallback.rows` for the contract."""

    def attend(self, plan: Plan, given: Operands, out: Tensor, stats: Tensor, /) -> None: ...

    def query_gradient(
        self, plan: Plan, given: Operands, out: Tensor, grad: Tensor, stats: Tensor,
        delta: Tensor, dq: Tensor, /,
    ) -> None: ...  # fmt: skip

    def key_gradients(
        self, plan: Plan, given: Operands, grad: Tensor, stats: Tensor,
        delta: Tensor, dk: Tensor, dv: Tensor, /,
    ) -> None: ...  # fmt: skip


class AttentionBackend(NamedTuple):
    name: str
    rows: Passes[RowTiles]
    blocks: Passes[Blocks]
    scores: Callable[[Tensor, Tensor, BlockLayout, float, Tensor], None]
    drop: Callable[[Tensor, Dropout, Tensor], None]


def refuse_host_backends(name: str | None) -> None:
    check_backend_name(name)
    if name in ON_THE_HOST:
        raise UnavailableError(
            f"backend={name!r} cannot run: it has no attention or dropout; use 'torch' or None"
        )


def choose(name: str | None, device: torch.device, work: int) -> AttentionBackend:
    refuse_host_backends(name)
    return _named(choose_name(name, str(device), work if device.type == "cuda" else 0, "torch"))


@cache
def _named(name: str) -> AttentionBackend:
    if name == "triton":
        from trigraph.kernels.attention.gpu import blocks, dropout, rows, scores

        return AttentionBackend(name, rows, blocks, scores.scores, dropout.drop)
    return _in_torch()


def _in_torch() -> AttentionBackend:
    from trigraph.kernels.attention.fallback import blocks, dropout, rows, scores

    return AttentionBackend("torch", rows, blocks, scores.scores, dropout.drop)
