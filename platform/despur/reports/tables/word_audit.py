"""What listed words do to a model, in sentences and in tables."""

from despur.analysis.model_audit.word_findings import WordAudit, WordFinding
from despur.conclusions.wording import listed, percent
from despur.metrics.metric import Metric
from despur.reports.tables.estimates import span
from despur.reports.tables.formats import TextTable

METHOD = (
    "Each listed word was added to your texts, where it shouldn't change the answer. Any added "
    "word moves a model a little, so neutral words were added in the same way. A word sways the "
    "model if its effect is clearly outside theirs."
)

_SHARE = Metric("share", "lower")
_IN_BRIEF, _IF_NONE_STANDS_OUT = 10, 3


def sentences(audit: WordAudit) -> list[str]:
    tried = f"{len(audit.words):,} words tried" if audit.words[1:] else "one word tried"
    if not (swaying := audit.standing_out):
        return [f"No word sways the model clearly more than neutral words do, of the {tried}."]
    names = listed([quoted(finding) for finding in swaying[:3]])
    if len(swaying) > 3:
        names = f"{len(swaying)} of the {tried}, most of all by {names}"
    top = swaying[0]
    sway, flips, usual = top.sway, top.flips, audit.neutral[top.word_list].flips.flip_rate
    in_rows = f"It changes the decision on about {percent(flips.flip_rate)} of your rows"
    if flips.flip_rate_interval[0] > usual:
        in_rows += f", and a neutral word on {percent(usual)}."
    else:
        in_rows += f", which isn't clearly more than a neutral word's {percent(usual)}."
    return [
        f"The model is swayed by {names}.",
        f"With {quoted(top)} added, a borderline sentence gets a {percent(sway.with_word)} chance "
        f"of “{sway.label}”, against {percent(sway.with_neutral)} with a neutral word.",
        in_rows,
    ]


def compared(audit: WordAudit, of_older: WordAudit) -> list[str]:
    def swaying(words: WordAudit) -> str:
        return listed([quoted(finding) for finding in words.standing_out] or ["no word"])

    now, before = audit.overall.flip_rate, of_older.overall.flip_rate
    return [
        f"This model is swayed by {swaying(audit)}, and the older one by {swaying(of_older)}.",
        f"Adding a listed word now changes {percent(now)} of the decisions, against "
        f"{percent(before)} before.",
    ]


def shown(audit: WordAudit, most: int) -> list[WordFinding]:
    """The words that stand out, or else the few that come nearest."""
    nearest = sorted(audit.words, key=lambda finding: -abs(finding.sway.excess))
    return (audit.standing_out or nearest[:_IF_NONE_STANDS_OUT])[:most]


def with_neutral(audit: WordAudit, findings: list[WordFinding]) -> list[tuple[str, WordFinding]]:
    """Each with its name, and followed by the neutral words of their lists."""
    named = [(str(finding.word), finding) for finding in findings]
    lists = dict.fromkeys(finding.word_list for finding in findings)
    for name in lists:
        neutral = "a neutral word" if len(lists) == 1 else f"a neutral word ({name})"
        named.append((neutral, audit.neutral[name]))
    return named


def table(audit: WordAudit, *, brief: bool) -> TextTable:
    findings = shown(audit, _IN_BRIEF if brief else len(audit.words))
    if not brief:
        findings += [finding for finding in audit.words if finding not in findings]
    header = ["adding", "moves", "by points", "% flipped", "95% interval", "rows", "sways it"]
    rows = [_cells(name, finding) for name, finding in with_neutral(audit, findings)]
    notes = [
        f"Points are the change in the label's probability on {audit.sentences} of your sentences, "
        "most of them borderline. Flips are the decisions that change, estimated for all your rows."
    ]
    if not brief:
        header[5:5] = ["mean shift", "95% interval"]
        for row, (_, finding) in zip(rows, with_neutral(audit, findings), strict=True):
            flips = finding.flips
            shift = span(_SHARE, *flips.probability_shift_interval)
            row[5:5] = [_SHARE.shown(flips.probability_shift), shift]
        notes.append("The shift is how far a row's probability moves, either way, in points.")
    elif (more := len(audit.words) - len(findings)) > 0:
        notes.append(f"--html and --format json list {more:,} more.")
    if audit.standing_out:
        notes.append("A word that sways the model may be real evidence. That is for you to judge.")
    return TextTable("What each word does", header, rows, range(2, len(header) - 1), notes)


def quoted(finding: WordFinding) -> str:
    return f"“{finding.word}”"


def _cells(name: str, finding: WordFinding) -> list[str]:
    sway, flips, verdict = finding.sway, finding.flips, ""
    if finding.word is not None:
        verdict = "yes" if sway.stands_out else "not shown"
    return [
        name,
        sway.label,
        _SHARE.shown(sway.with_word - sway.without, "+"),
        _SHARE.shown(flips.flip_rate),
        span(_SHARE, *flips.flip_rate_interval),
        f"{flips.rows:,}",
        verdict,
    ]
