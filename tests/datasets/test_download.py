"""Downloads that break, from a server on the loopback address."""

import gzip
import http.server
import random
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import trigraph as tg
from trigraph.datasets import catalogue, download, loading

pytest.importorskip("pooch")

EDGES = 40_000
PIECE = 40_000  # The bytes that arrive before a cut.


def cycle(seed):
    """A file for the dataset. Unpacked, it has the same length for every seed."""
    ids = random.Random(seed).sample(range(10**5, 10**6), EDGES)
    packed = gzip.compress("".join(f"{ids[i - 1]} {ids[i]}\n" for i in range(EDGES)).encode())
    return SimpleNamespace(nodes=sorted(ids), content=packed)


OLD, NEW = cycle(0), cycle(1)


class Handler(http.server.BaseHTTPRequestHandler):
    """Each request takes the next of `server.faults`: a status, "hang up" or "cut"."""

    def do_GET(self):
        server = self.server
        fault = server.faults.pop(0) if server.faults else None
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        server.starts.append(start := int(asked[1]) if asked else 0)
        if fault == "hang up":
            return
        status, headers, body = 200, dict(server.headers), server.content
        if isinstance(fault, int):
            status, body = fault, b"sorry"
        elif asked and server.ranges and start >= len(body):
            status, headers["Content-Range"], body = 416, f"bytes */{len(body)}", b""
        elif asked and server.ranges:
            start = server.ranges(start)
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
            status, body = 206, body[start:]
        self.send_response(status)
        for header in (headers | {"Content-Length": len(body)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body[:PIECE] if fault == "cut" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """`starts` has the first byte that each request asked for, and `pauses` the waits between."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(content=OLD.content, headers={"ETag": '"1"'}, ranges=int)
        vars(server).update(faults=[], starts=[], pauses=[], handle_error=lambda *_: None)
        dataset = catalogue.Dataset("ring", True, EDGES, EDGES, "Nobody", "ring.txt.gz")
        monkeypatch.setattr(catalogue, "CATALOGUE", (dataset,))
        monkeypatch.setattr(catalogue, "SNAP", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(loading, "cache_folder", lambda: tmp_path)
        monkeypatch.setattr(download, "time", SimpleNamespace(sleep=server.pauses.append))
        monkeypatch.delenv("TRIGRAPH_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def load():
    return tg.datasets.load("ring").nodes


def break_off(server):
    """A load that ends with a piece of the file in the cache."""
    server.faults = ["cut", *[503] * 4]
    with pytest.raises(OSError, match=r"503 .* load it again to go on after the first \d+,\d+"):
        load()
    server.starts.clear()


def test_the_pauses_grow(server):
    server.faults = [503, "hang up", 429, 502]
    assert (load(), server.pauses) == (OLD.nodes, [0.5, 1, 2, 4])


@pytest.mark.parametrize(("asked", "pause"), [("7", 7), ("86400", 60), ("soon", 0.5)])
def test_the_server_may_ask_for_a_pause(server, asked, pause):
    server.faults, server.headers = [503], {"Retry-After": asked}
    assert (load(), server.pauses) == (OLD.nodes, [pause])


@pytest.mark.parametrize(("fault", "requests"), [(404, 1), (403, 1), (503, 5), ("hang up", 5)])
def test_giving_up(server, tmp_path, fault, requests):
    server.faults = [fault] * 9
    with pytest.raises(OSError, match="could not be downloaded"):
        load()
    assert (len(server.starts), list(tmp_path.iterdir())) == (requests, [])


def test_it_goes_on_for_as_long_as_it_makes_progress(server, tmp_path):
    server.faults = ["cut"] * 99
    assert load() == OLD.nodes
    assert len(server.starts) > 5
    assert server.starts == sorted(set(server.starts))
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".gz", ".tg"]


@pytest.mark.parametrize("headers", [{"ETag": '"1"'}, {}])
def test_the_next_load_goes_on(server, headers):
    server.headers = headers
    break_off(server)
    assert load() == OLD.nodes
    assert [PIECE / 2 < start < PIECE for start in server.starts] == [True]


def test_ctrl_c_after_the_last_byte_loses_nothing(server, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loading, "read", interrupt)
        with pytest.raises(KeyboardInterrupt):
            load()
    assert (load(), server.starts) == (OLD.nodes, [0, len(OLD.content) - 1])


@pytest.mark.parametrize("sign", ["ETag", "Last-Modified", "length"])
def test_a_file_that_has_changed_is_fetched_afresh(server, sign):
    # Without compression, no checksum would notice two halves of different files.
    server.content, server.headers = gzip.decompress(OLD.content), {sign: "1"}
    break_off(server)
    server.content = gzip.decompress(NEW.content) + b"\n" * (sign == "length")
    server.headers = {sign: "2"}
    assert (load(), server.starts[1:]) == (NEW.nodes, [0])


def test_a_file_that_has_become_shorter_than_what_arrived(server):
    break_off(server)
    server.content = b"1 2\n"
    with pytest.raises(OSError, match="has 2 nodes and 1 edges"):
        load()
    assert server.starts[1:] == [0]


@pytest.mark.parametrize("ranges", [None, lambda start: start - 9], ids=["ignored", "wrong"])
def test_a_server_without_ranges(server, ranges):
    server.ranges, server.faults = ranges, ["cut"]
    assert load() == OLD.nodes


def test_a_server_that_always_breaks_at_one_place(server):
    server.ranges, server.faults = None, ["cut"] * 99
    with pytest.raises(OSError, match="could not be downloaded"):
        load()
    assert len(server.starts) == 5


def test_a_body_that_is_unpacked_on_its_way_is_not_resumed(server):
    server.headers, server.faults = {"Content-Encoding": "gzip"}, ["cut"]
    assert (load(), server.starts[-1]) == (OLD.nodes, 0)


def test_two_at_once_share_one_download(server):
    with ThreadPoolExecutor(2) as pool:
        loads = [pool.submit(load) for _ in range(2)]
    assert ([each.result() for each in loads], server.starts) == ([OLD.nodes] * 2, [0])
