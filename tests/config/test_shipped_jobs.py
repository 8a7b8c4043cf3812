"""Every shipped job is dry-run on the real data, and the papers' jobs hold the papers' settings."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from despur import catalogue
from despur.commands import plan
from despur.config.job_file import find_job, read_job
from despur.config.search_settings import seed_counts
from despur.config.space import size
from despur.runner.inputs import InputLoader
from support.encoder import TINY

JOBS = catalogue.shipped("jobs")
PAPER = [name.removeprefix("paper/") for name in JOBS if name.startswith("paper/")]
OF_THE_TWO_PAPERS = [name for name in PAPER if name.startswith(("fever", "snli", "mnli"))]
OF_THE_TWO_PAPERS.remove("mnli_groups")
# Enough for the shifted metrics' cells.
EVAL_ROWS = {"mnli": 1500, "fever": 100, "snli_leak": 100, "mnli_negation": 3000}
EVAL_ROWS |= dict.fromkeys(["stormfront", "edos", "cebab", "mnli_groups"], 100)


def cheap(name):
    """The job with a small model, few rows to train on, and two steps."""
    job = read_job(JOBS[name])
    task = job.conditions[0].task
    changes = [f"model.name={TINY}", "train.epochs=null", "train.steps=2"]
    changes += [f"train.batch_size={min(4, job.train.batch_size)}"]
    changes += [
        f"arms.{arm.name}.space.train.batch_size=8"
        for arm in job.arms
        if "train.batch_size" in arm.space
    ]
    if "plain_longer" in [arm.name for arm in job.arms]:
        changes.append("arms.plain_longer.space={train.steps: 3}")
    if job.train.top_layers:
        changes.append("train.top_layers=1")
    if task.name == "coref":
        # OntoNotes is licensed.
        corpus = "ontogum" if task.corpus == "ontonotes" else task.corpus
        changes += [f"task.corpus={corpus}", "task.templates=1", "task.piece_words=100"]
        changes += ["task.head.hidden=16", "task.head.max_width=2", "model.max_length=64"]
    if rows := EVAL_ROWS.get(task.name):
        changes += ["task.train_rows=200", f"task.eval_rows={min(rows, task.eval_rows or rows)}"]
        changes.append("model.max_length=32")
    return read_job(JOBS[name], changes)


@pytest.fixture(scope="module")
def loader(real_data):
    return InputLoader(real_data, read_job(find_job("quickstart")).source)


@pytest.mark.xdist_group("shipped_jobs")
@pytest.mark.parametrize("name", [name for name in JOBS if "civilcomments" not in name])
def test_a_dry_run_counts_and_times_every_arm(name, loader, real_data, monkeypatch):
    """CivilComments isn't among the data."""
    monkeypatch.setattr(plan, "InputLoader", lambda *_: loader)
    monkeypatch.setattr("despur.training.timing.SAMPLE_ROWS", 2)
    job = cheap(name)
    found = plan.plan(job, real_data)
    assert [arm.arm for arm in found.arms] == [arm.name for arm in job.arms]
    for arm in found.arms:
        assert arm.runs >= len(job.conditions) * (job.seeds + seed_counts(job.confirm_seeds)[0])
        assert 0 <= arm.seconds < 1.001 * arm.unshared_seconds


@pytest.mark.parametrize("name", PAPER)
def test_a_papers_job_has_a_small_twin(name):
    paper, small = (read_job(find_job(f"{scale}/{name}")) for scale in ("paper", "small"))
    assert [(a.name, list(a.method)) for a in paper.arms] == [
        (a.name, list(a.method)) for a in small.arms
    ]
    assert [c.name for c in paper.conditions] == [c.name for c in small.conditions]
    assert paper.name != small.name


@pytest.mark.parametrize("name", OF_THE_TWO_PAPERS)
def test_a_papers_job_has_the_published_settings(name):
    """From section 4.2 of DePro's paper, and table 6 of the other."""
    job = read_job(find_job(f"paper/{name}"))
    task, train = job.conditions[0].task.name, job.train
    assert (job.model.name, job.confirm_seeds) == ("google-bert/bert-base-uncased", 5)
    if task in ("mnli", "fever"):
        lr, weights_lr = {"mnli": (5e-5, 1e-2), "fever": (2e-5, 5e-2)}[task]
        assert (train.batch_size, train.lr) == (32, lr)
        pairs = {"mnli": {(4, 0.7)}, "fever": {(2, 0.7), (4, 0.6)}}[task]
        for arm in job.arms if "rivals" not in name else ():
            weights, kept = arm.method.get("decorrelation"), arm.method.get("purification")
            if weights and arm.name != "baseline":
                assert (weights.lr, weights.lr_decay) == (weights_lr, 0)
                assert (weights.estimator == "scaled") == arm.name.startswith("as_printed")
            assert not kept or kept.alpha == 1e-4
            if weights and kept and not arm.space:
                assert (weights.rff_multiplier, kept.ratio) in pairs
        return
    epochs, warmup, betas = {"snli_leak": (8, 8000, {5}), "mnli_negation": (20, 14_000, {2, 5})}[
        task
    ]
    assert (train.epochs, train.warmup_steps, train.batch_size) == (epochs, warmup, 16)
    assert (train.lr, train.head_lr, train.weight_decay, train.top_layers) == (1e-5, 3e-5, 0.1, 6)
    found = set()
    for arm in job.arms:
        if aligned := arm.method.get("alignment"):
            assert (aligned.critic, aligned.critic_ratio, aligned.critic_lr) == (
                "transformer",
                4,
                3e-5,
            )
            varied = arm.space.get("method.alignment.beta")
            found |= set(varied.points() if varied else [aligned.beta])
    assert found == betas


def test_the_docs_name_every_classification_job_and_no_other():
    page = (Path(__file__).parents[2] / "docs/papers.md").read_text(encoding="utf-8")
    columns = re.findall(r"^\| (?:Table|Figure|Section)[^|]*\| ([^|]*)\|", page, re.MULTILINE)
    named = {name for column in columns for name in re.findall(r"`(\w+)`", column)}
    assert named == set(OF_THE_TWO_PAPERS)


@pytest.mark.parametrize("scale", ["paper", "small"])
@pytest.mark.parametrize("task", ["mnli", "fever"])
def test_rivals_have_equal_budgets_and_a_grid_every_seed(scale, task):
    rivals = read_job(find_job(f"{scale}/{task}_rivals"))
    assert len(rivals.arms) == 10
    assert rivals.search.runs
    assert all(size(arm.space) >= rivals.search.runs for arm in rivals.arms)
    replicated = read_job(find_job(f"{scale}/{task}_replication")).arms[1].method["decorrelation"]
    searched = {key.rpartition(".")[2] for key in rivals.arms[-1].space}
    assert searched.isdisjoint(["estimator", "weights", "penalty", "lr_decay"])
    assert (
        replace(
            rivals.arms[-1].method["decorrelation"],
            lr=replicated.lr,
            rff_multiplier=replicated.rff_multiplier,
        )
        == replicated
    )
    grid = read_job(find_job(f"{scale}/{task}_sensitivity"))
    assert [grid.budget(arm).configs for arm in grid.arms] == [1, 54, 54]
    assert grid.search.racing is False


@pytest.mark.parametrize("task", ["mnli", "fever"])
def test_a_replication_has_a_plain_arm_that_trains_as_long_as_the_authors_code(task):
    job = read_job(find_job(f"paper/{task}_replication"))
    longer = job.arms[-1]
    assert not longer.method
    assert list(longer.space["train.epochs"].points()) == [8]


def test_a_refit_has_nothing_to_choose():
    """The second is the command in the docs."""
    pinned = ["task.refit=true", "select=null", "seeds=1", "arms.js.space.method.alignment.beta=5"]
    shipped = read_job(find_job("paper/mnli_negation_refit"))
    derived = read_job(find_job("paper/mnli_negation"), pinned)
    for job in (shipped, derived):
        assert {job.budget(arm).configs for arm in job.arms} == {1}
    beta = {"method.alignment.beta": derived.arms[-1].space["method.alignment.beta"].points()[0]}
    config = shipped.config(shipped.conditions[0], shipped.arms[-1], {})
    assert derived.config(derived.conditions[0], derived.arms[-1], beta) == replace(
        config, select=None
    )
