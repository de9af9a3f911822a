"""What the algorithms know of a graph that several processes share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trigraph.results.scores import Scores


class RankLostError(RuntimeError):
    """Another process has died or fallen silent."""


class Sharded(ABC):
    """It takes arguments unchecked, because every process must hear of a fault in one's."""

    @abstractmethod
    def _pagerank(self, **arguments: Any) -> Scores:
        """The arguments are all those of `pagerank`, by name."""

    @abstractmethod
    def _degree(self, direction: str, weight: Hashable | None, **engine: Any) -> Scores: ...

    @abstractmethod
    def _isolated_and_loops(self) -> tuple[int, int]:
        """How many nodes have no edge, and how many edges are self-loops."""
