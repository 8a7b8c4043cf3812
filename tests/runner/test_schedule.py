"""The search's promises: it depends on dev scores and on nothing else."""

import math

import pytest

from despur.conclusions.history import History
from despur.storage.store import SearchKey
from support.simulated import peak_at_beta_one, simulate
from support.studies import small_job, truth

ALIGNED, BASELINE = SearchKey("", "aligned"), SearchKey("", "baseline")
BETA = "method.alignment.beta"


def searching(space=None, **search):
    job = small_job(search={"configs": 12, "startup": 3, "window": 3} | search)
    job["arms"]["aligned"]["space"] = space or job["arms"]["aligned"]["space"]
    return job


def proposed(store, key=BETA):
    return [proposal.values[key] for proposal in store.proposals(ALIGNED)]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("reference"), searching())


@pytest.mark.parametrize("workers", [2, 7, 100])
def test_choices_dont_depend_on_which_run_ends_first(tmp_path, reference, workers):
    _, trained = simulate(tmp_path, searching(), workers=workers)
    assert [order.key for order in trained] != [order.key for order in reference[1]]
    assert truth(tmp_path) == truth(reference[0].folder.path)


def test_a_study_stopped_again_and_again_trains_each_run_once(tmp_path, reference):
    trained = []
    for workers in range(1, 100):
        _, more = simulate(tmp_path, searching(), workers=workers, stop_after=3)
        trained += more
        if not more:
            break
    assert sorted(order.key for order in trained) == sorted(order.key for order in reference[1])
    assert truth(tmp_path) == truth(reference[0].folder.path)


def test_test_metrics_change_no_choice_but_dev_metrics_do(tmp_path, reference):
    def choices(name, reversed_split):
        def score(order, split):
            value = peak_at_beta_one(order, split)
            return 1 - value if split.startswith(reversed_split) else value

        simulate(tmp_path / name, searching(), score)
        return truth(tmp_path / name)[1]

    expected = truth(reference[0].folder.path)[1]
    assert choices("test", "test") == expected
    assert choices("dev", "dev")[ALIGNED][0] != expected[ALIGNED][0]


def test_a_record_wont_give_a_test_metric_as_a_score(reference):
    store, trained = reference
    with pytest.raises(ValueError, match="not a dev split"):
        store.record(trained[0].key).dev_score(store.manifest.metric("test/accuracy"))


def test_the_defaults_come_first_and_the_best_seed_mean_is_confirmed_on_fresh_seeds(reference):
    store, trained = reference
    assert proposed(store)[0] == 5
    means = {}
    for order in trained:
        if order.key.seed < 2 and order.config.method:
            means.setdefault(order.key.config_id, []).append(peak_at_beta_one(order, "dev_shifted"))
    choice = History(store, ALIGNED).choice()
    assert choice.winner.config_id == max(means, key=lambda config: sum(means[config]))
    assert choice.score == pytest.approx(sum(means[choice.winner.config_id]) / 2)
    confirming = [order for order in trained if order.key.seed >= 2]
    winners = {History(store, search_key).winner().config_id for search_key in (ALIGNED, BASELINE)}
    assert {o.key for o in confirming} == {(w, s) for w in winners for s in (10**6, 10**6 + 1)}
    assert [order for order in trained if order.keep_weights] == confirming


def test_tpe_closes_in_on_the_peak_where_random_search_doesnt(tmp_path):
    def late_distance(sampler):
        job = searching(sampler=sampler, configs=30) | {"seeds": 1}
        late = proposed(simulate(tmp_path / sampler, job)[0])[15:]
        return sum(abs(math.log(beta)) for beta in late) / len(late)

    assert late_distance("tpe") < late_distance("random") / 2


def test_divergence_steers_the_search_away_and_cannot_win(tmp_path):
    def score(order, split):
        beta = order.config.method["alignment"].beta if order.config.method else 0
        # One seed that does well is not enough.
        return ("diverged" if order.key.seed == 1 else 1.0) if beta > 0.1 else 0.5

    store, _ = simulate(tmp_path, searching(configs=30), score)
    assert History(store, ALIGNED).winner().values[BETA] <= 0.1
    # At random, 63% would diverge.
    assert sum(beta > 0.1 for beta in proposed(store)[10:]) <= 5


def test_ties_go_to_the_earlier_proposal(tmp_path):
    store, _ = simulate(tmp_path, searching(), lambda order, split: 0.5, workers=9)
    assert History(store, ALIGNED).winner().trial == 0


@pytest.mark.parametrize("sampler", ["grid", "random", "tpe"])
def test_a_small_space_is_tried_once_at_each_point(tmp_path, sampler):
    space = {BETA: [1, 5], "train.warmup": {"low": 0.1, "high": 0.3, "step": 0.1}}
    store, trained = simulate(tmp_path, searching(space, sampler=sampler))
    points = list(zip(proposed(store), proposed(store, "train.warmup"), strict=True))
    assert points[0] == (5, 0.1)
    assert sorted(points) == [(beta, warmup) for beta in (1, 5) for warmup in (0.1, 0.2, 0.3)]
    assert len(trained) == 2 * (1 + 6 + 2)


def test_every_kind_of_range_is_kept_to(tmp_path):
    space = {
        "train.batch_size": {"low": 2, "high": 64, "log": True},
        "train.steps": {"low": 10, "high": 50, "step": 20},
        "train.lr": {"low": 1.00001e-3, "high": 1.00002e-3},
        "train.top_layers": [None, 1],
    }
    store, _ = simulate(tmp_path, searching(space, configs=20) | {"seeds": 1})
    assert all(type(n) is int and 2 <= n <= 64 for n in proposed(store, "train.batch_size"))
    assert set(proposed(store, "train.steps")) == {10, 30, 50}
    assert all(1.00001e-3 <= lr <= 1.00002e-3 for lr in proposed(store, "train.lr"))
    assert len(set(proposed(store, "train.lr"))) == 20
    assert set(proposed(store, "train.top_layers")) == {None, 1}


def test_two_arms_that_propose_one_config_share_its_runs(tmp_path):
    store, trained = simulate(tmp_path, small_job(arms={"a": {}, "b": {}}), workers=4)
    assert len(trained) == 4
    assert (
        History(store, SearchKey("", "a")).choice() == History(store, SearchKey("", "b")).choice()
    )


def test_each_condition_has_its_own_search_and_winners(tmp_path):
    def score(order, split):
        beta = order.config.method["alignment"].beta if order.config.method else 0
        return beta / 10 if order.config.task.shortcut_rate == 1 else 1 - beta / 10

    job = searching({BETA: [1, 5]}) | {"conditions": {"task.shortcut_rate": [0.5, 1]}}
    store, _ = simulate(tmp_path, job, score)
    names = ["shortcut_rate=0.5", "shortcut_rate=1"]
    assert [History(store, SearchKey(n, "aligned")).winner().values[BETA] for n in names] == [1, 5]
