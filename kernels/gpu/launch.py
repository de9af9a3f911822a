"""How every Triton kernel here is declared and launched."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
import triton

from trigraph.kernels.choice import interpreting
from trigraph.kernels.devices import UnavailableError
from trigraph.kernels.readiness import BUILD_ERRORS, cannot_build

# The module and name of every kernel declared, so that tests can tell that none is left out.
KERNELS: set[tuple[str, str]] = set()

# Triton's default for this is not the same in all releases, and results would follow it.
OPTIONS = {"enable_fp_fusion": True}

MOST_RESIDENT = 256

_compiled: dict[tuple[Any, ...], Compiled] = {}
_compiling = threading.Lock()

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


def launch(function: Any, grid: int | tuple[int, ...], *args: Any, **constants: Any) -> Any:
    """Run a kernel on the device of its first tensor. Tests watch `run` to see what is launched."""
    grid = (grid,) if isinstance(grid, int) else grid
    if not all(grid):
        return None
    index = next(arg for arg in args if isinstance(arg, torch.Tensor)).get_device()
    if index < 0 or index == torch._C._cuda_getDevice():
        return run(function, grid, args, constants, index)
    with torch.cuda.device(index):
        return run(function, grid, args, constants, index)


@cache
def resident_programs(gpu: int) -> int:
    """How many programs can meet at a barrier. The interpreter runs them in turn, so there one."""
    if gpu < 0 or interpreting():
        return 1
    return min(torch.cuda.get_device_properties(gpu).multi_processor_count, MOST_RESIDENT)


def refuses_cooperation(error: RuntimeError) -> bool:
    """Whether only a share of this GPU is ours, or it has no cooperative launches."""
    return "cooperative" in str(error) or "not supported" in str(error)


def launch_together(function: Any, most: int, *args: Any, **constants: Any) -> None:
    """Launch up to `most` programs that all run at once. The first argument is a tensor."""
    programs = min(most, resident_programs(args[0].get_device()))
    try:
        launch(function, programs, *args, launch_cooperative_grid=True, **constants)
    except RuntimeError as error:
        if not refuses_cooperation(error):
            raise
        launch(function, 1, *args, **constants)


class Compiled(NamedTuple):
    """One variant of a kernel, with the constants that follow its other arguments."""

    kernel: Any
    trailing: list[Any]

    def start(self, grid: tuple[int, ...], gpu: int, *raw: Any) -> None:
        """Launch on the current stream of the current device. Tensors may be addresses."""
        kernel, stream = self.kernel, torch._C._cuda_getCurrentRawStream(gpu)
        head = *grid, stream, kernel.function, kernel.packed_metadata, None, None, None
        kernel.run(*head, *raw, *self.trailing)


def run(
    function: Any, grid: tuple[int, ...], args: tuple[Any, ...], constants: dict[str, Any], gpu: int
) -> Compiled | None:
    """Launch, going straight to the compiled kernel if this variant has run before.

    Triton's own dispatch takes the host several times as long, which is more than many of these
    kernels take the GPU.
    """
    if gpu < 0 or not isinstance(function, triton.JITFunction):
        function[grid](*args, **constants)
        return None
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
        known.start((*grid, 1, 1)[:3], gpu, *raw)
        return known
    compiled = _compile_and_run(function, grid, args, constants)
    leading, rest = function.params[: len(args)], function.params[len(args) :]
    # The key tells variants apart only if constants come by keyword and nothing else does.
    if all(p.is_constexpr for p in rest) and all(map(_has_one_type, leading, args)):
        _compiled[variant] = Compiled(compiled, [constants.get(p.name, p.default) for p in rest])
    return _compiled.get(variant)


def _compile_and_run(
    function: Any, grid: tuple[int, ...], args: tuple[Any, ...], constants: dict[str, Any]
) -> Any:
    try:
        with _compiling:  # Triton loads a kernel in several steps, which threads must not mix.
            return function[grid](*args, **{**OPTIONS, **constants})
    except (*BUILD_ERRORS, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "C compiler" not in str(error):
            raise
        way_out = "or pass backend='torch' or device='cpu'"
        raise UnavailableError(f"{cannot_build(error)}, {way_out}") from error


class Bound:
    """A launch that is repeated with other first arguments. The rest is bound once."""

    def __init__(self, function: Any, programs: int, *fixed: Any, **constants: Any) -> None:
        self._function, self._grid, self._constants = function, (programs, 1, 1), constants
        self.programs, self._fixed = programs, fixed
        self._variants = dict[tuple[Any, ...], Compiled]()
        self._raw = [arg.data_ptr() if getattr(arg, "is_cuda", False) else arg for arg in fixed]

    def __call__(self, gpu: int, *first: torch.Tensor | int | None) -> None:
        """`gpu` is the index of the device of all tensors, or -1. No integer may be specialized."""
        raw: list[int | None] = []
        key: list[Any] = [gpu]
        for arg in first:
            if arg is None or isinstance(arg, int):
                raw.append(arg)
                key.append(arg is None)
            else:
                raw.append(address := arg.data_ptr())
                key += arg.dtype, address % 16 == 0
        known = self._variants.get(variant := tuple(key))
        if known is not None and gpu == torch._C._cuda_getDevice():
            known.start(self._grid, gpu, *raw, *self._raw)
        elif known := launch(self._function, self._grid, *first, *self._fixed, **self._constants):
            self._variants[variant] = known


def _has_one_type(parameter: Any, arg: Any) -> bool:
    """Whether any other value of this argument's type would compile alike."""
    is_scalar = not (arg is None or isinstance(arg, torch.Tensor))
    return not parameter.is_constexpr and (not is_scalar or bool(parameter.annotation_type))


def _specialization(arg: Any) -> Any:
    """What Triton would tell apart in an argument of an `aligned_kernel`."""
    if isinstance(arg, torch.Tensor):
        return arg.data_ptr() % 16 == 0
    return (arg == 1, arg % 16 == 0) if isinstance(arg, int) else None
