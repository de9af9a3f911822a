"""However a file is cut, its parts hold each edge once and name the right lines. No ranks here."""

import gzip
import lzma
from fractions import Fraction
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from trigraph.distributed.parts import read_part
from trigraph.io import text
from trigraph.io.request import Request

EDGES = [(i * i % 101, -i) for i in range(1, 25)]
HEADS = ["", "\ufeff", "\ufeff# caf\xe9\n\n#\nsource,target\n", 'A title\n"from","to"\n']


def _parts(path, count, notes=None):
    request = Request(None, None, None, None, None, None, [] if notes is None else notes)
    for start, end in pairwise(Fraction(i, count) for i in range(count + 1)):
        yield list(
            zip(*(c.tolist() for c in read_part(path, start, end, request).ids), strict=True)
        )


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress])
def test_every_cut(tmp_path, monkeypatch, head, newline, pack):
    monkeypatch.setattr(text, "BLOCK_SIZE", 50)
    content = head + "\n".join(f"{u},{v}" for u, v in EDGES)
    (path := tmp_path / "edges").write_bytes(pack(content.replace("\n", newline).encode()))
    for count in 1, 3, *[31] * (pack is bytes):
        parts = list(_parts(path, count))
        assert [edge for part in parts for edge in part] == EDGES
        assert max(map(len, parts)) <= len(EDGES) / count + 3


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("count", [1, 2, 7])
def test_lines_are_counted_from_the_top(tmp_path, newline, count):
    lines = ["# A comment", "source,target,year", *["1,2,2000"] * 400]
    (path := tmp_path / "edges").write_text(newline.join([*lines, "3,4", "5,6,2000"]), newline="")
    list(_parts(path, count, notes := []))
    assert any(note.startswith("line 403 has fewer fields") for note in notes)
    path.write_text(newline.join([*lines, "3", "5,6,2000"]), newline="")
    with pytest.raises(ValueError, match="line 403: '3' is too short"):
        list(_parts(path, count))


def test_a_cut_inside_quotes_is_an_error(tmp_path):
    (path := tmp_path / "edges").write_text('from,to,note\n1,2,"a\n' + "3,4,b\n" * 9 + '"\n')
    assert list(_parts(path, 1)) == [[(1, 2)]]
    with pytest.raises(ValueError, match=r"line 2: .* a field may not span lines"):
        list(_parts(path, 2))


@pytest.mark.parametrize("count", [1, 2, 9])
def test_parquet_goes_by_row_groups(tmp_path, count):
    sources, targets = map(list, zip(*EDGES, strict=True))
    pq.write_table(pa.table({"src": sources, "dst": targets}), path := tmp_path / "a", 5)
    parts = list(_parts(path, count))
    assert [edge for part in parts for edge in part] == EDGES
    assert max(map(len, parts)) <= len(EDGES) / count + 5
    pq.write_table(pa.table({"src": sources, "dst": [*targets[1:], None]}), path, 5)
    with pytest.raises(ValueError, match="row 24: the target id is empty"):
        list(_parts(path, count))
