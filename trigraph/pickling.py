"""Pickling that any process can load.

Between processes, torch sends a tensor by sharing its memory. On the CPU that moves the storage
from under every NumPy view of it, and needs the sender to stay alive. A CUDA tensor kills the
forked worker that receives it. So tensors travel as NumPy arrays, like all else.

Old pickles name `_Packed` and `_rebuild`, so both must keep their names and their arguments.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from trigraph.errors import warn
from trigraph.kernels import arrays
from trigraph.kernels.csr import Csr

C = TypeVar("C", bound=type)


class _Packed(NamedTuple):
    on_host: Any  # a NumPy array, or a `Csr` of them
    device: str


def portable(cls: C) -> C:
    """Pickle this class's tensors and matrices by value. They return to their GPU if they can."""
    cls.__reduce_ex__ = _reduce  # type: ignore[method-assign, assignment]
    return cls


def _reduce(self: Any, protocol: int) -> tuple[Any, ...]:
    reduced: Any = object.__reduce_ex__(self, max(protocol, 2))
    build, args, *rest = reduced
    parts = args, rest[0] if rest else None
    return _rebuild, (build, _mapped(parts, _pack))


def _pack(value: Any) -> Any:
    if isinstance(value, Csr):
        return _Packed(value.to(arrays.CPU), value.device)
    return _Packed(arrays.to_numpy(value), str(value.device)) if arrays.is_tensor(value) else value


def _unpack(value: Any, device: str | None = None) -> Any:
    if not isinstance(value, _Packed):
        return value
    move = Csr.to if isinstance(value.on_host, Csr) else arrays.to_device
    return move(value.on_host, device or str(value.device))  # Release 0.1.0 kept a `torch.device`.


def _rebuild(build: Callable[..., Any], packed: tuple[Any, Any]) -> Any:
    # An error here would kill a pool's worker, and leave the pool waiting for ever.
    try:
        args, state = _mapped(packed, _unpack)
    except (RuntimeError, AssertionError) as error:
        cause = str(error).partition(".")[0]
        warn(f"data that was pickled on a GPU is loaded on the CPU ({cause})")
        args, state = _mapped(packed, lambda value: _unpack(value, arrays.CPU))
    built = build(*args)
    vars(built).update(state or {})
    return built


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) is dict:
        return {key: _mapped(each, change) for key, each in value.items()}
    return tuple(_mapped(each, change) for each in value) if type(value) is tuple else change(value)
