"""What only a process of its own can show."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.processes import python
from trigraph.cli.parser import build_parser

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
TRIGRAPH = [sys.executable, "-m", "trigraph"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "trigraph", "pagerank", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--alpha" in done.stdout
    assert imported & {"argparse", "torch", "numpy", "pyarrow"} == {"argparse"}


def test_no_command_imports_torch_without_a_gpu(tmp_path):
    (tmp_path / "g.csv").write_text("source,target\na,b\nb,c\nc,a\nc,d\n")
    script = """
        import sys
        from trigraph.cli.commands import COMMANDS
        from trigraph.cli.main import main
        from trigraph.cli.parser import MEASURES

        forms = {
            "paths": ["--from a", "--from a --to d --duplicates sum"],
            "centrality": [f"--measure {measure}" for measure in MEASURES],
            "recommend": ["", "--bipartite --node a", "--epsilon 1e-4"],
            "components": ["", "--connection strong"],
            "communities": ["", "--method louvain", "--method label-propagation"],
        }
        for command in COMMANDS:
            for form in forms.get(command, [""]):
                assert main(f"{command} g.csv {form} -o out.json".split()) == 0
        print(sorted({"torch", "triton", "pandas"} & set(sys.modules)))
    """
    assert python(script, cwd=tmp_path, PYTHONPATH=str(ROOT), CUDA_VISIBLE_DEVICES="") == "[]"


def test_a_closed_pipe_ends_quietly(tmp_path):
    (path := tmp_path / "chain.txt").write_text("".join(f"{i} {i + 1}\n" for i in range(50_000)))
    with subprocess.Popen(
        [*TRIGRAPH, "convert", path], stdout=PIPE, stderr=PIPE, cwd=ROOT
    ) as child:
        assert child.stdout.readline() == b"source,target\n"
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


def test_ctrl_c_ends_quietly():
    # A shell starts its background jobs with the signal ignored.
    start = "import runpy, signal; signal.signal(2, signal.default_int_handler); "
    command = [sys.executable, "-c", start + "runpy.run_module('trigraph', run_name='__main__')"]
    with subprocess.Popen([*command, "pagerank", "-"], stdin=PIPE, stderr=PIPE, cwd=ROOT) as child:
        child.stdin.write(b"1 2\n" * 100_000)  # More than a pipe holds, so the child is reading.
        child.stdin.flush()
        child.send_signal(signal.SIGINT)
        assert (child.communicate()[1], child.returncode) == (b"", 130)


@pytest.fixture
def run_script(tmp_path):
    """run.sh, with a set-up that only echoes what Python would be given."""
    shutil.copy(ROOT / "run.sh", tmp_path)
    (tmp_path / ".ci").mkdir()
    (tmp_path / ".ci" / "venv.sh").write_text("python=echo; use_venv() { :; }")
    script = ["bash", tmp_path / "run.sh"]
    return lambda line: subprocess.check_output([*script, *line.split()], text=True).split()[2:]


def test_the_run_script_has_a_default_graph(run_script):
    assert run_script("") == ["pagerank", "les-miserables"]
    assert run_script("--top=3 -o x") == ["pagerank", "les-miserables", "--top=3", "-o", "x"]
    assert run_script("-") == ["pagerank", "-"]


def test_the_run_script_knows_which_options_take_a_value(run_script):
    (commands,) = build_parser()._subparsers._group_actions
    for action in commands.choices["pagerank"]._actions:
        for option in action.option_strings:
            line = option if action.nargs == 0 else f"{option} x"
            assert run_script(line) == ["pagerank", "les-miserables", *line.split()]
            assert run_script(f"{line} g.txt") == ["pagerank", *line.split(), "g.txt"]
