"""The commands, run in this process."""

import csv
import io
import json
import sys
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest

import trigraph as tg
from tests.io.files import edges
from trigraph.cli import terminal
from trigraph.cli.main import main

CONTENT = "source,target,weight\na,b,1\na,c,3\nb,c,2\nc,a,1\nd,a,0.5\n"
LABELLED = ["tg", "csv", "tsv", "json", "parquet", "graphml", "gml", "gexf"]
NASTY = ["=1+1", "@x", "-a", "+b", "\x1b[2J", "a\u202eb", "x\ny", "\x9b1", "#c", "漢字"]
ANALYSES = [
    "pagerank", "degrees", "topk", "normalize", "recommend", "components", "communities",
    "centrality --measure hits",
]  # fmt: skip


@pytest.fixture(autouse=True)
def _in_a_folder_with_graphs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("g.csv").write_text(CONTENT)
    tg.Graph(nx.path_graph(NASTY)).save("nasty.tg")


def rows(text, **options):
    return list(csv.reader(io.StringIO(text), **options))


def test_a_file_in_another_encoding(run, capsys):
    Path("old.csv").write_bytes("from,to\nŁódź,Kraków\n".encode("cp1250"))
    assert "Łódź" in run("degrees old.csv --encoding cp1250")
    assert main(["degrees", "old.csv", "--encoding", "utf-8"]) == 2
    assert "pass its --encoding" in capsys.readouterr().err


def test_pagerank_in_every_format(run):
    ranks = tg.pagerank(tg.read("g.csv"))
    best = [{"node": node, "score": score} for node, score in ranks.top(4)]
    printed = json.loads(run("pagerank g.csv --top 2 --format json"))
    assert printed == {"scores": best[:2], "error_bound": ranks.error_bound, "passes": ranks.passes}
    for kind, delimiter in (("csv", ","), ("tsv", "\t")):
        header, *body = rows(run(f"pagerank g.csv --format {kind}"), delimiter=delimiter)
        assert (header, [(n, float(s)) for n, s in body]) == (["node", "score"], ranks.top(4))
    assert run("pagerank g.csv -o ranks.parquet") == run.said == ""
    assert pq.read_table("ranks.parquet").to_pylist() == best
    table = run("pagerank les-miserables").splitlines()
    assert (table[1].split()[0], table[11], table[-1][:11]) == ("Valjean", "", "error bound")
    assert json.loads(run("pagerank g.csv --top 0 --format json"))["scores"] == []


def test_pagerank_options(run):
    line = "--alpha 0.5 --tol 1e-10 --no-weight --personalization a=3 --personalization d"
    printed = json.loads(run(f"pagerank g.csv {line} --nstart b --backend torch --format json"))
    expected = nx.pagerank(
        tg.read("g.csv").to_networkx(), 0.5, {"a": 3, "d": 1}, 999, 1e-14, None, None
    )
    assert {row["node"]: row["score"] for row in printed["scores"]} == pytest.approx(expected)
    assert printed["error_bound"] <= 1e-10
    assert rows(run("pagerank nasty.tg --personalization =1+1 --alpha 0 --format csv"))[1][1] == "1"


def test_reading_options_and_standard_input(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"7 1 2\n3 2 1\n")))
    printed = run("convert - --source 1 --target 2 --weight 0 --undirected --duplicates max")
    assert rows(printed) == [["source", "target", "weight", "type"], ["1", "2", "7", "Undirected"]]


def test_names_in_place_of_ids(run):
    Path("g.gexf").write_text('<gexf><graph><node id="0" label="Ann"/></graph></gexf>')
    assert rows(run("degrees g.gexf --label label --format csv"))[1] == ["Ann", "0"]


def test_a_warning_is_one_line_that_names_options(run):
    Path("g.txt").write_text("1 2 3\n")
    run("info g.txt")
    assert run.said == (
        "trigraph: warning: g.txt: took the third column as the weights; pass --no-weight to "
        "ignore it, or --weight 2 to confirm\n"
    )


def test_output_to_a_descriptor_is_appended(run):
    Path("log").write_text("before\n")
    with Path("log").open("a") as log:
        run(f"degrees g.csv --top 1 --format csv -o /dev/fd/{log.fileno()}")
    assert Path("log").read_text() == "before\nnode,degree\na,4\n"


def test_degrees(run):
    printed = json.loads(run("degrees g.csv --direction out --weighted --top 1 --format json"))
    assert (printed["degrees"], printed["min"]) == ([{"node": "a", "degree": 4}], 0.5)
    assert rows(run("degrees g.csv --format csv"))[1:3] == [["a", "4"], ["c", "3"]]
    assert "total degree of 4 nodes" in run("degrees g.csv --plot degrees.png")
    assert Path("degrees.png").read_bytes().startswith(b"\x89PNG")


def test_topk(run):
    assert rows(run("topk g.csv -k 1 --format csv"))[1] == ["a", "c", "1", "3"]
    printed = run("topk g.csv -k 99999999999 --node a --direction in --smallest --format csv")
    assert rows(printed)[1:] == [["a", "d", "1", "0.5"], ["a", "c", "2", "1"]]
    printed = json.loads(run("topk g.csv --by pagerank --node a --mass 0.7 --format json"))
    assert [row["neighbor"] for row in printed["neighbors"]] == ["c"]


def test_topk_of_a_large_star(run):
    tg.Graph.from_edges([0] * 50_000, range(1, 50_001), range(1, 50_001)).save("star.tg")
    printed = rows(run("topk star.tg -k 50000 --format csv"))
    assert (len(printed), printed[-1]) == (50_001, ["0", "1", "50000", "1"])
    printed = rows(run("topk star.tg -k 50000 --mass 5e-5 --node 7 --node 0 --format csv"))
    assert printed[1:] == [["0", "50000", "1", "50000"], ["0", "49999", "2", "49999"]]


def test_normalize(run):
    assert run("normalize g.csv").splitlines()[1].split() == ["a", "b", "0.250000"]
    run("normalize g.csv --norm max -o out.tg")
    assert edges(tg.load("out.tg"))["a", "b"] == pytest.approx(1 / 3)


def test_info(run):
    assert str(tg.explain(tg.read("g.csv"))) in run("info g.csv")
    printed = json.loads(run("info les-miserables --directed --hub-threshold 30 --format json"))
    assert (printed["edges"], printed["device"], printed["plan"]["hub_rows"]) == (508, "cpu", 1)
    assert ["nodes", "4"] in rows(run("info g.csv --op degree --format csv"))


@pytest.mark.parametrize("direction", ["--directed", "--undirected --duplicates sum"])
@pytest.mark.parametrize("ending", [*LABELLED, "tsv.zst", "txt.gz", "mtx", "npz"])
def test_convert_and_read_again(run, ending, direction):
    run(f"convert g.csv out.{ending} {direction}")
    graph = tg.read("g.csv", directed=direction == "--directed", duplicates="sum")
    again = tg.read(f"out.{ending}")
    assert (again.to_scipy() != graph.to_scipy()).nnz == 0
    assert again.directed == (graph.directed or ending == "npz")
    is_matrix = ending in ("mtx", "npz")
    assert (again.nodes == graph.nodes, "no labels" in run.said) == (not is_matrix, is_matrix)


def test_convert_says_what_is_lost(run):
    tg.Graph.from_edges([1], [2], nodes=[3]).save("alone.tg")
    assert rows(run("convert alone.tg")) == [["source", "target"], ["1", "2"]]
    assert "nodes without edges, 1 of them" in run.said
    run("convert nasty.tg out.csv")
    assert "spreadsheet" in run.said
    run("convert nasty.tg out.parquet")
    assert set(tg.read("out.parquet").nodes) == set(NASTY)


def test_a_label_stays_text_in_csv(run):
    run("degrees nasty.tg -o out.csv")
    labels = {row[0] for row in rows(Path("out.csv").read_text())[1:]}
    assert labels == {*("'" + label for label in NASTY[:4]), *NASTY[4:]}
    tg.Graph.from_edges([-1], [-2]).save("negative.tg")
    assert rows(run("convert negative.tg"))[1] == ["-1", "-2"]


@pytest.mark.parametrize("kind", ["csv", "tsv"])
@pytest.mark.parametrize("command", [*ANALYSES, "convert", "paths --from @bob"])
def test_changed_labels_draw_one_warning(run, command, kind):
    labels = ["@bob", "-foo", "+49 30", "=x", "'=x", "''=x", "'quoted", "-5"]
    tg.Graph(nx.cycle_graph(labels, nx.DiGraph)).save("guarded.tg")

    def first_column(options):
        text = run(f"{command} guarded.tg --format {kind} {options}")
        return {row[0] for row in rows(text, delimiter="," if kind == "csv" else "\t")[1:]}

    assert first_column("") == {*("'" + label for label in labels[:6]), *labels[6:]}
    assert (run.said.count("\n"), "--raw-labels" in run.said) == (1, True)
    assert (first_column("--raw-labels"), run.said) == (set(labels), "")


@pytest.mark.parametrize("kind", ["table", "csv"])
def test_raw_control_characters_go_to_a_pipe_but_not_to_a_terminal(run, monkeypatch, kind):
    tg.Graph.from_edges(["\x1b[2J"], ["b"]).save("escape.tg")
    assert "\x1b" not in run(f"degrees escape.tg --format {kind}")
    assert ("--raw-labels" in run.said) == (kind == "csv")
    assert "\x1b[2J" in run(f"degrees escape.tg --format {kind} --raw-labels")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b" not in run(f"degrees escape.tg --format {kind} --raw-labels")


@pytest.mark.parametrize("ending", [*LABELLED, "csv.gz"])
def test_what_convert_writes_read_takes(run, ending):
    labels = [
        "graph [",
        "source",
        "target",
        "=x",
        "'=x",
        "\ty",
        "#c",
        'a,"b"',
        "()",
        " ",
        "7",
        "07",
    ]
    (graph := tg.Graph(nx.path_graph(labels, nx.DiGraph))).save("odd.tg")
    run(f"convert odd.tg out.{ending} --raw-labels")
    assert edges(tg.read(f"out.{ending}")) == edges(graph)
    run(f"convert odd.tg out.{ending}")
    again = tg.read(f"out.{ending}")
    assert (again.num_nodes, again.num_edges, again.directed) == (12, 11, True)


@pytest.mark.parametrize(
    ("labels", "ending", "message"),
    [
        *(
            ([7, "7"], ending, "2 nodes would have the label '7'")
            for ending in ("csv", "pq", "gml")
        ),
        *((["", "a"], ending, "cannot hold the label ''") for ending in ("tsv", "parquet")),
        (["\0", "a"], "csv", "cannot hold the label"),
    ],
)
def test_convert_refuses_labels_that_would_not_come_back(run, capsys, labels, ending, message):
    tg.Graph(nx.path_graph(labels)).save("odd.tg")
    assert main(["convert", "odd.tg", f"out.{ending}"]) == 2
    assert message in capsys.readouterr().err
    run("convert odd.tg out.json")
    assert set(tg.read("out.json").nodes) == set(labels)


@pytest.mark.parametrize("command", ["pagerank --top 999", "topk", "normalize"])
def test_a_long_label_pads_no_other_row(run, command):
    tg.Graph(nx.path_graph(["x" * 50_000, *map(str, range(500))])).save("long.tg")
    lines = run(f"{command} long.tg --format table").splitlines()
    assert 1 <= sum("x" * 50_000 in line for line in lines) <= 2
    assert sum(map(len, lines)) < 140_000


@pytest.mark.parametrize("kind", ["table", "csv", "json"])
@pytest.mark.parametrize("command", [*ANALYSES, "paths --from @x"])
def test_control_characters_never_reach_the_terminal(run, command, kind):
    printed = run(f"{command} nasty.tg --format {kind}")
    assert "[2J" in printed
    assert printed.replace("\n", "").isprintable()


@pytest.mark.parametrize("kind", ["table", "csv", "tsv"])
@pytest.mark.parametrize("command", [*ANALYSES, "paths --from a"])
def test_no_header_leaves_only_the_rows(run, command, kind):
    lines = run(f"{command} g.csv --format {kind} --no-header").splitlines()
    (listed, *_) = json.loads(run(f"{command} g.csv --format json --no-header")).values()
    assert [line[0] for line in lines] == [next(iter(row.values())) for row in listed] != []
    assert set(lines) < set(run(f"{command} g.csv --format {kind}").splitlines())


def test_an_edge_list_without_a_header_has_no_type_column(run):
    assert run("convert g.csv --no-weight --undirected --no-header") == "a,b\na,c\na,d\nb,c\n"
    assert "undirected" in run.said


def test_json_has_null_for_numbers_that_overflow(run):
    Path("heavy.csv").write_text("source,target,weight\na,b,1e308\na,c,1e308\n")
    text = run("degrees heavy.csv --weighted --format json")
    printed = json.loads(text, parse_constant=pytest.fail)
    assert [row["degree"] for row in printed["degrees"]] == [None, 1e308, 1e308]
    assert (printed["max"], printed["histogram"][1]) == (None, {"degree": None, "count": 1})


@pytest.mark.parametrize("sided", [False, True])
def test_every_character_is_written_alike_in_any_place_of_a_label(run, sided):
    """Arrow spells the ordinary labels, unless the graph has one that is no text."""
    names = sorted({form % chr(i) for i in range(1, 256) for form in ("%s", "%sa", "a%s", "a%sa")})

    def printed(labels, kind):
        graph = tg.Graph.from_bipartite(np.ones((len(labels), 1)), rows=labels)
        (graph if sided else tg.Graph(nx.empty_graph(labels))).save("labels.tg")
        return run(f"components labels.tg --top {len(names)} --format {kind}").split("\n\n")[0]

    for kind in "csv", "table", "json":
        mixed = printed([*names, 1], kind).partition("\n]")[0]
        assert printed(names, kind).partition("\n]")[0] == mixed


def test_json_keeps_labels_and_their_types(run):
    tg.Graph(nx.path_graph([2**70, (1, "a"), "7", *NASTY])).save("mixed.tg")
    printed = json.loads(run("convert mixed.tg --format json"))["edges"]
    assert [row["source"] for row in printed] == [2**70, [1, "a"], "7", *NASTY[:-1]]
    run("convert mixed.tg mixed.json")
    assert edges(tg.read("mixed.json")) == edges(tg.load("mixed.tg"))


@pytest.mark.parametrize("command", [*ANALYSES, "info", "convert"])
def test_a_graph_without_nodes(run, command):
    Path("empty.csv").write_text("source,target\n")
    assert json.loads(run(f"{command} empty.csv --format json"))
    assert run(f"{command} empty.csv").endswith("\n")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: COMMAND"),
        ("rank g.csv", "invalid choice"),
        ("pagerank g.csv --top -1", "no whole number"),
        ("pagerank absent.txt", "absent.txt: there is no such file"),
        ("pagerank les-miserable", "did you mean the dataset les-miserables?"),
        ("pagerank .", "Is a directory"),
        ("pagerank broken.csv", r"broken.csv, line 3: '\x1b[2J' is too short"),
        ("pagerank negative.csv", "pass --no-weight"),
        ("pagerank g.csv --alpha 2", "alpha"),
        ("pagerank g.csv --device abacus", "--device 'abacus'"),
        ("pagerank g.csv --personalization z", "'z' is not a node"),
        ("pagerank g.csv --dangling a=x", "'x' is not a number"),
        ("pagerank g.csv -o absent/out.csv", "there is no folder"),
        ("pagerank g.csv -o g.csv", "is the input"),
        ("pagerank les-miserables --source a", "a dataset has none"),
        ("pagerank les-miserables --label a", "--label names a node attribute"),
        ("pagerank les-miserables --bipartite", "this is a dataset"),
        ("components nasty.tg --bipartite", "no left and right side"),
        ("paths g.csv", "required: --from"),
        ("paths g.csv --from z", "--from: 'z' is not a node"),
        ("paths g.csv --from a --to z", "--to: 'z' is not a node"),
        ("paths g.csv --from a --cutoff nan", "'nan' is no distance"),
        ("paths negative.csv --from a", "negative"),
        ("recommend g.csv --node z", "--node: 'z' is not a node"),
        ("recommend g.csv --epsilon 0", "epsilon must be positive"),
        ("recommend g.csv --epsilon 1e-4 --tol 1e-6", "not allowed with"),
        ("centrality g.csv", "required: --measure"),
        ("centrality absent.csv --measure core --tol 1", "--tol does not apply to --measure core"),
        ("centrality g.csv --measure katz --alpha 9", "diverges at --alpha 9"),
        ("centrality g.csv --measure betweenness -k 0", "k"),
        ("communities negative.csv", "negative"),
        ("communities g.csv --resolution -1", "resolution"),
        ("communities g.csv --method label-propagation --resolution 2", "does not apply"),
        ("degrees g.csv --plot out.abc", "abc"),
        ("info g.csv --op abc", "abc"),
        ("convert g.csv out.xlsx", "cannot be written"),
        ("convert nasty.tg out.graphml", "cannot hold the label"),
    ],
)
def test_bad_input_is_one_line_and_status_2(capsys, line, message):
    Path("broken.csv").write_text("from,to\na,b\n\x1b[2J\n")
    Path("negative.csv").write_text("from,to,weight\na,b,-1\n")
    before = sorted(Path().iterdir())
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err[:17], err[:-1].isprintable()) == ("", "trigraph: error: ", True)
    assert message in err
    assert (sorted(Path().iterdir()), Path("g.csv").read_text()) == (before, CONTENT)


def test_no_convergence_is_status_1(capsys):
    assert main(["pagerank", "les-miserables", "--max-iter", "2"]) == 1
    assert "--max-iter 2 passes were too few" in capsys.readouterr().err


@pytest.mark.parametrize("watched", [True, False])
def test_progress_goes_only_to_a_terminal(capsys, monkeypatch, watched):
    monkeypatch.setattr(terminal, "PATIENCE", 0.05)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
    with terminal.progress("loading big.txt"):
        time.sleep(0.6)
    out, err = capsys.readouterr()
    assert (out, "loading big.txt [00:0" in err, bool(err)) == ("", watched, watched)


@pytest.mark.parametrize(
    ("command", "function"),
    [
        ("degrees", "degree_stats"),
        ("topk", "topk_neighbors"),
        ("normalize", "row_normalize"),
        ("recommend", "personalized_pagerank"),
        ("paths", "shortest_paths"),
        ("components", "connected_components"),
        ("communities", "leiden"),
        ("betweenness", "betweenness_centrality"),
    ],
)
def test_info_explains_a_command_by_its_own_name(run, command, function):
    assert run(f"info g.csv --op {command}") == run(f"info g.csv --op {function}")
