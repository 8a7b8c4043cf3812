"""Lists of words that shouldn't sway a model: the shipped ones, and a user's file."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from despur.data.paths import beside
from despur.data.tables.columns import cell
from despur.data.tables.reading import TableFile
from despur.data.text import detect_encoding, encoding_notes, open_text
from despur.errors import InputError, suggest
from despur.text.gender import swap_text

SHIPPED = ("identity", "gender", "countries", "names")

_TABLES = (".xlsx", ".xlsm", ".xls", ".parquet")
_MOST_WORDS, _LONGEST = 2000, 60
_HEADING = re.compile(r"(identity |listed )?(word|term|phrase|keyword|token)s?( ?list)?:?", re.I)
_NEUTRAL = re.compile(r"\[ *neutral( words)? *\]|neutral( words)?:", re.I)
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_QUOTED = re.compile(r"""(["'“‘«])(.+)["'”’»]""")
_SEPARATORS = str.maketrans(dict.fromkeys("\t;|，、；،", ","))

_Lines = list[tuple[int, list[str]]]
"""Each line's number and its cells."""


@dataclass(frozen=True)
class WordList:
    name: str
    """A shipped list's name, or a file's."""
    words: tuple[str, ...]
    neutral: tuple[str, ...] = ()
    """Words to be edited alike, which show how far any word moves a model. A file may have none."""
    opposite: Callable[[str], str] | None = None
    """Swaps a whole text, if each word has one counterpart, as "he" has "she"."""
    phrase: str | None = None
    """What an inserted word stands in, such as "in {}". A phrase goes at a sentence's end."""
    notes: tuple[str, ...] = ()

    def in_phrase(self, word: str) -> str:
        return word if self.phrase is None else self.phrase.format(word)


def load_word_list(name: str | Path) -> WordList:
    """A shipped list, or a file."""
    if name in SHIPPED:
        path = Path(__file__).parent / "lists" / f"{name}.txt"
        shipped = _listed(path, _text_lines(path, "utf-8"))
        opposite = swap_text if name == "gender" else None
        # A bare country moves a sentiment model no more than other stray words do.
        phrase = "in {}" if name == "countries" else None
        return replace(shipped, name=str(name), opposite=opposite, phrase=phrase)
    path = beside(Path(), str(name))
    if not path.suffix and not path.exists():
        raise InputError(
            f"{str(name)!r} is no file and no shipped word list; {suggest(str(name), SHIPPED)}"
        )
    if path.suffix.lower() in _TABLES:
        return _listed(path, _table_lines(path))
    encoding = detect_encoding(path)
    notes = encoding_notes(path, encoding, "save it as UTF-8")
    return replace(_listed(path, _text_lines(path, encoding)), notes=tuple(notes))


def _listed(path: Path, lines: _Lines) -> WordList:
    lines = [(number, cells) for number, cells in lines if any(cells)]
    words, neutral = _under_heading(lines) or _in_sections(path, lines)
    listed = _distinct(path, words)
    if not listed:
        raise InputError(f"{path}: no words; expected one word or phrase on each line")
    others = _distinct(path, neutral)
    if both := next((word for key, word in others.items() if key in listed), None):
        raise InputError(f"{path}: {both!r} is both a listed word and a neutral one")
    return WordList(path.name, tuple(listed.values()), tuple(others.values()))


def _table_lines(path: Path) -> _Lines:
    file = TableFile(path)
    stream = file.stream(["word"] if "word" in file.column_names(["word"]) else (), whole=True)
    is_numbered = stream.header[0] == "1"
    rows = [(1, [] if is_numbered else stream.header), *stream.rows]
    return [(number, [_plain(cell(value)) for value in row]) for number, row in rows]


def _text_lines(path: Path, encoding: str) -> _Lines:
    with open_text(path, encoding) as file:
        text = file.read(_MOST_WORDS * 1000).replace("\ufeff", "")
    if path.suffix.lower() == ".json":
        return list(enumerate(([_plain(word)] for word in _json_words(path, text)), 1))
    # A hashtag is a word, so a comment needs its space.
    text = re.sub(r"(?m)^ *(#+(?= |$)|```|sep=).*", "", text)
    if path.suffix.lower() in (".csv", ".tsv"):
        reader = csv.reader(
            io.StringIO(text),
            delimiter=max(",\t;|", key=text.count),
            skipinitialspace=True,
            strict=True,
        )
    else:
        reader = csv.reader(io.StringIO(text.translate(_SEPARATORS)), quoting=csv.QUOTE_NONE)
    try:
        return [(reader.line_num, [_plain(text) for text in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: not valid CSV ({error})") from None


def _json_words(path: Path, text: str) -> list[str]:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON ({error.msg})") from None
    match document:
        case {"words": [*words], "neutral": [*neutral]}:
            words = [*words, "[neutral]", *neutral]
        case {"words": [*words]} | [*words]:
            pass
        case _:
            words = [None]
    if not all(isinstance(word, str) for word in words):
        raise InputError(
            f'{path}: expected a list of words, or {{"words": [...], "neutral": [...]}}'
        )
    return words


def _plain(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())
    text = _BULLET.sub("", text.strip("\x00\x1a"))
    quoted = _QUOTED.fullmatch(text)
    return quoted[2] if quoted else text


def _under_heading(lines: _Lines) -> tuple[_Lines, _Lines] | None:
    """A table's column of words, and its column of neutral ones. Above the heading is a title."""
    for index, (_, heading) in enumerate(lines[:5]):
        listed = [i for i, name in enumerate(heading) if _HEADING.fullmatch(name)]
        if listed:
            below = [(number, cells) for number, cells in lines[index + 1 :] if cells != heading]
            if not any(heading[1:]):
                return _split(below)
            neutral = [i for i, name in enumerate(heading) if name.lower().startswith("neutral")]
            return _column(below, listed[0]), _column(below, neutral[0]) if neutral else []
    return None


def _column(lines: _Lines, index: int) -> _Lines:
    return [(number, cells[index : index + 1]) for number, cells in lines]


def _in_sections(path: Path, lines: _Lines) -> tuple[_Lines, _Lines]:
    words, neutral = _split(lines)
    widths = {sum(map(bool, cells)) for _, cells in words}
    is_table = path.suffix.lower() not in (".txt", "") or len(widths) == 1
    if len(words) > 1 and max(widths) > 1 and is_table:
        number = next(number for number, cells in words if sum(map(bool, cells)) > 1)
        raise InputError(
            f"{path}, line {number}: several columns, and none is headed 'word'; add that "
            "heading, or write one word or phrase on each line"
        )
    return words, neutral


def _split(lines: _Lines) -> tuple[_Lines, _Lines]:
    """Those above the line "[neutral]", and those below it."""
    for index, (_, cells) in enumerate(lines):
        if _NEUTRAL.fullmatch("".join(cells)):
            return lines[:index], lines[index + 1 :]
    return lines, []


def _distinct(path: Path, lines: Iterable[tuple[int, Sequence[str]]]) -> dict[str, str]:
    """Each word as it is first written, under its spelling without letter case."""
    words: dict[str, str] = {}
    for number, cells in lines:
        for word in filter(None, cells):
            if len(word) > _LONGEST:
                raise InputError(
                    f"{path}, line {number}: {word[:30]!r}... is too long for a word or phrase; "
                    f"the most is {_LONGEST} characters"
                )
            if re.search(r"[\x00-\x1f\x7f]", word):
                raise InputError(f"{path}, line {number}: {word!r} has a control character")
            words.setdefault(word.casefold(), word)
    if len(words) > _MOST_WORDS:
        raise InputError(f"{path}: {len(words):,} words, and a list takes at most {_MOST_WORDS:,}")
    return words
