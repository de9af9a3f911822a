"""Lines into fields.

Python's `csv` module knows no runs of blanks and no comments, and cannot tell a quoted "#a" from
a comment.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from trigraph.io.request import LineError

BLANKS = " "  # As a separator, this stands for any run of spaces and tabs.
PADDING = " \t\xa0\ufeff\x1a"

_WORD = re.compile(r"[^ \t]+")
_SPREADSHEET_ERROR = r"N/A\b|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE)!"
_NUMBER_AND_COMMENT = re.compile(r"([-+.\deE]*\d)[ \t]+#.*")
is_dict = re.compile(r"\{(?:[^{}:]*:.*)?\}").fullmatch  # As NetworkX writes an edge's attributes.


class Dialect(NamedTuple):
    separator: str
    # "#word" is an id, and only a "#" that no letter or digit follows starts a comment.
    hashtags: bool = False

    @property
    def comment(self) -> str:
        """The pattern for the start of a comment."""
        return r"(?:%|#(?![^\W_]))" if self.hashtags else f"(?:%|#(?!{_SPREADSHEET_ERROR}))"


class Row(NamedTuple):
    line: int
    fields: list[str]
    start: int  # Where it starts in the text,
    end: int  # and where the next line does.


def filled(fields: list[str]) -> int:
    """How many fields there are without the empty ones at the end."""
    return next((count for count in range(len(fields), 0, -1) if fields[count - 1]), 0)


def line_ends(text: str, start: int, end: int) -> int:
    feeds, returns, both = (text.count(each, start, end) for each in ("\n", "\r", "\r\n"))
    return feeds + returns - both


@cache
def _line_pattern(dialect: Dialect) -> re.Pattern[str]:
    """Any number of blank lines and comments, and then a line, which is the first group."""
    blank = rf"[{PADDING}{dialect.separator}\r\n]*[\r\n]|(?:,+|;+|\|+)[\r\n]"
    return re.compile(rf"(?:{blank}|[{PADDING}]*+{dialect.comment}[^\r\n]*+)*+([^\r\n]*)\r?\n?")


def skip(text: str, dialect: Dialect, position: int) -> int:
    """Where the next line starts that is neither blank nor a comment."""
    return next(_line_pattern(dialect).finditer(text, position)).start(1)


def scan(text: str, dialect: Dialect, line: int, position: int = 0) -> Iterator[Row]:
    """The rows from `position` on, where `line` begins. A line of separators is no row."""
    separator, next_line = dialect.separator, _line_pattern(dialect).match
    while position < len(text) and (match := next_line(text, position)):
        content, start, end, lines = match[1], match.start(1), match.end(), 1
        if start > position:
            line += line_ends(text, position, start)
        if "{" in content and (with_dict := _split_before_dict(content, separator)):
            fields = with_dict
        elif '"' in content:
            fields, end = _split_quoted(text, start, separator, line)
            lines = line_ends(text, start, end)
        else:
            fields = split(content, separator)
            if "#" in content or "%" in content:
                fields = _without_comment(fields, dialect)
        if any(fields) and (len(fields) > 1 or fields[0].strip(",;|")):
            yield Row(line, fields, start, end)
        position, line = end, line + lines


def split(content: str, separator: str) -> list[str]:
    """The fields of a line without quotes."""
    if separator != BLANKS:
        return [field.strip(PADDING) for field in content.split(separator)]
    words = _WORD.findall(content)
    if not content.isascii() or "\x1a" in content:
        words = [word for word in (word.strip(PADDING) for word in words) if word]
    return words


def _split_before_dict(content: str, separator: str) -> list[str] | None:
    ends, brace, rest = content.rstrip(PADDING).partition("{")
    *fields, mark = split(ends + brace, separator)
    is_plain = mark == brace and len(fields) > 1 and '"' not in ends and "#" not in fields
    return [*fields, brace + rest] if is_plain and is_dict(brace + rest) else None


def _without_comment(fields: list[str], dialect: Dialect) -> list[str]:
    """Drop a comment behind an edge. Between separators only a number can stand before one."""
    for position, field in enumerate(fields):
        if dialect.separator == BLANKS and position >= 2 and re.match(dialect.comment, field):
            return fields[:position]
        if position and (match := _NUMBER_AND_COMMENT.fullmatch(field)):
            return [*fields[:position], match[1]]
    return fields


@cache
def _field_pattern(separator: str) -> re.Pattern[str]:
    stops = " \t" if separator == BLANKS else re.escape(separator)
    padding = PADDING.replace("\t", "") if separator == "\t" else PADDING
    after = "" if separator == BLANKS else f"[{padding}]*"
    quoted = rf'"((?:[^"]++|"")*+)"{after}(?![^{stops}\r\n])'
    return re.compile(rf"[{padding}]*+(?:{quoted}|([^{stops}\r\n]*))([{stops}]|\r\n?|\n|\Z)")


def _split_quoted(text: str, position: int, separator: str, line: int) -> tuple[list[str], int]:
    """The fields of a row, which may go on over several lines, and where it ends."""
    fields = []
    while True:
        match = _field_pattern(separator).match(text, position)
        assert match is not None
        quoted, plain, stop = match.groups()
        if quoted is not None:
            fields.append(quoted.replace('""', '"'))
        elif plain.startswith('"') and plain.count('"') == 1:
            raise LineError(line, "a quote is opened and never closed")
        elif plain or separator != BLANKS:
            fields.append(plain.strip(PADDING))
        position = match.end()
        if stop in ("", "\n", "\r", "\r\n"):
            return fields, position
