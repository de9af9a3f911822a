"""`--distributed`, against what one process prints."""

import io
import json
import os
import re
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from unittest import mock

import pytest

from tests.distributed.launch import ENVIRONMENT, PATIENCE, free_port, launch
from tests.distributed.samples import write_files
from tests.entry_points import entry_point
from tests.processes import ROOT

main = entry_point("console_scripts")

LINES = [
    "pagerank {}/named.csv --weight w --personalization 4 --dangling 5=2 --format json",
    "pagerank les-miserables --top 5 --personalization Cosette --format json",
    "degrees {}/snap.txt --undirected --top 3",
    "pagerank {}/guessed.txt --top 0 --format csv",
]


def _run(line, folder, *more):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main([*line.format(folder).split(), "--device", "cpu", *more])
    return status, out.buffer.getvalue().decode(), err.getvalue()


def _assert_alike(text, expected):
    """Sums across ranks round in another order."""
    if not expected.startswith("{"):
        assert text == expected
        return
    ours, theirs = json.loads(text), json.loads(expected)
    for row, other in zip(ours.pop("scores"), theirs.pop("scores"), strict=True):
        assert row == other | {"score": pytest.approx(other["score"], rel=1e-8)}
    assert ours == pytest.approx(theirs, rel=0.1)


def _documented_script():
    (script,) = re.findall(r"```py\n(.*?)```", (ROOT / "docs/scale.md").read_text(), re.DOTALL)
    exec(script, names := {})
    return names["G"].entries_by_rank


def cases(rank, count, folder, device):
    yield "script", _documented_script
    for line in LINES:
        yield line, partial(_run, line, folder, "--distributed")
    # An error ends the run, so it comes last.
    bad = "pagerank {0}/broken.txt -o {0}/old.csv"
    yield "bad", partial(_run, bad, folder, "--distributed")


@pytest.mark.slow
def test_only_rank_0_speaks(tmp_path):
    write_files(tmp_path)
    (tmp_path / "old.csv").write_text("as it was")
    outcomes = launch(2, __name__, tmp_path)
    assert [outcome.get() for outcome in outcomes["script"]] == [(500, 500)] * 2
    for line in LINES:
        (status, out, err), other = (outcome.get() for outcome in outcomes[line])
        expected = _run(line, tmp_path)
        assert (status, err) == (0, expected[2])
        _assert_alike(out, expected[1])
        assert other == (0, "", "")
    message = _run("pagerank {}/broken.txt", tmp_path)[2].replace("error:", "error: rank 1:")
    assert [outcome.get() for outcome in outcomes["bad"]] == [(2, "", message), (2, "", "")]
    assert (tmp_path / "old.csv").read_text() == "as it was"


@pytest.mark.slow
def test_under_torchrun(tmp_path):
    write_files(tmp_path)
    command = [
        sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2",
        "--master-addr", "127.0.0.1", "--master-port", free_port(),
        "-m", "trigraph", "pagerank", tmp_path / "part-*", "--distributed", "--format", "json",
    ]  # fmt: skip
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True, text=True, timeout=PATIENCE,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    _assert_alike(done.stdout, _run("pagerank {}/snap.txt --format json", tmp_path)[1])


@pytest.mark.parametrize(
    ("option", "words"), [("--distributed", "torchrun"), ("--timeout=5", "needs --distributed")]
)
def test_without_torchrun(option, words):
    status, out, err = _run("pagerank les-miserables", "", option)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert words in err


@pytest.mark.parametrize("backend", ["numba", "scipy"])
def test_a_backend_of_the_host_keeps_the_shards_off_any_gpu(backend):
    with (
        mock.patch("trigraph.cli.distributed.join", return_value=mock.MagicMock(rank=0)),
        mock.patch("trigraph.distributed.read", side_effect=ValueError("far enough")) as read,
    ):
        assert main(["pagerank", "edges.txt", "--distributed", "--backend", backend]) == 2
    assert read.call_args.kwargs["device"] == "cpu"
