"""Real graphs, found through $TRIGRAPH_DATA and parsed without trigraph."""

import os
from functools import cache
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

# Each file's name, and whether the graph is directed.
SNAP = {
    "wiki-Vote.txt.gz": True,
    "ca-GrQc.txt.gz": False,
    "email-Enron.txt.gz": False,
    "facebook_combined.txt.gz": False,
    "p2p-Gnutella31.txt.gz": True,
    "soc-Slashdot0902.txt.gz": True,
    "soc-sign-bitcoinotc.csv.gz": True,
    "CollegeMsg.txt.gz": True,
    "email-Eu-core.txt.gz": True,
}
_LARGEST = "email-Enron", "p2p-Gnutella31", "soc-Slashdot0902"

# The same names as test parameters. NetworkX takes seconds on each of the three largest.
SNAP_CASES = [
    pytest.param(name, marks=[pytest.mark.slow] * (name.split(".")[0] in _LARGEST)) for name in SNAP
]


def data_file(folder, name):
    """The path of a data file, or a skip that says what is missing."""
    root = os.environ.get("TRIGRAPH_DATA")
    if not root:
        pytest.skip(f"set $TRIGRAPH_DATA to a folder that holds {folder}/{name}")
    path = Path(root, folder, name)
    if not path.is_file():
        pytest.skip(f"$TRIGRAPH_DATA has no {folder}/{name}")
    return path


@cache
def snap_columns(name):
    """A SNAP file's columns, as floats."""
    return np.loadtxt(data_file("snap", name), delimiter="," if ".csv" in name else None).T


def snap_edges(name):
    return snap_columns(name)[:2].astype(np.int64)


def snap_networkx(name, directed=None):
    """A new, unweighted NetworkX graph with its nodes in ascending order."""
    edges = snap_edges(name)
    graph = nx.DiGraph() if (SNAP[name] if directed is None else directed) else nx.Graph()
    graph.add_nodes_from(np.unique(edges).tolist())
    graph.add_edges_from(edges.T.tolist())
    return graph
