"""What every public call does at its boundary: survive a fork, and explain a full GPU.

Once a parent has run a parallel torch operation, its forked child hangs in the first one of its
own. So in such a child, every public call runs torch on one thread. The package imports this module
at once, to learn of every fork from then on.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    from trigraph.kernels.shortage import Shortage

P = ParamSpec("P")
R = TypeVar("R")


def _is_forked_worker() -> bool:
    """Whether multiprocessing forked this process before this module was imported."""
    module = sys.modules.get("multiprocessing")
    if module is None or module.parent_process() is None:
        return False
    return bool(module.get_start_method(allow_none=True) in (None, "fork"))


_forked_with_torch = "torch" in sys.modules and _is_forked_worker()


def _note_fork() -> None:
    global _forked_with_torch
    _forked_with_torch = "torch" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def shortage_behind(error: Exception) -> Shortage | None:
    """The facts, if `error` says that a GPU is full."""
    if not isinstance(error, RuntimeError) or "torch" not in sys.modules:
        return None
    from trigraph.kernels.shortage import Shortage

    return Shortage.behind(error)


def public_call(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a public call, or a backward pass, that may run torch operations."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        if _forked_with_torch:
            sys.modules["torch"].set_num_threads(1)
        try:
            return function(*args, **kwargs)
        except RuntimeError as error:
            if (shortage := shortage_behind(error)) is None:
                raise
        # Raised out here, it has no context whose traceback would keep GPU memory alive.
        raise shortage.error()

    return guarded
