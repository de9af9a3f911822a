"""Files with two kinds of node."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp

import trigraph as tg
from tests.io.files import facts, read_text

R = np.array([[5.0, 0, 1], [0, 2, 4]])
TABLE = pd.DataFrame({"src": [1, 1, 2, 2], "dst": list("1cbc"), "weight": [5, 1, 2, 4]})
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("directed", [None, False, True])
def test_tables(device, directed, tmp_path):
    TABLE.to_csv(tmp_path / "g.csv", index=False), TABLE.to_parquet(tmp_path / "g.parquet")
    expected = tg.Graph.from_table(TABLE, bipartite=True, directed=directed)
    expected.save(tmp_path / "g.tg")
    for name in "g.csv", "g.parquet", "g.tg":
        G = tg.read(tmp_path / name, bipartite=True, directed=directed, device=device)
        assert facts(G) == facts(expected)
        assert (G.left, G.directed) == ([("left", 1), ("left", 2)], bool(directed))


@pytest.mark.parametrize("matrix", [R, R.T], ids=["wide", "tall"])
def test_matrices(device, matrix, tmp_path):
    scipy.io.mmwrite(tmp_path / "dense.mtx", matrix)
    scipy.io.mmwrite(tmp_path / "sparse.mtx", sp.coo_array(matrix))
    sp.save_npz(tmp_path / "g.npz", sp.csr_array(matrix))
    for path in tmp_path.iterdir():
        G = tg.read(path, bipartite=True, device=device)
        assert facts(G) == facts(tg.Graph.from_bipartite(matrix))
        pattern = tg.read(path, bipartite=True, weight=False).to_biadjacency()
        assert np.array_equal(pattern.toarray(), matrix > 0)
        with pytest.raises(ValueError, match="pass bipartite=True"):
            tg.read(path)


def test_konect_has_sides(tmp_path):
    G = read_text(tmp_path, "% bip unweighted\n1 1\n2 1\n")
    assert (G.right, G.to_biadjacency().toarray().tolist()) == ([("right", 1)], [[1], [1]])


def test_files_with_one_kind_of_node(tmp_path):
    nx.write_graphml(nx.path_graph(2), tmp_path / "g.xml")
    tg.Graph(nx.path_graph(2)).save(tmp_path / "g.tg")
    scipy.io.mmwrite(tmp_path / "g.mtx", np.eye(2), symmetry="symmetric")
    for name, message in {
        "xml": "is GraphML",
        "tg": "no left and right",
        "mtx": "one kind",
    }.items():
        with pytest.raises(ValueError, match=message):
            tg.read(tmp_path / f"g.{name}", bipartite=True)
