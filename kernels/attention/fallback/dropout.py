"""Philox-4x32-10 in plain torch, and the masks that every backend draws from it.

The 64-bit seed is the key. One counter yields four words, which serve four neighbours:

    element e of a tensor            word e % 4 of the counter (low(e // 4), high(e // 4), 0, 0)
    weight of edge i -> j in head h  word j % 4 of the counter (j // 4, i, h, 1)
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

_LOW = 0xFFFFFFFF
_ROUNDS = 10
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85


class Dropout(NamedTuple):
    """A word keeps its element if its top 31 bits exceed `cutoff`. What is kept grows by `boost`.

    `seed` is an int64 scalar on the device, or None for no dropout.
    """

    seed: Tensor | None
    cutoff: int
    boost: float

    @classmethod
    def of(cls, p: float, seed: Tensor | None) -> Dropout:
        return cls(seed, round(p * 2**31) - 1, 1 / (1 - p) if p < 1 else 0.0)


def philox(seed: Tensor, c0: Tensor, c1: Tensor, c2: Tensor | int, c3: Tensor | int) -> Tensor:
    """The four words of each counter, along a new last axis. Words are 32 bits held in int64."""
    steps = torch.arange(_ROUNDS, device=seed.device)
    keys = (seed + steps * _KEY_STEPS[0]) & _LOW, ((seed >> 32) + steps * _KEY_STEPS[1]) & _LOW
    for k0, k1 in zip(*keys, strict=True):
        # The products wrap, which leaves their 64 bits right. Stray high bits in c1 and c3 are
        # cleared when those are next used.
        first, second = c0 * _MULTIPLIERS[0], c2 * _MULTIPLIERS[1]
        c0 = ((second >> 32) ^ c1 ^ k0).bitwise_and_(_LOW)
        c2 = ((first >> 32) ^ c3 ^ k1).bitwise_and_(_LOW)
        c1, c3 = second, first  # type: ignore[assignment]
    return torch.stack([c0, c1, c2, c3], -1).bitwise_and_(_LOW)  # type: ignore[list-item]


def keeps_edges(dropout: Dropout, query: Tensor, key: Tensor, head: Tensor) -> Tensor:
    """Which attention weights survive. The three int64 tensors broadcast together."""
    assert dropout.seed is not None
    words = philox(dropout.seed, key >> 2, query, head, 1)
    word = words.gather(-1, (key & 3).expand(words.shape[:-1])[..., None]).squeeze(-1)
    return word >> 1 > dropout.cutoff


def drop(x: Tensor, dropout: Dropout, out: Tensor, first: int = 0) -> None:
    """Write the dropout of the contiguous `x`, which starts at the offset `4 * first`.

    The product is taken in float32, or float64 if `x` is. A dropped element is 0 whatever it was.
    """
    assert dropout.seed is not None
    x, out = x.view(-1), out.view(-1)
    chunk = 1 << (18 if x.device.type == "cpu" else 24)
    for start in range(0, x.shape[0], chunk):
        part = x[start : start + chunk].to(torch.promote_types(x.dtype, torch.float32))
        counter = torch.arange((part.shape[0] + 3) // 4, device=x.device) + (first + start // 4)
        words = philox(dropout.seed, counter & _LOW, counter >> 32, 0, 0).view(-1)
        keep = words[: part.shape[0]] >> 1 > dropout.cutoff
        out[start : start + chunk] = torch.where(keep, part * dropout.boost, 0)
