"""A text file as blocks of whole lines in UTF-8."""

from __future__ import annotations

import codecs
import re
from collections.abc import Generator, Iterator
from functools import partial
from itertools import dropwhile, islice
from typing import NamedTuple

import numpy as np

from trigraph.io.request import LineError
from trigraph.io.sources import Source

# Large enough that threads seldom wait for the GIL, and small enough for the cache.
BLOCK_SIZE = 1 << 21
_LONGEST_LINE = 1 << 26
_HEAD_BLOCKS = 16
_COMMENTS = re.compile(rb"(?:[\s,;|]++|[#%][^\r\n]*+)*+")

# Of the encodings that fit, the lowest is taken. A table is no prose, so the library's own ranking
# would take some UTF-8 for Windows-1252, and some Windows-1252 for UTF-16.
_RANKS = {"utf_32": 0, "utf_16": 0, "utf_8": 1, "cp1252": 2, "utf_16_le": 3, "utf_16_be": 3}
# Up to the first character that is not ASCII, and without cutting one in two.
_SAMPLE = re.compile(rb"(?s)(?:[\0-\x7f]{4})*+(?:....)+?(?<![\xd8-\xdb])(?![\x80-\xbf])|.*")


class Block(NamedTuple):
    data: bytes
    line: int  # The number of its first line, from 1.
    file_size: int = 0  # In bytes, if that is known.


def blocks(source: Source) -> Generator[Block, None, None]:
    size = source.path.stat().st_size if source.path else 0
    with source.open() as stream:
        yield from to_blocks(iter(partial(stream.read, BLOCK_SIZE), b""), source.encoding, size)


def to_blocks(pieces: Iterator[bytes], encoding: str | None, size: int) -> Iterator[Block]:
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
        if end or (done and rest):
            yield Block(data := rest + memoryview(piece)[:end], line, size)
            line, rest = line + count_lines(data), b""
        rest += piece[end:]
        if len(rest) > _LONGEST_LINE:
            raise ValueError(f"a line is longer than {_LONGEST_LINE >> 20} MiB")


def _encoding_of(data: bytes) -> str:
    from charset_normalizer import from_bytes

    sample = next(_SAMPLE.finditer(data))[0]
    # The threshold lets any text pass, unless every other character is a zero.
    matches = from_bytes(
        sample, chunk_size=32, threshold=3, cp_isolation=list(_RANKS), preemptive_behaviour=False
    )
    fitting = (name for match in matches for name in match.could_be_from_charset)
    return min(fitting, key=_RANKS.__getitem__, default="utf_8")


def _not_text(line: int, fault: str) -> LineError:
    return LineError(line, f"{fault}; if the file is text and not damaged, pass its encoding=")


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
        if count_lines(first.data[comments : comments + (1 << 16)]) > 16:
            break
    if first is None:
        raise ValueError("the file is empty")
    return first


def after(block: Block, text: str, position: int) -> Block:
    """What is left of a block from a position in its decoded `text` on."""
    top = text[:position].encode()
    return block._replace(data=block.data[len(top) :], line=block.line + count_lines(top))
