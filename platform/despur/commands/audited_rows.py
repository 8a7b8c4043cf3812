"""Which of a user's rows a model is audited on: those that it can't have learnt from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from despur.commands.audit import Named
from despur.data.tables.columns import Table, cell, plain_name
from despur.errors import InputError
from despur.models.inputs import Inputs
from despur.tasks.base import Role
from despur.tasks.leakage import unseen_rows
from despur.tasks.own_files.columns import Columns
from despur.tasks.own_files.sources import SplitFile, read_split
from despur.text.copies import codes

_MOST_VALUES = 50


@dataclass(frozen=True)
class AuditedRows:
    scored: Mapping[str, Table]
    """By split. They are scored together."""
    train: Table | None
    """It shows which groups exist, and isn't scored."""
    files: Mapping[str, SplitFile]
    notes: Sequence[str]

    def joined(self) -> Table:
        first, *_ = tables = list(self.scored.values())
        columns = {name: [c for t in tables for c in t.columns[name]] for name in first.columns}
        places = [place for table in tables for place in table.places]
        notes = [*dict.fromkeys(note for table in tables for note in table.notes)]
        return replace(first, columns=columns, places=places, notes=notes)

    def other_columns(self, columns: Columns) -> dict[str, list[str]]:
        """Those with few values, which every file has."""
        others: dict[str, list[str]] = {}
        for name, table in self.scored.items():
            stream = self.files[name].source().stream([columns.label], whole=True)
            used, places = {*map(plain_name, table.columns)}, set(table.places)
            free = {i: c for i, c in enumerate(stream.header) if plain_name(c) not in used}
            for values in (values for place, values in stream.rows if place in places):
                for i, column in free.items():
                    others.setdefault(column, []).append(_as_text(values[i]))
        rows = sum(map(len, self.scored.values()))
        return {
            column: cells
            for column, cells in others.items()
            if len(cells) == rows and len({*cells}) <= _MOST_VALUES
        }


def audited_rows(named: Named, models: Sequence[Inputs], *, searches: bool) -> AuditedRows:
    """The dev and test splits, or the whole file if it has neither.

    What a search for weak spots finds becomes a repair's attribute, which test must have no part in
    choosing. So an audit that `searches` takes only dev, if there is any.
    """
    columns, files = named.columns, dict(named.splits)
    if not any(file.role in ("dev", "test") for file in files.values()):
        files["rows"] = replace(files.pop("train"), role="test")
    roles: dict[str, Role] = {name: file.role for name, file in files.items()}
    tables = {n: read_split(n, file, columns, scored=n != "train") for n, file in files.items()}
    held_out = [name for name in tables if roles[name] in ("dev", "test")]
    labels = {
        name: codes(tables[name].columns.get(columns.label, [""] * len(tables[name])))
        for name in held_out
    }
    sources = {name: table.source for name, table in tables.items()}
    plain = {name: columns.plain_rows(table) for name, table in tables.items()}
    without_copies = unseen_rows(roles, plain, labels, sources)

    scored, notes = {}, [note for _, note in without_copies.values()]
    for name in held_out:
        rows = without_copies[name][0] if name in without_copies else range(len(tables[name]))
        seen = [model.seen_as(columns.texts(tables[name])) for model in models]
        unseen = [int(row) for row in rows if not any(as_role[row] for as_role in seen)]
        if count := len(rows) - len(unseen):
            notes.append(
                f"{name}: {count:,} rows are left out, since the model was made with them."
            )
        if unseen:
            scored[name] = replace(tables[name].take(unseen), notes=tables[name].notes)
    if not scored:
        raise InputError(
            f"{sources[held_out[0]]}: the model was trained or chosen on all of these rows, which "
            "would flatter it; audit it on others"
        )
    if searches:
        scored = {name: table for name, table in scored.items() if roles[name] == "dev"} or scored
    if "train" in tables:
        notes.append(f"Only the rows of {' and '.join(scored)} are scored.")
    return AuditedRows(scored, tables.get("train"), files, notes)


def _as_text(value: object) -> str:
    try:
        return cell(value)[:60]
    except UnicodeError:
        return ""
