"""Tensors between the ranks: over NCCL if each has a GPU of its own, and else through the host."""

from __future__ import annotations

import os
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from trigraph.distributed.ranks import Ranks
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.devices import DeviceLike, resolve_device
from trigraph.kernels.sums import pairwise_sum

# How many items a rank sends in one round of an exchange.
PIECE = {"cpu": 1 << 18, "cuda": 1 << 24}

NOBODY = -1


def own_device(asked: DeviceLike) -> torch.device:
    """This rank's device. The default is a GPU if the machine has one for each of its ranks."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if asked is None:
        asked = "cuda" if gpus >= int(os.environ.get("LOCAL_WORLD_SIZE", 1)) else "cpu"
    if str(asked) == "cuda" and gpus and "LOCAL_RANK" in os.environ:
        asked = int(os.environ["LOCAL_RANK"]) % gpus
    return torch.device(resolve_device(asked))


class Link:
    """The collectives for tensors on one device of each rank."""

    def __init__(self, ranks: Ranks, device: torch.device) -> None:
        self.ranks, self.device = ranks, device
        gpu = str(torch.cuda.get_device_properties(device).uuid) if device.type == "cuda" else None
        gpus = tuple(ranks.gather(gpu))
        direct = None not in gpus and len(set(gpus)) == len(gpus) and dist.is_nccl_available()
        self._gpus: tuple[str, ...] | None = gpus if direct else None
        self.wire = device if direct else torch.device("cpu")
        ranks.group(self._gpus)

    def _run(self, collective: Callable[..., Any], *args: Any, **options: Any) -> Any:
        with self.ranks.talking():
            return collective(*args, group=self.ranks.group(self._gpus), **options)

    def reduce(self, tensor: Array, op: Any = dist.ReduceOp.SUM) -> Array:
        """Combine the ranks' arrays, in no stated order. `tensor` may be overwritten."""
        wired = arrays.to_tensor(tensor).to(self.wire)
        self._run(dist.all_reduce, wired, op)
        return arrays.beside(wired, tensor)

    def pool(self, sums: Array) -> Array:
        """Add up small arrays to the same bits on every rank, at `pairwise_depth(ranks.count)`."""
        wired = arrays.to_tensor(sums).to(self.wire).contiguous()
        everyone = wired.new_empty((self.ranks.count, *sums.shape))
        self._run(dist.all_gather, list(everyone.unbind()), wired)
        return arrays.beside(pairwise_sum(everyone), sums)

    def concatenate(self, own: Array, cuts: list[int], out: Tensor | None = None) -> Array:
        """Put each rank r's vector at `cuts[r]:cuts[r + 1]`. `out` is a buffer on `wire`.

        This is how NCCL gathers uneven pieces, which gloo's `all_gather` refuses.
        """
        sent = arrays.to_tensor(own)
        out = sent.new_empty(cuts[-1], device=self.wire) if out is None else out
        pieces = [out[start:end] for start, end in pairwise(cuts)]
        pieces[self.ranks.rank].copy_(sent)
        pending = [
            self._run(dist.broadcast, piece, rank, async_op=True)
            for rank, piece in enumerate(pieces)
            if len(piece)
        ]
        with self.ranks.talking():
            for work in pending:
                work.wait()
        return arrays.beside(out, own)

    def exchange(self, columns: list[Tensor], address: Callable[..., Tensor]) -> list[Tensor]:
        """Send the rows of a table to their ranks, a piece at a time.

        `address` takes a piece of each column and gives, for each row, one or more ranks, which may
        be NOBODY. Rows arrive in the order of their senders, and then in their own.
        """
        count, size = self.ranks.count, PIECE[self.device.type]
        rounds = max(1, -(-max(self.ranks.gather(len(columns[0]))) // size))
        pieces = [[c[i * size : (i + 1) * size] for c in columns] for i in range(rounds)]
        tallies = [torch.bincount(address(*p).flatten() + 1, minlength=count + 1) for p in pieces]
        sent = torch.stack(tallies, 1)[1:]
        due = self._swap(sent.flatten(), [rounds] * count, [rounds] * count).view(count, -1).cpu()
        starts = (due.flatten().cumsum(0).view_as(due) - due).T.tolist()
        received = [c.new_empty(int(due.sum())) for c in columns]

        for piece, out, back, places in zip(
            pieces, sent.T.tolist(), due.T.tolist(), starts, strict=True
        ):
            owners = address(*piece)
            order = _stable_order(owners.flatten())[owners.numel() - sum(out) :]
            order = order if owners.ndim == 1 else order // owners.shape[1]
            for column, whole in zip(piece, received, strict=True):
                arrived = self._swap(column.index_select(0, order), out, back).split(back)
                for place, part in zip(places, arrived, strict=True):
                    whole[place : place + len(part)] = part
        return received

    def _swap(self, items: Tensor, out: list[int], back: list[int]) -> Tensor:
        wired = items.to(self.wire)
        arrived = wired.new_empty(sum(back))
        self._run(dist.all_to_all_single, arrived, wired, back, out)
        return arrived


def _stable_order(owners: Tensor) -> Tensor:
    if owners.is_cpu:  # NumPy sorts 16-bit keys by radix.
        return torch.from_numpy(owners.short().numpy().argsort(kind="stable"))
    return owners.argsort(stable=True)
