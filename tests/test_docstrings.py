"""`help()` is enough to call any public function. test_docs.py runs the examples."""

import inspect
import re

import pytest

import trigraph as tg

EXPORTS = {
    f"{package.__name__}.{name}": getattr(package, name)
    for package in (tg, tg.datasets, tg.distributed, tg.kernels)
    for name in package.__all__
}
EXPORTS |= {f"Graph.{name}": getattr(tg.Graph, name) for name in dir(tg.Graph) if name[0] != "_"}
FUNCTIONS = [name for name, value in EXPORTS.items() if inspect.isroutine(value)]


def gaps(function):
    """The parts and the parameters that its docstring lacks."""
    text, parameters = inspect.getdoc(function) or "", inspect.signature(function).parameters
    parameters = [name for name in parameters if name != "self"]
    parts = ["Args:", "Raises:"] * bool(parameters) + ["Returns:", "Cost:", ">>>"]
    # A word of the prose does not count, or a parameter such as `a` could never be missing.
    entries = re.findall(r"^    (\**\w+(?:,\s+\w+)*):", text, re.MULTILINE)
    named = {*re.findall(r"\w+", " ".join(entries)), *re.findall(r"`(\w+)[`=]", text)}
    missing = [part for part in parts if not re.search(f"^ *{part}", text, re.MULTILINE)]
    return missing + [name for name in parameters if name not in named]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_docstring_is_complete(name):
    assert gaps(EXPORTS[name]) == []


def test_gaps_are_found():
    def scale(a, factor, offset, *, device):
        """Multiply a tensor on its device, and add `offset`.

        Args:
            factor: a number.

        Returns:
            The product.
        """

    assert gaps(scale) == ["Raises:", "Cost:", ">>>", "a", "device"]
    assert {"trigraph.pagerank", "trigraph.kernels.row_sum"} <= set(FUNCTIONS)
