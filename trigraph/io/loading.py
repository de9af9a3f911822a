"""Loading what `Graph.save` wrote."""

from __future__ import annotations

import os
from pathlib import Path

from trigraph.engine import Engine, graph_call
from trigraph.graph import Graph, build
from trigraph.io import store
from trigraph.io.sources import opened
from trigraph.kernels.devices import DeviceLike


@graph_call
def load(path: str | os.PathLike[str], *, device: DeviceLike = None) -> Graph:
    """Load a graph that `Graph.save` wrote. The whole file is checked, and no code in it runs.

    On the CPU the graph is mapped from the file. Saving over that file or deleting it is safe, but
    no other program may change it in place while the graph is in use.

    Args:
        path: the file, which may be compressed.
        device: where the graph lives. See `Graph` for the default.

    Returns:
        The graph, with its labels, weights, direction and parallel edges, but not prepared.

    Raises:
        ValueError: the file is no saved graph, or is truncated, altered or of a newer version.
        OSError: the file cannot be opened.

    Cost: time in proportion to the file's size. Nothing is parsed or sorted but the labels.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
    ...     Graph.from_edges(["a"], ["b"]).save(f"{folder}/g.tg")
    ...     load(f"{folder}/g.tg").nodes
    ['a', 'b']
    """
    engine = Engine.of(device)
    try:
        with opened(Path(path).expanduser()) as source:
            if not store.MAGIC.startswith(source.head(len(store.MAGIC))):
                raise ValueError("this is no saved graph; trigraph.read takes other formats")
            graph = store.restore(source)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
    return build(engine, lambda engine: graph.to(engine.place(graph.csr.nnz)))
