"""A program written against any release keeps working.

public_interface.json lists the released names, signatures and command-line options. Each release
adds its own to the file. Nothing there may be removed, and a signature may only be extended.
"""

import argparse
import inspect
import json
import pickle
from collections.abc import Mapping, Sequence
from importlib import import_module
from inspect import Parameter
from pathlib import Path
from unittest import mock

import networkx as nx
import pytest
import torch

import trigraph as tg
from tests.entry_points import entry_point

PINNED = json.loads(Path(__file__).with_name("public_interface.json").read_text())
CYCLE = nx.cycle_graph(3, nx.DiGraph)
VARIADIC = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD

# How a program reaches each object whose members are public.
OWNERS = {
    "Graph": lambda: tg.Graph(CYCLE),
    "Graph.nodes": lambda: tg.Graph(CYCLE).nodes,
    "Graph.nodes of a matrix": lambda: tg.Graph(nx.to_numpy_array(CYCLE)).nodes,
    "Graph.nodes of integer ids": lambda: tg.Graph.from_edges([10], [30]).nodes,
    "bipartite Graph": lambda: tg.Graph.from_bipartite(nx.to_numpy_array(CYCLE)),
    "Paths": lambda: tg.bfs(CYCLE, 0),
    "Partition": lambda: tg.connected_components(CYCLE),
    "Sample": lambda: tg.sample_neighbors(CYCLE, [0], [1]),
    "Scores": lambda: tg.pagerank(CYCLE),
    "rankings": lambda: tg.personalized_pagerank(CYCLE, [0]),
    "Neighbors": lambda: tg.topk_neighbors(CYCLE, 1),
    "Neighbors.to_torch": lambda: tg.topk_neighbors(CYCLE, 1).to_torch(),
    "DegreeStats": lambda: tg.degree_stats(CYCLE),
    "explanation": lambda: tg.explain(CYCLE),
    "BlockLayout": lambda: tg.kernels.causal_layout(3),
    "ShardedGraph": lambda: tg.distributed.ShardedGraph,  # An instance needs several processes.
    "ConvergenceError": lambda: tg.ConvergenceError("message"),
    "NetworkX backend": lambda: entry_point("networkx.backends"),
}


def signature(parameters):
    return inspect.signature(eval(f"lambda {parameters}: None"))


def is_extension(old, new):
    """Whether `new` is the signature `old` with nothing but optional parameters added to it."""

    def facts(parameters):
        return [(each.name, each.kind, repr(each.default)) for each in parameters]

    def positional(parameters):
        return [each.name for each in parameters if each.kind < Parameter.VAR_POSITIONAL]

    before, after = old.parameters.values(), new.parameters.values()
    added = [each for each in after if each.name not in old.parameters]
    return (
        facts(each for each in after if each.name in old.parameters) == facts(before)
        and positional(after)[: len(positional(before))] == positional(before)
        and all(each.default is not Parameter.empty or each.kind in VARIADIC for each in added)
    )


def assert_has(owner, members):
    """Each member is written `name`, or `name(parameters)` if its signature is public too."""
    for member in members:
        name, called, parameters = member.removesuffix(")").partition("(")
        found = getattr(owner, name)
        if called:
            now = inspect.signature(found)
            assert is_extension(signature(parameters), now), f"{member} is now {name}{now}"
        elif not name.startswith("__"):
            assert not inspect.ismethod(found), f"{name} has become a method"


@pytest.mark.parametrize(
    ("parameters", "allowed"),
    [
        ("a, b=1, *, c=None", True),
        ("a, b=1, d=2, *, e=3, c=None, **more", True),
        ("a, *, c=None", False),
        ("z, b=1, *, c=None", False),
        ("a, d=2, b=1, *, c=None", False),
        ("a, b=2, *, c=None", False),
        ("a, b=True, *, c=None", False),
        ("a, *, b=1, c=None", False),
        ("a, /, b=1, *, c=None", False),
        ("a, b=1, *, c=None, d", False),
    ],
)
def test_only_optional_additions_extend_a_signature(parameters, allowed):
    assert is_extension(signature("a, b=1, *, c=None"), signature(parameters)) == allowed


@pytest.mark.parametrize("name", PINNED["packages"])
def test_packages(name):
    package, members = import_module(name), PINNED["packages"][name]
    assert {member.partition("(")[0] for member in members} <= set(package.__all__)
    assert_has(package, members)


@pytest.mark.parametrize("name", OWNERS)
def test_members(name):
    assert_has(OWNERS[name](), PINNED["members"][name.partition(" of ")[0]])


def test_types():
    kinds = {
        "Graph": [tg.Graph],
        "Graph.nodes": [Sequence],
        "Scores": [tg.Scores, Mapping],
        "rankings": [Sequence],
        "Neighbors": [tg.Neighbors],
        "Neighbors.to_torch": [tuple],
        "DegreeStats": [tg.DegreeStats],
        "BlockLayout": [tg.kernels.BlockLayout, tuple],
    }
    for name, bases in kinds.items():
        assert all(isinstance(OWNERS[name](), base) for base in bases), name
    assert isinstance(OWNERS["rankings"]()[0], tg.Scores)
    assert OWNERS["Graph"]().device == torch.device("cpu")
    assert isinstance(tg.__version__, str)


def test_tuples_unpack_in_the_same_order():
    """A new field would break unpacking, so these may not grow."""
    assert OWNERS["Neighbors.to_torch"]()._fields == ("indices", "values", "counts")
    fields = "kv_block_ids", "n_slots", "block", "mask_ids", "masks"
    assert OWNERS["BlockLayout"]()._fields == fields


@pytest.mark.parametrize("op", PINNED["explain"])
def test_explain_takes_each_function_with_its_options(op):
    values = {"weight": None, "direction": "in", "norm": "l2", "k": 2, "dim": 8}
    values["dtype"] = torch.float16
    options = {name: values[name] for name in PINNED["explain"][op]}
    assert tg.explain(CYCLE, op, **options).op == op


ERRORS = {
    "too few passes": (
        lambda: tg.pagerank(nx.path_graph(9), max_iter=1),
        [tg.ConvergenceError, RuntimeError],
    ),
    "a diverging series": (
        lambda: tg.katz_centrality(nx.complete_graph(5), alpha=1),
        [tg.ConvergenceError, ValueError],
    ),
    "no such device": (lambda: tg.Graph(CYCLE, device="cuda:99"), [ValueError, RuntimeError]),
    "no such backend": (lambda: tg.pagerank(CYCLE, backend="abacus"), [ValueError]),
    "no such file": (lambda: tg.read("no such file.txt"), [FileNotFoundError]),
    "not a saved graph": (lambda: tg.load(__file__), [ValueError]),
    "not a graph": (lambda: tg.Graph(None), [TypeError]),
    "no such node": (lambda: tg.pagerank(CYCLE)["z"], [KeyError]),
}


@pytest.mark.parametrize("name", ERRORS)
def test_errors_are_caught_by_the_same_classes(name):
    """test_out_of_memory.py has those of a full GPU, and test_lost_ranks.py of a lost rank."""
    call, bases = ERRORS[name]
    with pytest.raises(bases[0]) as caught:
        call()
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert all(isinstance(error, base) for base in bases)


def test_networkx_is_told_of_each_function():
    info = entry_point("networkx.backend_info")()
    served = {member.partition("(")[0] for member in PINNED["members"]["NetworkX backend"]}
    hooks = {"can_run", "should_run", "convert_from_nx", "convert_to_nx"}
    assert info["backend_name"] == "trigraph"
    assert served - hooks <= set(info["functions"])


def parsers():
    """The installed command's parser, and that of each subcommand."""
    stop = mock.patch.object(
        argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit
    )
    with stop as parse, pytest.raises(SystemExit):
        entry_point("console_scripts")([])
    top = parse.call_args.args[0]
    (commands,) = (each.choices for each in top._actions if each.nargs == argparse.PARSER)
    return {"trigraph": top, **commands}


def arguments_of(parser):
    """The facts of each argument, under each of its spellings or under its position."""

    def parsed(action, text):
        try:
            return repr((action.type or str)(text))
        except (ValueError, argparse.ArgumentTypeError):
            return None

    found, position = {}, 0
    for action in parser._actions:
        facts = {
            "default": repr(action.default),
            "required": action.required,
            "nargs": action.nargs,
            "const": repr(action.const),
            "repeats": isinstance(action, argparse._AppendAction),
            "choices": action.choices and list(action.choices),
            "reads": {text: value for text in ("7", "0.5", "x") if (value := parsed(action, text))},
        }
        position += not action.option_strings
        found |= dict.fromkeys(action.option_strings or [f"argument {position}"], facts)
    return found


@pytest.mark.parametrize("command", PINNED["commands"])
def test_command_line(command):
    now = arguments_of(parsers()[command])
    for name in PINNED["commands"][command]:
        old, new = PINNED["arguments"][name], now.pop(name.partition(" of ")[0])
        for fact in "default", "required", "nargs", "const", "repeats":
            assert new[fact] == old[fact], (name, fact)
        assert old["reads"].items() <= new["reads"].items(), name
        if new["choices"] is not None:
            assert old["choices"] is not None, name
            assert set(old["choices"]) <= set(new["choices"]), name
    assert [name for name, facts in now.items() if facts["required"]] == []


@pytest.mark.parametrize("op", [*PINNED["explain"], "degrees", "topk", "normalize"])
def test_info_explains_each_command_and_function(op, tmp_path, capsys):
    (path := tmp_path / "edges").write_text("1 2\n")
    assert entry_point("console_scripts")(["info", str(path), "--op", op]) == 0
    assert op.removesuffix("s") in capsys.readouterr().out
