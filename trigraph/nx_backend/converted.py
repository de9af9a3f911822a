"""The backend's graph, which NetworkX keeps in `G.__networkx_cache__` until G changes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import trigraph as tg

T = TypeVar("T")

# Loading numba takes longer than SciPy needs for a few calls on this many entries.
_SCIPY_UP_TO, _SCIPY_CALLS = 1 << 21, 4
# Starting torch and CUDA takes seconds, which the conversion outweighs only from here on.
_GPU_FROM = 1 << 25


class Converted:
    """A NetworkX graph, and each form of it that a call has asked for.

    NetworkX may serve one call with what it converted for another, so any weight can be asked for.
    """

    __networkx_backend__ = "trigraph"

    def __init__(self, source: Any) -> None:
        self.source, self.calls = source, 0
        self._forms: dict[tuple[Hashable, ...], Any] = {}

    def is_directed(self) -> bool:
        return self.source.is_directed()

    def is_multigraph(self) -> bool:
        return self.source.is_multigraph()

    def kept(self, key: tuple[Hashable, ...], make: Callable[[], T]) -> T:
        """`make()`, once. A refusal is kept too, so that a loop does not try again and again."""
        if key not in self._forms:
            try:
                self._forms[key] = make()
            except ValueError as refusal:
                self._forms[key] = ValueError(str(refusal))
        if isinstance(form := self._forms[key], ValueError):
            raise ValueError(str(form))
        return form

    def graph(self, weight: Hashable | None) -> tg.Graph:
        """Parallel edges add up."""

        def convert() -> tg.Graph:
            for (kind, *_), form in list(self._forms.items()):
                if weight is None and kind == "graph" and isinstance(form, tg.Graph):
                    return tg.Graph(form, weight=None)
            return tg.Graph(self.source, weight=weight, device=self.device)

        return self.kept(("graph", weight), convert)

    def current(self) -> Converted:
        """What one call may rely on. A view is not told when the graph behind it changes."""
        return Converted(self.source) if is_view(self.source) else self

    @property
    def device(self) -> str | None:
        """None leaves the choice to trigraph, which may take a GPU."""
        return None if cuda_has_started() or self._entries >= _GPU_FROM else "cpu"

    @property
    def backend(self) -> str | None:
        """None leaves the choice to trigraph, which may load numba."""
        plain = self.calls <= _SCIPY_CALLS and self.device and stays_on_scipy(self._entries)
        return "scipy" if plain else None

    @property
    def _entries(self) -> int:
        return self.kept(("entries",), lambda: count_entries(self.source))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or deep copy of the source holds None, which NetworkX takes for no entry."""
        return type(None), ()


def is_view(graph: Any) -> bool:
    return hasattr(graph, "_graph")


def count_entries(graph: Any) -> int:
    """The neighbours of all nodes together. An undirected edge counts twice."""
    return sum(map(len, graph._adj.values()))


def cuda_has_started() -> bool:
    return "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()


def stays_on_scipy(entries: int) -> bool:
    return entries < _SCIPY_UP_TO and "numba" not in sys.modules


def is_converted(graph: Any, weight: Hashable | None) -> bool:
    """Whether the edges have been read, with this weight."""
    cache = getattr(graph, "__networkx_cache__", None) or {}
    return any(
        key[0] in ("graph", "lengths") and weight in (None, key[1])
        for entry in list(cache.get("backends", {}).get("trigraph", {}).values())
        if isinstance(entry, Converted)
        for key in list(entry._forms)
    )
