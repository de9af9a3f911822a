"""The session that opens docs/cli.md prints what the page shows."""

import re
import shlex
from pathlib import Path

from tests.processes import ROOT
from trigraph.cli.commands import COMMANDS
from trigraph.cli.parser import build_parser

PAGE = (ROOT / "docs" / "cli.md").read_text()


def steady(text):
    """Without the times and the error bounds, which differ between machines."""
    return re.sub(r"[\d.]+ s\b|error bound \S+", "", text).split()


def test_the_sessions(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sessions = "".join(re.findall(r"^```console\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
    steps = [step.partition("\n") for step in re.split(r"^\$ ", sessions, flags=re.MULTILINE)[1:]]
    assert len(steps) > 5
    for line, _, shown in steps:
        program, *arguments = shlex.split(line)
        if program == "cat":
            Path(*arguments).write_text(shown)
        else:
            printed = run("", *arguments)
            assert steady(run.said + printed) == steady(shown), line


def test_every_command_and_option_is_described():
    (commands,) = build_parser()._subparsers._group_actions
    assert set(commands.choices) == set(COMMANDS)
    for name, parser in commands.choices.items():
        assert f"`{name}`" in PAGE
        for action in parser._actions[1:]:
            assert not action.option_strings or f"`{action.option_strings[0]}" in PAGE
