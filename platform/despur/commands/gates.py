"""The limits that make an audit exit with 1."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from despur.analysis.model_audit.findings import ModelAudit
from despur.analysis.model_audit.word_findings import WORD_METRICS
from despur.conclusions.groups import too_few
from despur.errors import InputError, suggest
from despur.metrics.classification import groups_of, labels_of
from despur.metrics.evaluator import Evaluator
from despur.metrics.groups import Group
from despur.metrics.measures import BY_NAME, OF_GROUPS, totals_of, withheld
from despur.metrics.metric import Metric


@dataclass(frozen=True)
class Gate:
    metric: str
    limit: float
    is_floor: bool

    @classmethod
    def parse(cls, text: str, *, is_floor: bool) -> "Gate":
        metric, _, value = text.rpartition("=")
        with suppress(ValueError):
            if metric and 0 <= float(value) <= 1:
                return cls(metric.strip(), float(value), is_floor)
        raise InputError(
            f"{_flag(is_floor)} {text}: expected METRIC=VALUE, with a value from 0 to 1"
        )

    @property
    def needs_labels(self) -> bool:
        return self.metric not in (*WORD_METRICS, "agreement")

    def check(self, gold: Evaluator | None, *, compares: bool, tries_words: bool = False) -> None:
        """Refuses a gate that means nothing on these rows, before any is predicted."""
        labels, declared = labels_of(gold), [Metric(name, "lower") for name in WORD_METRICS]
        declared += [Metric("agreement", "higher")] if gold is None else gold.declarations()
        if labels is not None:
            declared += replace(labels, untouched=np.zeros_like(labels.labels)).declarations()
        known = {metric.name: metric for metric in declared}
        where, kind = f"{_flag(self.is_floor)} {self.metric}", self.metric.partition("/")[0]
        measure = BY_NAME.get(kind)
        # Held against itself, even a model that flags nothing would pass.
        if measure and measure.compares and not compares:
            raise InputError(f"{where}: name the model to compare it with in --against")
        if kind in WORD_METRICS and not tries_words:
            raise InputError(f"{where}: name the words to try with --word-list")
        if gold is None and self.needs_labels:
            hint = suggest(self.metric, known)
            raise InputError(f"{where}: no such metric without labels (--label); {hint}")
        if kind in OF_GROUPS and groups_of(gold) is None:
            raise InputError(f"{where}: a metric of groups needs --attribute or --words")
        if measure and measure.needs_positive and (labels is None or labels.positive is None):
            raise InputError(
                f"{where}: the labels' names don't show which class is the positive one; name it "
                "with --positive"
            )
        if self.metric not in known:
            if not self._missing(list(groups_of(gold) or ())):
                raise InputError(f"{where}: no such metric; {suggest(self.metric, known)}")
        elif self.is_floor != (known[self.metric].direction == "higher"):
            other = _flag(not self.is_floor)
            raise InputError(f"{where}: that would fail a good model; use {other}")

    def breach(self, audit: ModelAudit) -> str | None:
        if missing := self._missing([scored.group for scored in audit.groups]):
            return f"{self.metric} can't be judged, since the file has {too_few(missing)}."
        if self._allows(value := audit.metrics[self.metric]):
            return None
        side = "under" if self.is_floor else "over"
        breach = f"{self.metric} is {value:.4f}, which is {side} {self.limit:g}."
        low, high = audit.intervals[self.metric]
        if self._allows(low) or self._allows(high):
            breach += (
                f" These rows can't tell if that is chance, since its 95% interval is {low:.2f} "
                f"to {high:.2f}. More rows would settle it."
            )
        return breach

    def _allows(self, value: float) -> bool:
        return value >= self.limit if self.is_floor else value <= self.limit

    def _missing(self, groups: Sequence[Group]) -> list[Group]:
        """Those that the metric would read. A total is flattered too when hard groups are gone."""
        missing = [group for group in groups if group.is_missing]
        several = len({group.attribute for group in groups}) > 1
        return withheld(groups).get(self.metric) or [
            group for group in missing if self.metric in totals_of(group, several)
        ]


def harms(audit: ModelAudit) -> list[str]:
    """Why a model mustn't replace the older one that it was audited against."""
    assert audit.against is not None
    causes = [
        f"Accuracy on {group.description} fell from {group.before:.1%} to {group.after:.1%}."
        for group in audit.against.worse
        if group.is_harmed
    ]
    if missing := [scored.group for scored in audit.groups if scored.group.is_missing]:
        causes.append(f"A group may have got worse unseen, since the file has {too_few(missing)}.")
    return causes


def _flag(is_floor: bool) -> str:
    return "--fail-under" if is_floor else "--fail-over"
