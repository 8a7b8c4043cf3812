"""An audit as plain text."""

import textwrap
from collections.abc import Iterator, Sequence

from despur.analysis.audit.findings import Audit, Band, Rate, Signal
from despur.errors import how_many, printable
from despur.reports.tables.formats import aligned

_WIDTH = 100
_WORDS = 6
_LABELS = 8


def audit_text(audit: Audit) -> str:
    parts = {
        "": _summary(audit),
        "The labels' shares by the attribute (in %)": _grouping(audit),
        "What predicts the label (cross-validated on train, in %)": _signals(audit),
        "Words that favour a label": _words(audit),
        "The labels' shares by length and overlap (in %)": _bands(audit),
        "Duplicates and leakage": _duplicates(audit),
        "The unlabelled rows": _unlabelled(audit),
        "Notes": (line for note in audit.notes for line in _wrapped(note, "- ")),
        "Which methods fit": _advice(audit),
    }
    sections = [
        "\n".join([title, *(f"  {line}".rstrip() for line in lines)] if title else lines)
        for title, part in parts.items()
        if (lines := list(part))
    ]
    return "\n\n".join(sections)


def main_finding(audit: Audit) -> str:
    if (best := audit.shortcut) is None:
        return "No shortcut was found, though a model may find one that this audit doesn't try."
    words = f" ({', '.join(map(repr, best.words))})" if best.words else ""
    text = (
        f"The strongest shortcut is {best.name}{words}: {best.balanced_accuracy:.1%} balanced "
        f"accuracy, where chance gives {audit.chance_balanced_accuracy:.1%}."
    )
    if best.words and len(audit.text) == 1:
        text += " Only you can tell whether these words are a shortcut or real evidence."
    return text


def _summary(audit: Audit) -> Iterator[str]:
    rows = sum(audit.labels.values())
    ranked = sorted(audit.labels.items(), key=lambda pair: -pair[1])
    shares = [f"{name} {count / rows:.1%}" for name, count in ranked[:_LABELS]]
    shares += [f"{len(ranked) - _LABELS:,} more labels"] if len(ranked) > _LABELS else []
    yield from _wrapped(f"{rows:,} training rows: {', '.join(shares)}.")
    yield from _wrapped(main_finding(audit))


def _grouping(audit: Audit) -> Iterator[str]:
    if (grouping := audit.grouping) is None:
        return
    if grouping.bands:
        yield from _table(_shares(audit, grouping.attribute, grouping.bands), range(1, _LABELS + 2))
    if grouping.unknown:
        yield f"The attribute has no value in {how_many(grouping.unknown, 'training row')}."
    for split, rows in grouping.smallest.items():
        yield printable(f"The smallest group in {split} has {how_many(rows, 'row')}.")


def _shares(audit: Audit, title: str, bands: Sequence[Band]) -> list[list[str]]:
    labels = sorted(bands[0].shares, key=lambda name: -audit.labels[name])[:_LABELS]
    return [[title, "rows", *labels]] + [
        [f"  {band.name}", f"{band.rows:,}", *(_percent(band.shares[label]) for label in labels)]
        for band in bands
    ]


def _signals(audit: Audit) -> Iterator[str]:
    rows = [["", "accuracy", "balanced", "balanced on dev", ""]]
    chance = (audit.majority_accuracy, audit.chance_balanced_accuracy)
    rows.append(["the commonest label", *map(_percent, chance), "", ""])
    for one in audit.signals:
        figures = (one.accuracy, one.balanced_accuracy, one.dev_balanced_accuracy)
        rows.append([one.name, *map(_percent, figures), "found" if one.found else "-"])
    has_dev = any(row[3] for row in rows[1:])
    yield from _table(
        [row if has_dev else row[:3] + row[4:] for row in rows], range(1, 3 + has_dev)
    )
    if audit.dev_is_shifted:
        yield "The strongest shortcut fails on dev, so plain dev accuracy can choose winners."


def _words(audit: Audit) -> Iterator[str]:
    rows, listed = [["column", "label", "word", "texts", "% with the label", "PMI"]], 0
    for column in audit.text:
        words = [word for word in audit.words if word.column == column]
        for label in list(dict.fromkeys(word.label for word in words))[:_LABELS]:
            for i, word in enumerate([w for w in words if w.label == label][:_WORDS]):
                figures = [f"{word.rows:,}", _percent(word.share), f"{word.pmi:.2f}"]
                rows.append([*(["", ""] if i else [column, label]), word.word, *figures])
                listed += 1
    if not listed:
        yield "None, beyond what chance explains."
        return
    yield from _table(rows, range(3, 6))
    if listed < len(audit.words):
        yield f"--format json lists {len(audit.words) - listed:,} more."


def _bands(audit: Audit) -> Iterator[str]:
    rows = []
    for signal in audit.signals:
        if signal.found and signal.kind in ("length", "overlap"):
            rows += _shares(audit, signal.name, signal.bands)
    yield from _table(rows, range(1, _LABELS + 2))


def _duplicates(audit: Audit) -> Iterator[str]:
    for one in audit.duplicates:
        line = f"{one.split}: {one.repeats:,} of {one.rows:,} rows repeat another"
        if one.conflicts:
            line += (
                f"; {how_many(one.conflicts, 'text has', 'texts have')} conflicting labels, as on "
            )
            line += " and ".join(one.example)
        yield line + "."
    for leak in audit.leaks:
        if leak.rows:
            rows = how_many(leak.rows, "row is", "rows are")
            yield f"{leak.split}: {rows} also in {leak.also_in}."
    if any(leak.rows for leak in audit.leaks):
        yield "A study leaves such rows out of its figures."
    elif audit.leaks:
        yield "No row of a dev or test split is in an earlier split."


def _unlabelled(audit: Audit) -> Iterator[str]:
    rows = []
    for one in audit.differences:
        yield printable(
            f"By its words, {one.column} tells them from train with {one.balanced_accuracy:.1%} "
            "balanced accuracy; chance gives 50%."
        )
        if differing := [rate for rate in one.words if rate.differs][:_WORDS]:
            rows += _rates(f"words of {one.column} that differ most", differing)
    for signal in audit.signals:
        if signal.found and signal.aux:
            rows += _rates(signal.name, _telling(signal))
    yield from _table(rows, range(1, 3))


def _telling(signal: Signal) -> list[Rate]:
    """The rates that differ, or else the one that comes nearest."""
    ranked = sorted(signal.aux, key=lambda rate: -abs(rate.train - rate.aux))
    return [rate for rate in ranked if rate.differs][:_WORDS] or ranked[:1]


def _rates(title: str, rates: Sequence[Rate]) -> list[list[str]]:
    return [[title, "% of train", "% of aux", ""]] + [
        [f"  {r.name}", _percent(r.train), _percent(r.aux), "differs" if r.differs else "alike"]
        for r in rates
    ]


def _advice(audit: Audit) -> Iterator[str]:
    for one in audit.advice:
        aim = "".join(f", with bias_model.{key}: {value}" for key, value in one.bias_model.items())
        yield f"{'Try' if one.fits else 'Not'} {', '.join(one.methods)}{aim}"
        yield from _wrapped(one.reason, "    ")


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def _wrapped(text: str, indent: str = "") -> list[str]:
    under = " " * len(indent)
    return textwrap.wrap(
        printable(text), _WIDTH - 2, initial_indent=indent, subsequent_indent=under
    )


def _table(rows: Sequence[Sequence[str]], figures: range) -> list[str]:
    cells = [[printable(text[:60]) for text in row] for row in rows]
    return aligned(cells, figures) if cells else []
