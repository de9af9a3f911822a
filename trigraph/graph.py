"""The immutable graph that users hold."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakSet

from trigraph.adjacency import Adjacency
from trigraph.checks import check_choice, check_flag
from trigraph.convert import bipartite, matrices, parts, tables
from trigraph.convert.assemble import check_duplicates
from trigraph.convert.edge_index import from_edge_index, to_edge_index
from trigraph.convert.edges import from_edges
from trigraph.convert.igraph import to_igraph
from trigraph.convert.inputs import convert
from trigraph.convert.networkx import to_networkx
from trigraph.convert.nodes import node_mask, node_row
from trigraph.convert.vectors import operand
from trigraph.engine import Engine, graph_call, rereadable
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.calls import public_call
from trigraph.kernels.checks import finite_number
from trigraph.kernels.devices import DeviceLike, UnavailableError, resolve_device
from trigraph.kernels.ready import ReadyProduct
from trigraph.kernels.tracing import Handle, WhileTracing

if TYPE_CHECKING:
    import torch
    from torch import Tensor

R = TypeVar("R")


class Graph:
    """An immutable graph in CSR form on one device. It keeps what it prepares, never results.

    Args:
        data: a NetworkX or igraph graph, a SciPy sparse array or matrix, a square NumPy array, a
            torch tensor, or a `Graph`. `A[i, j]` is the edge i -> j. The data is copied.
        nodes: a label for each row of a matrix, in order. The default is 0 to n - 1.
        weight: the edge attribute with the weights (1 where it is absent), or None to ignore them.
        directed: None keeps the input's direction. A matrix is directed unless this is False,
            which requires it to be symmetric.
        duplicates: "sum", "max" or "min", to combine repeated edges and the two directions of an
            undirected edge.
        device: where the graph lives. By default a tensor or a `Graph` stays where it is, and
            other input goes to the GPU if there is one and the graph is large enough to gain.

    >>> G = Graph.from_edges(["a", "a", "b"], ["b", "c", "c"])
    >>> G.num_nodes, G.num_edges, list(G.nodes)
    (3, 3, ['a', 'b', 'c'])
    """

    __slots__ = ("__weakref__", "_adjacency", "_handle", "_pattern", "_pinned", "_ready")
    __array_ufunc__ = None  # `x @ G` is then an error, not a product with a 0-d object array.

    _adjacency: Adjacency
    _pinned: bool  # Its device was asked for, so no call on it falls back to the CPU.
    _pattern: tuple[Tensor, Tensor] | None  # See `pattern_tensors`.
    _handle: Tensor | None
    _ready: ReadyProduct | None

    @graph_call
    def __init__(
        self,
        data: Any,
        *,
        nodes: Any = None,
        weight: Hashable | None = "weight",
        directed: bool | None = None,
        duplicates: str | None = None,
        device: DeviceLike = None,
    ) -> None:
        engine = engine_for(data, device)
        source = data._adjacency if isinstance(data, Graph) else data
        how: dict[str, Any] = {"weight": weight, "directed": directed, "duplicates": duplicates}
        how["nodes"] = rereadable(nodes)
        self._hold(engine.run(lambda engine: convert(source, engine, **how)), engine.pinned)

    def _hold(self, adjacency: Adjacency, pinned: bool) -> None:
        self._adjacency, self._pinned, self._pattern = adjacency.settled(), pinned, None
        self._ready = self._handle = None
        if "torch" in sys.modules:
            pattern_tensors(self)
        else:
            BUILT_BEFORE_TORCH.add(self)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """Release 0.1.0 pickled the slots."""
        self._hold(state[1]["_adjacency"], state[1]["_pinned"])

    def __reduce__(self) -> tuple[Any, ...]:
        return wrap, (self._adjacency, self._pinned)

    @classmethod
    @graph_call
    def from_edges(
        cls,
        src: Any,
        dst: Any,
        weights: Any = None,
        *,
        directed: bool = True,
        nodes: Any = None,
        duplicates: str | None = None,
        device: DeviceLike = None,
    ) -> Graph:
        """Build a graph from the edges `src[i] -> dst[i]`.

        Repeated weighted edges add up. Repeated unweighted edges are one edge, unless they are
        counted with `duplicates="sum"`.

        Args:
            src, dst: the ids at the two ends, as lists, NumPy arrays, pandas or Arrow columns, or
                tensors, which stay on their device.
            weights: a number for each edge, or None.
            directed: whether an edge goes one way only.
            nodes: ids to add, although no edge may have them.
            duplicates: "sum", "max" or "min", to combine repeated edges.
            device: where the graph lives. See `Graph` for the default.

        Returns:
            A `Graph`, whose nodes are the ids in ascending order.

        Raises:
            ValueError: the columns differ in length, an id is missing, a weight is not finite, or
                an undirected edge is listed both ways with different weights.

        Cost: a sort of the edges.

        >>> Graph.from_edges(["a", "b"], ["b", "c"], [2.0, 3.0]).to_scipy().data.tolist()
        [2.0, 3.0]
        """
        check_flag("directed", directed)
        check_duplicates(duplicates)
        engine = Engine.of(device, given=(src, dst, weights, nodes))
        columns = rereadable(src), rereadable(dst), rereadable(weights), rereadable(nodes)
        return build(engine, partial(from_edges, *columns, bool(directed), duplicates))

    @classmethod
    @graph_call
    def from_table(
        cls,
        table: Any,
        source: str | int | None = None,
        target: str | int | None = None,
        weight: str | int | bool | None = None,
        *,
        directed: bool | None = None,
        bipartite: bool = False,
        nodes: Any = None,
        duplicates: str | None = None,
        device: DeviceLike = None,
    ) -> Graph:
        """Build a graph from a table with one edge in each row.

        The columns and the direction are chosen as `trigraph.read` chooses them, and whatever had
        to be assumed is said in one warning.

        Args:
            table: a pandas, Polars or Arrow table, or a dict of columns.
            source, target, weight: columns, by name or by position. `weight=False` takes none.
            directed: None is directed, unless the table says otherwise or is bipartite.
            bipartite: whether the sources are `("left", id)` and the targets `("right", id)`.
            nodes: labels to add, although no edge may have them.
            duplicates: "sum", "max" or "min", to combine repeated edges.
            device: where the graph lives. See `Graph` for the default.

        Returns:
            A `Graph`, whose nodes are the ids in ascending order.

        Raises:
            ValueError: there is no such column, an id is missing, or a weight is no finite number.

        Cost: a sort of the edges.

        >>> payments = {"payer": ["a", "a", "b"], "payee": ["b", "b", "c"], "amount": [5, 2, 1]}
        >>> Graph.from_table(payments, "payer", "payee", "amount").to_scipy().data.tolist()
        [7.0, 1.0]
        """
        from trigraph.convert.edge_table import Options
        from trigraph.convert.frames import from_table  # It imports Arrow, which takes a while.

        engine = Engine.of(device)
        options = Options(directed, weight, source, target, duplicates, engine, bipartite=bipartite)
        return wrap(from_table(table, nodes, options), engine.pinned)

    @classmethod
    @graph_call
    def from_edge_index(
        cls,
        edge_index: Any,
        weights: Any = None,
        *,
        num_nodes: int | None = None,
        directed: bool = True,
        device: DeviceLike = None,
    ) -> Graph:
        """Build a graph from PyG's form of the edges. Repeats are treated as in `from_edges`.

        Args:
            edge_index: integers of shape (2, m), the sources above the targets. A tensor stays on
                its device.
            weights: a number for each edge, or None.
            num_nodes: by default, one more than the largest id.
            directed: whether an edge goes one way only.
            device: where the graph lives. See `Graph` for the default.

        Returns:
            A `Graph` of the nodes 0 to `num_nodes` - 1. None is renumbered.

        Raises:
            ValueError: the shape is wrong, an id is out of range, or a weight is not finite.

        Cost: a sort of the edges.

        >>> Graph.from_edge_index([[0], [2]], num_nodes=4).nodes
        [0, 1, 2, 3]
        """
        check_flag("directed", directed)
        engine = Engine.of(device, given=(edge_index, weights))
        given = edge_index, rereadable(weights), num_nodes, bool(directed)
        return build(engine, partial(from_edge_index, *given))

    @classmethod
    @graph_call
    def from_bipartite(
        cls,
        R: Any,
        *,
        rows: Any = None,
        columns: Any = None,
        directed: bool = False,
        device: DeviceLike = None,
    ) -> Graph:
        """Build a graph from a matrix of any shape, such as users by items.

        Args:
            R: a sparse or dense matrix, or a DataFrame. `R[i, j]` joins `("left", rows[i])` to
                `("right", columns[j])`.
            rows, columns: the ids. By default they are the positions, or a DataFrame's labels.
            directed: whether the edges go from left to right only.
            device: where the graph lives. See `Graph` for the default.

        Returns:
            A `Graph` that has `left` and `right`.

        Raises:
            ValueError: the ids repeat or do not fit the shape, or a weight is not finite.

        Cost: a sort of the edges.

        >>> import numpy as np
        >>> G = Graph.from_bipartite(np.array([[5, 0, 3]]), rows=["ann"])
        >>> G.neighbors(("left", "ann"))
        [('right', 0), ('right', 2)]
        """
        check_flag("directed", directed)
        given = R, rereadable(rows), rereadable(columns), bool(directed)
        return build(Engine.of(device, given=[R]), partial(bipartite.from_biadjacency, *given))

    @property
    def num_nodes(self) -> int:
        return self._adjacency.num_nodes

    @property
    @public_call
    def num_edges(self) -> int:
        """An undirected edge counts once, and each parallel edge of a multigraph counts."""
        return self._adjacency.num_edges

    @property
    def nodes(self) -> Sequence[Any]:
        """The labels in row order, read-only. `nodes.index(label)` finds a row without a search."""
        return self._adjacency.labels

    @property
    def left(self) -> Sequence[Any]:
        """The labels `("left", id)` of a graph that was built as bipartite, in row order."""
        return bipartite.sides(self._adjacency).side("left")

    @property
    def right(self) -> Sequence[Any]:
        """The labels `("right", id)` of a graph that was built as bipartite, in row order."""
        return bipartite.sides(self._adjacency).side("right")

    @property
    def directed(self) -> bool:
        return self._adjacency.directed

    @property
    def weighted(self) -> bool:
        """Whether weights were given. A matrix of ones has none."""
        return self._adjacency.weighted

    @property
    def device(self) -> torch.device:
        import torch

        return torch.device(self._adjacency.device)

    @property
    @graph_call
    def T(self) -> Graph:
        """The graph with every edge reversed."""
        if not self.directed:
            return self
        return build(engine_for(self), lambda engine: _placed(self, engine).reversed())

    @graph_call
    def to(self, device: torch.device | str | int) -> Graph:
        """Move the graph to a device, on which its calls then stay.

        Args:
            device: such as "cpu" or "cuda".

        Returns:
            A `Graph`, which is this one if it is there already.

        Raises:
            ValueError: there is no such device.

        Cost: one copy of the edges.

        >>> Graph.from_edges(["a", "b"], ["b", "c"], [2.0, 3.0]).to("cpu").num_edges
        2
        """
        engine_for(self)
        if (target := resolve_device(device)) != self._adjacency.device:
            return wrap(self._adjacency.to(target), pinned=True)
        self._pinned = True
        return self

    @graph_call
    def subgraph(self, nodes: Any) -> Graph:
        """Keep some nodes, and all the edges among them.

        Args:
            nodes: a label, any iterable of labels, or a Boolean array or tensor in row order.

        Returns:
            A `Graph` with the same labels, in the same order.

        Raises:
            ValueError: a label is not a node, or a mask has the wrong length.

        Cost: one pass over the nodes and the edges.

        >>> Graph.from_edges(["a", "b", "c"], ["b", "c", "a"]).subgraph({"c", "a"}).nodes
        ['a', 'c']
        """
        engine, nodes = engine_for(self, given=[nodes]), rereadable(nodes)

        def cut(graph: Adjacency, backend: Backend) -> Adjacency:
            keep = node_mask(nodes, "nodes", graph.labels, graph.csr.indptr)
            return parts.subgraph(graph, keep, backend)

        return wrap(run_on(self, engine, "weight", cut), engine.pinned)

    @graph_call
    def neighbors(self, node: Any, direction: str = "out") -> list[Any]:
        """The nodes at the other end of one node's edges.

        Args:
            node: a label.
            direction: "out", "in" or "both".

        Returns:
            A list of labels, in row order.

        Raises:
            ValueError: the label is not a node.

        Cost: the node's edges. On a directed graph, the first call that needs in-edges transposes
        it.

        >>> Graph.from_edges(["a", "b"], ["b", "c"], [2.0, 3.0]).neighbors("b", "both")
        ['a', 'c']
        """
        check_choice("direction", direction, ("out", "in", "both"))
        engine, labels = engine_for(self), self._adjacency.labels
        find = partial(parts.neighbors, node_row(node, labels), direction)
        return labels.take(run_on(self, engine, "weight", find))

    @graph_call
    def with_self_loops(self, weight: float = 1.0) -> Graph:
        """Add a loop to each node that has none. A loop that exists keeps its weight.

        Args:
            weight: that of the new loops.

        Returns:
            A `Graph`.

        Raises:
            ValueError: the weight is not finite.

        Cost: one copy of the edges.

        >>> Graph.from_edges(["a", "b"], ["b", "c"], [2.0, 3.0]).with_self_loops().num_edges
        5
        """
        add = partial(parts.with_self_loops, weight=finite_number("weight", weight))
        return build(engine_for(self), lambda engine: add(_placed(self, engine)))

    @graph_call
    def without_self_loops(self) -> Graph:
        """Drop the edges from a node to itself.

        Returns:
            A `Graph` of the same nodes.

        Cost: one copy of the edges.

        >>> Graph.from_edges([0, 0], [0, 1]).without_self_loops().num_edges
        1
        """
        return build(engine_for(self), lambda e: parts.without_self_loops(_placed(self, e)))

    @public_call
    def prepare(self) -> Graph:
        """Build the costlier, faster plan, for a graph that will be used many times.

        Later results may round differently from earlier ones, and have the same error bounds.

        Returns:
            This graph.

        Cost: a few sorts of the edges, and memory in proportion to them.

        >>> G = Graph.from_edges(["a", "b"], ["b", "c"], [2.0, 3.0])
        >>> G.prepare() is G
        True
        """
        from trigraph.algorithms.prepare import prepare

        prepare(self._adjacency)
        return self

    @graph_call
    def __matmul__(self, x: Any) -> Any:
        """The adjacency matrix times a vector or an (n, k) block.

        A tensor gives a tensor on its own device, and anything else a NumPy array. The result has
        the floating-point type of `x`, or float64 for integers. It carries gradients.

        A mapping, a pandas Series or a DataFrame is aligned by label, with 0 for the nodes left
        out. A Series or a DataFrame of n rows whose index only numbers them is taken in row order.
        """
        if self._ready is not None and self._ready.takes(x):
            return self._ready.product(x)
        engine = engine_for(self, given=[x])
        if arrays.is_tensor(x):
            factor = _factor(x, self.num_nodes)
        else:
            factor = _fitting(operand(x, self._adjacency.labels), self.num_nodes)
        result = engine.run(lambda engine: _multiply(_placed(self, engine), factor, engine))
        self._ready = ReadyProduct.like(x, self._adjacency.csr, engine.backend_for)
        return result

    @WhileTracing
    def __torch_function__(cls: Any, func: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        """`G @ x` as `torch.compile` meets it, with the operands swapped."""
        import torch

        from trigraph.kernels import operators

        if func is not torch.Tensor.__rmatmul__ or not isinstance(args[0], torch.Tensor):
            return NotImplemented
        x, graph = args
        operators.before_tracing(make_pattern_tensors)
        factor = _factor(x, graph._pattern[0].shape[0] - 1)
        return operators.product(factor, graph._adjacency.csr.tracked, graph._handle, False)

    @public_call
    def to_scipy(self) -> Any:
        """The adjacency matrix, for SciPy.

        Returns:
            A new `scipy.sparse.csr_array`, with rows and columns in the order of `nodes`.

        Cost: one copy of the edges.

        >>> Graph.from_edges(["a", "b"], ["b", "c"], [2.0, 3.0]).to_scipy().shape
        (3, 3)
        """
        return matrices.to_scipy(self._adjacency)

    @public_call
    def to_torch(self) -> Tensor:
        """The adjacency matrix, for torch.

        Returns:
            A new sparse CSR tensor on the graph's device, with the weights' gradients if any.

        Cost: one copy of the edges.

        >>> Graph.from_edges(["a", "b"], ["b", "c"], [2.0, 3.0]).to_torch().values().tolist()
        [2.0, 3.0]
        """
        return matrices.to_torch(self._adjacency)

    @public_call
    def to_networkx(self) -> Any:
        """The same graph, for NetworkX.

        Returns:
            A new NetworkX graph. Parallel edges come back with equal shares of their weight.

        Cost: Python objects for every node and edge.

        >>> Graph.from_edges(["a", "b"], ["b", "c"], [2.0, 3.0]).to_networkx()["a"]["b"]
        {'weight': 2.0}
        """
        return to_networkx(self._adjacency)

    @public_call
    def to_igraph(self) -> Any:
        """The same graph, for igraph, which must be installed.

        Returns:
            A new igraph graph. Labels other than 0 to n - 1 are the vertex attribute "name".

        Cost: one copy of the edges.

        >>> Graph.from_edges(["a"], ["b"]).to_igraph().vs["name"]  # doctest: +SKIP
        ['a', 'b']
        """
        return to_igraph(self._adjacency)

    @public_call
    def to_pandas(self) -> Any:
        """The edges, for pandas, which must be installed.

        Returns:
            A DataFrame of `num_edges` rows: "source", "target" and, if weighted, "weight".

        Cost: one copy of the edges.

        >>> Graph.from_edges(["a", "b"], ["b", "c"], [2.0, 3.0]).to_pandas().values.tolist()
        [['a', 'b', 2.0], ['b', 'c', 3.0]]
        """
        return tables.to_pandas(self._adjacency)

    @public_call
    def to_edge_index(self) -> tuple[Tensor, Tensor | None]:
        """The edges, for PyG: by source and then by target, with both ways of an undirected one.

        Returns:
            New tensors on the graph's device: (2, m) row positions, and their weights or None.

        Cost: one copy of the edges.

        >>> Graph.from_edges(["a", "b"], ["b", "c"], [2.0, 3.0]).to_edge_index()[0].tolist()
        [[0, 1], [1, 2]]
        """
        return to_edge_index(self._adjacency)

    @public_call
    def to_biadjacency(self) -> Any:
        """The rectangular matrix of a bipartite graph.

        Returns:
            A new `scipy.sparse.csr_array` of the edges from `left` to `right`.

        Raises:
            ValueError: the graph was not built as bipartite.

        Cost: one copy of the edges.

        >>> import numpy as np
        >>> Graph.from_bipartite(np.array([[5, 0, 3]])).to_biadjacency().shape
        (1, 3)
        """
        return bipartite.to_biadjacency(self._adjacency)

    @public_call
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph to one file, for `trigraph.load`. A failed save leaves the old file.

        Args:
            path: where to write.

        Returns:
            None.

        Raises:
            OSError: the file cannot be written.
            TypeError: a label is of a type that cannot be saved.

        Cost: one copy of the edges.

        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Graph.from_edges(["a"], ["b"]).save(f"{folder}/graph.tg")
        """
        from trigraph.io.store import save

        save(self._adjacency, path)

    def __repr__(self) -> str:
        kind = "directed" if self.directed else "undirected"
        weights = "weighted" if self.weighted else "unweighted"
        size = f"{self.num_nodes:,} nodes, {self.num_edges:,} edges"
        return f"<Graph: {size}, {kind}, {weights}, on {self._adjacency.device}>"


def _factor(x: Tensor, n: int) -> Tensor:
    import torch

    if x.is_complex() or x.layout != torch.strided:
        raise TypeError(f"a Graph multiplies real, dense tensors, not {x.dtype} in {x.layout}")
    return _fitting(x if x.is_floating_point() else x.double(), n)


def _fitting(x: Array, n: int) -> Array:
    if x.ndim not in (1, 2) or x.shape[0] != n:
        raise ValueError(f"cannot multiply a graph of {n} nodes by the shape {tuple(x.shape)}")
    return x


def _multiply(graph: Adjacency, x: Array, engine: Engine) -> Array:
    backend = engine.backend_for(graph.csr, x.shape[1] if x.ndim == 2 else 1)
    csr = backend.adopt(graph.csr)
    if arrays.is_tensor(x):
        from trigraph.kernels.autograd import product_like

        return product_like(csr, x, backend, not graph.directed)
    result_type = x.dtype if arrays.is_float(x.dtype) else "float64"
    wide = arrays.cast(x, "float32" if x.itemsize < 8 and arrays.is_float(x.dtype) else "float64")
    product = backend.multiply(csr, arrays.beside(wide, csr.indptr))
    return arrays.cast(arrays.to_numpy(product), result_type)


def wrap(adjacency: Adjacency, pinned: bool = False) -> Graph:
    """A `Graph` over an adjacency that is valid and that nobody will change."""
    graph = Graph.__new__(Graph)
    graph._hold(adjacency, pinned)
    return graph


def build(engine: Engine, make: Callable[[Engine], Adjacency]) -> Graph:
    """The `Graph` that `make` gives. It remembers whether its device was asked for."""
    return wrap(engine.run(make), engine.pinned)


BUILT_BEFORE_TORCH = WeakSet[Graph]()


def pattern_tensors(graph: Graph) -> None:
    """Set the tensors that `torch.compile` traces: the offsets and indices, and the handle."""
    adjacency, csr = graph._adjacency, graph._adjacency.csr.as_tensors()
    graph._pattern = csr.indptr, csr.indices
    graph._handle = Handle.of(adjacency.csr, not adjacency.directed, Engine().backend_for)


def make_pattern_tensors() -> None:
    """This runs during a trace. Given a graph, it would tie the trace to that one."""
    for graph in list(BUILT_BEFORE_TORCH):
        pattern_tensors(graph)
    BUILT_BEFORE_TORCH.clear()


def engine_for(
    data: Any,
    device: DeviceLike = None,
    backend: str | None = None,
    hub_threshold: int | None = None,
    given: Sequence[Any] = (),
) -> Engine:
    """The engine for a call on the graph `data`, with any other arguments that may be tensors."""
    engine = Engine.of(device, backend, hub_threshold, (data, *given))
    return (
        engine.reaching(data._adjacency.device, data._pinned) if isinstance(data, Graph) else engine
    )


def _placed(graph: Graph, engine: Engine) -> Adjacency:
    home = graph._adjacency
    return home.kept_on(engine.place(0, home.device))


def unwrap(data: Any, engine: Engine, weight: Hashable | None, borrow: bool = True) -> Adjacency:
    """Any input as an adjacency on the engine's device.

    It may share the caller's arrays. Pass `borrow=False` if the result will keep them.
    """
    if isinstance(data, Graph):
        return _placed(data, engine)
    return convert(data, engine, weight=weight, borrow=borrow)


def run_on(
    data: Any,
    engine: Engine,
    weight: Hashable | None,
    body: Callable[[Adjacency, Backend], R],
    *,
    borrow: bool = True,
    columns: int = 1,
) -> R:
    """The boundary of every algorithm: `body` gets the graph and a backend that takes its arrays.

    `columns` is how many vectors it will sweep. It may run twice: see `Engine.run`.
    """

    def attempt(engine: Engine) -> R:
        graph = unwrap(data, engine, weight, borrow)
        backend = engine.backend_for(graph.csr, columns)
        return body(graph.adopted(backend), backend)

    return engine.run(attempt)


def host_engine(
    data: Any, device: DeviceLike, backend: str | None, given: Sequence[Any], why: str
) -> Engine:
    """The engine for a job that only numba does. A `Graph` on a GPU keeps a copy on the host."""
    engine = engine_for(data, device, backend, given=given)
    if backend not in (None, "numba"):
        raise UnavailableError(f"backend={backend!r} cannot run: {why}; leave backend= out")
    return engine._replace(device=arrays.CPU, backend="numba")
