"""Row operations on the GPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import trigraph as tg
from benchmarks.report import Ratio, Table
from benchmarks.row_inputs import K, hub_share, large_k, milliseconds, weighted
from benchmarks.timing import once, queued

NEEDS_GPU = True
DEVICE = "cuda"

# Each width, with its type and whether the matrix is a transposed view. 0 stands for a single row.
_SHAPES = [
    *(
        (width, torch.float32, False)
        for width in (4, 32, 100, 130, 255, 1024, 4096, 50_257, 2**22, 0)
    ),
    (1024, torch.float32, True),
    (1024, torch.float16, False),
    (4096, torch.bfloat16, False),
    (512, torch.float64, False),
    (512, torch.int32, False),
]


def run(quick: bool) -> Iterator[Table]:
    yield from _graphs(quick)
    elements = 1 << (13 if quick else 26)
    yield _row_topk(elements)
    yield _dense(
        "Dense rows",
        "Microseconds a call, queued back to back, and torch's time over ours.",
        (_random(2 * elements, *shape) for shape in _SHAPES),
    )
    yield _dense(
        "Small dense rows",
        "The same, on inputs so small that the time is that of launching from Python.",
        (_random(max(elements >> shift, 1024), 1024) for shift in (12, 6, 3)),
    )


def _graphs(quick: bool) -> Iterator[Table]:
    first = (
        'Milliseconds a call, back to back; only trigraph waits for each result. "First" is the '
        "first call on a new graph, which builds the plan and, where a kernel is new to the "
        "process, compiles or loads it."
    )
    normalize = Table(
        "row_normalize",
        f"L1 norm, random float32 weights. torch is given the row of each edge for free. {first}",
    )
    topk = Table(f"topk_neighbors, k = {K}", f"The same graphs and weights. {first}")
    for name, matrix in weighted(DEVICE, quick, torch.float32):
        G = tg.Graph(matrix)
        normalize.add({"Graph": name, "Edges": G.num_edges} | _normalize(G, matrix))
        topk.add({"Graph": name} | _topk(tg.Graph(matrix), matrix))
    yield from (normalize, topk, large_k("triton", DEVICE, 4 if quick else 16_384))


def _rows_of(matrix: Tensor) -> Tensor:
    return torch.repeat_interleave(matrix.crow_indices().diff()).int()


def _normalize(G: tg.Graph, matrix: Tensor) -> dict[str, object]:
    offsets, weights, rows = matrix.crow_indices().long(), matrix.values(), _rows_of(matrix)

    def divided(sums: Tensor) -> Tensor:
        return weights / sums.clamp_(min=1e-38).index_select(0, rows)

    def sums_of(terms: Tensor) -> Tensor:
        return terms.new_zeros(G.num_nodes).index_add_(0, rows, terms)

    peers = {
        "index_add_": lambda: divided(sums_of(weights.abs())),
        "segment_reduce": lambda: divided(
            torch.segment_reduce(weights.abs(), "sum", offsets=offsets, unsafe=True)
        ),
    }
    first, result = once(lambda: tg.row_normalize(G))
    exact = divided(sums_of(weights.double())).float()
    assert torch.allclose(result.to_torch().values(), exact, rtol=2e-7, atol=0)
    assert all(torch.allclose(peer(), exact, rtol=1e-3, atol=0) for peer in peers.values())
    times = _steady({"trigraph": lambda: tg.row_normalize(G), **peers})
    ratio = Ratio(min(times[peer] for peer in peers) / times["trigraph"])
    cells = milliseconds({"First": first} | times)
    return {"In hubs": hub_share(G), **cells, "Speed-up": ratio}


def _topk(G: tg.Graph, matrix: Tensor) -> dict[str, object]:
    offsets, weights, rows = matrix.crow_indices(), matrix.values(), _rows_of(matrix)
    places = offsets[:-1, None] + torch.arange(K, device=DEVICE, dtype=offsets.dtype)
    missing = places >= offsets[1:, None]
    places.clamp_(max=len(weights) - 1)

    def two_sorts() -> tuple[Tensor, Tensor]:
        order = torch.sort(weights, stable=True, descending=True).indices
        entries = order[torch.sort(rows[order], stable=True).indices[places]]
        columns = matrix.col_indices()[entries]
        return columns.masked_fill_(missing, -1), weights[entries].masked_fill_(missing, 0)

    first, result = once(lambda: tg.topk_neighbors(G, K))
    assert all(map(torch.equal, result.to_torch(), two_sorts()))
    times = _steady({"trigraph": lambda: tg.topk_neighbors(G, K), "Two sorts": two_sorts})
    cells = milliseconds({"First": first} | times)
    return {**cells, "Speed-up": Ratio(times["Two sorts"] / times["trigraph"])}


def _random(
    elements: int, width: int, dtype: torch.dtype = torch.float32, transposed: bool = False
) -> Tensor:
    width = min(width or elements, elements)
    shape = (width, elements // width) if transposed else (elements // width, width)
    a = torch.randn(shape, generator=torch.Generator(DEVICE).manual_seed(0), device=DEVICE)
    a = (a if dtype.is_floating_point else a * 1000).to(dtype)
    return a.T if transposed else a


def _row_topk(elements: int) -> Table:
    table = Table(
        "row_topk",
        "Random float32. Microseconds a call, queued back to back, and `torch.topk`'s time over "
        "ours. `torch.topk` is spared sorting its k values.",
    )
    for width in 64, 128, 256, 1000, 2048, 4096:
        a = _random(elements, width)
        row: dict[str, object] = {"Shape": f"{len(a):,} x {width:,}"}
        for k in 1, 4, 8:
            values, positions = tg.kernels.row_topk(a, k)
            assert torch.equal(values, a.topk(k).values)
            assert torch.equal(values, a.gather(1, positions))
            ours, peer = partial(tg.kernels.row_topk, a, k), partial(a.topk, k, sorted=False)
            row |= _versus(f"k = {k}", ours, peer)
        table.add(row)
    return table


def _dense(title: str, note: str, matrices: Iterator[Tensor]) -> Table:
    table = Table(title, note)
    for a in matrices:
        kind = str(a.dtype).removeprefix("torch.") + ", transposed" * (not a.is_contiguous())
        row: dict[str, object] = {"Shape": f"{len(a):,} x {a.shape[1]:,}, {kind}"}
        exact = a.double().cumsum(1)
        # One rounding to the result's type, and a little for the accumulator's.
        rtol = torch.finfo(a.dtype).eps if a.is_floating_point() else 0
        close = partial(torch.allclose, rtol=rtol, atol=1e-3 if a.itemsize == 2 else 1e-7)
        assert torch.equal(tg.kernels.row_max(a), a.amax(1))
        assert close(tg.kernels.row_sum(a).double(), exact[:, -1])
        assert close(tg.kernels.cumsum(a).double(), exact)
        del exact
        for name, peer in ("row_max", a.amax), ("row_sum", a.sum), ("cumsum", a.cumsum):
            row |= _versus(name, partial(getattr(tg.kernels, name), a), partial(peer, 1))
        table.add(row)
    return table


def _versus(name: str, ours: Callable[[], Any], peer: Callable[[], Any]) -> dict[str, object]:
    mine, theirs = _steady({"ours": ours, "peer": peer}).values()
    return {name: mine * 1e6, f"{name}, speed-up": Ratio(theirs / mine)}


def _steady(calls: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """The time of each call, in bursts of about 10 ms, so that starting a burst counts little."""
    times = {}
    for name, call in calls.items():
        guess = min(once(call)[0] for _ in range(2))
        times[name] = queued(call, repeats=min(max(round(0.01 / guess), 1), 100), rounds=3)
    return times
