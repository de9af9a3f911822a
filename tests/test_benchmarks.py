"""The suites still run and still check their answers. Nothing here is about speed."""

import pkgutil
import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

import trigraph as tg
from benchmarks import __main__ as driver
from benchmarks import overview, solvers, suites

NAMES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name in NAMES if not import_module(f"{suites.__name__}.{name}").NEEDS_GPU]
)
def test_cpu_suites_write_their_pages(name, tmp_path, monkeypatch):
    if not all(map(find_spec, ["igraph", "networkit", "fast_pagerank", "sklearn"])):
        pytest.skip("the peers in requirements-dev.txt are not installed")
    monkeypatch.setattr(sys, "argv", ["benchmarks", name, "--quick", "--out", str(tmp_path)])
    driver.main()
    page = (tmp_path / f"{name}.md").read_text()
    assert "- Hardware: " in page
    assert "| --- |" in page


def test_the_overview_shows_the_recorded_figures():
    assert (driver.RESULTS / "overview.svg").read_text() == overview.draw(driver.RESULTS)


def test_a_wrong_answer_fails_the_check():
    ranks = tg.pagerank(np.ones((2, 2)))
    assert solvers.check(ranks, np.array([0.5, 0.5])) == 0
    with pytest.raises(AssertionError):
        solvers.check(ranks, np.array([0.5 + 1e-6, 0.5 - 1e-6]))
