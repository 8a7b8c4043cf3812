"""Each group's mean weight, as a run records it and as the report shows it."""

from dataclasses import replace

import numpy as np
import pytest

from despur.metrics.groups import GROUP_WEIGHT
from despur.reports.html.parts import Study
from despur.reports.html.sections import weights
from support.runs import finish, grouped_corpus, make_run
from support.simulated import FakeExecutor, run_simulated
from support.studies import small_job

ROWS = 120
CORPUS = grouped_corpus(ROWS, 2)
MEMBERS = {group.name: rows for group, rows in CORPUS.train.gold.groups.members.items()}
BALANCED = {name: ROWS / len(MEMBERS) / len(rows) for name, rows in MEMBERS.items()}


def recorded(run):
    curves = finish(run).logbook.curves
    return {
        name.removeprefix(GROUP_WEIGHT): value
        for name, points in curves.items()
        if name.startswith(GROUP_WEIGHT)
        for _, value in points
    }


@pytest.mark.parametrize(("by", "tolerance"), [("weights", 1e-5), ("sampling", 0.15)])
def test_balancing_gives_each_group_an_equal_share(by, tolerance):
    run = make_run({"balanced_groups": {"by": by}}, corpus=CORPUS, batch_size=ROWS, steps=10)
    assert recorded(run) == pytest.approx(BALANCED, rel=tolerance)


def test_learnt_weights_are_averaged_over_the_rows_that_were_drawn():
    run, drawn = make_run({"decorrelation": {"lr": 0.1}}, corpus=CORPUS, steps=20), []
    row_weights = run.terms["decorrelation"].row_weights

    def watched(step):
        weights_n = row_weights(step)
        drawn.extend(zip(step.batch.rows_n.tolist(), weights_n.tolist(), strict=True))
        return weights_n

    run.terms["decorrelation"].row_weights = watched
    means = recorded(run)
    expected = {g: np.mean([w for row, w in drawn if row in rows]) for g, rows in MEMBERS.items()}
    assert means == pytest.approx(expected, rel=1e-5)
    assert max(abs(mean - 1) for mean in means.values()) > 0.01


def test_reweighting_gives_a_group_the_chance_that_the_biased_model_is_wrong():
    method = {"bias_model": {"source": "attribute", "combine": "reweight"}}
    gold = CORPUS.train.gold
    wrong_n = 1 - np.exp(gold.groups.log_prior_nc())[np.arange(ROWS), gold.labels]
    expected = {name: wrong_n[rows].mean() / wrong_n.mean() for name, rows in MEMBERS.items()}
    run = make_run(method, corpus=CORPUS, batch_size=ROWS, steps=2)
    assert recorded(run) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("method", [{}, {"logit_adjustment": {}}, {"afr": {}}], ids=str)
def test_a_method_that_weights_no_row_in_training_records_nothing(method):
    assert recorded(make_run(method, corpus=CORPUS, steps=2)) == {}


class Weighting(FakeExecutor):
    """Only the second arm weights its rows, and only its confirm seeds average 0.5."""

    def ended(self, work):
        ended, seed = super().ended(work), work.spec.key.seed
        if not work.spec.config.method:
            return ended
        weight = 9 if seed < 2 else (0.4, 0.6)[seed % 2]
        curves = {**ended.record.curves, f"{GROUP_WEIGHT}yes,<a>": [(12, weight)]}
        return replace(ended, record=replace(ended.record, curves=curves))


def test_the_report_gives_the_mean_over_the_winners_confirm_runs(tmp_path):
    store = run_simulated(Weighting(), tmp_path, small_job())
    _, table = weights.section(Study.read(store)).parts
    assert (table.header, table.rows) == (["group", "aligned"], [["yes,<a>", "0.50"]])
