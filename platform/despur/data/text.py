"""Opens a text file however it was saved: gzipped or not, in Unicode or Windows-1252."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from despur.data.paths import no_such_file
from despur.data.tables.limits import TOO_PACKED, too_packed
from despur.errors import InputError

_READ = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Nearly any bytes decode as Windows-1252, so the library needs other scripts to choose from.
_REFUSED = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "cp949", "big5", "gb18030")
_BLOCK = 1 << 14
_FIRST_LINE_BEYOND_ASCII = re.compile(rb"[\x00-\x7f]*[\x80-\xff].*\n?|.*\n?.*")
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive; give it a name that ends in .xlsx, or unpack it",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook; save it as .xlsx or CSV",
    b"PAR1\x15": "a Parquet file; give it a name that ends in .parquet",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file itself with `git lfs pull`",
}


@contextmanager
def open_text(path: Path) -> Iterator[io.TextIOWrapper]:
    """The file's text, with every kind of line end read as a line feed."""
    try:
        if path.is_fifo():
            raise InputError(f"{path}: a pipe can be read only once; save it as a file")
        with io.TextIOWrapper(_open_bytes(path), encoding=_encoding(path)) as text:
            yield text
    except FileNotFoundError:
        raise no_such_file(path) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 30) : error.end + 10]
        raise InputError(
            f"{path}: damaged, or in a mixed or unknown encoding, near "
            f"{near.decode(errors='replace')!r}; save the whole file as UTF-8"
        ) from None


def _encoding(path: Path) -> str:
    # charset-normalizer sometimes takes valid UTF-8 for Windows-1252.
    import chardet

    sample = _sample(path)
    # One line settles the encoding, so that a later one in another is an error, and not garbled.
    line = _FIRST_LINE_BEYOND_ASCII.match(sample)
    found = chardet.detect(
        sample,
        max_bytes=max(line.end() if line else 0, 48),
        include_encodings=_READ + _REFUSED,
        no_match_encoding=None,
        compat_names=False,
    )["encoding"]
    if found not in _READ:
        like = f"text in the encoding {found}" if found else "no text that can be read"
        raise InputError(f"{path}: this looks like {like}; save it as UTF-8")
    return found


def _sample(path: Path) -> bytes:
    """A little of the file, from where it first goes beyond ASCII, or else from its start."""
    with _open_bytes(path) as file:
        first = block = file.read(_BLOCK)
        for mark, what in _NOT_TEXT.items():
            if first.startswith(mark):
                raise InputError(f"{path}: this is {what}")
        while block and block.isascii():
            block = file.read(_BLOCK)
        return block + file.read(_BLOCK) if block else first


def _open_bytes(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    return io.BufferedReader(_Unpacking(path), 1 << 16) if gzipped else path.open("rb")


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
