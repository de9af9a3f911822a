"""Attention and dropout on the GPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention

import trigraph as tg
from benchmarks import graphs
from benchmarks.report import Ratio, Table
from benchmarks.timing import once, peak_gpu_bytes, queued
from trigraph.algorithms.attention import plan as attention_plan

NEEDS_GPU = True

DEVICE = "cuda"
HEADS, DIM = 4, 64
# bfloat16 rounds by up to 2**-8, and a gradient goes through a few roundings.
LARGEST_ERROR = 1e-2

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]

_SETTING = (
    f"Forward plus backward, {HEADS} heads of {DIM}, bfloat16, with calls queued back to back. "
    "An error is the largest relative L2 error of the output and the three gradients"
)


def run(quick: bool) -> Iterator[Table]:
    torch.manual_seed(0)
    if find_spec("torch_geometric"):
        yield _graphs(quick)
    else:
        print("  Real graphs: skipped, it needs torch_geometric")
    yield _window(*((512, 128) if quick else (32768, 1024)))
    yield _paths(256 if quick else 32768)
    yield _dropout(2**12 if quick else 2**28)


def _operands(n: int, dtype: torch.dtype = torch.bfloat16) -> list[Tensor]:
    """q, k, v and the gradient of the output."""
    return [torch.randn(n, HEADS, DIM, device=DEVICE).to(dtype) for _ in range(4)]


def _step(attention: Attention, tensors: list[Tensor]) -> Callable[[], list[Tensor]]:
    leaves = [x.detach().requires_grad_() for x in tensors[:3]]

    def step() -> list[Tensor]:
        out = attention(*leaves)
        return [out.detach(), *torch.autograd.grad(out, leaves, tensors[3])]

    return step


def _error(results: list[Tensor], exact: list[Tensor], limit: float = LARGEST_ERROR) -> float:
    pairs = zip(results, exact, strict=True)
    errors = torch.stack([(got.float() - want).norm() / want.norm() for got, want in pairs])
    if not (error := float(errors.max())) <= limit:
        raise AssertionError(f"an answer is off by {error}")
    return error


def _pyg(G: tg.Graph, by_pointer: bool) -> Attention:
    """The steps of PyG's `TransformerConv`. Its softmax takes an index or, if sorted, a pointer."""
    from torch_geometric.utils import scatter, softmax

    matrix, n = G.to_torch(), G.num_nodes
    pointer, dst = matrix.crow_indices().long(), matrix.col_indices().long()
    src = torch.repeat_interleave(pointer.diff())
    groups = {"ptr": pointer} if by_pointer else {"index": src, "num_nodes": n}

    def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        scores = (q.index_select(0, src) * k.index_select(0, dst)).sum(2) * DIM**-0.5
        return scatter(v.index_select(0, dst) * softmax(scores, **groups)[..., None], src, 0, n)

    return attention


def _large_graphs(quick: bool) -> Iterator[graphs.Named]:
    for name in () if quick else ("email-Enron", "soc-Slashdot0902"):
        yield name, graphs.snap(name, DEVICE)
    scale = 8 if quick else 18
    yield f"R-MAT {scale}", tg.datasets.rmat(scale, device=DEVICE)


def _graphs(quick: bool) -> Table:
    table = Table(
        "Real graphs",
        f"{_SETTING}, against PyG in float32. PyG gathers, takes its `softmax` (by index or by "
        "pointer, whichever is faster) and scatters. Memory is the peak above the inputs. The "
        "first call plans, and on the first graph it also compiles the kernels or loads them.",
    )
    for name, G in _large_graphs(quick):
        tensors = _operands(G.num_nodes)
        exact = _step(_pyg(G, False), [x.float() for x in tensors])()
        ours = _step(partial(tg.attention, G, backend="triton"), tensors)
        first, results = once(ours)
        peers = [_step(_pyg(G, by_pointer), tensors) for by_pointer in (False, True)]
        peer_time, peer = min(((queued(x, 3, 3), x) for x in peers), key=lambda pair: pair[0])
        peer_bytes, peer_results = peak_gpu_bytes(peer)
        time, our_bytes = queued(ours), peak_gpu_bytes(ours)[0]
        dropping = _step(partial(tg.attention, G, dropout=0.1, backend="triton"), tensors)
        table.add({
            "Graph": name, "Stored edges": G.to_torch().values().numel(),
            "PyG ms": peer_time * 1e3, "trigraph ms": time * 1e3, "Speed": Ratio(peer_time / time),
            "PyG MB": peer_bytes / 1e6, "trigraph MB": our_bytes / 1e6,
            "Less memory": Ratio(peer_bytes / our_bytes),
            "PyG error": _error(peer_results, exact, 1), "trigraph error": _error(results, exact),
            "First call ms": first * 1e3, "With dropout ms": queued(dropping) * 1e3,
        })  # fmt: skip
    return table


def _band(n: int, window: int, keep: float = 1) -> tg.Graph:
    src = torch.arange(n, device=DEVICE)[:, None].expand(n, window)
    dst = src - torch.arange(window, device=DEVICE)
    kept = (dst >= 0) & ((torch.rand(n, window, device=DEVICE) < keep) | (src == dst))
    return tg.Graph.from_edges(src[kept], dst[kept])


def _heads_first(x: Tensor) -> Tensor:
    return x.transpose(0, 1)[None].contiguous()


def _flex_window(n: int, window: int) -> Attention:
    mask = create_block_mask(lambda b, h, i, j: (j <= i) & (i - j < window), 1, 1, n, n, DEVICE)
    compiled = torch.compile(flex_attention, dynamic=False)
    return partial(compiled, block_mask=mask)


def _dense_window(n: int, window: int, dtype: torch.dtype, kernel: SDPBackend) -> Attention:
    outside = (
        torch.ones(n, n, dtype=torch.bool, device=DEVICE).tril_().triu_(1 - window).logical_not_()
    )
    bias = torch.zeros(1, 1, n, n, dtype=dtype, device=DEVICE).masked_fill_(outside, -torch.inf)

    def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with sdpa_kernel([kernel, SDPBackend.EFFICIENT_ATTENTION], set_priority=True):
            return scaled_dot_product_attention(q, k, v, bias)

    return attention


def _window(n: int, window: int) -> Table:
    table = Table(
        "Sliding window",
        f"Each of {n:,} nodes sees the {window:,} that end with itself. {_SETTING}, against dense "
        "attention in float32. The peers get their own memory order and a mask built beforehand. "
        "The ratios are against the faster dense kernel and against `flex_attention`. A first call "
        "includes planning, and compiling or loading kernels that have not yet run.",
    )
    tensors = _operands(n)
    theirs = [_heads_first(x) for x in tensors]
    efficient, cudnn = SDPBackend.EFFICIENT_ATTENTION, SDPBackend.CUDNN_ATTENTION
    exact = _step(_dense_window(n, window, torch.float32, efficient), [x.float() for x in theirs])()
    layout = tg.kernels.sliding_window_layout(n, window)

    def blocks(layout: tg.kernels.BlockLayout, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return tg.kernels.block_sparse_attention(q, k, v, *layout, backend="triton")

    def measure(name: str, step: Callable[[], list[Tensor]], repeats: int) -> dict[str, Any]:
        first, results = once(step)
        error = _error([x if x.ndim == 4 else _heads_first(x) for x in results], exact)
        return {
            "Call": name,
            "ms": queued(step, repeats) * 1e3,
            "Error": error,
            "First call s": first,
        }

    rows = [
        measure(
            f"dense SDPA, {name}",
            _step(_dense_window(n, window, torch.bfloat16, kernel), theirs),
            1,
        )
        for name, kernel in (("memory-efficient", efficient), ("cuDNN if it can", cudnn))
    ]
    dense = min(row["ms"] for row in rows)
    rows.append(
        flex := measure("compiled `flex_attention`", _step(_flex_window(n, window), theirs), 20)
    )
    for row in rows:
        table.add(row | {"Against dense": "", "Against flex": ""})
    ours: dict[str, Attention] = {
        "`attention(G)`": partial(tg.attention, _band(n, window), backend="triton"),
        "`block_sparse_attention`": partial(blocks, layout),
        "the same, layout on the GPU": partial(blocks, layout.to(DEVICE)),
    }
    for name, attention in ours.items():
        row = measure(name, _step(attention, tensors), 20)
        ratios = {"Against dense": dense, "Against flex": flex["ms"]}
        table.add(row | {column: Ratio(peer / row["ms"]) for column, peer in ratios.items()})
    return table


def _constant(value: float, _: object) -> float:
    return value


def _paths(n: int) -> Table:
    table = Table(
        "Rows or blocks",
        f"A window of {n // 32:,} over {n:,} nodes with edges left out at random, sent down each "
        f"path in turn. Forward plus backward, {HEADS} heads of {DIM}. The answers are compared.",
    )
    for keep in 0.03, 0.06, 0.12, 0.24:
        G = _band(n, n // 32, keep)
        row: dict[str, object] = {
            "Block density": f"{attention_plan.density_of(G._adjacency.csr).share:.1%}"
        }
        for dtype in torch.bfloat16, torch.float32:
            step, answers = (
                _step(partial(tg.attention, G, backend="triton"), _operands(n, dtype)),
                [],
            )
            for path, least in ("rows", 2), ("blocks", 0):
                with mock.patch.object(attention_plan, "blocks_from", partial(_constant, least)):
                    answers.append([x.float() for x in step()])
                    row[f"{str(dtype).removeprefix('torch.')} {path} ms"] = queued(step, 5) * 1e3
            _error(answers[0], answers[1], LARGEST_ERROR if dtype == torch.bfloat16 else 1e-5)
        table.add(row)
    return table


def _dropout(count: int) -> Table:
    table = Table(
        "Dropout",
        f"{count:,} elements at p = 0.1, against `torch.nn.functional.dropout`. Each answer's keep "
        "rate and scaling are checked. Stored is what stays allocated for the backward pass.",
    )
    calls: dict[str, Callable[[Tensor], Tensor]] = {
        "torch": partial(torch.nn.functional.dropout, p=0.1),
        "trigraph": partial(tg.kernels.dropout, p=0.1, seed=1, backend="triton"),
    }
    for dtype in torch.bfloat16, torch.float32:
        x = torch.rand(count, device=DEVICE).add_(1).to(dtype).requires_grad_()
        found = {name: _time_dropout(call, x) for name, call in calls.items()}
        row: dict[str, object] = {"Type": str(dtype).removeprefix("torch.")}
        for column, what in enumerate(("forward", "with backward")):
            row |= {f"{name} {what} ms": found[name][column] * 1e3 for name in calls}
            row[f"Speed {what}"] = Ratio(found["torch"][column] / found["trigraph"][column])
        table.add(row | {f"{name} stored bytes": found[name][2] for name in calls})
    return table


def _time_dropout(call: Callable[[Tensor], Tensor], x: Tensor) -> tuple[float, float, int]:
    before = torch.cuda.memory_allocated()
    out = call(x)
    stored = torch.cuda.memory_allocated() - before - out.nbytes
    grad, kept = x.detach(), out != 0
    if abs(int(kept.count_nonzero()) / len(x) - 0.9) > 5 * (0.09 / len(x)) ** 0.5:
        raise AssertionError("the keep rate is wrong")
    _error([out.detach(), *torch.autograd.grad(out, x, grad)], [grad.float() * kept / 0.9] * 2)
    return queued(lambda: call(x)), queued(lambda: torch.autograd.grad(call(x), x, grad)), stored
