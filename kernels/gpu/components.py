"""Connected components by union-find, which skips the largest once two edges a node have found it.

Data: a parent for each node, never above the node itself, so that a root is the least node of its
tree. A program owns a tile of rows, and later an equal share of the entries of the long rows (see
`frontier`). An atomic minimum hangs one root under another. A race can leave a parent stale, but
every parent that a node has ever had ends in its tree, so the roots are the same on every run.
"""

from __future__ import annotations

import torch
import triton
import triton.language as tl
from torch import Tensor

from trigraph.kernels.csr import Csr
from trigraph.kernels.gpu import frontier
from trigraph.kernels.gpu.launch import batch, kernel, launch

# Lanes wait for the longest walk to a root in their tile, so tiles are small.
TILE, WARPS = 256, 2
WIDE, SAMPLE, SHARES = 1024, 1024, 4096

METHODS = frontier.methods(
    "CSR rows and a parent for each node",
    "union-find with an atomic minimum; in a symmetric graph, two edges a node find the largest "
    "component, whose rows are then skipped",
)


@triton.jit
def _find(parents_ptr: tl.tensor, node: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """The roots. Each node on the way is hung under its grandparent."""
    parent = tl.load(parents_ptr + node, mask, 0)
    mask &= parent != node
    going = tl.max(mask.to(tl.int32))
    while going > 0:
        above = tl.load(parents_ptr + parent, mask, 0)
        mask &= above != parent
        tl.store(parents_ptr + node, above, mask)
        node, parent = parent, tl.where(mask, above, parent)
        going = tl.max(mask.to(tl.int32))
    return parent


@triton.jit
def _unite(
    state: tl.tuple,
    tail: tl.tuple,
    row: tl.tensor,
    entry: tl.tensor,
    column: tl.tensor,
    mask: tl.tensor,
) -> None:
    going = tl.max(mask.to(tl.int32))
    while going > 0:
        one, other = _find(state[0], row, mask), _find(state[0], column, mask)
        high, column = tl.maximum(one, other), tl.minimum(one, other)
        mask &= one != other
        row = tl.atomic_min(state[0] + high, column, mask, sem="relaxed")
        mask &= row != high  # It was no longer a root, and its former parent must follow.
        going = tl.max(mask.to(tl.int32))


@kernel
def _start(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor, parents_ptr: tl.tensor, seconds_ptr: tl.tensor,
    n: tl.int64, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """Hang each node under its first neighbour if that is lower, and note one more neighbour."""
    row = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    start, length = frontier.extent((indptr_ptr, indices_ptr), row, row < n)
    parent = tl.minimum(tl.load(indices_ptr + start, length > 0, 2**31 - 1), row.to(tl.int32))
    used = (parent < row).to(tl.int32)
    tl.store(parents_ptr + row, parent, row < n)
    tl.store(seconds_ptr + row, tl.load(indices_ptr + start + used, used < length, -1), row < n)


@kernel
def _link_seconds(
    parents_ptr: tl.tensor, seconds_ptr: tl.tensor, n: tl.int64, TILE: tl.constexpr
) -> None:
    row = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    second = tl.load(seconds_ptr + row, row < n, -1)
    _unite((parents_ptr,), (parents_ptr,), row.to(tl.int32), row, second, second >= 0)


@kernel
def _find_roots(
    parents_ptr: tl.tensor, roots_ptr: tl.tensor, n: tl.int64, TILE: tl.constexpr
) -> None:
    row = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    tl.store(roots_ptr + row, _find(parents_ptr, row.to(tl.int32), row < n), row < n)


@kernel
def _link_rows(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor,
    list_ptr: tl.tensor, room: tl.int64, short: tl.int32, shift: tl.int32, words_ptr: tl.tensor,
    parents_ptr: tl.tensor, roots_ptr: tl.tensor, skipped_ptr: tl.tensor, n: tl.int64,
    TILE: tl.constexpr,
) -> None:  # fmt: skip
    """The short rows outside the skipped tree. The long ones are listed."""
    graph = indptr_ptr, indices_ptr, list_ptr, room, short, shift
    row = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    root = tl.load(roots_ptr + row, row < n, 0)
    start, length = frontier.extent(graph, row, (row < n) & (root != tl.load(skipped_ptr)))
    if tl.max(length) > short:
        frontier.list_rows(graph, words_ptr, row, start, length, length > short)
    length = tl.where(length > short, 0, length)
    done, longest = 1, tl.max(length)  # The first entry of every row has been linked.
    while done < longest:
        column = tl.load(indices_ptr + start + done, done < length, 0)
        _unite((parents_ptr,), (parents_ptr,), root, start, column, done < length)
        done += 1


@kernel
def _link_listed(
    indptr_ptr: tl.tensor, indices_ptr: tl.tensor,
    list_ptr: tl.tensor, room: tl.int64, short: tl.int32, shift: tl.int32, words_ptr: tl.tensor,
    parents_ptr: tl.tensor, TILE: tl.constexpr,
) -> None:  # fmt: skip
    graph = indptr_ptr, indices_ptr, list_ptr, room, short, shift
    rows, entries = frontier.listed_entries(graph, words_ptr)
    frontier.visit_listed(_unite, (parents_ptr,), graph, (parents_ptr,), rows, entries, TILE)


@kernel
def _count(roots_ptr: tl.tensor, sizes_ptr: tl.tensor, n: tl.int64, TILE: tl.constexpr) -> None:
    """A large component most likely has the least root of a tile, so that one is added at once."""
    row = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)
    root = tl.load(roots_ptr + row, row < n, 2**31 - 1)
    least = tl.min(root)
    tl.atomic_add(sizes_ptr + least, tl.sum((root == least).to(tl.int32)), sem="relaxed")
    tl.atomic_add(sizes_ptr + root, 1, (root != least) & (row < n), sem="relaxed")


def components(csr: Csr, symmetric: bool) -> Tensor:
    """See `Backend.components`. The matrix has an entry."""
    n, tile, wide = csr.num_rows, TILE * batch(64), WIDE * batch(8)
    parents = csr.indptr.new_empty(n, dtype=torch.int32)
    roots, tiles = torch.empty_like(parents), -(-n // tile)
    small = {"TILE": tile, "num_warps": WARPS}
    launch(_start, -(-n // wide), csr.indptr, csr.indices, parents, roots, n, TILE=wide)
    launch(_link_seconds, tiles, parents, roots, n, **small)
    launch(_find_roots, tiles, parents, roots, n, **small)
    # An edge out of the largest tree can be skipped only if its other end will see it.
    skipped = roots[:: n // SAMPLE + 1].mode().values if symmetric else roots.new_full((), -1)
    graph = csr.indptr, csr.indices, *frontier.long_rows(csr), frontier.new_words(csr)
    launch(_link_rows, tiles, *graph, parents, roots, skipped, n, **small)
    launch(_link_listed, min(csr.nnz // tile + 1, SHARES), *graph, parents, **small)
    launch(_find_roots, tiles, parents, roots, n, **small)
    return roots


def number_groups(roots: Tensor) -> tuple[Tensor, Tensor]:
    """See `Backend.number_groups`."""
    numbers, n, tile = torch.zeros_like(roots), len(roots), WIDE * batch(8)
    launch(_count, -(-n // tile), roots, numbers, n, TILE=tile)
    firsts = numbers.nonzero()[:, 0]
    sizes, order = numbers[firsts].sort(descending=True, stable=True)
    numbers[firsts[order]] = torch.arange(len(order), dtype=roots.dtype, device=roots.device)
    return numbers.index_select(0, roots), sizes.long()
