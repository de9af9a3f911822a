"""SciPy, NumPy and torch matrices, in and out."""

import math
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import trigraph as tg
from tests.watching import calls_of

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")

DENSE = np.array([[0, 2, 0, 0], [1, 0, 0, 3], [0, 0, 0, 0], [0, 4, 0, 5.0]])


def dense(graph):
    return graph.to_scipy().toarray().tolist()


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64, np.longdouble])
def test_every_scipy_format(device, form, kind, dtype):
    graph = tg.Graph(getattr(sp, f"{form}_{kind}")(DENSE.astype(dtype)), device=device)
    assert (dense(graph), graph.nodes, graph.num_edges) == (DENSE.tolist(), range(4), 5)
    assert (graph.directed, graph.weighted, graph.device.type) == (True, True, device)
    assert dense(graph.T) == DENSE.T.tolist()


@pytest.mark.parametrize(
    "layout", ["strided", "sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc"]
)
def test_every_torch_layout(device, layout):
    matrix = torch.tensor(DENSE, device=device)
    if layout != "strided":
        blocks = (2, 2) if "bs" in layout else None
        matrix = matrix.to_sparse(layout=getattr(torch, layout), blocksize=blocks)
    graph = tg.Graph(matrix)
    assert (graph.device.type, graph.num_edges) == (device, 5)
    assert graph.to_torch().to_dense().tolist() == DENSE.tolist()


def test_isolated_nodes_stay():
    matrix = np.zeros((5, 5), bool)
    matrix[[0, 1, 1], [1, 0, 3]] = True
    expected = [0.238393977, 0.309493936, 0.106859055, 0.238393977, 0.106859055]
    np.testing.assert_allclose(tg.pagerank(matrix, tol=1e-10), expected, atol=1e-9)


def test_stored_zeros():
    stored = sp.csr_array(([0.0, 2.0], [0, 1], [0, 2, 2]), shape=(2, 2))
    edges = {
        form: tg.Graph(stored.asformat(form)).num_edges
        for form in ("csr", "csc", "coo", "bsr", "dia")
    }
    assert edges == {"csr": 2, "csc": 2, "coo": 2, "bsr": 1, "dia": 1}
    assert tg.Graph(stored.toarray()).num_edges == 1


def test_a_matrix_of_ones_keeps_no_values():
    graph = tg.Graph(sp.csr_array(DENSE != 0, dtype=float))
    assert not graph.weighted
    assert dense(tg.Graph(DENSE, weight=None)) == dense(graph) == (DENSE != 0).tolist()
    ones, twos = (len(pickle.dumps(tg.Graph(np.full((100, 100), value)))) for value in (1.0, 2.0))
    assert ones < twos - 7 * 100**2


def test_canonical_csr_is_not_sorted(device):
    def sorts(matrix):
        names = {"sort", "argsort", "csr_sort_indices", "coo_tocsr", "csr_tocsc"}
        return calls_of(names, lambda: tg.Graph(matrix, device=device))

    shuffled = sp.csr_array(([1.0, 2, 3], [2, 0, 1], [0, 3, 3, 3]))
    assert sorts(shuffled) > 0
    assert sorts(sp.csr_array(DENSE)) == 0
    assert dense(tg.Graph(sp.csr_array(DENSE), device=device)) == DENSE.tolist()


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_array])
def test_read_only_unsorted_and_repeated(device, form):
    arrays = np.array([100, 1, 100, 7], np.int8), np.array([1, 0, 1, 0]), np.array([0, 3, 4])
    matrix = form(arrays, shape=(2, 2))
    matrix.has_canonical_format = True  # stale, as it is after the arrays are edited
    for part in matrix.data, matrix.indices, matrix.indptr:
        part.flags.writeable = False
    expected = np.array([[1, 200], [7, 0]])
    assert (
        dense(tg.Graph(matrix, device=device))
        == (expected if form is sp.csr_array else expected.T).tolist()
    )
    assert (matrix.data.tolist(), matrix.indices.tolist()) == ([100, 1, 100, 7], [1, 0, 1, 0])
    assert tg.Graph(matrix, duplicates="max").to_scipy().max() == 100


def test_repeats_in_a_torch_coo_tensor():
    matrix = torch.sparse_coo_tensor(
        [[0, 0], [1, 1]], torch.tensor([100, 100], dtype=torch.int8), (2, 2)
    )
    assert dense(tg.Graph(matrix)) == [[0, 200], [0, 0]]


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_later_changes_reach_no_graph(form):
    matrix = sp.csr_array(DENSE).asformat(form)
    tensor = torch.tensor(DENSE).to_sparse_csr()
    graphs = tg.Graph(matrix), tg.Graph(tensor)
    matrix.data[:] = 9
    (matrix.col if form == "coo" else matrix.indices)[:] = 0
    for part in tensor.values(), tensor.col_indices(), tensor.crow_indices():
        part.zero_()
    for graph in graphs:
        graph.to_scipy().data[:] = 9
        graph.to_scipy().indices[:] = 0
        graph.to_torch().values().zero_()
        assert (dense(graph), dense(graph.T)) == (DENSE.tolist(), DENSE.T.tolist())


def test_undirected_needs_symmetry(device):
    graph = tg.Graph(DENSE + DENSE.T, directed=False, device=device)
    assert (graph.directed, graph.num_edges, graph.T) == (False, 3, graph)
    for matrix, pair in (
        (DENSE, r"\(0, 1\)"),
        (np.eye(3, k=-2), r"\(0, 2\)"),
        (np.roll(np.eye(3), 1, 1), r"\(0, 1\)"),
    ):
        with pytest.raises(ValueError, match=f"symmetric.*{pair}"):
            tg.Graph(matrix, directed=False, device=device)
    combined = tg.Graph(DENSE, directed=False, duplicates="max", device=device)
    assert dense(combined) == np.maximum(DENSE, DENSE.T).tolist()


def broken(**arrays):
    matrix = sp.csr_array(DENSE)
    for name, values in arrays.items():
        setattr(matrix, name, np.array(values))
    return matrix


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (np.ones((3, 4)), ValueError, r"\(3, 4\)"),
        (sp.csr_array((3, 4)), ValueError, r"\(3, 4\)"),
        (sp.coo_array([1, 2]), ValueError, r"\(2,\)"),
        (torch.ones(2, 2, 2), ValueError, r"\(2, 2, 2\)"),
        (broken(indices=[1, 0, 4, 1, 3]), ValueError, "index 4"),
        (broken(indices=[1, 0, 2**32 + 3, 1, 3]), ValueError, "out of range"),
        (broken(indptr=[0, 3, 1, 3, 5]), ValueError, "must not decrease"),
        (broken(indptr=[0, 1, 3, 3, 9]), ValueError, "must end"),
        (broken(data=[1, 1, math.nan, 1, 1]), ValueError, "edge 1 -> 3 has the weight nan"),
        (broken(data=[1, 1, math.inf, 1, 1]).T, ValueError, "edge 3 -> 1 has the weight inf"),
        (sp.coo_array((2**31, 2**31)), ValueError, "limit"),
        (sp.csr_array(DENSE * 1j), TypeError, "real numbers"),
        (np.array([["a"]]), TypeError, "real numbers"),
        ("graph.txt", TypeError, r"read\(path\)"),
        ([(0, 1), (1, 0)], TypeError, "from_edges"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(data, error, message):
    with pytest.raises(error, match=message):
        tg.Graph(data)
