"""Watch Triton launches, and compile what was launched ahead of time, which needs no GPU.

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
GPUS = 80, 86, 90  # compute capabilities


@contextmanager
def launches(dry=False):
    """Yields a list that gains a description of each distinct variant launched.

    If `dry`, no kernel runs, and so results are garbage.
    """
    from trigraph.kernels.gpu import launch

    variants, real, real_call = [], launch.run, launch.Bound.__call__

    def watch(function, grid, args, constants, gpu):
        if (variant := _describe(function, args, constants)) not in variants:
            variants.append(variant)
        return None if dry else real(function, grid, args, constants, gpu)

    def call(bound, *args):
        bound._variants.clear()  # On a GPU, a variant that it knows would not pass through `run`.
        real_call(bound, *args)

    with mock.patch.object(launch, "run", watch), mock.patch.object(launch.Bound, "__call__", call):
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
def compiled_for_gpus(*modules):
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
    assert_fit(variants, whole=True)


def assert_fit(variants, whole=False):
    """Each fits the shared memory of every GPU. With `whole`, sm_90's machine code is made too."""
    env = {key: value for key, value in os.environ.items() if key != "TRITON_INTERPRET"}
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        input=json.dumps([variants, whole]), env=env, cwd=ROOT, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr[-4000:]
    needs = zip(variants, json.loads(done.stdout), strict=True)
    too_large = [(sizes, each) for each, sizes in needs if max(sizes.values()) > SHARED_MEMORY]
    assert not too_large, "\n".join(map(str, too_large))


def _source(variant):
    import triton.language as tl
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
    return ASTSource(function, variant["types"], constants, aligned)


def shared_memory(variant, capability, whole=False):
    """The bytes that a program needs. Unless `whole`, compiling stops once they are laid out."""
    import triton
    from triton._C.libtriton import ir, nvidia, passes
    from triton.backends.compiler import GPUTarget
    from triton.backends.nvidia.compiler import CUDABackend, get_ptx_version_from_options

    from trigraph.kernels.gpu.launch import OPTIONS

    source, target = _source(variant), GPUTarget("cuda", capability, 32)
    options = OPTIONS | variant["options"]
    if whole:
        compiled = triton.compile(source, target=target, options=options)
        assert compiled.asm["cubin"]
        return compiled.metadata.shared
    backend, context, stages = CUDABackend(target), ir.context(), {}
    options = backend.parse_options(options)
    backend.add_stages(stages, options, source.language)
    ir.load_dialects(context)
    backend.load_dialects(context)
    generators = backend.get_codegen_implementation(options), backend.get_module_map()
    module = source.make_ir(target, options, *generators, context)
    module = stages["ttgir"](stages["ttir"](module, {}), {})
    # These passes open the next stage. The rest of it takes most of a compilation's time.
    manager = ir.pass_manager(context)
    passes.ttgpuir.add_combine_tensor_select_and_if(manager)
    passes.convert.add_scf_to_cf(manager)
    version = get_ptx_version_from_options(options, capability)
    nvidia.passes.ttgpuir.add_allocate_shared_memory_nv(manager, capability, version)
    manager.run(module, "shared memory")
    return module.get_int_attr("ttg.shared")


if __name__ == "__main__":
    listed, to_the_end = json.load(sys.stdin)
    found = [
        {f"sm_{each}": shared_memory(variant, each, to_the_end and each == 90) for each in GPUS}
        for variant in listed
    ]
    print(json.dumps(found))
