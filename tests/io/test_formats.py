"""The formats other than edge lists in text, and compression."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import threading
import warnings
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse

import trigraph as tg
from tests.io.files import edges, facts
from trigraph.io import request

LINES = "".join(f"{i} {i * i % 1009}\n" for i in range(3000)).encode()
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(content):
    with tarfile.open(None, "w:bz2", out := io.BytesIO()) as archive:
        for name, data in {"g/README.g": b"x", "g/meta.g": b"y", "g/out.g": content}.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return out.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "gz in two parts": lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:]),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": lambda data: zipped({"g.edges": data, "readme.html": "", "__MACOSX/._g.edges": ""}),
    "gz in a zip": lambda data: zipped({"g.gz": gzip.compress(data)}),
    "tar.bz2": tarred,
}


def parquet(columns):
    pq.write_table(pa.table(columns), out := io.BytesIO())
    return out.getvalue()


def npz(matrix):
    scipy.sparse.save_npz(out := io.BytesIO(), matrix)
    return out.getvalue()


@pytest.mark.parametrize("packer", PACKERS)
def test_compression_is_told_from_the_content(read, packer):
    for content in (LINES, parquet({"src": [1, 2], "dst": [2, 3]}), b"graph [ node [ id 1 ] ]"):
        assert facts(read(PACKERS[packer](content))) == facts(read(content))


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("kept", [0.05, 0.5, 0.9, 0.999])
def test_a_truncated_archive_is_refused(read, packer, kept):
    packed = PACKERS[packer](LINES)
    with pytest.raises(ValueError, match=r"graph\.txt: .*truncated or damaged"):
        read(packed[: int(len(packed) * kept)])


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"a.csv": "1,2", "b.csv": "3,4"}, "2 files .*'a.csv', 'b.csv'"),
        ({}, "no graph"),
        ({"[Content_Types].xml": "", "xl/workbook.xml": ""}, "export it as CSV"),
    ],
)
def test_archives_without_one_graph(read, members, message):
    with pytest.raises(ValueError, match=message):
        read(zipped(members))


@pytest.mark.parametrize("kind", ["zip", "npz", "parquet"])
def test_damage_raises_nothing_but_value_errors(read, kind):
    whole = {
        "zip": zipped({"g": "1 2"}),
        "npz": npz(scipy.sparse.eye_array(2).tocsr()),
        "parquet": parquet({"src": [1], "dst": [2]}),
    }[kind]
    warnings.simplefilter("ignore", UserWarning)
    refused = 0
    for place in range(len(whole))[-120:]:
        try:
            read(whole[:place] + b"\xfe" + whole[place + 1 :])
        except ValueError:
            refused += 1
    assert refused > 10


def test_paths(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        tg.read(tmp_path / "absent")
    with pytest.raises(IsADirectoryError):
        tg.read(tmp_path)
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[gzip.compress(LINES)])
    writer.start()
    assert tg.read(pipe).num_edges == 3000
    writer.join()


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("sparse", [True, False])
def test_matrix_market_as_scipy_writes_it(read, device, symmetry, sparse):
    dense = np.random.default_rng(0).integers(-2, 3, (7, 7)) / 4
    dense += {"general": 0, "symmetric": 1, "skew-symmetric": -1}[symmetry] * dense.T
    matrix = scipy.sparse.coo_array(dense) if sparse else dense
    scipy.io.mmwrite(out := io.BytesIO(), matrix, symmetry=symmetry)
    graph = read(out.getvalue(), device=device)
    assert np.array_equal(graph.to_scipy().toarray(), dense)
    assert (graph.directed, graph.to_scipy().nnz) == (symmetry != "symmetric", (dense != 0).sum())
    assert (graph.device.type, graph.nodes) == (device, range(7))
    assert set(edges(read(out.getvalue(), weight=False)).values()) == {1}


def test_matrix_market_details(read):
    loose = "%MATRIXMARKET  Matrix Coordinate Pattern Symmetric \r\n\r\n 4 4  1\r\n2\t1\r\n"
    assert (read(loose).num_nodes, edges(read(loose))) == (4, {(0, 1): 1, (1, 0): 1})
    assert read(loose, directed=True).num_edges == 2
    assert edges(read(BANNER + "2 2 3\n1 2 1,5\n1 2 1\n2 1 0\n")) == {(0, 1): 2.5, (1, 0): 0}
    complex_ = BANNER.replace("real", "complex") + "2 2 1\n1 2 3 4\n"
    assert edges(read(complex_, weight=False)) == {(0, 1): 1}
    with pytest.raises(ValueError, match="complex"):
        read(complex_)
    with pytest.raises(ValueError, match="symmetric"):
        read(BANNER + "2 2 1\n1 2 3\n", directed=False)
    with pytest.raises(ValueError, match="has none"):
        read(loose, source=1)
    with pytest.raises(ValueError, match="banner is missing"):
        read("2 2 1\n1 2\n", "graph.mtx")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("3 3 2\n1 2 1\n", "line 2: the header promises 2 entries, but the file has 1"),
        ("3 3 1\n1 2 1\n2 3 1\n", "line 2: the header promises 1 entries, but the file has 2"),
        (f"3 3 {10**15}\n1 2 1\n", "line 2: the header promises"),
        ("3 3 1\n0 2 1\n", "line 3: the row '0' is no integer from 1 to 3"),
        ("3 3 1\n% c\n1 4 1\n", "line 4: the column '4'"),
        ("3 3 1\n1 2\n", "line 3: .* no value"),
        ("3 3 1\n1 2 1x\n", "line 3: the value '1x'"),
        ("3 4 0\n", "line 2: .* square, not 3 x 4"),
        ("3 3\n", "line 2: .* not the number of"),
        (f"{10**12} {10**12} 0\n", "line 2: .* would need 32,000.0 GB"),
        ("% c\n", "ends before"),
    ],
)
def test_broken_matrix_market(read, body, message):
    with pytest.raises(ValueError, match=message):
        read(BANNER + body)


def test_more_nodes_than_memory_can_hold(read, monkeypatch):
    assert 1e6 < request.available_memory() < 1e15
    monkeypatch.setattr(request, "available_memory", lambda: 1e9)
    for content in (f"{BANNER}{10**8} {10**8} 0\n", npz(scipy.sparse.coo_array((10**8, 10**8)))):
        with pytest.raises(ValueError, match=r"100,000,000 nodes .* 3\.2 GB .* 1\.0 GB are"):
            read(content)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_npz(read, layout):
    matrix = scipy.sparse.csr_array([[0, 2, 0], [0, 0, 0], [1.5, 0, 0]]).asformat(layout)
    assert edges(read(npz(matrix))) == {(0, 1): 2, (2, 0): 1.5}
    assert not read(npz(matrix), weight=False).weighted


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"indices": [7]}, "out of range"),
        ({"data": np.array([print], object)}, "allow_pickle"),
        ({"format": None}, "save_npz"),
        ({"indptr": None}, "damaged"),
    ],
)
def test_broken_npz(read, changes, message):
    arrays = {"format": "csr", "shape": [2, 2], "data": [1.0], "indices": [1], "indptr": [0, 1, 1]}
    np.savez(out := io.BytesIO(), **{k: v for k, v in (arrays | changes).items() if v is not None})
    with pytest.raises(ValueError, match=message):
        read(out.getvalue())


def test_parquet(read):
    text = pa.array(["007", "7"]).dictionary_encode()
    graph = read(
        parquet({"Weight": [2, 3], "to": text, "from": ["7", "8"], "Type": ["Mutual"] * 2})
    )
    assert (graph.nodes, graph.directed, edges(graph)["7", "8"]) == (["007", "7", "8"], False, 3)
    huge = pa.array([2**64 - 1], pa.uint64())
    assert read(parquet({"src": huge, "dst": [1]})).nodes == [1, 2**64 - 1]
    columns = {"a": [1], "b": [2], "c": ["0.5"], "when": pa.array([5], pa.timestamp("ns"))}
    assert edges(read(parquet(columns), source="b", target=0, weight="c")) == {(2, 1): 0.5}
    with pytest.warns(UserWarning, match="took the column 'a' as the source"):
        assert edges(read(parquet(columns), weight=False)) == {(1, 2): 1}
    with pytest.raises(ValueError, match=r"row 1: the weight .* is not a number"):
        read(parquet(columns), source=0, target=1, weight="when")
    with pytest.raises(ValueError, match="row 2: the target id is empty"):
        read(parquet({"src": [1, 2], "dst": [1, None]}))
    with pytest.raises(ValueError, match="truncated"):
        read(parquet(columns)[:-20])


def test_parquet_with_numbers_at_one_end_and_text_at_the_other(read):
    with pytest.warns(UserWarning, match="no node is in both columns"):
        assert read(parquet({"src": [1, 2], "dst": ["2", "3"]})).nodes == [1, 2, "2", "3"]


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n"])
def test_a_blank_line_above_the_matrix_market_banner(end, tmp_path):
    lines = "", "%%MatrixMarket matrix coordinate real general", "3 3 1", "1 2 1.5", ""
    (path := tmp_path / "m.mtx").write_bytes(end.join(lines).encode())
    assert tg.read(path).to_scipy()[0, 1] == 1.5
