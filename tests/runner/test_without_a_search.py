"""`seeds: 0`, for a job whose configs were chosen elsewhere."""

import pytest

from despur.conclusions.comparison import compare
from despur.conclusions.oracle import oracle
from despur.conclusions.status import current_status
from despur.errors import InputError
from despur.reports.html.document import write_report
from despur.reports.tables.comparison_table import to_json
from despur.runner.winners import winning_runs
from support.simulated import simulate
from support.studies import small_job

ARMS = {"baseline": {"space": {"train.lr": 2e-3}}, "aligned": {"method": {"alignment": {}}}}


@pytest.mark.parametrize("search", [{}, {"sampler": "grid"}, {"racing": False, "runs": 9}])
def test_only_the_confirm_seeds_are_trained_until_the_job_asks_for_more(tmp_path, search):
    job = small_job(arms=ARMS, seeds=0, search=search)
    assert not current_status(simulate(tmp_path, job, stop_after=0)[0]).complete
    store, trained = simulate(tmp_path, job)
    assert sorted(order.key.seed for order in trained) == [1_000_000] * 2 + [1_000_001] * 2
    study_status = current_status(store)
    assert (study_status.complete, study_status.failed, study_status.runs) == (True, False, 4)
    assert simulate(tmp_path, job)[1] == []
    trained = simulate(tmp_path, job | {"seeds": 1})[1]
    assert {order.key.seed for order in trained} == {0, 2_000_000, 2_000_001}


def test_such_a_study_is_read_like_any_other(tmp_path):
    store, _ = simulate(tmp_path, small_job(arms=ARMS, seeds=0))
    comparison = compare(store, detail=True)
    assert comparison.confirmed
    assert comparison.answer.startswith("In a typical run, aligned beats baseline")
    assert "The job fixes each arm's config" in to_json(comparison)
    assert [run.config.train.lr for run in winning_runs(store, [], None, print)] == [2e-3, 1e-3]
    assert oracle(store, "test").arms == []
    write_report(store, figures=False)
    assert "aligned beats baseline" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({}, "'aligned' has a space to search"),
        ({"arms": ARMS, "confirm_seeds": 0}, "nothing would be trained"),
        ({"arms": ARMS, "search": {"max_cost": 1}}, "judged on search seeds"),
    ],
)
def test_a_job_that_needs_a_search_is_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        simulate(tmp_path, small_job(seeds=0, **changes))
