"""What the caller asked of a file, and the refusals that all readers share."""

from __future__ import annotations

from dataclasses import dataclass

from trigraph.adjacency import check_node_count
from trigraph.convert.edge_table import Options
from trigraph.errors import brief
from trigraph.kernels.devices import available_memory

# The row offsets, twice while they are built, and the two vectors that the least analysis needs.
_BYTES_A_NODE = 32


@dataclass
class Request(Options):
    """The arguments of `read`."""

    label: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.label, str | None):
            raise TypeError(f"label must be the name of a node attribute, not {brief(self.label)}")
        if self.encoding is not None and not is_encoding(self.encoding):
            raise ValueError(f"encoding={brief(self.encoding)} is no known text encoding")

    def refuse_label(self) -> None:
        if self.label is not None:
            raise ValueError("label= names a node attribute, which only GraphML, GEXF and GML have")

    def refuse_columns(self, kind: str, named_weights: bool = False) -> None:
        """For the formats that are no tables."""
        if self.source is not None or self.target is not None:
            raise ValueError(f"source= and target= choose columns, and {kind} has none")
        named = self.weight == "weight" or (named_weights and isinstance(self.weight, str))
        if not (named or self.weight is None or isinstance(self.weight, bool)):
            raise ValueError(f"{kind} has no column {brief(self.weight)} to take weights from")


class LineError(ValueError):
    """A fault in one line of a file. `read` adds the file's name."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line, self.cause = line, cause


def is_encoding(name: str) -> bool:
    try:
        return bool("a".encode(name))
    except (LookupError, TypeError):
        return False


def require_memory(size: int, what: str) -> None:
    if size > (free := available_memory()):
        need = f"{what} would need {size / 1e9:,.1f} GB of memory"
        raise ValueError(f"{need}, and {free / 1e9:,.1f} GB are available")


def check_claimed_nodes(count: int, line: int | None = None) -> None:
    try:
        require_memory(count * _BYTES_A_NODE, f"the {count:,} nodes that the header claims")
        check_node_count(count)
    except ValueError as error:
        raise (error if line is None else LineError(line, str(error))) from None
