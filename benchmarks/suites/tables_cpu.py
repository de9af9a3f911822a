"""Graphs from tables, and subgraphs, on the CPU, against pandas and SciPy."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

import trigraph as tg
from benchmarks import graphs, timing
from benchmarks.report import Ratio, Table

NEEDS_GPU = False


def run(quick: bool) -> Iterator[Table]:
    tables = Table(
        "`Graph.from_table`",
        "Milliseconds from a pandas DataFrame to a CSR matrix without repeats, and its labels. The "
        "rows are edges of an R-MAT graph in random order. The peer is `pd.factorize` of both "
        "columns, unsorted, and `scipy.sparse.csr_array`. *Gaps* are random ids of 48 bits. Text "
        "is held by Arrow. *Growth* is trigraph's time over its time for a tenth of the rows.",
    )
    count = 2000 if quick else 10_000_000
    for ids in "integers", "integers with gaps", "text":
        frames = _frame(count, ids), _frame(count // 10, ids)
        for weight in None, "amount":
            tables.add({"Ids": ids, "Rows": count, **_from_table(*frames, weight)})
    yield tables

    parts = Table(
        "`subgraph` of a random half of the nodes",
        "Milliseconds from a mask. The peer is `A[mask][:, mask]` with int32 indices, and with "
        "Boolean values if there are no weights. The first call includes loading or compiling.",
    )
    for name, graph in _graphs(quick):
        parts.add({"Graph": name, **_subgraph(graph)})
    yield parts


def _frame(count: int, ids: str) -> Any:
    import pandas as pd

    rng = np.random.default_rng(0)
    graph = tg.datasets.rmat(max(count // 10, 1).bit_length(), device="cpu")
    picked = rng.integers(graph.num_edges, size=count)
    names = np.arange(graph.num_nodes)
    names = rng.choice(2**48, len(names), replace=False) if "gaps" in ids else names
    column = (
        "user" + pd.Series(names).astype("string[pyarrow]") if ids == "text" else pd.Series(names)
    )
    payer, payee = (column.array.take(ends[picked]) for ends in graph.to_scipy().tocoo().coords)
    return pd.DataFrame({"payer": payer, "payee": payee, "amount": rng.uniform(1, 99, count)})


def _factorized(frame: Any, weight: str | None) -> tuple[Any, Any]:
    import pandas as pd

    codes, labels = pd.factorize(pd.concat([frame["payer"], frame["payee"]], ignore_index=True))
    values = frame[weight].to_numpy() if weight else np.ones(len(frame), bool)
    ends = tuple(codes.astype(np.int32).reshape(2, -1))
    return labels, sp.csr_array((values, ends), shape=(len(labels),) * 2)


def _from_table(frame: Any, tenth: Any, weight: str | None) -> dict[str, object]:
    ours = partial(tg.Graph.from_table, source=0, target=1, weight=weight or False, device="cpu")
    graph, (labels, expected) = ours(frame), _factorized(frame, weight)
    x = np.random.default_rng(0).random(len(labels))
    order = labels.get_indexer(list(graph.nodes))
    assert graph.num_edges == expected.nnz
    assert np.allclose(graph @ x[order], (expected @ x)[order], rtol=1e-12, atol=0)
    del graph, expected
    calls: dict[str, Any] = {"peer": partial(_factorized, frame, weight)}
    seconds = timing.race(calls | {"ours": partial(ours, frame), "tenth": partial(ours, tenth)}, 3)
    return {
        "Weights": "yes" if weight else "no",
        "pandas and SciPy": seconds["peer"] * 1e3,
        "trigraph": seconds["ours"] * 1e3,
        "Speed-up": Ratio(seconds["peer"] / seconds["ours"]),
        "Growth": seconds["ours"] / seconds["tenth"],
    }


def _graphs(quick: bool) -> Iterator[graphs.Named]:
    if not quick:
        yield "wiki-Vote", graphs.snap("wiki-Vote", "cpu")
        yield "email-Enron", (base := graphs.snap("email-Enron", "cpu"))
        for k in 10, 100:
            yield f"email-Enron x {k}", tg.datasets.lift(base, k, device="cpu")
        yield "Grid 2048", tg.datasets.grid(2048, keep=0.7, device="cpu")
    scale = 8 if quick else 20
    yield f"R-MAT {scale}", (graph := tg.datasets.rmat(scale, device="cpu"))
    yield f"R-MAT {scale}, weighted", graphs.with_weights(graph)


def _subgraph(graph: tg.Graph) -> dict[str, object]:
    matrix = graph.to_scipy() if graph.weighted else graph.to_scipy().astype(bool)
    mask = np.random.default_rng(0).random(graph.num_nodes) < 0.5
    first, part = timing.once(lambda: graph.subgraph(mask))
    assert (part.to_scipy() != matrix[mask][:, mask]).nnz == 0
    calls = {"peer": lambda: matrix[mask][:, mask], "ours": lambda: graph.subgraph(mask)}
    seconds = timing.race(calls, 7)
    return {
        "Entries": matrix.nnz,
        "SciPy": seconds["peer"] * 1e3,
        "trigraph": seconds["ours"] * 1e3,
        "Speed-up": Ratio(seconds["peer"] / seconds["ours"]),
        "First call": first * 1e3,
    }
