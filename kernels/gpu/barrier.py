"""The barrier at which all programs of a cooperative launch meet, and what goes with it."""

from __future__ import annotations

import triton
import triton.language as tl


@triton.jit
def arrive(
    word_ptr: tl.tensor, arrival: tl.tensor, wanted: tl.tensor, COUNT: tl.constexpr
) -> tl.tensor:
    """Add to a word, wait until its bits under the mask `COUNT` reach `wanted`, and return it.

    What the other programs wrote before they arrived can then be read with `shared`.
    """
    tl.debug_barrier()
    seen = tl.atomic_add(word_ptr, arrival, sem="acq_rel") + arrival
    while (seen & COUNT) < wanted:
        seen = tl.atomic_add(word_ptr, 0, sem="acquire")
    tl.debug_barrier()
    return seen


@triton.jit
def meet(counter_ptr: tl.tensor, arrivals: tl.tensor) -> tl.tensor:
    """Wait for all programs, at a word that began as 0. Takes and returns the arrivals so far."""
    arrivals += tl.num_programs(0)
    arrive(counter_ptr.to(tl.pointer_type(tl.int32)), 1, arrivals, 0x7FFFFFFF)
    return arrivals


@triton.jit
def shared(ptr: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """What another program may have written, which this one's L1 cache would not show."""
    return tl.load(ptr, mask, 0, cache_modifier=".cg")


@triton.jit
def stretch(size: tl.tensor) -> tuple:
    """The start and the end of this program's share of `range(size)`."""
    each = tl.cdiv(size, tl.num_programs(0))
    return tl.program_id(0) * each, tl.minimum((tl.program_id(0) + 1) * each, size)
