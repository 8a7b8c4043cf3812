"""Running a changed job into a folder that holds a study."""

import json
import re
import shutil
from dataclasses import replace

import pytest

from despur.conclusions.comparison import compare
from despur.conclusions.history import History, Looks
from despur.conclusions.status import current_status
from despur.errors import InputError, StudyError
from despur.models.files import download
from despur.runner.recovery import FailureWatch
from despur.storage.records import Record, RunKey
from despur.storage.store import SearchKey, Store, record_path
from despur.targets.spans import SpanRanking, Spans
from support.simulated import loader, peak_at_beta_one, simulate
from support.studies import small_job, truth


@pytest.fixture
def study(tmp_path):
    simulate(tmp_path / "study", small_job())
    return tmp_path / "study"


def changed(key, value):
    job = node = small_job()
    *path, last = key.split("/")
    for part in path:
        node = node[part]
    node[last] = value
    return job


def seeds(trained):
    return sorted(order.key.seed for order in trained)


def test_the_same_job_trains_nothing_and_is_no_new_look(study):
    job = changed("resources", {"cpus": 2}) | {"name": "renamed"}
    store, trained = simulate(study, job)
    assert (trained, Looks(store, "").current.number) == ([], 1)


@pytest.mark.parametrize(
    ("key", "value", "searched", "arms"),
    [
        ("seeds", 3, [2] * 5, 2),
        ("search/configs", 6, [0, 0, 1, 1], 2),
        ("arms/purified", {"method": {"purification": {}}}, [0, 1], 3),
    ],
)
def test_growth_trains_only_what_is_new_then_confirms_on_new_seeds(
    study, key, value, searched, arms
):
    before, _ = truth(study)
    store, trained = simulate(study, changed(key, value))
    assert seeds(trained) == searched + [2_000_000] * arms + [2_000_001] * arms
    assert before.items() <= truth(study)[0].items()
    (condition,) = compare(store).conditions
    assert {seed for row in condition.rows for seed in row.by_seed} == {2_000_000, 2_000_001}
    assert any("look 2" in note for note in condition.notes)


def test_more_configs_later_are_those_of_a_longer_search(study, tmp_path):
    search_key, longer = SearchKey("", "aligned"), changed("search/configs", 8)
    at_once, _ = simulate(tmp_path / "at-once", longer)
    assert simulate(study, longer)[0].proposals(search_key) == at_once.proposals(search_key)


def test_more_confirm_seeds_keep_the_earlier_ones_and_count_as_a_look(study):
    store, trained = simulate(study, changed("confirm_seeds", 3))
    assert seeds(trained) == [1_000_002] * 2
    assert Looks(store, "").current.number == 2


def test_another_condition_leaves_the_others_alone(tmp_path):
    simulate(tmp_path, changed("conditions", {"task.shortcut_rate": [0.5]}))
    store, trained = simulate(tmp_path, changed("conditions", {"task.shortcut_rate": [0.9, 0.5]}))
    assert {order.config.task.shortcut_rate for order in trained} == {0.9}
    assert [condition.looks for condition in compare(store).conditions] == [1, 1]


def test_results_dont_show_an_earlier_look_as_the_current_one(study):
    simulate(study, changed("seeds", 3), stop_after=1)
    comparison = compare(Store.open(study))
    assert not comparison.complete
    assert comparison.conditions[0].rows == []
    assert not current_status(Store.open(study)).complete


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("train/lr", 2e-3, "train.lr was 0.001, and is now 0.002"),
        ("train/threads", 2, "train.threads"),
        ("model/max_length", 12, "model.max_length"),
        ("task/seed", 1, "split 'train'"),
        ("task/eval_rows", 99, "split 'test'"),
        ("arms/aligned/method", {"alignment": {}}, "alignment.critic_ratio was 1"),
        ("arms/aligned/space", {"method.alignment.beta": [1]}, "arms.aligned.space"),
        ("arms", {"baseline": {}}, "arms.aligned is gone"),
        ("arms", {"first": {}} | small_job()["arms"], "the baseline was 'baseline'"),
        ("select", "dev/accuracy", "select"),
        ("search/sampler", "random", "search.sampler"),
        ("search/configs", 3, "search.configs"),
        ("seeds", 1, "seeds was 2"),
        ("confirm_seeds", 0, "confirm_seeds was 2"),
        ("conditions", {"task.shortcut_rate": [0.7]}, "no conditions"),
    ],
)
def test_a_change_to_what_old_runs_mean_is_refused_and_touches_nothing(study, key, value, named):
    before = (study / "study.json").read_bytes(), truth(study)
    with pytest.raises(InputError, match=re.escape(named)):
        simulate(study, changed(key, value))
    assert ((study / "study.json").read_bytes(), truth(study)) == before


def test_weights_are_compared_by_content_not_by_place(study, tmp_path):
    source = download(small_job()["model"]["name"])
    for name in ("moved", "other"):
        shutil.copytree(source, tmp_path / name)
    weights = tmp_path / "other" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert simulate(study, changed("model/name", str(tmp_path / "moved")))[1] == []
    with pytest.raises(InputError, match=r"model\.weights"):
        simulate(study, changed("model/name", str(tmp_path / "other")))


def test_a_second_encoder_may_move_but_not_change(tmp_path):
    def job(name):
        arms = {"baseline": {}, "mixed": {"method": {"mixed_capacity": {"encoder": str(name)}}}}
        return small_job(arms=arms)

    source = download(small_job()["model"]["name"])
    first, moved, other = (shutil.copytree(source, tmp_path / n) for n in ("a@b", "c", "d"))
    weights = other / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    simulate(tmp_path / "study", job(first))
    assert simulate(tmp_path / "study", job(moved))[1] == []
    with pytest.raises(InputError, match="encoder"):
        simulate(tmp_path / "study", job(other))


def test_a_change_that_only_the_config_ids_show_is_refused(study, monkeypatch):
    before = (study / "study.json").read_bytes()
    data = loader().data
    monkeypatch.setattr(
        loader(), "data", lambda task: replace(data(task), special_target=Spans(SpanRanking()))
    )
    monkeypatch.setattr("despur.runner.preflight.notes", lambda *_: [])
    with pytest.raises(InputError, match="baseline would now train otherwise"):
        simulate(study, small_job() | {"name": "renamed"})
    assert (study / "study.json").read_bytes() == before


@pytest.mark.parametrize("damage", ["cut", "empty", "flipped", "another run's"])
def test_a_damaged_record_is_set_aside_and_run_again(study, damage):
    before = truth(study)
    key, other = list(before[0])[:2]
    path = study / record_path(key)
    content = path.read_bytes()
    broken = {
        "cut": content[:-30],
        "empty": b"",
        "flipped": content[:40] + bytes([content[40] ^ 1]) + content[41:],
        "another run's": (study / record_path(other)).read_bytes(),
    }[damage]
    path.write_bytes(broken)
    assert [order.key for order in simulate(study, small_job())[1]] == [key]
    assert truth(study) == before
    assert [kept.read_bytes() for kept in (study / "set-aside").iterdir()] == [broken]


@pytest.mark.parametrize("name", ["000002.json", "choice-001.json"])
def test_a_damaged_proposal_or_choice_is_made_again(study, name):
    before = truth(study)
    (study / "proposals" / "aligned" / name).write_text('{"tri')
    assert simulate(study, small_job())[1] == []
    assert truth(study) == before


def test_the_proposals_after_a_damaged_one_are_kept(study):
    before = (study / "proposals/aligned/000003.json").read_bytes()
    (study / "proposals/aligned/000001.json").write_text("")
    assert simulate(study, changed("search/window", 1))[1] == []
    assert (study / "proposals/aligned/000003.json").read_bytes() == before


def test_a_choice_without_a_winner_is_no_look(tmp_path):
    # Runs that all fail alike would stop the study.
    simulate(tmp_path, small_job(), lambda order, split: f"failed: {'ab'[order.key.seed]}")
    store, _ = simulate(tmp_path, changed("seeds", 3), retry_failed=True)
    assert (Looks(store, "").current.number, compare(store).complete) == (1, True)


def test_an_arm_whose_runs_all_diverge_has_failed_but_a_retry_is_no_use(tmp_path):
    found = current_status(simulate(tmp_path, small_job(), lambda order, split: "diverged")[0])
    assert (found.failed, found.can_retry) == (True, False)


def test_failed_runs_stay_failed_until_a_retry_is_asked_for(tmp_path):
    def fails(order, split):
        return "failed" if order.config.method else peak_at_beta_one(order, split)

    store, _ = simulate(tmp_path, small_job(), fails)
    assert History(store, SearchKey("", "aligned")).winner() is None
    assert current_status(store).failed
    assert simulate(tmp_path, small_job())[1] == []
    store, trained = simulate(tmp_path, small_job(), retry_failed=True)
    # Finishing the job as it was written is no new look, and the baseline isn't confirmed again.
    assert seeds(trained) == [0] * 4 + [1] * 4 + [1_000_000, 1_000_001]
    assert Looks(store, "").current.number == 1
    assert History(store, SearchKey("", "aligned")).winner() is not None
    assert not current_status(store).failed


@pytest.mark.parametrize(
    ("causes", "stops"),
    [
        (["no room for 12 MB", "no room for 30 MB", "no room for 4 MB"], True),
        (["no room", "no room", "bad index"], False),
        ([None, "no room", "no room", "no room", "no room"], False),
    ],
)
def test_a_study_stops_if_its_first_runs_all_fail_alike(tmp_path, causes, stops):
    watch = FailureWatch(simulate(tmp_path, small_job(), stop_after=0)[0])
    *earlier, last = (Record(RunKey("c", 0), "failed" if c else "ok", c) for c in causes)
    for record in earlier:
        watch.observe(record)
    if stops:
        with pytest.raises(StudyError, match="first 3 runs all failed alike: no room for 4 MB"):
            watch.observe(last)
    else:
        watch.observe(last)


def test_a_newer_format_is_refused_clearly(study):
    manifest = json.loads((study / "study.json").read_text())
    (study / "study.json").write_text(json.dumps({"format": 4, "other": manifest}))
    for opening in (lambda: Store.open(study), lambda: simulate(study, small_job())):
        with pytest.raises(InputError, match=r"has format 4.*up to 3; upgrade"):
            opening()
