"""Matches the rows of a table of predictions to a split's rows, by id or else by order."""

import re
from bisect import bisect
from collections.abc import Sequence

from despur.data.tables.columns import Table, plain_name
from despur.data.tables.headers import USUAL_PAIRS, USUAL_TEXTS, first_present
from despur.errors import InputError, how_many
from despur.tasks.public.pairs import FileSplit, bare
from despur.tasks.public.sources import ID_COLUMNS

TEXT_COLUMNS = (
    (*(first for first, _ in USUAL_PAIRS), "evidence_sentence", *USUAL_TEXTS),
    tuple(second for _, second in USUAL_PAIRS),
)

_LIKE_AN_ID = re.compile(r"(.* )?(id|uid|uuid|guid|key)")


def id_columns(header: Sequence[str]) -> list[str]:
    """The columns that may hold ids, the likeliest first."""
    usual = [name for name in ID_COLUMNS if first_present([name], header)]
    return usual or [name for name in header if _LIKE_AN_ID.fullmatch(plain_name(name))]


def match(table: Table, keys: Sequence[str], split: FileSplit) -> list[int]:
    """The table's row for each of the split's. `keys` are its columns that may hold ids."""
    # A column such as `document_id` holds the rows' ids only if the split knows its values.
    known = set(split.origin.ids or ())
    fitting = [name for name in keys if table.columns[name][0] in known]
    key = next(iter(fitting or [name for name in keys if name in ID_COLUMNS]), None)
    rows = _rows(table, key, split)
    if spare := len(table) - len(set(rows)):
        table.notes.append(f"The split leaves out {how_many(spare, 'row')}, which won't be scored.")
    _check_texts(table, split, rows)
    return rows


def _rows(table: Table, key: str | None, split: FileSplit) -> list[int]:
    origin, numbers = split.origin, split.rows.tolist()
    if key and origin.ids is not None and origin.has_keys:
        return _by_id(table, key, origin.ids, numbers, origin.name)
    layouts: dict[int, list[int]] = {
        origin.size: numbers,
        origin.size - len(origin.unlabelled): [i - bisect(origin.unlabelled, i) for i in numbers],
        len(numbers): list(range(len(numbers))),
    }
    if (rows := layouts.get(len(table))) is None:
        whole = f" ({origin.size:,} in {origin.name})" if origin.size != len(numbers) else ""
        raise InputError(
            f"{table.source}: {len(table):,} predictions for {len(numbers):,} rows{whole}; without "
            "distinct ids in both files they are matched by order, so every row needs one"
        )
    if key is None or origin.ids is None:
        lacking = origin.name if key else table.source
        table.notes.append(f"Rows are matched by order, since {lacking} has no ids.")
    else:
        for row, expected in zip(rows, (origin.ids[i] for i in numbers), strict=True):
            if (given := table.columns[key][row]) != expected:
                raise InputError(
                    f"{table.where(row)}: {key} is {given[:60]!r}, not {expected[:60]!r}. Ids "
                    f"repeat or are empty in {origin.name}, so predictions must be in its order"
                )
    return rows


def _by_id(
    table: Table, key: str, ids: Sequence[str], numbers: list[int], origin: str
) -> list[int]:
    known, rows = set(ids), dict[str, int]()
    for row, name in enumerate(table.columns[key]):
        if name not in known:
            raise InputError(
                f"{table.where(row)}: {key} {name[:60]!r} is not in {origin}, whose ids are like "
                f"{ids[0][:60]!r}. Check the split, or remove the column to match by order"
            )
        if rows.setdefault(name, row) != row:
            first = f"{table.unit} {table.places[rows[name]]}"
            raise InputError(f"{table.where(row)}: {key} {name[:60]!r} is also on {first}")
    if missing := [ids[i] for i in numbers if ids[i] not in rows]:
        listed = ", ".join(repr(name[:60]) for name in missing[:3])
        raise InputError(
            f"{table.source}: {len(missing):,} of {len(numbers):,} rows have no prediction, from "
            f"{key} {listed}"
        )
    return [rows[ids[i]] for i in numbers]


def _check_texts(table: Table, split: FileSplit, rows: list[int]) -> None:
    """Where the file repeats the texts, they show whether its rows were matched rightly."""
    changed: set[int] = set()
    for names, texts in zip(TEXT_COLUMNS, split.texts, strict=False):
        column = next((name for name in names if name in table.columns), None)
        if column is None or not any(texts):
            continue
        expected = list(map(bare, texts))
        known = set(expected)
        for row, text in zip(rows, expected, strict=True):
            if (given := bare(table.columns[column][row])) == text:
                continue
            if given and given in known:
                raise InputError(
                    f"{table.where(row)}: its {column} is another row's. Keep the rows in the "
                    f"order of {split.origin.name}, or with its ids"
                )
            changed.add(row)
    if changed:
        table.notes.append(
            f"{len(changed):,} of {len(rows):,} predictions were made on texts that differ from "
            f"the split's, from {table.where(min(changed))}."
        )
