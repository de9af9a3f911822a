"""PageRank on the CPU, against SciPy, igraph, NetworKit, fast-pagerank and NetworkX."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import chain, count
from pathlib import Path
from time import sleep
from typing import Any

import networkx as nx
import numpy as np
import scipy.sparse.linalg
import torch

import trigraph as tg
from benchmarks import graphs, solvers, startup, timing
from benchmarks.report import Ratio, Table
from benchmarks.solvers import ALPHA

NEEDS_GPU = False

FROM_SCIPY = (
    "Milliseconds from a SciPy CSR matrix to a true L1 error of 1e-6, conversion included. Each "
    "peer runs the fewest steps that reach it, and SciPy in the faster of float32 and float64. "
    "igraph has no tolerance to set. NetworKit's solve alone is in brackets. The fastest peer is "
    "the fastest but for BiCGSTAB. Times are medians, but a peer that takes over a second runs "
    "once."
)
FURTHER = "As above, without igraph and NetworKit, which take longest to build their graphs."
FROM_NETWORKX = (
    "Milliseconds from a NetworkX graph to a true L1 error of 1e-6, conversion included. NetworkX "
    "gets the loosest `tol` that reaches it."
)


def run(quick: bool) -> Iterator[Table]:
    for peer in "igraph", "networkit", "fast_pagerank":
        import_module(peer)  # Loading them is not to be timed.
    large = Table("From a SciPy matrix, 300,000 entries and up", FROM_SCIPY)
    further = Table("From a SciPy matrix, further graphs", FURTHER)
    unseen = Table("From a SciPy matrix, held-out graphs", "As above. Nothing was tuned on them.")
    small = Table(
        "From a SciPy matrix, smaller graphs",
        "Milliseconds, against SciPy's power iteration as above, the fastest peer on these. "
        "Below 262,144 entries trigraph runs on SciPy and compiles nothing, unless the graph is "
        "prepared. The time of `prepare` includes building the `Graph`, with the kernels loaded.",
    )
    plain = Table("From a NetworkX graph", FROM_NETWORKX)
    rich = Table("From a NetworkX graph with string ids and weights", "As above.")
    for name, graph in chain(graphs.snap_set("cpu", quick), graphs.large("cpu", quick)):
        if graph.to_scipy().nnz >= (10_000 if quick else 300_000):
            large.add({"Graph": name, **_from_scipy(graph)})
        else:
            small.add({"Graph": name, **_small(graph.to_scipy())})
    for table, named in (further, graphs.further), (unseen, graphs.held_out):
        for name, graph in named("cpu", quick):
            table.add({"Graph": name, **_from_scipy(graph, libraries=False)})
    for name, graph in graphs.snap_set("cpu", quick):
        source = graph.to_networkx()
        plain.add({"Graph": name, **_from_networkx(source)})
        rich.add({"Graph": name, **_from_networkx(graphs.with_names_and_weights(source))})
    yield from (large, further, unseen, small, plain, rich)
    yield startup.first_calls("cpu", "tg.pagerank(G)", quick)
    if not quick:
        yield startup.whole_scripts(
            Path(os.environ["TRIGRAPH_DATA"], "snap", "wiki-Vote.txt.gz"), 11
        )


def _walk(matrix: Any, weighted: bool) -> tuple[solvers.Sweep, np.ndarray]:
    """The transpose is a view, and its product pushes. That beats transposing first."""
    out_weight = matrix.sum(axis=1) if weighted else np.diff(matrix.indptr).astype(matrix.dtype)
    return matrix.T.dot, out_weight


def _power(matrix: Any, weighted: bool, steps: int) -> np.ndarray:
    return solvers.power(*_walk(matrix, weighted), steps)


def _bicgstab(matrix: Any, weighted: bool, steps: int, watch: Any = None) -> np.ndarray:
    sweep, out_weight = _walk(matrix, weighted)
    scale, ones = ALPHA / (out_weight + (out_weight == 0)), np.ones_like(out_weight)
    system = scipy.sparse.linalg.LinearOperator(
        matrix.shape, lambda y: y - sweep(y * scale), dtype=matrix.dtype
    )
    y, _ = scipy.sparse.linalg.bicgstab(system, ones, ones, rtol=0, maxiter=steps, callback=watch)
    return y / y.sum()


def _bicgstab_steps(matrix: Any, weighted: bool, truth: np.ndarray) -> int | None:
    steps = count(1)

    def watch(y: np.ndarray) -> None:
        step = next(steps)
        if solvers.error(y / y.sum(), truth) <= solvers.TOL:
            raise StopIteration(step)

    try:
        _bicgstab(matrix, weighted, 25, watch)
    except StopIteration as reached:
        return int(reached.value)
    return None


def _igraph(matrix: Any) -> list[float]:
    import igraph

    edges = np.column_stack(matrix.tocoo(copy=False).coords)
    graph = igraph.Graph(matrix.shape[0], edges, directed=True)
    return graph.pagerank(damping=ALPHA)


def _networkit(matrix: Any, steps: int, solves: list[float]) -> list[float]:
    import networkit
    from networkit import centrality

    networkit.setNumberOfThreads(torch.get_num_threads())
    ends = tuple(ids.astype(np.uint64) for ids in matrix.tocoo(copy=False).coords)
    graph = networkit.GraphFromCoo(ends, matrix.shape[0], directed=True)
    sinks = centrality.SinkHandling.DistributeSinks
    solver = centrality.PageRank(graph, damp=ALPHA, tol=0, distributeSinks=sinks)
    solver.maxIterations = steps
    solves.append(timing.once(solver.run)[0])
    return solver.scores()


def _fast_pagerank(matrix: Any, steps: int) -> np.ndarray:
    from fast_pagerank import pagerank_power

    return pagerank_power(scipy.sparse.csr_matrix(matrix), ALPHA, max_iter=steps, tol=0)


def _from_scipy(graph: tg.Graph, libraries: bool = True) -> dict[str, object]:
    matrix = graph.to_scipy().astype(np.float64)
    weighted = bool((matrix.data != 1).any())
    # The start saves time. Only SciPy's own steps decide when the answer is exact.
    start = tg.pagerank(matrix, tol=1e-11, device="cpu").to_numpy()
    truth = solvers.exact(*_walk(matrix, weighted), start)
    ours = partial(tg.pagerank, matrix, device="cpu")
    solvers.check(ours(), truth)

    peers: dict[str, Callable[[], Any]] = {}
    for typed in matrix.astype(np.float32), matrix:
        if (steps := _bicgstab_steps(typed, weighted, truth)) is not None:
            peers[f"SciPy BiCGSTAB {typed.dtype}"] = partial(_bicgstab, typed, weighted, steps)
        if (steps := solvers.power_steps(*_walk(typed, weighted), truth)) is not None:
            peers[f"SciPy power {typed.dtype}"] = partial(_power, typed, weighted, steps)
    # fast-pagerank and NetworKit are float64 power iteration as well, and so need as many steps.
    assert steps is not None
    solves: list[float] = []
    peers["fast-pagerank"] = partial(_fast_pagerank, matrix, steps)
    if libraries:
        peers["NetworKit"] = partial(_networkit, matrix, steps, solves)
        peers["igraph"] = partial(_igraph, matrix)

    seconds = {}
    for name, call in peers.items():
        seconds[name], answer = timing.once(call)
        assert solvers.error(answer, truth) <= solvers.TOL, name
    brief = {name: call for name, call in peers.items() if seconds[name] <= 1}
    seconds |= timing.race(_after_a_rest({"trigraph": ours, **brief}), 5)

    def best(prefix: str) -> float:
        return 1e3 * min(time for name, time in seconds.items() if name.startswith(prefix))

    names = ["igraph", "NetworKit"] * libraries + ["fast-pagerank", "SciPy power"]
    ms = {name: best(name) for name in names}
    bracketed = f"{ms['NetworKit']:,.1f} ({1e3 * min(solves):,.1f})" if libraries else None
    return {
        "Entries": matrix.nnz,
        **ms,
        **({"NetworKit": bracketed} if libraries else {}),
        "SciPy BiCGSTAB": best("SciPy BiCGSTAB"),
        "trigraph": best("trigraph"),
        "Against the fastest peer": Ratio(min(ms.values()) / best("trigraph")),
        "Against BiCGSTAB": Ratio(best("SciPy BiCGSTAB") / best("trigraph")),
    }


def _small(matrix: Any) -> dict[str, object]:
    truth = solvers.exact(*_walk(matrix, False))
    calls: dict[str, Callable[[], Any]] = {}
    for typed in matrix.astype(np.float32), matrix:
        if (steps := solvers.power_steps(*_walk(typed, False), truth)) is not None:
            calls[str(typed.dtype)] = partial(_power, typed, False, steps)
    peers, prepared = list(calls), tg.Graph(matrix, device="cpu").prepare()
    for name, given in ("trigraph", matrix), ("Prepared", prepared):
        calls[name] = partial(tg.pagerank, given)
        solvers.check(calls[name](), truth)
    ms = {name: seconds * 1e3 for name, seconds in timing.race(calls, 51).items()}
    power, preparing = min(map(ms.pop, peers)), lambda: tg.Graph(matrix, device="cpu").prepare()
    return {
        "Entries": matrix.nnz,
        "SciPy power": power,
        **ms,
        "`prepare`": timing.race({"": preparing})[""] * 1e3,
        "Speed-up": Ratio(power / ms["trigraph"]),
        "Prepared speed-up": Ratio(power / ms["Prepared"]),
    }


def _after_a_rest(calls: dict[str, Callable[[], Any]]) -> dict[str, Callable[[], Any]]:
    """Pause before each call that uses every core, on which another's threads may still spin."""
    rested: dict[str, Callable[[], Any]] = {}
    for name, call in calls.items():
        if name in ("trigraph", "NetworKit"):
            rested[f"rest before {name}"] = partial(sleep, 0.15)
        rested[name] = call
    return rested


def _from_networkx(graph: Any) -> dict[str, object]:
    truth, tol = solvers.for_networkx(graph)
    calls = {
        "NetworkX": lambda: nx.pagerank(graph, tol=tol, max_iter=1000, backend="networkx"),
        "trigraph": lambda: tg.pagerank(graph, device="cpu"),
    }
    assert solvers.error(list(calls["NetworkX"]().values()), truth) <= solvers.TOL
    solvers.check(calls["trigraph"](), truth)
    ms = {name: seconds * 1e3 for name, seconds in timing.race(calls, 3).items()}
    return {**ms, "Speed-up": Ratio(ms["NetworkX"] / ms["trigraph"])}
