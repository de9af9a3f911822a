"""Writing a file so that a failure leaves the old one.

The draft lies in a hidden folder beside the file, and its writer holds a lock in that folder. The
system ends a lock with its process, so the next writer can tell what a killed one left behind.
"""

from __future__ import annotations

import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")
# Without a bound, filling a folder with saved graphs would take quadratic time.
_MOST_SEARCHED = 10_000


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A new file to write, which takes the place of `path` once it is whole and on disk.

    The old file is never written to, so a graph that is mapped from it stays valid.
    """
    given = Path(path).expanduser()
    # A pipe, a device or a descriptor that the shell has opened cannot be replaced.
    if str(given).startswith(_DESCRIPTORS) or (given.exists() and not given.is_file()):
        with given.open("ab") as out, _draft(Path(tempfile.gettempdir(), "trigraph")) as draft:
            yield draft
            with draft.open("rb") as written:
                shutil.copyfileobj(written, out)
        return
    check_writable(given)
    final = given.resolve()
    with ExitStack() as stack:
        try:
            draft = stack.enter_context(_draft(final))
        except OSError as error:
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(final, draft)
        os.replace(draft, final)


def check_writable(path: Path) -> None:
    """Renaming asks only the folder's permission, and so would replace a read-only file."""
    if path.is_file():
        os.close(os.open(path, os.O_WRONLY))


@contextmanager
def _draft(final: Path) -> Iterator[Path]:
    prefix = f".{final.name[:40]}."
    is_draft = re.compile(re.escape(prefix) + r"[0-9a-f]{12}\.tmp").fullmatch
    with suppress(OSError), os.scandir(final.parent) as entries:
        for entry in islice(entries, _MOST_SEARCHED):
            if is_draft(entry.name) and entry.is_dir(follow_symlinks=False):
                with suppress(OSError), locked(Path(entry), wait=False) as abandoned:
                    if abandoned:
                        shutil.rmtree(entry)
    folder = final.with_name(f"{prefix}{secrets.token_hex(6)}.tmp")
    try:
        with locked(folder, mode=0o700):  # So the draft is private, whatever the file's mode.
            (draft := folder / "draft").touch()
            yield draft
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def locked(folder: Path, wait: bool = True, mode: int = 0o777) -> Iterator[bool]:
    """Make a folder, lock it, and remove it at the end if it is empty.

    This yields False if another holds the lock, or if the system has no locks.
    """
    try:
        with ExitStack() as stack:
            while True:
                folder.mkdir(mode, exist_ok=True)
                with suppress(FileNotFoundError):  # The last holder has just removed the folder.
                    held = _lock(folder / "lock", wait, stack)
                    break
            yield held
    finally:
        with suppress(OSError):
            folder.rmdir()


def _lock(path: Path, wait: bool, stack: ExitStack) -> bool:
    if sys.platform == "win32":
        return False
    import fcntl

    file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    stack.callback(os.close, file)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        return False
    if not os.path.samestat(os.fstat(file), path.stat()):
        raise FileNotFoundError
    stack.callback(path.unlink, missing_ok=True)
    return True
