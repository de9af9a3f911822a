"""One chart of every algorithm against its fastest peer, drawn from the recorded pages."""

from __future__ import annotations

import re
import statistics
from pathlib import Path

from benchmarks import chart

# Each bar's job and peer, and the page, table and column that hold its ratios.
BARS: dict[str, list[tuple[str, str, str, str, str]]] = {
    "Two CPU cores": [],
    "One H100": [],
}


def ratios(page: str, title: str, column: str) -> list[float]:
    """The ratios in one column of a page's table, without their mean."""
    table = page.split(f"\n## {title}\n")[1].split("\n## ")[0]
    head, *rows = (line[2:-2].split(" | ") for line in re.findall(r"^\|.*", table, re.MULTILINE))
    cells = (row[head.index(column)] for row in rows)
    return [float(cell[:-1]) for cell in cells if re.fullmatch(r"[\d.]+x", cell)]


def draw(folder: Path) -> str:
    def row(
        job: str, peer: str, suite: str, title: str, column: str
    ) -> tuple[str, str, float, float]:
        found = ratios((folder / f"{suite}.md").read_text(), title, column)
        return job, peer, statistics.geometric_mean(found), min(found)

    return chart.overview({name: [row(*bar) for bar in bars] for name, bars in BARS.items()})
