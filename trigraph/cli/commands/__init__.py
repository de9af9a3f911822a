"""Each command computes a `Report`, or a graph to write. None of them prints."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable

from trigraph.cli.commands import centrality, groups, info, pagerank, paths, recommend, rows
from trigraph.cli.inputs import Loaded
from trigraph.cli.report import Report
from trigraph.graph import Graph

COMMANDS: dict[str, Callable[[Loaded, Namespace], Report | Graph]] = {
    "pagerank": pagerank.pagerank,
    "centrality": centrality.centrality,
    "recommend": recommend.recommend,
    "paths": paths.paths,
    "components": groups.components,
    "communities": groups.communities,
    "degrees": rows.degrees,
    "topk": rows.topk,
    "normalize": rows.normalize,
    "info": info.info,
    "convert": lambda loaded, _: loaded.graph,
}
