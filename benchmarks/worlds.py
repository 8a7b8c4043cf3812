"""Simulated test sets whose true scores are known, with the seed noise of 100 real BERT runs."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from despur.conclusions.history import History
from despur.metrics.evaluator import Evaluator
from despur.stats.intervals import LEAST_CLUSTERS
from despur.stats.scores import Scores
from despur.storage.store import Store

NOISES = ("independent", "correlated", "unequal", "one wild arm")
SEEDS = 5
RUNS = "hans/berts_of_a_feather_accuracies_by_run.csv"
_CORRELATION, _UNEQUAL, _WILD = 0.7, 2, 3


@dataclass(frozen=True)
class Published:
    """Each run's accuracy less the mean of all runs: MNLI, HANS, then HANS's 30 subcases."""

    deviations: np.ndarray
    subcases: np.ndarray
    """Each subcase's mean accuracy."""
    entailed: np.ndarray
    """Whether that is each subcase's label."""

    @classmethod
    def read(cls, data):
        with Path(data, RUNS).open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file)
        rows = [row for row in rows if row and row[0].startswith("Run ")]
        table = np.array([[row[1], *row[8:39]] for row in rows], dtype=float)
        entailed = np.array([name[1] == "e" for name in header[9:39]])
        return cls(table - table.mean(0), table.mean(0)[2:], entailed)

    @classmethod
    def of_study(cls, study):
        """The seed noise of a stored study, on `select`: each run less its config's mean."""
        store, by_config = Store.open(Path(study)), {}
        for search_key in store.search_keys():
            for _, key in History(store, search_key).search_runs():
                score = store.record(key).dev_score(store.manifest.objective)
                by_config.setdefault(key.config_id, {})[key.seed] = score
        configs = [np.array(list(runs.values()), float) for runs in by_config.values()]
        left = np.concatenate([runs - runs.mean() for runs in configs if len(runs) >= 3])
        return cls(left[np.isfinite(left), None].repeat(2, 1), None, None)

    def draw(self, generator, noise, arms, seeds=SEEDS):
        """Runs, resampled: arms × seeds × columns. The first arm is the baseline."""
        drawn = self.deviations[generator.integers(len(self.deviations), size=(arms + 1, seeds))]
        shared, separate = drawn[0], drawn[1:]
        if noise == "correlated":
            return _CORRELATION**0.5 * shared + (1 - _CORRELATION) ** 0.5 * separate
        if noise == "unequal":
            separate[1:] *= _UNEQUAL
        if noise == "one wild arm":
            separate[-1] *= _WILD
        return separate


class _Counted(Evaluator):
    """Accuracy from each cluster's count of right rows and of all rows, to save time."""

    declarations = right = answers = written = content = None

    def __init__(self, strata):
        self.strata = lambda: strata

    def tallies(self, predictions):
        return predictions

    def from_totals(self, totals):
        return {"accuracy": totals[..., 0] / totals[..., 1]}


def scores(cells, *, predictions=True, halves=False):
    """One arm's scores, from its accuracy on each of equal clusters (seeds × clusters).

    With `halves`, the first half of the clusters have one label by design, and the rest another.
    """
    by_seed = dict(enumerate(cells.mean(1).tolist()))
    if not predictions:
        return Scores(by_seed)
    counts = np.stack([cells, np.ones_like(cells)], -1)
    gold = _Counted(np.arange(2).repeat(cells.shape[1] // 2) if halves else None)
    return Scores(by_seed, {s: gold.influence(c, None)["accuracy"] for s, c in enumerate(counts)})


# Each test set returns every run's accuracy on every cluster (arms × seeds × clusters), then the
# baseline's true score and the other arms' true gain. `helps` is whether they have one.


def fixed_rows(generator, published, runs, helps):
    """HANS as it is, with no predictions: seeds are the only noise."""
    gains = 0.05 * helps * (np.arange(len(runs)) > 0)
    return 0.57 + runs[..., 1:2] + gains[:, None, None], 0.57, 0.05 * helps


def hans_like(generator, published, runs, helps, clusters=30):
    """Real subcases, as many of each label. A method mends up to 40% of each one's errors."""
    labelled = (np.flatnonzero(published.entailed), np.flatnonzero(~published.entailed))
    drawn = np.concatenate([generator.choice(subcases, clusters // 2) for subcases in labelled])
    cells = published.subcases[drawn] + runs[..., 2 + drawn]
    cells[1:] += helps * generator.uniform(0, 0.4, clusters) * (1 - published.subcases[drawn])
    return cells, published.subcases.mean(), helps * 0.2 * (1 - published.subcases.mean())


def few_subcases(generator, published, runs, helps):
    return hans_like(generator, published, runs, helps, LEAST_CLUSTERS)


def symmetric_like(generator, published, runs, helps):
    """239 groups of three rows, with HANS's seed noise."""
    return _rows(generator, runs[..., 1], helps, 239, 3)


def mnli_like(generator, published, runs, helps):
    """1,000 single rows, with MNLI's seed noise, which the rows' own dwarfs."""
    return _rows(generator, runs[..., 0], helps, 1000, 1)


def _rows(generator, levels, helps, clusters, size):
    chances = generator.uniform(0.2, 0.7, clusters) + levels[..., None]
    chances[1:] += helps * generator.uniform(-0.05, 0.15, clusters)
    # Runs mostly agree on which rows are hard, and so do the rows of a cluster.
    hardness = generator.random((clusters, size))
    hardness[:, 1:] = np.where(
        generator.random((clusters, 1)) < 0.5, hardness[:, :1], hardness[:, 1:]
    )
    draws = generator.random((*levels.shape, clusters, size), dtype=np.float32)
    hardness = np.where(draws < 0.2, draws / 0.2, hardness)
    return (hardness < chances[..., None]).mean(-1), 0.45, 0.05 * helps


TEST_SETS = {
    "fixed rows": fixed_rows,
    "HANS-like": hans_like,
    "Symmetric-like": symmetric_like,
    "MNLI-like": mnli_like,
}


def scores_on(test_set, cells):
    """As a study would hold them."""
    halves = test_set in (hans_like, few_subcases)
    return scores(cells, predictions=test_set is not fixed_rows, halves=halves)


def worst_group(generator, published, runs, tied, worst, groups, rows):
    """Each arm's scores, whose true worst groups are `worst`. An arm that isn't tied has one.

    A seed raises every other group and lowers the rest, as one that moves the threshold does.
    """
    sways = np.resize([0.5, -0.5], groups)
    levels = np.where(np.array(tied)[:, None], 0, np.linspace(0, 0.25, groups))
    expected = (levels[:, None] + published.deviations[:, 1:2] * sways).min(-1).mean(-1)
    levels += (np.array(worst) - expected)[:, None]
    chances = levels[:, None] + runs[..., 1:2] * sways
    draws = generator.random((*chances.shape, rows))
    right = (
        np.where(draws < 0.2, draws / 0.2, generator.random((groups, rows))) < chances[..., None]
    )
    return [_by_group(arm) for arm in right]


def _by_group(right_sgr):
    _, groups, rows = right_sgr.shape
    means_sg = right_sgr.mean(-1)
    moved_sgr = (right_sgr - means_sg[..., None]) / (rows - 1)
    influence_sgn = (moved_sgr[:, None] * np.eye(groups)[:, :, None]).reshape(*means_sg.shape, -1)
    each = {
        str(g): Scores(
            dict(enumerate(means_sg[:, g].tolist())), dict(enumerate(influence_sgn[:, g])), rows
        )
        for g in range(groups)
    }
    worst = {seed: influence_sgn[seed, g] for seed, g in enumerate(means_sg.argmin(1))}
    return Scores(dict(enumerate(means_sg.min(1).tolist())), worst, groups=each)
