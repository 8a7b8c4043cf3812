"""`fever`, on generated files in the official formats and on the real data."""

import numpy as np
import pytest

from despur.config.job_file import parse_job
from despur.config.yaml_files import parse_yaml
from despur.errors import InputError
from despur.runner.inputs import InputLoader
from despur.runner.preflight import check
from despur.tasks.fever import LABELS, Fever
from despur.tasks.public.pairs import bare
from support.corpora import fingerprints, local_hub, write

FEVER = Fever(name="fever")
V1 = "FeverSymmetric/symmetric_v0.1/fever_symmetric_generated.jsonl"
V2 = "FeverSymmetric/symmetric_v0.2/fever_symmetric_{}.jsonl"


def ordinary(numbers, classes):
    """As in the official files, a claim has several rows, which share its id."""
    return [
        {"id": str(i), "claim": f"Claim {i} .", "evidence": f"Line {line} on {i} ."}
        | {"gold_label": LABELS[i % classes]}
        for i in numbers
        for line in (1, 2)
    ]


def symmetric(numbers, evidence, first=0):
    forms = [
        ("", "Claim", 0),
        ("0000002", "Claim", 1),
        ("0000003", "Not", 0),
        ("0000004", "Not", 1),
    ]
    return [
        {"id": f"{i}{suffix}", "label": LABELS[label], "claim": f"{claim} {i}."}
        | {evidence: f"Line {suffix} on {i} ."}
        for i in numbers
        for suffix, claim, label in forms[first:]
    ]


@pytest.fixture
def official(tmp_path):
    """Of Symmetric's dev groups, 0 to 2 are tested on, and 3 to 5 aren't."""
    write(tmp_path / "fever/fever.train.jsonl", ordinary([3, *range(100, 400)], 3))
    write(tmp_path / "fever/fever.dev.jsonl", ordinary(range(20), 2))
    write(tmp_path / V1, symmetric([0, 1, 9], "evidence_sentence", first=1))
    write(tmp_path / V2.format("dev"), symmetric(range(6), "evidence"))
    tested = symmetric([7, 8], "evidence")
    tested[2]["claim"] = "not 2 ."
    write(tmp_path / V2.format("test"), tested)
    return tmp_path


def claims(*splits):
    return {bare(claim) for split in splits for claim in split.texts[1]}


def test_dev_shifted_loses_tested_groups_and_takes_its_claims_from_the_rest(official):
    data = FEVER.load(official)
    splits = data.splits
    assert claims(splits["dev_shifted"]) == {f"{w}{i}" for w in ("claim", "not") for i in (3, 4, 5)}
    assert claims(splits["test"]) == {f"claim{i}" for i in {*range(20)} - {3, 4, 5}}
    assert claims(splits["train"], splits["dev"]) == {f"claim{i}" for i in range(100, 400)}
    assert (len(splits["train"]), len(splits["dev"])) == (540, 60)
    assert (data.select, data.headline) == ("dev_shifted/accuracy", "symmetric_v2/accuracy")
    assert set(data.notes) == {
        "dev_shifted: 12 of 24 rows, whose group has a claim in a Symmetric test split, are left "
        "out.",
        "FEVER's training file: 2 of 602 rows, whose claim is in dev_shifted, are left out.",
        "test: 6 of 40 rows, whose claim is in dev_shifted, are left out.",
    }


def test_a_dev_claim_that_is_tested_on_is_left_out(official):
    before = FEVER.load(official).splits["dev"]
    number = int(before.texts[1][0].split()[1])
    write(official / "fever/fever.dev.jsonl", ordinary([*range(20), number], 2))
    assert claims(FEVER.load(official).splits["dev"]) == claims(before) - {f"claim{number}"}


def test_clusters_are_symmetric_groups_and_otherwise_claims(official):
    splits = FEVER.load(official).splits
    sizes = {name: set(np.bincount(split.clusters)) for name, split in splits.items()}
    assert sizes == {n: {2} for n in ("train", "dev", "test")} | {
        "dev_shifted": {4},
        "symmetric_v1": {3},
        "symmetric_v2": {4},
    }
    assert splits["test"].ids is None
    assert splits["symmetric_v1"].ids[0] == "00000002"


def test_the_third_class_is_wrong_on_symmetric_or_else_left_out(official):
    three, two = FEVER.load(official), Fever(name="fever", classes=2).load(official)
    assert three.splits["symmetric_v2"].gold.score(np.full(8, 2))["accuracy"] == 0
    assert (three.labels, two.labels) == (LABELS, LABELS[:2])
    assert set(two.splits["train"].gold.labels) == {0, 1}
    assert any("200 of 602 rows, labelled NOT ENOUGH INFO" in note for note in two.notes)


def test_the_hub_gives_the_same_rows_without_symmetric(official, monkeypatch):
    write(official / "fever/fever.train.jsonl", ordinary(range(100, 400), 3))
    write(official / "fever/fever.dev.jsonl", ordinary(range(10, 20), 2))
    local_hub(official, monkeypatch)
    files = {"train": ordinary(range(100, 400), 3), "valid": ordinary(range(10, 20), 2)}
    for name, rows in files.items():
        for row in rows:
            start, _, end = row["evidence"].partition(" on ")
            parts = [["A", "0", start], ["A", "0", start], ["B", "4", f"on {end}"], ["C", "-1", ""]]
            row |= {"evidence": parts, "label": row.pop("gold_label"), "original_id": 1}
        write(official / f"copenlu/fever_gold_evidence/{name}.jsonl", rows)
    hub = FEVER.load(None)
    assert fingerprints(hub).items() < fingerprints(FEVER.load(official)).items()
    assert (list(hub.splits), hub.select, hub.headline) == (
        ["train", "dev", "test"],
        "dev/accuracy",
        None,
    )
    with pytest.raises(InputError, match=r"no split 'symmetric_v1'.*hub doesn't have.*--data"):
        FEVER.load_split(None, "symmetric_v1")
    job = "task: {name: fever}\nmodel: {name: unread}\narms: {plain: {}}\n"
    for named in ("select: dev_shifted/accuracy", "headline: symmetric_v2/accuracy"):
        source = parse_yaml(job + named, "job")
        with pytest.raises(InputError, match=r"no \w+ metric.*hub doesn't have.*--data"):
            check(parse_job(source, official, "job"), InputLoader(None, source))


@pytest.mark.parametrize("name", ["fever/fever.train.jsonl", "fever/fever.dev.jsonl", V1])
def test_a_missing_file_says_where_it_goes_and_where_to_get_it(official, name):
    (official / name).unlink()
    with pytest.raises(InputError, match=f"{name.partition('/')[2]}: no such file.*TalSchuster"):
        FEVER.load(official)


def test_no_real_dev_claim_is_tested_or_trained_on(real_data):
    data = FEVER.load(real_data)
    splits = data.splits
    sizes = [len(splits[name]) for name in ("dev_shifted", "symmetric_v1", "symmetric_v2")]
    assert sizes == [236, 717, 712]
    assert splits["dev_shifted"].gold.labels.mean() == 0.5
    assert len(splits["train"]) + len(splits["dev"]) == 9921
    assert 16_400 < len(splits["test"]) < 16_664
    others = claims(*(split for split in splits.values() if split.role != "dev"))
    assert not claims(splits["dev"], splits["dev_shifted"]) & others
    assert any("has no NOT ENOUGH INFO rows" in note for note in data.notes)
