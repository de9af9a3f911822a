"""Exceptions and warnings."""

from __future__ import annotations

import sys
import warnings
from typing import Any

from trigraph.kernels.messages import brief as brief

# `graph_call` may put a frame of torch.compile's between two of ours.
_INSIDE = f"{__name__.partition('.')[0]}.", "torch._dynamo."


class ConvergenceError(RuntimeError):
    """An iterative solver could not meet `tol`. `result` holds its last iterate."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.result)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the first caller outside this package."""
    frame: Any = sys._getframe()
    level = 1
    while frame is not None and f"{frame.f_globals.get('__name__')}.".startswith(_INSIDE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
