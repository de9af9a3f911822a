"""The typed interface that each backend fills. A backend owns its plans, and keeps them on a `Csr`.

Its methods take and give NumPy arrays, or tensors if it `takes_tensors`, and trust them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import ClassVar

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import Csr, per_pattern
from trigraph.kernels.generic import groups, triangles, undirected, walks
from trigraph.kernels.generic.array_vectors import ArrayVectors
from trigraph.kernels.generic.brandes import Brandes
from trigraph.kernels.generic.draws import Choices
from trigraph.kernels.generic.sampling import Sampler
from trigraph.kernels.generic.segments import Segments
from trigraph.kernels.generic.votes import Votes
from trigraph.kernels.generic.walks import Bias
from trigraph.kernels.local import LocalRanks, LocalWalks
from trigraph.kernels.product import Product
from trigraph.kernels.row_terms import Ranking
from trigraph.kernels.triage import HUB_THRESHOLD, Method, whole_arrays
from trigraph.kernels.vectors import Vectors, Walk, WholeSolver


@dataclass(frozen=True)
class Backend(ABC):
    """One implementation of the primitives. Rows with more than `threshold` entries are hubs."""

    threshold: int = HUB_THRESHOLD

    name: ClassVar[str]
    takes_tensors: ClassVar[bool] = False
    vectors_type: ClassVar[type[Vectors]] = ArrayVectors

    def adopt(self, csr: Csr) -> Csr:
        """`csr` in the kind of array that this backend takes."""
        return csr.as_tensors() if self.takes_tensors else csr.to(arrays.CPU)

    def survey(self, csr: Csr) -> tuple[float, float] | None:
        """The range of the values, if a quick look finds the arrays valid and canonical.

        They are unchecked and contiguous, and any values are floats. None says nothing.
        """
        return None

    @abstractmethod
    def transpose(self, csr: Csr) -> Csr:
        """A new transpose. Its rows are sorted, and repeated entries keep their order."""

    def transposed(self, csr: Csr) -> Csr:
        """The transpose that `csr` keeps."""
        return csr.transposed(self.transpose)

    def induced(self, csr: Csr, keep: Array) -> Csr:
        """The rows and columns of a square matrix that a mask keeps, numbered anew in order."""
        xp, (kept,) = arrays.library(keep), arrays.nonzero(keep)
        numbers = arrays.full(len(keep), -1, "int32", keep)
        numbers[kept] = arrays.arange(0, len(kept), keep, "int32")
        entries = xp.concat(
            [
                arrays.nonzero(arrays.take(keep, rows) & arrays.take(keep, csr.indices[at]))[0]
                + at.start
                for at, rows in csr.pieces()
            ]
        )
        indptr = xp.searchsorted(entries, xp.concat([csr.indptr[kept], csr.indptr[-1:]]))
        values = None if csr.values is None else arrays.take(csr.values, entries)
        return Csr(
            indptr, arrays.take(numbers, arrays.take(csr.indices, entries)), values, len(kept)
        )

    @abstractmethod
    def product(self, csr: Csr, block: bool = False) -> Product:
        """`csr` times a vector, or with `block` times an (n, k) array."""

    def multiply(self, csr: Csr, x: Array) -> Array:
        """`csr @ x` for a contiguous float32 or float64 vector or block, in its type."""
        if x.ndim == 2 and x.shape[1] == 1:
            return self.product(csr)(x[:, 0])[:, None]
        return self.product(csr, x.ndim == 2)(x)

    @abstractmethod
    def row_sums(self, csr: Csr) -> tuple[Array, int]:
        """The sum of each row's values in float64, and the depth of those sums. It has values."""

    def sweep(
        self, csr: Csr, *, inward: bool, symmetric: bool, block: bool = False, precise: bool = True
    ) -> Product:
        """The product that an iteration repeats, for a square matrix and finite numbers.

        With `inward` it is by the transpose, and so sums over the edges into each node. A product
        that is not `precise` may be as deep as ROUGH_DEPTH, and gets float32 from `FusedVectors`.
        """
        if not inward or symmetric:
            return self.product(csr, block)
        transposed = self.transposed(csr)
        if csr.prepared:
            transposed.mark_prepared()
        return self.product(transposed, block)

    def segments(self, csr: Csr) -> Segments:
        """The plan for working on the rows of `csr`."""
        return _segments(csr, self)

    def plan_segments(self, indptr: Array) -> Segments:
        return Segments(indptr)

    def vectors(self, walk: Walk, start: Array | float) -> AbstractContextManager[Vectors]:
        """The vectors for one solve. `start` may be overwritten."""
        return nullcontext(self.vectors_type(walk, start))

    def whole_solver(self, csr: Csr) -> WholeSolver | None:
        """A faster way to one PageRank of a square matrix, which need not have been checked."""
        return None

    def merge_entries(self, keys: Array, weights: Array, how: str) -> tuple[Array, Array] | None:
        """The distinct int64 keys in order, and the "sum", "max" or "min" of each one's weights.

        No key is negative. If any repeats, the weights become float64. Like the next two, this
        gives None if the backend has no faster way than its array library.
        """
        return None

    def factorize(self, columns: Sequence[Array]) -> tuple[Array, Array] | None:
        """The distinct integers of these columns, and the int32 position of each id among them."""
        return None

    def factorize_text(self, chunks: Sequence[tuple[Array, Array]]) -> tuple[Array, ...] | None:
        """The same for strings, which come and go as int64 offsets and the bytes behind them."""
        return None

    def pack_text(self, objects: Array) -> tuple[Array, Array] | None:
        """An array of objects in that form. None also says that one is no string of UTF-8."""
        return None

    def push_locally(self, csr: Csr, walks: LocalWalks) -> Iterator[LocalRanks]:
        """Each walk's ranking by local pushes, in order. No value of `csr` is negative."""
        raise NotImplementedError(f"the backend {self.name!r} has no local pushes")

    def without_loops(self, csr: Csr) -> Csr:
        """A square pattern without its diagonal. It is `csr` itself if that is empty."""
        return undirected.without_loops(csr)

    def undirected(self, csr: Csr, combine: str | None) -> Csr:
        """The entries of a square matrix and of its transpose, off the diagonal, in sorted rows.

        The values are the "min" of the two, or their "count" as float32. With None, `csr` has no
        values, and is returned if nothing would change.
        """
        back = self.transposed(csr) if csr.has_transpose else self.transpose(csr)
        if combine is None and undirected.same_pattern(csr, back):
            return self.without_loops(csr)
        return self._join(csr, back, combine)

    def _join(self, forth: Csr, back: Csr, combine: str | None) -> Csr:
        return undirected.join(forth, back, combine)

    @abstractmethod
    def bfs(self, csr: Csr, incoming: Csr | None, sources: Array, max_depth: int) -> Array:
        """The int32 hops to each row from distinct int64 sources, or -1. Values are ignored.

        `incoming` is the transpose, if that is at hand. There may be no sources, or no entries.
        Like `shortest_paths` and `core_numbers`, this may raise `TooDeepError`.
        """

    @abstractmethod
    def shortest_paths(self, csr: Csr, sources: Array, cutoff: float) -> Array:
        """The least float64 sum of values to each row, or infinity. No value is negative."""

    @abstractmethod
    def components(self, csr: Csr, symmetric: bool) -> Array:
        """For each row, the least row of its weak component, as int32. Values are ignored."""

    def strong_components(self, csr: Csr) -> Array:
        """The same for strong components."""
        raise NotImplementedError(f"the backend {self.name!r} has no strong components")

    def number_groups(self, roots: Array) -> tuple[Array, Array]:
        """From such least rows: int32 group numbers by falling size, and the int64 sizes."""
        return groups.number_groups(roots)

    @abstractmethod
    def core_numbers(self, simple: Csr) -> Array:
        """The int32 core number of each row of a symmetric pattern without loops."""

    def triangles(self, simple: Csr) -> Array:
        """The int64 triangles at each row. Each counts as the value, 1 or 2, of the far edge."""
        return triangles.triangles(simple)

    def methods(self, job: str, csr: Csr) -> list[Method]:
        """For `explain`: how the method named `job`, from `bfs` to `triangles`, treats `csr`."""
        return [whole_arrays(csr.indptr, "a binary search for the edge that closes each wedge")]

    def find_communities(
        self, sides: Sequence[Csr], resolution: float, seed: int, refine: bool
    ) -> tuple[Array, float]:
        """For each row the least row of its community, as int32, and their modularity.

        `sides` is a symmetric matrix, or any square one and its transpose. No value is negative.
        With `refine` the method is Leiden's, and otherwise Louvain's.
        """
        raise NotImplementedError(f"the backend {self.name!r} does not optimize modularity")

    def modularity(self, sides: Sequence[Csr], groups: Array, resolution: float) -> float:
        """The modularity of int32 groups below the number of rows. NaN if the values cancel."""
        raise NotImplementedError(f"the backend {self.name!r} does not measure modularity")

    def brandes(self, csr: Csr, directed: bool) -> Brandes:
        """The plan for sums over the shortest paths of a square matrix."""
        return Brandes(csr)

    def votes(self, csr: Csr) -> Votes:
        """The plan for finding the heaviest label of each row."""
        return Votes(csr)

    def sampler(self, choices: Choices) -> Sampler:
        """A new plan for drawing batches of neighbours."""
        return Sampler(choices)

    def walk(
        self, choices: Choices, starts: Array, length: int, bias: Bias | None, key: int
    ) -> Array:
        """A walk from each of these valid int64 rows, padded with -1 after a dead end."""
        return walks.walk(choices, starts, length, bias, key)

    def walk_method(self, choices: Choices, biased: bool) -> Method:
        return walks.method(choices, biased)

    def row_reduce(self, a: Array, op: str, dtype: str) -> Array:
        """The "sum" or "max" of each row of a dense matrix that is not empty, as `dtype`."""
        return self._rows_of(a).reduce(a.reshape(-1), op, dtype)

    @abstractmethod
    def row_scan(self, a: Array, op: str, dtype: str) -> Array:
        """The running "sum" or "max" along each row of such a matrix."""

    def row_topk(self, a: Array, k: int, largest: bool) -> tuple[Array, Array]:
        """The values and positions of each row's k best, for k from 1 to the width."""
        return self._rows_of(a).topk(Ranking(a.reshape(-1), k, largest, 0))

    def _rows_of(self, a: Array) -> Segments:
        return self.plan_segments(arrays.arange(0, len(a) + 1, a) * a.shape[1])


@per_pattern
def _segments(csr: Csr, backend: Backend) -> Segments:
    return backend.plan_segments(csr.indptr)
