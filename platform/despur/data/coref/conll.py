"""Reads and writes CoNLL-2012 coreference files, in the dialects of the corpora that use them.

The last column holds the brackets. The word is the fourth of five or more columns, and otherwise
the last but one. The speaker is the tenth of twelve or more.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from despur.data.coref.documents import Document, Span, ordered, sentence_starts
from despur.data.text import open_text
from despur.errors import InputError

_BEGIN = re.compile(r"#\s*begin document\s*(?:\((.*)\)\s*;?\s*(?:part\s+(\d+))?|(.*))", re.I)
_END = re.compile(r"#\s*end document", re.I)
_BRACKET = re.compile(r"\((\d+)\)|\((\d+)|(\d+)\)")
_BRACKETS = re.compile(r"(?:(?:\(\d++\)?+|\d++\))\|?)+")
_NONE = ("", "-", "_", "*")
_ESCAPED = {"/.": ".", "/?": "?", "/-": "-", "-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]"}
_ESCAPED |= {"-LCB-": "{", "-RCB-": "}"}


@dataclass
class _Open:
    """The document that is being read."""

    name: str
    line: int
    words: list[str] = field(default_factory=list)
    speakers: list[str] = field(default_factory=list)
    sentences: set[int] = field(default_factory=lambda: {0})
    clusters: dict[int, list[Span]] = field(default_factory=dict)
    unclosed: dict[int, list[tuple[int, int]]] = field(default_factory=dict)
    """For each cluster, the word and the line of each open bracket."""

    def add(self, cells: list[str], path: Path, line: int) -> None:
        word, marks = cells[3] if len(cells) > 4 else cells[-2], cells[-1]
        here = len(self.words)
        self.words.append(_ESCAPED.get(word, word))
        self.speakers.append(cells[9] if len(cells) > 11 else "")
        if marks in _NONE:
            return
        if not _BRACKETS.fullmatch(marks):
            raise InputError(
                f"{path}, line {line}: the last column holds {marks[:40]!r}; expected brackets "
                "such as (1, 1), (1)|(2 or else -"
            )
        for whole, opened, closed in _BRACKET.findall(marks):
            number = int((whole or opened or closed)[:100])
            spans = self.clusters.setdefault(number, [])
            if opened:
                self.unclosed.setdefault(number, []).append((here, line))
            elif whole:
                spans.append((here, here))
            elif self.unclosed.get(number):
                spans.append((self.unclosed[number].pop()[0], here))
            else:
                raise InputError(f"{path}, line {line}: {number}) closes a bracket that isn't open")

    def close(self, path: Path) -> tuple[Document, int]:
        """The document, and how many repeated mentions it had."""
        if left := [(line, n) for n, stack in self.unclosed.items() for _, line in stack]:
            line, number = min(left)
            raise InputError(f"{path}, line {line}: the bracket ({number} is never closed")
        if not self.words:
            raise InputError(f"{path}, line {self.line}: this document has no words")
        # As in the reference scorer, a repeated mention stays in the cluster that came first.
        owners: dict[Span, int] = {}
        for number, spans in self.clusters.items():
            for span in spans:
                owners.setdefault(span, number)
        clusters = ordered(
            {span for span in spans if owners[span] == number}
            for number, spans in self.clusters.items()
        )
        words = tuple(self.words)
        sentences = tuple(sorted(self.sentences - {len(words)}))
        if len(sentences) == 1:
            # OntoGUM's own files have no blank lines.
            sentences = sentence_starts(words)
        speakers = tuple(self.speakers) if set(self.speakers) - set(_NONE) else ()
        repeats = sum(map(len, self.clusters.values())) - len(owners)
        return Document(self.name, words, sentences, clusters, speakers), repeats


def read_conll(path: Path, encoding: str | None = None) -> tuple[list[Document], int]:
    """The documents, and the number of mentions that were dropped for repeating another."""
    closed: list[tuple[Document, int]] = []
    begun: dict[str, int] = {}
    current: _Open | None = None
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            # Files that were joined keep their byte order marks.
            bare = line.strip().strip("\ufeff\x1a\x00")
            if begin := _BEGIN.fullmatch(bare):
                _check_ended(current, path)
                current = _Open(_name(begin, path), number)
                if (first := begun.setdefault(current.name, number)) != number:
                    cause = f"the document {current.name!r} already began on line {first}"
                    raise InputError(f"{path}, line {number}: {cause}")
            elif current is None:
                if bare and (not bare.startswith("#") or _END.match(bare)):
                    raise InputError(f"{path}, line {number}: expected `#begin document (NAME)`")
            elif _END.match(bare):
                closed.append(current.close(path))
                current = None
            elif not bare:
                current.sentences.add(len(current.words))
            elif cells := _cells(line, path, number):
                current.add(cells, path, number)
    _check_ended(current, path)
    if not closed:
        raise InputError(f"{path}: no documents; expected `#begin document (NAME)`")
    return [document for document, _ in closed], sum(repeats for _, repeats in closed)


def write_conll(documents: Iterable[Document]) -> str:
    lines = []
    for document in documents:
        name, _, part = document.name.rpartition("#")
        name, part = (name, part) if name and part.isdecimal() else (document.name, "0")
        lines.append(f"#begin document ({name}); part {part:0>3}")
        marks = _marks(document)
        for start, end in document.bounds():
            for i in range(start, end):
                cells = ("_".join(name.split()), part, i - start, document.words[i], marks[i])
                lines.append("\t".join(map(str, cells)))
            lines.append("")
        lines.append("#end document")
    return "\n".join(lines) + "\n"


def _marks(document: Document) -> list[str]:
    """Closing brackets go first, so that two mentions of a cluster may share a word."""
    marks: list[list[tuple[int, str]]] = [[] for _ in document.words]
    for number, spans in enumerate(document.clusters):
        for first, last in spans:
            if first == last:
                marks[first].append((2, f"({number})"))
            else:
                marks[first].append((1, f"({number}"))
                marks[last].append((0, f"{number})"))
    return ["|".join(mark for _, mark in sorted(word)) or "-" for word in marks]


def _cells(line: str, path: Path, number: int) -> list[str]:
    """A word's columns, or none for a comment."""
    cells = [cell.strip() for cell in line.split("\t")] if "\t" in line.strip() else line.split()
    given = len(cells)
    # LitBank leaves the last column empty, and other files have a stray tab after it.
    while not cells[-1]:
        cells.pop()
    marked = cells[-1] in _NONE or bool(_BRACKETS.fullmatch(cells[-1]))
    if not marked and cells[0].startswith("#"):
        return []
    if not marked and len(cells) < given:
        cells.append("")
    if len(cells) < 2:
        raise InputError(f"{path}, line {number}: expected a word's columns, with brackets last")
    return cells


def _name(begin: re.Match[str], path: Path) -> str:
    name = (begin[1] or begin[3] or "").strip() or path.name.partition(".")[0]
    part = (begin[2] or "").lstrip("0")
    return f"{name}#{part}" if part else name


def _check_ended(current: _Open | None, path: Path) -> None:
    if current is not None:
        raise InputError(f"{path}, line {current.line}: this document has no `#end document`")
