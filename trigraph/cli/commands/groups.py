"""The commands that put each node in a group: `components` and `communities`."""

from __future__ import annotations

from argparse import Namespace

import trigraph as tg
from trigraph.cli.commands.arguments import engine, given
from trigraph.cli.commands.summary import summary
from trigraph.cli.inputs import Loaded
from trigraph.cli.report import Column, Nodes, Report, labels_of
from trigraph.kernels.triage import counted
from trigraph.results.partition import Partition


def components(loaded: Loaded, options: Namespace) -> Report:
    groups = tg.connected_components(loaded.graph, options.connection, **engine(options))
    return _report(loaded, groups, options.top)


def communities(loaded: Loaded, options: Namespace) -> Report:
    find = getattr(tg, options.method.replace("-", "_"))
    groups = find(loaded.graph, **given(options, "resolution", "seed"), **engine(options))
    return _report(loaded, groups, options.top)


def _report(loaded: Loaded, groups: Partition, top: int | None) -> Report:
    """The largest group comes first."""
    finding = counted(groups.count, "group")
    if groups.count:
        finding += f", the largest with {counted(int(groups.sizes[0]), 'node')}"
    if groups.modularity is not None:
        finding += f", modularity {groups.modularity:.4f}"
    said = summary(loaded, finding, groups.backend)
    rows = groups._by_group[0][:top]
    columns: dict[str, Column] = {
        "node": Nodes(labels_of(loaded.graph), rows),
        "group": groups.to_numpy()[rows],
    }
    return Report("groups", columns, {"count": groups.count}, summary=said)
