"""Simulated studies that are judged on how far word edits move a model, as a repair is.

A row has a few pairs of texts. An edit adds to the row's logit the model's lean, times the word's
strength, times how far the row is open to it. That is skewed, and is partly the model's own.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from despur.conclusions.evidence import with_groups
from despur.conclusions.rows import Evidence
from despur.metrics.classification import Labels
from despur.metrics.pairs import Pairs
from despur.stats.scores import Scores
from group_trials import judged, rows_on
from group_worlds import only

_STRENGTHS = np.array([0.4, 1.0, 1.6])
_MEAN_LOGIT, _OF_ROW, _OF_ARM, _OF_SEED = -4.0, 2.3, 0.5, 0.2
_CONFIRM_SEEDS = 3
"""As many as `despur repair` runs."""


@dataclass(frozen=True)
class Leaning:
    lean: float
    sway: float = 0.1
    """The standard deviation of the lean's logarithm between seeds. Without any, seeds agree."""
    share: float = 1.0
    """That of the rows which an edit moves at all."""


class _Rows:
    """One draw of a split's rows."""

    def __init__(self, generator, rows):
        self._generator = generator
        self._logits_n = generator.normal(_MEAN_LOGIT, _OF_ROW, rows)
        self._openness_n = generator.normal(0, 0.6, rows)
        row_m, word_m = np.divmod(np.arange(rows * len(_STRENGTHS)), len(_STRENGTHS))
        texts = ([""] * (rows + len(row_m)),)
        # They count as one word, since each word's own metrics would take most of the time.
        pairs = Pairs(("word",), texts, row_m, rows + np.arange(len(row_m)), 0 * word_m, row_m)
        self.gold = Labels((self._logits_n > 0).astype(int), positive=1, pairs=pairs)

    def runs(self, model, seeds):
        """Each seed's evaluator, which has its logits of the pairs, and its logits of the rows."""
        normal, rows = self._generator.standard_normal, len(self._logits_n)
        steady_n = self._logits_n + _OF_ARM * normal(rows)
        leans_n = model.lean * np.exp(self._openness_n + 0.4 * normal(rows))
        leans_n *= self._generator.random(rows) < model.share
        for _ in range(seeds):
            before_n = steady_n + (_OF_SEED * normal(rows) if model.sway else 0)
            effects_nw = np.outer(leans_n * np.exp(model.sway * normal()), _STRENGTHS)
            logits_e = np.concatenate([before_n, (before_n[:, None] + effects_nw).ravel()])
            logits_ec = np.column_stack([np.zeros_like(logits_e), logits_e])
            yield replace(self.gold, edited=logits_ec), logits_ec[:rows]

    def scores(self, model, metric):
        by_seed, influence = {}, {}
        for seed, (gold, logits_nc) in enumerate(self.runs(model, _CONFIRM_SEEDS)):
            by_seed[seed] = gold.score(logits_nc)[metric]
            influence[seed] = gold.influence(logits_nc, None)[metric]
        return Scores(by_seed, influence)


@cache
def _truth(model, metric):
    """The mean over many draws of the rows and the seeds."""
    generator = np.random.default_rng(0)
    runs = (run for _ in range(200) for run in _Rows(generator, 3000).runs(model, 1))
    return np.mean([gold.score(logits_nc)[metric] for gold, logits_nc in runs])


@cache
def _matching(model, other, metric):
    """The model, with the lean at which it truly scores as the other does."""
    for _ in range(5):
        model = replace(
            model, lean=model.lean * (_truth(other, metric) / _truth(model, metric)) ** 0.8
        )
    return model


def two_models(generator, _, metric, rows, baseline, arm, matched=False):
    with only():
        if matched:
            baseline = _matching(baseline, arm, metric)
        sample, name, models = _Rows(generator, rows), f"test/{metric}", (baseline, arm)
        scores = {name: {str(i): sample.scores(model, metric) for i, model in enumerate(models)}}
        scores = with_groups(scores, "test", (), sample.gold.fewest_clusters(None))
        declared = {f"test/{m.name}": m for m in sample.gold.declarations()}
        evidence = Evidence(scores, {"test": "test"}, ["0", "1"], declared=declared)
        before, after = (_truth(model, metric) for model in models)
    return judged(*rows_on(evidence, name).values(), before, after)
