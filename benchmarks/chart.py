"""A table's speed-ups as horizontal bars, in SVG. A GPU machine may have no plotting library."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from html import escape

from benchmarks.report import Ratio, Table, cell

COLOURS = "#b8c7dc", "#6b93c4", "#1f4e8c"
WIN, LOSS = COLOURS[1], "#c0392b"
WIDTH, LEFT, TOP, BAR, GAP = 720, 180, 60, 15, 12


def bars(table: Table) -> str:
    groups = [[row[name] for name in table.charted] for row in table.rows]
    ratios = [[value for value in group if isinstance(value, Ratio)] for group in groups]
    unit = (WIDTH - LEFT - 60) / max(1.0, *map(max, ratios))
    pitch = BAR * len(table.charted) + GAP
    bottom = TOP + pitch * len(ratios)

    shapes = [_text(LEFT, 20, f"{table.title}: times as fast as the peer")]
    for place, (name, colour) in enumerate(zip(table.charted, COLOURS, strict=False)):
        x = LEFT + 120 * place
        shapes += [_box(x, 33, 12, 12, colour), _text(x + 17, 44, name)]
    for place, (row, group) in enumerate(zip(table.rows, ratios, strict=True)):
        top = TOP + pitch * place
        shapes.append(_text(LEFT - 8, top + (pitch - GAP) / 2 + 4, cell(row["Graph"]), "end"))
        for line, (ratio, colour) in enumerate(zip(group, COLOURS, strict=False)):
            y = top + BAR * line
            shapes.append(_box(LEFT, y, ratio * unit, BAR - 1, colour))
            shapes.append(_text(LEFT + max(ratio, 1) * unit + 5, y + BAR - 3, cell(ratio)))
    shapes.append(_box(LEFT + unit, TOP - 5, 1, bottom - TOP + 5, LOSS))
    shapes.append(_text(LEFT + unit, bottom + 14, "the peer", "middle"))
    return _svg(WIDTH, bottom + 24, shapes)


def overview(sections: Mapping[str, Sequence[tuple[str, str, float, float]]]) -> str:
    """Bars from 1 on a log scale. A row is the job, its peer, the mean ratio and the lowest."""
    rows = [row for section in sections.values() for row in section]
    low, high = min(1, *(row[3] for row in rows)), max(1, *(row[2] for row in rows))
    left, right, pitch = 480, 830, BAR + 4

    def place(ratio: float) -> float:
        return left + (right - left) * math.log(ratio / low) / math.log(high / low)

    legend = "Times as fast as the peer, on a log scale. A bar is the mean, a tick the worst case."
    shapes, y = [_text(10, 20, legend)], 24
    for title, section in sections.items():
        y += pitch + 8
        shapes.append(_text(10, y, title).replace("<text", '<text font-weight="bold"'))
        for job, peer, mean, lowest in section:
            y += pitch
            start, end = sorted([place(1), place(mean)])
            shapes += [_text(10, y, job), _text(260, y, peer)]
            shapes.append(_box(start, y - 12, end - start, BAR - 1, LOSS if mean < 1 else WIN))
            shapes.append(
                _box(place(lowest) - 1, y - 13, 2, BAR + 1, LOSS if lowest < 1 else "black")
            )
            shapes.append(_text(end + 6, y, f"{cell(Ratio(mean))} ({cell(Ratio(lowest))})"))
    shapes += [
        _box(place(1), 40, 1, y - 32, "black"),
        _text(place(1), y + 22, "the peer", "middle"),
    ]
    return _svg(right + 100, y + 32, shapes)


def _svg(width: int, height: int, shapes: list[str]) -> str:
    size = f'width="{width}" height="{height}" font-family="sans-serif" font-size="12"'
    ground = _box(0, 0, width, height, "white")
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', ground, *shapes, "</svg>\n"]
    )


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'
