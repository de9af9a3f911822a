"""A command under torchrun. Every rank computes, and only rank 0 speaks."""

from __future__ import annotations

import io
import os
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import cast

from trigraph import distributed
from trigraph.cli import commands, destination, inputs, output
from trigraph.cli.terminal import progress
from trigraph.datasets import catalogue
from trigraph.distributed.edges import spread
from trigraph.distributed.ranks import TIMEOUT, Ranks, join
from trigraph.graph import Graph
from trigraph.kernels.choice import ON_THE_HOST


def run(options: Namespace, until_told: ExitStack) -> None:
    """`until_told` is closed once the caller has printed any error."""
    with _without_stdout():  # Some versions of gloo report their connections there.
        ranks = join(TIMEOUT if options.timeout is None else options.timeout)
    with ExitStack() as silence:
        if ranks.rank:
            silence.enter_context(redirect_stderr(io.StringIO()))
            options.top, options.plot = 0, None
        try:
            with ranks.agreed("choose the output"):
                place = None if ranks.rank else destination.choose(options)
            with progress(f"loading {options.graph}"):
                loaded = _load(options, ranks)
            with progress(options.command):
                result = commands.COMMANDS[options.command](loaded, options)
        except Exception:
            # Rank 0 has the same error. torchrun would stop it as soon as another rank ends.
            if ranks.rank and ranks.in_step:
                until_told.push(silence.pop_all())
                with suppress(Exception), ranks.agreed("wait for rank 0 to end"):
                    raise
            raise
    if place is not None:
        output.write(result, place)


def _load(options: Namespace, ranks: Ranks) -> inputs.Loaded:
    start, name = time.perf_counter(), options.graph
    device = options.device or ("cpu" if options.backend in ON_THE_HOST else None)
    if name == "-":
        raise ValueError("the ranks cannot share standard input; name a file")
    if options.label is not None:
        raise ValueError("--label is for GraphML, GEXF and GML, which the ranks cannot share")
    if options.bipartite:
        raise ValueError("the ranks cannot share a graph with two sides; leave out --bipartite")
    if catalogue.official_name(name) and not Path(name).is_file():
        on_host = Namespace(**vars(options) | {"device": "cpu", "backend": None})
        graph = spread(lambda: inputs.load(on_host).graph, ranks, device)
    else:
        keys = "directed", "weight", "source", "target", "duplicates", "encoding"
        reading = {key: vars(options)[key] for key in keys}
        graph = distributed.read(name, **reading, device=device, timeout=ranks.timeout)
    # The commands that have --distributed use only what both kinds of graph offer.
    return inputs.Loaded(cast(Graph, graph), time.perf_counter() - start)


@contextmanager
def _without_stdout() -> Iterator[None]:
    sys.stdout.flush()
    with open(os.devnull, "w") as nowhere, open(os.dup(1), "w") as kept:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(kept.fileno(), 1)
