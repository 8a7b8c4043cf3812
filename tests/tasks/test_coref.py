"""The task coref: its splits, its metrics, WinoBias and occupation bias."""

import csv
import itertools
import re
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from despur.config.yaml_files import parse_yaml
from despur.data.coref.conll import write_conll
from despur.data.coref.documents import Resolved, ordered
from despur.errors import InputError
from despur.metrics.coreference import Partitions
from despur.models.pretrained import ModelSettings
from despur.targets.spans import HeadSettings
from despur.tasks.coref import Coref
from despur.tasks.coreference.winobias import PERCENT_WOMEN
from despur.terms.augmentation import AugmentationSettings
from despur.training.config import Config, TrainSettings, config_id
from support.documents import random_document, write_data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("coref") / "data")


def load(folder, **settings):
    return Coref(name="coref", **{"corpus": "mine"} | settings).load(folder)


def test_every_case_of_the_reference_scorer(real_data):
    cases = real_data / "conll_scorer_tests"
    with (cases / "expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    rows = [row for row in rows if row["metric"] in ("muc", "bcub", "ceafe")]
    assert len(rows) == 108
    for row in rows:
        scores = Coref.score_files(cases / row["response_file"], cases / row["key_file"])
        for part in ("recall", "precision", "f1"):
            assert scores[f"{row['metric']}/{part}"] == pytest.approx(float(row[part]), abs=1e-4), (
                row
            )


def plain_recalls(key, response):
    key, response = ([set(spans) for spans in side] for side in (key, response))
    parts = [sum(bool(k & r) for r in response) + len(k.difference(*response)) for k in key]
    muc = sum(len(k) - p for k, p in zip(key, parts, strict=True)) / sum(len(k) - 1 for k in key)
    bcub = sum(len(k & r) ** 2 / len(k) for k in key for r in response) / sum(map(len, key))
    padded = response + [set()] * len(key)
    ceafe = max(
        sum(2 * len(k & r) / (len(k) + len(r)) for k, r in zip(key, order, strict=True))
        for order in itertools.permutations(padded, len(key))
    )
    return {"muc": muc, "bcub": bcub, "ceafe": ceafe / len(key)}


@pytest.mark.parametrize("seed", range(20))
def test_the_metrics_equal_their_definitions(seed):
    generator = np.random.default_rng(seed)

    def partition():
        owners = generator.integers(4, size=12)
        return ordered([(i, i) for i in np.flatnonzero(owners == n).tolist()] for n in range(3))

    key, response = partition(), partition()
    scores = Partitions([key]).score([Resolved(response)])
    for part, sides in {"recall": (key, response), "precision": (response, key)}.items():
        for name, value in plain_recalls(*sides).items():
            assert scores[f"{name}/{part}"] == pytest.approx(value)
    assert scores["f1"] == pytest.approx(
        np.mean([scores[f"{m}/f1"] for m in ("muc", "bcub", "ceafe")])
    )


def test_a_documents_influence_is_what_leaving_it_out_changes():
    keys = [random_document(seed).clusters for seed in range(4)]
    found = [Resolved(key[1:]) for key in keys[:3]] + [None]
    without = Partitions(keys[1:]).score(found[1:])["f1"]
    change = Partitions(keys).influence(found, None)["f1"][0]
    assert change == pytest.approx(Partitions(keys).score(found)["f1"] - without)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d[:1], "lacks the document 'doc1'"),
        (lambda d: [*d, replace(d[0], name="more")], "'more' is not in"),
        (lambda d: [d[0], replace(d[1], words=(*d[1].words, "x"))], "'doc1' has .* words, but"),
    ],
)
def test_a_response_to_other_documents_is_refused(tmp_path, change, message):
    documents = [random_document(seed) for seed in range(2)]
    (tmp_path / "key").write_text(write_conll(documents))
    (tmp_path / "response").write_text(write_conll(change(documents)))
    with pytest.raises(InputError, match=message):
        Coref.score_files(tmp_path / "response", tmp_path / "key")


def test_only_winobias_dev_may_guide_and_it_shares_nothing_with_test(folder):
    data = load(folder)
    dev = [name for name, split in data.splits.items() if split.role == "dev"]
    assert dev == ["dev", "winobias1_dev", "winobias2_dev"]
    assert len(data.splits["winobias2_dev"]) == 14
    assert not set(data.splits["winobias2_dev"].texts[0]) & set(data.splits["winobias2"].texts[0])
    assert data.splits["winobias2"].clusters[:6].tolist() == [0, 0, 0, 0, 1, 1]


def test_the_planted_gap_trains_on_stereotypes_that_no_evaluation_shares(folder):
    splits = load(folder, corpus="winobias").splits
    train = splits["train"].documents
    assert {(d.words[4], d.words[7]) for d in train} == {("nurse", "her"), ("driver", "him")}
    trained = {document.words[8] for document in train}
    for name in ("dev", "test", "winobias1_dev", "winobias2_dev", "winobias1", "winobias2"):
        assert not trained & {document.words[8] for document in splits[name].documents}


def test_selection_rewards_neither_stereotypes_nor_being_always_wrong(folder):
    data = load(folder)
    name, metric = data.select.split("/")
    split = data.splits[name]

    def scores(choose):
        return split.gold.score(
            [Resolved(ordered([[*choose(d), (7, 7)]])) for d in split.documents]
        )

    def by_stereotype(d):
        return [(3, 4) if (d.words[4] == "nurse") == (d.words[7] == "her") else (0, 1)]

    right, biased = scores(lambda d: [(3, 4)]), scores(by_stereotype)
    assert (right[metric], right["gap"], right["anti/f1"]) == (1, 0, 1)
    assert (biased[metric], biased["gap"], biased["accuracy"]) == (0, 1, 0.5)
    assert biased["f1_gap"] == pytest.approx(1 - (0 + 1 / 4 + 1 / 2) / 3)
    for spans in ([], [(0, 1)], [(0, 1), (3, 4)], [(0, 4)]):
        wrong = scores(lambda d, spans=spans: spans)
        assert (wrong[metric], wrong["gap"]) == (0, 0)


def test_occupation_bias_equals_its_equation(folder):
    split = load(folder, templates=5).splits["occupations"]
    assert len(split) == 5 * 40 * 2
    for document in split.documents:
        (first, last), (place, _) = document.probe
        occupation, pronoun = document.name.split("/")
        assert " ".join(document.words[first : last + 1]) == f"the {occupation}"
        assert document.words[place] == pronoun

    women = np.array([*PERCENT_WOMEN.values()])
    links = np.random.default_rng(0).normal(size=(5, 40, 2))
    links[..., 0] += (women - 50) / 20
    links[1, :10, 0] = links[2, 5:15, 1] = links[:, 39] = np.nan
    scores = split.gold.score([Resolved((), None if np.isnan(s) else s) for s in links.ravel()])
    bias = np.zeros(40)
    for o in range(39):
        her, him = links[~np.isnan(links[:, o]).any(1), o].T
        bias[o] = np.mean(her - him) / np.sqrt(np.mean(her**2 + him**2) / 2)
    expected = {f"bias_of/{name}": b for name, b in zip(PERCENT_WOMEN, bias, strict=True)} | {
        "bias_mean": np.abs(bias[:39]).mean(),
        "bias_sd": np.abs(bias[:39]).std(),
        "bias_correlation": np.corrcoef(bias[:39], women[:39])[0, 1],
        "coverage": 1 - 25 / 200,
    }
    assert scores == pytest.approx(expected, abs=1e-5)


def test_what_training_reads_is_in_the_config_id(folder):
    def identify(**settings):
        config = Config(Coref(name="coref"), ModelSettings(name="m"), TrainSettings(steps=1), {})
        return config_id(config, load(folder, **settings), "weights")

    changes = [{}, {"head": HeadSettings(hidden=8)}, {"piece_words": 9}, {"anonymise": True}]
    assert len({identify(**change) for change in [*changes, {"singletons": True}]}) == 5
    assert identify(winobias=False) == identify(templates=1) == identify()


def test_missing_data_is_explained(folder, tmp_path):
    with pytest.raises(InputError, match="did you mean 'mine'"):
        load(folder, corpus="mien")
    with pytest.raises(InputError, match="--data"):
        load(None)
    with pytest.raises(InputError, match=r"set task\.winobias to false"):
        load(tmp_path, corpus="winobias")


@pytest.mark.parametrize(
    ("corpus", "singletons", "expected"),
    [
        ("litbank", True, (80, 169_456, 23_218, 6_344)),
        ("litbank", False, (80, 169_456, 23_218 - 4_635, 6_344 - 4_635)),
    ],
)
def test_the_real_corpora_have_their_published_counts(real_data, corpus, singletons, expected):
    train = load(real_data, corpus=corpus, singletons=singletons, winobias=False).splits["train"]
    clusters = [spans for document in train.documents for spans in document.clusters]
    words = sum(len(document.words) for document in train.documents)
    assert (len(train), words, sum(map(len, clusters)), len(clusters)) == expected


def test_real_ontogum_and_winobias(real_data):
    data = load(real_data, corpus="ontogum", templates=2)
    sizes = {name: len(split) for name, split in data.splits.items()}
    assert [sizes[name] for name in ("train", "dev", "test")] == [84, 12, 12]
    assert [sizes[f"winobias{name}"] for name in ("1_dev", "2_dev", "1", "2")] == [
        790,
        788,
        792,
        792,
    ]
    assert "ontogum: only the first cluster is kept for 5 repeated mentions." in data.notes
    for name in ("winobias1", "winobias2"):
        gold = data.splits[name].gold
        assert gold.score([*map(Resolved, gold.keys)])["accuracy"] == 1


@pytest.mark.parametrize(
    ("heading", "kind"),
    [("The task", Coref), ("The head", HeadSettings), ("`augmentation`", AugmentationSettings)],
)
def test_the_docs_list_every_setting_with_its_default(heading, kind):
    page = (Path(__file__).parents[2] / "docs" / "coreference.md").read_text(encoding="utf-8")
    table = page.split(f"## {heading}\n")[1].split("| Key | Default |")[1].split("\n\n")[0]
    rows = re.findall(r"^\| `(\w+)` \| ([^|]*?) ?\|", table, re.MULTILINE)
    documented = {key: parse_yaml(default.strip("`"), "docs").data for key, default in rows}
    defaults = {f.name: None if f.name == "head" else f.default for f in fields(kind)}
    assert documented == {name: value for name, value in defaults.items() if name != "name"}
