"""What a command found, apart from how it is written."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from trigraph.graph import Graph
from trigraph.labels import Labels
from trigraph.results.scores import Scores, best_rows


@dataclass(frozen=True)
class Nodes:
    """A column of nodes, by their rows."""

    labels: Labels
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)


Column = Nodes | np.ndarray


@dataclass(frozen=True)
class Report:
    """JSON has the rows under `key`, beside the `facts`. A table has the texts around them."""

    key: str | None  # None leaves the rows out of JSON and of a table, which say it otherwise.
    columns: dict[str, Column]
    facts: dict[str, Any] = field(default_factory=dict)
    heading: str = ""
    summary: str = ""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


def labels_of(graph: Graph) -> Labels:
    return cast(Labels, graph.nodes)


def best_nodes(graph: Graph, top: int | None, **scores: Scores) -> dict[str, Column]:
    """A column of the nodes that are best by the first of `scores`, and one for each of those."""
    values = {name: each.to_numpy() for name, each in scores.items()}
    rows = best_rows(next(iter(values.values())), graph.num_nodes if top is None else top)
    return {"node": Nodes(labels_of(graph), rows)} | {name: x[rows] for name, x in values.items()}
