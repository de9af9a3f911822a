"""One chart of every algorithm against its fastest peer, drawn from the recorded pages."""

from __future__ import annotations

import re
import statistics
from pathlib import Path

from benchmarks import chart

UP, TWO, THREE = "Speed-up", "igraph or NetworKit", "SciPy, igraph or NetworKit"
POWER, BATCH = "power iteration on cuSPARSE", "256 personalized PageRanks"
SAMPLING = "`sample_neighbors`: 1,024 seeds, fanouts 15, 10, 5"
WALKS = "`random_walks`: 80 steps from every node"

# Each bar's job and peer, and the page, table and column that hold its ratios.
BARS: dict[str, list[tuple[str, ...]]] = {
    "Two CPU cores": [
        ("PageRank, large graphs", "fastest library or SciPy", "pagerank_cpu",
         "From a SciPy matrix, 300,000 entries and up", "Against the fastest peer"),
        ("PageRank, small graphs", "power iteration in SciPy", "pagerank_cpu",
         "From a SciPy matrix, smaller graphs", UP),
        ("Personalized PageRank", "SciPy or igraph", "batch_cpu", BATCH, "Against the faster"),
        ("Breadth-first search", THREE, "structure_cpu", "BFS", UP),
        ("Shortest paths", THREE, "structure_cpu", "Shortest paths", UP),
        ("Components", THREE, "structure_cpu", "Components", UP),
        ("Core numbers", TWO, "structure_cpu", "Core numbers", UP),
        ("Triangles", TWO, "structure_cpu", "Triangles of each node", UP),
        ("Betweenness", TWO, "betweenness_cpu", "Hops, from 64 sources", UP),
        ("Leiden", TWO, "communities_cpu", "Leiden", UP),
        ("Louvain", "NetworKit", "communities_cpu", "Louvain", UP),
        ("Louvain, small graphs", "NetworKit", "communities_cpu", "Louvain on smaller graphs", UP),
        ("Neighbour sampling", "NumPy", "sampling_cpu", SAMPLING, UP),
        ("Random walks", "NumPy", "sampling_cpu", WALKS, UP),
        ("Row normalization", "scikit-learn", "rows_cpu", "row_normalize", UP),
        ("Top-k neighbours", "NumPy", "rows_cpu", "topk_neighbors, k = 8", UP),
        ("Reading an edge list", "pandas and a lookup table", "files",
         "read, against pandas' pyarrow engine", UP, "pandas + lookup"),
    ],
    "One H100": [
        ("PageRank, large graphs", POWER, "pagerank_gpu", "PageRank, large graphs", "Repeat call"),
        ("PageRank, middling graphs", POWER, "pagerank_gpu", "PageRank, middling graphs",
         "Repeat call"),
        ("PageRank, small graphs", "the same, as a CUDA graph", "pagerank_gpu",
         "Repeat calls, SNAP graphs", "Repeat against recorded power"),
        ("Personalized PageRank", POWER, "batch_gpu", BATCH, "Against the block"),
        ("Breadth-first search", "torch", "structure_gpu", "`bfs`", UP),
        ("Shortest paths", "GARDENIA (recorded times)", "structure_gpu", "`shortest_paths`", UP),
        ("Components", "ECL-CC (recorded times)", "structure_gpu", "`connected_components`", UP),
        ("Core numbers", "KCoreGPU (recorded times)", "structure_gpu", "`core_number`", UP),
        ("Triangles", "GARDENIA (recorded times)", "structure_gpu", "`triangles`", UP),
        ("Betweenness", "cuSPARSE", "communities_gpu", "Betweenness from 64 sources", UP),
        ("Label propagation", "torch", "communities_gpu", "10 rounds of label propagation", UP),
        ("Neighbour sampling", "torch", "sampling_gpu", SAMPLING, UP),
        ("Random walks", "torch", "sampling_gpu", WALKS, UP),
        ("Row normalization", "torch", "rows_gpu", "row_normalize", UP),
        ("Top-k neighbours", "torch", "rows_gpu", "topk_neighbors, k = 8", UP),
        ("Attention", "PyG", "attention_gpu", "Real graphs", "Speed"),
    ],
}  # fmt: skip


def ratios(page: str, title: str, column: str, start: str = "") -> list[float]:
    """The ratios in one column of a page's table, in the rows that begin so, without their mean."""
    table = page.split(f"\n## {title}\n")[1].split("\n## ")[0]
    head, *rows = (line[2:-2].split(" | ") for line in re.findall(r"^\|.*", table, re.MULTILINE))
    cells = (row[head.index(column)] for row in rows if row[0].startswith(start))
    return [float(cell[:-1]) for cell in cells if re.fullmatch(r"[\d.]+x", cell)]


def draw(folder: Path) -> str:
    def row(job: str, peer: str, suite: str, *where: str) -> tuple[str, str, float, float]:
        found = ratios((folder / f"{suite}.md").read_text(), *where)
        return job, peer, statistics.geometric_mean(found), min(found)

    return chart.overview({name: [row(*bar) for bar in bars] for name, bars in BARS.items()})
