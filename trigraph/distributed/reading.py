"""Files in. The ranks take equal shares of their bytes, laid end to end."""

from __future__ import annotations

import glob
import os
from collections import defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import torch

from trigraph.convert.edge_table import Edges, say_notes
from trigraph.distributed.collectives import Link, own_device
from trigraph.distributed.edges import require_integers, share_of
from trigraph.distributed.graph import ShardedGraph
from trigraph.distributed.partition import Share, partition, unite_labels
from trigraph.distributed.parts import read_part
from trigraph.distributed.ranks import TIMEOUT, Ranks, join
from trigraph.engine import Engine
from trigraph.io.edge_list import require_promised
from trigraph.io.reading import naming
from trigraph.io.request import Request
from trigraph.kernels.calls import public_call
from trigraph.kernels.devices import DeviceLike


@dataclass(frozen=True)
class _Found:
    """What one rank found in its part of one file."""

    name: str
    edges: int
    promised: tuple[int, int]
    weighted: bool
    undirected: set[bool]  # What the file says of its edges.
    counted: bool  # The file says that repeated lines add up.
    notes: list[str]


@public_call
def read(
    path: str | os.PathLike[str],
    *,
    directed: bool | None = None,
    weight: str | int | bool | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    duplicates: str | None = None,
    encoding: str | None = None,
    device: DeviceLike = None,
    timeout: float = TIMEOUT,
) -> ShardedGraph:
    """Read one graph from a file, or from all that match a pattern. Each rank parses its share.

    It is the graph that `trigraph.read` gives. Every rank of a `torchrun` job calls it.

    Args:
        path: a file, or a pattern such as "edges-*.txt". The files are edge lists or Parquet, with
            integer ids, and every rank must see the same ones.
        directed, weight, source, target, duplicates, encoding: as for `trigraph.read`.
        device: where this rank's shard lives. The default is the GPU of its `LOCAL_RANK`, if the
            machine has one for each of its ranks.
        timeout: the most seconds that a rank waits for another, here and in calls on the graph.

    Returns:
        A `ShardedGraph`, which `pagerank`, `degree` and `degree_stats` take.

    Raises:
        FileNotFoundError: nothing matches `path`.
        ValueError: on every rank, if a file is broken or has an id that is no integer.
        RuntimeError: another rank has died, or has not answered within `timeout`.

    Cost: each rank parses an equal share of the bytes, and then works as in `from_edges`. A
    compressed text file is decompressed from its start by every rank that shares it.

    In a script that `torchrun` starts:

    >>> from trigraph import pagerank
    >>> ranks = pagerank(read("edges-*.txt"))  # doctest: +SKIP
    """
    ranks = join(timeout)
    with ranks.call():
        with ranks.agreed("read") as same:
            place = own_device(device)
            engine = Engine(str(place))
            request = Request(
                directed, weight, source, target, duplicates, engine, encoding=encoding
            )
            files = _files(os.fspath(path))
            same.update(vars(request), engine=None, device=place.type)
            same["the sizes of the files"] = list(files.values())
        with ranks.agreed("parse"):
            parts, own = _read_share(files, ranks, request)
        found = [each for theirs in ranks.gather(own) for each in theirs]
        with ranks.agreed("compare the files"):
            _require_whole(found)
            weighted, both_ways = _weighted(found), _both_ways(found, request)
            share = _joined(parts, weighted, not both_ways, place)
        counts = duplicates is None and any(each.counted for each in found)
        link = Link(ranks, place)
        unite_labels(link, share)
        shard = partition(link, share, not both_ways, "sum" if counts else duplicates)
        if counts and not weighted:  # Counts are weights only if some edge is repeated.
            repeats = shard.reverse.csr.values is not None
            shard = shard.described(weighted=any(ranks.gather(repeats)))
        name = weight if isinstance(weight, str) else "weight"
        directed = bool(directed) or not both_ways
        graph = ShardedGraph(shard.described(directed=directed, weight_name=name))
    notes = dict.fromkeys(note for each in found for note in each.notes)
    say_notes(os.fspath(path), list(notes))
    return graph


def _files(pattern: str) -> dict[str, int]:
    """The size of each file, in the order of their names. Empty ones among others are left out."""
    expanded = os.path.expanduser(pattern)
    names = [expanded] if os.path.exists(expanded) else sorted(glob.glob(expanded, recursive=True))
    if not names:
        raise FileNotFoundError(f"{pattern}: there is no such file")
    for name in names:
        if os.path.isdir(name):
            inside = os.path.join(name, "*")
            raise ValueError(f"{name} is a folder; name its files by a pattern such as {inside!r}")
        if not os.path.isfile(name):
            raise ValueError(f"{name} is no regular file, so the ranks cannot share it")
    sizes = {name: size for name in names if (size := os.path.getsize(name))}
    if not sizes:
        raise ValueError(f"{pattern}: the file is empty")
    return sizes


def _read_share(
    files: dict[str, int], ranks: Ranks, request: Request
) -> tuple[list[Edges], list[_Found]]:
    parts, found, total = [], [], sum(files.values())
    start, end = (Fraction(total * rank, ranks.count) for rank in (ranks.rank, ranks.rank + 1))
    for name, size in files.items():
        if start < size and end > 0:
            asked = replace(request, notes=[])
            with naming(name):
                shares = max(start / size, Fraction(0)), min(end / size, Fraction(1))
                edges = read_part(Path(name), *shares, asked)
                if edges.bipartite:
                    raise ValueError("a sharded graph cannot number two kinds of node separately")
                require_integers(edges.ids)
            count = len(edges.ids[0])
            said = set(np.unique(False if edges.undirected is None else edges.undirected).tolist())
            weighted = edges.weights is not None
            found.append(
                _Found(name, count, edges.promised, weighted, said, edges.counted, asked.notes)
            )
            parts += [edges] * bool(count)
        start, end = start - size, end - size
    return parts, found


def _require_whole(found: list[_Found]) -> None:
    """A header's count also covers the files after it that have none, as `split` leaves them."""
    counts: dict[tuple[str, tuple[int, int]], int] = defaultdict(int)
    header = "", (0, 0)
    for each in found:
        header = (each.name, each.promised) if each.promised[0] else header
        counts[header] += each.edges
    for (name, promised), count in counts.items():
        with naming(name):
            require_promised(promised, count)


def _weighted(found: list[_Found]) -> bool:
    having = [each.name for each in found if each.weighted]
    known = set(having)
    lacking = [each.name for each in found if each.edges and each.name not in known]
    if having and lacking:
        raise ValueError(
            f"{having[0]} has weights, but {lacking[0]} has none; pass weight= to name their "
            "column, or weight=False to ignore them"
        )
    return bool(having)


def _both_ways(found: list[_Found], request: Request) -> bool:
    said = {kind for each in found if each.edges for kind in each.undirected}
    if len(said) == 2 and request.directed is not False:
        raise ValueError(
            "some edges are directed and some are not, which a sharded graph cannot hold; pass "
            "directed=False, or list the undirected ones both ways"
        )
    return True in said or request.directed is False


def _joined(parts: list[Edges], weighted: bool, directed: bool, device: torch.device) -> Share:
    """Empties `parts`."""
    ids = [_end_to_end([part.ids[end] for part in parts]) for end in (0, 1)]
    weights = None
    if weighted:  # A part of NetworkX's attribute dicts has no weights if all are 1.
        each = [np.ones(len(p.ids[0])) if p.weights is None else p.weights for p in parts]
        weights = each[0] if len(each) == 1 else np.concatenate(each or [np.empty(0)])
    ours = len(parts) > 1 or all(part.parsed for part in parts)
    parts.clear()
    return share_of(ids, weights, directed, device, overwrite=ours)


def _end_to_end(pieces: list[np.ndarray]) -> np.ndarray | list[int]:
    return np.concatenate(pieces) if len(pieces) > 1 else next(iter(pieces), [])
