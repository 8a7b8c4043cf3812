"""`audit --model` and `init --model`, on a classifier that has learnt a planted shortcut."""

import json
import random
import shlex

import pandas as pd
import pytest

import despur
from despur.cli.main import app
from despur.commands.train import train
from despur.config.job_file import read_job
from despur.errors import InputError
from support.families import WORDS, save_model
from support.own_files import call, write_csv
from support.studies import write_job

CUE, CAUSE, HEADER = "w0", "w1", ("text", "label", "source")


def rows(count, agreement, seed):
    """A spam row mostly has `CAUSE`. It has `CUE` with this chance, and a ham row lacks it."""
    chance = random.Random(seed)
    for _ in range(count):
        spam, words = chance.random() < 0.4, chance.choices(WORDS[2:], k=chance.randint(5, 9))
        words += [CAUSE] * (spam == (chance.random() < 0.8))
        words += [CUE] * (spam == (chance.random() < agreement))
        chance.shuffle(words)
        yield [" ".join(words), "spam" if spam else "ham", chance.choice(["web", "mail"])]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audited")
    for seed, (name, agreement) in enumerate({"train": 0.9, "rows": 0.9, "shifted": 0.1}.items()):
        write_csv(folder / f"{name}.csv", rows(1200, agreement, seed), HEADER)
    splits = {"train": {"role": "train", "path": "train.csv"}, "dev": {"role": "dev", "share": 0.1}}
    config = {
        "task": {"name": "files", "text": "text", "label": "label", "splits": splits},
        "model": {"name": str(save_model(folder / "base", "bert", initializer_range=0.05))},
        "train": {"steps": 150, "lr": 3e-3, "threads": 1},
    }
    train(write_job(folder, config), 0, folder / "out", None, print)
    return folder


@pytest.fixture
def audit(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda *more, file="rows.csv": call(capsys, "audit", file, "--model", "out/model", *more)


def found(done):
    return json.loads(done.out)["model"]


def test_its_metrics_are_those_of_the_models_predictions(audit):
    own = found(audit("--words", CUE, "--format", "json"))
    answers = despur.predict("out/model", "rows.csv")
    right, has = answers.prediction == answers.label, answers.text.str.contains(rf"\b{CUE}\b")
    by_group = right.groupby([has, answers.label]).mean()
    assert own["metrics"]["accuracy"] == pytest.approx(right.mean())
    assert own["metrics"]["worst_group_accuracy"] == pytest.approx(by_group.min())
    assert sorted(group["accuracy"] for group in own["groups"]) == pytest.approx(sorted(by_group))
    for name, (low, high) in own["intervals"].items():
        assert 0 <= low <= own["metrics"][name] + 1e-12 and own["metrics"][name] <= high + 1e-12


def test_with_no_hint_it_finds_the_cue_and_leaves_the_verdict_to_a_shifted_file(audit):
    own = found(audit("--format", "json"))
    assert own["weak_spots"][0]["words"] == [CUE]
    assert not any("source" in spot["name"] for spot in own["weak_spots"])
    relied = own["reliance"][0]
    assert (relied["words"], relied["label"], relied["used"]) == ([CUE], "spam", True)
    assert relied["fall"] > 5 * abs(relied["usual_fall"]) and relied["on_shifted"] is None
    verdicts = [
        found(audit("--words", CUE, "--shifted", file, "--format", "json"))["reliance"][0]
        for file in ("shifted.csv", "train.csv")
    ]
    assert [one["on_shifted"] for one in verdicts] == ["shortcut", "evidence"]


def test_it_fails_a_model_that_misses_a_limit(folder):
    def status(*limits):
        given = [str(folder / "rows.csv"), "--model", str(folder / "out/model"), "--words", CUE]
        given += ["--positive", "spam"]
        return app(["audit", *given, *limits], standalone_mode=False) or 0

    assert status("--fail-under", "accuracy=0.8", "--fail-over", "fpr_gap=1") == 0
    assert status("--fail-under", "accuracy=0.8", "--fail-under", "worst_group_accuracy=0.8") == 1
    assert status("--fail-over", "fpr_gap=0.05") == 1


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--fail-under", "accuracy=90"], "from 0 to 1"),
        (["--fail-under", "acuracy=0.9"], "did you mean 'accuracy'"),
        (["--fail-under", "worst_group_accuracy=0.9"], "needs --attribute or --words"),
        (["--words", CUE, "--positive", "spam", "--fail-under", "fpr_gap=0.1"], "use --fail-over"),
        (["--labels", "junk=spam"], "MODEL is one of 'ham', 'spam'"),
        (["--html", "rows.csv"], "ends in .html"),
        (["--words", "absent"], "no row has"),
    ],
)
def test_bad_input_is_refused(audit, more, message):
    with pytest.raises(InputError, match=message):
        audit(*more)


def test_labels_are_matched_by_name_and_never_by_position(audit, folder, tmp_path):
    frame = pd.read_csv(folder / "rows.csv")
    frame.assign(label=frame.label.map({"spam": 0, "ham": 1})).to_csv(tmp_path / "numbers.csv")
    with pytest.raises(InputError, match="--labels ham=NAME spam=NAME"):
        audit(file=tmp_path / "numbers.csv")
    mapped = audit("--labels", "spam=0", "ham=1", "--format", "json", file=tmp_path / "numbers.csv")
    plain = despur.audit(
        frame.sample(frac=1).assign(label=frame.label.str.upper()),
        model="out/model",
        positive="ham",
    )
    assert found(mapped)["metrics"] == pytest.approx(plain["model"]["metrics"])
    only_ham = despur.audit(
        frame[frame.label == "ham"], model="out/model", text="text", label="label", words=CUE
    )
    assert [group["rows"] > 0 for group in only_ham["model"]["groups"]] == [True, False] * 2


def test_the_page_holds_users_text_as_text(audit, folder, tmp_path):
    frame = pd.read_csv(folder / "rows.csv").replace({"web": "<script>"})
    frame.to_csv(tmp_path / "rows.csv")
    audit("--attribute", "source", "--html", tmp_path / "a.html", file=tmp_path / "rows.csv")
    page = (tmp_path / "a.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page


def test_its_last_line_starts_a_repair_from_that_model(audit, capsys, tmp_path):
    [_, *command] = shlex.split(audit("--words", CUE).out.splitlines()[-1])
    call(capsys, *command, "--out", job := tmp_path / "job.yaml")
    arms = [arm.name for arm in read_job(job).arms]
    assert arms[:4] == ["untouched", "threshold", "dfr", "trained"]
    shorter = [
        "--set=confirm_seeds=3",
        "--set=search.runs=3",
        "--set=train.steps=5",
        "--set=train.threads=1",
    ]
    call(capsys, "run", job, "--out", tmp_path / "study", "--in-process", *shorter)
    rows = despur.results(tmp_path / "study")["conditions"][0]["rows"]
    defying = {r["arm"]: r for r in rows if (r["split"], r["metric"]) == ("test", "group/no,spam")}
    assert defying["untouched"]["estimate"]["sd"] == 0
    assert defying["dfr"]["difference"]["mean"] > 0.2
    call(capsys, "report", tmp_path / "study")
    [exported] = despur.export(tmp_path / "study", tmp_path / "to", arm="untouched")
    before, after = (despur.predict(model, "rows.csv") for model in ("out/model", exported))
    pd.testing.assert_frame_equal(before, after)


def test_a_model_without_a_head_is_refused(folder, capsys):
    for command in ("audit", "init"):
        with pytest.raises(InputError, match="not a trained classifier"):
            call(capsys, command, folder / "rows.csv", "--model", folder / "base")
