"""The answers of `recommend`, `paths`, `components`, `communities` and `centrality`."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.linalg

import trigraph as tg
from trigraph.cli.main import main

NOVEL = nx.les_miserables_graph()
LIKES = "ann,Dune\nann,Emma\nbo,Emma\nbo,Ivanhoe\ncy,Ivanhoe\ncy,Ulysses\n"
ROADS = "from,to,weight\na,b,2\na,b,5\nb,c,0.5\na,c,4\nd,c,1\n"


@pytest.fixture(autouse=True)
def _in_a_folder_with_graphs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("likes.csv").write_text("source,target\n" + LIKES)
    Path("ids.csv").write_text("source,target\n1,1\n1,2\n2,2\n2,3\n")
    Path("roads.csv").write_text(ROADS)


@pytest.fixture
def listed(run):
    """The rows of a command's JSON, as tuples of their first `width` values."""

    def listed(line, *more, width=2):
        rows, *_ = json.loads(run(f"{line} --format json", *more)).values()
        return [tuple(row.values())[:width] for row in rows]

    return listed


@pytest.mark.parametrize("options", ["--bipartite", "--bipartite --epsilon 1e-6", ""])
def test_users_get_the_items_that_they_lack(listed, run, options):
    network = nx.Graph(line.split(",") for line in LIKES.split())
    found = listed(f"recommend likes.csv {options}", width=4)
    assert ("--bipartite" in run.said) == (not options)
    assert {row[:2] for row in found} == {
        (user, item)
        for user in ("ann", "bo", "cy")
        for item in {"Dune", "Emma", "Ivanhoe", "Ulysses"} - set(network[user])
    }
    assert [row[:3] for row in found[:2]] == [("ann", "Ivanhoe", 1), ("ann", "Ulysses", 2)]
    for user, item, _, score in found:
        exact = nx.pagerank(network, personalization={user: 1}, tol=1e-10, max_iter=999)
        assert score == pytest.approx(exact[item], abs=1e-5)


def test_a_header_of_users_and_items_is_no_edge(listed):
    Path("table.csv").write_text("user,item\n" + LIKES)
    assert listed("components table.csv --bipartite") == listed("components likes.csv --bipartite")


def test_a_seed_is_named_by_its_bare_id(listed, run, capsys):
    assert listed("recommend likes.csv --bipartite --top 1 --node cy --node Dune --node cy") == [
        ("cy", "Emma"),
        ("Dune", "Emma"),
    ]
    assert listed("recommend ids.csv --bipartite") == [(1, 3), (2, 1)]
    run("recommend ids.csv --bipartite --node 2 -o out.parquet")
    assert pq.read_table("out.parquet").select([0, 1]).to_pylist() == [{"seed": 2, "node": 1}]
    assert main(["recommend", "ids.csv", "--bipartite", "--node", "3"]) == 2
    assert "write \"('right', 3)\"" in capsys.readouterr().err
    assert listed("recommend ids.csv --bipartite", "--node", "('right', 3)") == [(3, 2), (3, 1)]


def test_recommend_on_a_graph_without_sides(listed, run):
    exact = nx.pagerank(NOVEL, 0.5, {"Napoleon": 1}, tol=1e-13)
    found = listed("recommend les-miserables --node Napoleon --alpha 0.5 --tol 1e-10", width=4)
    del exact["Napoleon"], exact["Myriel"]
    assert [row[3] for row in found] == pytest.approx(sorted(exact.values())[::-1][:10], abs=1e-9)
    assert len(listed("recommend les-miserables --top 2")) == 2 * len(NOVEL)
    assert listed("recommend likes.csv --directed") == []
    assert "nothing to recommend" in run.said


def test_many_seeds_are_ranked_approximately_and_still_get_their_lists(listed, run, monkeypatch):
    """Each of 300 users has 299 items, which hold too little for the first epsilon to go on."""
    seen = scipy.linalg.block_diag(1 - np.eye(300), [[1, 0], [1, 1]])
    tg.Graph.from_bipartite(seen).save("dense.tg")
    monkeypatch.setattr("trigraph.cli.commands.recommend.MOST_EXACT_WORK", 1000)
    assert listed("recommend dense.tg --top 1 --epsilon 1e-5") == [(300, 301)]
    assert listed("recommend dense.tg --top 1") == [*((i, i) for i in range(300)), (300, 301)]
    assert "approximate; pass --tol" in run.said
    for options in "--tol 1e-6", "--backend scipy", "--node Cosette":
        printed = json.loads(run(f"recommend les-miserables {options} --format json"))
        assert (printed["error_bound"] <= 1e-6, run.said) == (True, "")


def test_paths_prints_only_the_nodes_reached_and_the_nearest_first(run):
    assert json.loads(run("paths roads.csv --from a --format json")) == {
        "distances": [
            {"node": "a", "distance": 0},
            {"node": "b", "distance": 2},
            {"node": "c", "distance": 2.5},
        ]
    }


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--from a --no-weight", {"a": 0, "b": 1, "c": 1}),
        ("--from a --duplicates sum", {"a": 0, "c": 4, "b": 7}),
        ("--from a --from d", {"a": 0, "d": 0, "c": 1, "b": 2}),
        ("--from c --direction in --cutoff 1", {"c": 0, "b": 0.5, "d": 1}),
        ("--from d --direction both --no-weight --cutoff 1.5", {"d": 0, "c": 1}),
        ("--from a --no-weight --cutoff 1e300 --top 1", {"a": 0}),
        ("--from d --to a --undirected", {"d": 0, "c": 1, "b": 1.5, "a": 3.5}),
        ("--from a --to d", {}),
    ],
)
def test_paths_options(listed, run, options, expected):
    assert listed(f"paths roads.csv {options}") == list(expected.items())
    assert ("no path leads to 'd'" in run.said) == (not expected)


def test_paths_in_a_dataset_and_in_a_saved_graph(listed, run, capsys):
    expected = nx.single_source_dijkstra_path_length(NOVEL, "Cosette")
    assert dict(listed("paths les-miserables --from Cosette")) == expected
    assert len(run("paths les-miserables --from Cosette --no-header").splitlines()) == 77
    run("convert roads.csv roads.tg")
    assert main(["paths", "roads.tg", "--from", "a"]) == 2
    assert "pass --duplicates sum" in capsys.readouterr().err
    assert listed("paths roads.tg --from a --duplicates sum")[-1] == ("b", 7)


@pytest.mark.parametrize("labels", [[0, 1], [-5, 7], ["5", "x"], ["007", 7], [2**70, 1], [1.5, 2]])
def test_a_node_is_found_whatever_its_type(listed, labels):
    tg.Graph(nx.path_graph(labels)).save("pair.tg")
    assert listed("paths pair.tg --from {} --to {}".format(*labels)) == [
        *zip(labels, (0, 1), strict=True)
    ]


def test_components(listed, run):
    Path("g.txt").write_text("1 2\n3 4\n4 5\n5 4\n")
    groups = [{"node": node, "group": int(node < 3)} for node in (3, 4, 5, 1, 2)]
    assert json.loads(run("components g.txt --format json")) == {"groups": groups, "count": 2}
    assert listed("components g.txt --connection strong --top 3") == [(4, 0), (5, 0), (1, 1)]
    assert listed("components ids.csv --bipartite")[1:3] == [(["left", 2], 0), (["right", 1], 0)]


@pytest.mark.parametrize("method", ["leiden", "louvain", "label-propagation"])
def test_communities(listed, run, method):
    tg.Graph(nx.barbell_graph(6, 0)).save("two.tg")
    groups = [{"node": node, "group": node // 6} for node in range(12)]
    printed = json.loads(run(f"communities two.tg --method {method} --format json"))
    assert printed == {"groups": groups, "count": 2}
    tg.Graph(ring := nx.cycle_graph(50)).save("ring.tg")
    expected = getattr(tg, method.replace("-", "_"))(ring, seed=3).to_dict()
    assert dict(listed(f"communities ring.tg --method {method} --seed 3")) == expected


def test_communities_resolution(run):
    assert "77 groups" in run("communities les-miserables --resolution 1000")
    assert f"modularity {tg.leiden(NOVEL).modularity:.4f}" in run("communities les-miserables")


@pytest.mark.parametrize(
    ("options", "oracle"),
    [
        ("hits", lambda G: nx.hits(G)[1]),
        ("katz", lambda G: nx.katz_centrality_numpy(G, 0.05)),
        (
            "katz --alpha 0.01 --weighted",
            lambda G: nx.katz_centrality_numpy(G, 0.01, weight="weight"),
        ),
        ("eigenvector --tol 1e-8", nx.eigenvector_centrality_numpy),
        ("eigenvector --weighted", lambda G: nx.eigenvector_centrality_numpy(G, "weight")),
        ("betweenness", nx.betweenness_centrality),
        ("betweenness --weighted", lambda G: nx.betweenness_centrality(G, weight="weight")),
        ("betweenness -k 5", lambda G: dict(tg.betweenness_centrality(G, 5, seed=0))),
        ("betweenness -k 5 --seed 1", lambda G: dict(tg.betweenness_centrality(G, 5, seed=1))),
        ("core", nx.core_number),
        ("triangles", nx.triangles),
        ("clustering", nx.clustering),
    ],
)
def test_centrality(listed, run, options, oracle):
    scores = dict(listed(f"centrality les-miserables --measure {options}"))
    assert scores == pytest.approx(oracle(NOVEL), abs=1e-6)
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    assert ("took --alpha 0.05" in run.said) == (options == "katz")


def test_hits_has_the_hubs_beside_the_authorities(run):
    Path("g.txt").write_text("1 3\n2 3\n")
    printed = json.loads(run("centrality g.txt --measure hits --top 2 --format json"))["scores"]
    assert printed == [{"node": 3, "score": 1, "hub": 0}, {"node": 1, "score": 0, "hub": 0.5}]


def test_katz_lowers_an_alpha_that_is_just_at_the_limit(run):
    tg.Graph(nx.complete_graph(11)).save("clique.tg")
    assert json.loads(run("centrality clique.tg --measure katz --format json"))["alpha"] == 0.05


def test_weighted_betweenness_takes_the_lightest_parallel_edge(listed):
    assert listed("centrality roads.csv --measure betweenness --weight weight")[0] == ("b", 1 / 6)
