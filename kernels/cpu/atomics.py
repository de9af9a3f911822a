"""Operations on one element of a contiguous integer vector that several threads may share.

Each returns what the element held before. None orders any other access to memory.
"""

from __future__ import annotations

from typing import Any

import numba
from numba.extending import intrinsic


def _element(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The element's address, and the remaining arguments in its type."""
    vector, index, *kinds = signature.args
    data = context.make_array(vector)(context, builder, args[0]).data
    offset = context.cast(builder, args[1], index, numba.int64)
    given = zip(args[2:], kinds, strict=True)
    values = [context.cast(builder, value, kind, vector.dtype) for value, kind in given]
    return [builder.gep(data, [offset]), *values]


@intrinsic
def fetch_add(typing_context: Any, vector: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", *_element(context, builder, signature, args), "monotonic")

    return vector.dtype(vector, index, value), generate


@intrinsic
def fetch_min(typing_context: Any, vector: Any, index: Any, value: Any) -> Any:
    op = "min" if vector.dtype.signed else "umin"

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw(op, *_element(context, builder, signature, args), "monotonic")

    return vector.dtype(vector, index, value), generate


@intrinsic
def compare_and_swap(typing_context: Any, vector: Any, index: Any, old: Any, new: Any) -> Any:
    """Write `new` if the element holds `old`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        outcome = builder.cmpxchg(*_element(context, builder, signature, args), "monotonic")
        return builder.extract_value(outcome, 0)

    return vector.dtype(vector, index, old, new), generate
