"""What a function will do with a graph's rows, read from the plans that it runs."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

from trigraph.adjacency import Adjacency
from trigraph.algorithms.community.label_propagation import SWEEPS, votes_of
from trigraph.algorithms.community.modularity_steps import MODULARITY_OPS, ON_THE_CPU
from trigraph.algorithms.paths.betweenness import betweenness_engine, plan_for
from trigraph.algorithms.paths.lengths import with_lightest_edges
from trigraph.algorithms.ranking.operators import inflow
from trigraph.algorithms.ranking.peeling import peeled
from trigraph.algorithms.rows.degrees import DIRECTIONS, column_counts, oriented, sides_of
from trigraph.algorithms.rows.normalize import NORMS
from trigraph.algorithms.rows.sampling import sampling_steps
from trigraph.algorithms.rows.walks import walk_steps
from trigraph.algorithms.structure.components import strong_backend
from trigraph.algorithms.structure.steps import STRUCTURE_OPS
from trigraph.checks import check_choice
from trigraph.engine import Engine, graph_call
from trigraph.graph import engine_for, host_engine, unwrap
from trigraph.kernels import arrays
from trigraph.kernels.backend import Backend
from trigraph.kernels.checks import whole_number
from trigraph.kernels.devices import DeviceLike
from trigraph.kernels.product import Product
from trigraph.kernels.triage import Step, whole_arrays
from trigraph.results.explanation import Explanation

Weight = Hashable | None


def _step(title: str, product: Product) -> Step:
    return Step(product.lengths(), product.methods(), title)


def _pagerank(
    graph: Adjacency, weight: Weight, backend: Backend, block: bool = False, /
) -> list[Step]:
    (whole, core), each = peeled(graph, weight, backend, False, block), "Each pass"
    what = "sum over the edges into each node" + ", for a chunk of walks at once" * block
    if core is None:
        return [_step(f"{each}: {what}", whole.sweep)]
    between = "The passes between: the same among the nodes that have both in-edges and out-edges"
    first = _step(f"The first and the last pass: {what}", whole.sweep)
    return [first, _step(between, core.transitions(whole).sweep)]


def _at_once(graph: Adjacency, weight: Weight, backend: Backend) -> list[Step]:
    """The step of a solver that needs no plan, if there is one and it takes this graph."""
    matrix = graph.matrix(weight)
    solver = backend.whole_solver(matrix)
    if solver is None or solver(0.0, (0.0, 0.0, 0.0), 2.0, 1) is None:
        return []
    title = "Each pass, unless `tol` is too tight for this way: sum over the edges into each node"
    return [Step(column_counts(matrix), solver.methods(), title)]


def _personalized_pagerank(graph: Adjacency, weight: Weight, backend: Backend) -> list[Step]:
    return _pagerank(graph, weight, backend, True)


def _spectral(graph: Adjacency, weight: Weight, backend: Backend) -> list[Step]:
    inward = inflow(graph, graph.matrix(weight), backend)
    return [_step("Each step: sum over the edges into each node", inward.product)]


def _hits(graph: Adjacency, weight: Weight, backend: Backend) -> list[Step]:
    inward = inflow(graph, graph.matrix(weight), backend)
    outward = inward.like(inward.csr, 1.0, inward=False).product
    return [
        *_spectral(graph, weight, backend),
        _step("Each step: sum over the edges out of each node", outward),
    ]


def _sums(graph: Adjacency, weight: Weight, backend: Backend, side: str) -> Step:
    """The step behind `degrees.side_sums`."""
    matrix, title = graph.matrix(weight), f"Add up the {side}-edges of each node"
    if matrix.values is not None:
        plan = backend.segments(oriented(graph, matrix, side, backend))
        finish = "each tile leaves a partial sum, and torch adds them"
        return plan.describe("a sum in float64", finish)._replace(title=title)
    lengths, how = matrix.lengths(), ("differences of indptr", "no edge needs to be read")
    if side == "in":
        lengths, how = (
            column_counts(matrix),
            ("a histogram of the columns", "it is a global scatter"),
        )
    return Step(lengths, [whole_arrays(lengths, *how)], title)


def _degree(
    graph: Adjacency, weight: Weight, backend: Backend, *, direction: str = "total"
) -> list[Step]:
    check_choice("direction", direction, DIRECTIONS)
    return [_sums(graph, weight, backend, side) for side in sides_of(graph, direction)]


def _row_normalize(
    graph: Adjacency, weight: Weight, backend: Backend, *, norm: str = "l1"
) -> list[Step]:
    check_choice("norm", norm, NORMS)
    matrix = graph.matrix(weight)
    if norm == "sym":
        how = whole_arrays(matrix.indptr, "a division by two gathered roots", "no row is reduced")
        return [*_degree(graph, weight, backend), Step(matrix.lengths(), [how], "Scale each edge")]
    measure = "a running max and normalizer" if norm == "softmax" else f"the row's {norm} norm"
    finish = "torch combines the tiles' totals, then each tile is scaled"
    step = backend.segments(matrix).describe(f"{measure}, then a division", finish)
    return [step._replace(title="Scale the out-edges of each node")]


def _topk_neighbors(
    graph: Adjacency, weight: Weight, backend: Backend, *, k: int = 8, direction: str = "out"
) -> list[Step]:
    check_choice("direction", direction, ("out", "in"))
    title = f"Find the {whole_number('k', k):,} best {direction}-edges of each node"
    plan = backend.segments(oriented(graph, graph.matrix(weight), direction, backend))
    return [plan.describe_topk(k)._replace(title=title)]


def _attention(
    graph: Adjacency, weight: Weight, backend: Backend, *, dim: int = 64, dtype: Any = None
) -> list[Step]:
    from trigraph.algorithms.attention.steps import attention_steps

    return attention_steps(graph, backend.name, backend.threshold, dim, dtype)


def _betweenness(graph: Adjacency, weight: Weight, backend: Backend) -> list[Step]:
    return plan_for(graph, weight, backend).steps()


def _label_propagation(graph: Adjacency, weight: Weight, backend: Backend) -> list[Step]:
    return [votes_of(graph, weight, backend).describe()]


# For each function: its default `weight`, and what builds its steps from its own options.
OPS: dict[str, tuple[str | None, Callable[..., list[Step]]]] = {
    "pagerank": ("weight", _pagerank),
    "personalized_pagerank": ("weight", _personalized_pagerank),
    "hits": ("weight", _hits),
    "katz_centrality": (None, _spectral),
    "eigenvector_centrality": (None, _spectral),
    "attention": (None, _attention),
    "degree": (None, _degree),
    "degree_stats": (None, _degree),
    "row_normalize": ("weight", _row_normalize),
    "topk_neighbors": ("weight", _topk_neighbors),
    **STRUCTURE_OPS,
    **MODULARITY_OPS,
    "betweenness_centrality": (None, _betweenness),
    "label_propagation": ("weight", _label_propagation),
    "sample_neighbors": (None, sampling_steps),
    "random_walks": (None, walk_steps),
}


@graph_call
def explain(
    G: Any,
    op: str = "pagerank",
    *,
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
    **options: Any,
) -> Explanation:
    """Show how the function named `op` divides its work on `G`, and why.

    Args:
        G: a `Graph`, or anything that `Graph()` takes.
        op: the name of a function, such as "pagerank" or "topk_neighbors".
        device, backend, hub_threshold: as for that function.
        options: its arguments that shape the plan: `weight`, `direction`, `norm`, `k` (8),
            `connection`, `directed`, and for attention `dim` (64) and `dtype` (float32).
            Sampling has `fanouts` ([10]) and `replace`, and walks have `p` and `q`.

    Returns:
        A plan that prints as text. `backend` says what would run. For the first step, `hub_rows`
        and `hub_edges` count the rows with over `hub_threshold` edges, and `tile_rows` the others.

    Raises:
        ValueError: `op` is no function that can be explained. The message lists those that can.
        TypeError: an option does not shape that function's plan.

    Cost: that of building the function's plans. A `Graph` keeps them for the call that follows.

    >>> import networkx as nx
    >>> plan = explain(nx.star_graph(5), "row_normalize", hub_threshold=4)
    >>> plan.tile_rows, plan.hub_rows, plan.hub_edges
    (5, 1, 5)
    """
    check_choice("op", op, tuple(OPS))
    default_weight, steps_of = OPS[op]
    known = ["weight", *(steps_of.__kwdefaults__ or {})]
    if strays := [name for name in options if name not in known]:
        raise TypeError(f"the plan of {op} is shaped by {', '.join(known)}, not by {strays[0]}")
    weight = options.pop("weight", default_weight)

    engine = engine_for(G, device, backend, hub_threshold)
    if op == "betweenness_centrality":
        engine = betweenness_engine(G, weight, device, backend)
    elif op in ON_THE_CPU:
        engine = host_engine(G, device, backend, [], ON_THE_CPU[op])

    def describe(engine: Engine) -> Explanation:
        has_paths = op in ("shortest_paths", "betweenness_centrality")
        data = with_lightest_edges(G, engine, weight) if has_paths else G
        graph = unwrap(data, engine, weight)
        if op == "attention":  # It runs on tensors alone, and pays for compiling sooner.
            from trigraph.algorithms.attention.plan import backend_for

            engine = engine._replace(backend=backend_for(graph.csr, backend).name)
        columns = {"betweenness_centrality": graph.num_nodes, "label_propagation": SWEEPS}
        chosen = engine.backend_for(graph.csr, columns.get(op, 1))
        if options.get("connection") == "strong" and graph.directed:
            graph, chosen = graph.kept_on(arrays.CPU), strong_backend(engine)
        graph = graph.adopted(chosen)
        steps = (
            _at_once(graph, weight, chosen) if op == "pagerank" and hub_threshold is None else []
        )
        steps = steps or steps_of(graph, weight, chosen, **options)
        return Explanation(
            op, graph, chosen, [s._replace(lengths=arrays.to_numpy(s.lengths)) for s in steps]
        )

    return engine.run(describe)
