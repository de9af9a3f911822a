"""What `torch.compile` needs to trace `G @ x`. Importing this does not import torch."""

from __future__ import annotations

import operator
import sys
import time
from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np

from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr

if TYPE_CHECKING:
    from torch import Tensor


class Handle(np.ndarray):
    """A number that stands for a square matrix.

    A tensor over this array keeps it alive, and so the matrix too, for as long as a backward pass
    may need it. A number is never used twice.
    """

    csr: Csr
    symmetric: bool
    backend_for: Callable[[Csr, int], Backend]

    @staticmethod
    def of(csr: Csr, symmetric: bool, backend_for: Callable[[Csr, int], Backend]) -> Tensor:
        handle = Handle((1,), np.int64)
        handle.csr, handle.symmetric, handle.backend_for = csr, symmetric, backend_for
        handle[0] = number = next(_NUMBERS)
        _HANDLES[number] = handle
        return sys.modules["torch"].from_numpy(handle)

    @staticmethod
    def behind(tensor: Tensor) -> Handle:
        if (handle := _HANDLES.get(int(tensor))) is None:
            raise RuntimeError("the Graph of this compiled product no longer exists")
        return handle


_NUMBERS = count(time.time_ns())
_HANDLES = WeakValueDictionary[int, Handle]()


class WhileTracing(classmethod):
    """A `__torch_function__` that instances have only while `torch.compile` traces.

    That is the only way in which the tracer hands `@` to an object that is no tensor. At other
    times, functions such as `gradcheck` would take an object that has one for a tensor.

    The tracer swaps the operands and calls the reflected method, but its table has none for `@`.
    Without the entry that this adds, `G @ x` and `x @ G` would arrive as the same call.
    """

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is not None:
            tracer, torch = (
                sys.modules.get("torch._dynamo.variables.builtin"),
                sys.modules.get("torch"),
            )
            if tracer is None or torch is None or torch._guards.CompileContext.try_get() is None:
                raise AttributeError("__torch_function__")
            reflected = getattr(tracer, "BUILTIN_TO_TENSOR_RFN_MAP", {})
            reflected.setdefault(operator.matmul, torch.Tensor.__rmatmul__)
        return super().__get__(instance, owner)
