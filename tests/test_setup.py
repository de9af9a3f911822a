"""The scripts that set up a clone."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.processes import ROOT, python

pytestmark = pytest.mark.slow


@pytest.fixture
def clone(tmp_path):
    """The source as Git checks it out where it makes no symbolic links."""
    ignore = shutil.ignore_patterns("__pycache__", "kernels", "datasets")
    for folder in ".ci", "trigraph", "kernels", "datasets", "benchmarks":
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=ignore)
    for folder in "kernels", "datasets":
        (tmp_path / "trigraph" / folder).write_text(f"../{folder}")
    for pattern in "*.sh", "*.txt", "*.cfg", "*.toml":
        for file in ROOT.glob(pattern):
            shutil.copy(file, tmp_path)
    return tmp_path


def test_a_clone_without_links_runs_its_own_code(clone):
    script = """
        import trigraph as tg
        print(tg.pagerank(tg.datasets.load("les-miserables")).top(1)[0][0])
        print(tg.kernels.__file__, tg.datasets.__file__, sep="\\n")
    """
    files = [str(clone / folder / "__init__.py") for folder in ("kernels", "datasets")]
    assert python(script, cwd=clone).splitlines() == ["Valjean", *files]


def test_mypy_sees_every_package_in_a_clone_without_links(clone):
    pytest.importorskip("mypy")
    (clone / "pyproject.toml").write_text('[tool.mypy]\npackages = ["trigraph"]\n')
    for file in clone.rglob("*.py"):
        file.write_text("")
    for folder in "kernels", "datasets":
        (clone / folder / "wrong.py").write_text("number: int = 'text'\n")
    command = ["bash", "-ec", 'source .ci/venv.sh; python="$0"; run_mypy', sys.executable]
    done = subprocess.run(command, cwd=clone, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("wrong.py:1: error")) == (1, 2)


@pytest.mark.parametrize("script", ["run.sh", "test.sh"])
@pytest.mark.parametrize("minor", [10, 15, None])
def test_a_python_that_the_pins_do_not_serve(clone, script, minor):
    if minor:
        (clone / "python").write_text(
            f'#!/bin/sh\n[ "$1" = -c ] || exec echo Python 3.{minor}.0\n'
            f'exec "{sys.executable}" -c "import sys; sys.version_info = (3, {minor}, 0); $2"\n'
        )
        (clone / "python").chmod(0o755)
    environment = os.environ | {"PYTHON": str(clone / "python")}
    done = subprocess.run(["bash", clone / script], env=environment, capture_output=True, text=True)
    assert (done.returncode, (clone / ".venv").exists()) == (1, False)
    assert "need Python 3.11 to 3.14" in done.stderr
    assert (f"is Python 3.{minor}.0" if minor else "is missing") in done.stderr
