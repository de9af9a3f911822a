"""Saved graphs."""

import datetime
import gzip
import json
import os
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse

import trigraph as tg
from tests.io.files import facts, write
from trigraph.io import store

VERSION_1 = Path(__file__).with_name("version1.tg")
MIXED = [3, "é", 2**70, -0.5, (1, ("a", 2.0)), b"\0", frozenset({1, "x"}), False, "\ud800", 1e999]


def multigraph(labels):
    graph = nx.MultiGraph()
    graph.add_nodes_from(labels)
    graph.add_weighted_edges_from([(labels[0], labels[1], w) for w in (0.5, 2)], "cost")
    graph.add_edge(labels[2], labels[2], cost=-3)
    return tg.Graph(graph, weight="cost")


def ratings():
    matrix = np.array([[5, 0, 1], [0, 2.5, 4]])
    return tg.Graph.from_bipartite(matrix, rows=["bo", "ann"], columns=[30, 10, 20])


GRAPHS = {
    "empty": lambda: tg.Graph(nx.Graph()),
    "no edges": lambda: tg.Graph(np.zeros((3, 3))),
    "float32": lambda: tg.Graph(scipy.sparse.csr_array(np.float32([[0, 0.1], [2, 0]]))),
    "weights of one": lambda: tg.Graph.from_edges([5, 9], [9, -2], [1, 1]),
    "several pieces": lambda: tg.datasets.lift(tg.datasets.grid(8), 1300),
    "parallel edges": lambda: tg.Graph(nx.MultiDiGraph([(0, 1), (0, 1), (1, 0)])),
    "unsorted integers": lambda: multigraph([9, -1, 4]),
    "huge integers": lambda: multigraph([2**64, 10**5000, 4]),
    "text": lambda: multigraph(["b", "", "7"]),
    "mixed": lambda: multigraph(MIXED),
    "bipartite": lambda: ratings(),
    "bipartite, by position": lambda: tg.Graph.from_bipartite(np.ones((3, 2)), directed=True),
    "one side": lambda: ratings().subgraph(ratings().right),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graph.tg"


@pytest.mark.parametrize("name", GRAPHS)
def test_everything_survives(path, device, name):
    graph = GRAPHS[name]()
    graph.to(device).save(path)
    for loaded in (tg.load(path, device=device), tg.read(str(path), device=device)):
        assert (facts(loaded), loaded.device.type) == (facts(graph), device)
        assert loaded.to_scipy().dtype == graph.to_scipy().dtype
        assert loaded._adjacency.weight_name == graph._adjacency.weight_name
        unweighted = [tg.Graph(each, weight=None).to_scipy() for each in (loaded, graph)]
        assert (unweighted[0] != unweighted[1]).nnz == 0


@pytest.mark.parametrize("name", GRAPHS)
def test_only_a_bipartite_graph_needs_version_2(path, name):
    GRAPHS[name]().save(path)
    header = json.loads(pa.ipc.open_file(path.read_bytes()).schema.metadata[b"trigraph"])
    assert header["version"] == (2 if "bipartite" in name or "side" in name else 1)


def test_a_file_of_version_2_loads():
    loaded = tg.load(VERSION_1.with_name("version2.tg"))
    assert facts(loaded) == facts(ratings())
    assert loaded.left == [("left", "bo"), ("left", "ann")]
    assert loaded.right == [("right", 30), ("right", 10), ("right", 20)]
    assert loaded.to_biadjacency().toarray().tolist() == [[5, 0, 1], [0, 2.5, 4]]


def test_a_file_of_version_1_loads():
    loaded = tg.load(VERSION_1)
    assert facts(loaded) == facts(multigraph(MIXED))
    assert [data for *_, data in loaded.to_networkx().edges(data="cost")] == [1.25, 1.25, -3]


def test_kernels_run_on_the_mapped_file(path, target):
    graph = tg.Graph(nx.les_miserables_graph(), device="cpu")
    graph.save(path)
    loaded = tg.load(path, device="cpu")
    if (maps := Path("/proc/self/maps")).exists():
        assert str(path) in maps.read_text()
    assert tg.pagerank(loaded, **target.kw) == tg.pagerank(graph, **target.kw)


def test_saving_over_a_loaded_graph(path):
    graph = tg.datasets.rmat(10)
    graph.save(path)
    loaded = tg.load(path)
    loaded.save(path)
    GRAPHS["empty"]().save(path)
    assert (facts(loaded), tg.load(path).num_nodes) == (facts(graph), 0)


def test_truncation_and_changed_bytes_are_refused(tmp_path):
    whole = VERSION_1.read_bytes()
    for size in range(0, len(whole), 7):
        with pytest.raises(ValueError, match=r"graph\.txt: the file is truncated"):
            tg.load(write(tmp_path, whole[:size]))
    for place in range(0, len(whole), 3):
        changed = bytearray(whole)
        changed[place] ^= 1 << place % 8
        with pytest.raises(ValueError, match=r"altered|truncated|no saved graph|version"):
            tg.load(write(tmp_path, bytes(changed)))


def forge(path, header=(), **changes):
    """A file with a correct checksum."""
    arrays = {"checksum": np.uint32([0]), "indptr": np.int64([0, 2, 3])}
    arrays |= {"indices": np.int32([0, 1, 0]), **changes}
    described = {"version": 1, "directed": True, "weighted": False, "weight_name": "weight"}
    store.write({k: pa.array(v) for k, v in arrays.items()}, described | dict(header), path)
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"version": 3}}, "version 3.*upgrade"),
        ({"header": {"version": 2}}, "header is invalid"),
        ({"header": {"version": 2, "left": 3}}, "header is invalid"),
        ({"header": {"version": 2, "left": 1}, "right_labels": [4, 5]}, "1 different labels"),
        ({"right_labels": [4]}, "header is invalid"),
        ({"header": {"directed": "no"}}, "header is invalid"),
        ({"header": {"weight_name": {"eval": "1"}}}, "altered"),
        ({"indices": np.int32([0, 2, 0])}, "index .* is out of range for size 2"),
        ({"indices": np.int32([-1, 1, 0])}, "index .* is out of range for size 2"),
        ({"indices": np.int32([1, 1, 0])}, "ascending"),
        ({"indices": np.int64([0, 1, 0])}, "'indices' is not as the format has it"),
        ({"indptr": np.int64([0, 4, 3])}, "indptr must not decrease"),
        ({"indptr": np.int64([0, 2, 4])}, "indptr must end at"),
        ({"indptr": np.int64([])}, "indptr is empty"),
        ({"values": [1.0]}, "differ in length"),
        ({"values": [1.0, np.inf, 2.0]}, "not finite"),
        ({"multiplicity": [1.0, 0.0, 2.0]}, "positive integer"),
        ({"labels": [4, 4]}, "2 different labels"),
        ({"labels": [4]}, "2 different labels"),
    ],
)
def test_a_checksum_is_not_trusted(path, changes, message):
    assert tg.load(forge(path)).num_edges == 3
    with pytest.raises(ValueError, match=message):
        tg.load(forge(path, **changes))


def test_a_fault_between_two_pieces(path, monkeypatch):
    monkeypatch.setattr("trigraph.kernels.threads.PIECE", 1)
    assert tg.load(forge(path)).num_edges == 3
    with pytest.raises(ValueError, match="ascending"):
        tg.load(forge(path, indices=np.int32([1, 0, 0])))


def test_other_files(tmp_path):
    assert tg.load(write(tmp_path, gzip.compress(VERSION_1.read_bytes()))).num_nodes == len(MIXED)
    with pytest.raises(ValueError, match=r"no saved graph; trigraph\.read"):
        tg.load(write(tmp_path, "1 2\n"))


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match=r"datetime\.date\(2020, 1, 1\) .* cannot be saved"):
        multigraph([1, 2, (datetime.date(2020, 1, 1),)]).save(path)

    def full_disk(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        multigraph(MIXED).save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])


def test_links_and_permissions_stay(path):
    path.touch(0o600)
    (link := path.with_name("link")).symlink_to(path)
    multigraph(MIXED).save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert tg.load(path).num_edges == 3
    with pytest.raises(FileNotFoundError, match=r"absent/graph\.tg"):
        multigraph(MIXED).save(path.parent / "absent" / "graph.tg")
