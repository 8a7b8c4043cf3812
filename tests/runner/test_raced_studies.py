"""Raced studies, with halving, constraints, budgets and conditional spaces, and what they show."""

import math
import re
import shutil
from collections import Counter

import optuna
import pyarrow.parquet as pq
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from despur.conclusions import search_review
from despur.conclusions.history import History
from despur.conclusions.status import study_status
from despur.errors import InputError
from despur.storage.records import RunKey
from despur.storage.store import SearchKey, Store
from support.simulated import peak_at_beta_one, simulate
from support.studies import small_job, truth

ALIGNED, BASELINE, TWIN = SearchKey("", "aligned"), SearchKey("", "baseline"), SearchKey("", "twin")
BETA = "method.alignment.beta"


def raced(seeds=3, **search):
    search = {"racing": True, "runs": 18, "startup": 3, "window": 2} | search
    return small_job(search=search, seeds=seeds, confirm_seeds=1)


def beta_of(order):
    return order.config.method["alignment"].beta if order.config.method else 0


def trade_off(order, split):
    """Each tenfold of beta gains ten points on the shifted split and costs two on the other."""
    tenfolds = math.log10(beta_of(order) / 0.01) if order.config.method else 0
    noise = peak_at_beta_one(order, split) - peak_at_beta_one(order, "test")
    return noise / 20 + (0.5 + 0.1 * tenfolds if "shifted" in split else 0.9 - 0.02 * tenfolds)


def everything():
    """Two arms share runs. One of them stops the run at 0.02, and the other doesn't."""
    job = raced(halving=True, max_cost=4, startup=4, window=1, runs=14)
    aligned = job["arms"]["aligned"]
    starts = {"aligned": (0.05, 0.06, 0.07, 0.02, 0.015), "twin": (0.011, 0.012, 0.013, 0.02)}
    for name, betas in starts.items():
        job["arms"][name] = aligned | {"start": [{BETA: beta} for beta in betas]}
    job["arms"]["baseline"] = {"space": {"train.lr": [1e-3, 2e-3]}}
    return job


def winning(store, search_key):
    return History(store, search_key).trials()[History(store, search_key).winner().trial]


def journal(store, name):
    storage = JournalStorage(JournalFileBackend(str(store.folder.path / "optuna/journal.log")))
    return optuna.load_study(study_name=name, storage=storage)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("plain"), raced())


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("hard"), everything(), trade_off)[0]


def copy(store, tmp_path):
    return shutil.copytree(store.folder.path, tmp_path / "copy")


@pytest.mark.parametrize(("workers", "stop_after"), [(3, None), (100, None), (4, 7)])
def test_choices_depend_neither_on_timing_nor_on_interruptions(tmp_path, hard, workers, stop_after):
    while simulate(tmp_path, everything(), trade_off, workers=workers, stop_after=stop_after)[1]:
        workers += 1
    assert truth(tmp_path) == truth(hard.folder.path)


def test_test_metrics_change_no_choice(tmp_path, hard):
    simulate(tmp_path, everything(), lambda o, s: 0.5 if "test" in s else trade_off(o, s))
    assert truth(tmp_path)[1] == truth(hard.folder.path)[1]


def test_the_table_the_journal_and_the_standing_count_each_configs_own_seeds(plain):
    store, trained = plain
    seeds = Counter(o.key.config_id for o in trained if o.config.method and o.key.seed < 3)
    assert set(seeds.values()) >= {1, 3}
    rows = pq.read_table(store.folder.path / "results.parquet").to_pylist()
    searched = [
        r for r in rows if (r["arm"], r["phase"], r["split"]) == ("aligned", "search", "dev")
    ]
    assert Counter(row["config_id"] for row in searched) == seeds

    study, choice = journal(store, "aligned"), History(store, ALIGNED).choice()
    states = [(t.state.name, t.user_attrs["seeds"]) for t in study.trials]
    counts = [seeds[proposal.config_id] for proposal in store.proposals(ALIGNED)]
    assert states == [("COMPLETE" if n == 3 else "PRUNED", n) for n in counts]
    assert (study.best_trial.number, study.best_value) == (choice.winner.trial, choice.score)
    assert [trial.complete for trial in History(store, ALIGNED).trials()] == [
        n == 3 for n in counts
    ]

    found = study_status(store)
    assert found.complete
    assert (found.runs_done, found.runs) == (len(trained), len(trained))
    assert (found.arms[1].configs_done, found.arms[1].configs) == (len(seeds), len(seeds))


def open_seeds(**search):
    job = raced(**{"runs": 9} | search)
    del job["seeds"]
    return job


def test_unless_a_job_sets_seeds_its_winner_is_the_best_estimate(tmp_path):
    store, _ = simulate(tmp_path / "one", open_seeds())
    history = History(store, ALIGNED)
    assert len(history.search_runs()) == 9
    assert winning(store, ALIGNED).seeds < 5
    estimates, best = history.estimates(), journal(store, "aligned").best_trial
    assert history.winner().trial == max(estimates, key=estimates.get) == best.number
    assert best.value == estimates[best.number]
    while simulate(tmp_path / "many", open_seeds(), workers=5, stop_after=6)[1]:
        pass
    assert truth(tmp_path / "many") == truth(tmp_path / "one")

    store, trained = simulate(tmp_path / "one", open_seeds() | {"seeds": 5})
    assert winning(store, ALIGNED).seeds == 5
    assert [order.key.seed for order in trained if order.keep_weights] == [2_000_000] * 2
    with pytest.raises(InputError, match="needed 5 seeds"):
        simulate(tmp_path / "one", open_seeds(min_seeds=1))


@pytest.mark.parametrize("job", [open_seeds(max_cost=50), open_seeds() | {"confirm_seeds": 0}])
def test_a_winner_has_every_seed_where_its_search_runs_are_judged(tmp_path, job):
    assert winning(simulate(tmp_path, job)[0], ALIGNED).seeds == 5


def test_a_search_under_way_shows_its_budget_and_its_leader(tmp_path):
    arm = study_status(simulate(tmp_path, raced(), stop_after=6)[0]).arms[1]
    assert (arm.phase, arm.runs_done, arm.runs) == ("search", 2, 18 + 1)
    assert arm.best is not None


@pytest.mark.parametrize("job", [raced(runs=26), raced(seeds=4), raced(runs=None, hours=0.016)])
def test_an_extended_race_keeps_its_past_and_confirms_on_new_seeds(tmp_path, plain, job):
    path = copy(plain[0], tmp_path)
    before = list(History(plain[0], ALIGNED).planned_runs())
    if job["search"]["runs"] is None:
        path = tmp_path / "hours"
        before = list(
            History(simulate(path, raced(runs=None, hours=0.008))[0], ALIGNED).planned_runs()
        )
    store, trained = simulate(path, job, workers=3)
    after = list(History(store, ALIGNED).planned_runs())
    assert after[: len(before)] == before
    assert len(after) > len(before)
    assert winning(store, ALIGNED).seeds == job["seeds"]
    assert [order.key.seed for order in trained if order.keep_weights] == [2_000_000] * 2
    assert simulate(path, job)[1] == []


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"runs": 12}, "search.runs"),
        ({"hours": 1}, "search.hours"),
        ({"racing": False}, "search.racing"),
        ({"halving": True}, "search.halving"),
        ({"max_cost": 1}, "search.max_cost"),
    ],
)
def test_another_rule_or_a_smaller_budget_is_refused(tmp_path, plain, changes, named):
    with pytest.raises(InputError, match=re.escape(named)):
        simulate(copy(plain[0], tmp_path), raced(**changes))


@pytest.mark.parametrize("name", ["turn-000005.json", "000005.json"])
def test_a_damaged_turn_or_proposal_is_made_again(tmp_path, plain, name):
    path = copy(plain[0], tmp_path)
    (path / "proposals/aligned" / name).write_text('{"seeds": []}')
    assert simulate(path, raced())[1] == []
    assert truth(path) == truth(plain[0].folder.path)


def test_a_stopped_run_never_passes_for_a_finished_one(hard):
    stopped = [(p, o) for p in (ALIGNED, TWIN) for o in History(hard, p).trials() if o.stopped]
    assert stopped
    for search_key, trial in stopped:
        assert (trial.value, trial.score, trial.seeds) == (None, None, 1)
        assert journal(hard, search_key.arm).trials[trial.number].state.name == "PRUNED"
    rows = pq.read_table(hard.folder.path / "results.parquet").to_pylist()
    assert {(r["value"], r["winner"]) for r in rows if r["status"] == "stopped"} == {(None, False)}
    assert not study_status(hard).failures


@pytest.mark.parametrize("later", [False, True])
def test_an_arm_that_wants_a_run_which_another_stopped_gets_it_whole(tmp_path, later):
    job = raced(seeds=2, halving=True, window=1, runs=None, configs=4)
    job["arms"]["aligned"]["start"] = [{BETA: 1}, {BETA: 2}, {BETA: 0.01}]
    twin = {"method": {"alignment": {"critic_ratio": 1, "beta": 0.01}}}
    if later:
        store, _ = simulate(tmp_path, job)
        assert store.record(RunKey(store.proposals(ALIGNED)[3].config_id, 0)).status == "stopped"
    job["arms"]["twin"] = twin
    store, _ = simulate(tmp_path, job, workers=5)
    winner = History(store, TWIN).winner()
    assert winner.config_id == store.proposals(ALIGNED)[3].config_id
    assert store.record(RunKey(winner.config_id, 0)).status == "ok"
    # To the first arm it is stopped still, or its choices would depend on the other's timing.
    assert History(store, ALIGNED).trials()[3].stopped


@pytest.mark.parametrize("racing", [True, False])
def test_the_winner_is_the_best_config_within_the_cost(tmp_path, racing):
    job = raced(seeds=2, runs=24, max_cost=2, racing=racing)
    store, _ = simulate(tmp_path, job, trade_off)
    baseline = winning(store, BASELINE)
    assert History(store, ALIGNED).floor() == pytest.approx(baseline.ordinary - 0.02)
    winner = winning(store, ALIGNED)
    assert winner.ordinary >= History(store, ALIGNED).floor()
    # Two points buy a beta of 0.1, where the defaults' 5 scores far more.
    assert 0.04 < winner.proposal.values[BETA] < 0.12
    assert journal(store, "aligned").best_trial.number == winner.proposal.trial


def test_an_arm_that_always_costs_too_much_has_no_winner_and_is_no_failure(tmp_path):
    def costly(order, split):
        return trade_off(order, split) - 0.1 * bool(order.config.method)

    store, trained = simulate(tmp_path, raced(max_cost=1), costly)
    assert History(store, ALIGNED).winner() is None
    assert len(trained) <= 18 + 3 + 1
    assert "at most 1 point of dev/accuracy" in search_review.why_no_winner(store, ALIGNED)
    assert (study_status(store).complete, study_status(store).failed) == (True, False)


def test_without_a_baseline_no_cost_can_be_judged(tmp_path):
    def score(order, split):
        return 0.5 if order.config.method else "diverged"

    for workers in (1, 9):
        store, _ = simulate(tmp_path / str(workers), raced(1, max_cost=1), score, workers=workers)
        assert (History(store, ALIGNED).winner(), len(store.proposals(ALIGNED))) == (None, 3)
    assert "baseline" in search_review.why_no_winner(store, ALIGNED)


@pytest.mark.parametrize(("beta", "wins"), [(0.02, True), (5, False)])
def test_an_arm_of_one_config_is_held_to_the_cost_too(tmp_path, beta, wins):
    job = raced(max_cost=2)
    job["arms"]["aligned"] = {"method": {"alignment": {"beta": beta}}}
    assert bool(History(simulate(tmp_path, job, trade_off)[0], ALIGNED).winner()) == wins


def test_two_objectives_give_every_seed_to_both_ends_of_the_front(tmp_path):
    store, _ = simulate(tmp_path, raced(runs=24, ordinary="dev/accuracy"), trade_off)
    trials = History(store, ALIGNED).trials()
    front = [trials[number] for number in search_review.front(trials)]
    assert front[0].proposal == History(store, ALIGNED).winner()
    assert front[0].proposal.values[BETA] > 3
    assert front[-1].proposal.values[BETA] < 0.1
    best_trials = journal(store, "aligned").best_trials
    assert {trial.number for trial in best_trials} == {o.proposal.trial for o in front}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"search": {"ordinary": "test/accuracy"}}, "no dev metric 'test/accuracy'"),
        ({"search": {"max_cost": 1}, "select": "dev/accuracy"}, "is also `select`"),
        ({"search": {"min_seeds": 99}}, "more than `seeds`"),
        ({"headline": "dev/accuracy"}, "no test metric"),
        ({"search": {"racing": True, "start_from": "nowhere"}}, "not a study folder"),
    ],
)
def test_refusals(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        simulate(tmp_path, small_job(**keys))


def test_arms_have_equal_budgets_unless_the_job_says_otherwise(tmp_path):
    job = raced(seeds=1, runs=4)
    job["arms"]["baseline"] = {"space": {"train.lr": {"low": 1e-4, "high": 1e-2}}}
    store, _ = simulate(tmp_path, job)
    assert [
        len(History(store, search_key).search_runs()) for search_key in store.search_keys()
    ] == [4, 4]
    assert not any("equal" in note for note in store.manifest.conditions[0].notes)
    job["arms"]["aligned"]["budget"] = 1.5
    store, _ = simulate(tmp_path, job)
    assert [
        len(History(store, search_key).search_runs()) for search_key in store.search_keys()
    ] == [4, 6]
    assert any("aren't equal" in note for note in store.manifest.conditions[0].notes)


def test_a_study_starts_from_anothers_best_configs_and_resumes_without_it(tmp_path, plain):
    other = copy(plain[0], tmp_path)
    job = raced(runs=8, start_from=str(other))
    simulate(tmp_path / "new", job, stop_after=0)
    shutil.rmtree(other)
    store, _ = simulate(tmp_path / "new", job)
    first = [proposal.values for proposal in store.proposals(ALIGNED)[:2]]
    assert first == [{BETA: 5}, History(plain[0], ALIGNED).winner().values]
    assert any(
        "given configs" in note
        for note in Store.open(tmp_path / "new").manifest.conditions[0].notes
    )


@pytest.mark.parametrize("sampler", ["grid", "tpe", "kg"])
def test_a_conditional_setting_is_varied_only_where_it_is_active(tmp_path, sampler):
    job = raced(seeds=1, runs=None, sampler=sampler)
    job["arms"]["aligned"]["space"] = {
        BETA: [1, 5],
        "train.decay": ["none", "cosine"],
        "train.warmup": {"values": [0, 0.2, 0.3], "when": {"train.decay": "cosine"}},
    }
    store, trained = simulate(tmp_path, job)
    searched = [o.config.train for o in trained if o.config.method and o.key.seed == 0]
    points = [("none", 0.1), ("cosine", 0), ("cosine", 0.2), ("cosine", 0.3)]
    assert Counter((train.decay, train.warmup) for train in searched) == dict.fromkeys(points, 2)
    for trial in journal(store, "aligned").trials:
        assert ("train.warmup" in trial.params) == (trial.params["train.decay"] == "cosine")
    assert store.manifest.space("aligned")["train.warmup"].when == (("train.decay", ("cosine",)),)
