"""The sources of a table: a file in any supported format, or rows in memory."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from despur.data.paths import no_such_file
from despur.data.tables.arrow import stream_parquet
from despur.data.tables.columns import Stream, Table
from despur.data.tables.delimited import DelimitedFile
from despur.data.tables.json_rows import JsonFile
from despur.data.tables.workbooks import choose_sheet, stream_workbook
from despur.data.text import detect_encoding, encoding_notes, is_unicode
from despur.errors import InputError

_FORMATS = {
    "delimited": (".csv", ".tsv", ".txt"),
    "json": (".json", ".jsonl", ".ndjson"),
    "parquet": (".parquet",),
    "workbook": (".xlsx", ".xlsm", ".xls"),
}


class TableSource(ABC):
    """Rows that can be read any number of times."""

    @abstractmethod
    def stream(self, wanted: Sequence[str], *, whole: bool = False) -> Stream:
        """With `whole`, rows have every column. Otherwise they may have only the wanted."""

    def column_names(self, likely: Sequence[str] = ()) -> list[str]:
        """Names that the header is likely to hold help to tell it from a title."""
        return self.stream((), whole=True).header

    def read(self, wanted: Sequence[str]) -> Table:
        return self.stream(wanted).table()


@dataclass(frozen=True)
class TableFile(TableSource):
    path: Path
    sheet: str | None = None
    encoding: str | None = None
    """Of a text file. Without it, it is detected."""

    @classmethod
    def from_argument(cls, argument: Path, encoding: str | None = None) -> "TableFile":
        """A command's file, which may be written BOOK.xlsx#SHEET."""
        named = re.fullmatch(r"(.*?\.xls[xm])#(.+)", str(argument), re.IGNORECASE)
        if named and not argument.exists():
            return cls(Path(named[1]), named[2], encoding)
        return cls(argument, None, encoding)

    def __str__(self) -> str:
        return str(self.path)

    def stream(self, wanted: Sequence[str], *, whole: bool = False) -> Stream:
        wanted = list(dict.fromkeys(wanted))
        match self._format():
            case "parquet":
                return stream_parquet(self.path, wanted, whole=whole)
            case "workbook":
                return stream_workbook(self.path, wanted, self.sheet)
            case "json":
                stream = JsonFile(self.path, self._encoding, wanted).stream(whole=whole)
            case _:
                stream = DelimitedFile(self.path, self._encoding, wanted).stream()
        if self.encoding is None:
            stream.notes += encoding_notes(self.path, self._encoding)
        return stream

    def column_names(self, likely: Sequence[str] = ()) -> list[str]:
        match self._format():
            case "delimited":
                return DelimitedFile(self.path, self._encoding, likely).header.names
            case "json":
                return JsonFile(self.path, self._encoding, likely).first_keys()
            case "workbook":
                return choose_sheet(self.path, likely, self.sheet)[1].names
        return super().column_names()

    def guessed_encoding(self) -> str | None:
        """That of a text file which isn't in Unicode."""
        if self._format() in ("parquet", "workbook") or is_unicode(self._encoding):
            return None
        return self._encoding

    @cached_property
    def _encoding(self) -> str:
        return self.encoding or detect_encoding(self.path)

    def _format(self) -> str:
        path = self.path
        if not path.exists():
            raise no_such_file(path)
        if path.is_dir():
            raise InputError(f"{path}: this is a folder; name one file")
        name = next((name for name in _FORMATS if _suffix(path) in _FORMATS[name]), None)
        if name is None:
            raise InputError(
                f"{path}: expected a .csv, .tsv, .txt, .json, .jsonl, .parquet or .xlsx file"
            )
        if self.sheet is not None and name != "workbook":
            raise InputError(f"{path}: only a workbook has sheets, so {self.sheet!r} names nothing")
        return name


def is_named_as_table(path: Path) -> bool:
    """A .txt file can be read as one, but may as well be prose."""
    suffix = _suffix(path)
    return suffix != ".txt" and any(suffix in suffixes for suffixes in _FORMATS.values())


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
