"""From each rank's share of the edges to its shard: all the edges into one range of nodes.

Edges reach their owner in the order in which they were listed, rank after rank, and go through the
same `assemble` as on one device. So repeats merge by the same rules, to the same bits.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from trigraph.adjacency import Adjacency, check_node_count
from trigraph.convert.assemble import assemble
from trigraph.convert.ids import relabel
from trigraph.distributed.collectives import NOBODY, PIECE, Link
from trigraph.kernels import arrays
from trigraph.kernels.csr import Csr, Memo
from trigraph.labels import IntLabels, Labels, RangeLabels

# The edges are moved again if, with repeats merged, that would relieve the fullest rank this much.
_WORTH_MOVING = 1.05
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64


@dataclass
class Share:
    """A rank's edges, between rows of `labels`. Building empties `columns`, to free them early."""

    labels: Labels
    columns: list[Tensor]  # int32 sources and targets, and finite weights if there are any


@dataclass(frozen=True)
class Shard:
    """Rank r owns the rows `cuts[r]:cuts[r + 1]`.

    `reverse` has all the nodes. Its row i holds the edges *into* node i if this rank owns it, and
    is otherwise empty. So summing any count over the ranks gives that of the reversed graph.
    """

    link: Link
    reverse: Adjacency
    cuts: list[int]
    entries: list[int]  # of each rank
    number: int  # It tells this graph from the ranks' others.
    prepared: Memo = field(default_factory=Memo)  # Filled by all ranks together.

    @property
    def rows(self) -> slice:
        return slice(*self.cuts[self.link.ranks.rank : self.link.ranks.rank + 2])

    def described(self, **facts: Any) -> Shard:
        """The same entries, with other values for `directed`, `weighted` or `weight_name`."""
        return replace(self, reverse=replace(self.reverse, **facts))


def unite_labels(link: Link, share: Share) -> None:
    """Renumber the share's rows, from its own integer ids to those of all ranks."""
    ranks, device = link.ranks, link.device
    own = torch.from_numpy(share.labels.to_array()).to(device)
    # Each id goes to one rank, which drops the repeats. Hashing spreads any pattern of gaps.
    (met,) = link.exchange([own], lambda ids: (ids * _GOLDEN >> 40) % ranks.count)
    distinct = torch.from_numpy(relabel([met], str(device))[0].to_array()).to(device)
    del met
    cuts = [0, *accumulate(ranks.gather(len(distinct)))]
    with ranks.agreed("count the nodes"):
        check_node_count(cuts[-1])
    ids = link.concatenate(distinct, cuts)
    if ids.is_cpu:
        ids.numpy().sort()
    else:
        ids = ids.sort().values
    table = torch.searchsorted(ids, own, out_int32=True)
    for column in share.columns[:2]:
        for piece in column.split(PIECE[device.type]):
            piece.copy_(table.index_select(0, piece))
    dense = not len(ids) or (int(ids[0]), int(ids[-1])) == (0, len(ids) - 1)
    share.labels = RangeLabels(len(ids)) if dense else IntLabels(ids)


def partition(link: Link, share: Share, directed: bool, duplicates: str | None) -> Shard:
    """`share.labels` are those of the whole graph. Weights that a rank lacks count as 1."""
    shard = _distribute(link, share, directed, duplicates)
    csr = shard.reverse.csr.as_tensors()
    cuts, fullest = balanced_cuts(link.reduce(csr.lengths()), link.ranks.count)
    if max(shard.entries) <= _WORTH_MOVING * fullest:
        return shard
    weighted = shard.reverse.weighted
    share.columns = [csr.indices, csr.rows(), *([] if csr.values is None else [csr.values])]
    del shard, csr
    return _distribute(link, share, True, None, cuts).described(
        directed=directed, weighted=weighted
    )


def balanced_cuts(lengths: Tensor, parts: int) -> tuple[list[int], int]:
    """Cut the rows as near as can be to equal numbers of entries. Also gives the largest number."""
    before = arrays.offsets_of(lengths)
    total = int(before[-1])
    if total == 0:
        return [len(lengths) * part // parts for part in range(parts + 1)], 0
    marks = before.new_tensor([-(-total * part // parts) for part in range(1, parts)])
    after = torch.searchsorted(before, marks)
    nearest = after - (marks - before[after - 1] < before[after] - marks).long()
    cuts = [0, *nearest.tolist(), len(lengths)]
    return cuts, int(before[cuts].diff().max())


def _distribute(
    link: Link, share: Share, directed: bool, duplicates: str | None, cuts: list[int] | None = None
) -> Shard:
    ranks, labels = link.ranks, share.labels
    columns, share.columns = share.columns, []
    _agree_on_weights(link, columns)
    # Unless weights have to be compared or added, the two directions need not meet.
    paired = not directed and (len(columns) == 3 or duplicates == "sum")
    if not (directed or paired):
        columns = [torch.cat(columns), torch.cat(columns[::-1])]
    if cuts is None:
        ends = columns[:2] if paired else columns[1:2]
        cuts, _ = balanced_cuts(
            link.reduce(sum(arrays.tally(end, len(labels)) for end in ends)), ranks.count
        )
        del ends
    inner = torch.tensor(cuts[1:-1], dtype=torch.int32, device=link.device)

    def address(sources: Tensor, targets: Tensor, *_: Tensor) -> Tensor:
        owners = torch.bucketize(targets, inner, right=True, out_int32=True)
        if not paired:
            return owners
        others = torch.bucketize(sources, inner, right=True, out_int32=True)
        return torch.stack([owners, others.masked_fill_(others == owners, NOBODY)], 1)

    columns = link.exchange(columns, address)
    with ranks.agreed("merge the edges"):
        weights = columns.pop() if len(columns) == 3 else None
        graph = assemble(
            labels, columns[0], columns[1], weights, directed=not paired, duplicates=duplicates
        )
        del columns, weights
        if paired:
            csr = _only_rows(graph.csr, *cuts[ranks.rank : ranks.rank + 2])
        else:
            csr = graph.reversed().csr
        reverse = Adjacency(labels, csr, directed, graph.weighted)
    return Shard(link, reverse, cuts, ranks.gather(csr.nnz), next(ranks.numbers))


def _agree_on_weights(link: Link, columns: list[Tensor]) -> None:
    """Give every rank weights of one type, if any has weights."""
    own = columns[2].dtype if len(columns) == 3 else None
    kinds = [pair for pair in link.ranks.gather((own, len(columns[0]))) if pair[0] is not None]
    if not kinds:
        return
    narrow = all(kind == torch.float32 for kind, count in kinds if count)
    dtype = torch.float32 if narrow else torch.float64
    ones = columns[0].new_ones(1, dtype=dtype).expand(len(columns[0]))
    columns[2:] = [arrays.cast(ones if own is None else columns[2], dtype)]


def _only_rows(csr: Csr, first: int, end: int) -> Csr:
    start, stop = int(csr.indptr[first]), int(csr.indptr[end])
    values = None if csr.values is None else arrays.copy(csr.values[start:stop])
    indptr = csr.indptr.clip(start, stop) - start
    return Csr(indptr, arrays.copy(csr.indices[start:stop]), values, csr.num_cols)
