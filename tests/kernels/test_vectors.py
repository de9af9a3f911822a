"""Each backend's vector operations against the formulas, on a cycle with gaps."""

import numpy as np
import pytest
import torch

from tests.internals import backend_of
from trigraph.kernels import arrays
from trigraph.kernels import vectors as v

ALPHA = 0.85


def cycle(weights):
    """The sweep of a graph in which node i has an edge of this weight to node i + 1."""

    def sweep(x, out=None):
        own = arrays.beside(weights if x.ndim == 1 else weights[:, None], x)
        swept = arrays.library(x).roll(arrays.cast(x, "float64") * own, 1, 0)
        return swept if out is None else arrays.cast(swept, out.dtype)

    return sweep


@pytest.mark.parametrize(("n", "k"), [(2, 1), (256, 1), (257, 1), (40_001, 1), (70, 4), (5, 64)])
@pytest.mark.parametrize("kind", ["degrees", "weights", "leaks"])
def test_two_windows_match_the_formulas(target, n, k, kind):
    rng, precise = np.random.default_rng(n), kind == "weights"

    def random(*shape):
        return (rng.random(shape) - 0.2) / n

    out_weight = rng.integers(kind == "leaks", 4, n).astype(np.int32) * (0.7 if precise else 1)
    leak = rng.random(n) if kind == "leaks" else None
    sparse = rng.random((2, n, k)) * (np.arange(n) % 3 == 0)[:, None]
    jump, sink = (1 / n, 1 / n) if (kind, k) == ("degrees", 1) else sparse / sparse.sum(1)[:, None]
    shift = cycle(out_weight * (1.0 if leak is None else 1 - leak))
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
            check(torch.as_tensor(vectors.result).cpu(), result)
            check(sums[:, v.NORM], sizes.sum(1))
            linked, negative = sizes[0][out_weight > 0].sum(0), -result.clip(max=0).sum(0)
            sunk, drift = (residuals[0] * dangling).sum(0), residuals[0].sum(0)
            expected = sizes[0].sum(0), sunk, linked, negative, drift
            check(sums[0, : v.DOTS], expected)
            dots = np.tril(np.einsum("ank,bnk->kab", residuals, residuals)).transpose(1, 2, 0)
            check(sums[:, v.DOTS : v.DOTS + len(sums)], dots)
        drained = (sizes[0] * (sizes[1] < v.VANISHED * sizes[0])).sum(0)
        check(sums[1, v.DRAINED], drained)
        assert kind != "weights" or n < 70 or drained.min() > 0
