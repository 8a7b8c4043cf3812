"""The shipped jobs on real rows and a real encoder."""

import json
from dataclasses import replace
from statistics import fmean

import pytest

from despur.commands.train import train_config
from despur.config.job_file import find_job, read_job
from despur.runner.inputs import InputLoader
from support.own_files import call
from support.runs import CPU


def train_arm(name, arm_name, data, *overrides):
    job = read_job(find_job(name), overrides)
    arm = next(arm for arm in job.arms if arm.name == arm_name)
    config = job.config(job.conditions[-1], arm, {})
    config = replace(config, train=replace(config.train, threads=1))
    return train_config(config, 0, InputLoader(data, job.source), None, print, CPU)


def test_a_depro_search_on_mnli_reports_mnli_hard_and_hans(real_data, tmp_path, capsys):
    smaller = [
        "train.steps=5",
        "task.eval_rows=1500",
        "seeds=1",
        "confirm_seeds=0",
        "search.configs=2",
        "task.train_rows=200",
        "train.threads=1",
    ]
    options = [word for setting in smaller for word in ("--set", setting)]
    options += ["--data", real_data, "--out", tmp_path / "study", "--in-process"]
    call(capsys, "run", "small/mnli_depro", *options)
    results = json.loads(call(capsys, "results", tmp_path / "study", "--format", "json").out)
    reported = {
        (r["split"], r["metric"]) for r in results["conditions"][0]["rows"] if r["difference"]
    }
    assert reported >= {(split, "accuracy") for split in ("test", "mismatched", "hard", "hans")}
    assert reported >= {("hans", "non-entailment"), ("hans", "subcase/ln_passive")}


@pytest.mark.parametrize(
    ("job", "arm"),
    [("quickstart", "depro"), ("small/mnli_depro", "depro"), ("small/snli_combined", "combined")],
)
def test_in_the_shipped_jobs_the_weights_really_move(real_data, job, arm):
    record = train_arm(
        job, arm, real_data, "train.epochs=null", "train.steps=20", "task.eval_rows=20"
    )

    def mean(name):
        return fmean(value for _, value in record.curves[f"decorrelation/{name}"])

    size = read_job(find_job(job)).train.batch_size
    assert 0.3 < mean("effective_sample_size") / size < 0.95
    assert mean("covariance_weighted") < 0.95 * mean("covariance_uniform")
    assert record.warnings == ()


def test_on_the_planted_shortcut_alignment_does_what_plain_training_doesnt():
    plain, aligned = (train_arm("quickstart", arm, None).splits for arm in ("baseline", "aligned"))
    assert plain["dev"].metrics["accuracy"] > 0.99
    assert plain["dev_shifted"].metrics["accuracy"] < 0.55
    assert aligned["dev_shifted"].metrics["accuracy"] > 0.7
