"""A named graph: from `$TRIGRAPH_DATA`, else from the user's cache, else downloaded."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from trigraph.datasets import catalogue, download
from trigraph.datasets.catalogue import Dataset
from trigraph.engine import Engine, graph_call
from trigraph.errors import brief
from trigraph.graph import Graph, build
from trigraph.io import loading
from trigraph.io.atomic import locked
from trigraph.io.reading import read
from trigraph.io.request import require_memory
from trigraph.kernels.devices import DeviceLike

# No less is needed to parse an edge list and sort it.
_BYTES_AN_EDGE = 24


@graph_call
def load(name: str, *, device: DeviceLike = None) -> Graph:
    """Load a well-known graph by name, and check it against its published node and edge counts.

    The file is looked for in `$TRIGRAPH_DATA` and its `snap` folder, then in the user's cache, and
    is otherwise downloaded from SNAP into that cache. "les-miserables" needs no file.

    Args:
        name: one of `names()`, in any letter case.
        device: where the graph lives. By default a large one goes to the GPU if there is one.

    Returns:
        The `Graph`.

    Raises:
        ValueError: the name is unknown, a file in `$TRIGRAPH_DATA` is broken or has other counts,
            or the graph would not fit in memory.
        OSError: the download failed. The message says which file to put where.

    Cost: the first call may download, and parses the file. Later ones load the cached graph.

    >>> load("les-miserables").num_nodes
    77
    """
    if not isinstance(name, str):
        raise TypeError(f"a dataset's name is text, not {type(name).__name__}")
    engine = Engine.of(device)
    if catalogue.official_name(name) == catalogue.BUILT_IN:
        import networkx as nx

        return Graph(nx.les_miserables_graph(), device=device)
    dataset = catalogue.find(name)
    if dataset is None:
        guess = catalogue.suggest(name)
        hint = f"did you mean {guess!r}?" if guess else "trigraph.datasets.names() lists them"
        raise ValueError(f"there is no dataset {brief(name)}; {hint}")
    graph = _obtain(dataset)._adjacency
    return build(engine, lambda engine: graph.to(engine.place(graph.csr.nnz)))


def cache_folder() -> Path:
    import pooch

    return Path(pooch.os_cache("trigraph"))


def _obtain(dataset: Dataset) -> Graph:
    if root := os.environ.get("TRIGRAPH_DATA"):
        for folder in (Path(root).expanduser(), Path(root, "snap").expanduser()):
            for name in (dataset.file, dataset.file.removesuffix(".gz")):
                if (folder / name).is_file():
                    return _from_file(dataset, folder / name)
    kept = cache_folder() / dataset.file
    if kept.is_file():
        try:
            return _from_file(dataset, kept)
        except ValueError as error:
            return _download(dataset, kept, f"{error}. ")
    return _download(dataset, kept, "")


def _parsed_path(dataset: Dataset, file: Path) -> Path:
    """Where the parsed graph is cached. Another file, or a changed one, has another place."""
    status = file.stat()
    facts = (str(file.resolve()), status.st_size, status.st_mtime_ns, dataset.columns)
    stamp = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
    return cache_folder() / f"{dataset.name}.{stamp}.tg"


def _from_file(dataset: Dataset, file: Path) -> Graph:
    with suppress(OSError, ValueError, ImportError):
        return _checked(dataset, loading.load(_parsed_path(dataset, file), device="cpu"), file)
    _require_room(dataset)
    return _keep(dataset, file, _parse(dataset, file))


def _require_room(dataset: Dataset) -> None:
    require_memory(dataset.edges * _BYTES_AN_EDGE, f"reading {dataset.name}")


def _parse(dataset: Dataset, file: Path) -> Graph:
    weight = dataset.columns.index("weight") if "weight" in dataset.columns else False
    graph = read(file, directed=dataset.directed, weight=weight, device="cpu")
    return _checked(dataset, graph, file)


def _checked(dataset: Dataset, graph: Graph, file: Path) -> Graph:
    if (graph.num_nodes, graph.num_edges) != (dataset.nodes, dataset.edges):
        raise ValueError(
            f"{file} has {graph.num_nodes:,} nodes and {graph.num_edges:,} edges, but "
            f"{dataset.name} has {dataset.nodes:,} and {dataset.edges:,}"
        )
    return graph


def _keep(dataset: Dataset, file: Path, graph: Graph) -> Graph:
    """Cache a parsed graph, in place of earlier ones. Without a cache, loading is only slower."""
    with suppress(OSError, ImportError):
        path = _parsed_path(dataset, file)
        path.parent.mkdir(parents=True, exist_ok=True)
        graph.save(path)
        for old in set(path.parent.glob(f"{dataset.name}.*.tg")) - {path}:
            old.unlink()
    return graph


def _download(dataset: Dataset, kept: Path, history: str) -> Graph:
    """The file gets its name in the cache only once it has been parsed and counted."""
    _require_room(dataset)
    part = kept.with_name(f".{dataset.file}.partial") / dataset.file
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        with locked(part.parent):
            if kept.is_file() and not history:  # Another process may have fetched it meanwhile.
                return _from_file(dataset, kept)
            try:
                download.fetch(dataset.address, part)
                graph = _parse(dataset, part)
                part.replace(kept)
            except ValueError:
                part.unlink(missing_ok=True)
                raise
            finally:
                if not download.arrived(part):
                    download.discard(part)
    except (OSError, ValueError) as error:
        unreachable = type(error).__name__ in ("ConnectionError", "ProxyError", "ConnectTimeout")
        size = download.arrived(part)
        again = f"load it again to go on after the first {size:,} bytes, or " if size else ""
        raise OSError(
            f"{history}{dataset.name} could not be downloaded "
            f"({'no connection' if unreachable else error}); {again}fetch {dataset.address} and "
            f"put it at {kept}, or in the folder that $TRIGRAPH_DATA names"
        ) from error
    return _keep(dataset, kept, graph)
