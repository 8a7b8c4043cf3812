"""A folder in a bucket, or on any other file system that pyarrow opens by URI."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import parse_qs, urlsplit

import pyarrow as pa
from pyarrow import fs

from despur.errors import InputError, describe

_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "file")
_BLOCK_BYTES = 8 << 20


class BucketError(InputError):
    """The bucket could not be reached, or refused."""


def check_uri(uri: str) -> None:
    """All that can be checked without asking the bucket."""
    try:
        parts = urlsplit(uri)
    except ValueError:
        parts = urlsplit("")
    # A secret key may hold a slash, which ends the part of a URI where a parser looks for it.
    if re.match(r"\w+://[^/@]*:[^?]*@", uri):
        raise InputError(
            "a mirror's URI is shown in logs, so it may hold no keys; give them as the cloud's own "
            "tools take them, such as by an instance role or AWS_ACCESS_KEY_ID"
        )
    place = parts.path.strip("/") if parts.scheme == "file" else parts.netloc
    if parts.scheme not in _SCHEMES or not place or not uri.isprintable():
        raise InputError(
            f"mirror {uri!r}: expected a URI such as s3://BUCKET/FOLDER or file:///FOLDER"
        )


def inner_name(text: str, source: str) -> Path:
    """A file's name from a bucket or an archive, once it is sure to stay inside its folder."""
    if {"", ".", ".."} & set(text.split("/")) or "\0" in text:
        raise InputError(f"{source}: holds a file named {text!r}, which is no place in a folder")
    return Path(text)


def _impatient(uri: str) -> str:
    """Arrow retries a request to Google's storage for 15 minutes. The mirror retries by itself."""
    parts = urlsplit(uri)
    if parts.scheme not in ("gs", "gcs") or "retry_limit_seconds" in parse_qs(parts.query):
        return uri
    return parts._replace(query=f"{parts.query}&retry_limit_seconds=15".lstrip("&")).geturl()


class Bucket:
    def __init__(self, uri: str) -> None:
        check_uri(uri)
        self.uri = uri
        with self._translating():
            self._files, root = fs.FileSystem.from_uri(_impatient(uri))
        self._root = root.rstrip("/")

    def sizes(self) -> dict[Path, int]:
        """Every file, by its name in the folder."""
        everything = fs.FileSelector(self._root, allow_not_found=True, recursive=True)
        with self._translating():
            infos = self._files.get_file_info(everything)
        return {
            inner_name(info.path.removeprefix(self._root + "/"), self.uri): info.size
            for info in infos
            if info.is_file
        }

    def read(self, name: Path) -> bytes:
        with (
            self._translating(),
            self._files.open_input_stream(self._path(name), compression=None) as stream,
        ):
            return bytes(stream.read())

    def write(self, name: Path, content: BinaryIO) -> None:
        """The file appears whole or not at all."""
        # An object does so by itself, and a file by being renamed.
        objects = self._files.type_name not in ("local", "hdfs")
        first = name if objects else name.with_name(f".{name.name}.partial")
        with self._translating():
            if not objects:
                self._files.create_dir(self._path(name.parent))
            with self._files.open_output_stream(self._path(first), compression=None) as stream:
                shutil.copyfileobj(content, stream, _BLOCK_BYTES)
            if not objects:
                self._files.move(self._path(first), self._path(name))

    def remove(self, name: Path) -> None:
        with self._translating(), suppress(FileNotFoundError):
            self._files.delete_file(self._path(name))

    def _path(self, name: Path) -> str:
        return "/".join([self._root, *name.parts])

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise BucketError(f"mirror {self.uri}: {describe(error)}") from None
