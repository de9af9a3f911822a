"""Which nodes a personalized ranking may hold: the arguments `among` and `exclude`."""

from __future__ import annotations

from typing import Any, NamedTuple

from trigraph import checks
from trigraph.convert.nodes import node_mask
from trigraph.engine import rereadable
from trigraph.kernels.arrays import Array
from trigraph.labels import Labels


class Candidates(NamedTuple):
    """Two node sets, or None, which hold for all rankings. `mode` depends on each one's seeds."""

    among: Any
    excluded: Any
    mode: str | None

    @classmethod
    def of(cls, among: Any, exclude: Any) -> Candidates:
        if not isinstance(exclude, str):
            return cls(rereadable(among), rereadable(exclude), None)
        advice = "to leave out one node, pass it in a list"
        checks.check_choice("exclude", exclude, ("seeds", "neighbors"), advice)
        return cls(rereadable(among), None, exclude)

    def mask(self, labels: Labels, like: Array) -> Array | None:
        """The rows that the two sets allow, or None for all."""
        allowed = None if self.among is None else node_mask(self.among, "among", labels, like)
        if self.excluded is None:
            return allowed
        others = ~node_mask(self.excluded, "exclude", labels, like)
        return others if allowed is None else allowed & others
