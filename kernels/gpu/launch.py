"""How every Triton kernel here is declared and launched."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
import triton

from trigraph.kernels.choice import interpreting

# The module and name of every kernel declared, so that tests can tell that none is left out.
KERNELS: set[tuple[str, str]] = set()

_compiled: dict[tuple[Any, ...], tuple[Any, list[Any]]] = {}

# Tests turn this off, to launch with the GPU's geometry in the interpreter.
batched = cache(interpreting)


def batch(factor: int) -> int:
    """How many times as much work a program should take: `factor` in the interpreter, else 1.

    The interpreter pays for each operation of each program, whatever its size.
    """
    return factor if batched() else 1


def kernel(function: Callable[..., None]) -> Any:
    """`triton.jit`, compiled once whatever the sizes and the alignment of its arguments.

    Triton would otherwise build variants for sizes of 1, multiples of 16 and unaligned slices.
    Annotate sizes as `tl.int64` and floats as `tl.float64`: bare ones are 32 bits wide.
    """
    return aligned_kernel()(function)


def aligned_kernel(*aligned: str) -> Callable[[Callable[..., None]], Any]:
    """Like `kernel`, but specialized on the named arguments, whose alignment allows wide loads."""

    def decorate(function: Callable[..., None]) -> Any:
        KERNELS.add((function.__module__, function.__name__))
        parameters = inspect.signature(function).parameters.values()
        plain = [p.name for p in parameters if "constexpr" not in str(p.annotation)]
        jitted = triton.jit(function, do_not_specialize=[p for p in plain if p not in aligned])
        jitted.aligned_places = [i for i, p in enumerate(parameters) if p.name in aligned]
        return jitted

    return decorate


def launch(function: Any, grid: int | tuple[int, ...], *args: Any, **constants: Any) -> None:
    """Run a kernel on the device of its first tensor. Tests watch `run` to see what is launched."""
    grid = (grid,) if isinstance(grid, int) else grid
    if not all(grid):
        return
    index = next(arg for arg in args if isinstance(arg, torch.Tensor)).get_device()
    if index >= 0 and index != torch.cuda.current_device():
        with torch.cuda.device(index):
            run(function, grid, args, constants, index)
    else:
        run(function, grid, args, constants, index)


def run(
    function: Any, grid: tuple[int, ...], args: tuple[Any, ...], constants: dict[str, Any], gpu: int
) -> None:
    """Launch, going straight to the compiled kernel if this variant has run before.

    Triton's own dispatch takes the host several times as long, which is more than many of these
    kernels take the GPU.
    """
    if gpu < 0 or not isinstance(function, triton.JITFunction):
        function[grid](*args, **constants)
        return
    raw, key = list(args), [id(function), gpu, *constants.items()]
    for place, arg in enumerate(args):
        if isinstance(arg, torch.Tensor):
            key.append(arg.dtype)
            if arg.is_cuda:  # Triton looks up and checks any other.
                raw[place] = arg.data_ptr()
        else:
            key.append(type(arg))
    key += [_specialization(args[place]) for place in function.aligned_places if place < len(args)]
    if (known := _compiled.get(variant := tuple(key))) is not None:
        compiled, trailing = known
        compiled[(*grid, 1, 1)](*raw, *trailing, stream=torch._C._cuda_getCurrentRawStream(gpu))
        return
    compiled = function[grid](*args, **constants)
    leading, rest = function.params[: len(args)], function.params[len(args) :]
    # The key tells variants apart only if constants come by keyword and nothing else does.
    if all(p.is_constexpr for p in rest) and all(map(_has_one_type, leading, args)):
        _compiled[variant] = compiled, [constants.get(p.name, p.default) for p in rest]


def _has_one_type(parameter: Any, arg: Any) -> bool:
    """Whether any other value of this argument's type would compile alike."""
    is_scalar = not (arg is None or isinstance(arg, torch.Tensor))
    return not parameter.is_constexpr and (not is_scalar or bool(parameter.annotation_type))


def _specialization(arg: Any) -> Any:
    """What Triton would tell apart in an argument of an `aligned_kernel`."""
    if isinstance(arg, torch.Tensor):
        return arg.data_ptr() % 16 == 0
    return (arg == 1, arg % 16 == 0) if isinstance(arg, int) else None
