"""A function's plans, put into words."""

from __future__ import annotations

from collections.abc import Iterator

from trigraph.adjacency import Adjacency
from trigraph.kernels.backend import Backend
from trigraph.kernels.triage import NO_HUBS, Method, Step, counted

_FIELDS = (
    "data structure",
    "one program owns",
    "pointer tile",
    "local primitive",
    "cross-tile issue",
)


class Explanation:
    """A plan, which prints as text. The counts are those of its first step, the main one.

    Attributes:
        op: the function's name.
        backend: "triton", "numba", "scipy" or "torch".
        hub_threshold: the most entries that a row can have without being a hub.
        tile_rows: how many rows are not hubs, empty ones included.
        hub_rows: how many are.
        hub_edges: the entries in those. An undirected edge is an entry in the row of each end.
    """

    def __init__(self, op: str, graph: Adjacency, backend: Backend, steps: list[Step]) -> None:
        self.op, self.backend = op, backend.name
        self.hub_threshold = backend.threshold if steps[0].has_hubs else NO_HUBS
        hubs = steps[0].lengths[steps[0].lengths > self.hub_threshold]
        self.tile_rows = graph.num_nodes - len(hubs)
        self.hub_rows, self.hub_edges = len(hubs), int(hubs.sum())
        lines = [
            f"{op} on {graph.num_nodes:,} rows and {graph.csr.nnz:,} stored edges, "
            f"with the {backend.name} backend on {graph.device}"
        ]
        for step in steps:
            lines += [
                "",
                step.title,
                *_classes(step, backend.threshold if step.has_hubs else NO_HUBS),
            ]
        self._text = "\n".join(lines)

    def __repr__(self) -> str:
        return self._text


def _classes(step: Step, threshold: int) -> Iterator[str]:
    """Each row is in one class. Hubs are shown even where there are none."""
    shortest = 0
    for method in step.methods:
        longest = min(method.longest, threshold)
        lengths = step.lengths[(step.lengths >= shortest) & (step.lengths <= longest)]
        if len(lengths) or (shortest == 0 and longest == threshold):
            span = (
                f"{shortest:,} entries or more"
                if longest >= 2**30
                else f"{shortest:,} to {longest:,} entries"
            )
            yield from _class(f"rows of {span}", len(lengths), int(lengths.sum()), method)
        shortest = longest + 1
    if step.has_hubs:
        hubs = step.lengths[step.lengths > threshold]
        name = f"hub rows, above {threshold:,} entries" if len(hubs) else "hub rows"
        yield from _class(name, len(hubs), int(hubs.sum()), step.methods[-1])


def _class(name: str, rows: int, edges: int, method: Method) -> Iterator[str]:
    yield f"  {name}: {counted(rows, 'row')}, {counted(edges, 'edge')}"
    if rows:
        yield from (f"    {field:<17} {text}" for field, text in zip(_FIELDS, method, strict=False))
        yield f"    {'tool':<17} {method.tool}: {method.reason}"
