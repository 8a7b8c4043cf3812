"""Reads JSON Lines, a JSON array of objects, or such an array inside one object."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

from despur.data.tables import headers
from despur.data.tables.columns import Stream, locate, plain_name
from despur.data.tables.json_values import Object, Scanner
from despur.data.text import open_text
from despur.errors import InputError

_MAX_KEYS = 16_384


def json_names(path: Path, likely: Sequence[str]) -> list[str]:
    """The first row's keys."""
    inside, _ = _wrapping(path, likely)
    return next((list(row) for _, row in _objects(path, (), inside)), [])


def stream_json(path: Path, wanted: Sequence[str], *, whole: bool) -> Stream:
    """With `whole`, a first pass gathers the keys, since rows may differ in them."""
    inside, notes = _wrapping(path, wanted)
    header = _all_keys(path, wanted, inside) if whole else list(wanted)
    positions = locate(wanted, header, str(path))

    def rows() -> Iterator[tuple[int, list[object]]]:
        @lru_cache(1024)
        def layout(keys: tuple[str, ...]) -> list[tuple[int, int]]:
            found = locate(wanted, keys, f"{path}, line {line}")
            return [(positions[name], position) for name, position in found.items()]

        for line, row in _objects(path, wanted, inside):
            values = list(map(row.get, header))
            for to, position in layout(tuple(key for key, _ in row.pairs)):
                values[to] = row.pairs[position][1]
            yield line, values

    return Stream(str(path), header, positions, rows(), notes=notes)


def _all_keys(path: Path, wanted: Sequence[str], inside: str | None) -> list[str]:
    """In order of first appearance. A wanted key counts once, however rows spell it."""
    keys: dict[str, None] = {}
    for line, row in _objects(path, wanted, inside):
        keys |= dict.fromkeys(row)
        if len(keys) > _MAX_KEYS:
            raise InputError(f"{path}, line {line}: the rows have more than {_MAX_KEYS:,} keys")
    for name in wanted:
        for key in [key for key in keys if plain_name(key) == plain_name(name)][1:]:
            del keys[key]
    return list(keys or wanted)


def _objects(path: Path, wanted: Sequence[str], inside: str | None) -> Iterator[tuple[int, Object]]:
    with open_text(path) as file:
        scanner = Scanner(path, file)
        listed = (items for key, items in scanner.members() if key == inside and items)
        for line, row in scanner.values() if inside is None else next(listed):
            if not isinstance(row, Object):
                keys = f" with the keys {list(wanted)}" if wanted else ""
                raise InputError(f"{path}, line {line}: a row must be an object{keys}")
            yield line, row


def _wrapping(path: Path, wanted: Sequence[str]) -> tuple[str | None, list[str]]:
    """The key that holds the rows, in a file such as {"data": [...]}, and a note that says so."""
    own, lists = _only_object(path)
    fits = [(key, headers.named(names, wanted or headers.USUAL)) for key, names in lists]
    best = max((fit for _, fit in fits), default=-1)
    # A file of one row may have a list of objects in a column of its own.
    if best < headers.named(own, wanted or headers.USUAL):
        return None, []
    inside, *rivals = (key for key, fit in fits if fit == best)
    if rivals or [key for key, _ in lists].count(inside) > 1:
        listed = ", ".join(repr(key[:40]) for key in [inside, *(rivals or [inside])][:10])
        raise InputError(
            f"{path}: the lists {listed} could each be the rows; save each as a file of its own"
        )
    return inside, [f"{path.name}: only the rows in its list {inside[:40]!r} are read."]


def _only_object(path: Path) -> tuple[list[str], list[tuple[str, list[str]]]]:
    """If the file is one object: its lists of objects, with their first rows' keys, come second,
    and its other keys first.
    """
    own: list[str] = []
    lists: list[tuple[str, list[str]]] = []
    with open_text(path) as file:
        scanner = Scanner(path, file)
        try:
            for key, items in islice(scanner.members(), _MAX_KEYS):
                if items is None:
                    own.append(key)
                elif isinstance(first := next(items)[1], Object):
                    lists.append((key, list(first)))
        except InputError:
            # Until a list has begun, this is a broken first row, and is reported as one.
            if lists:
                raise
        return (own, lists) if lists and scanner.ended() else ([], [])
