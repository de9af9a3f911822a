"""The bytes of a file, out of its compression or archive. Content decides, never the name."""

from __future__ import annotations

import io
import lzma
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_CODECS = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "xz": rb"\xfd7zXZ\x00",
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_DEEPEST = 4

# What archives hold beside a graph: notes, KONECT's attribute files, and the litter of desktops.
_COMPANION = re.compile(
    r"(^|/)(__MACOSX/|\.[^/.]|(readme|licen[cs]e|citation|(meta|ent|rel)\.)[^/]*$|thumbs\.db$)"
    r"|\.(html?|md|pdf|bib|png|jpe?g)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Source:
    """A stream of bytes that can be opened any number of times."""

    open: Callable[[], AbstractContextManager[IO[bytes]]]
    name: str
    path: Path | None = None  # Set if the bytes stand in a file as they are.
    encoding: str | None = None  # That of its text, if the caller named one.

    @property
    def suffix(self) -> str:
        """The name's ending before that of any compression."""
        return PurePosixPath(re.sub(r"\.(gz|bz2|zst|xz)$", "", self.name.lower())).suffix

    def head(self, size: int | None = 512) -> bytes:
        with self.open() as stream:
            return stream.read() if size is None else stream.read(size)

    def seekable(self) -> IO[bytes]:
        return io.BytesIO(self.head(None)) if self.path is None else self.path.open("rb")


@contextmanager
def opened(file: Path | IO[bytes], encoding: str | None = None) -> Iterator[Source]:
    """The graph inside a file. A pipe can be read only once, so it is copied to disk first."""
    if isinstance(file, Path) and file.is_file():
        yield replace(_unpack(Source(lambda: file.open("rb"), file.name, file)), encoding=encoding)
        return
    with tempfile.TemporaryDirectory(prefix="trigraph-") as folder:
        copy = Path(folder, "input")
        stream = file.open("rb") if isinstance(file, Path) else nullcontext(file)
        with stream as pipe, copy.open("wb") as out:
            shutil.copyfileobj(pipe, out)
        yield replace(_unpack(Source(lambda: copy.open("rb"), "", copy)), encoding=encoding)


def _unpack(source: Source) -> Source:
    for _ in range(_DEEPEST):
        head = source.head()
        if codec := next((name for name, magic in _CODECS.items() if re.match(magic, head)), None):
            source = Source(partial(_decompressed, source, codec), source.name)
            continue
        kind = "tar" if head[257:263] in (b"ustar\0", b"ustar ") else "zip"
        if kind == "zip" and not head.startswith(ZIP_MAGIC):
            return source
        names = [name for name, _ in _members(source, kind)]
        if kind == "zip" and any(name.endswith(".npy") for name in names):
            return source
        name = _the_graph(names)
        source = Source(partial(_member, source, kind, name), name)
    raise ValueError("there are too many archives inside one another")


def _the_graph(names: list[str]) -> str:
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise ValueError("this is a spreadsheet or a document; export it as CSV")
    graphs = names if len(names) == 1 else [name for name in names if not _COMPANION.search(name)]
    if not graphs:
        raise ValueError("the archive holds no graph")
    if len(graphs) > 1:
        shown = ", ".join(repr(PurePosixPath(name).name) for name in graphs[:5])
        raise ValueError(
            f"the archive holds {len(graphs)} files that may be the graph ({shown}); unpack it and "
            "read one of them"
        )
    return graphs[0]


@contextmanager
def _checked(kind: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, NotImplementedError) as error:
        if getattr(error, "errno", None) not in (None, 22):  # The system's fault, not the file's.
            raise
        raise ValueError(f"the {kind} data is truncated or damaged ({error})") from None


@contextmanager
def _decompressed(source: Source, codec: str) -> Iterator[Any]:
    unpack = lzma.open if codec == "xz" else partial(pa.CompressedInputStream, compression=codec)
    with source.open() as packed, _checked(codec), unpack(packed) as stream:
        yield stream


def _members(source: Source, kind: str) -> Generator[tuple[str, Callable[[], Any]], None, None]:
    """The name of each file in an archive, and a way to open it before the next one is taken."""
    with _checked(kind), source.open() if kind == "tar" else source.seekable() as stream:
        if kind == "tar":
            tar = tarfile.open(None, "r|", stream)  # noqa: SIM115 (it holds only the stream)
            yield from ((m.name, partial(tar.extractfile, m)) for m in tar if m.isfile())
        else:
            z = zipfile.ZipFile(stream)
            yield from ((m.filename, partial(z.open, m)) for m in z.filelist if not m.is_dir())


@contextmanager
def _member(source: Source, kind: str, name: str) -> Iterator[IO[bytes]]:
    with _checked(kind), closing(_members(source, kind)) as members:
        try:
            stream = next(opener for each, opener in members if each == name)()
        except RuntimeError as error:  # A password, or a method that Python lacks.
            raise ValueError(f"{name!r} cannot be unpacked: {error}") from None
        with stream:
            yield stream
