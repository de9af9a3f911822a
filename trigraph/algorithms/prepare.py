"""What `Graph.prepare` builds: everything that pays only if a graph is used many times."""

from __future__ import annotations

from trigraph.adjacency import Adjacency
from trigraph.algorithms.ranking.peeling import core_of
from trigraph.algorithms.ranking.transitions import Transitions, transitions_of
from trigraph.engine import Engine
from trigraph.kernels import arrays


def prepare(graph: Adjacency) -> None:
    """Build what `G @ x` and PageRank need. Other calls build their plans on first use."""
    csr = graph.csr
    csr.mark_prepared()
    backend = Engine().backend_for(csr)
    backend.multiply(csr, arrays.zeros(csr.num_cols, "float32", csr.indptr))
    if not csr.nnz or csr.value_range()[0] < 0:  # PageRank has nothing to do, or refuses.
        return
    steps = transitions_of(graph, "weight", backend, precise=False)
    _prepare_walks(steps, uniform=True)
    if (core := core_of(steps)) is not None and len(core.rows):
        _prepare_walks(core.transitions(steps), uniform=False)


def _prepare_walks(steps: Transitions, uniform: bool) -> None:
    steps.sweep(arrays.zeros(steps.nodes, "float32", steps.out_weight))
    share = 1 / steps.nodes
    personalized = arrays.full((steps.nodes, 1), share, "float64", steps.out_weight)
    for jump in [share] * uniform + [personalized]:
        steps.backend.prepare_vectors(steps.walk(0.5, jump, jump))
