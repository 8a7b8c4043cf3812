"""The winners' linear surrogates, as rows, panels and a few lines of text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from despur.analysis.surrogate import Features, Surrogate
from despur.reports.analyses.stored import Analysis
from despur.reports.plotting.lettering import short
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.style import Pen, pens
from despur.reports.plotting.surrogate import coefficient_panel, fit_panel
from despur.storage.manifest import Manifest
from despur.storage.store import SearchKey

_STRONGEST, _MOST_CLASSES = 8, 6


@dataclass(frozen=True)
class Fitted:
    """One condition's surrogates, which share their features."""

    condition: str
    labels: Sequence[str]
    texts: int
    features: Features
    words: Sequence[str]
    """Their coefficients in the last text are singled out."""
    by_arm: Mapping[str, Surrogate]
    seeds: Mapping[str, int]

    @property
    def named(self) -> list[int]:
        numbers = {name: number for number, name in enumerate(self.features.names)}
        wanted = ((self.texts - 1, word) for word in self.words)
        return [numbers[name] for name in wanted if name in numbers]


def surrogate_analysis(manifest: Manifest, split: str, fitted: Sequence[Fitted]) -> Analysis:
    arm_pens = pens(manifest.budgets)
    notes = [line for found in fitted for line in _lines(found)]
    if any(s.r2_cross_validated < 0 for found in fitted for s in found.by_arm.values()):
        notes.append("Below zero, a surrogate predicts new rows worse than their mean does.")
    return Analysis(
        "surrogate",
        f"{manifest.name}: a linear surrogate of each winner on {split}, from one seed"
        + ("; (2) marks a token in the second text" if fitted[0].texts > 1 else ""),
        [row for found in fitted for row in _rows(found, split)],
        [panel for found in fitted for panel in _panels(found, arm_pens)],
        notes=notes,
    )


def _rows(found: Fitted, split: str) -> list[dict[str, Any]]:
    counts, named = found.features.occurs_nf.sum(0).astype(int).tolist(), set(found.named)
    return [
        {
            "condition": found.condition,
            "arm": arm,
            "seed": found.seeds[arm],
            "split": split,
            "ridge": surrogate.ridge,
            "r2": surrogate.r2,
            "r2_cross_validated": surrogate.r2_cross_validated,
            "text": position + 1,
            "token": token,
            "rows": counts[number],
            "named": number in named,
            "label": label,
            "coefficient": value,
        }
        for arm, surrogate in found.by_arm.items()
        for number, (position, token) in enumerate(found.features.names)
        for label, value in zip(
            found.labels, surrogate.coefficients_fc[number].tolist(), strict=True
        )
    ]


def _lines(found: Fitted) -> list[str]:
    lines, named = [], found.named
    for arm, surrogate in found.by_arm.items():
        coefficients_fc = surrogate.coefficients_fc
        lines.append(
            f"{SearchKey(found.condition, arm)}: R² {surrogate.r2:.3f} in sample, "
            f"{surrogate.r2_cross_validated:.3f} cross-validated; mean |coefficient| "
            f"{np.abs(coefficients_fc).mean():.2f} over {len(coefficients_fc):,} features, "
            f"at ridge {surrogate.ridge:g}"
        )
        if named:
            words = ", ".join(found.features.names[number][1] for number in named)
            means = zip(found.labels, coefficients_fc[named].mean(0), strict=True)
            lines.append(f"  mean of {words}: " + ", ".join(f"{n} {v:+.2f}" for n, v in means))
    return lines


def _panels(found: Fitted, arm_pens: Mapping[str, Pen]) -> list[Panel]:
    where = f", {found.condition}" if found.condition else ""
    r2 = {arm: (s.r2, s.r2_cross_validated) for arm, s in found.by_arm.items()}
    weights = {arm: s.coefficients_fc for arm, s in found.by_arm.items()}
    ridge = next(iter(found.by_arm.values())).ridge
    panels = [fit_panel(f"Fit at ridge {ridge:g}{where}", r2, arm_pens)]

    # A token matters by the variance that it gives the logits, so a rare one needs more weight.
    first_fc, shares_f = next(iter(weights.values())), found.features.occurs_nf.mean(0)
    strongest = np.argsort(-np.square(first_fc).sum(1) * shares_f * (1 - shares_f))[:_STRONGEST]
    classes = first_fc[strongest].argmax(1)
    names = [
        f"{_name(found, number)} → {short(found.labels[c], 13)}"
        for number, c in zip(strongest, classes, strict=True)
    ]
    values = {arm: own_fc[strongest, classes].tolist() for arm, own_fc in weights.items()}
    title = f"Strongest in {short(next(iter(weights)))}{where}"
    panels.append(coefficient_panel(title, names, values, arm_pens))

    if named := found.named:
        labels = found.labels[:_MOST_CLASSES]
        means = {arm: w[named].mean(0)[: len(labels)].tolist() for arm, w in weights.items()}
        words = short(", ".join(found.features.names[number][1] for number in named), 60)
        panels.append(coefficient_panel(f"Mean of {words}{where}", labels, means, arm_pens))
    return panels


def _name(found: Fitted, number: int) -> str:
    position, token = found.features.names[number]
    return short(token, 11) + (f" ({position + 1})" if found.texts > 1 else "")
