"""Tables in memory, in and out."""

import warnings
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import trigraph as tg
from tests.io.files import facts

from_table = tg.Graph.from_table
PAYMENTS = {"payer": ["b", "a", "b"], "payee": ["a", "c", "a"], "amount": [1.5, 2.0, 4.0]}
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["pandas", "arrow", "polars"])
def make(request):
    if request.param == "polars":
        return pytest.importorskip("polars").DataFrame
    return pd.DataFrame if request.param == "pandas" else pa.table


def edges(graph):
    return graph.to_pandas().to_numpy().tolist()


def test_columns_by_name_and_by_position(device, make):
    for columns in ("payer", "payee", "amount"), (0, 1, 2):
        G = from_table(make(PAYMENTS), *columns, device=device)
        assert (edges(G), G.device.type) == ([["a", "c", 2], ["b", "a", 5.5]], device)
    G = from_table(make(PAYMENTS), "payee", "payer", "amount", duplicates="max", nodes=["d", "0"])
    assert (edges(G), G.nodes) == ([["a", "b", 4], ["c", "a", 2]], list("0abcd"))
    assert tg.degree(G, "out", weight="amount")["a"] == 4
    assert edges(from_table(make(PAYMENTS), 0, 1, False)) == [["a", "c"], ["b", "a"]]


@pytest.mark.parametrize(
    "columns",
    [
        PAYMENTS,
        {"Target": [1, 2], "Weight": [3, 4], "Source": [2, 5]},
        {"txn_id": [7, 8], "sender": [1, 2], "receiver": [2, 5], "amount": [3.5, 4]},
        {"src": [1, 2], "dst": [2, 3], "ts": [1600000000, 1600000007], "amount": [3, 4]},
        {"source": [1, 2], "target": [2, 3], "type": ["Undirected", "Undirected"]},
        {"source": [1, 2], "target": [2, 3], "type": ["Directed", "Undirected"], "w": [2, 3]},
    ],
)
@pytest.mark.parametrize("directed", [None, False, True])
def test_the_choices_are_those_of_read(make, columns, directed, tmp_path):
    pd.DataFrame(columns).to_csv(tmp_path / "g.csv", index=False)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        graphs = (
            tg.read(tmp_path / "g.csv", directed=directed),
            from_table(make(columns), directed=directed),
        )
    assert facts(graphs[0]) == facts(graphs[1])
    notes = [str(each.message).partition(": ")[2] for each in caught]
    assert len(notes) in (0, 2)
    assert not notes or notes[0].endswith(notes[1])


@pytest.mark.parametrize("directed", [None, True])
def test_user_1_is_not_item_1(device, make, directed):
    ratings = make({"user": [1, 2, 1, 1], "item": [1, 1, 3, 3], "stars": [5, 4, 1, 2]})
    options = {"bipartite": True, "directed": directed, "device": device}
    G = from_table(ratings, "user", "item", "stars", nodes=[("right", 2)], **options)
    assert (G.left, G.directed) == ([("left", 1), ("left", 2)], bool(directed))
    assert G.to_biadjacency().toarray().tolist() == [[5, 0, 3], [4, 0, 0]]
    assert G.neighbors(("right", 1)) == ([] if directed else list(G.left))
    assert edges(G)[0] == [("left", 1), ("right", 1), 5]
    assert from_table(ratings, 0, 1, False, nodes=G.nodes, **options).nodes == G.nodes
    with pytest.raises(ValueError, match="nodes holds 2, but the labels"):
        from_table(ratings, 0, 1, 2, nodes=[2], **options)


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({}, ("payer", "to"), "target='to' is no column; the columns are 'payer', 'payee'"),
        ({}, (0, 1, 5), "weight=5 is no column"),
        ({}, ("payer", "payer"), "different columns"),
        ({"payee": ["a", None, "c"]}, (0, 1, 2), "'payee' has a missing id .* at position 1"),
        ({"payer": [1, 2, None]}, (0, 1, 2), "'payer' has a missing id .* at position 2"),
        ({"amount": [1, None, 2]}, (0, 1, 2), "'amount' has a missing weight at position 1"),
        ({"amount": [np.inf, 1, 2]}, (0, 1, 2), "'amount' has an infinite weight at position 0"),
        ({"amount": ["1", "2", "much"]}, (0, 1, 2), "'amount', at position 2: .*'much'"),
    ],
)
def test_errors_name_the_column(make, change, arguments, message):
    with pytest.raises(ValueError, match=message):
        from_table(make(PAYMENTS | change), *arguments)


def test_column_types(make):
    amounts = [Decimal("1.50"), Decimal("2.00"), Decimal("4.00")]
    expected = edges(from_table(PAYMENTS, 0, 1, 2))
    assert edges(from_table(make(PAYMENTS | {"amount": amounts}), 0, 1, 2)) == expected
    coded = pd.DataFrame(PAYMENTS).astype({"payer": "category", "amount": "Float32"})
    coded = coded if make is pd.DataFrame else make(pa.table(coded))
    assert edges(from_table(coded, 0, 1, 2)) == expected
    assert from_table(coded[:2], 0, 1, 2).to_scipy().dtype == np.float32
    with pytest.warns(UserWarning, match="no node is in both"):
        assert from_table(make({"src": [1], "dst": ["1"]})).num_nodes == 2
    assert from_table(make({"src": [], "dst": []})).num_nodes == 0


def test_what_only_pandas_holds():
    frame, expected = pd.DataFrame(PAYMENTS), edges(from_table(PAYMENTS, 0, 1, 2))
    totals = frame.groupby(["payer", "payee"])["amount"].sum()
    for table in totals, totals.to_frame(), frame.set_index("payer"), frame.assign(x=[1, "a", {}]):
        assert edges(from_table(table, "payer", "payee", "amount")) == expected
    numbered = pd.DataFrame({1: [(0, 1)], 0: [2**70]})
    assert edges(from_table(numbered, 0, 1)) == [[2**70, (0, 1)]]


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_to_pandas_lists_each_edge_once(device, kind):
    source = kind([(0, 1), (1, 0), (0, 1), (2, 2), (1, 2)])
    plain = tg.Graph(source, device=device).to_pandas()
    nx.set_edge_attributes(source, 2.5, "weight")
    table = tg.Graph(source, device=device).to_pandas()
    assert list(table) == ["source", "target", "weight"]
    assert sorted(table.itertuples(index=False)) == sorted(source.edges(data="weight"))
    assert plain.equals(table[["source", "target"]])


def test_what_is_no_table():
    with pytest.raises(TypeError, match=r"not str; for a file, use trigraph.read\(path\)"):
        from_table("edges.csv")
    with pytest.raises(TypeError, match=r"not networkx.Graph; use trigraph.Graph\(data\)"):
        from_table(nx.path_graph(2))
    with pytest.raises(ValueError, match=r"Arrow cannot take .* Graph.from_edges"):
        from_table({"source": [1, "a"], "target": [2, 3]})
    with pytest.raises(TypeError, match=r"Graph.from_table\(table\)"):
        tg.Graph.from_edge_index(pd.DataFrame(PAYMENTS))
    with pytest.raises(ValueError, match="needs two columns"):
        from_table({"source": [1]})


def test_integers_are_all_names_or_all_positions():
    numbered = pd.DataFrame([[10, 20, 30]], columns=[2, 0, 1])
    assert edges(from_table(numbered, *numbered.columns.to_numpy())) == [[10, 20, 30]]
    assert edges(from_table({2: [10], 0: [20], 1: [30]}, 2, 0, 1)) == [[10, 20, 30]]
    counts = pd.DataFrame(PAYMENTS).groupby(["payer", "payee"]).size()  # Its column is named 0.
    for columns in (0, 1, 2), ("payer", "payee", 0):
        assert edges(from_table(counts, *columns)) == [["a", "c", 1], ["b", "a", 2]]


def test_an_index_that_holds_no_new_column():
    frame, expected = pd.DataFrame(PAYMENTS), edges(from_table(PAYMENTS, 0, 1, 2))
    years = pd.concat([frame[:1], frame[1:]], keys=[2001, 2002])
    for table in years, frame.set_index(["payer", "payee"], drop=False):
        assert edges(from_table(table, 0, 1, 2)) == expected
    stacked = pd.DataFrame([[5, 3]], ["ann"], ["a", "b"]).stack()
    assert edges(from_table(stacked, 0, 1, 2)) == [["ann", "a", 5], ["ann", "b", 3]]
    counts = frame.groupby(["payer", "payee"])["payee"].count()  # One name stands twice.
    assert edges(from_table(counts, 0, 1, 2)) == [["a", "c", 1], ["b", "a", 2]]


@pytest.mark.parametrize("column", [{0: "a", 1: "b"}, {"a", "b"}, "ab"])
def test_a_column_is_a_sequence(column):
    with pytest.raises(TypeError, match="the column 'source' must be a sequence"):
        from_table({"source": column, "target": ["c", "d"]})
