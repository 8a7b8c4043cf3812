"""`despur score`: matching predictions to rows, and the official HANS figures."""

import csv
import gzip
import json
import random
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from despur.cli.main import app
from despur.commands.score import score
from despur.errors import InputError
from despur.tasks.public.nli import LABELS
from support.corpora import write

ROWS = [
    {"pairID": f"p{i}", "sentence1": f"Premise {i}", "sentence2": f"Text {i}", "gold_label": label}
    for i, label in enumerate(["entailment", "-", "neutral", "contradiction", "neutral"])
]
# Right on three of the four rows that have a label.
GUESSES = ["entailment", "neutral", "neutral", "contradiction", "entailment"]
BY_ID = [f"p{i},{guess}" for i, guess in enumerate(GUESSES)]


@pytest.fixture
def scored(tmp_path):
    """The data folder holds the scored split's file alone."""
    write(tmp_path / "mnli/dev_matched.jsonl", ROWS)
    repeated = [row | {"pairID": f"p{i // 2}"} for i, row in enumerate(ROWS)]
    write(tmp_path / "mnli/dev_mismatched.jsonl", repeated)

    def run(lines, name="mine.csv", **options):
        (tmp_path / name).write_text("".join(line + "\n" for line in lines), encoding="utf-8")
        return score("mnli", tmp_path / name, data=tmp_path, **options)

    return run


def official(metrics):
    """Without the two that every classification task has, and HANS's own scorer lacks."""
    return {name: metrics[name] for name in metrics.keys() - {"balanced_accuracy", "macro_f1"}}


def predicted(order, *, ids=True):
    """As `despur predict` writes them."""
    rows = [ROWS[i] | {"prediction": GUESSES[i], "probability_neutral": 0.5} for i in order]
    return [json.dumps({k: v for k, v in row.items() if ids or k != "pairID"}) for row in rows]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("official.txt", ["pairID,gold_label", *BY_ID]),
        ("reversed.csv", ["id,prediction", *BY_ID[::-1]]),
        ("words.csv", ["Pair Id,Gold Label", *BY_ID[::-1]]),
        ("unusual-id.csv", ["batch_id,guid,pred", *(f"7,{line}" for line in BY_ID[::-1])]),
        ("no-id.csv", ["batch_id,pred", *(f"7,{guess}" for guess in GUESSES)]),
        ("labelled-rows.csv", ["id,guess", BY_ID[0], *BY_ID[2:]]),
        ("pandas.csv", [",prediction", *(f"{i},{guess}" for i, guess in enumerate(GUESSES))]),
        ("bare.txt", GUESSES),
        ("bare-labelled-rows.txt", [f' "{g.upper()}"' for g in [GUESSES[0], *GUESSES[2:]]]),
        ("predict.jsonl", predicted([4, 2, 0, 3, 1])),
        ("predict-without-ids.jsonl", predicted(range(5), ids=False)),
    ],
)
def test_every_layout_scores_alike(scored, name, lines):
    assert scored(lines, name).metrics["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["id,prediction", *BY_ID[:3]], "2 of 4 rows have no prediction, from id 'p3', 'p4'"),
        (["id,prediction", *BY_ID, BY_ID[2]], "line 7: id 'p2' is also on line 4"),
        (["id,prediction", *BY_ID, "q,neutral"], "line 7: id 'q' is not in .*dev_matched"),
        (["prediction", *GUESSES[:3]], r"3 predictions for 4 rows \(5 in "),
        (["prediction", "nuetral", *GUESSES[1:]], "line 2: unknown .*did you mean 'neutral'"),
        (["prediction", *"01201"], "line 2: unknown label '0'; data sets number their classes"),
        ([*"01201"], "line 1: unknown label '0'; data sets number their classes"),
        (["id,prediction", "p0,", *BY_ID[1:]], "line 2: the prediction is empty"),
        (["id,label,output", *(f"{line},x" for line in BY_ID)], "no column 'prediction'"),
        (["id,probability_neutral", "p0,0.25"], "no column 'prediction'"),
        (BY_ID, "no column 'prediction'.*in a header"),
        (["id,prediction"], "no rows"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(scored, lines, message):
    with pytest.raises(InputError, match=message):
        scored(lines)


def test_texts_show_rows_that_are_out_of_order_or_were_not_the_splits(scored):
    with pytest.raises(InputError, match="line 3: its sentence1 is another row's"):
        scored(predicted([0, 1, 3, 2, 4], ids=False), "mine.jsonl")
    lines = [line.replace("Text 2", "Other") for line in predicted(range(5))]
    assert "1 of 4 predictions were made on texts that differ" in scored(lines, "a.jsonl").notes[-1]


@pytest.mark.parametrize(
    "lines",
    [
        ["id,prediction", *BY_ID[::-1]],
        ["id,prediction", BY_ID[2], BY_ID[4]],
        GUESSES,
        [GUESSES[0], *GUESSES[2:]],
        [GUESSES[4], GUESSES[2]],
    ],
    ids=["matched-by-id", "hard-by-id", "matched", "matched-and-labelled", "hard"],
)
def test_hard_is_scored_from_its_own_rows_or_the_whole_matched_set(scored, tmp_path, lines):
    write(tmp_path / "mnli_hard/dev_matched_hard.jsonl", [ROWS[4], ROWS[2]])
    assert scored(lines, split="hard").metrics["accuracy"] == 0.5
    if not lines[0].startswith("id"):
        wrong = [line.replace("neutral", "contradiction") for line in lines]
        assert scored(wrong, split="hard").metrics["accuracy"] == 0


def test_hard_needs_no_other_file(scored, tmp_path):
    (tmp_path / "mnli/dev_matched.jsonl").unlink()
    write(tmp_path / "mnli_hard/dev_matched_hard.jsonl", [ROWS[2]])
    assert scored(["id,prediction", BY_ID[2]], split="hard").metrics["accuracy"] == 1


def test_ids_that_repeat_are_checked_but_not_matched_on(scored):
    lines = [f"p{i // 2},{guess}" for i, guess in enumerate(GUESSES)]
    assert scored(["id,prediction", *lines], split="mismatched").metrics["accuracy"] == 0.75
    with pytest.raises(InputError, match=r"line 2: id is 'p2', not 'p0'\. Ids repeat"):
        scored(["id,prediction", *lines[::-1]], split="mismatched")


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("mnil", {}, "unknown task 'mnil'; did you mean 'mnli'"),
        ("mnli", {"split": "hanz"}, "no split 'hanz'; did you mean 'hans'"),
        ("files", {}, "name it with --gold"),
        ("mnli", {"split": "test", "gold": "a.csv"}, "not both"),
        ("mnli", {"label": "y"}, "--label names a column"),
    ],
)
def test_options_that_do_not_fit_are_refused(tmp_path, task, options, message):
    with pytest.raises(InputError, match=message):
        score(task, tmp_path / "mine.csv", data=tmp_path, **options)


def test_a_gold_file_gives_each_classs_figures(scored, tmp_path):
    found = scored(["id,prediction", *BY_ID], gold=tmp_path / "mnli/dev_matched.jsonl").metrics
    assert found == pytest.approx(
        {"accuracy": 0.75, "balanced_accuracy": 5 / 6, "macro_f1": 7 / 9}
        | {"entailment/precision": 0.5, "entailment/recall": 1, "entailment/f1": 2 / 3}
        | {"neutral/precision": 1, "neutral/recall": 0.5, "neutral/f1": 2 / 3}
        | {f"contradiction/{name}": 1 for name in ("precision", "recall", "f1")}
    )


def test_a_class_that_the_gold_file_lacks_is_a_wrong_answer(tmp_path):
    """A challenge set often has fewer classes than the model."""
    gold, mine = tmp_path / "gold.csv", tmp_path / "mine.csv"
    gold.write_text("label\ngood\ngood\n-\n-\n")
    mine.write_text("prediction\ngood\nbad\ngood\n-\n")
    found = score("files", mine, gold=gold)
    assert [found.metrics[name] for name in ("accuracy", "good/recall")] == [0.5, 0.5]
    assert "1 prediction counts as wrong, for a class that no answer has: 'bad'." in found.notes
    assert found.notes[0].startswith("'-' is read as a class")
    mine.write_text("prediction\nLABEL_0\nLABEL_1\nLABEL_0\nLABEL_0\n")
    with pytest.raises(InputError, match="line 2: unknown label 'LABEL_0'"):
        score("files", mine, gold=gold)


def test_what_predict_wrote_may_be_its_own_gold_file(tmp_path):
    (both := tmp_path / "both.csv").write_text("id,label,prediction\n'-a,'+,'+\nb,'+,no\nc,no,no\n")
    assert score("files", both, gold=both).metrics["+/recall"] == 0.5
    (tmp_path / "empty.jsonl").touch()
    with pytest.raises(InputError, match=r"empty\.jsonl: no rows"):
        score("files", both, gold=tmp_path / "empty.jsonl")


def test_a_users_rows_are_matched_by_their_own_ids_or_checked_by_their_texts(tmp_path):
    (tmp_path / "gold.csv").write_text("review_id,review,label\n1,Fine,good\n2,Dull,bad\n")
    (tmp_path / "ids.csv").write_text("review_id,prediction\n2,bad\n1,good\n")
    (tmp_path / "texts.csv").write_text("review,prediction\nDull,bad\nFine,good\n")
    assert score("files", tmp_path / "ids.csv", gold=tmp_path / "gold.csv").metrics["accuracy"] == 1
    with pytest.raises(InputError, match="line 2: its review is another row's"):
        score("files", tmp_path / "texts.csv", gold=tmp_path / "gold.csv")


@pytest.mark.parametrize(
    ("style", "line"),
    [
        ("table", "=a|b_&/recall 50.00"),
        ("json", ' "=a|b_&/recall": 0.5,'),
        ("csv", "'=a|b_&/recall,0.5"),
        ("markdown", r"| =a\|b\_\&/recall | 50.00 |"),
        ("latex", r"=a\textbar{}b\_\&/recall & 50.00 \\"),
    ],
)
def test_a_users_class_stays_text_in_every_format(tmp_path, style, line):
    """Here -1 is a class, and `predict` has guarded the other against spreadsheets."""
    (tmp_path / "gold.csv").write_text("text,mood\na,=a|b_&\nb,=a|b_&\nc,-1\n")
    (tmp_path / "mine.csv").write_text("text,prediction\na,'=a|b_&\nb,-1.0\nc,-1\n")
    files = [str(tmp_path / "mine.csv"), "--gold", str(tmp_path / "gold.csv")]
    done = CliRunner().invoke(app, ["score", "files", *files, "--label", "mood", "--format", style])
    assert line.split() in [shown.split() for shown in done.stdout.splitlines()]
    assert "few answers, and may be slips: '-1' (1)." in done.stderr
    assert "-1/recall" in done.stdout.replace("$-$", "-")


@pytest.fixture(scope="module")
def official_hans(real_data):
    blocks = (real_data / "hans/expected_scores.txt").read_text().strip().split("\n\n")
    forms = ("{}/entailment", "{}/non-entailment", "subcase/{}", "template/{}")
    expected = {
        form.format(line.partition(": ")[0]): float(line.partition(": ")[2])
        for form, block in zip(forms, blocks, strict=True)
        for line in block.splitlines()[1:]
    }
    assert len(expected) > 36
    for label in ("entailment", "non-entailment"):
        expected[label] = sum(v for k, v in expected.items() if k.endswith(f"/{label}")) / 3
    return expected | {"accuracy": (expected["entailment"] + expected["non-entailment"]) / 2}


def test_real_hans_gives_every_official_figure_without_torch(real_data, official_hans):
    command = ["score", "mnli", real_data / "hans/bert_preds.txt.gz", "--split", "hans"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "despur", *command, "--format", "json"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert official(json.loads(done.stdout)) == pytest.approx(official_hans, abs=1e-12)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "ray", "transformers", "datasets"}


def test_real_hans_in_any_order_with_two_labels(real_data, official_hans, tmp_path):
    with gzip.open(real_data / "hans/bert_preds.txt.gz", "rt") as file:
        rows = list(csv.DictReader(file))
    random.Random(0).shuffle(rows)
    merged = dict(zip(LABELS, ("Entailment", "non_entailment", "non-entailment"), strict=True))
    mine = write(tmp_path / "mine.tsv", [r | {"gold_label": merged[r["gold_label"]]} for r in rows])
    found = score("mnli", mine, gold=real_data / "hans/heuristics_evaluation_set.txt.gz")
    assert official(found.metrics) == pytest.approx(official_hans, abs=1e-12)
