"""The command line: load a graph, compute a report, and write it."""

from __future__ import annotations

import os
import re
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack

from trigraph.cli.parser import parse
from trigraph.cli.terminal import progress, say
from trigraph.errors import ConvergenceError
from trigraph.sharded import RankLostError

BAD_INPUT, NOT_CONVERGED, RANK_LOST, INTERRUPTED, PIPE_CLOSED = 2, 1, 3, 130, 141

# The library's messages name keyword arguments. Here they name options.
_ADVICE = (
    (r"\bweight=(?:None|False)", "--no-weight"),
    (r"\bdirected=False", "--undirected"),
    (r"\bbipartite=True in Graph.from_table or trigraph.read|\bbipartite=True", "--bipartite"),
    (r"use Graph\(G.to_scipy\(\), nodes=G.nodes\)", "pass --duplicates sum"),
    (r"; raise it or pass None", "; raise it or leave it out"),
    (r"\bencoding=(?=')", "--encoding "),
    (r"\bencoding=", "--encoding"),
    (r"\bmax_iter\b=?(?=\d)", "--max-iter "),
    (r"\blarge max_iter\b", "large --max-iter"),
    (r"\b(source|target|weight|label|duplicates|device|backend|tol|alpha)=(?=['\"\d])", r"--\1 "),
    (r"\b(source|target|weight|label|mass|device|backend|top|epsilon)=(?=[ ,]|$)", r"--\1"),
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    with ExitStack() as until_told:
        return _main(argv, until_told)


def _main(argv: Sequence[str] | None, until_told: ExitStack) -> int:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _tell("warning", message)
            _run(parse(argv), until_told)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except ConvergenceError as error:
        _tell("error", error)
        return BAD_INPUT if isinstance(error, ValueError) else NOT_CONVERGED
    except RankLostError as error:
        _tell("error", error)
        return RANK_LOST
    except OSError as error:
        _tell("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return BAD_INPUT
    except (ValueError, TypeError, ModuleNotFoundError) as error:
        _tell("error", error)
        return BAD_INPUT
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and not re.search("(of|allocate) memory", str(error)):
            raise
        _tell("error", f"there is not enough memory for this graph. {error}")
        return BAD_INPUT
    return 0


def _run(options: Namespace, until_told: ExitStack) -> None:
    from trigraph.cli import destination

    if vars(options).get("distributed"):
        from trigraph.cli import distributed

        distributed.run(options, until_told)
        return
    place = destination.choose(options)
    with progress(f"loading {options.graph}"):
        from trigraph.cli import commands, inputs, output

        loaded = inputs.load(options)
    with progress(options.command):
        result = commands.COMMANDS[options.command](loaded, options)
    output.write(result, place)


def _tell(kind: str, message: object) -> None:
    text = " ".join(str(message).strip().split("\n"))
    for pattern, option in _ADVICE:
        text = re.sub(pattern, option, text)
    say(f"trigraph: {kind}: {text}")


def _discard_output() -> None:
    """Python flushes standard output once more at exit, and would complain of the pipe again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
