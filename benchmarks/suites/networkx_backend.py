"""NetworkX scripts with `NETWORKX_BACKEND_PRIORITY=trigraph`, against NetworkX alone."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx

from benchmarks import graphs, networkx_scripts, timing
from benchmarks.entry_points import backend_path
from benchmarks.report import Ratio, Table, cell

NEEDS_GPU = False

ANALYSIS = (
    "Seconds in one run of a script that reads email-Enron with `nx.read_edgelist` and makes these "
    "calls in turn. Each pays for what it is the first to import, convert or load; the kernels "
    "were compiled by an earlier run. Components, clustering and betweenness are checked against "
    "NetworkX's, and the modularity of the communities is within 0.02 of NetworkX's or higher. "
    "PageRank runs at the default `tol`, where trigraph is the more accurate."
)
FIRST = (
    "For each graph, the script with the lowest speed-up among ten or more that read the graph and "
    "make one call: the rankings, a search, components, betweenness, Louvain, modularity and, "
    "without direction, triangles and clustering. Reading is timed once, and another process "
    "forks for each call. NetworkX is stopped once it has taken as long as the backend, so this "
    "table shows losses and no gains. Where a call seems to lose a tenth, both get the best of up "
    "to three runs. A call that is declined differs by the decision and by noise."
)
LATER = (
    'Milliseconds with `backend="trigraph"` on email-Enron with integer weights, once it '
    "is converted. Each is the best of three or more runs, and the answers are equal."
)

Script = Callable[..., tuple[float, Any]]


def run(quick: bool) -> Iterator[Table]:
    """NetworkX reads its entry points at import, so the measuring is done by new processes."""
    with tempfile.TemporaryDirectory() as folder:
        script = partial(_script, backend_path(Path(folder)))
        if quick:
            nx.write_edgelist(nx.barbell_graph(60, 2), enron := Path(folder, "toy"), data=False)
            files = {enron: False}
        else:
            snap = Path(os.environ.get("TRIGRAPH_DATA", ""), "snap")
            files = {snap / name: directed for name, directed in graphs.SNAP.items()}
            if missing := [file.name for file in files if not file.is_file()]:
                raise SystemExit(f"set $TRIGRAPH_DATA to a folder that holds snap/{missing[0]}")
            enron = snap / "email-Enron.txt.gz"
            script("analysis", enron, "trigraph")
        yield _analysis(script, enron)
        yield _first_calls(script, files)
        yield _later_calls(script, enron)


def _script(
    path: str, mode: str, file: Path, priority: str = "", directed: bool = False
) -> tuple[float, Any]:
    settings = {
        "PYTHONPATH": path,
        "CUDA_VISIBLE_DEVICES": "",
        "NETWORKX_BACKEND_PRIORITY": priority,
    }
    kind = "DiGraph" if directed else "Graph"
    command = [sys.executable, "-m", networkx_scripts.__name__, mode, str(file), kind]
    seconds, printed = timing.once(
        lambda: subprocess.check_output(command, env=os.environ | settings)
    )
    return seconds, pickle.loads(printed)


def _analysis(script: Script, file: Path) -> Table:
    (slow, theirs), (fast, ours) = (script("analysis", file, each) for each in ("", "trigraph"))
    _check(
        nx.read_edgelist(file, nodetype=int), *([r for _, r in x.values()] for x in (theirs, ours))
    )
    table = Table("A whole analysis", ANALYSIS)
    steps = {f"`{name}`": (theirs[name][0], ours[name][0]) for name in theirs}
    for step, (before, after) in (steps | {"**The whole script**": (slow, fast)}).items():
        gain = cell(Ratio(before / after))  # As text, because a mean of these would mean nothing.
        table.add({"Step": step, "NetworkX": before, "With trigraph": after, "Speed-up": gain})
    return table


def _check(graph: Any, theirs: list[Any], ours: list[Any]) -> None:
    components, ranks, clustering, communities, betweenness = zip(theirs, ours, strict=True)
    assert components[0] == components[1]
    assert clustering[0] == clustering[1]
    assert max(abs(betweenness[0][node] - betweenness[1][node]) for node in graph) < 1e-12
    quality = [nx.community.modularity(graph, each, backend="networkx") for each in communities]
    assert quality[1] > quality[0] - 0.02
    truth = nx.pagerank(graph, tol=1e-9 / len(graph), max_iter=1000, backend="networkx")
    errors = [sum(abs(each[node] - truth[node]) for node in graph) for each in ranks]
    assert errors[1] <= errors[0]


def _first_calls(script: Script, files: dict[Path, bool]) -> Table:
    table = Table("The worst single call", FIRST)
    for file, directed in files.items():
        reading = script("nothing", file, directed=directed)[0]
        calls = script("first_calls", file, directed=directed)[1]
        ratios = {
            (name, served): min((reading + theirs) / (reading + ours), 1)
            for name, served, ours, theirs in calls
        }
        row: dict[str, object] = {"Graph": file.name.partition(".")[0], "Reading, s": reading}
        row["Calls served"] = f"{sum(served for _, served in ratios)} of {len(ratios)}"
        for column, kind in ("served", True), ("declined", False):
            row[f"Lowest, {column}"] = Ratio(
                min((ratio for (_, served), ratio in ratios.items() if served == kind), default=1)
            )
        worst = min(ratios, key=ratios.__getitem__)
        table.add(row | {"Worst call": f"`{worst[0]}`" if ratios[worst] < 1 else "none"})
    return table


def _later_calls(script: Script, file: Path) -> Table:
    table = Table("Calls on a converted graph", LATER)
    for name, theirs, ours in script("later_calls", file)[1]:
        times = {"NetworkX": theirs * 1e3, "trigraph": ours * 1e3}
        table.add({"Call": f"`{name}`", **times, "Speed-up": Ratio(theirs / ours)})
    return table
