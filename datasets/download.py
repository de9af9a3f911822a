"""Fetching a file over HTTP, so that a break loses nothing of what has arrived.

pooch makes each request. Its own retries start from the first byte, and so the loop is here.
"""

from __future__ import annotations

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

_TIMEOUT = 30  # Seconds of silence from the server.
_PAUSES = (0.5, 1, 2, 4)  # Seconds before each new try. Progress starts them afresh.
_LONGEST_PAUSE = 60  # However long the server asks for.
_TRANSIENT = (408, 429, 500, 502, 503, 504)


class _Stale(Exception):
    """The answer does not continue the bytes that have arrived."""


def fetch(address: str, part: Path) -> None:
    """Complete `part`, which may hold the start of the file from an earlier call."""
    furthest, pauses = 0, iter(_PAUSES)
    while True:
        try:
            return _request(address, part)
        except _Stale:
            discard(part)
        except OSError as error:
            if (size := arrived(part)) > furthest:
                furthest, pauses = size, iter(_PAUSES)
            answer = getattr(error, "response", None)
            # An error from the network has no number. One from the disk has.
            lasting = error.errno or (answer is not None and answer.status_code not in _TRANSIENT)
            if lasting or (pause := next(pauses, None)) is None:
                raise
            asked = "" if answer is None else answer.headers.get("Retry-After", "")
            time.sleep(max(pause, min(float(asked), _LONGEST_PAUSE) if asked.isdecimal() else 0))


def arrived(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0


def discard(part: Path) -> None:
    for path in (part, _version_path(part)):
        path.unlink(missing_ok=True)


def _version_path(part: Path) -> Path:
    return part.with_name("version")


def _request(address: str, part: Path) -> None:
    import pooch

    known = _version_path(part)
    # The last byte is asked for again, so that the range is valid even if the file is complete.
    start = max(arrived(part) - 1, 0) if known.exists() else 0

    def check(answer: Any, **options: Any) -> None:
        """Before the body is written, cut `part` back to where the body begins."""
        stack.callback(answer.close)
        says, status = answer.headers.get, answer.status_code
        span, _, size = says("Content-Range", f"/{says('Content-Length')}").partition("/")
        version = repr((says("ETag"), says("Last-Modified"), size))
        if start and status in (206, 416):
            # Positions in a body that is unpacked on its way in are not positions in `part`.
            continues = span.startswith(f"bytes {start}-") and not says("Content-Encoding")
            if not continues or known.read_text() != version:
                raise _Stale
            out.truncate(start)
        elif status in (200, 206):
            out.truncate(0)
            known.write_text(version)

    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    options = {"headers": headers, "hooks": {"response": check}, "timeout": _TIMEOUT}
    with part.open("ab") as out, ExitStack() as stack:
        pooch.HTTPDownloader(on_terminal, chunk_size=1 << 14, **options)(address, out, None)
