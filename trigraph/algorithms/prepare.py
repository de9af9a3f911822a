"""What `Graph.prepare` builds: everything that pays only if a graph is used many times."""

from __future__ import annotations

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.algorithms.ranking.peeling import peeled
from trigraph.engine import Engine
from trigraph.kernels import arrays


@np.errstate(all="ignore")  # Weights may be beyond float32, which only `G @ x` would then show.
def prepare(graph: Adjacency) -> None:
    """Build what `G @ x` and PageRank need. Other calls build their plans on first use."""
    csr = graph.csr
    csr.mark_prepared()
    backend = Engine().backend_for(csr)
    backend.multiply(csr, arrays.zeros(csr.num_cols, "float32", csr.indptr))
    if not csr.nnz or csr.value_range()[0] < 0:  # PageRank has nothing to do, or refuses.
        return
    steps, core = peeled(graph, "weight", backend, precise=False)
    for each in [steps] if core is None else [steps, core.transitions(steps)]:
        each.sweep(arrays.zeros(each.nodes, "float32", each.out_weight))  # This compiles it.
