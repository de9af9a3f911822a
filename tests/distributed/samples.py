"""The graphs and files that the ranks share, and the calls made on them."""

import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_random = np.random.default_rng(0)
_N, _M = 60, 400
_IDS = np.sort(np.r_[_random.choice(10**6, _N - 2, replace=False) * 6, -(2**63), 2**63 - 1])
# Skewed, with repeats, self-loops and dangling nodes.
_S, _T = _random.integers(0, _N - 8, _M), (_random.random(_M) ** 2 * _N).astype(int)
_W = _random.random(_M) * (_S != 3)  # The edges out of one node all weigh 0.
_ONCE = np.unique(np.minimum(_S, _T) * _N + np.maximum(_S, _T), return_index=True)[1]
_LEAVES = np.arange(1, 200)


def _edges(src, dst, weights=None, **options):
    return {"src": np.array(src, int), "dst": np.array(dst, int), "weights": weights, **options}


GRAPHS = {
    "gaps": _edges(_IDS[_S], _IDS[_T]),
    "weights": _edges(_S, _T, _W),
    "float32": _edges(_S[_ONCE], _T[_ONCE], _W[_ONCE].astype(np.float32)),
    "counted": _edges(_S, _T, duplicates="sum"),
    "isolated": _edges(_S, _T, nodes=np.arange(-4, 70)),
    "undirected": _edges(_IDS[_S], _IDS[_T], directed=False),
    "undirected sums": _edges(_S, _T, _W, directed=False, duplicates="sum"),
    "undirected counts": _edges(_S, _T, directed=False, duplicates="sum"),
    "listed both ways": _edges(
        np.r_[_S[_ONCE], _T[_ONCE][:99]], np.r_[_T[_ONCE], _S[_ONCE][:99]],
        np.r_[_W[_ONCE], _W[_ONCE][:99]], directed=False,
    ),
    "wild weights": _edges(_S, _T, _W * 10.0 ** _random.integers(-300, 300, _N)[_S]),
    "wild undirected": _edges(_S, _T, _W * 1e-200, directed=False, duplicates="max"),
    "one weight": _edges(_S[_ONCE], _T[_ONCE], np.where(_ONCE[-1] == _ONCE, 1e100, 1.0)),
    "hub": _edges(np.r_[_LEAVES, 100, 100], np.r_[_LEAVES * 0 + 100, 0, 199], _W[:201]),
    "repeats": _edges(np.r_[_S, _S * 0, _S * 0], np.r_[_T, _T * 0, _T * 0]),
    "chain": _edges(_LEAVES - 1, _LEAVES),
    "one loop": _edges([7], [7]),
    "no edges": _edges([], [], nodes=np.arange(5)),
    "nothing": _edges([], []),
}  # fmt: skip

# A graph, and the arguments of `pagerank`.
RANKINGS = {
    **{name: (name, {}) for name in GRAPHS},
    "tight": ("weights", {"tol": 1e-12}),
    "alpha": ("undirected", {"alpha": 0.99, "tol": 1e-9}),
    "unweighted": ("weights", {"weight": None}),
    "vectors": (
        "weights",
        {"personalization": {0: 1, 40: 3}, "dangling": {30: 1}, "nstart": {5: 1}},
    ),
    "clipped": ("undirected sums", {"personalization": {3: 1}, "alpha": 0.3, "tol": 1e-3}),
    **{
        f"{backend} {name}": (name, {"backend": backend, "hub_threshold": 16, **options})
        for backend in ("numba", "triton")
        for name, options in {
            "hub": {"alpha": 0.3},
            "one loop": {},
        }.items()
    },
}

DEGREES = [(way, weight) for way in ("total", "out", "in") for weight in (None, "weight")]


def share(edges, rank, count):
    """With three ranks, the second passes nothing."""
    if count == 3 and rank == 1:
        return edges | {"src": [], "dst": [], "weights": None, "nodes": None}
    part, parts = (rank // 2, 2) if count == 3 else (rank, count)
    arrays = {key: value for key, value in edges.items() if isinstance(value, np.ndarray)}
    return edges | {key: np.array_split(value, parts)[part] for key, value in arrays.items()}


def _lines(form, *columns):
    return "".join(form.format(*row) for row in zip(*(c.tolist() for c in columns), strict=True))


SNAP = f"# Nodes: {_N} Edges: {_M}\n# From\tTo\n" + _lines("{}\t{}\n", _IDS[_S], _IDS[_T])
_CSV = "w,to,from\r\n" + _lines("{},{},{}\r\n", _W, _T, _S)
_DICTS = _lines("{} {} {{}}\n", _S, _T) + "1 2 {'weight': 5}\n"

# A file's name, its content, and the arguments of `read`.
FILES = {
    "snap.txt": (SNAP, {}),
    "snap[1].txt.gz": (SNAP, {"directed": False}),
    "named.csv": (_CSV, {"weight": "w", "duplicates": "min"}),
    "summed.csv": (_CSV, {}),
    "guessed.txt": (_lines("{} {} {}\n", _S, _T, _W), {}),
    "konect.txt": ("% sym unweighted\n" + _lines("{} {}\n", _S, _T), {}),
    "konect both ways.txt": ("% sym unweighted\n" + _lines("{} {}\n", _S, _T), {"directed": True}),
    "konect counts.txt": ("% sym positive\n" + _lines("{0} {1}\n{1} {0}\n", _S, _T), {}),
    "konect once.txt": ("% sym positive\n1 2\n2 3\n3 1\n", {}),
    "konect one repeat.txt": ("% asym positive\n1 2\n2 3\n3 1\n1 2\n", {}),
    "encoded.csv": ("Zoë,b\n1,2\n", {"source": "ZoÃ«", "target": "b", "encoding": "latin-1"}),
    "dicts.txt": (_DICTS, {}),
    "gephi.csv": ("Source,Target,Type\n" + _lines("{},{},Undirected\n", _S, _T), {}),
    "tiny.txt": ("1 2", {}),
    "table.parquet": (None, {}),
}

_SNAP_LINES = SNAP.splitlines(keepends=True)
OTHER_FILES = {
    "part-0": "".join(_SNAP_LINES[:30]),
    "part-1": "",
    "part-2.gz": "".join(_SNAP_LINES[30:350]),
    "part-3": "".join(_SNAP_LINES[350:]),
    "short.txt": "".join(_SNAP_LINES[:-1]),
    "broken.txt": "".join([*_SNAP_LINES[:-9], "5\n", *_SNAP_LINES[-9:]]),
    "word.txt": SNAP + "1\tone\n",
    "mixed-0": "1 2\n",
    "mixed-1": "2 3 0.5\n",
    "types.csv": "Source,Target,Type\n1,2,Directed\n2,3,Undirected\n",
    "bipartite.txt": "% bip unweighted\n1 1\n",
    "matrix.mtx": "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n",
}


def write_files(folder):
    for name, text in ({name: text for name, (text, _) in FILES.items()} | OTHER_FILES).items():
        if text is None:
            table = pa.table({"src": _IDS[_S], "dst": _IDS[_T], "weight": _W})
            pq.write_table(table, folder / name, row_group_size=70)
        else:
            data = text.encode()
            (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
