"""Replacing a file, through `save` and through the command line."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import trigraph as tg
from tests.processes import ROOT
from trigraph.cli.main import main
from trigraph.io import atomic

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it needs users, signals and locks")


def save(path):
    tg.Graph.from_edges([1], [2]).save(path)


@pytest.fixture
def folder():
    """Open to every user, which `tmp_path` is not."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


def test_a_read_only_file_is_not_replaced(folder, capsys):
    save(path := folder / "g.tg")
    commands = [
        ["convert", "les-miserables", str(path)],
        ["pagerank", "les-miserables", "-o", str(path)],
        ["degrees", "les-miserables", "--plot", str(path)],
    ]
    assert main(commands[0]) == 0  # Another user may not be able to import what this needs.
    path.write_bytes(b"old")
    path.chmod(0o444)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may write anything.
    try:
        with pytest.raises(PermissionError, match=r"g\.tg"):
            save(path)
        assert [main(command) for command in commands] == [2, 2, 2]
        save(folder / "other.tg")
    finally:
        os.seteuid(user)
    assert capsys.readouterr().err.count("g.tg: Permission denied") == 3
    assert (path.read_bytes(), sorted(os.listdir(folder))) == (b"old", ["g.tg", "other.tg"])


def test_ctrl_c_at_any_line_leaves_no_draft(tmp_path):
    path, left = tmp_path / "g.tg", 0

    def interrupt(frame, event, argument):
        nonlocal left
        if frame.f_code.co_filename != atomic.__file__:
            return None
        if event == "line" and (left := left - 1) == 0:
            raise KeyboardInterrupt
        return interrupt

    leftovers, before = [], sys.gettrace()
    while left <= 0:
        path.write_bytes(b"old")
        left = len(leftovers) + 1
        sys.settrace(interrupt)
        try:
            save(path)
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(before)
        assert path.read_bytes() == b"old" or tg.load(path).num_edges == 1
        leftovers.append(len(os.listdir(tmp_path)) - 1)
        save(path)
        assert os.listdir(tmp_path) == ["g.tg"]
    # Only the removal itself, once interrupted, has to wait for the next save.
    assert len(leftovers) > 30
    assert sum(leftovers) <= 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("g.tg", "tg.datasets.load('les-miserables').save(path)"),
        ("g.tg.gz", "main(['convert', 'les-miserables', path])"),
    ],
)
def test_the_next_save_removes_the_draft_of_a_killed_one(tmp_path, name, write):
    script = (
        "import os, sys, trigraph as tg; from trigraph.cli.main import main; path = sys.argv[1]; "
        f"os.fsync = lambda _: (print(flush=True), input()); {write}"
    )
    command = [sys.executable, "-c", script, path := tmp_path / name]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT
    ) as child:
        assert child.stdout.readline() == b"\n"
        drafts = set(tmp_path.rglob("*"))
        save(path)
        assert set(tmp_path.rglob("*")) == drafts | {path} != {path}  # Its writer is alive.
        child.terminate()
        assert child.wait() == -signal.SIGTERM
    (mine := tmp_path / f".{name}.notes.tmp").mkdir()
    save(path)
    assert set(tmp_path.iterdir()) == {path, mine}
