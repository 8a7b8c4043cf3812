"""`despur repair`, from a file without labels to a model that plain transformers loads."""

import re

import numpy as np
import pytest
import yaml

import despur
from despur.cli.main import app
from despur.commands import init, word_job
from despur.conclusions import repair as judging
from despur.conclusions import repair_cost
from despur.conclusions.comparison import compare
from despur.conclusions.repair_cost import Changes
from despur.conclusions.rows import Row
from despur.errors import InputError, StudyError
from despur.models.inputs import Inputs
from despur.runner.attempt import Attempt
from support.examples import ROOT, despur_commands
from support.simulated import simulate
from support.studies import small_job
from support.swayed import FAIR, INSULT, SWAYING, piped, posts, save_swayed


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repair")
    posts(400, 0)[["text"]].to_csv(folder / "posts.csv", index=False)
    (folder / "words.txt").write_text(f"{SWAYING}\n{FAIR}\n")
    (folder / "fair.txt").write_text(FAIR)
    save_swayed(folder / "model", multi_label=True)
    return folder


@pytest.fixture(autouse=True)
def quick(monkeypatch, tmp_path):
    monkeypatch.setattr(word_job, "_STEPS", 50)
    monkeypatch.chdir(tmp_path)


def repair(shared, capsys, *options, words="words.txt", rows=None):
    """The exit status, and what was printed."""
    given = [rows or shared / "posts.csv", "--text", "text", "--model", shared / "model", *options]
    given += ["--positive", "toxic", "--word-list", shared / words, "--in-process"]
    status = app(["repair", *map(str, given)], standalone_mode=False)
    return status or 0, capsys.readouterr().out


def test_it_repairs_at_a_threshold_says_the_cost_and_resumes(shared, tmp_path, capsys, monkeypatch):
    status, said = repair(shared, capsys, "--threshold", 0.8, "--to", "new", "--out", "study")
    assert status == 0
    assert "pairing beats untouched and the controls" in said
    assert "Without labels" in said

    fresh = posts(300, 7, listed=0.5)
    before, after = piped(shared / "model", fresh.text), piped(tmp_path / "new", fresh.text)
    has = {word: fresh.text.str.split().map({word}.issubset) for word in (INSULT, SWAYING)}
    harmless = has[SWAYING] & ~has[INSULT]
    assert (before.toxic[harmless] >= 0.8).mean() > 0.9
    assert (after.toxic[harmless] >= 0.8).mean() < 0.1
    assert (after.toxic[has[INSULT]] >= 0.8).mean() > 0.95
    assert ((after.threat > 0.5) == (before.threat > 0.5)).mean() > 0.95

    rows = posts(400, 0).text
    seen_as = Inputs.read(tmp_path / "new").seen_as([list(rows)])
    test = rows[[role is None for role in seen_as]]
    was, now = (piped(model, test).toxic >= 0.8 for model in (shared / "model", tmp_path / "new"))
    counts = re.search(r"Of (\d+) test rows, .* flags (\d+) as toxic.* longer flags (\d+)", said)
    assert [*map(int, counts.groups())] == [len(test), was.sum(), (was & ~now).sum()]
    assert "no longer flags" in (tmp_path / "new/README.md").read_text()
    assert (tmp_path / "new/report.html").is_file()
    assert bytes(shared) in (tmp_path / "study/config.yaml").read_bytes()
    assert not any(bytes(shared) in path.read_bytes() for path in (tmp_path / "new").iterdir())

    monkeypatch.setattr(Attempt, "advance", None)
    again = repair(shared, capsys, "--threshold", 0.8, "--to", "again", "--out", "study")
    assert again == (0, said)
    assert despur.run("study/job.yaml", out="study", in_process=True).name == "study"
    assert despur.report("study").is_file()

    # As for a model whose logits only shrank.
    gain = Row.gain.fget
    monkeypatch.setattr(Row, "gain", property(lambda r: 0 if r.metric == "flip_rate" else gain(r)))
    status, said = repair(shared, capsys, "--threshold", 0.8, "--to", "third", "--out", "study")
    assert (status, "doesn't make a listed word change fewer decisions" in said) == (1, True)


def test_the_guides_commands_repair_a_model_and_compare_it_with_the_old(shared, capsys):
    posts(200, 9, listed=1).to_csv("labelled.csv", index=False)
    small = {"posts.csv": "posts.csv", "unitary/toxic-bert": "model", "identity": "words.txt"}
    repairing, comparing = (
        [str(shared / small[word]) if word in small else word for word in command]
        for command in despur_commands(ROOT / "docs/repair.md")
    )
    assert not app([*repairing, "--in-process"], standalone_mode=False)
    assert "pairing beats untouched and the controls" in capsys.readouterr().out
    assert not app([*comparing, "--fail-under", "accuracy=0.8"], standalone_mode=False)
    assert "agreement" in capsys.readouterr().out


def test_no_model_is_written_unless_a_repair_is_proved(shared, tmp_path, capsys, monkeypatch):
    status, said = repair(shared, capsys, words="fair.txt")
    assert (status, "nothing to repair" in said) == (1, True)
    monkeypatch.setattr(word_job, "_STEPS", 1)
    status, said = repair(shared, capsys)
    assert status == 1
    assert "No model is written. pairing isn't proved to" in said
    assert not (tmp_path / "repaired").exists()
    assert (tmp_path / "studies/repaired/report.html").is_file()

    # An arm that the user adds can win.
    job = yaml.safe_load((tmp_path / "studies/repaired/job.yaml").read_text())
    space = {"train.steps": 50, "method.pairing.consistency": 0}
    job["arms"]["longer"] = {"method": "pairing", "space": space}
    despur.run(job | {"name": "repair"}, out="studies/repaired", in_process=True)
    status, said = repair(shared, capsys)
    assert (status, "longer beats untouched" in said) == (0, True)

    # So can the second best, if the best one's weights cost too much.
    monkeypatch.setattr(judging, "_fault", lambda *_: None)
    excesses = iter(["loses all", None])
    monkeypatch.setattr(Changes, "excess", lambda *_: next(excesses))
    status, said = repair(shared, capsys, "--to", "second", "--out", "studies/repaired")
    assert (status, "The model is that of pairing." in said) == (0, True)

    monkeypatch.setattr(repair_cost, "read_rows", lambda *_: None)
    with pytest.raises(StudyError, match="is missing or damaged"):
        repair(shared, capsys, "--to", "third", "--out", "studies/repaired")


def test_a_refusal_on_cost_gives_the_figure(tmp_path):
    def score(order, split):
        return 0.8 if order.config.method else 0.9

    search = {"configs": 2, "ordinary": "dev/accuracy", "max_cost": 2}
    store, _ = simulate(tmp_path, small_job(search=search), score)
    decision = judging.decide(store, compare(store))
    assert (decision.arms, decision.was_confirmed) == ([], False)
    assert decision.reasons[0].startswith("aligned costs 10.0 points of dev/accuracy at its")


def test_rows_without_flags_cannot_show_that_a_repair_keeps_them(shared, tmp_path, capsys):
    rows = posts(550, 0)
    rows[rows.label == "ok"][["text"]].to_csv("harmless.csv", index=False)
    status, said = repair(shared, capsys, rows="harmless.csv")
    assert status == 1
    assert "can't be shown to keep the class toxic, which the old model gives only 0" in said
    assert not (tmp_path / "repaired").exists()


@pytest.mark.parametrize(
    ("lost", "gained", "excess"),
    [
        (6, 0, None),
        (7, 0, "loses 7 of the 30 rows of toxic without a listed word"),
        (0, 25, None),
        (0, 35, "changes 3.5% of the other decisions, and 2% are allowed"),
    ],
)
def test_the_shipped_weights_are_held_to_the_cost(lost, gained, excess):
    before = np.array(["toxic"] * 30 + ["ok"] * 970 + ["toxic"] * 100)
    after = before.copy()
    after[:lost], after[30 : 30 + gained], after[1000:] = "ok", "toxic", "ok"
    changes = Changes(before, after, np.full(1100, ""), np.arange(1100) < 1000, "toxic")
    assert changes.excess(2) == excess


def test_a_rare_class_must_be_kept_though_none_is_called_positive():
    before, after = np.array(["spam"] * 9 + ["ham"] * 991), np.full(1000, "ham")
    changes = Changes(before, after, np.full(1000, ""), np.ones(1000, bool), None)
    assert changes.excess(2).startswith("can't be shown to keep the class spam")


def test_a_first_row_with_no_label_set_does_not_mean_that_there_are_no_labels():
    labels = np.array(["", "insult"])
    changes = Changes(labels, labels, labels, np.ones(2, bool), None)
    assert list(changes.sentences("test")) == ["Of 2 test rows, 0 change their class."]


def test_what_cannot_be_repaired_is_refused_before_any_training(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(Attempt, "advance", None)
    keys = {"model": shared / "model", "in_process": True}
    words = {"text": "text", "word_list": shared / "words.txt"}
    with pytest.raises(InputError, match="every dev row has a word of"):
        despur.repair(posts(200, 0, listed=1), positive="toxic", **words, **keys)
    monkeypatch.setattr(init, "with_swaying_words", None)
    rows = posts(200, 0)[["text"]].assign(forum=["news", "sport"] * 100)
    with pytest.raises(InputError, match="name the output that the words mustn't sway"):
        despur.repair(rows, **keys)


def test_python_repairs_a_frame_with_labels_on_ray(shared, tmp_path, capsys):
    keys = {"model": shared / "model", "text": "text", "positive": "toxic"}
    with pytest.raises(StudyError, match="nothing to repair"):
        despur.repair(posts(400, 0), word_list=shared / "fair.txt", **keys)
    model = despur.repair(posts(400, 0), word_list=shared / "words.txt", label="label", **keys)
    assert re.search(r"By your labels, 0 of the \d+ should have stayed", capsys.readouterr().err)
    fresh = posts(200, 8, listed=0.5)
    assert ((piped(model, fresh.text).toxic > 0.5) == (fresh.label == "toxic")).mean() > 0.97


def test_init_needs_no_labels(shared):
    keys = {"model": shared / "model", "text": "text", "word_list": shared / "words.txt"}
    with pytest.raises(InputError, match="one of threat, toxic"):
        despur.init(shared / "posts.csv", **keys)
    job = yaml.safe_load(despur.init(shared / "posts.csv", positive="toxic", **keys).read_text())
    assert "label" not in job["task"]
    assert list(job["arms"]) == ["untouched", "threshold", "pairing"]


def test_a_used_folder_is_refused_before_any_work(shared, capsys):
    with pytest.raises(InputError, match="isn't empty"):
        repair(shared, capsys, "--to", shared / "model")
    with pytest.raises(InputError, match="separate folders"):
        repair(shared, capsys, "--to", "a", "--out", "a/b")
