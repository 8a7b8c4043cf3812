"""Reads JSON Lines, a JSON array of objects, or such an array inside one object.

Each row goes through Python's own decoder. ijson refuses the NaN that Python writes for a missing
value, knows no line numbers, and turns half a surrogate pair into "?" without a word.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO

from despur.data.tables import headers, limits
from despur.data.tables.columns import Stream, locate, plain_name
from despur.data.text import open_text
from despur.errors import InputError

_MAX_KEYS = 16_384
_BLOCK = 1 << 18
_GAP = re.compile(r"[\s,:\ufeff]*")
_LIST_OF_OBJECTS = re.compile(r"\[\s*\{")


class _Object(dict[str, object]):
    """A JSON object that keeps its pairs, so that a key given twice is seen."""

    def __init__(self, pairs: list[tuple[str, object]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


_DECODER = json.JSONDecoder(object_pairs_hook=_Object, strict=False)


class JsonFile:
    """Opening it finds where its rows are, with the help of the `wanted` keys."""

    def __init__(self, path: Path, encoding: str, wanted: Sequence[str]) -> None:
        self._path, self._encoding, self._wanted = path, encoding, wanted
        self._inside = self._wrapping()

    def first_keys(self) -> list[str]:
        return next((list(row) for _, row in self._objects()), [])

    def stream(self, *, whole: bool) -> Stream:
        """With `whole`, a first pass gathers the keys, since rows may differ in them."""
        path, wanted = self._path, self._wanted
        header = self._all_keys() if whole else list(wanted)
        positions = locate(wanted, header, str(path))
        starts = [line for line, _ in islice(self._objects(), headers.SEARCHED)]
        unit = "line" if len(set(starts)) == len(starts) else "row"

        def rows() -> headers.Rows:
            @lru_cache(1024)
            def layout(keys: tuple[str, ...]) -> list[tuple[int, int]]:
                in_row = locate(wanted, keys, f"{path}, {unit} {place}")
                return [(positions[name], position) for name, position in in_row.items()]

            for number, (line, row) in enumerate(self._objects(), 1):
                place = line if unit == "line" else number
                values = list(map(row.get, header))
                for to, position in layout(tuple(key for key, _ in row.pairs)):
                    values[to] = row.pairs[position][1]
                yield place, values

        notes = []
        if self._inside:
            notes.append(f"{path.name}: only the rows in its list {self._inside[:40]!r} are read.")
        return Stream(str(path), header, positions, rows(), unit, notes)

    def _all_keys(self) -> list[str]:
        """In order of first appearance. A wanted key counts once, however rows spell it."""
        keys: dict[str, None] = {}
        for line, row in self._objects():
            keys |= dict.fromkeys(row)
            if len(keys) > _MAX_KEYS:
                raise InputError(
                    f"{self._path}, line {line}: the rows have more than {_MAX_KEYS:,} keys"
                )
        for name in self._wanted:
            for key in [key for key in keys if plain_name(key) == plain_name(name)][1:]:
                del keys[key]
        return list(keys or self._wanted)

    def _objects(self) -> Iterator[tuple[int, _Object]]:
        """Each row and its line, whether they are one on each line, indented or in an array."""
        with open_text(self._path, self._encoding) as file:
            values = _Values(self._path, file)
            if self._inside is not None:
                lists = (rows for key, rows in values.members() if rows and key == self._inside)
                yield from next(lists)
                return
            while mark := values.peek():
                if mark == "[":
                    yield from values.array()
                else:
                    yield values.row()

    def _wrapping(self) -> str | None:
        """The key that holds the rows, in a file such as {"data": [...]}."""
        wanted, plain_keys, fits = self._wanted or headers.USUAL, [], []
        with open_text(self._path, self._encoding) as file:
            values = _Values(self._path, file)
            for key, rows in islice(values.members(), _MAX_KEYS):
                if rows:
                    fits.append((key, headers.named(list(next(rows)[1]), wanted)))
                else:
                    plain_keys.append(key)
            best = max((fit for _, fit in fits), default=-1)
            # A row may have a list of objects in a column of its own.
            if values.peek() or best < headers.named(plain_keys, wanted):
                return None
        keys = [key for key, fit in fits if fit == best]
        if len(rivals := [key for key, _ in fits if key in keys]) > 1:
            listed = ", ".join(repr(key[:40]) for key in rivals[:10])
            raise InputError(
                f"{self._path}: the lists {listed} could each be the rows; save each as a file of "
                "its own"
            )
        return keys[0]


class _Values:
    """Decodes a file's values one at a time, without holding the file."""

    def __init__(self, path: Path, file: IO[str]) -> None:
        self._path, self._file = path, file
        self._text, self._at, self._line = "", 0, 1

    def peek(self) -> str:
        """The next value's first character. A block is kept in hand, so no number is cut in two."""
        while True:
            if gap := _GAP.match(self._text, self._at):
                self._advance(gap.end())
            if len(self._text) - self._at > _BLOCK or not self._read_on():
                return self._text[self._at : self._at + 1]

    def row(self) -> tuple[int, _Object]:
        line, value = self._line, self._take()
        if not isinstance(value, _Object):
            raise InputError(f"{self._path}, line {line}: a row must be an object")
        return line, value

    def array(self) -> Iterator[tuple[int, _Object]]:
        self._at += 1
        while (mark := self.peek()) != "]":
            if not mark:
                raise self._error("the file ends before its array is closed")
            yield self.row()
        self._at += 1

    def members(self) -> Iterator[tuple[str, Iterator[tuple[int, _Object]] | None]]:
        """The keys of the object that opens the file. A list of objects comes with its rows."""
        if self.peek() != "{":
            return
        self._at += 1
        while self.peek() != "}":
            key = str(self._take())
            if self.peek() and _LIST_OF_OBJECTS.match(self._text, self._at):
                yield key, (rows := self.array())
                for _ in rows:
                    pass
            else:
                self._take()
                yield key, None
        self._at += 1

    def _take(self) -> object:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                self._check_size(end)
                if end - self._at > 2 * limits.MAX_NESTING and limits.too_deep(value):
                    raise RecursionError
            except json.JSONDecodeError as error:
                # A value that fails this near the end of the text may only have been cut there.
                if error.msg.startswith("Unterminated") or len(self._text) - error.pos < 20:
                    self._check_size(len(self._text))
                    if self._read_on():
                        continue
                near = self._text[error.pos : error.pos + 20]
                raise self._error(f"not valid JSON ({error.msg}, at {near!r})") from None
            except (ValueError, RecursionError):
                raise self._error(limits.TOO_NESTED) from None
            self._advance(end)
            return value

    def _check_size(self, end: int) -> None:
        if end - self._at > limits.MAX_ROW:
            raise self._error(limits.TOO_LONG)
        if self._text.count(",", self._at, end) > limits.MAX_SEPARATORS:
            raise self._error(f"{limits.TOO_WIDE}; the file must list its rows, each as an object")

    def _read_on(self) -> bool:
        if more := self._file.read(max(_BLOCK, (len(self._text) - self._at) // 2)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _advance(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self._path}, line {self._line}: {cause}")
