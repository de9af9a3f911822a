import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import trigraph as tg
from tests.internals import resized
from tests.kernels.attention_reference import random_mask
from trigraph.kernels import block_layout, causal_layout, sliding_window_layout

BLOCKS = st.sampled_from([16, 32, 64, 128])


def assert_describes(layout, mask):
    """Read the layout as its docstring says to, and require that it wastes no slot and no mask."""
    size, (ids, n_slots, _, mask_ids, masks) = layout.block, layout.to("cpu")
    padded = np.pad(mask.numpy(), [(0, -length % size) for length in mask.shape])
    assert ids.shape == (len(padded) // size, max(n_slots.tolist(), default=0))
    found, column = np.zeros_like(padded), np.arange(size)
    for row, count in enumerate(n_slots.tolist()):
        listed = ids[row, :count].tolist()
        assert listed == sorted(set(listed))
        assert (ids[row, count:] == -1).all()
        for key, mask_id in zip(listed, mask_ids[row].tolist(), strict=False):
            square = found[row * size :, key * size :][:size, :size]
            square[:] = mask_id < 0 or masks[mask_id].numpy()[:, column // 32] >> column % 32 & 1
            assert square.any()
            assert square.all() == (mask_id == -1)
    np.testing.assert_array_equal(found, padded)


@given(
    shape=st.tuples(st.integers(0, 200), st.integers(0, 200)),
    density=st.sampled_from([0, 0.001, 0.5, 0.9995, 1]),
    block=BLOCKS,
)
def test_from_a_mask_dense_or_sparse(device, shape, density, block):
    mask = random_mask(*shape, density)
    with resized("layout bits", 4000):
        for pattern in mask.to(device), mask.numpy(), mask.to(device).to_sparse():
            assert_describes(block_layout(pattern, block), mask)


def test_from_a_graph(device):
    graph = nx.gnp_random_graph(150, 0.01, seed=0, directed=True)
    nx.set_edge_attributes(graph, 0.0, "weight")
    layout = block_layout(tg.Graph(graph, device=device), 32)
    assert layout.masks.device.type == device
    assert_describes(layout, torch.from_numpy(nx.to_numpy_array(graph, weight=None) > 0))


def test_repeated_entries_count_once_and_false_ones_never():
    entries, values = [[0, 0, 1], [3, 3, 2]], [True, True, False]
    mask = torch.zeros(2, 4, dtype=torch.bool)
    mask[0, 3] = True
    pattern = torch.sparse_coo_tensor(entries, values, (2, 4), check_invariants=True)
    assert_describes(block_layout(pattern), mask)


@given(length=st.integers(0, 300), window=st.integers(1, 400), causal=st.booleans(), block=BLOCKS)
def test_bands(device, length, window, causal, block):
    behind = torch.arange(length)[:, None] - torch.arange(length)
    layout = sliding_window_layout(length, window, block, causal=causal, device=device)
    assert layout.kv_block_ids.device.type == device
    assert_describes(layout, (behind.abs() < window) & ((behind >= 0) | (not causal)))
    assert_describes(causal_layout(length, block, device=device), behind >= 0)


def test_a_long_band_shares_its_masks():
    layout = sliding_window_layout(2**18, 1024)
    assert (layout.kv_block_ids.shape, len(layout.masks)) == ((4096, 17), 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: causal_layout(10, 48), ValueError, "block must be 16, 32, 64 or 128"),
        (lambda: causal_layout(-1), ValueError, "length must be at least 0"),
        (lambda: sliding_window_layout(10, 0), ValueError, "window must be at least 1"),
        (lambda: sliding_window_layout(10, 2, causal="no"), TypeError, "causal must be True"),
        (lambda: block_layout(torch.zeros(3, 3)), TypeError, "dense pattern must be bool"),
        (lambda: block_layout(torch.ones(3).bool()), ValueError, "2-dimensional"),
        (lambda: block_layout(nx.path_graph(3)), TypeError, r"not networkx\.Graph; pass tri"),
    ],
)
def test_refuses_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
