"""What a process pays once: imports, and compiling kernels or loading them from the cache."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import timing
from benchmarks.report import Ratio, Table

_SCRIPT = """
import time, trigraph as tg
G = tg.datasets.rmat({scale}, device={device!r})
for _ in range(2):
    start = time.perf_counter()
    {call}
    print(time.perf_counter() - start)
"""

# `ru_maxrss` would start from that of the parent.
_PEAK = (
    "import atexit; atexit.register(lambda: "
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))"
)


def first_calls(device: str, call: str, quick: bool, scale: int = 16) -> Table:
    scale = 6 if quick else scale
    table = Table(
        f"Compilation, R-MAT {scale}",
        f"Seconds for `{call}` in a new process that has built the graph.",
    )
    script = _SCRIPT.format(scale=scale, device=device, call=call)
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"NUMBA_CACHE_DIR": cache, "TRITON_CACHE_DIR": cache}
        for state in ("empty", "filled"):
            printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
            first, second = map(float, printed.split())
            table.add({"Kernel cache": state, "First call": first, "Second call": second})
    return table


def whole_scripts(path: Path, rounds: int) -> Table:
    """Processes that read and rank one graph, against the same in NetworkX."""
    read = "nx.read_edgelist(sys.argv[1], create_using=nx.DiGraph, nodetype=int)"
    ours, theirs = (
        "import trigraph as tg; print(tg.pagerank({}).top(10))",
        (
            "import networkx as nx; ranks = nx.pagerank({})\n"
            "print(sorted(ranks.items(), key=lambda item: -item[1])[:10])"
        ),
    )
    karate, command = (
        "nx.karate_club_graph()",
        "import runpy; runpy.run_module('trigraph', run_name='__main__')",
    )
    jobs = {
        f"Read and rank {path.name}": (ours.format("tg.read(sys.argv[1])"), theirs.format(read)),
        "The same by `trigraph pagerank`": (
            f"sys.argv.insert(1, 'pagerank'); {command}",
            theirs.format(read),
        ),
        "Rank the karate club": (
            "import networkx as nx; " + ours.format(karate),
            theirs.format(karate),
        ),
    }
    table = Table(
        "Whole scripts",
        "Seconds from starting Python to its exit, with warm caches, and trigraph's peak memory. "
        "NetworkX runs at its default `tol`, which is faster than reaching an error of 1e-6.",
    )
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}

        def run(script: str) -> float:
            """Returns the process's peak memory in megabytes."""
            arguments = [sys.executable, "-c", f"import sys; {_PEAK}\n{script}", str(path)]
            done = subprocess.run(arguments, env=env, check=True, capture_output=True, text=True)
            return int(done.stdout.split()[-1]) / 1e3

        imports = run("import scipy.sparse, pyarrow")
        for name, scripts in jobs.items():
            peak, _ = map(run, scripts)
            calls = {
                who: partial(run, s)
                for who, s in zip(("trigraph", "NetworkX"), scripts, strict=True)
            }
            seconds = timing.race(calls, rounds)
            speed_up = Ratio(seconds["NetworkX"] / seconds["trigraph"])
            memory = {"Peak MB": peak, "MB to import SciPy and pyarrow": imports}
            table.add({"Script": name, **seconds, "Speed-up": speed_up, **memory})
    return table
