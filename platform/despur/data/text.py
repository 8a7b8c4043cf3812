"""Opens a text file however it was saved: gzipped or not, in UTF-8, UTF-16 or Windows-1252."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from despur.data.paths import no_such_file
from despur.data.tables.limits import MAX_ROW, TOO_LONG, TOO_PACKED, too_packed
from despur.errors import InputError

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive; give it a name that ends in .xlsx, or unpack it",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook; save it as .xlsx or CSV",
    b"PAR1\x15": "a Parquet file; give it a name that ends in .parquet",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file itself with `git lfs pull`",
}
# Only what Windows-1252 text wouldn't hold by chance: its "é\xa0»" is valid UTF-8 too.
_SURELY_UTF8 = re.compile(
    rb"\xef\xbb\xbf|\xc3[\x80-\xbf]|\xe2[\x80-\x84][\x80-\xbf]|\xf0\x9f[\x80-\xbf]{2}"
    rb"|(?:[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}){3}"
)
_PUNCTUATION = "\xa0«»‘’“”„…–—".encode("cp1252")
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]+")


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """The file's text, with every kind of line end read as a line feed."""
    try:
        if path.is_fifo():
            raise InputError(f"{path}: a pipe can be read only once; save it as a file")
        encoding = _encoding(path)
        with io.TextIOWrapper(_open_bytes(path), encoding=encoding) as text:
            yield text
    except FileNotFoundError:
        raise no_such_file(path) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path}: damaged, or in an unknown encoding; save it as UTF-8") from None


def lines_of(path: Path, file: IO[str]) -> Iterator[str]:
    """The file's lines. One that is too long is refused before it is held whole."""
    for number, line in enumerate(iter(partial(file.readline, MAX_ROW + 2), ""), 1):
        if len(line) > MAX_ROW + 1:
            raise InputError(f"{path}, line {number}: {TOO_LONG}")
        yield line


class _Unpacking(io.RawIOBase):
    """A gzip file's content, which ends in an error once it has outgrown the bytes read."""

    def __init__(self, path: Path) -> None:
        self._path, self._stored = path, path.open("rb")
        self._content = gzip.GzipFile(fileobj=self._stored)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._content.readinto(buffer)
        if too_packed(self._stored.tell(), self._content.tell()):
            raise InputError(f"{self._path}: {TOO_PACKED}; if you trust it, unpack it first")
        return count

    def close(self) -> None:
        self._stored.close()
        super().close()


def _open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    return io.BufferedReader(_Unpacking(path), 1 << 16) if gzipped else path.open("rb")


def _encoding(path: Path) -> str:
    with _open_bytes(path) as file:
        head = file.read(4096)
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    for mark, what in _NOT_TEXT.items():
        if head.startswith(mark):
            raise InputError(f"{path}: this is {what}")
    even, odd = head[0::2].count(0), head[1::2].count(0)
    # Padding puts its zeros in both places alike.
    if abs(even - odd) > len(head) / 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    with _open_bytes(path) as file:
        if _is_utf8(file):
            return "utf-8-sig"
    with _open_bytes(path) as file:
        _check_western(path, file)
    return "cp1252"


def _is_utf8(file: IO[bytes]) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        while block := file.read(1 << 20):
            decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _check_western(path: Path, file: IO[bytes]) -> None:
    """Nearly any bytes decode as Windows-1252, so other encodings must be told by their look."""
    first_bad, has_utf8, in_words, in_all = 0, False, 0, 0
    ended = 0
    # A line may be as long as the file, so it is read in pieces.
    for line in iter(partial(file.readline, 1 << 20), b""):
        number, ended = ended + 1, ended + line.endswith(b"\n")
        if line.isascii():
            continue
        has_utf8 = has_utf8 or bool(_SURELY_UTF8.search(line))
        if not first_bad and not _is_utf8(io.BytesIO(line)):
            first_bad = number
        # Western text has an accent here and there; other scripts have whole words of such bytes.
        for run in _BEYOND_ASCII.findall(line.translate(None, _PUNCTUATION)):
            in_all += len(run)
            in_words += len(run) if len(set(run)) > 3 else 0
    where = f"{path}, line {first_bad}"
    if in_words > in_all / 2 or has_utf8:
        cause = "not UTF-8, nor is the file all Windows-1252"
        raise InputError(f"{where}: {cause}; save the whole file as UTF-8")
