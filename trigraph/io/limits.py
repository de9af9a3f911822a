"""Refusing a graph that cannot fit before any memory is spent on it."""

from __future__ import annotations

from trigraph.adjacency import MAX_NODES
from trigraph.io.request import LineError
from trigraph.kernels.devices import available_memory

# The row offsets, twice while they are built, and the two vectors that the least analysis needs.
_BYTES_A_NODE = 32


def require_memory(size: int, what: str) -> None:
    if size > (free := available_memory()):
        raise ValueError(f"{_need(size, what)}, and {free / 1e9:,.1f} GB are available")


def check_claimed_nodes(count: int, line: int | None = None) -> None:
    size, what = count * _BYTES_A_NODE, f"the {count:,} nodes that the header claims"
    try:
        if count > MAX_NODES:
            raise ValueError(f"{_need(size, what)}, and the limit is {MAX_NODES:,} nodes")
        require_memory(size, what)
    except ValueError as error:
        raise (error if line is None else LineError(line, str(error))) from None


def _need(size: int, what: str) -> str:
    return f"{what} would need {size / 1e9:,.1f} GB of memory"
