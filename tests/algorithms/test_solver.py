"""The safeguard: extrapolation must not cost much where it cannot help."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, gmres

import trigraph as tg
from tests.algorithms.oracles import assert_certified, power_passes, solved

# The most passes that the solver makes between two looks at its error bound.
WINDOW = 9


def shaped(shape, n):
    i = np.arange(n)
    twice = i.repeat(2)
    rng = np.random.default_rng(n)
    src, dst = {
        "cycle": (i, (i + 1) % n),
        "chain": (i[:-1], i[1:]),
        "chain into a loop": (i, np.minimum(i + 1, n - 1)),
        "chain into a cycle": (i, np.where(i == n - 1, n // 2, i + 1)),
        "path both ways": (np.r_[i[:-1], i[1:]], np.r_[i[1:], i[:-1]]),
        "tree": (i, (i / 1.6).astype(int)),
        "acyclic": (twice, (twice * rng.random(2 * n)).astype(int)),
    }[shape]
    return sp.csr_array((np.ones(len(src)), (src, dst)), shape=(n, n))


SHAPES = [
    "cycle",
    "chain",
    "chain into a loop",
    "chain into a cycle",
    "path both ways",
    "tree",
    "acyclic",
]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [2, 3, 4, 5, 9, 10, 30, pytest.param(300, marks=pytest.mark.slow)])
def test_at_most_half_again_the_passes_of_power_iteration(shape, n):
    matrix = shaped(shape, n)
    settings = [(0.85, 1e-3), (0.85, 1e-6), (0.85, 1e-12), (0.99, 1e-6)]
    for alpha, tol in settings + [(0.999, 1e-3)] * (n == 9) + [(0.999, 1e-6)] * (n == 300):
        for jump in None, np.eye(n)[0], np.eye(n)[-1]:
            ranks = tg.pagerank(matrix, alpha, jump, tol=tol, backend="numba")
            assert_certified(ranks, solved(matrix.toarray(), alpha, jump), tol)
            assert ranks.passes <= 1.5 * power_passes(matrix, alpha, tol, jump)


def drawn(seed):
    """A sparse graph: any, acyclic but for loops, or nearly a chain. Then alpha, jump and tol."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 80))
    src, dst = rng.integers(n, size=(2, int(rng.integers(1, 3 * n))))
    kind = rng.integers(4)
    if kind == 1:
        src, dst = np.minimum(src, dst), np.maximum(src, dst)
    if kind == 2:
        dst = np.minimum(src + rng.integers(1, 4, len(src)), n - 1)
    weights = 10.0 ** rng.uniform(-3, 3, len(src)) if rng.random() < 0.5 else np.ones(len(src))
    matrix = sp.csr_array((weights, (src, dst)), shape=(n, n))
    jump = np.eye(n)[rng.integers(n)] if rng.random() < 0.5 else None
    alpha, tol = rng.choice([0.1, 0.5, 0.85, 0.95, 0.99]), rng.choice([1e-2, 1e-3, 1e-6, 1e-9])
    return matrix + matrix.T if kind == 3 else matrix, float(alpha), jump, float(tol)


@pytest.fixture(params=["as built", "prepared"])
def ready(request, device):
    """Makes a `Graph` of a matrix. Triton's general path runs ahead, by `surplus` passes."""
    prepared = request.param == "prepared"

    def build(matrix):
        graph = tg.Graph(matrix, directed=bool((matrix != matrix.T).nnz), device=device)
        return graph.prepare() if prepared else graph

    build.surplus = 2 * (prepared and device == "cuda")
    return build


@pytest.mark.parametrize(
    "seeds",
    # In graph 8922, only a window's final pass shows that mass is draining.
    [[*range(100), 8922], pytest.param(range(100, 1000), marks=pytest.mark.slow)],
    ids=["some", "many"],
)
def test_at_most_half_again_on_random_graphs(ready, seeds):
    for seed in seeds:
        matrix, alpha, jump, tol = drawn(seed)
        ranks = tg.pagerank(ready(matrix), alpha, jump, tol=tol)
        assert_certified(ranks, solved(matrix.toarray(), alpha, jump), tol)
        assert ranks.passes <= 1.5 * power_passes(matrix, alpha, tol, jump) + ready.surplus, seed


@pytest.mark.parametrize("seed", [18, 444])
def test_a_combination_worse_than_guessed_is_taken_back(ready, seed):
    """On these graphs a least-squares mix is worse than the plain iterate, and costs passes."""
    matrix, alpha, jump, tol = drawn(seed)
    ranks = tg.pagerank(ready(matrix), alpha, jump, tol=tol)
    assert_certified(ranks, solved(matrix.toarray(), alpha, jump), tol)
    assert ranks.passes <= power_passes(matrix, alpha, tol, jump) + 4 + ready.surplus


@pytest.mark.filterwarnings("error")
def test_residuals_that_differ_by_rounding_alone(ready):
    """On a star they are all multiples of one vector, and long sums round their dot products."""
    n = 100_000
    star = tg.Graph.from_edges(np.zeros(n - 1, int), np.arange(1, n), directed=False)
    centre = (0.85 + 0.15 / np.longdouble(n)) / 1.85
    exact, graph = np.r_[centre, np.full(n - 1, (1 - centre) / (n - 1))], ready(star.to_scipy())
    for backend in None, "torch":
        assert_certified(tg.pagerank(graph, backend=backend), exact, 1e-6)


@pytest.mark.filterwarnings("error")
def test_a_finished_walk_does_not_overflow_beside_a_slow_one():
    n = 30_000
    chain = np.arange(n, n + 50)
    edges = np.r_[np.zeros(n - 1, int), chain[:-1]], np.r_[1:n, chain[1:]]
    graph = tg.Graph.from_edges(*edges, device="cpu")
    star, _ = tg.personalized_pagerank(graph, [0, n], tol=1e-8)
    assert abs(star[0] - 1 / 1.85) <= star.error_bound <= 1e-8


@pytest.mark.parametrize("n", [2, 3, 4, 5, 6])
def test_the_combination_is_the_least_squares_one(n):
    """On a cycle of n nodes, the best mix of n steps is exact. Power iteration needs 20,000."""
    matrix, jump = shaped("cycle", n), np.eye(n)[0]
    ranks = tg.pagerank(matrix, 0.999, jump)
    assert_certified(ranks, solved(matrix.toarray(), 0.999, jump), 1e-6)
    assert ranks.passes <= 2 * WINDOW + 1


@pytest.mark.parametrize("n", [3, 4, 7])
def test_mass_that_goes_round_a_short_cycle_is_not_taken_to_drain(n):
    """A walk starts on its seed, so each pass leaves a node dry."""
    matrix = shaped("cycle", n)
    for seed, ranks in enumerate(tg.personalized_pagerank(matrix, range(n), alpha=0.999)):
        assert_certified(ranks, solved(matrix.toarray(), 0.999, np.eye(n)[seed]), 1e-6)
        assert ranks.passes <= 2 * WINDOW + 1


def test_each_walk_of_a_batch_has_its_own_combination():
    graph, seeds = tg.datasets.grid(20, keep=0.7), [0, 57, 210, 399]
    alone = [tg.pagerank(graph, 0.99, {seed: 1}, nstart={seed: 1}).passes for seed in seeds]
    together = tg.personalized_pagerank(graph, seeds, alpha=0.99)
    assert max(ranks.passes for ranks in together) <= 1.2 * max(alone) + WINDOW


@pytest.mark.parametrize("alpha", [0.85, 0.999])
def test_extrapolation_pays_on_a_slowly_mixing_graph(alpha):
    graph = tg.datasets.grid(40, keep=0.7)
    assert tg.pagerank(graph, alpha).passes < 0.4 * power_passes(graph.to_scipy(), alpha, 1e-6)


def test_windows_are_full_while_the_goal_is_far():
    """It keeps up with GMRES restarted every eight steps. Windows half as long would not."""
    matrix, alpha, products = tg.datasets.grid(40, keep=0.7).to_scipy(), 0.99, []
    n, out = matrix.shape[0], matrix.sum(1)

    def apply(x):
        products.append(1)
        return x - alpha * (matrix.T @ (x / np.maximum(out, 1)) + x[out == 0].sum() / n)

    uniform, system = np.full(n, 1 / n), LinearOperator((n, n), apply, dtype=float)
    gmres(system, (1 - alpha) * uniform, uniform, rtol=1e-10, restart=8)
    assert tg.pagerank(tg.Graph(matrix, directed=False), alpha, tol=1e-10).passes <= len(products)


def test_rounding_that_circles_for_ever_ends_the_call():
    with pytest.raises(tg.ConvergenceError, match="float64") as caught:
        tg.pagerank(shaped("cycle", 27), 0.999, max_iter=60_000, tol=1e-12, nstart={0: 1})
    assert caught.value.result.passes < 60_000
    assert_certified(caught.value.result, np.full(27, 1 / np.longdouble(27)), 1e-10)


def test_underflow_is_harmless_whatever_numpy_is_told():
    matrix = shaped("chain", 3)
    with np.errstate(all="raise"):
        ranks = tg.pagerank(matrix, 1e-300, tol=1e-12)
    assert_certified(ranks, np.full(3, 1 / np.longdouble(3)), 1e-12)


def test_unreachable_nodes_are_never_negative():
    for seed in range(20):
        graph = nx.gnp_random_graph(60, 0.03, seed)
        exact = solved(nx.to_numpy_array(graph), jump=np.eye(60)[0])
        assert_certified(tg.pagerank(graph, personalization={0: 1}), exact, 1e-6)


@pytest.mark.parametrize("seed", [89, 762, 771, 1965, 2061, 2373, 2415])
def test_clipping_keeps_the_bound_true(seed):
    """On these graphs extrapolation overshoots to scores below 0, wherever the call is cut off."""
    matrix, alpha, jump, tol = drawn(seed)
    graph = tg.Graph(matrix, directed=bool((matrix != matrix.T).nnz))
    exact = solved(matrix.toarray(), alpha, jump)
    finished = tg.pagerank(graph, alpha, jump, tol=tol)
    assert_certified(finished, exact, tol)
    for max_iter in range(1, min(finished.passes, 3 * WINDOW)):
        try:
            ranks = tg.pagerank(graph, alpha, jump, max_iter, tol)
        except tg.ConvergenceError as error:
            ranks = error.result
        assert_certified(ranks, exact, np.inf)
