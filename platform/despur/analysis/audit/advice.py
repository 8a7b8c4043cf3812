"""Which methods fit the shortcuts that were found. Only a study can say which of them helps."""

from collections.abc import Sequence
from dataclasses import replace

from despur.analysis.audit.findings import Advice, Grouping, Signal

_KNOWN_BIAS = ("product_of_experts", "reweighting", "learned_mixin")
_UNKNOWN_BIAS = ("weak_learner", "confidence_unknown")
_ALIGNMENT = ("js", "wasserstein", "mmd")
_WITH_GROUPS = ("balanced_groups", "groups_and_threshold", "logit_adjustment")
_NEARLY_PERFECT = 0.98
_NEVER_HELPED = frozenset(
    {"depro", "weak_learner", "confidence_unknown", "learned_mixin", "mmd", "xrm", "jtt", "afr"}
)
"""We have tried each of these. docs/findings.md lists them."""


def advise(
    columns: Sequence[str],
    signals: Sequence[Signal],
    shortcut: Signal | None,
    grouping: Grouping | None,
    *,
    has_aux: bool,
) -> list[Advice]:
    """Those that fit come first."""
    if grouping is None:
        advice = _without_groups(columns, signals, shortcut, has_aux=has_aux)
    else:
        advice = _with_groups(grouping)
    return [_with_its_record(one) for one in sorted(advice, key=lambda one: not one.fits)]


def _with_its_record(advice: Advice) -> Advice:
    if not advice.fits or not (never := [m for m in advice.methods if m in _NEVER_HELPED]):
        return advice
    record = f"No study of our own has shown a gain from {' or '.join(never)}."
    return replace(advice, reason=f"{advice.reason} {record}")


def _with_groups(grouping: Grouping) -> list[Advice]:
    """The cheapest first."""
    controls = "Controls. They remove no shortcut, so a method must beat them to have done so."
    in_train = "They keep the attribute from telling the label in training, at no cost in time."
    if not grouping.bands:
        in_train = "They need the attribute of the training rows."
    return [
        Advice(("threshold", "balanced_classes"), True, controls, each=True),
        Advice(_WITH_GROUPS, bool(grouping.bands), in_train, each=True),
        Advice(("dfr",), True, "Refits the last layer on dev, so only dev needs the attribute."),
    ]


def _without_groups(
    columns: Sequence[str], signals: Sequence[Signal], shortcut: Signal | None, *, has_aux: bool
) -> list[Advice]:
    """The best aimed first."""
    shortcuts = [signal for signal in signals if signal.found]
    advice = [
        _alignment(shortcuts, shortcut, has_aux=has_aux),
        *_known_bias(columns, shortcuts, shortcut),
    ]
    if shortcut is not None and shortcut.balanced_accuracy >= _NEARLY_PERFECT:
        reason = (
            f"They learn from the rows that defy a shortcut, and hardly any defy {shortcut.name}. "
            "Label some that do."
        )
        advice[1:] = [
            Advice((*_KNOWN_BIAS, *_UNKNOWN_BIAS, "xrm", "jtt", "afr", "depro"), False, reason)
        ]
    else:
        reason = (
            "A weak or briefly trained model finds the easy rows, so no shortcut need be named."
        )
        advice.append(Advice(_UNKNOWN_BIAS, True, reason))
        reason = "They find the hard rows, or groups of them, from the labels alone."
        advice.append(Advice(("xrm", "jtt", "afr"), True, reason))
        reason = "Reweights rows to decorrelate features, and needs nothing but the labels."
        advice.append(Advice(("depro",), True, reason))
    if shortcut and _words_are_rarer_in_aux(shortcut):
        reason = (
            "A word of the shortcut is rarer in the unlabelled rows, so it can be exchanged for "
            "others, without a critic. Whatever else it means is lost."
        )
        advice.insert(1, Advice(("exchange",), True, reason))
    return advice


def _words_are_rarer_in_aux(shortcut: Signal) -> bool:
    names = set(map(repr, shortcut.words))
    return any(r.name in names and r.differs and r.train > r.aux for r in shortcut.aux)


def _known_bias(
    columns: Sequence[str], shortcuts: Sequence[Signal], shortcut: Signal | None
) -> list[Advice]:
    if len(columns) == 1:
        reason = (
            "They need a pair of texts. For one text, name a shortcut with --words or --attribute."
        )
        return [Advice(_KNOWN_BIAS, False, reason)]
    advice: list[Advice] = []
    for signal in sorted(shortcuts, key=lambda signal: signal is not shortcut):
        if signal.column is None:
            aim, reason = {"source": "overlap"}, "word overlap already tells"
        else:
            aim = {"text": "first"} if signal.column == columns[0] else {}
            reason = f"a model that sees only {signal.column} already knows"
        if not any(earlier.bias_model == aim for earlier in advice):
            advice.append(Advice(_KNOWN_BIAS, True, f"Discounts what {reason}.", aim))
    return advice or [Advice(_KNOWN_BIAS, False, "They need a known shortcut, and none was found.")]


def _alignment(shortcuts: Sequence[Signal], shortcut: Signal | None, *, has_aux: bool) -> Advice:
    if not has_aux:
        reason = (
            "Alignment needs unlabelled rows (--aux) in which the shortcut is more or less common "
            "than in the labelled ones."
        )
        return Advice(_ALIGNMENT, False, reason)
    if shortcut is None:
        reason = "No shortcut was found that alignment could see as a difference between the files."
        return Advice(_ALIGNMENT, False, reason)
    if shortcut.moves_in_aux:
        reason = (
            f"The strongest shortcut ({shortcut.name}) is more or less common in the unlabelled "
            "rows, so alignment can see it. If that is because their labels are in other "
            "proportions, alignment will cost accuracy."
        )
        return Advice(_ALIGNMENT, True, reason)
    reason = (
        f"The strongest shortcut ({shortcut.name}) is about as common in the unlabelled rows. "
        "Alignment can't see a shortcut whose link to the label alone differs."
    )
    if moved := [signal.name for signal in shortcuts if signal.moves_in_aux]:
        reason += f" It could see only: {', '.join(moved)}."
    return Advice(_ALIGNMENT, False, reason)
