"""The winners' linear surrogates, as rows, panels and a few lines of text.

Columns: condition, arm, seed, split, ridge, r2, r2_cross_validated, text (1 or 2), token, rows (how
many have the token), named, label, coefficient.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from despur.analysis.surrogate import Features, Surrogate
from despur.reports.analyses.stored import Analysis
from despur.reports.plotting.lettering import name_ticks, short
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.style import MUTED, Pen, pens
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
    notes = [line for fit in fitted for line in _lines(fit)]
    if any(s.r2_cross_validated < 0 for fit in fitted for s in fit.by_arm.values()):
        notes.append("Below zero, a surrogate predicts new rows worse than their mean does.")
    title = f"{manifest.name}: a linear surrogate of each winner on {split}, from one seed"
    if fitted[0].texts > 1:
        title += "; (2) marks a token in the second text"
    return Analysis(
        "surrogate",
        title,
        [row for fit in fitted for row in _rows(fit, split)],
        [panel for fit in fitted for panel in _panels(fit, arm_pens)],
        notes=notes,
    )


def _rows(fit: Fitted, split: str) -> list[dict[str, Any]]:
    counts, named = fit.features.occurs_nf.sum(0).astype(int).tolist(), set(fit.named)
    return [
        {
            "condition": fit.condition,
            "arm": arm,
            "seed": fit.seeds[arm],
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
        for arm, surrogate in fit.by_arm.items()
        for number, (position, token) in enumerate(fit.features.names)
        for label, value in zip(fit.labels, surrogate.coefficients_fc[number].tolist(), strict=True)
    ]


def _lines(fit: Fitted) -> list[str]:
    lines, named = [], fit.named
    for arm, surrogate in fit.by_arm.items():
        coefficients_fc = surrogate.coefficients_fc
        lines.append(
            f"{SearchKey(fit.condition, arm)}: R² {surrogate.r2:.3f} in sample, "
            f"{surrogate.r2_cross_validated:.3f} cross-validated; mean |coefficient| "
            f"{np.abs(coefficients_fc).mean():.2f} over {len(coefficients_fc):,} features, "
            f"at ridge {surrogate.ridge:g}"
        )
        if named:
            words = ", ".join(fit.features.names[number][1] for number in named)
            means = zip(fit.labels, coefficients_fc[named].mean(0), strict=True)
            lines.append(f"  mean of {words}: " + ", ".join(f"{n} {v:+.2f}" for n, v in means))
    return lines


def _panels(fit: Fitted, arm_pens: Mapping[str, Pen]) -> list[Panel]:
    where = f", {fit.condition}" if fit.condition else ""
    r2 = {arm: (s.r2, s.r2_cross_validated) for arm, s in fit.by_arm.items()}
    weights = {arm: s.coefficients_fc for arm, s in fit.by_arm.items()}
    ridge = next(iter(fit.by_arm.values())).ridge
    panels = [_fit_panel(f"Fit at ridge {ridge:g}{where}", r2, arm_pens)]

    # A token matters by the variance that it gives the logits, so a rare one needs more weight.
    first_fc, shares_f = next(iter(weights.values())), fit.features.occurs_nf.mean(0)
    strongest = np.argsort(-np.square(first_fc).sum(1) * shares_f * (1 - shares_f))[:_STRONGEST]
    classes = first_fc[strongest].argmax(1)
    names = [
        f"{_name(fit, number)} → {short(fit.labels[c], 13)}"
        for number, c in zip(strongest, classes, strict=True)
    ]
    values = {arm: arm_fc[strongest, classes].tolist() for arm, arm_fc in weights.items()}
    title = f"Strongest in {short(next(iter(weights)))}{where}"
    panels.append(_coefficient_panel(title, names, values, arm_pens))

    if named := fit.named:
        labels = fit.labels[:_MOST_CLASSES]
        means = {arm: w[named].mean(0)[: len(labels)].tolist() for arm, w in weights.items()}
        words = short(", ".join(fit.features.names[number][1] for number in named), 60)
        panels.append(_coefficient_panel(f"Mean of {words}{where}", labels, means, arm_pens))
    return panels


def _name(fit: Fitted, number: int) -> str:
    position, token = fit.features.names[number]
    return short(token, 11) + (f" ({position + 1})" if fit.texts > 1 else "")


def _fit_panel(title: str, r2: Mapping[str, tuple[float, float]], pens: Mapping[str, Pen]) -> Panel:
    """`r2` holds each arm's in-sample and cross-validated values."""

    def draw(axes: Axes) -> None:
        for at, (arm, (seen, held_out)) in enumerate(r2.items()):
            axes.plot([held_out, seen], [at, at], color=pens[arm].colour, lw=0.8)
            axes.plot(seen, at, **replace(pens[arm], hollow=True).dots(ms=6))
            axes.plot(held_out, at, **pens[arm].dots(ms=6))
        axes.axvline(0, color=MUTED, lw=0.8)
        axes.set(ylim=(len(r2) - 0.5, -0.5), xlabel="R²: filled cross-validated, open in sample")
        axes.set_xlim(right=1.04)
        name_ticks(axes.yaxis, r2, 16)

    return Panel(title, draw, height=max(2.4, 0.9 + 0.25 * len(r2)))


def _coefficient_panel(
    title: str,
    names: Sequence[str],
    by_arm: Mapping[str, Sequence[float]],
    pens: Mapping[str, Pen],
) -> Panel:
    def draw(axes: Axes) -> None:
        for number, (arm, values) in enumerate(by_arm.items()):
            shift = ((number + 0.5) / len(by_arm) - 0.5) * min(0.7, 0.2 * len(by_arm))
            places = [at + shift for at in range(len(names))]
            axes.hlines(places, 0, values, color=pens[arm].colour, lw=0.7, alpha=0.6)
            axes.plot(values, places, **pens[arm].dots())
        axes.axvline(0, color=MUTED, lw=0.8)
        axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="coefficient (centred logits)")
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        name_ticks(axes.yaxis, names, 32)

    height = 0.9 + len(names) * max(0.22, 0.06 * len(by_arm))
    return Panel(title, draw, {arm: pens[arm] for arm in by_arm}, max(2.4, height))
