import codecs
import random
import re
import shutil
from pathlib import Path

import openpyxl
import pytest
import transformers

from despur.commands.bundle import gather
from despur.commands.head_node import JOB
from despur.config.job_file import read_job
from despur.config.yaml_files import Block, Entry, parse_yaml
from despur.errors import InputError
from despur.models.choosing import MINI_LM, MULTILINGUAL
from despur.models.files import download
from despur.runner.inputs import InputLoader
from support.encoder import TINY
from support.own_files import call, foreign, pairs, write_csv


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_one_file_gives_a_job_that_selects_against_its_shortcut(tmp_path, capsys):
    write_csv(tmp_path / "a.csv", pairs(3000, planted=0.5, column=0))
    (tmp_path / "jobs").mkdir()
    printed = call(capsys, "init", "a.csv", "--out", "jobs/mine.yaml")
    assert "Guessed the label column: 'label'" in printed.err
    job = read_job(tmp_path / "jobs/mine.yaml")
    assert [arm.name for arm in job.arms] == [
        *("baseline", "product_of_experts_first", "weak_learner", "xrm", "depro")
    ]
    assert job.arms[1].method["bias_model"].text == "first"
    task = job.conditions[0].task
    assert (task.shortcut_column, set(task.shortcut_words)) == ("premise", {"nope", "yep", "meh"})
    data = task.load(None)
    assert [len(split) for split in data.splits.values()] == [2100, 450, 450]
    assert job.select == "dev/shifted_accuracy"
    assert "shifted_accuracy" in data.splits["test"].gold.metrics()


def test_a_shifted_dev_file_chooses_by_plain_accuracy(tmp_path, capsys):
    write_csv(tmp_path / "a.csv", pairs(2500, planted=0.6))
    write_csv(tmp_path / "dev.csv", pairs(300, 1))
    write_csv(tmp_path / "aux.csv", pairs(300, 2, cues=["meh"] * 3))
    call(capsys, "init", "a.csv", "--dev", "dev.csv", "--aux", "aux.csv")
    job = read_job(tmp_path / "job.yaml")
    assert (job.select, job.arms[1].name) == ("dev/accuracy", "js")
    assert job.headline == "test/shifted_accuracy"
    assert [path.name for path in job.conditions[0].task.files()] == ["a.csv", "aux.csv", "dev.csv"]


def test_a_shortcut_that_only_dev_and_test_hold_is_not_found(tmp_path, capsys):
    write_csv(tmp_path / "a.csv", pairs(300))
    write_csv(tmp_path / "b.csv", pairs(900, 1, planted=1))
    write_csv(tmp_path / "c.csv", pairs(900, 2, planted=1))
    call(capsys, "init", "a.csv", "--dev", "b.csv", "--test", "c.csv")
    assert read_job(tmp_path / "job.yaml").conditions[0].task.shortcut is None


def test_shared_premises_stay_in_one_split(tmp_path, capsys):
    rows = list(pairs(600))
    write_csv(tmp_path / "a.csv", [[rows[i // 3][0], *row[1:]] for i, row in enumerate(rows)])
    assert "it is the `cluster`" in call(capsys, "init", "a.csv").err
    splits = read_job(tmp_path / "job.yaml").conditions[0].task.load(None).splits.values()
    assert sum(len(set(split.texts[0])) for split in splits) == 200


def test_a_group_column_is_no_label_and_chooses_the_winners(tmp_path, capsys):
    rows = [[row[0], row[2], i % 2] for i, row in enumerate(pairs(300))]
    write_csv(tmp_path / "a.csv", rows, ["words", "verdict", "site"])
    call(capsys, "init", "a.csv", "--group", "Site")
    job = read_job(tmp_path / "job.yaml")
    assert (job.conditions[0].task.label, job.select) == ("verdict", "dev/worst_group_accuracy")


def test_names_and_paths_stay_text(tmp_path, capsys):
    header, name = ('a]: "x" #\u2028seeds: 9', "1e3", "null"), "~/x}, {\n#: é.csv"
    (tmp_path / "~").mkdir()
    write_csv(tmp_path / name, pairs(400, planted=0.9, cues=["0", "no", "#"]), header)
    call(capsys, "init", name, "--text", *header[:2], "--label", "null")
    task = read_job(tmp_path / "job.yaml").conditions[0].task
    assert (*task.columns, task.label) == header
    assert task.files() == [tmp_path / name]
    assert set(task.shortcut_words) == {"0", "no", "#"}


def test_the_example_in_the_docs_is_read(tmp_path):
    page = (Path(__file__).parents[2] / "docs/own-files.md").read_text(encoding="utf-8")
    (tmp_path / "job.yaml").write_text(re.search("```yaml\n(.*?)```", page, re.DOTALL)[1])
    task = read_job(tmp_path / "job.yaml").conditions[0].task
    assert task.shortcut_words == ("no", "never", "nobody")
    assert [path.name for path in task.files()] == ["train.csv", "unlabelled.jsonl"]


def test_any_text_is_quoted_on_one_line():
    generator = random.Random(0)
    pieces = [
        *" \n\t\xa0\x85\u2028\ufeff:#-'\"\\*&!~[]{},é🙂",
        "no",
        "tRue",
        "1e3",
        "a",
        "a.b",
        "_1",
    ]
    for _ in range(500):
        text = "".join(generator.choices(pieces, k=generator.choice([0, 1, 1, 2, 5, 200])))
        block = Block([Entry("a", [text], comment=text), Entry("b", text)])
        lines = list(block.lines())
        assert "\n".join(lines).splitlines() == lines
        assert parse_yaml("\n".join(lines), "job").data == {"a": [text], "b": text}


def test_nothing_is_overwritten_and_a_refusal_writes_nothing(tmp_path, capsys):
    write_csv(tmp_path / "a.csv", pairs(100))
    before = (tmp_path / "a.csv").read_bytes()
    with pytest.raises(InputError, match="already exists"):
        call(capsys, "init", "a.csv", "--out", "a.csv")
    with pytest.raises(InputError, match="no column 'site'"):
        call(capsys, "init", "a.csv", "--group", "site")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_submitted_job_carries_its_one_workbook_and_keeps_its_sheets(tmp_path, capsys):
    book = openpyxl.Workbook()
    for name, seed in (("Train", 0), ("Test", 1)):
        sheet = book.create_sheet(name)
        for row in [["premise", "hypothesis", "label"], *pairs(150, seed, planted=0.8)]:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    call(capsys, "init", "a.xlsx#Train", "--test", "a.xlsx#Test")
    job, head = read_job(tmp_path / "job.yaml"), tmp_path / "head"
    (tmp_path / "scratch").mkdir()
    for name, source in gather(job, InputLoader(None, job.source), tmp_path / "scratch").items():
        (head / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, head / name)
    tasks = [found.conditions[0].task for found in (job, read_job(head / JOB))]
    assert set(tasks[1].files()) == {head / "files/0/a.xlsx"}
    here, there = ([s.fingerprint for s in task.load(None).splits.values()] for task in tasks)
    assert here == there and len(set(here)) == 3


def written(tmp_path):
    job = read_job(tmp_path / "job.yaml")
    return job, job.conditions[0].task.load(None)


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("split", ["train", "dev", "test"], {"train": 300, "dev": 100, "test": 200}),
        ("Set", ["Training", "VALIDATION", "held-out"], {"train": 300, "dev": 100, "test": 200}),
        ("part", ["train", "train", "test"], {"train": 340, "dev": 60, "test": 200}),
        ("is_valid", [False, False, True], {"train": 340, "dev": 200, "test": 60}),
        ("split", ["train", "spare", "test"], {"train": 255, "dev": 45, "test": 200}),
        (
            "split",
            ["train", "test_hard", "test"],
            {"train": 255, "dev": 45, "test": 200, "test_hard": 100},
        ),
    ],
)
def test_a_files_own_splits_are_used(tmp_path, capsys, column, values, expected):
    marks = [values[0]] * 300 + [values[1]] * 100 + [values[2]] * 200
    rows = [[row[0], row[2], mark] for row, mark in zip(pairs(600), marks, strict=True)]
    write_csv(tmp_path / "a.csv", rows, ["words", "verdict", column])
    told = call(capsys, "init", "a.csv").err
    assert f"The column {column!r} gives the splits" in told
    assert ("Left out" in told) == ("spare" in values)
    _, data = written(tmp_path)
    assert {name: len(split) for name, split in data.splits.items()} == expected
    assert not set(data.splits["train"].texts[0]) & {row[0] for row in rows[400:]}
    assert f"{marks.count(values[0])} training rows" in call(capsys, "audit", "a.csv").out


def test_test_rows_whose_labels_are_withheld_are_left_out(tmp_path, capsys):
    rows = [[*row, "train"] for row in pairs(200)] + [[*r[:2], "", "test"] for r in pairs(50, 1)]
    write_csv(tmp_path / "a.csv", rows, ["premise", "hypothesis", "label", "split"])
    assert "have no labels: 'test' (50 rows)" in call(capsys, "init", "a.csv").err
    assert sum(map(len, written(tmp_path)[1].splits.values())) == 200


def test_where_names_a_value_that_no_row_has(tmp_path, capsys):
    rows = [[*row, ["train", "test"][i % 2]] for i, row in enumerate(pairs(200))]
    write_csv(tmp_path / "a.csv", rows, ["premise", "hypothesis", "label", "split"])
    call(capsys, "init", "a.csv")
    path = tmp_path / "job.yaml"
    path.write_text(path.read_text().replace("{split: test}", "{split: [test, tests]}"))
    with pytest.raises(InputError, match=r"a\.csv: no row .* has 'tests' in 'split'; did you mean"):
        written(tmp_path)


def test_every_dev_and_test_file_becomes_a_split(tmp_path, capsys):
    names = ["a.csv", "b.csv", "c.csv", "test_hard.csv", "d/b.csv", "d/c.csv"]
    (tmp_path / "d").mkdir()
    for seed, name in enumerate(names):
        write_csv(tmp_path / name, pairs(100 + seed, seed))
    options = ["--dev=b.csv", "--test=c.csv", "--test=test_hard.csv", "--dev=d/b.csv"]
    call(capsys, "init", "a.csv", *options, "--test", "d/c.csv")
    assert {n: (s.role, len(s)) for n, s in written(tmp_path)[1].splits.items()} == {
        "train": ("train", 100),
        "dev": ("dev", 101),
        "dev_b": ("dev", 104),
        "test": ("test", 102),
        "test_hard": ("test", 103),
        "test_c": ("test", 105),
    }


@pytest.mark.parametrize(
    "command",
    [
        "audit a.csv --cluster a --cluster=b",
        "init a.csv --text a b --aux a --aux b",
        "run job.yaml --out a --out b",
        "export study --to x --arm a --arm b",
        "results study --against a --against b",
        "analyse saliency study --split a --split b",
    ],
)
def test_no_repeated_option_is_dropped(capsys, command):
    with pytest.raises(InputError, match="takes one value, and is given 2"):
        call(capsys, *command.split())


def test_a_key_that_is_set_twice_is_named(capsys):
    with pytest.raises(InputError, match="no such file"):
        call(capsys, "run", "job.yaml", "--set", "seeds=1", "--set=seeds=2", "--set", "name=a")
    assert capsys.readouterr().err == "--set gives seeds more than once, and the last one counts.\n"


@pytest.mark.parametrize(("classes", "each"), [(500, 12), (300, 30), (3, 8)])
def test_any_number_of_classes_gives_a_job(tmp_path, capsys, classes, each):
    rows = [[row[0], f"c{i % classes}"] for i, row in enumerate(pairs(classes * each))]
    write_csv(tmp_path / "a.csv", rows, ["text", "label"])
    call(capsys, "init", "a.csv")
    assert len(written(tmp_path)[1].labels) == classes


@pytest.mark.parametrize(
    ("script", "words", "model"),
    [
        ("thai", 12, MULTILINGUAL),
        ("chinese", 12, MULTILINGUAL),
        ("russian", 12, TINY),
        ("russian", 120, MULTILINGUAL),
        ("russian", 500, "answerdotai/ModernBERT-base"),
    ],
)
def test_the_model_can_read_the_texts_and_holds_them_whole(tmp_path, capsys, script, words, model):
    rows = foreign(script, 100, words)
    write_csv(tmp_path / "a.csv", rows, ["text", "label"])
    call(capsys, "init", "a.csv", "--hours", 0)
    job, _ = written(tmp_path)
    assert job.model.name == model
    assert {arm.name: arm for arm in job.arms}["weak_learner"].method["bias_model"].encoder == model
    tokenizer = transformers.AutoTokenizer.from_pretrained(download(model, weights=False))
    encoded = tokenizer([text for text, _ in rows])["input_ids"]
    assert not any(tokenizer.unk_token_id in ids for ids in encoded)
    assert job.model.max_length / 2 < sorted(map(len, encoded))[-1]
    assert sorted(map(len, encoded))[94] <= job.model.max_length


@pytest.mark.parametrize(
    ("options", "regions", "methods"),
    [
        (
            ["--words", "nope", "yep,w3"],
            "ns",
            ["balanced_groups", "groups_and_threshold", "logit_adjustment", "dfr"],
        ),
        (
            ["--attribute", "Region"],
            "ns",
            ["balanced_groups", "groups_and_threshold", "logit_adjustment", "dfr"],
        ),
        (
            ["--attribute", "region"],
            "ns ",
            ["balanced_groups", "groups_and_threshold", "logit_adjustment", "dfr"],
        ),
    ],
)
def test_an_attribute_gives_the_controls_and_the_methods_that_can_use_it(
    tmp_path, capsys, options, regions, methods
):
    rows = [[*row[1:], regions[i % len(regions)]] for i, row in enumerate(pairs(900, planted=0.5))]
    write_csv(tmp_path / "a.csv", rows, ["text", "label", "region"])
    assert "shares by the attribute" in call(capsys, "audit", *options, "a.csv").out
    call(capsys, "init", "a.csv", *options)
    job, data = written(tmp_path)
    assert [arm.name for arm in job.arms] == ["baseline", "threshold", "balanced_classes", *methods]
    assert (job.select, job.confirm_seeds) == ("dev/worst_group_accuracy", "auto")
    groups = [name for name in data.splits["test"].gold.metrics() if name.startswith("group/")]
    assert len(groups) == len(regions) * len(data.labels)


def test_a_method_that_never_helped_is_proposed_with_that_said(tmp_path, capsys):
    write_csv(tmp_path / "a.csv", pairs(200))
    call(capsys, "init", "a.csv")
    text = re.sub(r"\n *# ", " ", (tmp_path / "job.yaml").read_text())
    assert "No study of our own has shown a gain from depro.\n  depro:" in text


@pytest.mark.parametrize(("cores", "model"), [(1, TINY), (16, MINI_LM)])
def test_the_model_is_sized_to_the_machine(tmp_path, capsys, monkeypatch, cores, model):
    monkeypatch.setattr("os.cpu_count", lambda: cores)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    write_csv(tmp_path / "a.csv", pairs(1000))
    told = call(capsys, "init", "a.csv", "--hours", 0.5).err
    assert written(tmp_path)[0].model.name == model
    assert re.search(r"bert-base-uncased would take [\d.]+ (h|min)\.", told)


@pytest.mark.parametrize(
    ("options", "encoding", "cut", "word"),
    [
        ([], "cp1251", 0.5, "Завтрак"),
        (["--encoding", "koi8-r", "--label-cut", "0.8"], "koi8-r", 0.8, "гЮБРПЮЙ"),
    ],
)
def test_the_job_holds_the_encoding_and_the_cut(tmp_path, capsys, options, encoding, cut, word):
    rows = "".join(f"Завтрак был очень вкусный {i},{i % 20 / 20}\n" for i in range(400))
    (tmp_path / "a.csv").write_text(f"text,score\n{rows}", encoding="cp1251")
    told = call(capsys, "init", "a.csv", "--label", "score", *options).err
    assert f"'score' is cut at {cut}" in told
    job, data = written(tmp_path)
    assert codecs.lookup(job.conditions[0].task.splits["train"].encoding).name == encoding
    assert data.splits["train"].texts[0][0].startswith(word)
    positives = sum(split.gold.labels.sum() for split in data.splits.values())
    assert positives == round(400 * (1 - cut))
