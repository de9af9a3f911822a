"""A text file as blocks of whole lines in UTF-8, and the lines as fields.

Python's `csv` module knows no runs of blanks and no comments, and cannot tell a quoted "#a" from
a comment.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Generator, Iterator
from functools import cache, partial
from itertools import dropwhile, islice
from typing import NamedTuple

import numpy as np

from trigraph.io.request import LineError, is_encoding
from trigraph.io.sources import Source

# Large enough that threads seldom wait for the GIL, and small enough for the cache.
BLOCK_SIZE = 1 << 21
_LONGEST_LINE = 1 << 26
_HEAD_BLOCKS = 16
_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|graphml|gexf)\s")
# Editors change a file's encoding and leave its declaration, which is trusted only if it is rare.
_DECLARED = re.compile(rb"(?i)<\?xml[^>]*encoding\s*=\s*[\"'](?!utf|us-ascii)([\w.:-]+)")
_COMMENTS = re.compile(rb"(?:[\s,;|]++|[#%][^\r\n]*+)*+")

# Up to the first character that is not ASCII, and without cutting one in two.
_SAMPLE = re.compile(
    rb"(?s)(?:[\0-\x7f]{4})*+(?:....)+?(?<![\xd8-\xdb])(?<![\xd8-\xdb].)(?![\x80-\xbf])|.*"
)

BLANKS = " "  # As a separator, this stands for any run of spaces and tabs.
PADDING = " \t\xa0\ufeff\x1a"

_WORD = re.compile(r"[^ \t]+")
_SPREADSHEET_ERROR = r"N/A\b|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE)!"
_NUMBER_AND_COMMENT = re.compile(r"([-+.\deE]*\d)[ \t]+#.*")
is_dict = re.compile(r"\{(?:[^{}:]*:.*)?\}").fullmatch  # As NetworkX writes an edge's attributes.


class Block(NamedTuple):
    data: bytes
    line: int  # The number of its first line, from 1.


def blocks(source: Source) -> Generator[Block, None, None]:
    """XML may have all its text on one line, so its blocks end anywhere."""
    head, encoding = source.head(), source.encoding
    declared = encoding is None and _DECLARED.match(head)
    if declared and not is_encoding(encoding := declared[1].decode()):
        raise _not_text(1, f"{encoding!r} is an unknown encoding")
    with source.open() as stream:
        pieces = iter(partial(stream.read, BLOCK_SIZE), b"")
        yield from to_blocks(pieces, encoding, whole_lines=not _XML.match(head))


def to_blocks(
    pieces: Iterator[bytes], encoding: str | None, whole_lines: bool = True
) -> Iterator[Block]:
    """Decode the pieces of a file, and cut them at the ends of lines."""
    line, rest, decoder, done = 1, b"", None, False
    while not done:
        piece = next(pieces, b"")
        done, is_full = not piece, len(piece) == BLOCK_SIZE
        if encoding is None and (not piece.isascii() or b"\0" in piece):
            piece += next(pieces, b"")
            encoding = _encoding_of(piece)
        if encoding is not None:
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
            try:
                piece = decoder.decode(piece, done).removeprefix("\ufeff").encode()
            except UnicodeDecodeError as error:
                before = rest + error.object[: error.start].decode(encoding, "ignore").encode()
                name = encoding.upper().replace("_", "-")
                fault = f"the byte {error.object[error.start]:#x} is not {name}"
                raise _not_text(line + count_lines(before), fault) from None
            if (zero := piece.find(b"\0")) >= 0:
                raise _not_text(line + count_lines(rest + piece[:zero]), "there is a zero byte")
        end = _last_line_end(piece, rest.count(b'"')) if is_full else len(piece) * done
        end = len(piece) if is_full and not whole_lines else end
        if end or (done and rest):
            yield Block(data := rest + memoryview(piece)[:end], line)
            line, rest = line + count_lines(data), b""
        rest += piece[end:]
        if len(rest) > _LONGEST_LINE:
            raise ValueError(f"a line is longer than {_LONGEST_LINE >> 20} MiB")


def _encoding_of(data: bytes) -> str:
    """The form of Unicode that the first four bytes allow, or Windows-1252 if the text is not that.

    A table is no prose. With longer chunks or more candidates, the library goes by how natural
    each reading looks, and takes some UTF-8 for Windows-1252 and some Windows-1252 for UTF-16.
    """
    from charset_normalizer import from_bytes

    candidates = [json.detect_encoding(data).removesuffix("-sig"), "cp1252"]
    sample = next(_SAMPLE.finditer(data))[0]
    match = from_bytes(sample, steps=1, chunk_size=1, threshold=9, cp_isolation=candidates).best()
    return match.encoding if match else "utf_8"  # Its decoder then names the byte and the line.


def _not_text(line: int, fault: str) -> LineError:
    advice = "unless the file is damaged or in no format that can be read, pass its encoding="
    return LineError(line, f"{fault}; {advice}")


def count_lines(data: bytes) -> int:
    """How many line ends there are: LF, CRLF or CR."""
    chars = np.frombuffer(data, np.uint8)
    feeds = chars == 10
    count = np.count_nonzero(feeds)
    if b"\r" in data:
        returns = chars == 13
        count += np.count_nonzero(returns) - np.count_nonzero(returns[:-1] & feeds[1:])
    return int(count)


def _last_line_end(data: bytes, quotes: int) -> int:
    """If possible one outside all quotes, given how many came before."""

    def line_start(before: int) -> int:
        # A CR in the last place may be half of a CRLF.
        feed = data.rfind(b"\n", 0, before)
        return max(feed, data.rfind(b"\r", feed + 1, max(before - 1, 0))) + 1

    last = end = line_start(len(data))
    quotes += data.count(b'"', 0, end) if b'"' in data else 0
    while quotes % 2 and end > 0 and last - end < 1 << 16:
        start = line_start(end - 1)
        quotes -= data.count(b'"', start, end)
        end = start
    return last if quotes % 2 else end


def first_block(rest: Iterator[Block]) -> Block:
    """Enough blocks, joined, to get past the blank lines and comments at the top."""
    first, comments = None, 0
    for block in islice(dropwhile(lambda block: block.data.isspace(), rest), _HEAD_BLOCKS):
        first = block if first is None else first._replace(data=first.data + block.data)
        comments = next(_COMMENTS.finditer(first.data, comments)).end()
        if len(first.data) - comments > 1 << 16 or count_lines(first.data[comments:]) > 16:
            break
    if first is None:
        raise ValueError("the file is empty")
    return first


def after(block: Block, text: str, position: int) -> Block:
    """What is left of a block from a position in its decoded `text` on."""
    top = text[:position].encode()
    return block._replace(data=block.data[len(top) :], line=block.line + count_lines(top))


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


def skip(text: str, line: int, position: int) -> tuple[int, int]:
    """The line and the position past what is blank or a comment in any dialect."""
    start = next(_line_pattern(Dialect(BLANKS, True)).finditer(text, position)).start(1)
    return line + line_ends(text, position, start), start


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
