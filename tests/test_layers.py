"""Imports point one way: ways in, then algorithms, then graphs and conversion, then kernels."""

import ast
import re

from tests.processes import ROOT

# From the bottom up. A module may import from its own layer and from those before it.
LAYERS = [
    r"kernels",
    r"errors|checks|pickling|engine|labels|adjacency",
    r"results\.(scores|degree_stats|explanation|paths|partition|views)|convert|sharded",
    r"graph|results",
    r"algorithms",
    r"io",
    r"datasets|distributed|nx_backend",
    r"cli|__main__",
]

# `prepare` and `save` hand over to a higher layer, which they import when called.
UPWARD = {("graph", "algorithms.prepare"), ("graph", "io.store")}


def imports():
    """Each pair of a module and something that it imports, named from below `trigraph`."""
    for folder in "trigraph", "kernels", "datasets":
        for path in (ROOT / folder).rglob("*.py"):
            parts = path.relative_to(ROOT).with_suffix("").parts[folder == "trigraph" :]
            if folder == "trigraph" and parts[0] in ("__init__", "kernels", "datasets"):
                continue
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("trigraph."):
                    yield from (
                        (".".join(parts), f"{node.module[9:]}.{x.name}") for x in node.names
                    )
                elif isinstance(node, ast.ImportFrom | ast.Import) and folder == "kernels":
                    names = [getattr(node, "module", None) or x.name for x in node.names]
                    assert "trigraph" not in [name.partition(".")[0] for name in names], path


def layer(name):
    return next(i for i, pattern in enumerate(LAYERS) if re.match(rf"({pattern})\b", name))


def test_imports_point_down():
    upward = {
        (module, name.rpartition(".")[0])
        for module, name in imports()
        if layer(name) > layer(module)
    }
    assert upward == UPWARD


def test_only_the_choice_names_a_backend():
    """The algorithms know the interface alone. Attention has a choice of its own."""
    for module, name in imports():
        if re.match(r"kernels\.(host|cpu|gpu|fallback)\.", name):
            inside = r"kernels\.(choice|host|cpu|gpu|fallback)|\w+\.attention"
            assert re.match(inside, module), (module, name)
