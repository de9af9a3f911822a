"""The validated inside of a graph, which converters build and algorithms read."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from trigraph.engine import Engine
from trigraph.errors import brief
from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.backend import Backend
from trigraph.kernels.csr import Csr, Memo
from trigraph.kernels.devices import settle
from trigraph.labels import Labels
from trigraph.pickling import portable

MAX_NODES = 2**31 - 2


@portable
@dataclass(frozen=True, eq=False)
class Adjacency:
    """Row i of `csr` holds the edges out of node i, sorted by target and without repeats.

    An undirected edge stands in both rows, and a self-loop once. The values are finite, float32 or
    float64, and None if all are 1. `multiplicity` counts the parallel edges behind each entry of
    a multigraph, as float64, and is None if there are none. `summed` says that some weights are
    known to be sums over parallel edges.
    """

    labels: Labels
    csr: Csr
    directed: bool
    weighted: bool
    multiplicity: Array | None = None
    weight_name: Hashable = "weight"
    summed: bool = False  # Older pickles lack it, and then read this default.

    @cached_property
    def _forms(self) -> Memo:
        """No field, because the pickles of release 0.1.0 lack it."""
        return Memo()

    @property
    def num_nodes(self) -> int:
        return self.csr.num_rows

    @property
    def device(self) -> str:
        return self.csr.device

    @property
    def num_edges(self) -> int:
        counts = self.multiplicity
        entries = self.csr.nnz if counts is None else int(counts.sum())
        if self.directed:
            return entries
        loops = self.csr.loops()
        return (entries + (len(loops) if counts is None else int(counts[loops].sum()))) // 2

    def matrix(self, weight: Hashable | None) -> Csr:
        """The matrix that an algorithm's `weight=` argument stands for."""
        if weight is None or weight is False:
            return self.csr if self.multiplicity is self.csr.values else self._counts
        if weight not in ("weight", self.weight_name):
            raise ValueError(
                f"this graph has no weights named {brief(weight)}; pass "
                f"weight={self.weight_name!r} to use its weights, or weight=None to ignore them"
            )
        return self.csr

    @property
    def _counts(self) -> Csr:
        make = partial(self.csr.with_values, self.multiplicity)
        return self._forms.build(Adjacency._counts, self.csr.indptr, make)

    @property
    def pattern(self) -> Csr:
        """The matrix without values."""
        if self.multiplicity is None:
            return self.matrix(None)
        make = partial(self.csr.with_values, None)
        return self._forms.build(Adjacency.pattern, self.csr.indptr, make)

    def simple(self, backend: Backend, counted: bool = False) -> Csr:
        """The pattern without direction or loops, over the graph's own arrays if it has neither.

        With `counted`, which is for a directed graph, its values say how many directions each edge
        has.
        """

        def make() -> Csr:
            if self.directed:
                return backend.undirected(self.pattern, "count" if counted else None)
            return backend.without_loops(self.pattern)

        return self._forms.build((Adjacency.simple, counted), self.csr.indptr, make)

    @property
    def known_symmetric(self) -> bool:
        """Whether the pattern is its own transpose, as far as can be told without looking."""
        if not self.directed:
            return True
        simple = self._forms.get((Adjacency.simple, False))
        return simple is not None and simple.indices is self.csr.indices

    def incoming(self, matrix: Csr, backend: Backend) -> Csr:
        """The transpose of one of this graph's matrices: row i holds the edges into node i."""
        return backend.transposed(matrix) if self.directed else matrix

    def reversed(self) -> Adjacency:
        if not self.directed:
            return self
        backend, counts = Engine().backend_for(self.csr), self.multiplicity
        if counts is not None:
            counts = backend.transposed(self._counts).values
        csr = backend.transposed(self.csr)
        if self.csr.tracked is not None:
            from trigraph.kernels.autograd import tracked_by_column

            csr = csr.with_values(tracked_by_column(self.csr))
        return replace(self, csr=csr, multiplicity=counts)

    def to(self, device: str) -> Adjacency:
        """This graph in the usual kind of array for `device`."""
        csr = self.csr.to(device)
        return self if csr is self.csr else self._over(csr)

    def kept_on(self, device: str) -> Adjacency:
        """The same, but this graph keeps the copy for the next call."""
        # A kept copy would lose the weights' autograd history.
        if device == self.device or self.csr.tracked is not None:
            return self.to(device)
        like = arrays.to_device(self.csr.indptr[:0], device)
        return self._forms.build(device, like, partial(self.to, device))

    def adopted(self, backend: Backend) -> Adjacency:
        """This graph in the kind of array that `backend` takes, over the same memory."""
        csr = backend.adopt(self.csr)
        if csr is self.csr:
            return self
        return self._forms.build(Adjacency.adopted, csr.indptr, partial(self._over, csr))

    def _over(self, csr: Csr) -> Adjacency:
        counts = self.multiplicity
        if counts is not None:
            counts = csr.values if counts is self.csr.values else arrays.beside(counts, csr.indptr)
        return replace(self, labels=self.labels.moved(csr.device), csr=csr, multiplicity=counts)

    def settled(self) -> Adjacency:
        """This graph as a `Graph` holds it, once any CUDA stream may read its arrays."""
        settle(device := self.device)
        return self.to(device)

    def name_entry(self, entry: int) -> str:
        return name_edge(self.labels, *self.csr.locate(entry), self.directed)

    def require_nonnegative(self, matrix: Csr, purpose: str) -> None:
        if (values := matrix.values) is not None and matrix.value_range()[0] < 0:
            entry = arrays.first_true(values < 0)
            raise ValueError(
                f"the edge {self.name_entry(entry)} has the weight {float(values[entry])}, but "
                f"{purpose} takes no negative weights; pass weight=None to ignore the weights"
            )


def name_edge(labels: Labels, source: int, target: int, directed: bool) -> str:
    return f"{brief(labels[source])} {'->' if directed else '--'} {brief(labels[target])}"


def check_node_count(count: int) -> None:
    if count > MAX_NODES:
        raise ValueError(f"the graph has {count:,} nodes, and the limit is {MAX_NODES:,}")
