"""The command `info`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import numpy as np

import trigraph as tg
from trigraph.cli.commands.arguments import engine
from trigraph.cli.inputs import Loaded
from trigraph.cli.report import Column, Report
from trigraph.kernels.devices import gpu_name
from trigraph.kernels.threads import thread_count

_PLAN = ("tile_rows", "hub_rows", "hub_edges", "hub_threshold")


def info(loaded: Loaded, options: Namespace) -> Report:
    graph = loaded.graph
    plan = tg.explain(graph, options.op, **engine(options))
    device = str(graph._adjacency.device)
    facts: dict[str, Any] = {
        "nodes": graph.num_nodes,
        "edges": graph.num_edges,
        "directed": graph.directed,
        "weighted": graph.weighted,
        "device": device,
        "gpu": gpu_name(),
        "threads": thread_count(),
    }
    if loaded.dataset is not None:
        facts |= {"address": loaded.dataset.address, "citation": loaded.dataset.citation}
    lines = [f"{name:<9} {_shown(value)}" for name, value in facts.items()]
    sizes = {name: getattr(plan, name) for name in _PLAN}
    flat = facts | sizes
    columns: dict[str, Column] = {
        "name": np.array(list(flat)),
        "value": np.array(["" if value is None else str(value) for value in flat.values()]),
    }
    facts["plan"] = {"op": options.op, **sizes, "text": str(plan)}
    return Report(None, columns, facts, heading="\n".join([*lines, "", str(plan)]))


def _shown(value: Any) -> str:
    if isinstance(value, bool) or value is None:
        return {True: "yes", False: "no", None: "none"}[value]
    return f"{value:,}" if isinstance(value, int) else value
