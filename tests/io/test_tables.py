"""Tables that other programs write, and ones that are easily taken for something else."""

import gzip
import io
import subprocess
import sys
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.io.files import edges, write
from trigraph.io import text

PQ = {("p", "q"): 1, ("q", "r"): 1}
BANNER = "%%MatrixMarket matrix coordinate real general\n"

INDEXED = {
    "pandas": ",left,right\n0,p,q\n1,q,r\n",
    "pandas, filtered": ",left,right\n7,p,q\n3,q,r\n",
    "pandas, with text as the index": ",left,right\ne1,p,q\ne2,q,r\n",
    "pandas, saved twice": "Unnamed: 0,left,right\n0,p,q\n1,q,r\n",
    "pandas, without names": ",0,1\n0,p,q\n1,q,r\n",
    "pandas, with blanks": "   left right\n0  p    q\n1  q    r\n",
    "pandas, joined": ",left,right\n0,p,q\n,left,right\n0,q,r\n",
    "R's write.csv": '"","V1","V2"\n"1","p","q"\n"2","q","r"\n',
    "R's write.table": '"left" "right"\n"4" "p" "q"\n"9" "q" "r"\n',
    "R's write.table without quotes": "left right\n1 p q\n2 q r\n",
    "ids that repeat": "id,left,right\n7,p,q\n7,q,r\n",
    "Polars": "index,left,right\n0,p,q\n1,q,r\n",
    "Excel": "Links;;\r\n;left;right\r\n1;p;q\r\n2;q;r\r\n",
}


@pytest.mark.parametrize("form", INDEXED)
def test_a_row_index_is_no_end(read, form):
    with pytest.warns(UserWarning, match="as the source"):
        assert edges(read(INDEXED[form])) == PQ
    assert edges(read(INDEXED[form], source=1, target=2)) == PQ


@pytest.mark.parametrize(
    ("content", "options", "note", "expected"),
    [
        (",0,1\n0,5,6\n1,6,7\n", {}, "column '0' as the source", {(5, 6): 1, (6, 7): 1}),
        (",0,1\n0,5,6\n,0,1\n0,6,7\n", {}, "as the source", {(5, 6): 1, (6, 7): 1}),
        (",0,1,2\n0,5,6,0.5\n", {}, "column '2' as the weights", {(5, 6): 0.5}),
        (" a b\n0 5 6\n1 6 7\n", {}, "column 'a' as the source", {(5, 6): 1, (6, 7): 1}),
        (",left,right\n", {}, "column 'left' as the source", {}),
        ("1 200\t3\n2 300\t4\n", {}, "took the third column", {(1, 200): 3, (2, 300): 4}),
        (",,left,right\n0,0,p,q\n0,1,q,r\n", {}, "'left' as the source", PQ),
        (",a,b\n0,p,q\n", {"source": 0, "target": 1}, "0 holds row numbers", {("0", "p"): 1}),
        ("0,p,q\n1,q,r\n", {"source": 1, "target": 2}, "numbers in the column 0 unused", PQ),
        ("0,5,6\n1,5,7\n2,5,8\n", {}, "may be row numbers", {(0, 5): 6, (1, 5): 7, (2, 5): 8}),
        ("0,1\np,q\nq,r\n", {}, "may be a header", PQ | {("0", "1"): 1}),
        ("0,1,2\np,q,1\nq,r,1\n", {}, "may be a header", PQ | {("0", "1"): 2}),
        ("column_0,column_1\np,q\nq,r\n", {}, "took line 1 as a header", PQ),
        ("Column1;Column2\np;q\nq;r\n", {}, "took line 1 as a header", PQ),
        ("from,to,load\n1,2,5 kg\n", {}, "'load', which does not hold only numbers", {(1, 2): 1}),
        ("from,to,fee\n1,2,$5\n", {}, "'fee', which does not hold only numbers", {(1, 2): 1}),
        ("Ann Oak Bo Elm\n", {}, "A name with blanks", {("Ann", "Oak"): 1}),
        ("Ann knows Bo\n", {}, "target=2 if they are the targets", {("Ann", "knows"): 1}),
        (",x,y,z\np,0,1,0\nq,1,0,0\n", {}, "may be an adjacency matrix", {(0, 1): 0, (1, 0): 0}),
        ("p,q\n0,1\n2,0\n", {}, "may be an adjacency matrix", {(0, 1): 1, (2, 0): 1}),
        ("1 2 3 4\n2 1 4 3\n3 1 2 4\n", {"weight": False}, "may be adjacency lists", None),
        ("a b c\nb c\n", {}, "may be adjacency lists", None),
        ("1.000;999\n1.001;999\n", {}, "may be an integer in groups", None),
        ("1\t2.000\n", {}, "may be an integer in groups", {("1", "2.000"): 1}),
        ("from,to\n-,-\n1,2\n3,4\n4,5\n", {}, "as text because of '-'", None),
        ('from,to\n"1,234",1234\n', {}, "'1,234' and '1234' apart", {("1,234", "1234"): 1}),
    ],
)
def test_a_table_that_may_be_meant_otherwise(read, content, options, note, expected):
    with pytest.warns(UserWarning, match=note):
        found = edges(read(content, **options))
    assert expected in (None, found)


@pytest.mark.parametrize(
    "content",
    [
        "row,col,value\n1,2,5\n2,3,6\n",
        "id,friend,score\n1,2,5\n2,3,2\n2,3,4\n",
    ],
)
def test_a_column_of_nodes_is_no_row_index(read, content):
    with pytest.warns(UserWarning, match="took the column"):
        assert edges(read(content)) == {(1, 2): 5, (2, 3): 6}


def test_numbers_as_a_header(read):
    assert edges(read("0,1\n5,6\n")) == {(0, 1): 1, (5, 6): 1}
    assert edges(read("0,1\np,q\nq,r\n", source="0", target="1")) == PQ
    assert edges(read("0,1\n0,1\n#\n", source="0", target="1")) == {(0, 1): 1}


def as_csv(frame):
    return frame.to_csv(index=False)


@pytest.mark.parametrize("save", [as_csv, pd.DataFrame.to_parquet])
@pytest.mark.parametrize(
    ("names", "weight", "note"),
    [
        ("txn_id,sender,receiver,amount", 13, "took the column 'amount'.*column 'txn_id' unused"),
        ("src,dst,TxnID,amount", 13, "took the column 'amount'"),
        ("src,dst,userid", 1, "column 'userid' unused"),
        ("src,dst,amount_paid", 12, "took the column 'amount_paid'"),
        ("src,dst,valid", 12, "took the column 'valid'"),
        ("src,dst,bid", 12, "took the column 'bid'"),
        ("src,dst,ts,amount", 1, "ignored the column 'ts'.*column 'amount' unused"),
        ("src,dst,amount,fee", 12, "took the column 'amount'.*column 'fee' unused"),
        ("node1,node2,node1_internal_id,fusion,combined_score", 1, "'combined_score' unused"),
    ],
)
def test_an_id_is_never_the_weight(read, save, names, weight, note):
    frame = pd.DataFrame([range(10, 11 + names.count(","))], columns=names.split(","))
    with pytest.warns(UserWarning, match=note):
        assert list(edges(read(save(frame))).values()) == [weight]
    assert not read(save(frame), weight=False).weighted


@pytest.mark.parametrize("save", [as_csv, pd.DataFrame.to_parquet])
@pytest.mark.parametrize(
    ("names", "nodes"),
    [
        ("txn_id,payer,payee,amount", "pqr"),
        ("txn_id,buyer,seller,amount", [1, 2, 3]),
        ("deal_id,buyer,seller,amount", "pqr"),
    ],
)
def test_the_id_of_an_edge_is_no_end(read, save, names, nodes):
    u, v, w = nodes
    frame = pd.DataFrame([(2, u, v, 2.5), (1, v, w, 4)], columns=names.split(","))
    with pytest.warns(UserWarning, match="took the column 'amount' as the weights"):
        assert edges(read(save(frame))) == {(u, v): 2.5, (v, w): 4}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("user_id,film,stars,n\n7,1,2,0\n8,2,1,0\n", {(7, 1), (8, 2)}),
        ("txn_id,account,amount\n7,1,2\n8,2,1\n", {(7, 1), (8, 2)}),
        ("txn_id,item,kind,n\nt,p,x,1\nt,q,x,1\n", {("t", "p"), ("t", "q")}),
        ("node_id,parent,root,n\np,q,r,1\nq,r,r,1\n", PQ.keys()),
    ],
)
def test_the_id_of_a_node_is_an_end(read, content, expected):
    with pytest.warns(UserWarning, match="_id' as the source"):
        assert edges(read(content, weight=False)).keys() == expected


def test_the_id_of_an_edge_marks_a_header(read):
    with pytest.warns(UserWarning, match="'buyer' as the source"):
        assert edges(read("txn_id,buyer,seller\n5,p,q\n6,q,r\n")) == PQ


def test_parquet_columns_of_unlike_types(read):
    def table(src, dst):
        pq.write_table(pa.table({"src": src, "dst": dst}), out := io.BytesIO())
        return out.getvalue()

    with pytest.warns(UserWarning, match="the sources are bytes and the targets str"):
        assert read(table([b"p"], ["p"])).num_nodes == 2
    assert read(table([Decimal(1)], [1])).num_nodes == 1
    with pytest.raises(ValueError, match="row 2: the source id is empty"):
        read(table(pa.array(["p", ""], pa.string_view()), ["q", "q"]))


def test_insisting_on_weights_passes_over_ids(read):
    assert edges(read("src,dst,txn_id,amount\n1,2,3,4\n", weight=True)) == {(1, 2): 4}
    assert edges(read("src,dst,txn_id\n1,2,3\n", weight="txn_id")) == {(1, 2): 3}
    with pytest.warns(UserWarning, match="column 'amount' unused"):
        assert not read("src,dst,kind,amount\n1,2,gift,4\n").weighted


MATRIX = pd.DataFrame([[0, 1], [2, 0]], ["p", "q"], ["p", "q"])


@pytest.mark.parametrize(
    "content",
    [
        MATRIX.to_csv(),
        MATRIX.to_csv(index_label="name"),
        MATRIX.to_string(),
        MATRIX.to_parquet(),
        '"p" "q"\n"p" 0 1\n"q" 2 0\n',
        "Flows;;\n;p;q\np;;1,5\nq;2;\n",
        ",1,2\n1,0,1\n2,2,0\n",
        pd.DataFrame(np.eye(4)).to_csv(),
        pd.DataFrame(np.eye(400, dtype=int)).to_csv(),
    ],
    ids=range(9),
)
def test_a_matrix_with_labels_is_refused(read, content):
    with pytest.raises(ValueError, match="adjacency matrix"):
        read(content)


@pytest.mark.parametrize(
    ("content", "name"), [("AB1 pp CD2\n", "g.txt"), ("a\tbinds\tb\tc\nd\n", "g.sif")]
)
def test_sif_is_named(read, content, name):
    with pytest.raises(ValueError, match=r"line 1: .*SIF.* source=0 and target=2"):
        read(content, name)


def test_sif_with_one_target_a_line(read):
    content = "p pp q\nq pd r\n"
    assert edges(read(content, "g.sif", source=0, target=2, weight=False)) == PQ


@pytest.mark.parametrize(
    "content",
    [
        "Ann Oak Bo Elm {}\n",
        "Ann Bo {'weight': 2}\nAnn Oak Bo {'weight': 2}\n",
        "a b {}\n" * 400 + "Ann Oak Bo {}\n",
        "a b 1\nb c 2\nAnn Oak Bo 3\n",
    ],
    ids=range(4),
)
@pytest.mark.parametrize("weight", [None, True])
def test_names_with_blanks_between_blanks(read, content, weight):
    with pytest.raises(ValueError, match=r"line \d+: 'Ann Oak Bo.* blanks"):
        read(content, weight=weight)


@pytest.mark.parametrize(
    "content",
    [
        "1 2 3\n2 3\n",
        "1 2\n2 3\n3 1 4\n",
        "1,2,3\n2,3,4\n3,4\n",
        "a b c\nd e\n",
        "1 2 7\n2 3\n3\n",
        "1: 2 3\n2: 3\n",
        "".join(f"{i} {i + 1}\n" for i in range(400)) + "400 1 2\n",
        "\n".join(nx.generate_adjlist(nx.complete_graph(3))),
        "\n".join(nx.generate_multiline_adjlist(nx.complete_graph(3))),
    ],
    ids=range(9),
)
def test_adjacency_lists_lose_no_edges(read, content):
    with pytest.raises(ValueError, match=r"adjacency lists|line 401: .* has 3 fields"):
        read(content, weight=False)


@pytest.mark.parametrize(
    "content", ["1 2 7\n2 3\n3 4 5 6\n", "1 2 1600000000\n2 3\n3 4\n", "1,2,9\n2,3,\n3,4,9\n"]
)
def test_uneven_fields_that_are_no_nodes_are_ignored(read, content):
    with pytest.warns(UserWarning, match="may be adjacency lists"):
        assert edges(read(content, weight=False)).keys() == {(1, 2), (2, 3), (3, 4)}


@pytest.mark.parametrize(("line", "last"), [("{} {}\n", "400 1 0.5"), ("n{} n{}\n", "n400 n1 2")])
def test_a_late_field_that_is_unlike_the_ids_is_ignored(read, line, last):
    content = "".join(line.format(i, i + 1) for i in range(400)) + last
    assert read(content, weight=False).num_edges == 401


@pytest.mark.parametrize(
    "content",
    [
        'from,to\n"1,234",5\n5,"1,000,000"\n',
        "1,234\t5\n5\t1,000,000\n",
        "1,234 5\n5 1,000,000\n",
        "1 234\t5\n5\t1 000 000\n",
        "de;a\n1'234;5\n5;1'000'000\n",
        "1\u202f234;5\n5;1\u202f000\u202f000\n",
    ],
)
def test_ids_with_thousands_separators(read, content):
    with pytest.warns(UserWarning, match="as integers"):
        assert edges(read(content)) == {(1234, 5): 1, (5, 10**6): 1}


def test_konect_counts_repeats_where_it_says_so(read):
    assert edges(read("% asym positive\n" + "1 2\n" * 3)) == {(1, 2): 3}
    assert edges(read("% sym positive\n1 2\n2 1\n", weight=True)) == {(1, 2): 2, (2, 1): 2}
    assert edges(read("% sym multiposweighted\n1 2 3\n2 1 4\n"))[1, 2] == 7
    assert edges(read("% bip positive\n1 1 1 9\n1 1 1 10\n"))[("left", 1), ("right", 1)] == 2
    for options in ({"weight": False}, {"duplicates": "max"}):
        assert edges(read("% asym positive\n1 2\n1 2\n", **options)) == {(1, 2): 1}
    assert edges(read("% asym unweighted\n1 2\n1 2\n")) == {(1, 2): 1}
    for structure in ("asym", "sym"):
        assert not read(f"% {structure} positive\n1 2\n").weighted
    with pytest.raises(ValueError, match=r"line 4: .* has 3 fields"):
        read("% asym positive\n1 2\n1 3\n1 2 5\n")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("% 3 3 2\n1 2 1.5\n3 1 2\n", {(0, 1): 1.5, (2, 0): 2}),
        ("% 3 3 2\n2 2 5\n3 1 2\n", {(1, 1): 5, (2, 0): 2}),
        ("% 3 3 1\n3 3 1\n1 2 4\n", {(0, 1): 4}),
        ("% 3 3 0\n", {}),
        ("3 3 3\n1 2 1.5D+00\n2 3 -2d-1\n3 1 .5D1\n", {(0, 1): 1.5, (1, 2): -0.2, (2, 0): 5}),
    ],
)
def test_matrix_market_as_published(read, body, expected):
    graph = read(BANNER + body)
    assert (graph.num_nodes, edges(graph)) == (3, expected)


def test_a_size_in_a_comment_is_checked(read):
    with pytest.raises(ValueError, match=r"line 2: the header promises 2 entries, but .* has 1"):
        read(BANNER + "% 3 3 2\n1 2 1\n")
    with pytest.raises(ValueError, match="line 3: the header promises 1 entries"):
        read(BANNER + "% 3 3 1\n3 3 1\n")


@pytest.mark.parametrize(
    "changes", [{"data": np.ones((1, 0, 0))}, {"shape": [np.inf, np.inf]}], ids=["blocks", "shape"]
)
def test_impossible_npz(read, changes):
    arrays = {"format": "bsr", "shape": [1, 1], "data": [[[1.0]]], "indices": [0], "indptr": [0, 1]}
    np.savez(out := io.BytesIO(), **arrays | changes)
    with pytest.raises(ValueError, match="damaged"):
        read(out.getvalue())


@pytest.mark.parametrize("filler", ["\n" * 40, " \r\n", ",,\n", "# c\n"])
def test_very_many_lines_without_edges(read, filler):
    """40 million blank lines would take minutes if each were looked at in Python."""
    top = filler * 1_000_000
    content = top + "from,to\n1,2\n" + top[: len(top) // 10] + "3\n"
    last = content.count("\n")
    with pytest.raises(ValueError, match=f"line {last}: '3' is too short"):
        read(gzip.compress(content.encode(), 1))


def test_blank_lines_above_a_banner(read):
    assert edges(read("\n" * 200_000 + BANNER + "2 2 1\n1 2 3\n")) == {(0, 1): 3}


@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r", "shift_jis", "utf-16-le", "utf-32-be"])
def test_a_named_encoding(read, monkeypatch, encoding):
    monkeypatch.setattr(text, "BLOCK_SIZE", 7)
    content = ("from,to\n" + ",".join(pair := ("Москва", "Тула"))).encode(encoding)
    assert edges(read(gzip.compress(content), encoding=encoding)) == {pair: 1}


def test_a_wrong_encoding(read):
    with pytest.raises(ValueError, match=r"line 2: the byte 0xe9 is not UTF-8"):
        read(b"a b\n\xe9 b\n", encoding="utf-8")
    for tail in ("", "\n"):  # An even number of bytes could pass for UTF-16.
        with pytest.raises(ValueError, match=r"line 2: the byte .* pass its encoding="):
            read(f"from,to\nŠťastný,Novák{tail}".encode("cp1250"))
    for name in ("klingon", "hex"):
        with pytest.raises(ValueError, match=f"encoding='{name}' is no known text encoding"):
            read("1 2\n", encoding=name)


@pytest.mark.parametrize("size", range(12, 24))
def test_a_block_may_end_inside_the_first_special_character(read, monkeypatch, size):
    monkeypatch.setattr(text, "BLOCK_SIZE", size)
    assert read("from,to\nabcdefg,北京\n").nodes == ["abcdefg", "北京"]


@pytest.mark.slow
@pytest.mark.parametrize("target", [b"1412", b"Ann"])
def test_reading_imports_nothing_slow(tmp_path, target):
    content = b"# Nodes: 2 Edges: 1\r\n# FromNodeId\tToNodeId\r\n" + b"30\t%b\r\n" % target * 400
    path = write(tmp_path, gzip.compress(content))
    script = "import sys, trigraph; trigraph.read(sys.argv[1], device='cpu'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    assert not {"torch", "pandas", "numba", "scipy", "charset_normalizer"}.intersection(loaded)
    assert ("pyarrow.compute" in loaded) == (not target.isdigit())
