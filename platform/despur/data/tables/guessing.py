"""Guesses which columns hold the texts and the label, where only one answer is plausible."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from despur.data.tables.columns import cell, plain_name
from despur.data.tables.headers import USUAL_LABELS, USUAL_PAIRS, USUAL_TEXTS
from despur.data.tables.reading import stream_table
from despur.errors import InputError

SAMPLED = 5000
_MOST_LABELS = 50


def guess_columns(
    path: Path, sheet: str | None, text: Sequence[str], label: str | None, others: Sequence[str]
) -> tuple[tuple[str, ...], str]:
    """`text` and `label`, each as given if it was. `others` are columns with another use."""
    given = [*text, *([label] if label else [])]
    stream = stream_table(path, given, sheet, whole=True)
    rows = [values for _, values in islice(stream.rows, SAMPLED)]
    if not rows:
        raise InputError(f"{stream.source}: no rows")
    taken = {stream.wanted[name] for name in given}
    values = {
        name.strip(): [sampled_text(row[i]) for row in rows]
        for i, name in enumerate(stream.header)
        if i not in taken and plain_name(name)
    }
    plain = {plain_name(name): name for name in values}

    def unsure(option: str, candidates: Sequence[str]) -> InputError:
        listed = [name[:40] for name in (candidates or stream.header)[:30]]
        return InputError(
            f"{stream.source}: can't tell which column(s) to use for {option}; name them with "
            f"{option}. {'The likely ones are' if candidates else 'It has'} {listed}"
        )

    if not text:
        prose = [name for name in values if _is_prose(values[name])]
        text = usual_pair(list(values)) or prose
        # Two columns of prose may be a pair, or a text and a remark that gives its label away.
        if len(text) != 1 and not usual_pair(list(values)):
            usual = [plain[name] for name in USUAL_TEXTS if name in plain]
            if prose or len(usual) != 1:
                raise unsure("--text", prose)
            text = usual
    if label is None:
        used = set(map(plain_name, (*text, *others)))
        free = [name for name in values if plain_name(name) not in used]
        few = [name for name in free if _is_class(values[name])]
        usual = [name for name in free if plain_name(name) in USUAL_LABELS]
        # A column named "label" is the label. One named "category" may be a topic beside it.
        candidates = [name for name in usual if "label" in plain_name(name)] or {*usual, *few}
        if len(candidates) != 1:
            raise unsure("--label", [name for name in free if name in candidates])
        (label,) = candidates
    return tuple(text), label


def usual_pair(header: Sequence[str]) -> tuple[str, ...]:
    """The two columns that are named as a pair of texts usually is, if exactly two are."""
    plain = {plain_name(name): name for name in header}
    pairs = [(plain[a], plain[b]) for a, b in USUAL_PAIRS if a in plain and b in plain]
    return pairs[0] if len(pairs) == 1 else ()


def sampled_text(value: object) -> str:
    try:
        return "" if isinstance(value, list | dict) else cell(value)
    except UnicodeError:
        return ""


def _is_prose(values: Sequence[str]) -> bool:
    """Half the values have three words or more, in any script, and many are distinct."""
    wordy = sum(
        (len(text.split()) >= 3 and any(map(str.isalpha, text)))
        or len(text.encode()) > 2.5 * len(text) > 12
        for text in values
    )
    return wordy >= len(values) / 2 and len(set(values)) > min(_MOST_LABELS, len(values) / 2)


def _is_class(values: Sequence[str]) -> bool:
    distinct = len({text.casefold() for text in values if text})
    return 2 <= distinct <= min(_MOST_LABELS, len(values) / 2)
