"""SciPy, NumPy and torch matrices, in and out. `A[i, j]` is the edge i -> j."""

from __future__ import annotations

import sys
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from trigraph.adjacency import Adjacency, check_node_count, name_edge
from trigraph.convert.assemble import assemble
from trigraph.convert.weights import as_weights, checked
from trigraph.engine import Engine
from trigraph.kernels import arrays, checks
from trigraph.kernels.arrays import Array
from trigraph.kernels.csr import Csr
from trigraph.kernels.threads import in_pieces
from trigraph.labels import RangeLabels

if TYPE_CHECKING:
    from torch import Tensor


class Options(NamedTuple):
    use_weights: bool
    duplicates: str | None
    engine: Engine
    # The graph will not outlive the call, so it may keep pointing at the caller's arrays.
    borrow: bool
    # Its shape, if the matrix is the top left corner of one with a node for each row and column.
    corner: tuple[int, ...] | None = None


def from_matrix(data: Any, options: Options) -> Adjacency | None:
    """None if `data` is no matrix."""
    if arrays.is_tensor(data):
        return from_torch(data, options)
    if isinstance(data, np.ndarray):
        return from_numpy(data, options)
    is_sparse = "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)
    return from_scipy(data, options) if is_sparse else None


def from_scipy(matrix: Any, options: Options) -> Adjacency:
    n = _side(matrix.shape, options)
    if matrix.format in ("csr", "csc"):
        indptr, indices = arrays.shared(matrix.indptr), arrays.shared(matrix.indices)
        # SciPy allows spare room behind the last row.
        used = slice(max(int(matrix.indptr[-1]), 0) if len(matrix.indptr) else 0)
        parts = indptr, indices[used], matrix.data[used]
        device = options.engine.place(len(parts[1]))
        return _from_compressed(n, *parts, device, options, by_column=matrix.format == "csc")
    if matrix.format == "bsr":  # SciPy's conversion trusts the arrays.
        matrix = matrix.copy()
        matrix.check_format(full_check=True)
    entries = matrix.tocoo(copy=False)
    rows, columns, values = entries.row, entries.col, entries.data
    if matrix.format in ("bsr", "dia"):
        rows, columns, values = (part[values != 0] for part in (rows, columns, values))
    device = options.engine.place(len(rows))
    return _from_coordinates(
        n, arrays.shared(rows), arrays.shared(columns), values, device, options
    )


def from_numpy(matrix: np.ndarray, options: Options) -> Adjacency:
    n = _side(matrix.shape, options)
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"an adjacency matrix must hold real numbers, not {matrix.dtype}")
    dense = np.asarray(np.ma.filled(matrix, 0))
    rows, columns = np.nonzero(dense)
    device = options.engine.place(len(rows))
    return _from_coordinates(n, rows, columns, dense[rows, columns], device, options)


def from_torch(matrix: Tensor, options: Options) -> Adjacency:
    torch, n = arrays.library(matrix), _side(tuple(matrix.shape), options)
    if matrix.layout != torch.strided and matrix.dense_dim():
        raise ValueError("a sparse tensor must be sparse in both dimensions")
    device = options.engine.place(0, str(matrix.device))
    if matrix.layout == torch.sparse_csr:
        parts = matrix.crow_indices(), matrix.col_indices(), matrix.values()
        return _from_compressed(n, *parts, device, options, by_column=False)
    if matrix.layout == torch.sparse_csc:
        parts = matrix.ccol_indices(), matrix.row_indices(), matrix.values()
        return _from_compressed(n, *parts, device, options, by_column=True)
    if matrix.layout == torch.sparse_coo and matrix.requires_grad:
        merged = matrix.coalesce()  # torch passes gradients through no other form.
        if merged._nnz() < matrix._nnz() and options.duplicates in ("max", "min"):
            raise ValueError("the repeats in a COO tensor that requires gradients can only add up")
        (rows, columns), values = merged.indices(), merged.values()
    elif matrix.layout == torch.sparse_coo:
        (rows, columns), values = matrix._indices(), matrix._values()  # Repeats are still apart.
    elif matrix.layout == torch.strided:
        rows, columns = torch.nonzero(matrix, as_tuple=True)
        values = matrix[rows, columns]
    else:
        rows, columns, values = _nonzeros_of_blocks(matrix, n)
    return _from_coordinates(n, rows, columns, values, device, options)


def unchecked(matrix: Any, weight: Any) -> Adjacency | None:
    """A square CSR tensor as it stands, for a kernel that checks what it reads. Else None."""
    if not arrays.is_tensor(matrix) or not (weight is None or weight == "weight"):
        return None
    if matrix.layout != arrays.library(matrix).sparse_csr or matrix.ndim != 2:
        return None
    indptr, indices, values = matrix.crow_indices(), matrix.col_indices(), matrix.values()
    n = indptr.shape[0] - 1
    if n < 1 or matrix.shape != (n, n) or indices.shape != values.shape:
        return None
    if not (_is_plain(values) and indptr.is_contiguous() and indices.is_contiguous()):
        return None
    return Adjacency(
        RangeLabels(n), Csr(indptr, indices, values if weight else None, n), True, True
    )


def _nonzeros_of_blocks(matrix: Tensor, n: int) -> tuple[Tensor, Tensor, Tensor]:
    torch, blocks = arrays.library(matrix), matrix.values()
    by_row = matrix.layout == torch.sparse_bsr
    indptr = matrix.crow_indices() if by_row else matrix.ccol_indices()
    inner = (matrix.col_indices() if by_row else matrix.row_indices()).long()
    checks.check_indptr(indptr, len(inner))
    checks.check_indices(inner, n)
    outer = torch.repeat_interleave(indptr.long().diff())
    block_rows, block_columns = (outer, inner) if by_row else (inner, outer)
    block, row, column = torch.nonzero(blocks, as_tuple=True)
    _, height, width = blocks.shape
    values = blocks[block, row, column]
    return block_rows[block] * height + row, block_columns[block] * width + column, values


def _side(shape: tuple[int, ...], options: Options) -> int:
    shape = shape if options.corner is None else (sum(shape),) * 2
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"an adjacency matrix must be square, but this one has the shape {shape}"
            + _advice(shape)
        )
    check_node_count(shape[0])
    return int(shape[0])


def _advice(shape: tuple[int, ...]) -> str:
    if len(shape) != 2:
        return ""
    advice = "; if its rows and columns are two kinds of node, use Graph.from_bipartite(R)"
    if shape[0] == 2:
        return f"; if it is an edge index, use Graph.from_edge_index(edge_index){advice}"
    if shape[1] in (2, 3):
        return f"; if each row is an edge, use Graph.from_edges(*edges.T){advice}"
    return advice


def _from_coordinates(
    n: int, rows: Array, columns: Array, values: Any, device: str, options: Options
) -> Adjacency:
    if not len(rows) == len(columns) == len(values):
        raise ValueError(
            f"there are {len(rows)} rows, {len(columns)} columns and {len(values)} values"
        )
    rows, columns = arrays.to_device(rows, device), arrays.to_device(columns, device)
    checks.check_indices(rows, n, "the matrix")
    checks.check_indices(columns, n, "the matrix")
    weights, duplicates = None, None
    if options.use_weights:
        weights = as_weights(values, lambda i: f"{int(rows[i])} -> {int(columns[i])}")
        weights = arrays.to_device(weights, device)
        # True and True make True.
        boolean = str(values.dtype).endswith("bool")
        duplicates = options.duplicates or ("max" if boolean else None)
    graph = assemble(RangeLabels(n), rows, columns, weights, directed=True, duplicates=duplicates)
    # Repeats are no parallel edges here: their sum is what the matrix holds.
    return replace(graph, weighted=graph.csr.values is not None, summed=False)


def _from_compressed(
    n: int,
    indptr: Array,
    indices: Array,
    values: Any,
    device: str,
    options: Options,
    *,
    by_column: bool,
) -> Adjacency:
    if options.corner and len(indptr) == options.corner[by_column] + 1:
        indptr = arrays.library(indptr).concat([indptr, indptr[-1:].repeat(n + 1 - len(indptr))])
    if len(indptr) != n + 1 or len(indices) != len(values):
        sizes = f"{len(indptr)} offsets, {len(indices)} indices and {len(values)} values"
        raise ValueError(f"a compressed {n} x {n} matrix cannot have {sizes}")

    # The move to another device is a copy already.
    own = arrays.cast if options.borrow or arrays.device_of(indptr) != device else arrays.copy
    tensors = arrays.is_tensor(indices) or device != arrays.CPU
    indptr, indices = arrays.to_device(indptr, device), arrays.to_device(indices, device)
    surveyed, extremes = _survey(n, indptr, indices, values, options) if tensors else (False, None)
    if not surveyed:
        checks.check_indptr(indptr, len(indices))
    canonical = surveyed or check_columns(indptr, indices, n)
    csr = Csr(own(indptr, "int64"), own(indices, "int32"), None, n)
    if (by_column and arrays.requires_grad(values)) or not canonical:
        ends = (csr.indices, csr.rows()) if by_column else (csr.rows(), csr.indices)
        return _from_coordinates(n, *ends, values, device, options)

    labels = RangeLabels(n)

    def name_entry(entry: int) -> str:
        outer, inner = csr.locate(entry)
        return name_edge(labels, *((inner, outer) if by_column else (outer, inner)), True)

    if options.use_weights and csr.nnz:
        # Checked where they are: weights that are all 1 then never cross to the GPU.
        weights = as_weights(values, name_entry)
        low, high = extremes or arrays.extremes(weights)
        if checked(weights, name_entry, (low, high)) is not None:
            csr = csr.with_values(own(arrays.to_device(weights, device), weights.dtype))
            csr.know_value_range(low, high)
    if by_column:
        incoming, csr = csr, Engine().backend_for(csr).transpose(csr)
        csr.transposed(lambda _: incoming)
    return Adjacency(labels, csr, directed=True, weighted=csr.values is not None)


def _survey(
    n: int, indptr: Array, indices: Array, values: Any, options: Options
) -> tuple[bool, tuple[float, float] | None]:
    """Whether a GPU finds the pattern valid and canonical, and any range of weights that it saw."""
    indptr, indices = arrays.to_tensor(indptr), arrays.to_tensor(indices)
    if not (indptr.is_contiguous() and indices.is_contiguous()):
        return False, None
    beside = arrays.is_tensor(values) and values.device == indices.device and _is_plain(values)
    csr = Csr(indptr, indices, values.detach() if beside and options.use_weights else None, n)
    found = options.engine.backend_for(csr).survey(csr)
    return found is not None, None if csr.values is None else found


def _is_plain(values: Tensor) -> bool:
    """Whether a kernel can read these as they lie in memory."""
    is_float = arrays.type_name(values.dtype) in checks.FLOAT_TYPES
    return is_float and values.is_contiguous() and not values.is_neg()


def check_columns(indptr: Array, indices: Array, n: int) -> bool:
    """Require that the columns are in range, and return whether they rise within each row."""
    if arrays.is_tensor(indices):
        checks.check_indices(indices, n, "the matrix")
        rises = arrays.full(len(indices) + 1, True, "bool", indices)
        arrays.library(indices).gt(indices[1:], indices[:-1], out=rises[1:-1])
        return bool(rises.index_fill_(0, indptr.long(), True).all())

    def check(piece: slice) -> bool:
        columns = indices[piece.start : piece.stop + 1]
        if columns.view(f"u{columns.itemsize}").max(initial=0) >= max(n, 1):
            checks.check_indices(columns, n, "the matrix")
        rises = columns[1:] > columns[:-1]
        inside = np.array([piece.start + 1, piece.start + len(columns)], indptr.dtype)
        rises[indptr[slice(*indptr.searchsorted(inside))] - np.int64(piece.start + 1)] = True
        return bool(rises.all())

    return all(in_pieces(check, len(indices)))


def _fresh_arrays(csr: Csr) -> tuple[Array, Array, Array]:
    """Copies of the three arrays, with one index type, as SciPy and torch both need."""
    index_type = "int32" if csr.nnz < 2**31 else "int64"
    if csr.values is None:
        values = arrays.full(csr.nnz, 1, "float64", csr.indptr)
    else:
        values = arrays.copy(csr.live_values)
    return arrays.copy(csr.indptr, index_type), arrays.copy(csr.indices, index_type), values


def to_scipy(graph: Adjacency) -> Any:
    import scipy.sparse

    indptr, indices, values = map(arrays.to_numpy, _fresh_arrays(graph.csr))
    return scipy.sparse.csr_array((values, indices, indptr), shape=(graph.num_nodes,) * 2)


def to_torch(graph: Adjacency) -> Tensor:
    import torch

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
        indptr, indices, values = map(arrays.to_tensor, _fresh_arrays(graph.csr))
        shape = (graph.num_nodes,) * 2
        return torch.sparse_csr_tensor(indptr, indices, values, shape, check_invariants=False)
