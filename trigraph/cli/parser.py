"""The command line's grammar. It imports nothing heavy, so that `--help` is immediate."""

from __future__ import annotations

import argparse
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from trigraph import __version__
from trigraph.cli.options import add_computing, add_output, add_ranks, add_reading, add_top, count

# The library's function for each measure, and for each name that `info --op` takes.
MEASURES = {
    "hits": "hits",
    "katz": "katz_centrality",
    "eigenvector": "eigenvector_centrality",
    "betweenness": "betweenness_centrality",
    "core": "core_number",
    "triangles": "triangles",
    "clustering": "clustering",
}
_FUNCTIONS = MEASURES | {
    "recommend": "personalized_pagerank",
    "paths": "shortest_paths",
    "components": "connected_components",
    "communities": "leiden",
    "degrees": "degree_stats",
    "topk": "topk_neighbors",
    "normalize": "row_normalize",
}
_METHODS = ("leiden", "louvain", "label-propagation")
_SPECTRAL = ("hits", "katz", "eigenvector")
# The options that apply to only some of the choices of --measure or --method.
_ONLY_FOR: dict[str, dict[str, tuple[str, ...]]] = {
    "measure": {
        **dict.fromkeys(("tol", "max_iter", "hub_threshold"), _SPECTRAL),
        **dict.fromkeys(("k", "seed"), ("betweenness",)),
        "alpha": ("katz",),
        "weighted": (*_SPECTRAL, "betweenness"),
    },
    "method": {"resolution": ("leiden", "louvain")},
}
_VECTOR: dict[str, Any] = {"action": "append", "metavar": "NODE[=SHARE]"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break with the next option.
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def _distance(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is no distance")


def _function(text: str) -> str:
    return _FUNCTIONS.get(text, text)


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """An option that would have no effect is an error, found before the graph is read."""
    options = build_parser().parse_args(argv)
    given = {name: value for name, value in vars(options).items() if value is not None}
    if "timeout" in given and not options.distributed:
        raise ValueError("--timeout is the wait for other ranks, and needs --distributed")
    for chooser in _ONLY_FOR.keys() & given.keys():
        for name, choices in _ONLY_FOR[chooser].items():
            if name in given and given[chooser] not in choices:
                option = name.replace("_", "-")
                raise ValueError(f"--{option} does not apply to --{chooser} {given[chooser]}")
    return options


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="trigraph", description="Rank and analyse a graph.")
    parser.add_argument("--version", action="version", version=f"trigraph {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, hubs: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=f"{name}: {summary}.")
        sub.add_argument("graph", metavar="GRAPH", help="a file, - for stdin, or a dataset's name")
        add_reading(sub)
        add_output(sub)
        if name != "convert":
            add_computing(sub, hubs)
        return sub

    sub = command("pagerank", "rank the nodes, with a proven error bound")
    add_top(sub)
    add_ranks(sub)
    sub.add_argument("--alpha", type=float, default=0.85, help="damping (default: 0.85)")
    sub.add_argument("--tol", type=float, default=1e-6, help="largest L1 error (default: 1e-6)")
    sub.add_argument("--max-iter", type=count, metavar="N", help="most passes over the edges")
    sub.add_argument("--personalization", **_VECTOR, help="where jumps land; may be repeated")
    sub.add_argument("--dangling", **_VECTOR, help="where the walk goes from a dead end")
    sub.add_argument("--nstart", **_VECTOR, help="the first iterate")

    sub = command("centrality", "rank the nodes by another measure")
    sub.add_argument("--measure", choices=MEASURES, required=True)
    add_top(sub)
    sub.add_argument(
        "--weighted", action="store_true", default=None, help="use weights; implied by --weight"
    )
    sub.add_argument("--alpha", type=float, help="katz: the discount (default: 0.1, or lower)")
    sub.add_argument("--tol", type=float, help="hits, katz, eigenvector: largest L1 error")
    sub.add_argument("--max-iter", type=count, metavar="N", help="the same three: most steps")
    sub.add_argument("-k", "--k", type=count, help="betweenness: estimate from K random sources")
    sub.add_argument("--seed", type=count, metavar="N", help="for drawing those (default: 0)")

    sub = command("recommend", "list for each node the best nodes that it has no edge to yet")
    sub.add_argument("--node", action="append", help="recommend only to this one; may be repeated")
    sub.add_argument("--top", type=count, default=10, metavar="N", help="for each (default: 10)")
    sub.add_argument("--alpha", type=float, default=0.85, help="damping (default: 0.85)")
    either = sub.add_mutually_exclusive_group()
    either.add_argument("--tol", type=float, help="rank exactly, to this L1 error, such as 1e-6")
    either.add_argument("--epsilon", type=float, help="rank approximately, such as with 1e-4")

    sub = command("paths", "list the distances from a node, or a shortest path", hubs=False)
    sub.add_argument(
        "--from", action="append", required=True, dest="sources", metavar="NODE",
        help="where paths start; may be repeated",
    )  # fmt: skip
    sub.add_argument("--to", metavar="NODE", help="list only a shortest path to this node")
    sub.add_argument("--direction", choices=("out", "in", "both"), default="out")
    sub.add_argument("--cutoff", type=_distance, metavar="DISTANCE", help="go no farther")
    add_top(sub, in_a_table=None)

    sub = command("components", "group the nodes that paths join", hubs=False)
    sub.add_argument(
        "--connection", choices=("weak", "strong"), default="weak", help="strong minds direction"
    )
    add_top(sub, in_a_table=None)

    sub = command("communities", "group the nodes that are densely linked", hubs=False)
    sub.add_argument("--method", choices=_METHODS, default="leiden", help="default: leiden")
    sub.add_argument("--resolution", type=float, help="higher gives smaller groups (default: 1)")
    sub.add_argument("--seed", type=count, metavar="N", help="for random choices (default: 0)")
    add_top(sub, in_a_table=None)

    sub = command("degrees", "summarize the degrees and list the largest")
    add_top(sub)
    add_ranks(sub)
    sub.add_argument("--direction", choices=("total", "out", "in"), default="total")
    sub.add_argument("--weighted", action="store_true", help="add up weights; implied by --weight")
    sub.add_argument("--plot", metavar="FILE", help="draw the distribution: .png, .svg or .pdf")

    sub = command("topk", "list the best neighbours of each node")
    sub.add_argument("-k", "--k", type=count, default=5, help="how many at most (default: 5)")
    sub.add_argument("--by", choices=("weight", "degree", "pagerank"), default="weight")
    sub.add_argument("--direction", choices=("out", "in"), default="out")
    sub.add_argument("--smallest", action="store_true", help="prefer small values")
    sub.add_argument("--mass", type=float, help="stop at this share of a node's weight")
    sub.add_argument("--node", action="append", help="list only this node; may be repeated")

    sub = command("normalize", "rescale the weights out of each node")
    sub.add_argument("--norm", choices=("l1", "l2", "max", "softmax", "sym"), default="l1")

    sub = command("info", "describe the graph, the device and the plan")
    sub.add_argument(
        "--op", type=_function, default="pagerank", help="a command or function to explain"
    )

    sub = command("convert", "write the graph in another format")
    sub.add_argument(
        "destination", nargs="?", metavar="FILE", help="the same as --output; its ending decides"
    )
    return parser
