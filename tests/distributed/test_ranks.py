"""Sharded graphs against one process and against a dense solve, on real ranks.

`cases` runs on every rank, in one launch for each size of the world. The checks read the outcomes.
"""

import os
import pickle
import re
import warnings
from functools import cache, partial
from importlib.util import find_spec

import numpy as np
import pytest
import torch

import trigraph as tg
from tests.algorithms.oracles import assert_certified, solved
from tests.distributed.launch import launch
from tests.distributed.samples import DEGREES, FILES, GRAPHS, RANKINGS, share, write_files
from tests.internals import exchange_in_pieces_of, shard_of

NAN = float("nan")


# What the last rank alone adds to good edges, and the error that every rank must raise.
BAD_EDGES = {
    "text": ({"src": [1, "b"]}, ValueError, "64-bit integers, but one is 'b'"),
    "huge": ({"dst": [1, 2**64]}, ValueError, f"64-bit integers, but one is {2**64}"),
    "lengths": ({"src": [1]}, ValueError, "one length"),
    "not a sequence": ({"dst": 5}, TypeError, "dst must be a sequence"),
    "nan": ({"weights": [1, NAN]}, ValueError, "2 -- 3 has the weight nan"),
    "clash": ({"src": [5, 6], "dst": [6, 5]}, ValueError, "5 -- 6 is listed both ways"),
    "gradients": ({"weights": torch.ones(2, requires_grad=True)}, ValueError, "no gradients"),
    "device": ({"device": "abacus"}, ValueError, "no torch device"),
}
BAD_ARGUMENTS = {
    "alpha": ({"alpha": 2}, ValueError, "alpha must be"),
    "weight": ({"weight": "cost"}, ValueError, "no weights named 'cost'"),
    "seed": ({"personalization": {-5: 1}}, ValueError, "not nodes: -5"),
    "tracked": ({"dangling": torch.ones(60, requires_grad=True)}, ValueError, "no gradients"),
}
# These are faults only if another rank differs.
DISAGREEMENTS = {
    "other direction": "disagree on directed: False on rank 0, and True on rank",
    "no weights": "rank 0 passed weights, but rank . passed edges without",
    "other tol": "disagree on tol: 1e-06 on rank 0, and 0.001 on rank",
    "other seeds": "disagree on personalization",
    "other graph": "disagree on the graph",
    "other call": "disagree on what to do: pagerank on rank 0, and degree on rank",
}
BAD_FILES = {
    "short.txt": "short.txt, line 1: the header promises 400 edges, but the file has 399",
    "broken.txt": "broken.txt, line 394: '5' is too short",
    "word.txt": "word.txt: the ids of a sharded graph must be 64-bit integers",
    "mixed-*": "mixed-1 has weights, but .*mixed-0 has none",
    "types.csv": "some edges are directed and some are not",
    "bipartite.txt": "two kinds of node",
    "matrix.mtx": "this is Matrix Market, and only edge lists and Parquet",
    "absent-*": "there is no such file",
    ".": "is a folder",
}


def _inside(graph):
    """What a rank holds, on the host."""
    matrix, wire = shard_of(graph)
    names = "num_nodes", "num_edges", "directed", "weighted", "entries_by_rank", "rank"
    facts = {name: getattr(graph, name) for name in names}
    return facts | {"nodes": list(graph.nodes), "matrix": matrix, "wire": wire}


def _is_run(options, count, device):
    """Triton's interpreter is slow, so it serves only the world with a rank that has no rows."""
    if options.get("backend") == "triton":
        interpreted = count == 3 and os.environ.get("TRITON_INTERPRET") == "1"
        return find_spec("triton") and (device == "cuda" or interpreted)
    return "backend" not in options or device == "cpu"


def cases(rank, count, folder, device):
    exchange_in_pieces_of(150, device)  # An exchange then takes several rounds.
    last = rank == count - 1

    @cache
    def graph(name):
        edges = share(GRAPHS[name], rank, count)
        if device == "cuda" and name == "weights":
            edges |= {key: torch.as_tensor(edges[key]).cuda() for key in ("src", "dst", "weights")}
            return tg.distributed.from_edges(**edges)
        return tg.distributed.from_edges(**edges, device=device)

    def rank_nodes(name, **options):
        return tg.pagerank(graph(name), **options)

    def degrees(name):
        sharded = graph(name)
        return [(tg.degree(sharded, *how), tg.degree_stats(sharded, *how)) for how in DEGREES]

    def build(then=repr, **changes):
        good = {
            "src": [1, 2],
            "dst": [2, 3],
            "weights": [1, 2],
            "directed": False,
            "device": device,
        }
        return len(then(tg.distributed.from_edges(**good | (changes if last else {}))))

    def read(name, **options):
        return _inside(tg.distributed.read(folder / name, **options, device=device))

    def too_few_passes():
        with pytest.raises(tg.ConvergenceError, match="max_iter=3 passes") as caught:
            tg.pagerank(graph("weights"), max_iter=3)
        return caught.value.result

    def lifted():
        lift = tg.datasets.lift(tg.Graph.from_edges(**GRAPHS["gaps"], device="cpu"), 1000)
        ends = np.asarray(lift.nodes)[np.stack(lift.to_scipy().nonzero())[:, rank::count]]
        exchange_in_pieces_of(1 << 16, device)
        sharded = tg.distributed.from_edges(*ends, device=device)
        return tg.pagerank(sharded, tol=1e-9, hub_threshold=32), sharded.entries_by_rank

    # The faults come first: all that follows shows that the ranks are still in step.
    graph("weights"), graph("counted")
    for name, (changes, *_) in BAD_EDGES.items():
        yield ("bad", name), partial(build, **changes)
    for name, (changes, *_) in BAD_ARGUMENTS.items():
        yield ("bad", name), partial(rank_nodes, "weights", **(changes if last else {}))
    for name in BAD_FILES:
        yield ("bad", name), partial(read, name)
    yield "other direction", partial(build, directed=True)
    yield "no weights", partial(build, weights=None)
    yield "other tol", partial(rank_nodes, "weights", tol=1e-3 if last else 1e-6)
    yield "other seeds", partial(rank_nodes, "weights", personalization={rank: 1})
    yield "other graph", partial(rank_nodes, "counted" if last else "weights")
    yield "other call", lambda: len((tg.degree if last else tg.pagerank)(graph("weights")))
    yield "negative", partial(build, tg.pagerank, src=[8, 9], weights=[1, -2])
    yield "too few passes", too_few_passes
    for name in "hits", "row_normalize", "explain", "Graph":
        yield ("refused", name), lambda name=name: getattr(tg, name)(graph("weights"))
    yield "pickled", lambda: pickle.dumps(graph("weights"))

    for name in GRAPHS:
        yield ("graph", name), lambda name=name: _inside(graph(name))
        yield ("degrees", name), partial(degrees, name)
    for case, (name, options) in RANKINGS.items():
        if _is_run(options, count, device):
            yield ("pagerank", case), partial(rank_nodes, name, **options)
    yield "again", partial(rank_nodes, "weights")
    for name, (_, options) in FILES.items():
        yield ("read", name), partial(read, name, **options)
    yield "pattern", partial(read, "part-*")
    yield "lift", lifted


WORLDS = [
    *((count, "cpu") for count in (1, 2, 3)),
    pytest.param((1, "cuda"), marks=pytest.mark.gpu),  # over NCCL
    pytest.param((2, "cuda"), marks=pytest.mark.gpu),  # over gloo, if they have to share a GPU
]


class World:
    def __init__(self, count, device, folder):
        write_files(folder)
        self.count, self.device, self.folder = count, device, folder
        self.outcomes = launch(count, __name__, folder, device)

    def values(self, case):
        assert len(self.outcomes[case]) == self.count
        return [outcome.get() for outcome in self.outcomes[case]]

    def assert_raised(self, case, kind, pattern):
        errors = [outcome.error for outcome in self.outcomes[case]]
        assert all(isinstance(error, kind) for error in errors), (case, errors)
        assert len({str(error) for error in errors}) == 1, (case, errors)
        assert re.search(pattern, str(errors[0])), (case, errors)

    def assert_holds(self, case, whole):
        """The shards together are the graph, to the bit, and each row lies on one rank."""
        shards = self.values(case)
        for rank, shard in enumerate(shards):
            for name in "num_nodes", "num_edges", "directed", "weighted", "nodes":
                assert shard[name] == getattr(whole, name), (case, name)
            assert shard["rank"] == rank
            assert shard["entries_by_rank"] == tuple(each["matrix"].nnz for each in shards)
        expected = whole.T.to_scipy()
        lengths = np.stack([np.diff(shard["matrix"].indptr) for shard in shards])
        assert np.array_equal(lengths.max(0), np.diff(expected.indptr)), case
        for part in "indices", "data":
            joined = np.concatenate([getattr(shard["matrix"], part) for shard in shards])
            assert np.array_equal(joined, getattr(expected, part)), (case, part)


def _single(name, device="cpu"):
    """Repeats add up in another order on a GPU, so bits are compared on one kind of device."""
    return tg.Graph.from_edges(**GRAPHS[name], device=device)


def _exact(name, alpha=0.85, weight="weight", personalization=None, dangling=None, **_):
    graph = _single(name)
    matrix = tg.Graph(graph, weight=weight).to_scipy().toarray()
    vectors = (v and [v.get(node, 0) for node in graph.nodes] for v in (personalization, dangling))
    return solved(matrix, alpha, *vectors)


def check_graphs(world):
    for name in GRAPHS:
        world.assert_holds(("graph", name), _single(name, world.device))
    direct = world.device == "cuda" and world.count <= torch.cuda.device_count()
    assert world.values(("graph", "gaps"))[0]["wire"] == ("cuda" if direct else "cpu")


def check_files(world):
    for name, (_, options) in FILES.items():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            whole = tg.read(world.folder / name, **options, device=world.device)
        world.assert_holds(("read", name), whole)
        expected = tuple(str(each.message) for each in caught if each.category is UserWarning)
        assert [each.warnings for each in world.outcomes["read", name]] == [expected] * world.count
    world.assert_holds("pattern", tg.read(world.folder / "snap.txt", device="cpu"))


def check_pagerank(world):
    plain = "scipy" if world.device == "cpu" else "torch"
    for case, (name, options) in RANKINGS.items():
        if not _is_run(options, world.count, world.device):
            continue
        first, *others = world.values(("pagerank", case))
        for other in others:
            assert (other.error_bound, other.passes) == (first.error_bound, first.passes), case
            assert other.top(len(other)) == first.top(len(first)), case
        assert list(first) == _single(name).nodes, case
        assert first.backend == options.get("backend", plain), case
        if len(first):
            assert_certified(first, _exact(name, **options), options.get("tol", 1e-6))
            alone = tg.pagerank(_single(name, world.device), **options | {"backend": "torch"})
            assert abs(first.passes - alone.passes) <= 2, case
    assert world.values("again")[0] == world.values(("pagerank", "weights"))[0]
    for result in world.values("too few passes"):
        assert result.error_bound > 1e-6
        assert_certified(result, _exact("weights"), 2 / 0.15)


def check_a_lift(world):
    for ranks, entries in world.values("lift"):
        assert ranks.backend == ("numba" if world.device == "cpu" else "triton")
        assert_certified(ranks, np.repeat(_exact("gaps"), 1000) / 1000, 1e-9)
        assert max(entries) <= 1.001 * np.mean(entries)


def check_degrees(world):
    for name in GRAPHS:
        single = _single(name)
        for results in world.values(("degrees", name)):
            for how, (scores, stats) in zip(DEGREES, results, strict=True):
                values, expected = scores.to_numpy(), tg.degree(single, *how).to_numpy()
                np.testing.assert_allclose(values, expected, rtol=1e-14, strict=True)
                alone = tg.degree_stats(single, *how)
                assert stats.direction == how[0]
                for figure in "num_nodes", "isolated", "self_loops", "max", "mean":
                    assert getattr(stats, figure) == pytest.approx(getattr(alone, figure), 1e-13, 0)
                assert how[1] or stats.histogram == alone.histogram


def check_balance(world):
    def entries(name):
        return world.values(("graph", name))[0]["entries_by_rank"]

    # Two thirds of the listed edges of "repeats" are one edge.
    for name in "gaps", "undirected", "repeats":
        longest = tg.degree(_single(name), "in").to_numpy().max()
        assert max(entries(name)) <= np.mean(entries(name)) + longest, name
    assert 199 <= max(entries("hub")) <= (201 if world.count == 1 else 200)
    assert sorted(entries("one loop")) == [0] * (world.count - 1) + [1]


def check_faults(world):
    culprit = f"^rank {world.count - 1}: .*" if world.count > 1 else ""
    for name, (_, kind, pattern) in (BAD_EDGES | BAD_ARGUMENTS).items():
        world.assert_raised(("bad", name), kind, pattern if name == "clash" else culprit + pattern)
    for name, pattern in BAD_FILES.items():
        world.assert_raised(("bad", name), ValueError | FileNotFoundError, pattern)
    for name, pattern in DISAGREEMENTS.items() if world.count > 1 else ():
        world.assert_raised(name, ValueError, pattern)
    world.assert_raised("negative", ValueError, "(9 -- 3|3 -- 9) has the weight -2.0")
    world.assert_raised("pickled", TypeError, "cannot be pickled")
    for name in "hits", "row_normalize", "explain", "Graph":
        world.assert_raised(("refused", name), TypeError, "ShardedGraph")


CHECKS = [check for name, check in list(globals().items()) if name.startswith("check_")]


@pytest.mark.slow
@pytest.mark.parametrize("setup", WORLDS, ids=lambda setup: "{}-{}".format(*setup))
def test_ranks(setup, tmp_path):
    """One test for each launch, so that parallel test workers do not each start their own."""
    world, failures = World(*setup, tmp_path), []
    for check in CHECKS:
        try:
            check(world)
        except Exception as failure:
            failures.append(failure)
    if failures:
        raise ExceptionGroup("some checks failed", failures)


def test_without_torchrun():
    with pytest.raises(ValueError, match="start it with `torchrun"):
        tg.distributed.from_edges([1], [2])
    with pytest.raises(ValueError, match="timeout must be above 0"):
        tg.distributed.read("graph.txt", timeout=0)
