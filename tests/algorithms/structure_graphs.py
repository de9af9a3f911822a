"""Graphs for the tests of paths and structure."""

import networkx as nx
import numpy as np

import trigraph as tg
from tests.data import data_file

# LDBC Graphalytics' validation graphs: a stem, and whether the graph is directed.
EXAMPLES = [("example-directed", True), ("example-undirected", False)]


def random_graph(seed, directed, weights=None):
    """Hubs, loops, mutual edges and isolated nodes, in shuffled rows. Odd seeds give text ids."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 70))
    names = [f"n{i}" if seed % 2 else 3 * i for i in rng.permutation(n).tolist()]
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(names)
    ends = (n * rng.random((int(n * rng.choice([0.6, 1.5, 6])), 2)) ** 2).astype(int)
    for u, v in rng.permutation(n)[ends].tolist():
        graph.add_edge(names[u], names[v], **({"weight": weights(rng)} if weights else {}))
    return graph


def simple(graph):
    plain = nx.Graph(graph)
    plain.remove_edges_from(list(nx.selfloop_edges(plain)))
    return plain


def _lines(name):
    return [line.split() for line in data_file("graphalytics", name).read_text().splitlines()]


def graphalytics(stem, directed):
    """A validation graph, from adjacency lists or from a pair of files of nodes and edges."""
    graph = nx.DiGraph() if directed else nx.Graph()
    if stem.startswith(("example", "sssp")):
        graph.add_nodes_from(int(line[0]) for line in _lines(f"{stem}.v") if line)
        edges = filter(None, _lines(f"{stem}.e"))
        graph.add_weighted_edges_from((int(u), int(v), float(w)) for u, v, w in edges)
    else:
        for node, *others in filter(None, _lines(stem)):
            graph.add_node(int(node))
            graph.add_edges_from((int(node), int(other)) for other in others)
    return graph


def graphalytics_cases(job):
    """The input, its direction and the expected output of each of an algorithm's four cases."""
    own = [(f"{job}-{way}-input", way == "dir", f"{job}-{way}-output") for way in ("dir", "undir")]
    return own + [(stem, directed, f"{stem}-{job.upper()}") for stem, directed in EXAMPLES]


def graphalytics_output(name):
    return {int(node): float(value) for node, value in filter(None, _lines(name))}


def path_and_star(n, device):
    """Both with weights of 2. The path runs from row 0 to the last, and the star's hub is row 0."""
    others, weights = np.arange(1, n), np.full(n - 1, 2.0)
    return [
        tg.Graph.from_edges(ends, others, weights, directed=False, device=device)
        for ends in (others - 1, others * 0)
    ]
