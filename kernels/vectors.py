"""The vectors of PageRank's iteration, and the operations that each backend provides on them.

Vectors are blocks of shape (n, k), k a power of two up to 256, with one walk in each column. A
*window* is one exact step t = T(x), in float64 arithmetic, and then plain steps. The exact step
leaves t in `result`, and its residual t - x in slot 0. A plain step works out the residual that
power iteration would have next from the one before, by one sweep, and leaves it in the next slot.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from trigraph.kernels import arrays
from trigraph.kernels.arrays import Array
from trigraph.kernels.product import Product
from trigraph.kernels.triage import Method

# How many residuals a window holds at most.
WINDOW = 9

# The sums of x: its total, its L1 norm, its dangling mass in two parts, and a residual's L1 norm.
TOTAL, SIZE, HIGH, LOW, MIXED = range(5)

# The sums of a residual: its L1 norm, its dangling mass, three more, and from DOTS on its products
# with residuals 0 up to itself. For an exact step the three are the L1 norm on the nodes that do
# not dangle, the negative mass of `result`, and the residual's total, which is rounding alone. A
# plain step has only one: the L1 mass of the residual before it, on the nodes where it has dropped
# to under a share VANISHED of that.
NORM, DANGLING, LINKED, NEGATIVE, DRIFT, DOTS = range(6)
DRAINED = LINKED
VANISHED = 1e-6

# Extrapolating would hold back mass that power iteration is about to drain for good, down a chain
# for example. So it is not used while this share of the residual vanishes in a pass.
DRAINING_SHARE = 0.001

# Added to the diagonal of the residuals' products, for the rounding that large weights magnify.
RIDGE = 1e-13

# The dangling mass is summed as HIGH + LOW. The HIGH parts are multiples of 1 / GRID, so they add
# without rounding, in any order, while the vector's L1 norm is below EXACT_BELOW. Each LOW part is
# below 1 / GRID, too small for its rounding to matter. TOTAL is split in the same way wherever a
# long run of terms is added in order, so that results sum to 1 closely.
GRID = 2.0**50
EXACT_BELOW = 4.0

# Where processes share the rows: from this one's sums to everyone's, with the same bits for all.
Pool = Callable[[Array], Array]


class Walk(NamedTuple):
    """One random walk for each column.

    Attributes:
        sweep: sums over the edges into each node.
        out_weight: of each node, int32 or float64. A node with none dangles.
        jump: where a walk restarts. It is a block, or for one walk a float that stands for 1 / n.
        sink: where it goes from a dangling node, likewise.
        precise: whether what is swept must be float64. Otherwise a backend may store float32.
        leak: the share of each node's weight that acts as if the node dangled, where some of the
            edges are missing from `sweep`. None of the nodes then has an out-weight of 0.
    """

    sweep: Product
    out_weight: Array
    alpha: float
    jump: Array | float
    sink: Array | float
    precise: bool
    leak: Array | None = None
    pool: Pool | None = None

    @property
    def columns(self) -> int:
        return 1 if isinstance(self.jump, float) else self.jump.shape[1]

    def block(self, vector: Array | float) -> Array:
        if not isinstance(vector, float):
            return vector
        return arrays.full((len(self.out_weight), self.columns), vector, "float64", self.out_weight)


class Run(NamedTuple):
    """The last of some exact steps: its result over its `total`, and its ||t - x||."""

    ranks: Array
    passes: int
    change: float
    total: float


class WholeSolver(Protocol):
    """One walk's iteration, with no help from the host. `depth` covers all of a step's sums."""

    depth: int

    def __call__(
        self, alpha: float, given: tuple[Array | float, ...], goal: float, passes: float
    ) -> Run | None:
        """From the jump, sink and start vectors, step until the change is within `goal`.

        It makes at least one pass and at most `passes`, and may stop sooner. It returns None for
        a matrix that is not valid and canonical, or that would be slow.
        """

    def methods(self) -> list[Method]: ...


def by_walk(sums: np.ndarray) -> Any:
    """An array whose last axis is the walks. One walk's are plain floats, which compute faster."""
    return sums if sums.shape[-1] > 1 else sums[..., 0].tolist()


def is_near(norm: float, before: float, alpha: float, goal: float) -> bool:
    """Whether the residual after two of these L1 norms is likely to be within `goal`."""
    return norm * (norm / before if norm < alpha * before else alpha) <= goal


class Vectors(ABC):
    """`result` starts as the first iterate. The host reads `mixed` and `sums`, a column a walk.

    Attributes:
        count: how many residuals the window holds.
        mixed: the sums of x.
        sums: those of each residual. Products with later residuals are 0.
    """

    # The most memory that this takes for each value of `result`, with room to clip that.
    BYTES_A_VALUE: ClassVar[int] = 8 * (WINDOW + 6)

    # Whether the dangling mass is summed as HIGH + LOW. If not, it is one sum of up to n terms.
    SPLITS_SUMS: ClassVar[bool] = True

    def __init__(self, walk: Walk, start: Array | float) -> None:
        self.walk, self.result, self.count = walk, walk.block(start), 0
        columns = self.result.shape[1]
        self.mixed = np.zeros((MIXED + 1, columns))
        self.sums = np.zeros((WINDOW, DOTS + WINDOW, columns))

    @abstractmethod
    def mix(self, shares: np.ndarray) -> None:
        """Set x to `result` plus the residuals weighted by `shares[0]`, and fill `mixed`.

        `shares` has the shape (2, count, k), for the first `count` residuals. MIXED is the L1 norm
        of the residuals weighted by `shares[1]`. Call `wait` before reading `mixed`.
        """

    def run(self, passes: int, goal: float) -> int:
        """Add up to `passes` residuals, and return how many. With `count` 0 a window opens.

        It stops early if the residual after the last is likely to have an L1 norm within `goal`.
        """
        first, before = self.count, 0.0
        for slot in range(first, first + passes):
            self._pass(slot)
            self.count = slot + 1
            if is_near(norm := self._largest_norm(slot), before, self.walk.alpha, goal):
                break
            before = norm
        return self.count - first

    def wait(self) -> None:  # noqa: B027 (only a GPU runs behind)
        """Wait for `mixed`."""

    def _largest_norm(self, slot: int) -> float:
        return max(self.sums[slot, NORM].tolist())

    @abstractmethod
    def _pass(self, slot: int) -> None:
        """Fill `slot`: 0 by the exact step from x, scaled to sum 1, and others by a plain one."""


class FusedVectors(Vectors):
    """Storage for a backend with one kernel for each operation, beside the sweep.

    x and the residuals in `history` are stored *divided*: each row by its node's out-weight, or by
    1 where that is 0, which is the form that a sweep gathers. All arithmetic is in float64.
    """

    def __init__(self, walk: Walk, start: Array | float) -> None:
        super().__init__(walk, start)
        like, dtype = self.result, "float64" if walk.precise else "float32"
        # Sweeps see a single walk as a plain vector.
        shape = tuple(like.shape[:1] if like.shape[1] == 1 else like.shape)
        self.x = arrays.empty(shape, dtype, like)
        self.history = arrays.empty((WINDOW, *shape), dtype, like)
        self.exact_sweep = arrays.zeros(shape, "float64", like)

    @cached_property
    def plain_sweep(self) -> Array:
        x = self.x
        return self.exact_sweep if self.walk.precise else arrays.zeros(tuple(x.shape), x.dtype, x)
