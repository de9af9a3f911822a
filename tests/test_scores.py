import pickle
import re
from collections.abc import Mapping

import networkx as nx
import numpy as np
import pytest

import trigraph as tg

VALUES = {"e": 1.0, "d": 3.0, "c": 1.0, "b": 3.0, "a": 1.0}


def loops():
    return nx.DiGraph((node, node, {"weight": value}) for node, value in VALUES.items())


@pytest.fixture
def scores(device):
    return tg.degree(loops(), "out", "weight", device=device)


def test_is_a_mapping(scores):
    assert isinstance(scores, Mapping)
    assert scores == VALUES == scores.to_dict() == dict(scores)
    assert list(scores.items()) == list(VALUES.items())
    assert (type(scores["d"]), scores.get("z"), "z" in scores, 3.0 in scores.values()) == (
        float,
        None,
        False,
        True,
    )
    with pytest.raises(KeyError):
        scores["z"]


@pytest.mark.parametrize("k", range(7))
def test_ties_go_to_the_earlier_row(scores, k):
    assert scores.top(k) == [(label, VALUES[label]) for label in "dbeca"[:k]]


def test_a_negative_k_is_an_error(scores):
    with pytest.raises(ValueError, match="k must be at least 0"):
        scores.top(-1)


def test_is_read_only(scores):
    scores.to_numpy()[:] = 0
    scores.to_torch().zero_()
    series = scores.to_pandas()
    series.iloc[0] = 0
    np.array(scores)[:] = 0
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(scores, copy=False)[:] = 0
    with pytest.raises(TypeError):
        scores["a"] = 0
    with pytest.raises(AttributeError):
        scores.error_bound = 0
    assert scores == VALUES


def test_conversions(scores):
    assert scores.to_pandas().to_dict() == VALUES
    assert np.asarray(scores, np.float32).tolist() == list(VALUES.values())
    assert pickle.loads(pickle.dumps(scores)) == scores


def test_a_pickle_keeps_the_facts_of_the_run(device):
    ranks = tg.pagerank(nx.path_graph(5), device=device)
    copy = pickle.loads(pickle.dumps(ranks))
    assert copy == ranks
    for fact in "passes", "error_bound", "backend":
        assert getattr(copy, fact) == getattr(ranks, fact) is not None


def test_repr_is_short(scores):
    assert repr(scores) == "<Scores: out_degree of 5 nodes, {'d': 3, 'b': 3, 'e': 1, ...}>"
    ranks = tg.pagerank(nx.path_graph(5))
    shown = re.fullmatch(
        r"<Scores: pagerank of 5 nodes, error <= (\S+), {.*, \.\.\.}>", repr(ranks)
    )
    assert float(shown[1]) == pytest.approx(ranks.error_bound, rel=0.1, abs=0)
