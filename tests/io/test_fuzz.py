"""Seeded random files: what common programs write reads back, and damage is a ValueError."""

import csv
import io
import random
import warnings
from functools import partial
from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from tests.io.files import edges, facts
from trigraph.io import text

ENDS = ["\n", "\r\n", "\r"]
WORDS = ["a", "NA", "007", "7", "C#", "José", "x_1", "50%", "O'Neil", "-", "1.5", "null"]
PHRASES = ["New York", "Doe, J.", 'the "Boss"', "a;b", "p|q", "#tag"]


def random_file(rng):
    """The bytes of a file in a random form, and the edges that it stands for."""
    separator, header = rng.choice(",;\t |"), rng.random() < 0.6
    ids = rng.choice([[0, 3, 17, 2**40, -4], WORDS, WORDS + PHRASES * header])
    count, weighted = rng.randint(3, 30), rng.random() < 0.5
    found = {
        (rng.choice(ids), rng.choice(ids)): rng.choice([2, 0.25, 31.5, 1e-7]) if weighted else 1
        for _ in range(count)
    }
    found[ids[0], ids[1]] = 1
    found[ids[1], next(iter(found))[0]] = 1
    comma = separator != "," and rng.random() < 0.3
    rows = [[*pair, str(w).replace(".", ",") if comma else w] for pair, w in found.items()]
    rows = [row[: 2 + weighted] for row in rows]
    if header:
        names = [*rng.choice([("source", "target"), ("From", "To"), ("SRC", "DST")]), "Weight"]
        rows = [[*names[: 2 + weighted], "note"], *([*row, rng.choice(WORDS[:2])] for row in rows)]
        order = rng.sample(range(len(rows[0])), len(rows[0]))
        rows = [[row[i] for i in order] for row in rows]
    quoting = csv.QUOTE_ALL if PHRASES[0] in ids else rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(out := io.StringIO(), delimiter=separator, quoting=quoting).writerows(rows)
    trailing = separator * rng.choice([0, 0, 1, 2])
    lines = [line + trailing for line in out.getvalue().splitlines()]
    for _ in range(rng.choice([0, 0, 3])):
        junk = rng.choice(["", "  ", separator * 2, "# a, b; c", "% 1 2"])
        lines.insert(rng.randint(0, len(lines)), junk)
    content = rng.choice(ENDS).join(lines + [""] * rng.randint(0, 2))
    return content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])), found


@pytest.mark.parametrize("seed", range(8))
def test_random_forms_give_their_graph(read, monkeypatch, seed):
    rng = random.Random(seed)
    warnings.filterwarnings("ignore", ".*took the third column")
    for _ in range(60):
        monkeypatch.setattr(text, "BLOCK_SIZE", rng.choice([64, 1 << 20]))
        content, expected = random_file(rng)
        assert edges(read(content)) == expected, content


@pytest.mark.parametrize("seed", range(8))
def test_damaged_files_raise_nothing_but_value_errors(read, seed):
    rng, refused = random.Random(seed), []
    warnings.simplefilter("ignore", UserWarning)
    for _ in range(100):
        content = bytearray(random_file(rng)[0][: rng.choice([12, 40, 10_000])])
        for _ in range(rng.randint(1, 6)):
            place = rng.randrange(len(content) + 1)
            content[place : place + rng.randint(0, 3)] = rng.choices(b'",;\t \n\r#%0-.{\xff', k=2)
        try:
            read(bytes(content), **rng.choice([{}, {}, {"weight": False}, {"source": 1}]))
        except ValueError as error:
            refused.append(str(error))
    assert refused
    assert all("graph.txt" in message and "\n" not in message for message in refused)


def outcome(read, content, **options):
    try:
        return facts(read(content, **options))
    except ValueError:
        return None


@pytest.mark.parametrize("seed", range(2))
def test_a_comment_changes_nothing(read, seed):
    """It sends the block to the line-by-line cleaner, which must agree with Arrow's splitting."""
    rng, outcomes = random.Random(seed), []
    warnings.simplefilter("ignore", UserWarning)
    odd = ["007", "-0", "-3", "0", "+4", " 5", "6 ", "0x1", "1.5", "1,5", ".5", "1e3", "inf", ""]
    odd += ['"7"', '" 7"', '"a""b"', 'a"b', "#c", "% d", "8 #e", "\xa09", "{", "from", "\ufeff1"]
    odd += [str(2**31), str(2**63), "1\t", "1.234", "#N/A", "\x0b1", "1e", "-.", "\x1a", "{}"]
    for _ in range(120):
        width, separator, end = rng.choice([2, 3, 4]), rng.choice(",;\t "), rng.choice(ENDS)
        rows = [["from", "to", "weight", "x"][:width]] + [
            [rng.choice(odd) if rng.random() < 0.15 else "1" for _ in range(width + extra)]
            for extra in rng.choices([0, 1, -1], [20, 1, 1], k=rng.randint(1, 3))
        ]
        content = "".join(separator.join(row) + end for row in rows)
        outcomes.append(outcome(read, content))
        assert outcome(read, content + "#" + end) == outcomes[-1], content
    assert 50 < sum(map(bool, outcomes)) < 120


def random_graph(rng, names):
    """Each node has an edge, and the first edge's ends have another."""
    graph, weighted = nx.DiGraph(), rng.random() < 0.6
    pairs = [names[:2], names[1::-1], *(rng.choices(names, k=2) for _ in range(rng.randint(3, 20)))]
    for u, v in pairs:
        weight = rng.choice([rng.randint(-9, 999), rng.random(), 10 ** rng.uniform(-300, 5)])
        graph.add_edge(u, v, **({"weight": weight} if weighted else {}))
    return graph, {(u, v): w for u, v, w in graph.edges(data="weight", default=1)}, weighted


def random_names(rng, texts):
    return rng.sample(rng.choice([range(8), range(-9, 2**40), texts]), 6)


@pytest.mark.parametrize("seed", range(4))
def test_what_networkx_writes_reads_back(read, seed):
    rng = random.Random(seed)
    warnings.simplefilter("ignore", UserWarning)
    for _ in range(50):
        delimiter = rng.choice(" \t,;|")
        names = random_names(rng, WORDS + ["New York", "São Paulo"] * (delimiter != " "))
        graph, expected, _ = random_graph(rng, names)
        if rng.random() < 0.5:
            nx.set_edge_attributes(graph, rng.choice(["a, b", "it's", "{x}", 7]), "note")
        data = rng.choice([True, ["weight"]])
        nx.write_edgelist(graph, out := io.BytesIO(), delimiter=delimiter, data=data)
        assert edges(read(out.getvalue())) == expected, out.getvalue()


@pytest.mark.parametrize("seed", range(4))
def test_what_pandas_writes_reads_back(read, seed):
    rng = random.Random(seed)
    warnings.simplefilter("ignore", UserWarning)
    for _ in range(50):
        graph, expected, _ = random_graph(rng, random_names(rng, WORDS + PHRASES[:-1]))
        frame, index = nx.to_pandas_edgelist(graph), rng.random() < 0.6
        frame = frame.sample(frac=1, random_state=rng.choice([0, 1]))
        if index:
            names = rng.choice([frame.columns, ["left", "right", "strength"], range(3)])
            frame.columns = names[: frame.shape[1]]
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
        content = frame.to_csv(sep=rng.choice(",;\t|"), index=index, quoting=quoting)
        assert edges(read(content)) == expected, content
        assert edges(read(frame.to_parquet(index=index))) == expected, frame


def random_matrix(rng):
    n, kind = rng.integers(1, 9), rng.choice(["float64", "int32", "int64"])
    dense = (rng.normal(0, 50, (n, n)) * (rng.random((n, n)) < rng.random())).astype(kind)
    return dense + rng.choice([0, 1, -1]) * dense.T


def matrix_files(rng, dense):
    layout = rng.choice(["csr", "csc", "coo", "bsr", "dia"])
    for write, matrix in (
        (scipy.io.mmwrite, dense),
        (scipy.io.mmwrite, scipy.sparse.coo_array(dense)),
        (partial(scipy.sparse.save_npz, compressed=False), scipy.sparse.csr_array(dense)),
        (scipy.sparse.save_npz, scipy.sparse.coo_array(dense).asformat(layout)),
    ):
        write(out := io.BytesIO(), matrix)
        yield out.getvalue()


@pytest.mark.parametrize("seed", range(2))
def test_what_scipy_writes_reads_back(read, seed):
    rng = np.random.default_rng(seed)
    for _ in range(30):
        for content in matrix_files(rng, dense := random_matrix(rng)):
            assert np.array_equal(read(content).to_scipy().toarray(), dense), content


@pytest.mark.parametrize("seed", range(4))
def test_damaged_matrices_and_parquet_raise_nothing_but_value_errors(read, seed):
    rng, outcomes = np.random.default_rng(seed), []
    warnings.simplefilter("ignore", UserWarning)
    table = pd.DataFrame({"src": ["a", "b"], "dst": ["b", "c"], "weight": [1.5, 2]}).to_parquet()
    for _ in range(40):
        for whole in (*matrix_files(rng, random_matrix(rng)), table):
            content = bytearray(whole)
            for place in rng.integers(len(whole), size=rng.integers(1, 4)):
                content[place] = rng.choice([*b"09-. \n%e", rng.integers(256)])
            outcomes.append(outcome(read, bytes(content[: rng.choice([None, None, None, -9])])))
    assert outcomes.count(None) > 100


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_any_array_in_an_npz_file_raises_nothing_but_value_errors(read, layout):
    scipy.sparse.save_npz(out := io.BytesIO(), scipy.sparse.eye_array(2).asformat(layout))
    arrays, outcomes = dict(np.load(io.BytesIO(out.getvalue()))), []
    odd = [[], 1, "x", ["x", "y"], [np.inf] * 2, [np.nan] * 2, [-1, -1], [2**40] * 2, [1j, 1j]]
    odd += [[0, 0], [2, 1, 0], np.ones((2, 0, 0)), np.ones((0, 0, 0)), np.ones((1, 3, 3))]
    warnings.simplefilter("ignore")
    for name, value in product(arrays, odd):
        np.savez(out := io.BytesIO(), **arrays | {name: value})
        outcomes.append(outcome(read, out.getvalue()))
    assert outcomes.count(None) > len(outcomes) / 2


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_any_names_keep_their_spelling(read, encoding):
    rng = random.Random(0)
    names = ["Zoë", "€5", "£", "Ö", "½", "µ", "©", "°C", "ß", "a", "x_1", "A-B"]
    names += ["北京", "Москва", "😊", "Łódź", "→", "العربية"] * (encoding != "cp1252")
    warnings.simplefilter("ignore", UserWarning)
    for _ in range(60):
        pairs = [tuple(rng.choices(names, k=2)) for _ in range(rng.choice([1, 2, 30]))]
        content = "#\n" * encoding.endswith("e") + "".join(f"{u}\t{v}\n" for u, v in pairs)
        assert edges(read(content.encode(encoding))).keys() == set(pairs), content
