"""From the first lines of a text table to its separator and header."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice, takewhile

from trigraph.convert.cells import is_grouped, is_integer, is_number
from trigraph.convert.columns import SAMPLE_ROWS, known_ends, may_be_index, named
from trigraph.errors import brief
from trigraph.io.request import LineError
from trigraph.io.text import BLANKS, PADDING, Dialect, Row, filled, is_dict, scan, skip, split

_SEPARATORS = ("\t", ";", "|", ",", BLANKS)  # Of two that fit equally well, the rarer in ids wins.
_MARKS = (",", ";", "|")
_TITLE_ROWS = 12
_RULE = re.compile(r"[-=+:]*(?:--|==)[-=+:]*")  # As drawn below a header.


@dataclass
class Sample:
    dialect: Dialect
    rows: list[Row]  # The first rows of the body.
    error: LineError | None = None  # What cut them short.
    comments: str = ""  # The text above the first row.
    header: list[str] | None = None
    body: int = 0  # Where the text goes on below the header.
    notes: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        """The number of columns, without empty ones at the end."""
        width = max(map(filled, _usual(self.rows)), default=0)
        if self.header is None:
            return max(width, 2)
        return max(filled(self.header), min(width, len(self.header)))


def sniff(text: str, line: int, names: list[str]) -> Sample:
    """`names` are the columns that the caller asked for, which tell a header from an edge."""
    hint = re.match(r'"?sep=([\t;|,])"?[\t;|,]*(?=[\r\n])', text)  # Excel's way to name it
    line, start = skip(text, line, hint.end() if hint else 0)

    def best(separators: tuple[str, ...], hashtags: bool) -> Sample:
        samples = [Sample(Dialect(separator, hashtags), []) for separator in separators]
        for each in samples:
            try:
                each.rows.extend(islice(scan(text, each.dialect, line, start), SAMPLE_ROWS))
            except LineError as error:
                each.error = error
        return max(samples, key=lambda each: _fitness(each, names))

    sample = best((hint[1],) if hint else _SEPARATORS, hashtags=False)
    if not any(map(_has_integer_ids, sample.rows)):
        tagged = best((sample.dialect.separator,) if sample.rows else _SEPARATORS, hashtags=True)
        if any(re.match(r"#[^\W_]", text) for row in tagged.rows for text in row.fields[1:2]):
            sample = tagged
    if sample.error and not sample.rows:
        raise sample.error
    sample.comments = text[: sample.rows[0].start] if sample.rows else text
    sample.body = hint.end() if hint else 0
    if not _take_named_header(sample, text, names) and not _take_commented_header(sample, names):
        _take_unnamed_header(sample)
    rule = sample.rows[0].fields if sample.header and sample.rows else None
    if rule and all(_RULE.fullmatch(text) for text in rule if text):
        sample.body = sample.rows.pop(0).end
    return sample


def _usual(rows: list[Row]) -> list[list[str]]:
    """The fields of the rows that have the most common number of them."""
    counts = Counter(len(row.fields) for row in rows).most_common(1)
    return [row.fields for row in rows if len(row.fields) == counts[0][0]]


def _has_integer_ids(row: Row, grouped: bool = False) -> bool:
    ids = [text for text in row.fields if text][:2]
    return len(ids) > 1 and all(is_integer(text) or (grouped and is_grouped(text)) for text in ids)


def _is_header(fields: list[str], names: list[str], sure: bool = True) -> bool:
    has_names = names and all(named(fields, name) for name in names)
    return len(fields) > 1 and bool(has_names or known_ends(fields, sure))


def _fitness(sample: Sample, names: list[str]) -> tuple[float, ...]:
    """How well a separator fits, the weightiest evidence first."""
    rows, separator = sample.rows, sample.dialect.separator
    heads = [i for i, row in enumerate(rows[:_TITLE_ROWS]) if _is_header(row.fields, names)]
    body = rows[heads[0] :] if heads else rows
    split_rows = [row for row in body if len(row.fields) > 1]
    if 2 * len(split_rows) < len(body) and not heads:
        return (-1, len(split_rows) * (separator != BLANKS))
    if not split_rows:
        return (-2, separator == BLANKS)

    def most(test: Callable[[Row], bool]) -> bool:
        return 2 * sum(map(test, split_rows)) > len(split_rows)

    # With the wrong separator, the right one clings to the ends of fields: "a,<tab>b".
    clean = not most(lambda r: r.fields[0].endswith(_MARKS) or r.fields[1].startswith(_MARKS))
    grouped = all(_has_integer_ids(row, True) for row in body[1:] or body)
    # Where every line is like "1 200<tab>3", the blank is no thousands separator.
    grouped &= not all(" " in row.fields[0] and " " not in row.fields[1] for row in split_rows)
    typical = grouped or most(_has_integer_ids) or most(lambda row: bool(is_dict(row.fields[-1])))
    regular = len(_usual(split_rows)) / len(body)
    if separator == BLANKS:  # They split names too, so regularity is no evidence for them.
        regular = 0
    elif (separator == "," and most(_has_only_decimal_commas)) or (
        separator == "\t" and regular < 1 and _are_aligned(body)
    ):
        regular = -1
    return (bool(heads) and clean, typical, clean, regular)


def _are_aligned(rows: list[Row]) -> bool:
    """Whether runs of tabs only line the columns up."""
    counts = {sum(map(bool, row.fields)) for row in rows}
    return len(counts) == 1 and not any(" " in text for row in rows for text in row.fields)


def _has_only_decimal_commas(row: Row) -> bool:
    """As "a b 0,5" has."""
    words = split(",".join(row.fields).replace('"', ""), BLANKS)
    with_comma = [text for text in words[2:] if "," in text]
    return "," not in "".join(words[:2]) and bool(with_comma) and all(map(is_number, with_comma))


def _recurs(row: Row, rest: list[Row]) -> bool:
    """Whether one of a row's first two fields is also an id further down."""
    ids = {text for other in rest if other.fields != row.fields for text in other.fields[:2]}
    return any(text in ids for text in row.fields[:2] if text)


def _take_named_header(sample: Sample, text: str, names: list[str]) -> bool:
    """One that names the two ends, or leaves room for an index."""
    for index, row in enumerate(sample.rows[:_TITLE_ROWS]):
        titles, rest = sample.rows[:index], sample.rows[index + 1 :]
        sure = _is_header(row.fields, names)
        known = sure or (_is_header(row.fields, [], sure=False) and not _recurs(row, rest))
        header = ["", *row.fields] if _has_row_names(row, rest, text, known) else row.fields
        indexed = _has_index(header, [other for other in rest if other.fields != row.fields])
        edges = [title for title in titles if _could_be_edge(title, row, rest)] if known else []
        if not known and (not indexed or any(filled(t.fields) >= len(header) - 1 for t in titles)):
            continue
        if edges and (not sure or len(edges) > 2 or any(_recurs(e, edges + rest) for e in edges)):
            return False
        if edges:
            sample.notes.append(f"skipped line {edges[0].line}, above the header, as a title")
        elif not (sure or indexed or any(is_number(t) for r in rest[:1] for t in r.fields)):
            sample.notes.append(f"took line {row.line} as a header")
        sample.header, sample.body, sample.rows = header, row.end, rest
        return True
    return False


def _could_be_edge(title: Row, header: Row, body: list[Row]) -> bool:
    if filled(title.fields) != filled(header.fields):
        return filled(title.fields) > 1 and _starts_with_numbers(title)
    return all(is_number(title.fields[i]) for i in _numeric_columns(body) if i < len(title.fields))


def _has_row_names(header: Row, body: list[Row], text: str, known: bool) -> bool:
    """R starts each row with a name that has no header, and so does pandas between blanks."""
    width, names = len(header.fields), [row.fields[0] for row in body]
    if width < 2 or {len(row.fields) for row in body} != {width + 1}:
        return False
    if len(set(names)) < len(names) or not any(row.fields[-1] for row in body):
        return False
    if all(text[row.start] == '"' for row in (header, *body)):
        return True
    words = not any(is_number(cell) for row in body for cell in row.fields[1:3])
    if names == [str(number) for number in range(len(names))]:
        return words or text[header.start] == " " != text[body[0].start]
    numbered = names == [str(number + 1) for number in range(len(names))]
    return numbered and (words or (known and len(body) > 2))


def _has_index(header: list[str], body: list[Row]) -> bool:
    """As pandas, R and Polars write it. Without names, pandas numbers the other columns from 0."""
    count = len(list(takewhile(may_be_index, header)))
    names = header[count : filled(header)]
    if not (count and names[1:]) or any(len(row.fields) <= count for row in body):
        return False
    labels = [row.fields[count - 1] for row in body]
    fits = bool(labels and all(map(is_integer, labels))) if header[count - 1] else all(labels)
    return fits and all(name == str(i) or not is_number(name) for i, name in enumerate(names))


def _take_commented_header(sample: Sample, names: list[str]) -> bool:
    """Such as SNAP's "# FromNodeId ToNodeId"."""
    comments = sample.comments.rstrip(PADDING + ",;|\r\n")
    last = comments[max(comments.rfind("\n"), comments.rfind("\r")) + 1 :].lstrip(PADDING)
    for separator in (sample.dialect.separator, BLANKS, ","):
        fields = [text.strip('"') for text in split(last.lstrip("#% "), separator)]
        fits = filled(fields) == sample.width or not sample.rows
        ends = known_ends(fields)  # Elsewhere than in a header, "from x to y" is a sentence.
        adjacent = ends is None or abs(ends[0] - ends[1]) == 1
        if fits and adjacent and _is_header(fields, names, sure=False):
            sample.header, sample.body = fields, len(sample.comments)
            return True
    return False


def _numeric_columns(rows: list[Row]) -> list[int]:
    """The first two columns if both hold only integers, and the others that are mostly numbers."""
    columns = list(zip(*_usual(rows), strict=True))
    ids = [text for column in columns[:2] for text in column]
    integers = len(columns) > 1 and all(is_integer(text) or is_grouped(text) for text in ids)
    others = [i for i, c in enumerate(columns[2:], 2) if 2 * sum(map(is_number, c)) > len(c)]
    return [0, 1, *others] if integers else others


def _starts_with_numbers(row: Row) -> bool:
    """With any separator, for a line of another dialect is no title either."""
    return all(map(is_number, re.findall(r"[^\s,;|]+", " ".join(row.fields))[:2]))


def _take_unnamed_header(sample: Sample) -> None:
    """Words above columns of numbers are a title or a header, in whatever language."""
    rows = sample.rows
    start = next((i for i in range(min(len(rows), _TITLE_ROWS)) if _starts_body(rows[i:])), 0)
    top, body = rows[:start], rows[start:]
    if not top or any(_starts_with_numbers(row) or _recurs(row, body) for row in top):
        return
    alike = [row for row in top if filled(row.fields) == filled(body[0].fields)]
    if len(body) == 1 and filled(body[0].fields) == 2 and alike:  # That is too little evidence.
        return
    if len(alike) > 1 or any(is_number(text) for row in alike for text in row.fields):
        return
    sample.body, sample.rows = top[-1].end, body
    if top[-1] in alike:
        line, sample.header, *_ = top.pop()
        shown = brief(sample.dialect.separator.join(sample.header))
        sample.notes.append(f"took line {line}, {shown}, as a header")
    if top:
        lines = f"lines {top[0].line} to {top[-1].line}" if top[1:] else f"line {top[0].line}"
        sample.notes.append(f"skipped {lines} as a title")


def _starts_body(rows: list[Row]) -> bool:
    first, numeric = rows[0].fields, _numeric_columns(rows)
    return bool(numeric) and len(first) == len(_usual(rows)[0]) and is_number(first[numeric[-1]])
