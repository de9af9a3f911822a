"""Edge lists as people save them, and as they break."""

import io
import re

import networkx as nx
import numpy as np
import pytest

import trigraph as tg
from tests.io.files import edges, facts
from trigraph.io import text

WEIGHTED = {("Zoë", "b"): 0.5, ("b", "c"): 2.0, ("c", "Zoë"): 1250.25}
CLEAN = "source,target,weight\nZoë,b,0.5\nb,c,2\nc,Zoë,1250.25\n"

FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "runs of blanks": CLEAN.replace(",", "  \t ").replace("\n", " \n  "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "tabs after commas": CLEAN.replace(",", ",\t"),
    "pipes": CLEAN.replace(",", " | "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "thousands": CLEAN.replace("1250.25", '"1,250.25"'),
    "German thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "R": '"from" "to" "weight"\n"1" "Zoë" "b" 0.5\n"2" "b" "c" 2\n"3" "c" "Zoë" 1250.25\n',
    "pandas' index": ",source,target,weight\n0,Zoë,b,0.5\n1,b,c,2\n2,c,Zoë,1250.25\n",
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "only separators": ",,\n" + CLEAN.replace("\n", "\n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "leading separators": "," + CLEAN.replace("\n", "\n,"),
    "comments": "# a, b\n" + CLEAN.replace("\n", "\n% it's 5\" wide, or so\n  # x\n"),
    "comments behind edges": CLEAN.replace(",", " ").replace("2\n", "2 # checked\n"),
    "a title": "Our network, as of May\n\n" + CLEAN,
    "a padded title": "Our network,,\n,,\n" + CLEAN,
    "a commented header": "# " + CLEAN,
    "capitals": CLEAN.replace("source,target,weight", "SOURCE,Target,Weight"),
    "src and dst": CLEAN.replace("source,target", "src_id,dst_id"),
    "another order": "weight,to,from\n0.5,b,Zoë\n2,c,b\n1250.25,Zoë,c\n",
    "extra columns": 'id,source,n,target,note,weight\n1,Zoë,4,b,"x\n""y""",0.5\n2,b,5,c,,2\n'
    "3,c,6,Zoë,#1,1250.25\n",
    "a unit": "n," + CLEAN.replace("weight", "Weight (kg)").replace("\n", "\nx,", 3),
    "an underlined header": CLEAN.replace("weight\n", "weight\n---,---,===\n").replace(",", " "),
    "psql": CLEAN.replace("weight\n", "weight\n----+----+---\n").replace(",", " | "),
    "Markdown": re.sub(r"(?m)^(?=.)|,|(?<=.)$", "|", CLEAN.replace("ht\n", "ht\n:--,--,--:\n")),
    "joined files": CLEAN.replace("b,c,2", "\ufeffsource,target,weight\nb,c,2"),
}


@pytest.mark.parametrize("block_size", [24, text.BLOCK_SIZE])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_graph(read, monkeypatch, form, block_size):
    monkeypatch.setattr(text, "BLOCK_SIZE", block_size)
    graph = read(FORMS[form])
    assert edges(graph) == WEIGHTED
    assert (graph.nodes, graph.directed, graph.weighted) == (["Zoë", "b", "c"], True, True)


@pytest.mark.parametrize(
    "content",
    [
        "10 20\n20 5\n",
        "10\t20\n20 5\n",
        "10\t\t20\n20\t5\n20\t5\n",
        "\t10\t20\n\t20\t5\n",
        "10;20;\n20;5;\n",
        '"10","20"\n"20","5"\n',
        "10,20 # one\n20,5\n",
        "10\t20\t# one\n20\t5\n20\t5\n",
        "#10 5\n10 20\n#5 10\n20 5\n\x1a",
        "# Directed graph\r\n# Nodes: 3 Edges: 2\r\n# FromNodeId\tToNodeId\r\n10\t20\r\n20\t5\r\n",
        "node_1,node_2\n10,20\n20,5\n",
        "10 20 {}\n20 5 {}\n",
    ],
)
def test_integer_forms(read, content):
    graph = read(content)
    assert (graph.nodes, graph.weighted) == ([5, 10, 20], False)
    assert edges(graph) == {(10, 20): 1, (20, 5): 1}


@pytest.mark.parametrize(
    ("content", "nodes"),
    [
        ("C# F#\n", ["C#", "F#"]),
        ("NA 007\n007 7\n", ["007", "7", "NA"]),
        ("007 7\n", ["007", "7"]),
        ("0x10 16\n", ["0x10", "16"]),
        ("-0 0\n", ["-0", "0"]),
        ("+1 1\n", ["+1", "1"]),
        ("1e3 1000\n", ["1000", "1e3"]),
        ("1.1 1.10\n", ["1.1", "1.10"]),
        ("null,NaN\nNone,null\n", ["NaN", "None", "null"]),
        ("-5 0\n", [-5, 0]),
        (f"{2**53 + 1} {2**53}\n", [2**53, 2**53 + 1]),
        (f"{2**64 + 1} 9\n10 {2**63}\n", [9, 10, 2**63, 2**64 + 1]),
        ("#a,#b\n#b,c\n# a comment\n", ["#a", "#b", "c"]),
        ('source,target\n"#a",b\n', ["#a", "b"]),
        ("1,2\n#N/A,2\n", ["#N/A", "1", "2"]),
        ('source,target\n" a",5" disk\n"Al" Y,"x,y"\n', [" a", '"Al" Y', '5" disk', "x,y"]),
        ("Smith, J.;Doe, A.\nDoe, A.;Li\n", ["Doe, A.", "Li", "Smith, J."]),
        ("New York\tLos Angeles\nNew York\tRome\n", ["Los Angeles", "New York", "Rome"]),
        ("a,b\nb,c\nfrom,to\n", ["a", "b", "c", "from", "to"]),
        ("u v\nv w\n", ["u", "v", "w"]),
        ("source,target\nsource,sink\n", ["sink", "source"]),
    ],
)
def test_ids_stay_what_they_are(read, content, nodes):
    assert [(type(node), node) for node in read(content).nodes] == [(type(n), n) for n in nodes]


@pytest.mark.parametrize("late", ["x", "007", str(2**40), str(2**70)])
def test_an_id_after_a_million_numbers(read, late):
    graph = read("1 2\n" * 1_000_000 + f"7 {late}\n")
    kind = int if late[0] == "1" else str
    assert edges(graph) == {(kind(1), kind(2)): 1, (kind(7), kind(late)): 1}


@pytest.mark.parametrize("shift", range(-3, 2))
def test_a_leading_zero_on_a_boundary(read, shift):
    assert "07" in read("1 2\n" * 65_000 + "\n" * (2**18 - 260_000 + shift) + "07 7\n").nodes


def test_windows_1252_after_many_blocks(read):
    graph = read(("a,b\n" * 600_000 + "a,€é\n").encode("cp1252"))
    assert graph.nodes == ["a", "b", "€é"]


def test_ids_that_numpy_wrote_as_floats(read):
    np.savetxt(out := io.StringIO(), [[10, 20], [20, 5]])
    with pytest.warns(UserWarning, match="as integers"):
        assert edges(read(out.getvalue())) == {(10, 20): 1, (20, 5): 1}


def test_networkx_attributes(read):
    graph = nx.DiGraph([(1, 2, {"weight": np.float64(2.5), "c": "a, b"}), (2, 3, {"cost": 4})])
    nx.write_edgelist(graph, out := io.BytesIO())
    assert edges(read(out.getvalue())) == {(1, 2): 2.5, (2, 3): 1}
    assert edges(read(out.getvalue(), weight="cost")) == {(1, 2): 1, (2, 3): 4}
    assert not read(out.getvalue(), weight=False).weighted


@pytest.mark.parametrize(
    ("content", "note", "expected"),
    [
        ("1 2 5\n2 3 7\n", "took the third column.*weight=False", {(1, 2): 5, (2, 3): 7}),
        ("a b 0,5\nb c 7\n", "took the third column", {("a", "b"): 0.5, ("b", "c"): 7}),
        ('"a" "b" "0,5"\n', "took the third column", {("a", "b"): 0.5}),
        ("1;2;1,250\n", "took the third column", {(1, 2): 1.25}),
        ("source,target,rating\n1,2,5\n", "took the column 'rating'", {(1, 2): 5}),
        ("1 2 1082040961\n1 2 1082155839\n", "timestamps; pass weight=2", {(1, 2): 1}),
        ("1 2 1700000000123\n", "timestamps", {(1, 2): 1}),
        ("1 2 20240131\n", "timestamps", {(1, 2): 1}),
        ("from,to,year\n1,2,1999\n", "timestamps; pass weight='year'", {(1, 2): 1}),
        ("1 2 knows\n", "ignored the third column", {(1, 2): 1}),
        ("de,a\n1,2\n1,3\n", "took line 1, 'de,a', as a header", {(1, 2): 1, (1, 3): 1}),
        ("von;nach;weight\nA;B;3\n", "took 'von'|column 'von' as the source", {("A", "B"): 3}),
        ("Edges of my graph\n1 2\n2 3\n", "skipped line 1 as a title", {(1, 2): 1, (2, 3): 1}),
        ("My graph\nsource target\na b\n", "skipped line 1", {("a", "b"): 1}),
        ("de,a\nX,Y\n", "may be a header.*source='de'", {("de", "a"): 1, ("X", "Y"): 1}),
        ("source,target\na,b\n#c,a\n", "skipped line 3", {("a", "b"): 1}),
        ("source,target,note\na,b\n", None, {("a", "b"): 1}),
        ('source,target\n"a\nb",c\n', "line 2 has an id that runs over", {("a\nb", "c"): 1}),
        ("source,target\n1,1.0\n", "'1.0' and '1' apart", {("1", "1.0"): 1}),
        ("source,target\n\xe9,e\u0301\n", "look alike", {("\xe9", "e\u0301"): 1}),
        ("NA null\n007 7\n", "may be a header", {("NA", "null"): 1, ("007", "7"): 1}),
        ("May 2024\n1 2\n", "may be a header", {("May", "2024"): 1, ("1", "2"): 1}),
        ("from;to;weight\n1;2;1.234\n", "read the weight '1.234' as 1.234", {(1, 2): 1.234}),
        ("from;to;w\n1;2;1.234\n1;2;0,5\n", "'1.234' as 1234", {(1, 2): 1234.5}),
        ("from to w\n1 2 1.234\n2 3 987\n", "'1.234' as 1.234", {(1, 2): 1.234, (2, 3): 987}),
        ("from,to\n1.00E+02,5\n", "'1.00E.02' as integers", {(100, 5): 1}),
        ("source,target\n#1,a\na,b\n", "skipped line 2", {("a", "b"): 1}),
        ("from,to\nto,from\nfrom,to\n", "line 3 .* repeats of the header", {("to", "from"): 1}),
        ("2 3\n0 1\n1 0\n1 1\n", "numbers of nodes", {(2, 3): 1, (0, 1): 1, (1, 0): 1, (1, 1): 1}),
        ("0,1,2,1\n" * 4, "may be an adjacency matrix", {(0, 1): 8}),
        ("# nothing\n", "no edges", {}),
    ],
)
def test_what_is_assumed_is_said_once(read, content, note, expected):
    with pytest.warns(UserWarning, match=note or "line 2 has fewer fields") as caught:
        assert edges(read(content)) == expected
    assert [warning.filename.endswith("files.py") for warning in caught] == [True]


@pytest.mark.parametrize("stray", ["NaN", "#DIV/0!", "Total", "007"])
def test_a_word_among_many_integers_is_pointed_out(read, stray):
    content = "".join(f"{i},{i + 1}\n" for i in range(20)) + f"3,{stray}\n"
    with pytest.warns(UserWarning, match=f"because of '{stray}', though 21 of 22 are integers"):
        assert edges(read(content))["3", stray] == 1


@pytest.mark.parametrize("other", ["0.125", "2.500", "1234"])
def test_three_decimals_are_no_thousands_beside_other_forms(read, other):
    assert edges(read(f"from to w\n1 2 1.234\n2 3 {other}\n")) == {
        (1, 2): 1.234,
        (2, 3): float(other),
    }


def test_other_layouts_are_read_once_the_columns_are_named(read):
    lists = "1 2\n2 1 3\n3 1 2 4\n4 1 2 3 5\n"
    with pytest.raises(ValueError, match="look like adjacency lists"):
        read(lists, weight=False)
    assert read(lists, source=0, target=1, weight=False).num_edges == 4
    assert edges(read("1 -> 2\n", source=0, target=2, weight=False)) == {(1, 2): 1}


def test_adjacency_lists_lose_no_edge_in_silence(read, tmp_path):
    nx.write_adjlist(nx.DiGraph(nx.cycle_graph(50)), path := tmp_path / "even.txt")
    with pytest.raises(ValueError, match="look like adjacency lists"):
        read(path.read_text(), weight=False)
    with pytest.warns(UserWarning, match="may be adjacency lists"):
        read("1 2 3 4\n2 3\n3 4 1\n1 5\n", weight=False)


def test_choosing_columns(read):
    content = "a,b,c,d\n1,2,3,4\n"
    assert edges(read(content, source="C", target="a", weight="d")) == {(3, 1): 4}
    assert edges(read("1 2 3 4\n", source=3, target=np.int64(0), weight=1)) == {(4, 1): 2}
    assert edges(read("1 2 1082040961\n", weight=2)) == {(1, 2): 1082040961}
    assert edges(read("1 2 7\n", weight=True)) == {(1, 2): 7}
    assert edges(read("from,to\n1,2\n", source="to")) == {(2, 1): 1}
    assert edges(read("1 2 7\n1 3\n3 4 5 6\n", weight=False)).keys() == {(1, 2), (1, 3), (3, 4)}
    assert edges(read("1 2 0.5\n2 3\n", weight=False)).keys() == {(1, 2), (2, 3)}
    assert read("from,to\n").num_nodes == 0


def test_repeats_and_direction(read):
    assert edges(read("1 2\n1 2\n")) == {(1, 2): 1}
    assert edges(read("1 2\n1 2\n", duplicates="sum")) == {(1, 2): 2}
    assert edges(read("1 2 3\n1 2 4\n", weight=2)) == {(1, 2): 7}
    assert read("1 2\n2 1\n", directed=False).num_edges == 1
    with pytest.raises(ValueError, match=r"graph\.txt: the undirected edge 1 -- 2"):
        read("1 2 3\n2 1 4\n", weight=2, directed=False)
    assert edges(read("1 2 3\n2 1 4\n", weight=2, directed=False, duplicates="max"))[1, 2] == 4


def test_gephi(read):
    content = "Source,Target,Type,Weight\na,b,Undirected,2\nb,c,Undirected,3\n"
    graph = read(content)
    assert (graph.directed, graph.num_edges, edges(graph)["c", "b"]) == (False, 2, 3)
    assert read(content, directed=True).num_edges == 4
    assert read(content.replace("Undirected", "Directed")).directed
    mixed = read(content + "b,a,undirected,2\nc,a,Directed,1\n")
    assert edges(mixed) == edges(graph) | {("c", "a"): 1}
    with pytest.raises(ValueError, match="added up the weights of parallel edges"):
        tg.shortest_paths(read(content + "c,a,Directed,1\n" * 2), "a")


def test_konect(read):
    assert not read("% sym unweighted\n% 1 2 2\n1 2 1 1082040961\n").directed
    assert edges(read("% asym posweighted\n1 2  1500000000\n")) == {(1, 2): 1.5e9}
    two_sides = read("% bip unweighted\n1 1\n2 1\n")
    assert two_sides.nodes == [("left", 1), ("left", 2), ("right", 1)]
    assert (two_sides.num_edges, two_sides.directed) == (2, False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 2\n3\n4 5\n", ", line 2: '3' is too short"),
        ("3\n1 2\n4 5\n", ", line 1: '3' is too short"),
        ("1 2\n3,4\n5,6\n", ", line 1: '1 2' is too short"),
        ("1 2 5\n3 4\n4 5 1\n", ", line 2: .* no weight"),
        ("1 2\n2 3\n3 4 5\n", ", line 3: .* has 3 fields, but 2"),
        ("a,b\nb,c\nSan Pablo\n", ", line 3: 'San Pablo' is too short"),
        ("# c\r\n\r\n1,2\r\n,3\r\n", ", line 4: the source id is empty"),
        ("1\t2\t3\r1\t\t5\r", ", line 2: the target id is empty"),
        ("from,to,weight\n1,2,heavy\n", ", line 2: the weight 'heavy' is not a number"),
        ("1 2 0.5\n2 3 abc\n", ", line 2: the weight 'abc'"),
        ("1 2 abc\n2 3 0.5\n", ", line 1: the weight 'abc'"),
        ("from,to,weight\n1,2,nan\n", ", line 2: the weight 'nan'"),
        ("from,to,weight\n1,2,1e999\n", ", line 2: .* too large"),
        ("from,to,weight\n1,2,\n", ", line 2: the weight is empty"),
        ("from,to,weight\n1,2,0,5\n", ", line 2: .* has 4 fields"),
        ('from,to,weight\n1,2,"1,234"\n', ", line 2: .* may be 1234 or 1.234"),
        ('from,to\na,b\n"c,d\ne,f\n', ", line 3: a quote is opened and never closed"),
        ('from,to,x\na,b,"1\n2"\nc\n', ", line 4: "),
        ("from,to,type\na,b,Directed\nb,c,Sideways\n", ", line 3: the type 'Sideways'"),
        ("# Nodes: 3 Edges: 3\n1 2\n", ", line 1: the header promises 3 edges, but .* has 1"),
        ("% sym unweighted\n% 2 3 3\n1 2\n", ", line 2: the header promises 2 edges"),
        ("% asym dynamic\n1 2 -1 5\n", ": .* added and removed"),
        (b"a b\n\xc3\xa9 b\n\xe9 b\n", ", line 3: the byte 0xe9 is not UTF-8; .* encoding="),
        (b"1 2\n3 4\n\0\0\0\0", ", line 3: there is a zero byte"),
        ("1 2\n3 4\n".encode("utf-16")[:-1], ", line 2: the byte 0xa is not UTF-16"),
        ("source,target,source\na,b,c\n", ": the columns 0 and 2 are both named"),
        ("a -> b\nb -> c\n", ", line 1: '->' stands between the ids; pass source=0 and target=2"),
        ("(1, 2)\n(2, 3)\n", ": this looks like a list of Python tuples"),
        (f"#\n# Nodes: {10**12} Edges: 1\n1 2\n", ", line 2: .* would need 32,000.0 GB"),
        (f"% sym unweighted\n% 1 {10**12} {10**12}\n1 2\n", ", line 2: .* would need"),
        ("", ": the file is empty"),
        ("<!DOCTYPE html>\n<html lang=en>\n", ": this looks like a web page"),
        ('{"nodes": [1, 2]}', ": this looks like JSON"),
        ('// mine\n{"edges": [{"source": 1, "target": 2}]}', ": this looks like JSON"),
        ("*Vertices 2\n*Edges\n1 2\n", ": this looks like a Pajek file"),
        ("digraph G {\na -> b\n}\n", ": this looks like a Graphviz file"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(read, content, message):
    with pytest.raises(ValueError, match=r"graph\.txt" + message):
        read(content)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_numbers_far_into_a_file(read, end):
    with pytest.raises(ValueError, match="line 500002: '3' is too short"):
        read(f"# c{end}" + f"10 2{end}" * 500_000 + f"3{end}")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"source": "x"}, ValueError, "the columns are 'from', 'to'"),
        ({"weight": 2}, ValueError, "from 0 to 1"),
        ({"weight": True}, ValueError, "no third column"),
        ({"source": 0, "target": 0}, ValueError, "different columns"),
        ({"source": 1.5}, TypeError, "name or position"),
        ({"directed": "no"}, TypeError, "True or False"),
        ({"duplicates": "mean"}, ValueError, "duplicates must be"),
    ],
)
def test_bad_arguments(read, options, error, message):
    with pytest.raises(error, match=message):
        read("from,to\n1,2\n", **options)


@pytest.mark.parametrize("directed", [True, False])
def test_millions_of_edges_with_repeats_and_loops(read, directed):
    """From about two million on they are sorted by another method than a few are."""
    pairs = np.random.default_rng(0).integers(0, 40, (1000, 2)) * 3
    lines = "".join(f"{u} {v}\n" for u, v in pairs)
    few, many = read(lines, directed=directed), read(lines * 2200, directed=directed)
    assert facts(many) == facts(few)
    assert many.to_scipy().indices.tolist() == few.to_scipy().indices.tolist()
