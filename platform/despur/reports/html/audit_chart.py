"""The one chart with which an audit's page opens."""

from despur.analysis.model_audit.findings import Against, ModelAudit
from despur.analysis.model_audit.word_findings import WordAudit
from despur.reports.html.parts import Figures, opening_chart
from despur.reports.plotting.changes import MOST_CHANGES, Change, changes_panel
from despur.reports.tables import word_audit

_BAND = "The pale band is a 95% interval."


def audit_chart(audit: ModelAudit) -> Figures | None:
    """Of the first of these that the audit has: listed words, groups, or weak spots."""
    if audit.words and audit.against and audit.against.words:
        return _words_compared(audit.words, audit.against.words)
    if audit.words:
        return _words(audit.words)
    if audit.against:
        return _groups_compared(audit, audit.against)
    return _groups(audit) or _weak_spots(audit)


def _words(audit: WordAudit) -> Figures:
    findings = word_audit.with_neutral(audit, word_audit.shown(audit, MOST_CHANGES))
    labels = {finding.sway.label for _, finding in findings}
    changes = []
    for name, finding in findings:
        sway = finding.sway
        name = name if len(labels) == 1 else f"{name}: {sway.label}"
        is_neutral = finding.word is None
        changes.append(
            Change(name, sway.without, sway.with_word, sway.with_word_interval, is_neutral)
        )
    label = f"“{labels.pop()}”" if len(labels) == 1 else "a label"
    title = f"The model's chance of {label}, for the same sentences"
    caption = f"The mean over {audit.sentences} of your sentences, most of them borderline. {_BAND}"
    if not audit.standing_out:
        caption = f"These words came nearest to swaying it. {caption}"
    return opening_chart(
        changes_panel(title, changes, "without the word", "with the word"), caption
    )


def _words_compared(new: WordAudit, old: WordAudit) -> Figures:
    """Both were tried on the same sentences."""
    before, after = ({finding.word: finding for finding in one.words} for one in (old, new))
    words = [
        finding.word for finding in (*new.standing_out[:4], *word_audit.shown(old, MOST_CHANGES))
    ]
    changes = [
        Change(str(word), abs(before[word].sway.excess), abs(after[word].sway.excess))
        for word in list(dict.fromkeys(words))[:MOST_CHANGES]
    ]
    changes.sort(key=lambda change: -change.before)
    title = "How far each word moves the model's probability, beyond a neutral word"
    caption = f"Nearer zero is better. The mean over {new.sentences} of your sentences."
    return opening_chart(changes_panel(title, changes, "the older model", "this model"), caption)


def _groups_compared(audit: ModelAudit, against: Against) -> Figures | None:
    def change(name: str, metric: str) -> Change:
        before, after = against.differences[metric].before, audit.metrics[metric]
        return Change(name, before, after, audit.intervals[metric], metric == "accuracy")

    if "accuracy" not in against.differences:
        return None
    groups = [scored.group for scored in audit.groups if scored.group.counts]
    changes = [change(group.description, group.metric) for group in groups]
    changes.sort(key=lambda one: min(one.before, one.after))
    changes = [*changes[:MOST_CHANGES], change("all rows", "accuracy")]
    panel = changes_panel("How often each model is right", changes, "the older model", "this model")
    return opening_chart(panel, f"The hardest groups come first. {_BAND}" if groups else _BAND)


def _groups(audit: ModelAudit) -> Figures | None:
    changes = [
        Change(
            one.group.description,
            audit.metrics["accuracy"],
            one.accuracy,
            audit.intervals[one.group.metric],
        )
        for one in audit.groups
        if one.group.counts and one.accuracy is not None
    ]
    if not changes:
        return None
    hardest = sorted(changes, key=lambda change: change.after)[:MOST_CHANGES]
    panel = changes_panel("How often the model is right", hardest, "on all rows", "on these rows")
    return opening_chart(panel, f"The hardest groups come first. {_BAND}")


def _weak_spots(audit: ModelAudit) -> Figures | None:
    changes = [
        Change(f"{spot.label} rows with {spot.name}", spot.usual_rate, spot.error_rate)
        for spot in (audit.weak_spots or ())[:MOST_CHANGES]
    ]
    if not changes:
        return None
    panel = changes_panel(
        "How often the model is wrong", changes, "that label's other rows", "these rows"
    )
    return opening_chart(
        panel, "Each was found on one half of the rows, and measured on the other."
    )
