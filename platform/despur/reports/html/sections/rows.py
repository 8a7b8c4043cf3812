"""The rows that the leading winner fixed and broke, against the baseline."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from despur.conclusions.comparison import ConditionResult
from despur.metrics.metric import parts
from despur.reports.analyses.changes import Changes, changes
from despur.reports.html.parts import Example, Examples, Part, Section, Study, Text, by_condition
from despur.reports.tables.formats import TextTable
from despur.storage.predictions import read_rows

SHOWN = 6
_LONGEST_TEXT, _LONGEST_ANSWER = 400, 80


def section(study: Study) -> Section | None:
    if not any(row.difference for c in study.comparison.conditions for row in c.rows):
        return None
    parts = by_condition(study, lambda condition: _condition(study, condition))
    lead = (
        "A row is fixed if most of an arm's confirm seeds get it right and most of the baseline's "
        "get it wrong, and broken if the reverse. Seed noise alone moves some rows each way. "
    )
    if study.shows_examples:
        lead += "The examples are the rows on which the most seeds changed, not typical ones."
    else:
        lead += "To quote some of them, make the report with --examples."
    if not parts:
        lead = "The study holds no confirm runs' predictions, so there are no rows to show."
    return Section("rows", "The rows that the winner fixed and broke", [Text(lead), *parts])


def _condition(study: Study, condition: ConditionResult) -> list[Part]:
    comparison = study.comparison
    rivals = [r for r in condition.rows if r.name == comparison.headline and r.difference]
    splits = dict.fromkeys(parts(n)[0] for n in (comparison.headline, comparison.ordinary) if n)
    by_arm = {
        (split, row.arm): changed
        for split in splits
        for row in rivals
        if (changed := changes(study.store, condition.name, row.arm, split))
    }
    if not by_arm:
        return []
    table = [
        [split, arm, *(f"{count:,}" for count in changed.counts()), str(changed.seeds)]
        for (split, arm), changed in by_arm.items()
    ]
    header = ["split", "arm", "fixed", "broken", "both right", "both wrong", "seeds tie", "seeds"]
    counts = TextTable(f"Rows, against {comparison.baseline}", header, table, range(2, 8))
    if not study.shows_examples:
        return [counts]
    leading = max(rivals, key=lambda row: (row.verdict == "better", row.gain)).arm
    by_split = {split: changed for (split, arm), changed in by_arm.items() if arm == leading}
    return [counts, *_examples(study, condition.name, leading, by_split)]


def _examples(
    study: Study, condition: str, arm: str, by_split: Mapping[str, Changes]
) -> Iterator[Examples]:
    """Of each kind, from the first split that has any. A cost often lies in the second alone."""
    facts = next(c for c in study.store.manifest.conditions if c.name == condition)
    names = (study.comparison.baseline, arm)
    for kind, rows_of in (("Fixed", Changes.fixed), ("Broken", Changes.broken)):
        for split, changed in by_split.items():
            texts = read_rows(study.store.folder.path, facts.splits[split].fingerprint)
            numbers = rows_of(changed)[:SHOWN].tolist()
            if numbers and texts is not None and len(texts) == len(changed.ours.right):
                rows = [_example(texts, changed, n, names, not facts.labels) for n in numbers]
                yield Examples(f"{kind} by {arm}, in {split}", rows)
                break


def _example(
    texts: Any, changed: Changes, number: int, names: tuple[str, str], spans: bool
) -> Example:
    (row,) = texts.slice(number, 1).to_pylist()
    facts = [("row", f"{number + 1:,}"), ("answer", _answer(row["answer"], row["text"], spans))]
    for name, side in zip(names, (changed.theirs, changed.ours), strict=True):
        said = _answer(side.commonest(number), row["text"], spans)
        facts.append((name, f"{said} ({side.right[number]}/{changed.seeds} right)"))
    both = (row["text"], row["text_pair"])
    return Example([_cut(text, _LONGEST_TEXT) for text in both if text is not None], facts)


def _answer(answer: str, text: str, spans: bool) -> str:
    """A coreference answer numbers the words of each entity's mentions."""
    if spans:
        with suppress(ValueError, TypeError):
            words = re.split("[ \n]", text)
            entities = (
                " = ".join(" ".join(words[first : last + 1]) for first, last in mentions)
                for mentions in json.loads(answer)
            )
            answer = "; ".join(entities) or "no entity"
    return _cut(answer, _LONGEST_ANSWER)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
