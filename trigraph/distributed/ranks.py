"""The processes that work together, and how a fault on one becomes an error on all.

They talk in a gloo group of their own, whose timeout is ours to set. Work that may fail on one rank
alone runs under `agreed`, and then every rank raises. Any other fault leaves the ranks out of step:
the rest notice a closed connection or run into the timeout, and all refuse further calls.
"""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import count
from typing import Any

import torch.distributed as dist

from trigraph.kernels.calls import shortage_behind
from trigraph.kernels.checks import real_number
from trigraph.sharded import RankLostError

TIMEOUT = 300.0

_KINDS = ValueError, TypeError, FileNotFoundError, OSError, MemoryError


class Ranks:
    def __init__(self, timeout: float) -> None:
        self.rank, self.count, self.timeout = dist.get_rank(), dist.get_world_size(), timeout
        self.in_step = True
        self.numbers = count(1)
        self._agreed_error: BaseException | None = None
        self._groups: dict[Any, Any] = {}
        self._world = dist.group.WORLD
        self.group()

    def group(self, gpus: tuple[str, ...] | None = None) -> Any:
        """The gloo group, or the NCCL group between these GPUs. All ranks make one together."""
        if gpus not in self._groups:
            backend, limit = "gloo" if gpus is None else "nccl", timedelta(seconds=self.timeout)
            with _talking(self.timeout):
                self._groups[gpus] = dist.new_group(backend=backend, timeout=limit)
        return self._groups[gpus]

    @contextmanager
    def talking(self) -> Iterator[None]:
        """Around each collective."""
        try:
            with _talking(self.timeout):
                yield
        except RankLostError:
            self.in_step = False
            raise

    @contextmanager
    def call(self) -> Iterator[None]:
        """Around each public call, which opens with `agreed`."""
        if not self.in_step:
            raise RankLostError(
                "the ranks are out of step: an earlier call broke off on this one, or another "
                "thread is in the middle of one"
            )
        self.in_step = False
        try:
            yield
            self.in_step = True
        except Exception as error:
            self.in_step = error is self._agreed_error
            raise
        finally:
            self._agreed_error = None

    def gather(self, item: Any) -> list[Any]:
        """Every rank's small object."""
        items: list[Any] = [None] * self.count
        with self.talking():
            dist.all_gather_object(items, item, group=self.group())
        return items

    @contextmanager
    def agreed(self, step: str) -> Iterator[dict[str, Any]]:
        """Run local work, without collectives. If it fails on any rank, all raise the first error.

        Whatever the work puts into the dict must be equal on every rank.
        """
        same: dict[str, Any] = {"what to do": step}
        own, fault = None, None
        try:
            yield same
        except Exception as error:
            own, fault = error, _describe(error)
        faults, views = zip(*self.gather((fault, None if fault else same)), strict=True)
        if own is not None and len(set(faults)) == 1:
            self._agreed_error = own
            raise own
        if (shared := _first_fault(faults) or _first_difference(views)) is not None:
            self._agreed_error = shared
            raise shared from own


def _describe(error: Exception) -> tuple[type[Exception], str]:
    if (shortage := shortage_behind(error)) is not None:
        return MemoryError, f"{shortage.describe()}; use more ranks, or device='cpu'"
    kind = next((each for each in _KINDS if isinstance(error, each)), RuntimeError)
    return kind, str(error) or type(error).__name__


def _first_fault(faults: tuple[Any, ...]) -> Exception | None:
    return next((f[0](f"rank {rank}: {f[1]}") for rank, f in enumerate(faults) if f), None)


def _first_difference(views: tuple[dict[str, Any], ...]) -> Exception | None:
    for rank, view in enumerate(views):
        for name, value in views[0].items():
            if view[name] != value:
                return ValueError(
                    f"the ranks disagree on {name}: {value} on rank 0, and {view[name]} on rank "
                    f"{rank}"
                )
    return None


@contextmanager
def _talking(timeout: float) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise RankLostError(
            f"another rank has died, or has not answered within the timeout of {timeout:g} s "
            f"({cause})"
        ) from error


_joined: dict[float, Ranks] = {}
_started_here = False


def join(timeout: float) -> Ranks:
    """Meet the other ranks, and start torch.distributed unless the caller has."""
    global _started_here
    if not 0 < (timeout := real_number("timeout", timeout)) <= 1e6:
        raise ValueError(f"timeout must be above 0 and at most a million seconds, not {timeout:g}")
    if not dist.is_available():
        raise ValueError("this build of torch has no torch.distributed")
    if not dist.is_initialized():
        if not {"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"} <= os.environ.keys():
            raise ValueError(
                "this process is no rank of a distributed run; start it with "
                "`torchrun --nproc-per-node N`"
            )
        with _talking(timeout):
            dist.init_process_group("gloo", timeout=timedelta(seconds=timeout))
        _started_here = True
    if timeout not in _joined or _joined[timeout]._world is not dist.group.WORLD:
        _joined[timeout] = Ranks(timeout)
    return _joined[timeout]


@atexit.register
def _leave() -> None:
    """A group's threads may abort the process if they outlive the interpreter."""
    if _started_here and dist.is_initialized():
        dist.destroy_process_group()
    for ranks in _joined.values():
        ranks._groups.clear()
        ranks._world = None
