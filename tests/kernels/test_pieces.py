"""Work that goes a run of rows at a time gives what the whole would."""

import numpy as np
import pytest
import torch

import trigraph as tg
from tests.internals import resized
from trigraph.kernels.csr import Csr


@pytest.mark.parametrize("lengths", [[], [0, 0], [0, 0, 3, 0, 9, 1, 1, 0, 0], [1, 20]])
@pytest.mark.parametrize("size", [1, 4, 100])
def test_pieces_cover_every_entry_once(device, lengths, size):
    indptr = torch.tensor(np.cumsum([0, *lengths]), device=device)
    csr = Csr(indptr, indptr.new_zeros(sum(lengths), dtype=torch.int32), None, 1)
    pieces = list(csr.pieces(size))
    covered = [entry for entries, _ in pieces for entry in range(csr.nnz)[entries]]
    assert covered == list(range(csr.nnz))
    rows = torch.cat([rows for _, rows in pieces])
    assert rows.tolist() == [row for row, length in enumerate(lengths) for _ in range(length)]
    assert max(len(rows) for _, rows in pieces) <= size + max(lengths, default=0)


@pytest.mark.parametrize("weighted", [False, True])
def test_self_loops_and_symmetric_normalization_in_pieces(device, weighted):
    rng = np.random.default_rng(0)
    dense = (rng.random((40, 40)) < 0.4) * (rng.random((40, 40)) if weighted else 1.0)
    graph = tg.Graph(dense, device=device)
    with resized("row piece", 50):
        loops, result = tg.degree_stats(graph).self_loops, tg.row_normalize(graph, "sym")
    assert loops == np.count_nonzero(dense.diagonal())
    expected = dense / np.sqrt(np.outer(dense.sum(1), dense.sum(0)))
    np.testing.assert_allclose(result.to_scipy().toarray(), expected, rtol=1e-14)
