"""Finds the values of a JSON file one at a time, without holding the file."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from despur.data.tables import limits
from despur.errors import InputError

Values = Iterator[tuple[int, object]]
"""Each with the line on which it starts."""

_GAP = re.compile(r"[\s\ufeff]*")
_GAP_OR_COMMA = re.compile(r"[\s,]*")
_LIST_OF_OBJECTS = re.compile(r"\[\s*\{")
_BLOCK = 1 << 18
# A value that ends or fails this near the end of the text so far may only have been cut there.
_MARGIN = 20
_LOOK_AHEAD = 200
_TOO_NESTED = (
    f"a value is too long or too nested; lists and objects may be {limits.MAX_NESTING} deep"
)


class Object(dict[str, object]):
    """A JSON object that keeps its pairs, so that a key given twice is seen."""

    def __init__(self, pairs: list[tuple[str, object]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


_DECODER = json.JSONDecoder(object_pairs_hook=Object, strict=False)


class Scanner:
    def __init__(self, path: Path, file: IO[str]) -> None:
        self._path, self._file = path, file
        self._text, self._position, self._line = "", 0, 1

    def values(self) -> Values:
        """Laid out in any way: one on each line, indented, in an array, or all three."""
        while mark := self._peek(_GAP):
            if mark == "[":
                yield from self._items()
            else:
                yield self._line, self._take()

    def members(self) -> Iterator[tuple[str, Values | None]]:
        """The keys of the object that opens the file. A list of objects comes with its items."""
        if self._peek(_GAP) != "{":
            return
        self._position += 1
        while self._peek(_GAP_OR_COMMA) != "}":
            if not isinstance(key := self._take(), str) or self._peek(_GAP) != ":":
                raise self._error("not valid JSON (a key and a colon should be here)")
            self._position += 1
            self._peek(_GAP)
            while len(self._text) - self._position < _LOOK_AHEAD and self._read_on():
                pass
            if _LIST_OF_OBJECTS.match(self._text, self._position):
                yield key, (items := self._items())
                for _ in items:
                    pass
            else:
                self._take()
                yield key, None
        self._position += 1

    def ended(self) -> bool:
        return not self._peek(_GAP)

    def _items(self) -> Values:
        self._position += 1
        while (mark := self._peek(_GAP_OR_COMMA)) != "]":
            if not mark:
                raise self._error("the file ends before its array is closed")
            yield self._line, self._take()
        self._position += 1

    def _peek(self, gap: re.Pattern[str]) -> str:
        """Moves to the character after the gap. At the end of the file there is none."""
        while True:
            found = gap.match(self._text, self._position)
            self._advance(found.end() if found else self._position)
            if self._position < len(self._text) or not self._read_on():
                return self._text[self._position : self._position + 1]

    def _take(self) -> object:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                if error.msg.startswith("Unterminated") or len(self._text) - error.pos < _MARGIN:
                    self._check_size(len(self._text))
                    if self._read_on():
                        continue
                # A row that was cut short is found wrong only on the line after it.
                line = self._line + self._text.count("\n", self._position, error.pos)
                raise self._error(
                    f"not valid JSON ({error.msg}: line {line}, "
                    f"at {self._text[error.pos : error.pos + 20]!r})"
                ) from None
            except (ValueError, RecursionError):
                raise self._error(_TOO_NESTED) from None
            self._check_size(end)
            if (
                isinstance(value, int | float)
                and len(self._text) - end < _MARGIN
                and self._read_on()
            ):
                continue
            if end - self._position > 2 * limits.MAX_NESTING and _too_deep(value):
                raise self._error(_TOO_NESTED)
            self._advance(end)
            return value

    def _check_size(self, end: int) -> None:
        if end - self._position > limits.MAX_ROW:
            raise self._error(limits.TOO_LONG)
        if self._text.count(",", self._position, end) > limits.MAX_SEPARATORS:
            raise self._error(f"{limits.TOO_WIDE}; the file must list its rows, each as an object")

    def _read_on(self) -> bool:
        more = self._file.read(max(_BLOCK, (len(self._text) - self._position) // 2))
        if more:
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)

    def _advance(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self._path}, line {self._line}: {cause}")


def _too_deep(value: object) -> bool:
    level = [value]
    for _ in range(limits.MAX_NESTING):
        level = [
            item
            for outer in level
            if isinstance(outer, list | dict)
            for item in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(item, list | dict)
        ]
        if not level:
            return False
    return True
