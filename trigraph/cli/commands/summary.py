"""The two lines below a table: what was loaded, and what was found."""

from __future__ import annotations

import time

from trigraph.cli.inputs import Loaded


def summary(loaded: Loaded, finding: str, backend: str | None) -> str:
    """Call it as soon as the answer is there, because it tells the time since loading."""
    graph, seconds = loaded.graph, time.perf_counter() - loaded.finished
    return (
        f"{graph.num_nodes:,} nodes, {graph.num_edges:,} edges, loaded in {loaded.seconds:.2f} s\n"
        f"{finding}, in {seconds:.3f} s ({backend})"
    )
