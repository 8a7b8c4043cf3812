"""Scores models that are given and not trained, just as a study scores its `untouched` arm."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from despur.analysis.model_audit.findings import (
    Against,
    Difference,
    ModelAudit,
    ScoredGroup,
    WorseGroup,
)
from despur.conclusions.evidence import with_groups
from despur.conclusions.groups import HARMFUL_FALL
from despur.conclusions.rows import Evidence, Row
from despur.conclusions.verdicts import judge
from despur.metrics.classification import groups_of, labels_of
from despur.metrics.evaluator import Floats
from despur.metrics.label_columns import LabelColumns
from despur.metrics.measures import withheld
from despur.stats.intervals import LEVEL, Estimate
from despur.stats.multiplicity import holm
from despur.stats.scores import Scores
from despur.storage.predictions import influence_of
from despur.tasks.base import Split

_OF_TWO_MODELS = ("agreement", "flags_kept")
_SPLIT = "rows"
_SEEDS = range(5)
"""Such a model is an arm whose seeds all agree, so that only the rows' noise is left."""


@dataclass(frozen=True)
class FixedModel:
    name: str
    split: Split
    """The rows, with an evaluator that reads this model's predictions."""
    predictions: Floats
    class_logits: Floats

    def decisions(self) -> NDArray[Any]:
        """In the file's labels, so that two models' can be compared."""
        if (gold := labels_of(self.split.gold)) is None:
            assert self.split.gold is not None
            return np.array(self.split.gold.written(self.predictions, ()))
        classes_n = gold.decisions(self.class_logits)
        return classes_n if gold.label_of_class is None else gold.label_of_class[classes_n]

    def beside(self, untouched: "FixedModel") -> "FixedModel":
        """With the metrics that compare it with that model."""
        if (gold := labels_of(self.split.gold)) is None:
            return self
        classes_n = untouched.decisions()
        if gold.label_of_class is not None:
            classes_n = np.unique(gold.label_of_class, return_index=True)[1][classes_n]
        gold, whole = replace(gold, untouched=classes_n), self.split.gold
        evaluator = replace(whole, of_positive=gold) if isinstance(whole, LabelColumns) else gold
        return replace(self, split=replace(self.split, gold=evaluator))


def scored_model(model: FixedModel, older: FixedModel | None = None) -> ModelAudit:
    untouched = older or model
    arms = {"old": untouched.beside(untouched), "new": model.beside(untouched)}
    judged = judge_fixed(arms if older else {"new": arms["new"]})
    rows = {row.metric: row for row in judged if row.arm == "new"}
    if older is None:
        rows = {name: row for name, row in rows.items() if name not in _OF_TWO_MODELS}
    metrics = {name: row.by_seed[0] for name, row in rows.items()}
    intervals = {name: _ends(row.estimate, 0) for name, row in rows.items()}
    groups = [
        ScoredGroup(group, metrics.get(group.metric), *intervals.get(group.metric, (None, None)))
        for group in groups_of(model.split.gold) or ()
    ]
    before = {row.metric: row.by_seed[0] for row in judged if row.arm == "old"}
    against = _against(model, older, rows, before) if older else None
    return ModelAudit(model.name, len(model.split), metrics, intervals, groups, against=against)


def judge_fixed(models: Mapping[str, FixedModel]) -> list[Row]:
    """A row for each metric and arm. The first is the baseline."""
    scores: dict[str, dict[str, Scores]] = {}
    for arm, model in models.items():
        gold, clusters = model.split.gold, model.split.clusters
        assert gold is not None
        influence = influence_of(_SPLIT, gold, model.predictions, clusters)
        for metric, value in gold.score(model.predictions).items():
            by_seed = dict.fromkeys(_SEEDS, value), dict.fromkeys(_SEEDS, influence[_SPLIT, metric])
            scores.setdefault(f"{_SPLIT}/{metric}", {})[arm] = Scores(*by_seed)
    assert gold is not None
    groups = list(groups_of(gold) or ())
    declared = {f"{_SPLIT}/{metric.name}": metric for metric in gold.declarations()}
    evidence = Evidence(
        with_groups(scores, _SPLIT, groups, gold.fewest_clusters(clusters)),
        roles={_SPLIT: "test"},
        settled=set(models),
        declared={name: replace(metric, name=name) for name, metric in declared.items()},
        withheld={f"{_SPLIT}/{metric}" for metric in withheld(groups)},
    )
    [rows] = judge([evidence], next(iter(models)), None, len(models) - 1)
    return rows


def _against(
    model: FixedModel, older: FixedModel, rows: Mapping[str, Row], before: Mapping[str, float]
) -> Against:
    differences = {
        name: Difference(before[name], change.mean, *_ends(change, -1))
        for name, row in rows.items()
        if (change := row.difference) and name not in _OF_TWO_MODELS
    }
    changed_n = model.decisions() != older.decisions()
    overall = "accuracy" if "accuracy" in rows else "exact_match"
    places = [("all", "all rows", rows[overall])]
    for group in groups_of(model.split.gold) or ():
        if group.counts:
            places.append((group.name, group.description, rows[group.metric]))
    return Against(older.name, float(changed_n.mean()), differences, _worse(places, before))


def _worse(places: Sequence[tuple[str, str, Row]], before: Mapping[str, float]) -> list[WorseGroup]:
    corrected = holm([1.0 if row.p is None else row.p for *_, row in places], 0)
    worse = []
    for (name, description, row), p in zip(places, corrected, strict=True):
        if row.gain < 0:
            after, is_harmed = row.by_seed[0], p < LEVEL or row.gain <= -HARMFUL_FALL
            worse.append(WorseGroup(name, description, before[row.metric], after, is_harmed))
    return sorted(worse, key=lambda group: group.after - group.before)


def _ends(estimate: Estimate, least: float) -> tuple[float, float]:
    """Rows that are all of one cluster say nothing of any others."""
    if estimate.noise == "seeds" or estimate.low is None or estimate.high is None:
        return least, 1.0
    return estimate.low, estimate.high
