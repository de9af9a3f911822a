"""From options, as they were typed, to the arguments of the library's functions."""

from __future__ import annotations

from argparse import Namespace
from contextlib import suppress
from typing import Any

from trigraph.cli.report import labels_of
from trigraph.errors import brief
from trigraph.graph import Graph
from trigraph.labels import MISSING, BipartiteLabels, Labels, ObjectLabels


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that were given. The others keep the library's defaults."""
    return {name: value for name in names if (value := vars(options).get(name)) is not None}


def engine(options: Namespace) -> dict[str, Any]:
    return given(options, "backend", "hub_threshold")


def node(graph: Graph, text: str, option: str) -> Any:
    """The label that `text` names, be it text, an integer or anything else."""
    labels = labels_of(graph)
    if (label := _find_node(labels, text)) is not None:
        return label
    if isinstance(labels, BipartiteLabels) and (other := _find(labels.right, text)) is not None:
        raise ValueError(
            f"--{option}: {brief(text)} is not a node on the left; for the one on the right, write "
            f'"{brief(("right", other))}"'
        )
    raise ValueError(f"--{option}: {brief(text)} is not a node")


def vector(graph: Graph, options: Namespace, option: str) -> dict[Any, float] | None:
    """From `NODE` or `NODE=SHARE`, where a node's name may itself hold "="."""
    if (entries := vars(options)[option]) is None:
        return None
    shares: dict[Any, float] = {}
    for entry in entries:
        whole = "=" not in entry or _find_node(labels_of(graph), entry) is not None
        name, _, share = (entry, "", "1") if whole else entry.rpartition("=")
        label = node(graph, name, option)
        try:
            shares[label] = shares.get(label, 0.0) + float(share)
        except ValueError:
            raise ValueError(f"--{option}: the share {brief(share)} is not a number") from None
    return shares


def _find_node(labels: Labels, text: str) -> Any:
    if isinstance(labels, BipartiteLabels):
        if (found := _find(labels.left, text)) is not None:
            return "left", found
        # Where the sides share ids, a user who is missing must not pass for an item.
        found = _find(labels.right, text)
        if found is not None and (labels.left.find_all(labels.right) == MISSING).all():
            return "right", found
    return _find(labels, text)


def _find(labels: Labels, text: str) -> Any:
    """The label that is written so, or None."""
    if text in labels:
        return text
    with suppress(ValueError):
        if int(text) in labels:
            return int(text)
    others = labels if isinstance(labels, ObjectLabels) else ()
    return next((label for label in others if str(label) == text), None)
