"""Edge lists in text: SNAP's, KONECT's, Network Repository's, CSV and TSV."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from trigraph.adjacency import Adjacency
from trigraph.convert import cells
from trigraph.convert.cells import ambiguous_point, decimal_mark, is_integer, is_number, to_number
from trigraph.convert.columns import choose, refuse_matrix
from trigraph.convert.edge_table import Edges, build
from trigraph.errors import brief
from trigraph.io import table
from trigraph.io.ids import relabel_parsed, to_ids
from trigraph.io.request import LineError, Request, check_claimed_nodes
from trigraph.io.sniffing import Sample, sniff
from trigraph.io.sources import Source
from trigraph.io.table import Column, Layout, Parsed
from trigraph.io.text import BLANKS, Block, after, filled, is_dict, line_ends

_END = r"[ \t,;]*+(?![^\r\n])"
_KONECT = re.compile(rf"%[ \t]*(sym|asym|bip)[ \t,;]+(\w+){_END}")
_KONECT_COUNTS = re.compile(rf"%[ \t]*(?P<m>\d{{1,20}})(?:[ \t,;]+(?P<n>\d{{1,20}})){{1,2}}{_END}")
_SNAP_COUNTS = re.compile(rf"#\s*Nodes:\s*(?P<n>\d{{1,20}})\s+Edges:\s*(?P<m>\d{{1,20}}){_END}")
_ADJLIST_HEADER = re.compile(r"# GMT \w{3} \w{3} ")  # As `networkx.write_adjlist` dates a file.
_ARROWS = {"->", "-->", "--", "<->", "\u2192"}
_SIF_TYPES = {"pp", "pd", "pr", "rc", "cr", "gl", "pm", "mp"}  # Cytoscape's kinds of interaction.


def read_edge_list(
    source: Source, first: Block, rest: Iterator[Block], request: Request
) -> Adjacency:
    edges = parse_edge_list(
        source, first, request, lambda top, layout: table.parse(chain([top], rest), layout)
    )
    require_promised(edges.promised, len(edges.ids[0]))
    return build(edges, request, number=partial(relabel_parsed, request.notes))


def require_promised(promised: tuple[int, int], found: int) -> None:
    count, line = promised
    if found < count:
        raise LineError(
            line,
            f"the header promises {count:,} edges, but the file has {found:,}; if it was "
            "shortened on purpose, delete this line",
        )


def parse_edge_list(
    source: Source, first: Block, request: Request, parse: Callable[[Block, Layout], Parsed]
) -> Edges:
    """`first` tells the layout. `parse` gets what is left of it below the header."""
    text = first.data.decode()
    asked = (request.source, request.target, request.weight)
    sample = sniff(text, first.line, [column for column in asked if isinstance(column, str)])
    request.notes.extend(sample.notes)
    edges = Edges([], parsed=True)
    # SNAP's comments say "Directed" of any graph, which is ignored.
    konect = _KONECT.search(sample.comments)
    if counts := (_KONECT_COUNTS if konect else _SNAP_COUNTS).search(sample.comments):
        edges.promised = int(counts["m"]), first.line + line_ends(text, 0, counts.start())
        check_claimed_nodes(int(counts["n"]), edges.promised[1])
    if konect:
        edges.bipartite, edges.undirected = konect[1] == "bip", konect[1] != "asym"
        has_repeats = konect[2] == "positive" or konect[2].startswith("multi")
        edges.counted = has_repeats and request.weight is not False
    elif sample.header is None and asked[:2] == (None, None):
        _refuse_other_formats(sample, source.suffix, request)
    layout = _layout(sample, konect and konect[2], request)
    parsed = parse(after(first, text, sample.body), layout)

    found = {column.role: each for column, each in zip(layout.columns, parsed.columns, strict=True)}
    ids = found["source"], found["target"]
    is_text = not all(isinstance(each, np.ndarray) for each in ids)  # One text id makes all text.
    edges.ids = list(map(table.as_text, ids) if is_text else ids)
    edges.undirected = found.get("type", edges.undirected)
    if "weight" in found:
        edges.weights = found["weight"].astype(np.float64, copy=False)
    elif "attributes" in found and not np.isnan(found["attributes"]).all():
        edges.weights = np.nan_to_num(found["attributes"], nan=1.0)
    request.notes.extend(_warnings(sample, parsed, edges.ids if is_text else None))
    return edges


def _columns(rows: list[list[str]], width: int) -> list[list[str]]:
    return [[row[i] if i < len(row) else "" for row in rows] for i in range(width)]


def _may_be_adjacency_lists(sample: Sample) -> bool:
    """Each line starts with another node, and the further fields look as the ids do."""

    def kinds(part: slice) -> set[tuple[bool, bool]]:
        texts = (text for row in sample.rows for text in row.fields[part] if text)
        return {(is_number(text), bool(is_integer(text))) for text in texts}

    distinct = len({row.fields[0] for row in sample.rows}) == len(sample.rows)
    return distinct and kinds(slice(2, None)) <= kinds(slice(2))


def _refuse_other_formats(sample: Sample, suffix: str, request: Request) -> None:
    """Without a header, these would lose edges or gain nodes."""
    rows = [row for row in sample.rows if len(row.fields) > 1]
    if not rows:
        return
    line, top, *_ = rows[0]
    names = [""] * (sample.width - len(top)) + top[: sample.width]
    refuse_matrix(names, _columns([row.fields for row in rows[1:]], sample.width))
    middle = {row.fields[1] if row.fields[2:] else "" for row in rows}
    if middle <= _ARROWS:
        raise LineError(line, f"{top[1]!r} stands between the ids; pass source=0 and target=2")
    if (suffix == ".sif" and any(middle)) or (middle <= _SIF_TYPES and not is_number(top[2])):
        cause = "this is Cytoscape's SIF format, with the kind of interaction between the ids"
        raise LineError(line, f"{cause}; if each line has one target, pass source=0 and target=2")
    for row in rows:
        if is_dict(row.fields[-1]) and len(row.fields) > 3 and sample.dialect.separator == BLANKS:
            cause = f"{brief(' '.join(row.fields[:-1]))} is not two names, once split on blanks"
            raise LineError(row.line, f"{cause}; write the file with another delimiter, as a tab")
    lengths = {filled(row.fields) for row in sample.rows}
    integers = all(is_integer(text) for row in rows for text in row.fields if text)
    lists = max(lengths) > 2 and _may_be_adjacency_lists(sample)
    ids = {text for row in rows for text in row.fields[:2]}
    further = zip_longest(*(row.fields[2 : filled(row.fields)] for row in rows))
    known = [not ids.isdisjoint(column) for column in further]
    recur, dropped = lists and all(known), lists and len(lengths) > 1 and request.weight is False
    # The further fields are likely no nodes if only the others recur, and do not number a tree.
    order = [(len(text), text) for text in dict.fromkeys(t for r in rows for t in r.fields if t)]
    attributes = len(ids) < 2 * len(rows) and not any(known) and order != sorted(order)
    advice = "networkx.read_adjlist reads those, or pass source=0 and target=1 for one edge a line"
    if (
        (len(lengths) > 3 and integers)
        or (len(lengths) > 2 and recur)
        or (max(lengths) > 2 and _ADJLIST_HEADER.search(sample.comments))
        or (dropped and (min(lengths) < 2 or not attributes))
        or any(len(row.fields) == 2 and is_dict(row.fields[1]) for row in rows)
    ):
        raise ValueError(f"the lines look like adjacency lists; {advice}")
    uneven_ids = len(lengths) > 2 and all(known)  # Even if a source repeats.
    if dropped or uneven_ids or (recur and (max(lengths) > 3 or len(lengths) > 1)):
        request.notes.append(f"the lines may be adjacency lists; {advice}")


def _layout(sample: Sample, konect: str | None, request: Request) -> Layout:
    """`konect` is the kind of weights that a KONECT file declares."""
    width, separator, header = sample.width, sample.dialect.separator, sample.header
    values = _columns([row.fields for row in sample.rows], width)
    has_dicts = width == 3 and bool(sample.rows) and all(map(is_dict, values[2]))
    weight = False if has_dicts else request.weight
    if konect == "dynamic" and weight is None:
        raise ValueError(
            "this KONECT file is a log of edges added and removed; pass weight=False to read every "
            "edge that it mentions"
        )
    if konect and (weight is None or (weight is True and konect == "positive")):
        weight = konect != "unweighted" and width > 2
    roles = choose(header and header[:width], values, replace(request, weight=weight))

    ends = {"source": roles.source, "target": roles.target}
    columns = [Column(i, role, partial(to_ids, role)) for role, i in ends.items()]
    if roles.weight is not None:
        decimal = decimal_mark(values[roles.weight], separator)
        kind = pa.string() if decimal == "," else pa.float64()
        convert = partial(cells.weights, "weight", decimal)
        columns.append(Column(roles.weight, "weight", convert, kind))
        if (text := ambiguous_point(values[roles.weight], decimal, separator)) is not None:
            number = to_number(text, decimal)
            request.notes.append(f"read the weight {text!r} as {number:g}; its point is ambiguous")
    elif has_dicts and request.weight is not False:
        name = request.weight if isinstance(request.weight, str) else "weight"
        if name != "weight" and not any(repr(name) in text for text in values[2]):
            raise ValueError(f"weight={name!r} is no attribute of the first edges")
        columns.append(Column(2, "attributes", partial(_attribute, name)))
    if roles.edge_type is not None:
        columns.append(Column(roles.edge_type, "type", cells.undirected))

    ragged: Callable[[str], bool] | None = None
    if konect and (width > 2 or konect == "unweighted"):  # Else a third field is a lost weight.
        ragged = is_number
    elif request.weight is False and not header:
        chosen = konect or (request.source, request.target) != (None, None)
        even = len({filled(row.fields) for row in sample.rows}) == 1
        integers = all(map(is_integer, values[1]))
        lists = not chosen and even and integers and _may_be_adjacency_lists(sample)
        ragged = (lambda text: is_number(text) and not is_integer(text)) if lists else is_number
    spaced = any(" " in text for row in sample.rows if row.fields[1:] for text in row.fields)
    repeats = header if sample.body > len(sample.comments) else None  # Not of a comment.
    repeats = None if all(map(is_number, repeats or [])) else repeats
    return Layout(sample.dialect, width, columns, repeats, ragged, separator == "\t" and not spaced)


def _attribute(name: str, dicts: pa.Array) -> np.ndarray:
    """One value of each dict that `networkx.write_edgelist` wrote, or NaN where it has none."""

    def parse(text: str) -> float:
        # NumPy's scalars print as calls, which are no literals.
        literal = re.sub(r"\bnp\.\w+\(([^()]*)\)", r"\1", text)
        try:
            value = ast.literal_eval(literal).get(name, ...)
        except (ValueError, TypeError, SyntaxError, AttributeError, RecursionError, MemoryError):
            raise ValueError(f"{brief(text)} is no dict of plain values") from None
        return np.nan if value is ... else cells.to_weight("weight", None, str(value))

    return cells.parse_each(dicts, parse, np.float64)


def _warnings(sample: Sample, parsed: Parsed, texts: list[Any] | None) -> Iterator[str]:
    """Signs that the table is meant otherwise. `texts` are the ids, unless they are integers."""
    irregular, first = parsed.irregular, None if sample.header else next(iter(sample.rows), None)
    if not (parsed.rows or sample.rows or sample.header):
        yield "found no edges"
    if line := irregular.get("short"):
        yield f"line {line} has fewer fields than the others, but all that an edge needs"
    if line := irregular.get("multiline"):
        yield f"line {line} has an id that runs over several lines; is a quote astray?"
    if texts is None:
        if first and sample.width == 2 and _starts_with_counts(*parsed.columns):
            yield (
                f"took line {first.line} as an edge, but it may be the numbers of nodes and edges; "
                "if so, put # before it"
            )
        return

    def uses(*names: str) -> int:
        import pyarrow.compute as pc

        return sum(pc.sum(pc.is_in(each, cells.to_arrow([*names]))).as_py() or 0 for each in texts)

    # Among integers words are no edges, but among words they may be.
    if line := irregular.get("comment"):
        yield (
            f"skipped line {line} and any like it as comments, though it may be an edge; put "
            "quotes around an id that starts with # or %"
        )
    if (line := irregular.get("header")) and sample.header and all(map(uses, sample.header[:2])):
        yield (
            f"skipped line {line} and any like it as repeats of the header, though it may be an "
            "edge; if so, rename the columns"
        )
    if first and parsed.rows > 1:
        names = [each[0].as_py() for each in texts]
        words = sum(map(is_number, first.fields)) == sum(map(is_number, names)) < 2
        numbered = first.fields == [str(i) for i in range(len(first.fields))]  # As by pandas.
        if (words or numbered) and uses(*names) == 2:
            yield (
                f"took line {first.line} as an edge, but it may be a header; if so, pass "
                f"source={brief(names[0])} and target={brief(names[1])}"
            )


def _starts_with_counts(sources: np.ndarray, targets: np.ndarray) -> bool:
    """As "4 3" does above three edges among the nodes 0 to 3, or 1 to 4."""
    if len(sources) < 4 or targets[0] != len(targets) - 1:
        return False
    ids = np.append(sources[1:], targets[1:])
    return ids.min() in (0, 1) and int(ids.max()) - int(ids.min()) + 1 == sources[0]
