"""The options that several commands share."""

from __future__ import annotations

import argparse

FORMATS = ("table", "csv", "tsv", "json", "parquet")


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number")
    return int(text)


def _column(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def add_top(parser: argparse.ArgumentParser, in_a_table: int | None = 10) -> None:
    default = "all" if in_a_table is None else f"{in_a_table} in a table, else all"
    parser.add_argument("--top", type=count, metavar="N", help=f"list N nodes (default: {default})")
    parser.set_defaults(top_in_a_table=in_a_table)


def add_ranks(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("under torchrun")
    group.add_argument(
        "--distributed", action="store_true", help="share the edges; GRAPH may be a pattern"
    )
    group.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="longest wait for a rank (default: 300)"
    )


def add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading (a COLUMN is a name, or a position from 0)")
    either = group.add_mutually_exclusive_group()
    either.add_argument(
        "--directed", action="store_true", default=None, help="the default, unless the file says"
    )
    either.add_argument("--undirected", action="store_false", dest="directed", default=None)
    group.add_argument(
        "--bipartite", action="store_true", help="sources and targets differ, as users and items do"
    )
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


def add_output(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--format", choices=FORMATS, help="default: by FILE's ending, else a table")
    group.add_argument("-o", "--output", metavar="FILE", help="write here, not to stdout")
    group.add_argument(
        "--no-header", action="store_false", dest="header", help="write only the rows, no titles"
    )
    group.add_argument(
        "--raw-labels", action="store_true", help="write labels as they are, even if like formulas"
    )


def add_computing(parser: argparse.ArgumentParser, hubs: bool) -> None:
    group = parser.add_argument_group("computing")
    group.add_argument(
        "--device", help="cpu, cuda or cuda:N (default: a GPU if the graph is large)"
    )
    group.add_argument("--backend", choices=("triton", "numba", "scipy", "torch"))
    if hubs:
        group.add_argument(
            "--hub-threshold", type=count, metavar="N", help="on a GPU, torch finishes longer rows"
        )
