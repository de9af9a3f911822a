"""What every served function shares: its entry in the backend, and the way back to NetworkX."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import networkx as nx

from trigraph.errors import ConvergenceError
from trigraph.nx_backend.converted import Converted

SERVED: dict[str, Callable[..., Any]] = {}

_log = logging.getLogger(__package__)


def served(function: Callable[..., Any]) -> Callable[..., Any]:
    """Offer `function` under its own name. A call that it refuses runs NetworkX's own code.

    So odd input gets NetworkX's answer, and bad input gets NetworkX's exception and message.
    """
    name = function.__name__

    @wraps(function)
    def serve(G: Converted, *args: Any, **kwargs: Any) -> Any:
        theirs = getattr(nx, name, None) or getattr(nx.community, name)
        has_own_code = "networkx" in theirs.backends
        args = tuple(list(each) if isinstance(each, Iterator) else each for each in args)
        G = G.current()
        G.calls += 1
        try:
            if len(G.source) < 2 and has_own_code:
                raise ValueError("the graph has fewer than two nodes")
            result = function(G, *args, **kwargs)
        except (ValueError, TypeError, OverflowError, ConvergenceError) as refusal:
            if not has_own_code:
                raise
            _log.info("%s is left to NetworkX: %s", name, str(refusal))
        else:
            _log.debug("%s ran on trigraph", name)
            return result
        return theirs(G.source, *args, backend="networkx", **kwargs)

    SERVED[name] = serve
    return function
