"""From a caller's tensors to a backend, and to the arrays that it takes."""

from __future__ import annotations

from collections.abc import Callable
from typing import ParamSpec, TypeVar

import numpy as np
from torch import Tensor

from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.calls import public_call
from trigraph.kernels.choice import choose_backend
from trigraph.kernels.row_terms import widened
from trigraph.kernels.triage import resolve_threshold

P = ParamSpec("P")
R = TypeVar("R")


def on_tensors(function: Callable[P, R]) -> Callable[P, R]:
    """A `public_call` in which NumPy, like torch, says nothing of overflow or NaN."""
    return public_call(np.errstate(all="ignore")(function))


def backend_for(
    x: Tensor, work: float, name: str | None, hub_threshold: int | None = None
) -> Backend:
    """Whoever brings tensors has loaded torch, which is then the best for small work."""
    return choose_backend(name, str(x.device), work, resolve_threshold(hub_threshold), "torch")


def operand(x: Tensor, backend: Backend) -> Array:
    """`x` as `backend` takes it, without gradients."""
    # The kernels read raw memory, so a lazy negation (as in `z.conj().imag`) is carried out.
    x = x.detach().resolve_neg() if x.requires_grad or x.is_neg() else x
    return x if backend.takes_tensors else widened(x).numpy()
