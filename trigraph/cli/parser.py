"""The command line's grammar. It imports nothing heavy, so that `--help` is immediate."""

from __future__ import annotations

import argparse
from typing import Any, NoReturn

from trigraph import __version__

FORMATS = ("table", "csv", "tsv", "json", "parquet")
_FUNCTIONS = {"degrees": "degree_stats", "topk": "topk_neighbors", "normalize": "row_normalize"}
_VECTOR: dict[str, Any] = {"action": "append", "metavar": "NODE[=SHARE]"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break with the next option.
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number")
    return int(text)


def _column(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def _function(text: str) -> str:
    return _FUNCTIONS.get(text, text)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="trigraph", description="Rank and analyse a graph.")
    parser.add_argument("--version", action="version", version=f"trigraph {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=f"{name}: {summary}.")
        sub.add_argument("graph", metavar="GRAPH", help="a file, - for stdin, or a dataset's name")
        _add_reading(sub)
        _add_output(sub)
        if name != "convert":
            _add_computing(sub)
        return sub

    sub = command("pagerank", "rank the nodes, with a proven error bound")
    _add_top(sub)
    _add_ranks(sub)
    sub.add_argument("--alpha", type=float, default=0.85, help="damping (default: 0.85)")
    sub.add_argument("--tol", type=float, default=1e-6, help="largest L1 error (default: 1e-6)")
    sub.add_argument("--max-iter", type=_count, metavar="N", help="most passes over the edges")
    sub.add_argument("--personalization", **_VECTOR, help="where jumps land; may be repeated")
    sub.add_argument("--dangling", **_VECTOR, help="where the walk goes from a dead end")
    sub.add_argument("--nstart", **_VECTOR, help="the first iterate")

    sub = command("degrees", "summarize the degrees and list the largest")
    _add_top(sub)
    _add_ranks(sub)
    sub.add_argument("--direction", choices=("total", "out", "in"), default="total")
    sub.add_argument("--weighted", action="store_true", help="add up weights; implied by --weight")
    sub.add_argument("--plot", metavar="FILE", help="draw the distribution: .png, .svg or .pdf")

    sub = command("topk", "list the best neighbours of each node")
    sub.add_argument("-k", "--k", type=_count, default=5, help="how many at most (default: 5)")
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


def _add_top(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--top", type=_count, metavar="N", help="list N nodes (default: 10 in a table, else all)"
    )


def _add_ranks(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("under torchrun")
    group.add_argument(
        "--distributed", action="store_true", help="share the edges; GRAPH may be a pattern"
    )
    group.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="longest wait for a rank (default: 300)"
    )


def _add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading (a COLUMN is a name, or a position from 0)")
    either = group.add_mutually_exclusive_group()
    either.add_argument(
        "--directed", action="store_true", default=None, help="the default, unless the file says"
    )
    either.add_argument("--undirected", action="store_false", dest="directed", default=None)
    group.add_argument("--source", type=_column, metavar="COLUMN", help="where edges start")
    group.add_argument("--target", type=_column, metavar="COLUMN", help="where edges end")
    either = group.add_mutually_exclusive_group()
    either.add_argument("--weight", type=_column, metavar="COLUMN", help="the weights")
    either.add_argument(
        "--no-weight", action="store_const", const=False, dest="weight", help="ignore weights"
    )
    group.add_argument("--duplicates", choices=("sum", "max", "min"), help="for repeated edges")
    group.add_argument("--encoding", metavar="NAME", help="of a text file, such as cp1251")
    group.add_argument(
        "--label", metavar="NAME", help="the node attribute with the labels in GraphML, GEXF or GML"
    )


def _add_output(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--format", choices=FORMATS, help="default: by FILE's ending, else a table")
    group.add_argument("-o", "--output", metavar="FILE", help="write here, not to stdout")
    group.add_argument(
        "--raw-labels", action="store_true", help="write labels as they are, even if like formulas"
    )


def _add_computing(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("computing")
    group.add_argument(
        "--device", help="cpu, cuda or cuda:N (default: a GPU if the graph is large)"
    )
    group.add_argument("--backend", choices=("triton", "numba", "scipy", "torch"))
    group.add_argument(
        "--hub-threshold", type=_count, metavar="N", help="on a GPU, torch finishes longer rows"
    )
