"""From a file to a graph."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.csv
import scipy.sparse

import trigraph as tg
from benchmarks.report import Ratio, Table
from benchmarks.timing import once, race

NEEDS_GPU = False

_LINES_A_NODE = 16
_IDS_A_NODE = 4
_SLOW_ROUNDS = 3  # For the calls that take seconds.


def run(quick: bool) -> Iterator[Table]:
    lines = 20_000 if quick else 16_000_000
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.txt"), Path(folder, "large.txt")
        _write_edges(small, lines // 10)
        _write_edges(large, lines)
        _write_edges(medium := Path(folder, "medium.txt"), lines // 4)
        yield _reading(large, lines)
        yield _against_arrow(medium, lines // 4)
        yield _growth({lines // 10: small, lines: large})
        yield _loading(tg.read(large, device="cpu"), Path(folder))
        yield _markup(Path(folder), *((2_000, 1) if quick else (1_000_000, _SLOW_ROUNDS)))


def _write_edges(path: Path, lines: int) -> None:
    random, n = np.random.default_rng(0), lines // _LINES_A_NODE
    ids = random.choice(n * _IDS_A_NODE, n, replace=False)
    table = pa.table({end: ids[random.integers(n, size=lines)] for end in ("source", "target")})
    pa.csv.write_csv(table, path, pa.csv.WriteOptions(include_header=False, delimiter="\t"))


def _by_factorize(ends: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    import pandas as pd

    rows, ids = pd.factorize(np.concatenate(ends), sort=True)
    return ids, np.split(rows, 2)


def _by_table(ends: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    seen = np.zeros(max(end.max() for end in ends) + 1, bool)
    for end in ends:
        seen[end] = True
    rows = np.cumsum(seen, dtype=np.int32) - 1
    return np.flatnonzero(seen), [rows[end] for end in ends]


def _pandas(path: Path, relabel: Callable[..., Any], engine: str = "c") -> tuple[np.ndarray, Any]:
    import pandas as pd

    options = {"na_filter": False} if engine == "c" else {}  # The other engine lacks it.
    frame = pd.read_csv(path, sep="\t", header=None, dtype=np.int32, engine=engine, **options)
    ids, ends = relabel([frame[column].to_numpy() for column in frame])
    return ids, scipy.sparse.csr_array((np.ones(len(frame), bool), ends), shape=(len(ids),) * 2)


def _require(condition: Any, who: str) -> None:
    if not condition:
        raise SystemExit(f"{who} and trigraph disagree")


def _require_same(graph: tg.Graph, matrix: Any, who: str) -> None:
    ours = graph.to_scipy()
    parts = ("indptr", "indices", "data")
    _require(all(np.array_equal(getattr(ours, p), getattr(matrix, p)) for p in parts), who)


def _require_agreement(graph: tg.Graph, peers: Mapping[str, Callable[[], Any]]) -> None:
    for name, peer in peers.items():
        ids, matrix = peer()
        _require(np.array_equal(ids, graph.nodes), name)
        _require_same(graph, matrix, name)


def _graph_libraries(path: Path, graph: tg.Graph, lines: int) -> dict[str, float]:
    """They leave the gaps as isolated nodes, which spares them work, and are timed once."""
    import igraph
    import networkit

    ids, degrees = np.asarray(graph.nodes), np.diff(graph.to_scipy().indptr)
    reader = networkit.graphio.EdgeListReader("\t", 0, continuous=True, directed=True)
    times = {}
    times["NetworKit"], theirs = once(lambda: reader.read(str(path)))
    _require([theirs.degreeOut(node) for node in ids.tolist()] == degrees.tolist(), "NetworKit")
    times["igraph"], theirs = once(lambda: igraph.Graph.Read_Edgelist(str(path)))
    listed = np.array(theirs.outdegree())[ids]  # It keeps repeated edges.
    _require(listed.sum() == lines and (listed >= degrees).all(), "igraph")
    return times


def _reading(path: Path, lines: int) -> Table:
    table = Table(
        "read",
        f"Seconds from a text file of {lines:,} random edges to CSR. One id in {_IDS_A_NODE} is a "
        "node. pandas is told the separator and the type, and checks nothing. It closes the gaps "
        "with `factorize`, or with a NumPy lookup table written for this file. The target is 2x "
        "the fastest.",
    )
    read = partial(tg.read, path, device="cpu")
    first, graph = once(read)
    peers = {
        "pandas + factorize + SciPy": partial(_pandas, path, _by_factorize),
        "pandas + lookup table + SciPy": partial(_pandas, path, _by_table),
    }
    _require_agreement(graph, peers)
    times = race({"trigraph": read, **peers}, _SLOW_ROUNDS)
    ours = times.pop("trigraph")
    for name, seconds in times.items():
        row = {"Peer": name, "Peer s": seconds, "trigraph s": ours, "Its first call s": first}
        table.add(row | {"Speed-up": Ratio(seconds / ours)})
    return table


def _against_arrow(path: Path, lines: int) -> Table:
    table = Table(
        "read, against pandas' pyarrow engine",
        f"The same for {lines:,} edges, with pandas parsing on all threads. The target is 2x "
        "the peer with `factorize`. NetworKit and igraph leave the gaps open, and are timed once.",
    )
    read = partial(tg.read, path, device="cpu")
    peers = {
        "pandas + factorize + SciPy": partial(_pandas, path, _by_factorize, "pyarrow"),
        "pandas + lookup table + SciPy": partial(_pandas, path, _by_table, "pyarrow"),
    }
    _require_agreement(graph := read(), peers)
    times = race({"trigraph": read, **peers})
    ours = times.pop("trigraph")
    for name, seconds in (times | _graph_libraries(path, graph, lines)).items():
        row = {"Peer": name, "Peer s": seconds, "trigraph s": ours}
        table.add(row | {"Speed-up": Ratio(seconds / ours)})
    return table


class _Reading(NamedTuple):
    seconds: float
    peak: float  # in bytes
    digest: float


def _in_a_new_process(path: Path, reader: str = "trigraph") -> _Reading:
    command = [sys.executable, "-m", "benchmarks.read_once", reader, str(path)]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2])
    return _Reading(*map(float, printed.split()))


def _growth(files: dict[int, Path]) -> Table:
    table = Table(
        "Memory and growth",
        "Peak resident memory above the imports, in a new process. The targets are 48 bytes a line "
        "on the larger file, and growth of at most 12 times for 10 times the lines.",
    )
    calls = {str(lines): partial(tg.read, path, device="cpu") for lines, path in files.items()}
    times = list(race(calls, _SLOW_ROUNDS).values())
    peaks = [_in_a_new_process(path).peak for path in files.values()]
    for lines, seconds, peak in zip(files, times, peaks, strict=True):
        row = {"Lines": lines, "Seconds": seconds, "MB": peak / 1e6, "Bytes a line": peak / lines}
        growth = {"Growth in time": seconds / times[0], "In memory": peak / max(peaks[0], 1)}
        table.add({**row, **growth})
    return table


def _loading(graph: tg.Graph, folder: Path) -> Table:
    table = Table(
        "load",
        "Milliseconds to load the same graph from the page cache, against `scipy.sparse.load_npz` "
        "on an uncompressed file. Both verify a CRC-32. Only trigraph loads labels and checks the "
        "structure. The target is 2x.",
    )
    ones = graph.to_scipy()
    weights = ones.copy()
    weights.data = np.random.default_rng(1).random(ones.nnz)
    cases = {
        "Weighted, float64": (tg.Graph(weights, device="cpu"), weights),
        "Unweighted; SciPy stores float64": (graph, ones),
        "Unweighted; SciPy stores bool": (graph, ones.astype(bool)),
    }
    for name, (saved, matrix) in cases.items():
        ours, theirs = folder / "graph.tg", folder / "graph.npz"
        saved.save(ours)
        scipy.sparse.save_npz(theirs, matrix, compressed=False)
        load, peer = partial(tg.load, ours, device="cpu"), partial(scipy.sparse.load_npz, theirs)
        _require_same(load(), peer(), "SciPy")
        times = race({"ours": load, "peer": peer}, rounds=7)
        row = {"Graph": name, "SciPy ms": times["peer"] * 1e3, "trigraph ms": times["ours"] * 1e3}
        table.add(row | {"Speed-up": Ratio(times["peer"] / times["ours"])})
    return table


def _write_markup(path: Path, edges: int) -> None:
    """NetworkX writes the nodes and one edge, which is the pattern for all of them."""
    random, n = np.random.default_rng(0), edges // _LINES_A_NODE
    network = nx.empty_graph(n, nx.MultiDiGraph)
    network.add_edge(1, 2, key=3, weight=4.5)
    getattr(nx, f"write_{path.suffix[1:]}")(network, path)
    top, edge, end = re.split(r"(?s)( *<edge .*</edge>\n)", path.read_text())
    edge = re.sub(r'"1"(.*)"2"', r'"{0}"\1"{1}"', edge, count=1).replace("4.5", "{3}")
    edge = re.sub(r'(id|value)="\d"', r'\1="{2}"', edge)
    sources, targets = random.integers(n, size=(2, edges)).tolist()
    weights = (random.integers(2**50, size=edges) / 2**50).tolist()  # Their sums are exact.
    path.write_text(
        top + "".join(map(edge.format, sorted(sources), targets, range(edges), weights)) + end
    )


def _markup(folder: Path, edges: int, rounds: int) -> Table:
    table = Table(
        "GraphML and GEXF",
        f"Reading {edges:,} random weighted edges, in the form that NetworkX writes. NetworkX "
        "builds only its own graph, and is spared its last copy, by `force_multigraph` or by "
        f"repeated edges. Each time is the median of {rounds} new processes, and memory is the "
        "peak above the imports. The targets are 3x its speed and a quarter of its memory.",
    )
    for kind in "GraphML", "GEXF":
        _write_markup(path := folder / f"graph.{kind.lower()}", edges)
        runs = [
            [_in_a_new_process(path, reader) for reader in ("trigraph", "NetworkX")]
            for _ in range(rounds)
        ]
        ours, theirs = (sorted(each)[rounds // 2] for each in zip(*runs, strict=True))
        _require(ours.digest == theirs.digest, "NetworkX")
        row = {"File": kind, "NetworkX s": theirs.seconds, "trigraph s": ours.seconds}
        row |= {"Speed-up": Ratio(theirs.seconds / ours.seconds)}
        row |= {"NetworkX MB": theirs.peak / 1e6, "trigraph MB": ours.peak / 1e6}
        table.add(row | {"Share of its memory": ours.peak / max(theirs.peak, 1)})
    return table
