"""`snli_leak` and `mnli`, on generated files in the official formats and on the real data."""

import csv
import gzip
import json
import random

import numpy as np
import pytest

from despur.errors import InputError
from despur.stats.intervals import Scores, difference
from despur.tasks.mnli import Mnli, share_in_premise
from despur.tasks.public.nli import LABELS
from despur.tasks.public.pairs import bare
from despur.tasks.snli_leak import SnliLeak
from despur.tasks.validation import no_such_metric
from support.corpora import fingerprints, local_hub, write

HANS = "hans/heuristics_evaluation_set"
SIZES = {
    "snli_1.0/snli_1.0_train": 3000,
    "snli_1.0/snli_1.0_dev": 300,
    "snli_1.0/snli_1.0_test": 300,
    "multinli_1.0/multinli_1.0_train": 4500,
    "multinli_1.0/multinli_1.0_dev_matched": 60,
    "multinli_1.0/multinli_1.0_dev_mismatched": 60,
    "mnli_hard/dev_matched_hard": 30,
    HANS: 60,
}
TASKS = [SnliLeak(name="snli_leak"), Mnli(name="mnli")]
each_task = pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)


def generate(name):
    """Three hypotheses to a premise, bare quotation marks, and some rows without a majority."""
    generator = random.Random(name)
    for i in range(SIZES[name]):
        row = {
            "gold_label": "-" if i % 30 == 7 else generator.choice(LABELS),
            "sentence1": f'"Stop, said {name[-9:]} {i // 3} to a "dog" in the café',
            "sentence2": generator.choice([f"a dog in the x{i}", f'cats sleep" x{i}']),
            "pairID": str(i),
        }
        if name == HANS:
            row["gold_label"] = ("entailment", "non-entailment")[i % 2]
            row |= {"heuristic": "subsequence", "subcase": f"s{i % 4}", "template": "t"}
        yield row


def corpus(folder, suffix=".jsonl"):
    for name in SIZES:
        write(folder / (name + suffix), list(generate(name)))
    return folder


@pytest.fixture(scope="module")
def official(tmp_path_factory):
    return corpus(tmp_path_factory.mktemp("official"))


def digits(split):
    return np.array([int(text[0]) for text in split.texts[1]])


@each_task
@pytest.mark.parametrize("suffix", [".txt", ".jsonl.gz", ".txt.gz", ".TXT"])
def test_every_official_format_gives_the_same_splits(official, tmp_path, task, suffix):
    assert fingerprints(task.load(corpus(tmp_path, suffix))) == fingerprints(task.load(official))


def test_a_txt_file_saved_again_by_a_spreadsheet(official, tmp_path):
    corpus(tmp_path, ".txt")
    rows = list(generate("snli_1.0/snli_1.0_dev"))
    with (tmp_path / "snli_1.0/snli_1.0_dev.txt").open("w", encoding="utf-16", newline="") as file:
        csv.writer(file, "excel-tab").writerows([rows[0].keys(), *(r.values() for r in rows)])
    assert fingerprints(TASKS[0].load(tmp_path)) == fingerprints(TASKS[0].load(official))


def test_the_hub_gives_the_same_splits(official, tmp_path, monkeypatch):
    datasets = local_hub(tmp_path, monkeypatch)
    with pytest.raises(InputError, match=r"stanfordnlp/snli.*could not be loaded.*--data"):
        TASKS[0].load(None)

    hubs = {"snli": "stanfordnlp/snli", "multinli": "nyu-mll/multi_nli", "hans": "jhu-cogsci/hans"}
    for name in set(SIZES) - {"mnli_hard/dev_matched_hard"}:
        labels = ["entailment", "non-entailment"] if name == HANS else list(LABELS)
        numbers = {"-": -1} | {label: number for number, label in enumerate(labels)}
        rows = [row | {"gold_label": numbers[row["gold_label"]]} for row in generate(name)]
        table = datasets.Dataset.from_list(rows).rename_columns(
            {"sentence1": "premise", "sentence2": "hypothesis", "gold_label": "label"}
        )
        hub = hubs[name.split("/")[0].removesuffix("_1.0")]
        split = "dev" if name == HANS else name.rpartition("1.0_")[2]
        path = tmp_path / hub / f"data/{split.replace('dev', 'validation')}-00000-of-00001.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        table.cast_column("label", datasets.ClassLabel(names=labels)).to_parquet(path)

    assert fingerprints(TASKS[0].load(None)) == fingerprints(TASKS[0].load(official))
    hub, files = TASKS[1].load(None), Mnli(name="mnli", hard=False).load(official)
    assert fingerprints(hub) == fingerprints(files)
    assert hub.splits["hans"].gold.metrics() == files.splits["hans"].gold.metrics()
    assert any("MNLI-hard is left out" in note for note in hub.notes)
    assert "the hub doesn't have it" in no_such_metric(hub, "hard/accuracy", "test")


def test_a_bare_text_is_its_letters_and_digits():
    every = "".join(map(chr, range(128)))
    for text in (every, every + "É’ 好"):
        assert bare(text) == "".join(filter(str.isalnum, text.lower()))


def test_rows_without_a_majority_are_left_out_and_counted(official):
    data = TASKS[0].load(official)
    assert [len(data.splits[name]) for name in ("train", "aux", "dev")] == [1450, 1450, 290]
    assert "snli_1.0_dev: 10 rows without a majority label are left out." in data.notes


def test_a_higher_rate_leaks_on_more_of_the_same_rows_and_nowhere_else(official):
    low, high = (SnliLeak(name="s", leak_rate=p).load(official) for p in (0.3, 1))
    labels = high.splits["train"].gold.labels
    assert (digits(high.splits["train"]) == labels).all()
    assert (digits(low.splits["train"]) == labels).mean() == pytest.approx(1.6 / 3, abs=0.04)
    assert fingerprints(low) | {"train": ""} == fingerprints(high) | {"train": ""}
    for name in ("aux", "dev", "test"):
        assert not digits(high.splits[name]).any()
    train, aux = ({text[2:] for text in high.splits[n].texts[1]} for n in ("train", "aux"))
    assert not train & aux


@pytest.mark.parametrize("kind", [SnliLeak, Mnli])
def test_samples_follow_the_task_seed(official, kind):
    a, b, c = (
        kind(name="t", train_rows=50, eval_rows=20, seed=s).load(official) for s in (0, 0, 1)
    )
    assert {(s.role in ("dev", "test"), len(s)) for s in a.splits.values()} == {
        (False, 50),
        (True, 20),
    }
    assert fingerprints(a) == fingerprints(b)
    assert not set(fingerprints(a).values()) & set(fingerprints(c).values())


def test_shifted_accuracy_gives_nothing_for_following_overlap(official):
    data = TASKS[1].load(official)
    dev = data.splits["dev"]
    by_overlap = np.where(np.array(list(map(share_in_premise, *dev.texts))) > 0.5, 0, 2)
    assert data.select == "dev/shifted_accuracy"
    assert dev.gold.score(by_overlap)["shifted_accuracy"] == pytest.approx(1 / 3)
    assert dev.gold.score(dev.gold.labels)["shifted_accuracy"] == 1
    few = Mnli(name="mnli", eval_rows=50).load(official)
    assert few.select == "dev/accuracy"
    assert "too few dev rows" in no_such_metric(few, data.select, "dev")
    assert not any("shifted_accuracy" in note for note in data.notes)


def test_aux_is_trains_rows_without_high_overlap_and_changes_no_other_split(official):
    plain, data = TASKS[1].load(official), Mnli(name="mnli", aux=True).load(official)
    assert fingerprints(data) == fingerprints(plain) | {"aux": data.splits["aux"].fingerprint}
    train, aux = data.splits["train"], data.splits["aux"]
    label_of = dict(zip(zip(*train.texts, strict=True), train.gold.labels, strict=True))
    labels = [label_of[pair] for pair in zip(*aux.texts, strict=True)]
    assert aux.gold is None
    assert max(map(share_in_premise, *aux.texts)) < 0.75
    assert len(aux) > 0.4 * len(train)
    assert np.bincount(labels) / len(aux) == pytest.approx(
        np.bincount(train.gold.labels) / len(train), abs=0.001
    )


def test_the_training_rows_are_grouped_by_overlap_and_label(official):
    train = TASKS[1].load(official).splits["train"]
    is_high = np.array(list(map(share_in_premise, *train.texts))) >= 0.75
    members = {group.name: rows for group, rows in train.gold.groups.members.items()}
    assert len(members) == 6
    expected = np.flatnonzero(is_high & (train.gold.labels == 0))
    assert members["high overlap,entailment"].tolist() == expected.tolist()


def test_a_missing_file_says_where_to_get_it(tmp_path):
    with pytest.raises(InputError, match=r"snli_1\.0_train\.jsonl: no such file.*nlp\.stanford"):
        TASKS[0].load(tmp_path)
    (corpus(tmp_path) / "mnli_hard/dev_matched_hard.jsonl").unlink()
    with pytest.raises(InputError, match=r"set task\.hard to false"):
        TASKS[1].load(tmp_path)
    (tmp_path / f"{HANS}.jsonl").unlink()
    with pytest.raises(
        InputError, match=r"hans/heuristics_evaluation_set\.txt: no such.*tommccoy1"
    ):
        Mnli(name="mnli", hard=False).load(tmp_path)


def test_a_dev_pair_that_is_tested_on_is_left_out(official, tmp_path):
    dev = TASKS[1].load(official).splits["dev"]
    name = "multinli_1.0/multinli_1.0_dev_mismatched"
    rows = list(generate(name))
    rows[0] |= {"sentence1": dev.texts[0][0].upper(), "sentence2": dev.texts[1][0] + " ."}
    write(corpus(tmp_path) / f"{name}.jsonl", rows)
    data = TASKS[1].load(tmp_path)
    assert data.splits["dev"].texts[1] == dev.texts[1][1:]
    assert f"dev: 1 of {len(dev)} rows, which are also in a test split, are left out." in data.notes


def test_an_unknown_label_is_placed(tmp_path):
    rows = list(generate("snli_1.0/snli_1.0_train"))
    rows[4]["gold_label"] = "nuetral"
    write(tmp_path / "snli/train.jsonl", rows)
    with pytest.raises(InputError, match="line 5: unknown label 'nuetral'; did you mean 'neutral'"):
        TASKS[0].load(tmp_path)


@pytest.fixture(scope="module")
def real(real_data):
    return {task.name: task.load(real_data) for task in TASKS}


def test_real_snli_leaks_as_much_as_it_should(real):
    splits = real["snli_leak"].splits
    assert (len(splits["dev"]), len(splits["test"])) == (9842, 9824)
    shares = {"train": (2 * 0.9 + 1) / 3, "dev_random": 1 / 3, "test_random": 1 / 3}
    for name, share in shares.items():
        found = splits[name].gold.score(digits(splits[name]))["accuracy"]
        assert found == pytest.approx(share, abs=0.015)


def test_real_mnli_dev_shares_no_premise_with_train(real):
    splits = real["mnli"].splits
    assert not set(splits["dev"].texts[0]) & set(splits["train"].texts[0])
    assert len(splits["dev"]) / len(splits["train"]) == pytest.approx(1 / 9, rel=0.1)
    assert [len(splits[name]) for name in ("test", "mismatched", "hans")] == [9815, 9832, 30_000]


def test_on_real_hans_one_answer_to_every_row_scores_a_half_whichever_subcases_are_drawn(real):
    hans = real["mnli"].splits["hans"]
    for answer in range(3):
        predictions = np.full(len(hans), answer)
        assert hans.gold.score(predictions)["accuracy"] == 0.5
        assert not hans.gold.influence(predictions, hans.clusters)["accuracy"].any()


def test_on_a_sample_of_real_hans_favouring_one_label_is_no_gain(real_data):
    hans, _ = Mnli(name="mnli", eval_rows=3000).load_split(real_data, "hans")
    generator, arms = np.random.default_rng(0), []
    for share in (0.01, 0.9):
        runs = dict(enumerate((generator.random((5, 3000)) < share).astype(int)))
        by_seed = {seed: hans.gold.score(run)["accuracy"] for seed, run in runs.items()}
        changes = {s: hans.gold.influence(r, hans.clusters)["accuracy"] for s, r in runs.items()}
        arms.append(Scores(by_seed, changes))
    # The standard error that the mix of 3,000 rows gives this difference.
    assert difference(*arms).rows_se > 2 * 0.89 * (0.25 / 3000) ** 0.5


@each_task
def test_no_real_dev_row_is_in_a_test_split(real, task):
    def rows(role):
        splits = [split for split in real[task.name].splits.values() if split.role == role]
        # Without the leak's digit, which differs between splits.
        start = 2 if task.name == "snli_leak" else 0
        return {(bare(p), bare(h[start:])) for s in splits for p, h in zip(*s.texts, strict=True)}

    assert len(rows("dev")) > 4000
    assert not rows("dev") & (rows("test") | rows("train"))


@pytest.mark.parametrize(
    ("task", "name"), [(TASKS[0], "snli/snli_1.0_test"), (TASKS[1], "mnli/dev_matched")]
)
def test_real_test_labels_change_no_other_split(real, real_data, tmp_path, task, name):
    for path in real_data.glob("*/*"):
        link = tmp_path / path.relative_to(real_data)
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(path.resolve())
    with gzip.open(real_data / f"{name}.jsonl.gz", "rt") as file:
        rows = list(map(json.loads, file))
    other = dict(zip(LABELS, LABELS[1:] + LABELS[:1], strict=True)) | {"-": "neutral"}
    # An unpacked file is found before its gzipped twin. It must not be written through a link.
    (tmp_path / f"{name}.jsonl").unlink(missing_ok=True)
    write(tmp_path / f"{name}.jsonl", [r | {"gold_label": other[r["gold_label"]]} for r in rows])

    before, after = fingerprints(real[task.name]), fingerprints(task.load(tmp_path))
    assert {n for n in before if before[n] != after[n]} == {"test", "test_random"} & set(before)
