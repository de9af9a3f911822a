"""SpMM and batches of personalized PageRanks on the GPU, against cuSPARSE."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor

import trigraph as tg
from benchmarks import batched, cusparse, graphs, solvers, timing
from benchmarks.report import Ratio, Table

NEEDS_GPU = True
DEVICE = "cuda"


def run(quick: bool) -> Iterator[Table]:
    spmm = Table(
        "SpMM, 32 columns",
        "Microseconds for one float32 product with a row-major block, queued back to back. The "
        "first product builds the plan.",
    )
    for name, graph in graphs.large(DEVICE, quick):
        spmm.add({"Graph": name, **_spmm(graph)})
    yield spmm

    ranks = Table(
        f"{batched.SEEDS} personalized PageRanks",
        "Milliseconds to a true L1 error of 1e-6 in every vector, with the transpose at hand. The "
        "peers run float32 power iteration for the fewest sweeps that reach it: all seeds in one "
        "block, or each seed alone and for its own number of sweeps.",
    )
    base = tg.datasets.rmat(8, device=DEVICE) if quick else graphs.snap("soc-Slashdot0902", DEVICE)
    name = "R-MAT 8" if quick else "soc-Slashdot0902"
    ranks.add({"Graph": name, **_personalized(base, quick)})
    ranks.add({"Graph": f"{name} x 16", **_personalized(tg.datasets.lift(base, 16), quick)})
    if not quick:
        lifted = tg.datasets.lift(graphs.snap("ca-GrQc", DEVICE), 100)
        ranks.add({"Graph": "ca-GrQc x 100", **_personalized(lifted, quick)})
    yield ranks


def _spmm(graph: tg.Graph) -> dict[str, object]:
    matrix = cusparse.retyped(graph.to_torch(), torch.float32)
    x = torch.rand(graph.num_nodes, 32, device=DEVICE)
    way, bind, peer = cusparse.fastest(matrix, x)
    first, answer = timing.once(lambda: graph @ x)
    truth = cusparse.retyped(matrix, torch.float64) @ x.double()
    assert torch.allclose(answer.double(), truth, rtol=1e-5, atol=0)
    assert torch.allclose(bind(matrix)(x).double(), truth, rtol=1e-4, atol=0)
    ours = timing.queued(lambda: graph @ x, 4, 3)
    return {
        "cuSPARSE": peer * 1e6,
        "Through": way,
        "`G @ X`": ours * 1e6,
        "Speed-up": Ratio(peer / ours),
        "First `G @ X`": first * 1e6,
    }


def _personalized(graph: tg.Graph, quick: bool) -> dict[str, object]:
    matrix = cusparse.retyped(graph.to_torch(), torch.float32)
    incoming, degrees = cusparse.transposed(matrix), matrix.crow_indices().diff().float()
    rows = batched.pick_seeds(graph, quick)
    seeds, labels = torch.from_numpy(rows).to(DEVICE), [graph.nodes[row] for row in rows]
    precise = cusparse.through_torch(cusparse.retyped(incoming, torch.float64))
    truth = batched.exact(precise, degrees.double(), seeds)
    sweep = cusparse.fastest(incoming, truth.float())[1](incoming)
    steps = batched.fewest_steps(sweep, degrees, seeds, truth)
    assert steps is not None, "float32 power iteration does not reach the tolerance"

    first, rankings = timing.once(lambda: tg.personalized_pagerank(graph, labels))
    batched.check(rankings, truth)
    passes = max(scores.passes or 0 for scores in rankings)
    del rankings
    calls = {
        "block": lambda: batched.power(sweep, degrees, seeds, int(steps.max())),
        "ours": lambda: tg.personalized_pagerank(graph, labels),
        "top": lambda: tg.personalized_pagerank(graph, labels, top=10, exclude="neighbors"),
    }
    calls["top"]()
    seconds = timing.race(calls, 3)

    single = cusparse.fastest(incoming, degrees)[1](incoming)
    scale = solvers.ALPHA / degrees.clamp(min=1)

    def solve_alone(row: int, count: int) -> Tensor:
        x = torch.zeros_like(scale)
        x[row] = 1
        for _ in range(count):
            x = single(x.mul_(scale))
            x[row].sub_(x.sum()).add_(1)
        return x

    def sweeps_alone(column: int) -> int:
        """It rounds otherwise than the block, so it may need a few more. 0 if it stalls."""
        for count in range(steps[column], steps[column] + 10):
            if (solve_alone(rows[column], count) - truth[:, column]).abs().sum() <= solvers.TOL:
                return count
        return 0

    counts = [sweeps_alone(column) for column in range(len(rows))]
    pairs = list(zip(rows.tolist(), counts, strict=True))
    loop = timing.once(lambda: [solve_alone(*pair) for pair in pairs])[0] if all(counts) else None
    return {
        "Block (sweeps)": f"{seconds['block'] * 1e3:,.1f} ({steps.max()})",
        "Loop": loop * 1e3 if loop else "stalls",
        "trigraph (sweeps)": f"{seconds['ours'] * 1e3:,.1f} ({passes})",
        "Against the block": Ratio(seconds["block"] / seconds["ours"]),
        "Against the loop": Ratio(loop / seconds["ours"]) if loop else "",
        "With `top=10`": seconds["top"] * 1e3,
        "First call, compiling included": first * 1e3,
    }
