"""Reads YAML as people mean it, and remembers each key's line.

PyYAML follows YAML 1.1: `1e-4` is a string, `no` is false, and of two equal keys the last wins in
silence. Here only its parser is used. Scalars follow YAML 1.2, and no tag builds an object.

ruamel.yaml is no better a parser: it takes `{baseline:}` for the key "baseline:", refuses
`{method:{alignment:{}}}`, and reads the name 2024_01 as a number.
"""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from despur.data.text import open_text
from despur.errors import InputError, printable

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 30
MAX_VALUES = 100_000

Key = tuple[str | int, ...]

_INTEGER = re.compile(r"[-+]?\d{1,30}(_\d{3})*", re.ASCII)
_FLOAT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


@dataclass
class Document:
    source: str
    data: Any = None
    places: dict[Key, str] = field(default_factory=dict)

    def error(self, key: Key, cause: str) -> InputError:
        """An error at a key, placed by the nearest part of it that the file holds."""
        known = (key[:end] for end in range(len(key), 0, -1) if key[:end] in self.places)
        place = self.places.get(next(known, ()), self.source)
        name = ".".join(map(str, key))
        return InputError(f"{place}: {name}: {cause}" if name else f"{place}: {cause}")


def read_yaml(path: Path) -> Document:
    with open_text(path) as file:
        document = parse_yaml(file.read(MAX_CHARACTERS + 1), str(path))
    if document.data is None:
        raise InputError(f"{path}: the file is empty")
    return document


def parse_yaml(text: str, source: str) -> Document:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{source}: longer than {MAX_CHARACTERS:,} characters")
    # Text pasted from a web page has no-break spaces, and editors leave tabs at the ends of lines.
    text = re.sub(r"(?<![ \t])[ \t]+$", "", text.replace("\u00a0", " "), flags=re.MULTILINE)
    document = Document(source)
    try:
        node = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{source}, line {line}: {_in_plain_words(error)}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InputError(f"{source}: not YAML ({str(error).splitlines()[0]})") from None
    except RecursionError:
        raise InputError(f"{source}: nested more than {MAX_DEPTH} deep") from None
    document.data = None if node is None else _Builder(document).build(node, ())
    return document


def _in_plain_words(error: yaml.MarkedYAMLError) -> str:
    cause = error.problem or "not valid YAML"
    if "'\\t'" in cause:
        return "a tab; YAML takes only spaces here"
    if "'`'" in cause:
        return "a backtick; remove Markdown's fences, or put the text in quotation marks"
    if "mapping values are not allowed" in cause:
        return "a colon out of place; check the indentation, or put the text in quotation marks"
    if error.context and error.context_mark:
        return f"{cause} ({error.context} from line {error.context_mark.line + 1})"
    return f"{error.context}, {cause}" if error.context else cause


class _Builder:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.values = self.characters = 0

    def place(self, node: yaml.Node) -> str:
        return f"{self.document.source}, line {node.start_mark.line + 1}"

    def build(self, node: yaml.Node, key: Key) -> Any:
        self.values += 1
        if len(key) > MAX_DEPTH:
            raise InputError(f"{self.place(node)}: nested more than {MAX_DEPTH} deep")
        if self.values > MAX_VALUES:
            raise InputError(f"{self.place(node)}: more than {MAX_VALUES:,} values, with aliases")
        if node.tag.removeprefix("tag:yaml.org,2002:") not in ("str", "seq", "map"):
            raise InputError(f"{self.place(node)}: YAML tags such as {node.tag} are not read")
        if isinstance(node, yaml.ScalarNode):
            return self.text(node) if node.style else _scalar(self.text(node))
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self.document.places[*key, index] = self.place(item)
            return [self.build(item, (*key, index)) for index, item in enumerate(node.value)]
        return self.mapping(node, key)

    def text(self, node: yaml.ScalarNode) -> str:
        text: str = node.value
        self.characters += len(text)
        if self.characters > MAX_CHARACTERS:
            cause = f"longer than {MAX_CHARACTERS:,} characters, with aliases"
            raise InputError(f"{self.place(node)}: {cause}")
        if "\0" in text:
            raise InputError(f"{self.place(node)}: a text holds a NUL character")
        try:
            # JSON, which is YAML too, writes an emoji as two escapes.
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError:
            raise InputError(f"{self.place(node)}: not valid Unicode text") from None

    def mapping(self, node: yaml.Node, key: Key) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        written: dict[str, Any] = {}
        for name_node, value in node.value:
            place = self.place(name_node)
            if not isinstance(name_node, yaml.ScalarNode):
                raise InputError(f"{place}: a key must be a word")
            name = self.text(name_node)
            if name in written:
                raise InputError(f"{place}: {name!r} is given twice")
            if ":" in name and not name_node.style and value.value == "" and not value.style:
                raise InputError(f"{place}: {name!r} needs a space after its colon")
            if name == "<<" and not name_node.style:
                bases = self.build(value, (*key, name))
                for base in bases if isinstance(bases, list) else [bases]:
                    if not isinstance(base, dict):
                        raise InputError(f"{place}: only a mapping can be merged with <<")
                    merged = base | merged
            else:
                self.document.places[*key, name] = place
                written[name] = self.build(value, (*key, name))
        return merged | written


def _scalar(text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if len(text) < 100 and _FLOAT.fullmatch(text) else text


class _Dumper(yaml.SafeDumper):
    """Also quotes the strings that `parse_yaml` would read as something else."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        plain = text.isprintable() and isinstance(_scalar(text), str)
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def dump_yaml(data: object, *, one_line: bool = False) -> str:
    text = yaml.dump(
        data,
        Dumper=_Dumper,
        default_flow_style=one_line,
        sort_keys=False,
        allow_unicode=True,
        width=MAX_CHARACTERS,
    )
    # Unescaped, a no-break space would be read back as a space.
    return text.replace("\u00a0", "\\_")


@dataclass(frozen=True)
class Entry:
    """A key of a mapping that is written for people to read and edit."""

    key: str
    value: object
    """Written on the key's line, unless it is a `Block`."""
    comment: str = ""


class Block(list[Entry | str]):
    """A mapping with a line for each key. A text in it is a comment, and an empty one a gap."""

    def lines(self, indent: str = "") -> Iterator[str]:
        for item in self:
            if isinstance(item, str):
                yield from _comment_lines(item, indent) or [""]
                continue
            yield from _comment_lines(item.comment, indent)
            if isinstance(item.value, Block):
                yield f"{indent}{_inline(item.key)}:"
                yield from item.value.lines(indent + "  ")
            else:
                yield f"{indent}{_inline(item.key)}: {_inline(item.value)}"


def _inline(value: object) -> str:
    """As it would stand in a list, where the library writes no mark for a document's end."""
    return dump_yaml([value], one_line=True).strip()[1:-1]


def _comment_lines(text: str, indent: str) -> list[str]:
    prefix = f"{indent}# "
    return textwrap.wrap(printable(text), 100, initial_indent=prefix, subsequent_indent=prefix)
