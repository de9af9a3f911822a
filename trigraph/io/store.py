"""The saved form of a graph: an Arrow IPC file with one row, whose cells are the arrays.

docs/files.md defines it. Files of every earlier version must load for ever.
"""

from __future__ import annotations

import json
import os
import zlib
from typing import Any

import numpy as np
import pyarrow as pa

from trigraph.adjacency import Adjacency, check_node_count
from trigraph.convert.matrices import check_columns
from trigraph.io import label_codec
from trigraph.io.atomic import replacing
from trigraph.io.sources import Source
from trigraph.kernels.arrays import shared, to_numpy
from trigraph.kernels.checks import check_indptr
from trigraph.kernels.csr import Csr
from trigraph.kernels.threads import in_pieces, run_parts, threads_for
from trigraph.labels import BipartiteLabels, Labels

MAGIC = b"ARROW1\0\0"
VERSION = 2  # Only a bipartite graph needs it, and any other is written as version 1.

_DAMAGE = (pa.ArrowException, OSError, ValueError, TypeError, LookupError, AttributeError)
_KEY = b"trigraph"
_TYPES = {
    "checksum": [pa.uint32()],
    "indptr": [pa.int64()],
    "indices": [pa.int32()],
    "values": [pa.float32(), pa.float64()],
    "multiplicity": [pa.float64()],
    "labels": [pa.int64(), pa.large_string(), pa.uint8()],
    "right_labels": [pa.int64(), pa.large_string(), pa.uint8()],
}
_CHECKSUM_PIECE = 1 << 20


def save(graph: Adjacency, path: str | os.PathLike[str]) -> None:
    csr = graph.csr
    tensors = {
        "indptr": csr.indptr,
        "indices": csr.indices,
        "values": csr.values,
        "multiplicity": graph.multiplicity,
    }
    arrays = {"checksum": pa.array([0], pa.uint32())}
    arrays |= {k: pa.array(to_numpy(t)) for k, t in tensors.items() if t is not None}
    facts = {
        "version": 1,
        "directed": bool(graph.directed),
        "weighted": bool(graph.weighted),
        "weight_name": label_codec.to_json(graph.weight_name),
    }
    if graph.summed:  # A reader that does not know this key passes over it.
        facts["summed"] = True
    labels = {"labels": graph.labels}
    if isinstance(sides := graph.labels, BipartiteLabels):
        labels = {"labels": sides.left, "right_labels": sides.right}
        facts |= {"version": 2, "left": len(sides.left)}
    encoded = {name: label_codec.encode(each) for name, each in labels.items()}
    write(arrays | {name: a for name, a in encoded.items() if a is not None}, facts, path)


def write(arrays: dict[str, pa.Array], facts: dict[str, Any], path: str | os.PathLike[str]) -> None:
    cells = {name: pa.LargeListArray.from_arrays([0, len(a)], a) for name, a in arrays.items()}
    batch = pa.record_batch(cells, metadata={_KEY: json.dumps(facts)})
    with replacing(path) as draft:
        with draft.open("wb") as out, pa.ipc.new_file(out, batch.schema) as writer:
            writer.write_batch(batch)
        place, checksum = _checksum_of(_mapped(draft))
        with draft.open("rb+") as written:
            written.seek(place)
            written.write(checksum.to_bytes(4, "little"))


def _mapped(path: os.PathLike[str]) -> pa.Buffer:
    with pa.memory_map(os.fspath(path)) as file:
        return file.read_buffer()  # The mapping lives as long as this does.


def _checksum_of(data: pa.Buffer) -> tuple[int, int]:
    """Where the checksum stands, and what it should be: see docs/files.md."""
    place = pa.ipc.open_file(data).get_batch(0)["checksum"].values.buffers()[1].address
    place -= data.address
    if not 0 <= place <= data.size - 4:
        raise ValueError("the checksum is missing")
    view = memoryview(data)
    pieces = [
        part[start : start + _CHECKSUM_PIECE]
        for part in (view[:place], view[place + 4 :])
        for start in range(0, len(part), _CHECKSUM_PIECE)
    ]
    sums = np.empty(len(pieces), "<u4")

    def add_up(index: int) -> None:
        sums[index] = zlib.crc32(pieces[index])

    run_parts(add_up, len(pieces), threads_for(data.size // 16))
    return place, zlib.crc32(sums.tobytes())


def restore(source: Source) -> Adjacency:
    """A graph on the CPU, over the mapped file, once all of it has been checked."""
    data = pa.py_buffer(source.head(None)) if source.path is None else _mapped(source.path)
    if data.size <= len(MAGIC) or data[-6:].to_pybytes() != MAGIC[:6]:
        raise ValueError("the file is truncated: its end is missing")
    try:
        reader = pa.ipc.open_file(data)
        header = (reader.schema.metadata or {}).get(_KEY)
        facts = None if header is None else json.loads(header)
        if facts is not None and facts["version"] <= VERSION:
            place, checksum = _checksum_of(data)
            if data[place : place + 4].to_pybytes() != checksum.to_bytes(4, "little"):
                raise ValueError("its checksum does not match")
            return _adjacency(_arrays(reader.get_batch(0)), facts)
    except (*_DAMAGE, RecursionError) as error:
        raise ValueError(f"the file was altered or damaged: {error}") from None
    if facts is None:
        raise ValueError("this Arrow file is no saved graph, or was altered")
    raise ValueError(
        f"the file has format version {facts['version']}, and this trigraph reads up to version "
        f"{VERSION}; upgrade trigraph to load a newer file"
    )


def _arrays(batch: pa.RecordBatch) -> dict[str, pa.Array]:
    batch.validate(full=True)
    arrays = {name: batch[name].flatten() for name in batch.schema.names}
    for name, array in arrays.items():
        if array.type not in _TYPES.get(name, []) or array.null_count:
            raise ValueError(f"{name!r} is not as the format has it")
    return arrays


def _adjacency(arrays: dict[str, pa.Array], facts: dict[str, Any]) -> Adjacency:
    """Anyone can compute a checksum, so it does not prove that a kernel is safe with the arrays."""
    if facts["version"] < 1 or {type(facts["directed"]), type(facts["weighted"])} != {bool}:
        raise ValueError("its header is invalid")
    indptr, indices = (shared(arrays[name].to_numpy()) for name in ("indptr", "indices"))
    values, counts = (
        shared(arrays[name].to_numpy()) if name in arrays else None
        for name in ("values", "multiplicity")
    )
    check_indptr(indptr, len(indices))
    check_node_count(n := len(indptr) - 1)
    if any(part is not None and len(part) != len(indices) for part in (values, counts)):
        raise ValueError("the arrays differ in length")
    if not check_columns(indptr, indices, n):
        raise ValueError("a row is not in ascending order")

    def check(at: slice) -> None:
        if values is not None and not np.isfinite(values[at]).all():
            raise ValueError("a weight is not finite")
        if counts is not None and (counts[at] != np.clip(np.rint(counts[at]), 1, 2.0**53)).any():
            raise ValueError("a count of parallel edges is no positive integer")

    in_pieces(check, len(indices))
    return Adjacency(
        _labels(arrays, facts, n),
        Csr(indptr, indices, values, n),
        facts["directed"],
        facts["weighted"],
        counts,
        label_codec.from_json(facts["weight_name"]),
        facts.get("summed") is True,
    )


def _labels(arrays: dict[str, pa.Array], facts: dict[str, Any], n: int) -> Labels:
    if facts["version"] == 1 and "right_labels" not in arrays:
        return label_codec.decode(arrays.get("labels"), n)
    if facts["version"] != 2 or type(left := facts.get("left")) is not int or not 0 <= left <= n:
        raise ValueError("its header is invalid")
    return BipartiteLabels(
        label_codec.decode(arrays.get("labels"), left),
        label_codec.decode(arrays.get("right_labels"), n - left),
    )
