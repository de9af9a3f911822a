"""Every example runs: the scripts, the docs' code blocks and the docstrings'."""

import doctest
import pkgutil
import re
from importlib import import_module

import pytest

import trigraph
from benchmarks.entry_points import backend_path
from tests.processes import ROOT, python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)

PRINTED = {
    "explain_payments.py": "farm ranks highest, with 0.296:\n  70% from mill",
    "karate_attention.py": "loss",
    "prune_similarities.py": "Its row sums to 1.0",
    "rank_a_file.py": "'install'",
    "recommend.py": "Napoleon should meet Valjean",
    "recommend_items.py": "5,000 suggestions for 500 users, 0 of them seen before",
    "train_graphsage.py": "Only the model that sees the edges has learned the groups",
}


@pytest.mark.slow
@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples(script):
    printed = python(f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')")
    assert PRINTED[script.name] in printed


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda path: path.name
)
def test_code_blocks(page, tmp_path):
    script = "\n".join([*BLOCK.findall(page.read_text()), "print('reached the end')"])
    assert python(script, cwd=tmp_path, PYTHONPATH=backend_path(tmp_path)).endswith("the end")


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(trigraph.__path__, "trigraph.")]
    documented = (name for name in names if ".gpu." not in name and "__main__" not in name)
    results = [doctest.testmod(import_module(name)) for name in documented]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 10
