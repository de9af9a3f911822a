"""Named graphs. Downloads come from a server on this machine."""

import gzip
import http.server
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest

import trigraph as tg
from tests.data import SNAP, data_file
from trigraph.datasets import catalogue, download, loading
from trigraph.datasets.loading import cache_folder
from trigraph.io import request

pytest.importorskip("pooch")

TINY = catalogue.Dataset("tiny-Net", False, 3, 2, "Nobody", "sub/tiny.txt.gz")
CONTENT = gzip.compress(b"# FromNodeId\tToNodeId\n1\t5\n5\t1\n5\t9\n")


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        status, length, body = self.server.reply
        if status is None:  # Hang up.
            return
        self.send_response(status)
        if length:
            self.send_header("Content-Length", length)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Stands in for SNAP, beside an empty cache."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply = [], (200, len(CONTENT), CONTENT)
        monkeypatch.setattr(catalogue, "SNAP", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(loading, "cache_folder", lambda: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(download, "_PAUSES", (0,))


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(catalogue, "CATALOGUE", (TINY,))
    monkeypatch.delenv("TRIGRAPH_DATA", raising=False)


def cached():
    return sorted(path.suffix for path in loading.cache_folder().iterdir())


def test_names_and_their_docs():
    names = tg.datasets.names()
    assert len(set(names)) == len(names) > 25
    assert {"wiki-Vote", "soc-LiveJournal1", "com-Orkut", "com-Friendster"} <= set(names)
    page = (Path(__file__).parents[2] / "docs" / "files.md").read_text()
    for dataset in catalogue.CATALOGUE:
        assert f"| `{dataset.name}` | {dataset.nodes:,} | {dataset.edges:,} |" in page
        assert dataset.citation in page


@pytest.mark.parametrize("file", SNAP)
def test_real_files_have_the_published_counts(server, file):
    data_file("snap", file)
    dataset = catalogue.find(stem := file.partition(".")[0])
    graph = tg.datasets.load(stem)
    assert (graph.num_nodes, graph.num_edges) == (dataset.nodes, dataset.edges)
    assert (graph.directed, graph.weighted, server.requests) == (SNAP[file], "bitcoin" in file, [])


def test_les_miserables_needs_no_download(server, device):
    graph = tg.datasets.load("les-miserables", device=device)
    assert (graph.num_edges, graph.device.type, server.requests) == (254, device, [])


@pytest.mark.parametrize(
    ("name", "hint"),
    [("wiki-vot", "'wiki-Vote'"), ("orkut", "'com-Orkut'"), ("zzz", r"names\(\) lists")],
)
def test_a_misspelt_name(name, hint):
    with pytest.raises(ValueError, match=hint):
        tg.datasets.load(name)


def test_download_once_and_parse_once(tiny, server, monkeypatch, capsys):
    assert tg.datasets.load("TINY-net").nodes == [1, 5, 9]
    monkeypatch.setattr(loading, "read", None)
    assert tg.datasets.load("tiny").nodes == [1, 5, 9]
    assert (server.requests, cached()) == (["/sub/tiny.txt.gz"], [".gz", ".tg"])
    assert capsys.readouterr() == ("", "")


def test_a_progress_bar_on_a_terminal(tiny, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    tg.datasets.load("tiny")
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    "reply",
    [
        (200, None, CONTENT[:20]),
        (200, None, b"<html>Log in to use this network</html>"),
        (200, None, gzip.compress(b"1 5\n")),
        (404, None, b""),
        (None, None, b""),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(tiny, server, reply):
    good, server.reply = server.reply, reply
    with pytest.raises(OSError, match=r"fetch http.*/sub/tiny\.txt\.gz and put it at .*cache/tiny"):
        tg.datasets.load("tiny")
    assert cached() == []
    server.reply = good
    assert tg.datasets.load("tiny").num_edges == 2


def test_a_damaged_cache_is_mended(tiny, server):
    tg.datasets.load("tiny")
    for suffix, downloads in ((".tg", 1), (".gz", 2)):
        next(loading.cache_folder().glob(f"*{suffix}")).write_bytes(CONTENT[:20])
        assert (tg.datasets.load("tiny").num_edges, len(server.requests)) == (2, downloads)
    assert cached() == [".gz", ".tg"]


@pytest.mark.parametrize("place", ["tiny.txt.gz", "snap/tiny.txt.gz", "tiny.txt"])
def test_the_data_folder_comes_first(tiny, server, tmp_path, monkeypatch, place):
    tg.datasets.load("tiny")
    (file := tmp_path / "data" / place).parent.mkdir(parents=True)
    monkeypatch.setenv("TRIGRAPH_DATA", str(tmp_path / "data"))
    file.write_text("2 3\n3 4\n")
    assert tg.datasets.load("tiny").nodes == [2, 3, 4]
    file.write_text("2 3\n")
    with pytest.raises(ValueError, match="has 2 nodes and 1 edges, but tiny-Net has 3 and 2"):
        tg.datasets.load("tiny")
    assert len(server.requests) == 1


def test_a_cache_that_cannot_be_written(tiny, tmp_path, monkeypatch):
    loading.cache_folder().touch()
    (tmp_path / "tiny.txt.gz").write_bytes(CONTENT)
    monkeypatch.setenv("TRIGRAPH_DATA", str(tmp_path))
    assert tg.datasets.load("tiny").num_edges == 2


def test_local_graphs_need_no_downloader(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "cache_folder", cache_folder)
    monkeypatch.setitem(sys.modules, "pooch", None)
    (tmp_path / "tiny.txt.gz").write_bytes(CONTENT)
    monkeypatch.setenv("TRIGRAPH_DATA", str(tmp_path))
    assert tg.datasets.load("tiny").num_edges == 2
    assert tg.datasets.load("les-miserables").num_nodes == 77


def test_nothing_is_downloaded_that_cannot_fit(tiny, server, monkeypatch):
    monkeypatch.setattr(catalogue, "CATALOGUE", (replace(TINY, edges=10**9),))
    monkeypatch.setattr(request, "available_memory", lambda: 8e9)
    with pytest.raises(ValueError, match=r"would need 24\.0 GB"):
        tg.datasets.load("tiny")
    assert server.requests == []
