import pytest

from trigraph.cli.main import main


@pytest.fixture
def run(capsys):
    """What a command that succeeds prints. `run.said` is its standard error."""

    def run(line, *more):
        status = main([*line.split(), *more])
        out, run.said = capsys.readouterr()
        assert status == 0, run.said
        return out

    return run
