"""SpMV and PageRank on the GPU, against cuSPARSE."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

import trigraph as tg
from benchmarks import cusparse, graphs, solvers, startup, timing
from benchmarks.report import Ratio, Table

NEEDS_GPU = True
DEVICE = "cuda"

Row = dict[str, object]

SUMMARY = (
    "How many times as fast as float32 power iteration on cuSPARSE, to a true L1 error of 1e-6. "
    "The times are further down. Nothing was tuned on the held-out graphs."
)
SPMV = (
    "Microseconds for one float32 product, queued back to back. `G @ x` keeps its plan, which the "
    "first product builds, and `kernels.spmv` plans in every call. The last columns are limits: "
    "reading the indices once, and gathering `x` through them with no other work."
)
REPEAT = (
    "Milliseconds, with the transpose at hand. The peers run in float32 on cuSPARSE for the fewest "
    "sweeps that reach the error, and test nothing. The recorded peer is one CUDA graph of exactly "
    "those sweeps. Ours decides when to stop, and certifies its answer."
)
FIRST = (
    "Milliseconds from a CSR tensor on the device, with kernels compiled. Ours includes validation "
    "and planning. The peer transposes. Ours does so unless it ranks the graph in one launch, or "
    "finds it symmetric. `prepare` is timed on a graph that has been ranked once."
)
RATIOS = "First call", "Repeat call", "Prepared"


def run(quick: bool) -> Iterator[Table]:
    sets = {
        "large graphs": graphs.large(DEVICE, quick),
        "further graphs": graphs.further(DEVICE, quick),
        "held-out graphs": graphs.held_out(DEVICE, quick),
        "middling graphs": graphs.middling(DEVICE, quick),
        "SNAP graphs": graphs.snap_set(DEVICE, quick),
    }
    _warm_up(quick)
    summaries: list[Table] = []
    details = []
    for title, named in sets.items():
        leads = not summaries
        summary = Table(f"PageRank, {title}", SUMMARY * leads, charted=RATIOS * leads)
        spmv, repeat, first = (
            Table(f"{what}, {title}", note * leads)
            for what, note in [("SpMV", SPMV), ("Repeat calls", REPEAT), ("First calls", FIRST)]
        )
        for name, graph in named:
            rows = _measure(graph)
            for table, row in zip((summary, spmv, repeat, first), rows, strict=True):
                table.add({"Graph": name, **row})
        summaries.append(summary)
        details.append((repeat, first, spmv))
    yield from summaries
    for alike in zip(*details, strict=True):
        yield from alike
    yield _memory(12 if quick else 22)
    yield _backends(quick)
    yield startup.first_calls(DEVICE, "tg.pagerank(G)", quick)
    if not quick:
        yield startup.first_calls(DEVICE, "tg.pagerank(G)", quick, scale=21)


def _warm_up(quick: bool) -> None:
    """Compile what `prepare` runs, so that its times leave that out."""
    graph = tg.datasets.rmat(12 if quick else 20, device=DEVICE)
    peeled = [] if quick else [tg.datasets.lift(graphs.snap("wiki-Vote", DEVICE), 64)]
    for each in graph, graphs.with_weights(graph), *peeled:
        tg.pagerank(each.prepare())


def _measure(graph: tg.Graph) -> tuple[Row, Row, Row, Row]:
    matrix = cusparse.retyped(graph.to_torch(), torch.float32)
    x = torch.rand(graph.num_nodes, device=DEVICE)
    product = cusparse.retyped(matrix, torch.float64) @ x.double()
    way, bind, theirs = cusparse.fastest(matrix, x)
    values = matrix.values() if graph.weighted else None
    arrays = matrix.crow_indices(), matrix.col_indices(), values, x
    for answer in bind(matrix)(x), tg.kernels.spmv(*arrays, backend="triton"):
        torch.testing.assert_close(answer.double(), product, rtol=1e-4, atol=0)

    def multiply() -> float:
        torch.testing.assert_close((graph @ x).double(), product, rtol=1e-5, atol=0)
        return timing.queued(lambda: graph @ x)

    planning, plain = timing.once(lambda: graph @ x)[0], multiply()
    peers = _Peers.of(matrix, graph.weighted)
    errors = [solvers.check(tg.pagerank(each), peers.truth) for each in (graph, matrix)]
    ours = {"repeat": lambda: tg.pagerank(graph), "first": lambda: tg.pagerank(matrix)}
    ms = {name: seconds * 1e3 for name, seconds in timing.race(peers.calls | ours).items()}

    preparing, blocked = timing.once(graph.prepare)[0], multiply()
    errors.append(solvers.check(ranks := tg.pagerank(graph), peers.truth))
    # A short call's time depends on what ran just before it, so all the peers take part again.
    after = timing.race(peers.calls | {"prepared": ours["repeat"]})
    prepared = after["prepared"] * 1e3

    ratios = (
        ms["scratch"] / ms["first"],
        ms["power"] / ms["repeat"],
        after["power"] * 1e3 / prepared,
    )
    summary: Row = {"Entries": matrix._nnz(), **dict(zip(RATIOS, map(Ratio, ratios), strict=True))}
    spmv = {
        "cuSPARSE": f"{theirs * 1e6:,.0f} ({way})",
        "`G @ x`": plain * 1e6,
        "Speed-up": Ratio(theirs / plain),
        "Prepared": blocked * 1e6,
        "Prepared speed-up": Ratio(theirs / blocked),
        "First `G @ x`": planning * 1e6,
        "`kernels.spmv`": timing.queued(lambda: tg.kernels.spmv(*arrays), 2) * 1e6,
        **_limits(matrix.col_indices(), x),
    }
    krylov = ms.get("bicgstab")
    repeat = {
        "Power (sweeps)": f"{ms['power']:.2f} ({peers.sweeps['power']})",
        "Recorded power": ms["recorded"],
        "BiCGSTAB (sweeps)": f"{krylov:.2f} ({peers.sweeps['bicgstab']})" if krylov else "stalls",
        "trigraph": ms["repeat"],
        "Prepared (sweeps)": f"{prepared:.2f} ({ranks.passes})",
        "True error": max(errors),
        "Repeat against recorded power": Ratio(ms["recorded"] / ms["repeat"]),
        "Prepared against recorded power": Ratio(ms["recorded"] / prepared),
        "Prepared against BiCGSTAB": Ratio(krylov / prepared) if krylov else "",
    }
    first: Row = {"Power": ms["scratch"], "trigraph": ms["first"], "`prepare`": preparing * 1e3}
    return summary, spmv, repeat, first


def _limits(indices: Tensor, x: Tensor) -> Row:
    from benchmarks.gather import block_sums

    return {
        "Stream": timing.queued(lambda: block_sums(indices, None)) * 1e6,
        "Gather": timing.queued(lambda: block_sums(indices, x)) * 1e6,
    }


@dataclass(frozen=True)
class _Peers:
    """The exact ranks, and calls that each run just long enough to come within the tolerance."""

    truth: Tensor
    calls: dict[str, Callable[[], object]]
    sweeps: dict[str, int]

    @classmethod
    def of(cls, matrix: Tensor, weighted: bool) -> _Peers:
        def out_weights(matrix: Tensor) -> Tensor:
            if weighted:
                return matrix @ matrix.values().new_ones(matrix.shape[0])
            return matrix.crow_indices().diff().to(matrix.dtype)

        incoming, out = cusparse.transposed(matrix, weighted), out_weights(matrix)
        truth = solvers.exact(
            cusparse.through_torch(cusparse.retyped(incoming, torch.float64)),
            out_weights(cusparse.retyped(matrix, torch.float64)),
        )
        _, bind, _ = cusparse.fastest(incoming, out)
        sweep = bind(incoming)
        steps = solvers.power_steps(sweep, out, truth)
        assert steps is not None, "float32 power iteration does not reach the tolerance"
        krylov = solvers.fewest_steps(lambda count: solvers.bicgstab(sweep, out, count), truth, 30)

        def from_scratch() -> Tensor:
            sweep = bind(cusparse.transposed(matrix, weighted))
            return solvers.power(sweep, out_weights(matrix), steps)

        capturable = cusparse.through_torch(incoming)
        calls: dict[str, Callable[[], object]] = {
            "power": lambda: solvers.power(sweep, out, steps),
            "recorded": timing.recorded(lambda: solvers.power(capturable, out, steps)),
            "scratch": from_scratch,
        }
        if krylov is not None:
            calls["bicgstab"] = lambda: solvers.bicgstab(sweep, out, krylov)
        return cls(truth, calls, {"power": steps, "bicgstab": 2 * (krylov or 0) + 1})


def _backends(quick: bool) -> Table:
    table = Table(
        "Where each backend wins",
        "Milliseconds for a first call, with kernels loaded. From a SciPy matrix, the GPU's time "
        "includes the copy to it. The CPU runs its default backend on all threads.",
    )
    for scale in (6,) if quick else (5, 7, 10, 13, 15, 16, 17):
        graph = tg.datasets.rmat(scale, device=DEVICE)
        tensor, matrix = graph.to_torch(), graph.to_scipy()
        calls = {
            "Tensor, Triton": partial(tg.pagerank, tensor, backend="triton"),
            "Tensor, torch": partial(tg.pagerank, tensor, backend="torch"),
            "SciPy, GPU": partial(tg.pagerank, matrix, device=DEVICE, backend="triton"),
            "SciPy, CPU": partial(tg.pagerank, matrix, device="cpu"),
        }
        first, *others = (call().to_numpy() for call in calls.values())
        assert all(abs(each - first).sum() <= 2 * solvers.TOL for each in others)
        ms = {name: seconds * 1e3 for name, seconds in timing.race(calls).items()}
        table.add({"Graph": f"R-MAT {scale}", "Entries": matrix.nnz, **ms})
    return table


def _memory(scale: int) -> Table:
    matrix = cusparse.retyped(tg.datasets.rmat(scale, device=DEVICE).to_torch(), torch.float32)
    before = torch.cuda.memory_allocated()

    def build_and_rank() -> tg.Graph:
        graph = tg.Graph(matrix)
        tg.pagerank(graph)
        return graph

    peak, graph = timing.peak_gpu_bytes(build_and_rank)
    held = torch.cuda.memory_allocated() - before
    table = Table(
        "Memory", "Bytes an edge for `Graph(A)` and `pagerank`, without weights, above A itself."
    )
    edges = graph.num_edges
    table.add({"Graph": f"R-MAT {scale}", "Peak": peak / edges, "Held between calls": held / edges})
    return table
