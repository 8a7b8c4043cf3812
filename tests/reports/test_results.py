"""`despur results` on a study whose runs have per-row predictions, through the command line."""

import csv
import io
import json
import math
import shutil
from dataclasses import replace
from functools import cache
from statistics import fmean

import numpy as np
import pytest
from rich.console import Console
from typer.testing import CliRunner

from despur import api
from despur.cli.reading import app
from despur.conclusions import search_review
from despur.conclusions.comparison import compare
from despur.conclusions.forecast import PUBLISHED, forecast
from despur.conclusions.history import History
from despur.conclusions.oracle import oracle
from despur.errors import InputError
from despur.metrics.classification import Labels
from despur.reports.html.parts import Study
from despur.reports.html.sections import cost, tradeoff
from despur.reports.tables.terminal import comparison_view
from despur.storage import predictions
from despur.storage.records import RunKey
from despur.storage.store import Store
from despur.streams import stream
from despur.tasks.base import Split, TaskData
from despur.training.corpus import Corpus, EncodedSplit
from support.simulated import SPLITS, simulate
from support.studies import despur, small_job

ROWS, LRS, BETAS = 600, [1e-4, 1e-3, 1e-2], [0.1, 1, 10]
GOLD = Labels(np.ones(ROWS, dtype=int))
STYLES = ["table", "json", "csv", "markdown", "latex"]
JOB = small_job(
    space={"train.lr": LRS},
    arms={
        "baseline": {},
        "aligned": {"method": {"alignment": {}}, "space": {"method.alignment.beta": BETAS}},
    },
    search={"sampler": "grid"},
    confirm_seeds=5,
)


def chance(config, split):
    """A high lr trades ordinary for shifted accuracy. Only test_shifted likes beta 10."""
    rate = math.log10(config.train.lr) + 3
    alignment = config.method.get("alignment")
    if "shifted" not in split:
        return 0.8 - 0.05 * rate - 0.1 * bool(alignment)
    liked = 10 if split == "test_shifted" else 1
    return 0.4 + 0.05 * rate + (0.2 + 0.2 * (alignment.beta == liked) if alignment else 0)


@cache
def hardness(split, aligned):
    return stream(0, split, aligned).random(ROWS // 3).repeat(3)


def predicted(order, split):
    luck = stream(order.key.seed, order.key.config_id, split).normal(0, 0.05, ROWS)
    hard = hardness(split, bool(order.config.method)) + luck
    return (hard < chance(order.config, split)).astype(int)


def score(order, split):
    return float(predicted(order, split).mean())


def corpus_of(splits):
    """Storing predictions reads no tokens."""
    encoded = {
        name: EncodedSplit(s.role, None, s.gold, "", s.clusters) for name, s in splits.items()
    }
    return Corpus(TaskData(("no", "yes"), splits, None).target, encoded, None)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    store, trained = simulate(tmp_path_factory.mktemp("results"), JOB, score)
    # Groups of three rows, but for `dev`, which is one cluster.
    sizes = {name: ROWS if name == "dev" else 3 for name in SPLITS}
    splits = {s: Split(SPLITS[s], ([],), GOLD, np.arange(ROWS) // n) for s, n in sizes.items()}
    for order in (order for order in trained if order.key.seed >= 2):
        outputs = {split: predicted(order, split) for split in SPLITS}
        data = corpus_of(splits)
        for name, content in predictions.run_files(order.key, data, outputs).items():
            store.folder.write(name, content)
    return store.folder.path, trained


def results(study, *arguments):
    done = CliRunner().invoke(app, ["results", str(study), *arguments], catch_exceptions=False)
    assert done.exit_code == 0
    return done.stdout


def test_the_interval_is_as_wide_as_resampling_the_clusters_says(study):
    path, trained = study
    row = next(r for r in compare(Store.open(path)).conditions[0].rows[::-1] if r.difference)
    runs = [order for order in trained if order.key.seed >= 2]
    gaps = sum(predicted(o, row.split) * (1 if o.config.method else -1) for o in runs) / 5
    clusters = gaps.reshape(-1, 3).mean(1)
    resampled = np.random.default_rng(0).choice(clusters, (4000, len(clusters))).mean(1)
    ends = np.quantile(resampled, [0.025, 0.975])
    assert (row.difference.low, row.difference.high) == pytest.approx(ends, abs=0.008)
    assert row.difference.seed_high - row.difference.seed_low < np.ptp(ends) / 3


@pytest.mark.parametrize("style", STYLES)
def test_every_format_says_which_noise_each_interval_includes(study, style):
    text = results(study[0], "--format", style)
    assert text == results(study[0], "--format", style)
    if style == "json":
        rows = json.loads(text)["conditions"][0]["rows"]
        noises = [(row["split"], row["estimate"]["noise"]) for row in rows]
    elif style == "csv":
        noises = [(row["split"], row["noise"]) for row in csv.DictReader(io.StringIO(text))]
    else:
        # Two arms and their difference on `dev`, then the note.
        assert text.count(r"\dagger" if style == "latex" else "†") == 4
        assert "Intervals include the noise of the seeds and of the rows" in text
        assert "aligned beats baseline." in text
        return
    assert dict(noises) == dict.fromkeys(SPLITS, "seeds and rows") | {"dev": "seeds"}


def test_it_ends_in_the_answer_and_imports_nothing_heavy(study):
    done = despur("results", study[0], "--detail", env={"PYTHONPROFILEIMPORTTIME": "1"})
    last = done.stdout.splitlines()[-1]
    assert last.startswith("In a typical run, aligned beats baseline. With aligned, accuracy on")
    assert "Accuracy on all rows falls by 10.7 points" in last
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "scipy.special._ufuncs" in imported
    assert not imported & {"torch", "ray", "optuna", "pandas", "scipy.stats.distributions"}


def test_against_another_arm_the_differences_are_mirrored(study):
    usual, turned = (
        json.loads(results(study[0], "--format", "json", *more))
        for more in ([], ["--against", "aligned"])
    )
    ahead, behind = (
        {row["split"]: row for row in found["conditions"][0]["rows"] if row["difference"]}
        for found in (usual, turned)
    )
    assert {row["arm"] for row in behind.values()} == {"baseline"}
    for split, row in ahead.items():
        assert behind[split]["difference"]["low"] == pytest.approx(-row["difference"]["high"])
        assert behind[split]["p"] == pytest.approx(row["p"])
    assert turned["answer"].startswith("No arm beats aligned")
    assert api.results(study[0], against="aligned") == turned
    assert api.results(study[0]) == api.results(study[0], against="baseline") == usual


def test_against_another_arm_the_tests_are_corrected_for_every_pair(tmp_path):
    arms = {"baseline": {}} | {f"b{b}": {"method": {"alignment": {"beta": b}}} for b in BETAS}
    store, _ = simulate(tmp_path, small_job(arms=arms, space={}, confirm_seeds=5), score)
    found = compare(store, against="b1")
    assert (compare(store).comparisons, found.comparisons) == (3, 6)
    usual, turned = (
        next(r for r in one.conditions[0].rows if (r.split, r.arm) == ("dev_shifted", arm))
        for one, arm in ((compare(store), "b1"), (found, "baseline"))
    )
    assert turned.p == pytest.approx(usual.p) and turned.p_corrected > usual.p_corrected
    assert -turned.adjusted[1] < usual.adjusted[0] < usual.adjusted[1] < -turned.adjusted[0]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--against", "align"], "--against align: no such arm; did you mean 'aligned'"),
        (["--against", ""], "expected one of: baseline, aligned"),
        (["--against", "aligned", "--oracle", "test/accuracy"], "doesn't go with"),
    ],
)
def test_against_refuses_what_it_cannot_compare(study, more, words):
    with pytest.raises(InputError, match=words):
        results(study[0], *more)


def test_status_waits_for_no_statistics(study):
    done = despur("status", study[0], env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "despur.conclusions.status" in done.stderr
    assert "scipy.special" not in done.stderr


def test_the_table_fits_a_hundred_columns(study):
    console = Console(file=io.StringIO(), width=1000)
    console.print(comparison_view(compare(Store.open(study[0])), detail=False))
    assert 60 < len(console.file.getvalue().splitlines()[2]) <= 100


def test_the_searches_show_what_was_planted(study):
    (condition,) = json.loads(results(study[0], "--format", "json"))["conditions"]
    baseline, aligned = condition["searches"]
    assert [winner["edges"] for winner in condition["winners"]] == [{"train.lr": "high"}] * 2
    assert condition["ordinary_baseline"]["chosen"]["settings"] == {"train.lr": 1e-4}
    assert list(aligned["importance"]) == ["method.alignment.beta", "train.lr"]
    assert aligned["expected_best"][-1] == pytest.approx(condition["winners"][1]["search_score"])
    assert [baseline["tried"][t]["settings"]["train.lr"] for t in baseline["front"]] == LRS[::-1]
    text = results(study[0], "--detail")
    for words in ("win chance", "to expect", "What moves", "Pareto front", "chosen lr=0.0001"):
        assert words in text


def test_after_racing_the_ordinary_choice_is_judged_on_shared_seeds(tmp_path):
    def seed_0_is_good(order, split):
        return chance(order.config, split) + 0.15 * (order.key.seed == 0)

    def favouring_few_seeds(order, split):
        return seed_0_is_good(order, split) if "shifted" in split else rising(order)

    def rising(order):
        return 0.7 + 0.01 * math.log10(order.config.train.lr) + 0.15 * (order.key.seed == 0)

    search = {"sampler": "grid", "racing": True}
    job = JOB | {"arms": {"baseline": {}}, "seeds": 5, "search": search, "confirm_seeds": 1}
    job["space"] = {"train.lr": [1e-5, 3e-5, *LRS, 3e-4, 3e-3]}
    (alike,) = compare(
        simulate(tmp_path / "a", job, favouring_few_seeds)[0], detail=True
    ).conditions
    assert max(alike.searches[0].tried, key=lambda config: config.ordinary).seeds == 1
    assert alike.ordinary_baseline.chosen.number == alike.winners[0].trial

    (apart,) = compare(simulate(tmp_path / "b", job, seed_0_is_good)[0]).conditions
    found = apart.ordinary_baseline
    assert (found.chosen.settings, found.chosen.seeds) == ({"train.lr": 1e-5}, 1)
    assert (found.winner.seeds, found.winner.ordinary) == (1, pytest.approx(0.75 + 0.15))
    assert any("would probably have chosen lr=1e-05" in note for note in apart.notes)


def test_an_arm_is_neither_shown_nor_charged_another_arms_runs(tmp_path):
    arms = {"raced": {"space": {"train.lr": [1e-5, 3e-5, *LRS, 3e-4, 3e-3]}}}
    arms["single"] = {"space": {"train.lr": [1e-5]}}
    job = small_job(arms=arms, seeds=5, search={"sampler": "grid", "racing": True})
    store = simulate(tmp_path, job, lambda order, split: chance(order.config, split))[0]
    raced, single = oracle(store, "test").arms
    assert raced.pick.settings == single.pick.settings
    assert (raced.pick.seeds, single.pick.seeds) == (1, 5)
    counted = cost.section(Study.read(store)).parts[1].rows
    assert [int(row[1]) for row in counted] == [
        len(History(store, p).search_runs()) for p in store.search_keys()
    ]


def test_only_the_oracle_view_depends_on_a_search_runs_test_metric(tmp_path):
    def meddled(order, split):
        return 0.123 if split.startswith("test") and order.key.seed < 2 else score(order, split)

    job = JOB | {"space": {}, "confirm_seeds": 2}
    paths = [simulate(tmp_path / f.__name__, job, f)[0].folder.path for f in (score, meddled)]
    for style in STYLES:
        assert len({results(path, "--format", style, "--detail") for path in paths}) == 1
    assert len({results(path, "--oracle", "test") for path in paths}) == 2


def test_the_oracle_picks_on_the_test_split_and_measures_the_flattery(study):
    path, trained = study
    arm = oracle(Store.open(path), "test_shifted/accuracy").arms[1]
    assert [c.settings["method.alignment.beta"] for c in (arm.pick, arm.winner)] == [10, 1]
    aligned = [order for order in trained if order.config.method]
    picked = [
        o for o in aligned if o.config.train.lr == 1e-2 and o.config.method["alignment"].beta == 10
    ]
    honest = [order for order in aligned if order.key.seed >= 2]
    peeked, honest = (fmean(score(o, "test_shifted") for o in runs) for runs in (picked, honest))
    assert (arm.pick.value, arm.flattery) == pytest.approx((peeked, peeked - honest))


@pytest.mark.parametrize("style", STYLES)
def test_the_oracle_view_is_labelled_in_every_table_and_row(study, style):
    text = results(study[0], "--oracle", "test_shifted", "--format", style, "--detail")
    if style == "csv":
        assert {row["view"] for row in csv.DictReader(io.StringIO(text))} == {"oracle"}
    else:
        assert "ORACLE: these configs were chosen on test" in text
        assert style == "json" or text.count("ORACLE view") == 2


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("dev/accuracy", "not a test metric"),
        ("test/acuracy", "mean 'test/accuracy'"),
        ("", "one of"),
    ],
)
def test_the_oracle_refuses_what_is_no_test_metric(study, name, words):
    with pytest.raises(InputError, match=words):
        oracle(Store.open(study[0]), name)


def test_the_oracle_picks_the_smallest_gap_and_says_that_it_shows_sizes(tmp_path):
    store, trained = simulate(tmp_path, JOB | {"space": {}, "confirm_seeds": 2}, score)
    for order in trained:
        record, alignment = store.record(order.key), order.config.method.get("alignment")
        gap = (-1) ** order.key.seed * (alignment.beta / 100 if alignment else 0.5)
        test = replace(record.splits["test"], metrics={"accuracy": 0.5, "gap": gap})
        store.add_record(replace(record, splits={**record.splits, "test": test}))
    store.manifest.metrics["test/gap"] = {"direction": "zero"}
    view = oracle(store, "test/gap")
    assert (view.arms[1].pick.value, view.arms[0].honest) == pytest.approx((0.001, 0.5))
    assert "distances from zero" in view.notes[-1]


def test_without_a_search_the_trade_off_shows_only_the_winners(study, tmp_path):
    fixed = simulate(tmp_path, small_job(arms={"a": {}, "b": {}}), score)[0]
    for store, panels in ((fixed, ["winners"]), (Store.open(study[0]), ["winners", "search"])):
        assert [name for _, name in tradeoff.section(Study.read(store)).parts[1].panels] == panels


def test_the_oracle_waits_for_the_end_of_the_study(tmp_path):
    with pytest.raises(InputError, match="after the fact"):
        oracle(simulate(tmp_path, JOB, score, stop_after=8)[0], "test")


def test_a_damaged_file_of_predictions_costs_only_the_rows_noise_and_is_mentioned(study, tmp_path):
    path = shutil.copytree(study[0], tmp_path / "study")
    key = next(order.key for order in study[1] if order.key.seed >= 2 and order.config.method)
    file = path / predictions.influence_path(key)
    file.write_bytes(file.read_bytes()[:-9])
    (condition,) = compare(Store.open(path)).conditions
    baseline, aligned = condition.rows[-2:]
    assert (baseline.estimate.noise, aligned.difference.noise) == ("seeds and rows", "seeds")
    assert any("lacks the predictions of 1 run" in note for note in condition.notes)


def test_a_huge_splits_clusters_are_pooled_without_changing_its_noise(tmp_path):
    key, gold = RunKey("config", 0), Labels(np.ones(50_000, dtype=int))
    said = (np.arange(50_000) % 10 < 7).astype(int)
    data = corpus_of({"test": Split("test", ([],), gold)})
    name = predictions.influence_path(key)
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_bytes(predictions.run_files(key, data, {"test": said})[name])
    influence = predictions.read_influence(tmp_path, key)["test", "accuracy"]
    assert len(influence) == 10_000
    assert (influence**2).sum() == pytest.approx(0.7 * 0.3 / 50_000, rel=0.05)


def test_a_dry_run_takes_its_noise_from_the_study_or_from_published_runs(study, tmp_path):
    store = Store.open(study[0])
    job, size = store.manifest.job, compare(store).conditions[0].rows[-1].detectable
    assert f"{100 * size:.1f} points on test_shifted" in forecast(job, study[0])
    assert "isn't known yet" in forecast(job, tmp_path)
    assert "no difference can be told" in forecast(replace(job, confirm_seeds=1), study[0])
    paper = replace(job, task={"name": "mnli"}, model={"name": "google-bert/bert-base-uncased"})
    assert "5.6 points on hans" in forecast(paper, study[0])


def test_the_published_noise_is_that_of_the_hundred_runs(real_data):
    path = real_data / "hans" / "berts_of_a_feather_accuracies_by_run.csv"
    runs = list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))[:100]
    columns = {"hans/accuracy": "Overall accuracy", "test/accuracy": "MNLI dev acc."}
    found = {k: np.std([float(run[c]) for run in runs], ddof=1) for k, c in columns.items()}
    assert PUBLISHED["mnli", "bert-base-uncased"] == pytest.approx(found, abs=5e-5)


def constrained(path, max_cost, scoring=score):
    search = {"racing": True, "configs": 9, "max_cost": max_cost}
    store, _ = simulate(path, JOB | {"search": search, "seeds": 3, "confirm_seeds": 2}, scoring)
    return compare(store, detail=True)


def test_a_raced_search_under_a_constraint_shows_its_floor_and_a_front_with_every_seed(tmp_path):
    def lucky_in_search(order, split):
        lost = order.config.method and order.key.seed > 2 and split == "dev"
        return score(order, split) - 0.2 * bool(lost)

    comparison = constrained(tmp_path, 15, lucky_in_search)
    (condition,) = comparison.conditions
    baseline, aligned = condition.searches
    winner = baseline.tried[condition.winners[0].trial]
    assert aligned.floor == pytest.approx(winner.ordinary - 0.15)
    assert min(config.seeds for config in aligned.tried) < 3
    assert {aligned.tried[trial].seeds for trial in aligned.front} == {3}
    assert any("over the limit of 15" in note for note in condition.notes)
    text = results(tmp_path, "--detail")
    assert "cost at most 15 points of dev/accuracy" in text
    assert "The constraint asks for at least" in text


def test_an_arm_that_the_constraint_rules_out_is_named_in_the_answer(tmp_path):
    comparison = constrained(tmp_path, 1, lambda o, s: score(o, s) - 0.2 * bool(o.config.method))
    assert comparison.answer.startswith("There is nothing to compare")
    assert comparison.answer.endswith("There is no winner for aligned.")
    assert "no config costs at most 1 point" in " ".join(comparison.conditions[0].notes)


def test_the_plain_table_gives_the_same_figures_without_reading_the_search(tmp_path, monkeypatch):
    job = small_job(space={"train.lr": [1e-3, 2e-3, 3e-3]}, confirm_seeds=3)
    whole = compare(simulate(tmp_path, job)[0])
    assert whole.conditions[0].ordinary_baseline
    monkeypatch.delattr(search_review, "ordinary_choice")
    brief = compare(Store.open(tmp_path), brief=True)
    assert (brief.answer, brief.conditions[0].rows) == (whole.answer, whole.conditions[0].rows)
