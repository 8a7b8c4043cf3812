"""Simulated classifiers on rows with groups, scored by despur's own evaluator.

A row's logit is its group's mean plus a standard normal. Most of that normal is the row's own
hardness, some is the arm's view of the row, and the rest is the seed's. A seed also moves the
threshold.
"""

from dataclasses import dataclass, replace
from functools import cache
from unittest import mock

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from despur.conclusions.evidence import with_groups
from despur.conclusions.rows import Evidence
from despur.metrics import classification, measures
from despur.metrics.attribute import Attribute
from despur.metrics.groups import Groups
from despur.stats.scores import Scores

STORMFRONT_DEV, STORMFRONT_TEST = ((200, 131), (83, 45)), ((200, 251), (161, 109))
"""For each value of the attribute, the negative and the positive rows.

The first group has 1,321 and 2,588 rows. It is never near the worst, so 200 stand in for them.
"""

_OF_ROW, _OF_ARM, _OF_SEED = np.sqrt([0.8, 0.12, 0.08])
_SHIFTS = ndtri((np.arange(21) + 0.5) / 21)
_POPULATION = 60_000


@dataclass(frozen=True)
class Model:
    means: tuple[tuple[float, float], ...]
    """For each value, the mean logit of its negative and of its positive rows."""
    sway: float = 0.0
    """The standard deviation of the threshold between seeds."""
    noise: float = 0.0
    """That of pure noise which is added to every logit."""

    @classmethod
    def of(cls, negatives, positives, **more):
        """From the accuracy on each value's negative rows, and on its positive ones."""
        return cls(tuple(zip(-ndtri(negatives), ndtri(positives), strict=True)), **more)

    def shifted(self, shift):
        return replace(self, means=tuple((low + shift, high + shift) for low, high in self.means))

    def worst_group(self):
        means_svy = np.array(self.means) + self.sway * _SHIFTS[:, None, None]
        return ndtr(means_svy * [-1, 1] / np.hypot(1, self.noise)).min((1, 2)).mean()


@cache
def with_worst_group(accuracy, sway, shift=0.0):
    """As at Stormfront, the two groups that defy the shortcut are the hard ones."""

    def model(hard):
        return Model.of((0.94, hard), (hard, 0.88), sway=sway).shifted(shift)

    return model(brentq(lambda hard: model(hard).worst_group() - accuracy, 0.01, 0.99))


@cache
def evened_out(accuracy, sway):
    """Three groups tie for the worst, as after balancing the groups."""

    def model(hard):
        return Model.of((0.89, hard), (hard, hard), sway=sway)

    return model(brentq(lambda hard: model(hard).worst_group() - accuracy, 0.01, 0.99))


@cache
def with_one_hard_group(accuracy, sway):
    """Of the two groups that defy the shortcut, the positive one is mended."""

    def model(hard):
        return Model.of((0.94, hard), (0.92, 0.92), sway=sway)

    return model(brentq(lambda hard: model(hard).worst_group() - accuracy, 0.01, 0.99))


@cache
def gold_of(sizes):
    cells = np.repeat(np.arange(2 * len(sizes)), np.ravel(sizes))
    values, labels = np.divmod(cells, 2)
    attribute = Attribute("value", tuple(map(str, range(len(sizes)))), values)
    groups = Groups.of([attribute], labels, ("no", "yes"), positive=1)
    return classification.Labels(labels, positive=1, groups=groups)


def only(*metrics):
    """Within this, the evaluator skips its other measures, which takes most of the time."""
    kept = [measure for measure in measures.MEASURES if measure.metric.name in metrics]
    return mock.patch.object(measures, "MEASURES", kept)


class Sample:
    """One draw of a split's rows."""

    def __init__(self, generator, sizes):
        self._generator, self._sizes = generator, np.ravel(sizes)
        self.gold = replace(gold_of(sizes))
        self._hardness_n = generator.standard_normal(self._sizes.sum())

    def logits(self, model, seeds):
        """Seeds × rows × classes."""
        normal, rows = self._generator.standard_normal, len(self._hardness_n)
        steady_n = np.repeat(np.ravel(model.means), self._sizes) + _OF_ROW * self._hardness_n
        steady_n += _OF_ARM * normal(rows)
        logits_sn = steady_n + np.hypot(_OF_SEED, model.noise) * normal((seeds, rows))
        logits_sn += model.sway * normal((seeds, 1))
        return np.stack([np.zeros_like(logits_sn), logits_sn], -1)

    def scores(self, logits_snc, known=None):
        """By metric. `known` has those of the first seeds."""
        by_metric = known or {metric: Scores({}) for metric in self.gold.metrics()}
        for seed in range(len(by_metric["accuracy"].by_seed), len(logits_snc)):
            influence = self.gold.influence(logits_snc[seed], None)
            for metric, value in self.gold.score(logits_snc[seed]).items():
                by_metric[metric].by_seed[seed] = value
                by_metric[metric].influence[seed] = influence[metric].astype(np.float32)
        return by_metric

    def evidence(self, by_arm, **more):
        """As a study would hold these arms' `scores`."""
        declared = {f"test/{metric.name}": metric for metric in self.gold.declarations()}
        scores = {
            name: {arm: of_arm[metric.name] for arm, of_arm in by_arm.items()}
            for name, metric in declared.items()
        }
        scores = with_groups(scores, "test", [*self.gold.groups], self.gold.fewest_clusters(None))
        return Evidence(
            scores, {"test": "test"}, list(by_arm), declared=declared, classes=2, **more
        )


@cache
def truth(model, metric, sizes):
    """The mean over seeds, on endless rows. Each group's logits are exact quantiles."""
    many = tuple(map(tuple, np.array(sizes) * (_POPULATION // np.sum(sizes))))
    spreads = [ndtri((np.arange(size) + 0.5) / size) for size in np.ravel(many)]
    logits_n = np.repeat(np.ravel(model.means), np.ravel(many))
    logits_n += np.hypot(1, model.noise) * np.concatenate(spreads)
    gold = replace(gold_of(many))
    runs = (np.column_stack([0 * logits_n, logits_n + s]) for s in {*model.sway * _SHIFTS})
    return np.mean([gold.score_of(logits_nc, metric) for logits_nc in runs])


@cache
def truth_beside(model, untouched, metric, sizes):
    """The same for a metric that compares with the untouched model, on a million random rows."""
    many = tuple(map(tuple, np.array(sizes) * (1_000_000 // np.sum(sizes))))
    sample = Sample(np.random.default_rng(0), many)
    gold = replace(sample.gold, untouched=sample.logits(untouched, 1)[0])
    return gold.score_of(sample.logits(model, 1)[0], metric)
