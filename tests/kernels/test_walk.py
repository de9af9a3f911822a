"""The fused vector kernels against their plain torch twins."""

import pytest
import torch

from trigraph.kernels import walk_vectors
from trigraph.kernels.backends import Backend
from trigraph.kernels.walk_vectors import DOTS, DRAINED, HIGH, LOW, MIXED, SIZE, TOTAL


def run(backend, device, n, k, dtype, constant, counted):
    generator = torch.Generator().manual_seed(n)

    def random(*shape):
        return (torch.rand(shape, generator=generator, dtype=torch.float64) - 0.2).div(n).to(device)

    out_weight = random(n).clamp(min=0) * n
    if counted:
        out_weight = (out_weight * 9).int()
    sparse = [random(n, k) * (random(n, 1) > 0) for _ in range(2)]
    jump, sink = (0.5 / n, 0.0) if constant else sparse
    vectors = (
        Backend(backend)
        .primitives("walk")
        .Vectors(random(n, k), dtype, out_weight, 0.85, jump, sink)
    )
    outputs = []
    for count in 0, walk_vectors.WINDOW:
        mixed = vectors.mix(random(2, count, k).cpu().numpy() * n)()
        outputs += [mixed[[TOTAL, SIZE, MIXED]], mixed[HIGH] + mixed[LOW], vectors.x.cpu().clone()]
        vectors.exact_sweep.copy_(random(n, k).squeeze(1))
        outputs += [vectors.step()(), vectors.result.cpu().clone()]
        for slot in range(1, 2 if count else walk_vectors.WINDOW):
            vectors.fast_sweep.copy_(random(n, k).squeeze(1))[:: slot + 1] = 0
            outputs.append(vectors.advance(slot)()[: DOTS + slot + 1])
            assert not constant or slot > 1 or outputs[-1][DRAINED].min() > 0
    return [torch.as_tensor(output) for output in (*outputs, vectors.history.cpu())]


@pytest.mark.parametrize(("n", "k"), [(1, 1), (255, 1), (257, 1), (140_001, 1), (70, 4), (5, 256)])
@pytest.mark.parametrize(
    ("dtype", "constant", "counted"),
    [(torch.float32, True, True), (torch.float32, True, False), (torch.float64, False, False)],
)
def test_matches_torch(target, n, k, dtype, constant, counted):
    if (target.backend, target.device) == ("torch", "cpu"):
        pytest.skip("this is the reference")
    case = n, k, dtype, constant, counted
    results = run(target.backend, target.device, *case)
    rtol = 1e-5 if dtype == torch.float32 else 1e-9
    for result, expected in zip(results, run("torch", "cpu", *case), strict=True):
        torch.testing.assert_close(result, expected, rtol=rtol, atol=rtol * 1e-3 / n)
