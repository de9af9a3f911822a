"""Watch Triton launches, and compile what was launched for sm_90, which needs no GPU.

The interpreter accepts code that the compiler refuses. It also replaces the compiler for the whole
process, so compiling happens in another one: this file, run as a script.
"""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[2]
_OPTIONS = ("num_warps", "num_stages", "launch_cooperative_grid")

# What a program may have on sm_86, sm_89 and sm_120.
SHARED_MEMORY = 99 * 1024


@contextmanager
def launches():
    """Yields a list that gains a description of each distinct variant launched."""
    from trigraph.kernels.gpu import launch

    variants, real = [], launch.run

    def watch(function, grid, args, constants, gpu):
        if (variant := _describe(function, args, constants)) not in variants:
            variants.append(variant)
        return real(function, grid, args, constants, gpu)

    with mock.patch.object(launch, "run", watch):
        yield variants


def _describe(function, args, constants):
    import inspect

    import torch
    from triton.runtime.jit import mangle_type

    signature = inspect.signature(function.fn)
    options = {key: value for key, value in constants.items() if key in _OPTIONS}
    bound = signature.bind(*args, **{k: v for k, v in constants.items() if k not in _OPTIONS})
    types, fixed = {}, {}
    for name, value in bound.arguments.items():
        annotation = str(signature.parameters[name].annotation)
        if value is None or "constexpr" in annotation:
            types[name] = "constexpr"
            fixed[name] = {"dtype": value.name} if hasattr(value, "primitive_bitwidth") else value
        elif isinstance(value, torch.Tensor):
            types[name] = mangle_type(value)
        else:
            scalar = annotation.removeprefix("tl.").replace("float", "fp").replace("int", "i")
            assert scalar[-2:].isdigit(), f"annotate the width of {name}, or it may recompile"
            types[name] = scalar
    where = {"module": function.fn.__module__, "name": function.fn.__name__}
    return where | {"types": types, "constants": fixed, "options": options}


@contextmanager
def compiled_for_sm90(*modules):
    """Compile each variant that the block launches, which must use every kernel of `modules`.

    Launch geometry is the GPU's, not the interpreter's, so keep the inputs tiny.
    """
    from trigraph.kernels.gpu import launch

    with mock.patch.object(launch, "batched", lambda: False), launches() as variants:
        yield
    names = [f"trigraph.kernels.{module}" for module in modules]
    declared = {
        pair for name in names if import_module(name) for pair in launch.KERNELS if pair[0] == name
    }
    assert declared, f"{modules} declare no kernel"
    assert declared <= {(variant["module"], variant["name"]) for variant in variants}
    env = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        input=json.dumps(variants), env=env, cwd=ROOT, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr[-4000:]
    assert done.stdout.count("compiled") == len(variants)


def compile_variant(variant, capability=90):
    import triton
    import triton.language as tl
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    function = getattr(import_module(variant["module"]), variant["name"])
    constants = {
        name: tl.dtype(value["dtype"]) if isinstance(value, dict) else value
        for name, value in variant["constants"].items()
    }
    # Tensors from torch's allocator are aligned, and the kernel may be specialized on that.
    aligned = {
        (parameter.num,): [["tt.divisibility", 16]]
        for parameter in function.params
        if variant["types"][parameter.name].startswith("*") and not parameter.do_not_specialize
    }
    source = ASTSource(function, variant["types"], constants, aligned)
    return triton.compile(
        source, target=GPUTarget("cuda", capability, 32), options=variant["options"]
    )


if __name__ == "__main__":
    for each in json.load(sys.stdin):
        compiled = compile_variant(each)
        assert compiled.asm["cubin"]
        assert compiled.metadata.shared <= SHARED_MEMORY, (each, compiled.metadata.shared)
        print("compiled", each["name"])
