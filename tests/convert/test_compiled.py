"""The kernels that build large graphs give what NumPy and Arrow give for small ones."""

from unittest import mock

import numpy as np
import pyarrow as pa
import pytest

import trigraph as tg
from tests.internals import resized
from tests.io.files import facts

RNG = np.random.default_rng(0)
TEXT = ["", "\0", "\0\0", "é" * 9, *("a" * n for n in range(1, 26)), *map(str, range(3000))]
TEXT += [f"{'x' * place}y{'x' * (19 - place)}" for place in range(20)]
IDS = {
    "three": np.arange(3),
    "dense": np.arange(5000),
    "gaps": np.append(RNG.integers(-(2**63), 2**63, 3000), [0, -1, 2**63 - 1, -(2**63)]),
    "multiples": np.arange(3000, dtype=np.int32) << 19,
    "text": np.array(TEXT, object),
}


def both_ways(*columns, **options):
    plain = tg.Graph.from_edges(*columns, **options)
    with resized("least ids for compiled kernels", 1):
        compiled = tg.Graph.from_edges(*columns, **options)
    assert facts(compiled) == facts(plain)
    assert compiled.to_scipy().dtype == plain.to_scipy().dtype


def column(ids):
    if ids.dtype != object:
        return ids
    whole = pa.array(["unused", *ids])[1:]
    return pa.chunked_array([whole[:7], whole[:0], whole[7:]])


@pytest.mark.parametrize("kind", IDS)
@pytest.mark.parametrize(
    ("directed", "duplicates"), [(True, None), (True, "min"), (False, "sum"), (False, "max")]
)
def test_the_same_graph(kind, directed, duplicates):
    rng = np.random.default_rng(1)
    src, dst = IDS[kind][(rng.random((2, 6000)) ** 3 * len(IDS[kind])).astype(int)]
    weights = rng.integers(-9, 9, len(src)).astype(np.float32)
    options = {"directed": directed, "duplicates": duplicates, "nodes": column(IDS[kind])}
    both_ways(column(src), column(dst), weights, **options)


def test_float32_stays_without_repeats():
    ids = np.random.default_rng(1).permutation(100)
    both_ways(ids, ids[::-1], ids.astype(np.float32))
    both_ways([0, 0], [0, 0], np.float32([1, 2]))


def test_strings_with_one_hash_stay_apart():
    def collide(offsets, data, hashes):
        hashes[:] = 1

    with mock.patch("trigraph.kernels.cpu.factorize._hash", collide):
        for other in "a", "ab", "abcdefgh" * 2 + "x", "abcdefgh" + "x" * 9:
            for first in "b", "abcdefgh" * 2 + "y", "abcdefgy" + "x" * 9:
                both_ways(pa.array([first]), pa.array([other]))


def test_a_large_table_on_several_threads():
    rng, count = np.random.default_rng(1), 300_000
    names = pa.array(rng.integers(10**9, size=900).astype(str))
    src, dst = (names.take(rng.integers(900, size=count)) for _ in range(2))
    weights = rng.random(count)
    plain = tg.Graph.from_edges(src, dst, weights, duplicates="max", device="cpu")
    with (
        resized("least ids for compiled kernels", 1),
        mock.patch("torch.get_num_threads", lambda: 3),
    ):
        compiled = tg.Graph.from_edges(src, dst, weights, duplicates="max", device="cpu")
    assert compiled.nodes == plain.nodes
    assert (compiled.to_scipy() != plain.to_scipy()).nnz == 0
