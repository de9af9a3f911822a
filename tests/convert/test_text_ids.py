"""Text ids give one graph, whatever holds them."""

import enum
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import trigraph as tg
from tests.internals import resized, size

LONG = 40_000  # Columns this long are handed to Arrow.
NAMES = np.array([f"{letter}{i}" for letter in "zAé😀" for i in range(50)] + [""], object)

HOLDERS = {
    "list": list,
    "objects": lambda ids: np.array(ids, object),
    "object column": lambda ids: pd.Series(ids, dtype=object),
    "string column": lambda ids: pd.Series(ids, dtype="string"),
    "category column": lambda ids: pd.Series(ids, dtype="category"),
    "unused categories": lambda ids: pd.Categorical(ids, ["unused", *NAMES[::-1]]),
    "category index": pd.CategoricalIndex,
    "arrow codes": lambda ids: pa.array(ids).dictionary_encode(),
}


@pytest.fixture(params=["arrow", "compiled"])
def _either_copy(request):
    name = "least ids for compiled kernels"
    with resized(name, LONG if request.param == "compiled" else size(name)):
        yield


def assert_graph_of(graph, src, dst, nodes=()):
    assert set(graph.nodes) == {*src, *dst, *nodes}
    assert set(graph.to_networkx().edges) == set(zip(src, dst, strict=True))


@pytest.mark.parametrize("count", [30, LONG])
@pytest.mark.parametrize("kind", HOLDERS)
def test_every_holder(device, kind, count):
    src, dst = np.random.default_rng(0).choice(NAMES, (2, count)).tolist()
    hold = HOLDERS[kind]
    for other, nodes in (hold(dst), []), (dst, ["alone"]):
        graph = tg.Graph.from_edges(hold(src), other, nodes=nodes, device=device)
        assert_graph_of(graph, src, dst, nodes)
        assert graph.nodes == sorted(graph.nodes)


class Colour(enum.StrEnum):
    RED = "red"


@pytest.mark.usefixtures("_either_copy")
@pytest.mark.parametrize("odd", [7, b"a", (1, 2), Colour.RED, "\ud800"], ids=ascii)
def test_one_id_that_is_not_plain_text_comes_back_as_it_went_in(odd):
    src, dst = ["a"] * LONG + [odd], ["b"] * (LONG + 1)
    objects = pd.Series(src, dtype=object)
    coded = pd.Categorical.from_codes([0] * LONG + [1], pd.Index(["a", odd], dtype=object))
    for column in src, objects, coded:
        graph = tg.Graph.from_edges(column, pd.Series(dst, dtype="category"))
        assert_graph_of(graph, src, dst)
        kind = str if column is objects and odd is Colour.RED else type(odd)
        assert type(graph.nodes[graph.nodes.index(odd)]) is kind


@pytest.mark.usefixtures("_either_copy")
@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT], ids=str)
def test_a_missing_id_is_named(dtype, missing):
    src = pd.Series(["a"] * LONG + [missing], dtype=dtype)
    with pytest.raises(ValueError, match=f"src has a missing id .* at position {LONG}"):
        tg.Graph.from_edges(src, ["b"] * (LONG + 1))


def test_categories_that_are_numbers_or_unused():
    assert tg.Graph.from_edges(pd.Categorical([5, 2]), pd.Categorical([2, 9])).nodes == [2, 5, 9]
    assert tg.Graph.from_edges(pd.Categorical([], ["a"]), []).num_nodes == 0


@pytest.mark.usefixtures("_either_copy")
@pytest.mark.parametrize("padding", ["", "\0", "x" * 70], ids=len)
def test_objects_of_any_length_and_stride(padding):
    ends = np.random.default_rng(0).choice(NAMES + np.array(padding, object), (LONG, 2))
    assert_graph_of(tg.Graph.from_edges(*ends[::-1].T), *ends.T)


@pytest.mark.parametrize("hold", [list, pa.array])
@pytest.mark.parametrize("dropped", [[], [0], [255, 256, 512], range(700, 1100), range(0, 3000, 3)])
def test_scores_are_aligned_with_another_version_of_the_graph(hold, dropped):
    names = [f"n{i:04}" for i in range(3000)]
    earlier = tg.degree(
        tg.Graph.from_edges(hold(names), hold(names), range(1, 3001)), "out", weight="weight"
    )
    kept = sorted(set(names) - {names[i] for i in dropped} | {"n0300a", "n2999a"})
    graph = tg.Graph.from_edges(hold(kept), hold(kept))
    with warnings.catch_warnings(action="ignore"):  # of the keys that are no nodes
        assert list(graph @ earlier) == [earlier.get(name, 0) for name in kept]
