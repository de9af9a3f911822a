"""Any accepted input to an `Adjacency`."""

from __future__ import annotations

import os
import sys
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from trigraph.adjacency import Adjacency
from trigraph.checks import check_flag
from trigraph.convert import matrices
from trigraph.convert.assemble import check_duplicates
from trigraph.convert.direction import redirect, undirect_matrix
from trigraph.convert.networkx import from_networkx
from trigraph.engine import Engine
from trigraph.errors import brief
from trigraph.kernels.arrays import is_tensor


def convert(
    data: Any,
    engine: Engine,
    *,
    weight: Hashable | None,
    directed: bool | None = None,
    duplicates: str | None = None,
    borrow: bool = False,
) -> Adjacency:
    """With `borrow`, the result may share the caller's memory and must not outlive the call."""
    check_flag("directed", directed, optional=True)
    check_duplicates(duplicates)
    weight = None if weight is False else weight
    if callable(weight) or weight is True or not isinstance(weight, Hashable):
        raise TypeError(
            f"weight must be the name of an edge attribute or None, not {brief(weight)}"
        )

    if isinstance(data, Adjacency):
        graph = replace(
            data, csr=data.matrix(weight), weighted=data.weighted and weight is not None
        )
        return redirect(graph.to(engine.place(0, graph.device)), directed, duplicates)
    # An instance of a library's class exists only once that library is loaded.
    if "networkx" in sys.modules and isinstance(data, sys.modules["networkx"].Graph):
        graph = from_networkx(data, weight, duplicates, engine, as_directed=bool(directed))
        return redirect(graph, directed, duplicates)

    options = matrices.Options(weight is not None, duplicates, engine, borrow)
    if is_tensor(data):
        graph = matrices.from_torch(data, options)
    elif isinstance(data, np.ndarray):
        graph = matrices.from_numpy(data, options)
    elif "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data):
        graph = matrices.from_scipy(data, options)
    else:
        raise TypeError(
            "expected a trigraph.Graph, a NetworkX graph, a SciPy sparse matrix, a square NumPy "
            f"array or a torch tensor, not {_refused(data)}"
        )
    graph.matrix(weight)  # A matrix has no named attributes, so this refuses any other name.
    return graph if directed is None or directed else undirect_matrix(graph, duplicates)


def _refused(data: Any) -> str:
    """The type of an input that is no graph, and what to do with it."""
    package, name = type(data).__module__.partition(".")[0], type(data).__name__
    if isinstance(data, str | os.PathLike):
        advice = "for a file, use trigraph.read(path)"
    elif package == "igraph":
        advice = "pass its to_networkx() or get_adjacency_sparse()"
    else:
        advice = "for columns of edges, use trigraph.Graph.from_edges(src, dst)"
    return f"{name if package == 'builtins' else f'{package}.{name}'}; {advice}"
