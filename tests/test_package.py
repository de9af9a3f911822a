"""The package, as each way of installing it leaves it."""

import configparser
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec

import pytest

import trigraph as tg
from tests.processes import ROOT, python

FOLDERS = {"trigraph": "trigraph", "kernels": "trigraph.kernels", "datasets": "trigraph.datasets"}

USE = """
    import trigraph as tg
    print(round(tg.pagerank(tg.datasets.grid(2))[0], 6), tg.kernels.spmv.__name__, tg.__file__)
"""


def test_setup_cfg_lists_every_package():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    found = {
        ".".join([name, *init.parent.relative_to(ROOT / folder).parts])
        for folder, name in FOLDERS.items()
        for init in (ROOT / folder).rglob("__init__.py")
    }
    assert set(config["options"]["packages"].split()) == found


@pytest.mark.parametrize("package", [tg, tg.kernels, tg.datasets], ids=lambda p: p.__name__)
def test_every_public_name_resolves(package):
    assert [name for name in dir(package) if not name.startswith("_")] == sorted(package.__all__)
    for name in package.__all__:
        assert getattr(package, name).__doc__


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kernels", "datasets"])
def test_the_bare_names_refuse_to_import(name):
    script = f"try: import {name}\nexcept ImportError as error: print(error)"
    assert f"import this package as trigraph.{name}" in python(script)


@pytest.mark.slow
@pytest.mark.skipif(not find_spec("build"), reason="the package `build` is not installed")
def test_a_wheel_built_from_the_sdist(tmp_path):
    source = tmp_path / "source"
    for folder in FOLDERS:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=ignore)
    for file in "setup.cfg", "pyproject.toml", "README.md":
        shutil.copy(ROOT / file, source)
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(command, check=True, capture_output=True)

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = wheel.namelist()
        wheel.extractall(tmp_path / "site")
    assert {name.split("/")[0] for name in names} == {
        "trigraph",
        f"trigraph-{tg.__version__}.dist-info",
    }
    assert "trigraph/py.typed" in names
    printed = python(USE, cwd=tmp_path, PYTHONPATH=str(tmp_path / "site"))
    assert printed == f"0.25 spmv {tmp_path / 'site' / 'trigraph' / '__init__.py'}"
