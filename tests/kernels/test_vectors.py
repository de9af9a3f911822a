"""Each backend's vector operations against the formulas, on a sweep that shifts by one node."""

import numpy as np
import pytest
import torch

from tests.internals import backend_of
from trigraph.kernels import arrays
from trigraph.kernels import vectors as v

ALPHA = 0.85


def shift(x, out=None):
    """Node i has an edge to node i + 1, unless i is odd."""
    swept = arrays.library(x).roll(arrays.cast(x, "float64"), 1, 0)
    swept[::2] = 0
    return swept if out is None else arrays.cast(swept, out.dtype)


@pytest.mark.parametrize(("n", "k"), [(1, 1), (256, 1), (257, 1), (140_001, 1), (70, 4), (5, 256)])
@pytest.mark.parametrize("kind", ["degrees", "weights", "leaks"])
def test_two_windows_match_the_formulas(target, n, k, kind):
    rng, precise = np.random.default_rng(n), kind == "weights"

    def random(*shape):
        return (rng.random(shape) - 0.2) / n

    out_weight = rng.integers(kind == "leaks", 4, n).astype(np.int32) * (0.7 if precise else 1)
    leak = rng.random(n) if kind == "leaks" else None
    jump, sink = (0.5 / n, 0.0) if kind == "degrees" else random(2, n, k) * (random(n, 1) > 0)
    divisor = np.where(out_weight, out_weight, 1)[:, None]
    dangling = (out_weight == 0 if leak is None else leak)[:, None]
    given = [x if isinstance(x, float) else target.array(x) for x in (jump, sink)]
    walk = v.Walk(shift, target.array(out_weight), ALPHA, *given, precise, target.array(leak))
    result, residuals, rtol = random(n, k) + 1 / n, np.empty((0, n, k)), 1e-9 if precise else 1e-5

    def check(found, expected):
        expected = np.asarray(expected)
        np.testing.assert_allclose(found, expected, rtol, rtol * np.abs(expected).max())

    def spread(x):
        return ALPHA * (shift(x / divisor) + (x * dangling).sum(0) * sink)

    with backend_of(target).vectors(walk, target.array(result.copy())) as vectors:
        for runs in (1, 3, 5), (2,):
            shares = rng.random((2, len(residuals), k)) / 8
            vectors.mix(shares)
            vectors.wait()
            x, mixed = np.einsum("wsk,snk->wnk", shares, residuals)
            x += result
            check(vectors.mixed[[v.TOTAL, v.SIZE, v.MIXED]], [x.sum(0), *np.abs([x, mixed]).sum(1)])
            check(vectors.mixed[v.HIGH] + vectors.mixed[v.LOW], (x * dangling).sum(0))

            vectors.count, x = 0, x / x.sum(0)
            assert [vectors.run(passes, -1.0) for passes in runs] == list(runs)
            result = spread(x) + (1 - ALPHA) * jump
            residuals = [result - x]
            while len(residuals) < sum(runs):
                residuals.append(spread(residuals[-1]))
            residuals, sums = np.array(residuals), vectors.sums[: sum(runs)]
            sizes = np.abs(residuals)
            check(torch.as_tensor(vectors.answer()).cpu(), result)
            check(sums[:, :2], np.stack([sizes.sum(1), (residuals * dangling).sum(1)], 1))
            linked, negative = sizes[0][out_weight > 0].sum(0), -result.clip(max=0).sum(0)
            expected = sizes[0].sum(0), linked, negative, residuals[0].sum(0)
            check(sums[0, [v.NORM, v.LINKED, v.NEGATIVE, v.DRIFT]], expected)
            dots = np.tril(np.einsum("ank,bnk->kab", residuals, residuals)).transpose(1, 2, 0)
            check(sums[:, v.DOTS : v.DOTS + len(sums)], dots)
        drained = (sizes[0] * (sizes[1] < v.VANISHED * sizes[0])).sum(0)
        check(sums[1, v.DRAINED], drained)
        assert kind != "degrees" or drained.min() > 0
