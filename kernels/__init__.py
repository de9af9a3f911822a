"""Kernels on torch tensors: Triton on CUDA, numba on the CPU, plain torch anywhere.

The names in `__all__` are the public interface. The modules that hold them are private.
"""

from typing import TYPE_CHECKING

if __name__ != "trigraph.kernels":
    # numba's cache records module names, so a second name for these modules would corrupt it.
    raise ImportError(f"import this package as trigraph.kernels, not as {__name__}")

from trigraph.kernels.lazy import exports

if TYPE_CHECKING:
    from trigraph.kernels.api.block_sparse import block_sparse_attention, block_sparse_scores
    from trigraph.kernels.api.dense import cummax, cumsum, row_max, row_sum, row_topk
    from trigraph.kernels.api.dropout import dropout
    from trigraph.kernels.api.layouts import (
        block_layout,
        causal_layout,
        sliding_window_layout,
    )
    from trigraph.kernels.api.products import spmm, spmv
    from trigraph.kernels.api.segments import (
        segment_cumsum,
        segment_max,
        segment_softmax,
        segment_sum,
        segment_topk,
    )
    from trigraph.kernels.attention.blocks import BlockLayout

__all__ = [
    "BlockLayout",
    "block_layout",
    "block_sparse_attention",
    "block_sparse_scores",
    "causal_layout",
    "cummax",
    "cumsum",
    "dropout",
    "row_max",
    "row_sum",
    "row_topk",
    "segment_cumsum",
    "segment_max",
    "segment_softmax",
    "segment_sum",
    "segment_topk",
    "sliding_window_layout",
    "spmm",
    "spmv",
]

if not TYPE_CHECKING:
    __getattr__, __dir__ = exports(
        __name__,
        {
            "BlockLayout": "attention.blocks",
            "block_layout": "api.layouts",
            "block_sparse_attention": "api.block_sparse",
            "block_sparse_scores": "api.block_sparse",
            "causal_layout": "api.layouts",
            "cummax": "api.dense",
            "cumsum": "api.dense",
            "dropout": "api.dropout",
            "row_max": "api.dense",
            "row_sum": "api.dense",
            "row_topk": "api.dense",
            "segment_cumsum": "api.segments",
            "segment_max": "api.segments",
            "segment_softmax": "api.segments",
            "segment_sum": "api.segments",
            "segment_topk": "api.segments",
            "sliding_window_layout": "api.layouts",
            "spmm": "api.products",
            "spmv": "api.products",
        },
    )
