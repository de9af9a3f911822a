"""Handing a job to the CPU when it is a long chain of steps, each of which waits for the last."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from trigraph.kernels import arrays
from trigraph.kernels.arrays import CPU, Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.choice import choose_backend
from trigraph.kernels.csr import Csr
from trigraph.kernels.generic.frontier import TooDeepError


def at_any_depth(
    method: Callable[[Backend], Callable[..., Array]], backend: Backend, csr: Csr, *args: Any
) -> tuple[Array, str]:
    """`method(backend)(csr, *args)` beside `csr`, and the name of the backend that finished it."""
    try:
        return method(backend)(csr, *args), backend.name
    except TooDeepError:
        host = choose_backend(None, CPU, csr.nnz)
    return arrays.beside(method(host)(*map(on_host, (csr, *args))), csr.indptr), host.name


def on_host(value: Any) -> Any:
    """An argument in NumPy's arrays. A matrix keeps its copy."""
    if isinstance(value, Csr) and arrays.is_tensor(value.indptr):
        return value.kept(CPU, partial(value.to, CPU))
    return arrays.to_numpy(value) if arrays.is_tensor(value) else value
