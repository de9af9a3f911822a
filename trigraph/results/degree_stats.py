"""The distribution of a graph's degrees."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from trigraph.errors import brief

_BAR = 40
_PLOTTED_ONE_BY_ONE = 10_000


class DegreeStats:
    """A summary of the degrees, which prints as a table. `degree_stats` returns it.

    For a graph without nodes, every figure is 0. The constructor is private.

    Attributes:
        direction: "out", "in" or "total".
        num_nodes: how many degrees there are.
        min, max, mean, median: of the degrees.
        std: their population standard deviation.
        gini: 0 if all are equal, near 1 if one node has everything, NaN if any is negative.
        isolated: the nodes with no edge in either direction, whatever `direction` and `weight`.
        self_loops: the edges from a node to itself.

    >>> from trigraph import Graph, degree_stats
    >>> stats = degree_stats(Graph.from_edges([0, 0, 1], [1, 2, 2]), "out")
    >>> stats.max, stats.quantile(0.25), stats.histogram
    (2, 0.5, {0: 1, 1: 1, 2: 1})
    """

    def __init__(
        self,
        degrees: np.ndarray,
        counts: np.ndarray,
        *,
        direction: str,
        isolated: int,
        self_loops: int,
    ) -> None:
        self._degrees, self._counts, self._up_to = degrees, counts, np.cumsum(counts)
        self.direction, self.isolated, self.self_loops = direction, isolated, self_loops
        self.num_nodes = n = int(counts.sum())
        self.min: float = degrees[0].item() if n else 0
        self.max: float = degrees[-1].item() if n else 0
        # An exact change of scale keeps sums and squares of any weights in range.
        unit = 2.0 ** (math.frexp(max(-self.min, self.max))[1] - 1)
        scaled, nodes = degrees / unit, max(n, 1)
        total = float((scaled * counts).sum())
        self.mean = total / nodes * unit
        self.std = math.sqrt(((scaled - total / nodes) ** 2 * counts).sum() / nodes) * unit
        self.median: float = self.quantile(0.5)
        # Each gap between neighbouring degrees separates every node below from every node above.
        below = self._up_to[:-1].astype(np.float64)
        differences = float((np.diff(scaled) * below * (n - below)).sum())
        self.gini = math.nan if self.min < 0 else differences / (n * total) if total else 0.0

    @property
    def histogram(self) -> dict[Any, int]:
        """A new dict from each degree that occurs, in ascending order, to its number of nodes."""
        return dict(zip(self._degrees.tolist(), self._counts.tolist(), strict=True))

    def quantile(self, q: Any) -> Any:
        """As `numpy.quantile` of the degrees: a float for one q in [0, 1], an array for several."""
        shares = np.asarray(q)
        if shares.dtype.kind not in "iuf":
            raise TypeError(f"q must be a number or several, not {brief(q)}")
        if not ((shares >= 0) & (shares <= 1)).all():
            raise ValueError(f"q must be between 0 and 1, not {q}")
        result = np.zeros(shares.shape)
        if self.num_nodes:
            rank = shares.astype(np.float64) * (self.num_nodes - 1)
            low, high = (
                self._degrees[np.searchsorted(self._up_to, whole, side="right")]
                for whole in (np.floor(rank), np.ceil(rank))
            )
            result = low + (high - low) * (rank % 1)
        return result if shares.ndim else float(result)

    def to_pandas(self) -> Any:
        """The histogram as a `pandas.DataFrame` with the columns "degree" and "count"."""
        import pandas as pd

        return pd.DataFrame({"degree": self._degrees, "count": self._counts})

    def plot(self, ax: Any = None) -> Any:
        """Draw the histogram on log-log axes, and return the matplotlib `Axes`.

        Weighted degrees seldom repeat, so fractional ones are counted in logarithmic bins. Degrees
        that are not positive have no place on such axes, and the title says how many there are.

        Args:
            ax: the `Axes` to draw on. The default is a new figure.

        Raises:
            ImportError: matplotlib is missing. `pip install 'trigraph[plot]'` brings it.
        """
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as error:
                raise ImportError(
                    "plot() needs matplotlib: pip install 'trigraph[plot]'"
                ) from error
            ax = pyplot.subplots()[1]
        positive = self._degrees > 0
        x, y = self._degrees[positive], self._counts[positive]
        hidden, label = self.num_nodes - int(y.sum()), "nodes"
        if len(x) > 50 and (x % 1).any():
            y, edges = np.histogram(np.log(x), 50, weights=y)
            x, y, label = np.exp((edges[:-1] + edges[1:]) / 2)[y > 0], y[y > 0], "nodes in bin"
        if not len(x):
            ax.set(xlim=(1, 10), ylim=(1, 10))
        ax.loglog(x, y, ".", rasterized=len(x) > _PLOTTED_ONE_BY_ONE)
        note = f" ({hidden:,} at or below 0 not shown)" if hidden else ""
        ax.set(xlabel=self._name, ylabel=label, title=f"{self.num_nodes:,} nodes{note}")
        return ax

    @property
    def _name(self) -> str:
        name = "total degree" if self.direction == "total" else f"{self.direction}-degree"
        return f"weighted {name}" if self._degrees.dtype.kind == "f" else name

    def _bars(self) -> list[str]:
        """The histogram of whole degrees, in bins that double."""
        if self._degrees.dtype.kind == "f" or not self.num_nodes:
            return []
        levels = np.frexp(self._degrees)[1]
        counts = np.bincount(levels, self._counts).astype(np.int64).tolist()
        lines = ["", f"  {'degree':>23}  {'nodes':>13}"]
        for level in range(levels[0], len(counts)):
            low, high = (1 << level) // 2, (1 << level) - 1
            span = f"{low:,}" if low == high else f"{low:,} to {high:,}"
            bar = "#" * math.ceil(_BAR * counts[level] / max(counts))
            lines.append(f"  {span:>23}  {counts[level]:>13,}  {bar}".rstrip())
        return lines

    def __repr__(self) -> str:
        figures = {
            "min": self.min,
            "median": self.median,
            "mean": self.mean,
            "90%": self.quantile(0.9),
            "99%": self.quantile(0.99),
            "max": self.max,
            "std": self.std,
            "gini": self.gini,
            "isolated": self.isolated,
            "self-loops": self.self_loops,
        }
        lines = [
            f"  {name:<10} {value:>12{',' if isinstance(value, int) else ',.6g'}}"
            for name, value in figures.items()
        ]
        return "\n".join([f"{self._name} of {self.num_nodes:,} nodes", *lines, *self._bars()])
