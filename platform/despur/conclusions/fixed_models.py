"""Scores models that are given and not trained, just as a study scores its `untouched` arm."""

from collections.abc import Mapping
from dataclasses import replace

from despur.conclusions.evidence import with_groups
from despur.conclusions.verdicts import Evidence, Row, judge
from despur.metrics.classification import groups_of
from despur.metrics.evaluator import Floats
from despur.metrics.groups import withheld
from despur.stats.scores import Scores
from despur.storage.predictions import influence_of
from despur.tasks.base import Split

_SPLIT = "rows"
_SEEDS = range(5)
"""Such a model is an arm whose seeds all agree, so that only the rows' noise is left."""


def judge_fixed(split: Split, logits: Mapping[str, Floats]) -> list[Row]:
    """A row for each metric and model. The first model is the baseline."""
    gold = split.gold
    assert gold is not None
    scores: dict[str, dict[str, Scores]] = {}
    for model, logits_nc in logits.items():
        influence = influence_of(_SPLIT, gold, logits_nc, split.clusters)
        for metric, value in gold.score(logits_nc).items():
            by_seed = dict.fromkeys(_SEEDS, value), dict.fromkeys(_SEEDS, influence[_SPLIT, metric])
            scores.setdefault(f"{_SPLIT}/{metric}", {})[model] = Scores(*by_seed)
    groups = list(groups_of(gold) or ())
    declared = {f"{_SPLIT}/{metric.name}": metric for metric in gold.declarations()}
    evidence = Evidence(
        with_groups(scores, _SPLIT, groups, gold.fewest_clusters(split.clusters)),
        roles={_SPLIT: "test"},
        settled=set(logits),
        declared={name: replace(metric, name=name) for name, metric in declared.items()},
        withheld={f"{_SPLIT}/{metric}" for metric in withheld(groups)},
    )
    [rows] = judge([evidence], next(iter(logits)), None, len(logits) - 1)
    return rows
