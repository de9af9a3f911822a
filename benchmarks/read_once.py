"""Read one file in this new process, and print the seconds, the peak memory and a digest.

The arguments are "trigraph" or "NetworkX", and the file. Nothing here imports torch.
"""

from __future__ import annotations

import sys
import time
import zlib
from functools import partial
from pathlib import Path
from typing import Any


def memory(field: str) -> int:
    """The bytes that Linux reports for this process under "VmRSS" or "VmHWM"."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024


def main(reader: str, path: str) -> None:
    read: Any
    if reader == "NetworkX":
        import networkx as nx

        graphml = partial(nx.read_graphml, force_multigraph=True)
        read = nx.read_gexf if path.endswith(".gexf") else graphml
    else:
        import trigraph as tg

        read = partial(tg.read, device="cpu")
    before, start = memory("VmRSS"), time.perf_counter()
    graph = read(path)
    seconds, peak = time.perf_counter() - start, memory("VmHWM") - before
    matrix = nx.to_scipy_sparse_array(graph) if reader == "NetworkX" else graph.to_scipy()
    parts = (part.astype(float).tobytes() for part in (matrix.indptr, matrix.indices, matrix.data))
    print(seconds, peak, zlib.crc32(b"".join(parts)))


if __name__ == "__main__":
    main(*sys.argv[1:])
