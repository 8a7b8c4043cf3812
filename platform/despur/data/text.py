"""Opens a text file however it was saved: gzipped or not, and in any encoding."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, filterfalse
from pathlib import Path
from typing import IO, Any

from despur.data.paths import no_such_file
from despur.data.tables.limits import TOO_PACKED, too_packed
from despur.errors import InputError

_BLOCK = 1 << 13
_NAME_IT = "name its encoding with --encoding, or `encoding` in a job or in Python"
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive; give it a name that ends in .xlsx, or unpack it",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook; save it as .xlsx or CSV",
    b"PAR1\x15": "a Parquet file; give it a name that ends in .parquet",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file itself with `git lfs pull`",
}


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[io.TextIOWrapper]:
    """The file's text, with every kind of line end read as a line feed."""
    encoding = encoding or detect_encoding(path)
    _check_encoding(encoding)
    try:
        with _open_bytes(path) as file, io.TextIOWrapper(file, encoding) as text:
            yield text
    except UnicodeError as error:
        place = ""
        if isinstance(error, UnicodeDecodeError):
            near = error.object[max(0, error.start - 30) : error.end + 10]
            place = f", near {near.decode(errors='replace')!r}"
        raise InputError(
            f"{path}: damaged, or not all in {encoding}{place}; save it as UTF-8, or {_NAME_IT}"
        ) from None


def detect_encoding(path: Path) -> str:
    # chardetng lacks UTF-16, and cchardet and charset-normalizer garble many Western files.
    import chardet

    with _open_bytes(path) as file:
        opening = file.read(_BLOCK)
        blocks = chain([opening], iter(partial(file.read, _BLOCK), b""))
        # The library weighs only the start of what it is given, and ASCII tells it nothing.
        telling = next(filterfalse(bytes.isascii, blocks), opening)
        telling += file.read(chardet.DEFAULT_MAX_BYTES)
    if (encoding := chardet.detect(telling)["encoding"]) is None:
        raise InputError(f"{path}: this doesn't look like text; if it is, {_NAME_IT}")
    return encoding


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"{encoding[:40]!r} is no encoding; expected a name such as utf-8 or windows-1252"
        ) from None


def is_unicode(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith(("ascii", "utf-8", "utf-16", "utf-32"))


def encoding_notes(path: Path, detected: str, remedy: str = _NAME_IT) -> list[str]:
    """Only Unicode can be told for certain from the bytes."""
    if is_unicode(detected):
        return []
    return [f"{path.name} is read as {detected}. If its letters come out wrong, {remedy}."]


@contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        if path.is_fifo():
            raise InputError(f"{path}: a pipe can be read only once; save it as a file")
        with path.open("rb") as stored:
            gzipped = stored.peek().startswith(b"\x1f\x8b")
            file = io.BufferedReader(_Unpacking(path, stored), 1 << 16) if gzipped else stored
            for mark, what in _NOT_TEXT.items():
                if file.peek().startswith(mark):
                    raise InputError(f"{path}: this is {what}")
            yield file
    except FileNotFoundError:
        raise no_such_file(path) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


class _Unpacking(io.RawIOBase):
    """A gzip file's content, which ends in an error once it has outgrown the bytes read."""

    def __init__(self, path: Path, stored: IO[bytes]) -> None:
        self._path, self._stored = path, stored
        self._content = gzip.GzipFile(fileobj=self._stored)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._content.readinto(buffer)
        if too_packed(self._stored.tell(), self._content.tell()):
            raise InputError(f"{self._path}: {TOO_PACKED}; if you trust it, unpack it first")
        return count
