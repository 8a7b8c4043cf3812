"""`mnli_negation`, on generated files and on the real data."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

from despur.errors import InputError
from despur.tasks.mnli_negation import PAPER_WORDS, MnliNegation, negated, pmi, stressed
from despur.tasks.public.nli import LABELS
from despur.tasks.public.pairs import bare
from despur.tasks.validation import no_such_metric
from support.corpora import fingerprints, write

TASK = MnliNegation(name="mnli_negation")


def generate(name, size):
    """Two in five contradictions are negated, and one in seven of the other rows."""
    generator = random.Random(name)
    for i in range(size):
        label = generator.choices(LABELS, (9, 10, 11))[0]
        word = "Never" if generator.random() < (0.4 if label == LABELS[2] else 0.15) else "nowhere"
        yield {"sentence1": f"{name} {i // 3}", "sentence2": f"{word}, x{i}.", "gold_label": label}


@pytest.fixture(scope="module")
def official(tmp_path_factory):
    folder = tmp_path_factory.mktemp("official")
    for name, size in {"train": 9000, "dev_matched": 300, "dev_mismatched": 900}.items():
        write(folder / f"mnli/{name}.jsonl", list(generate(name, size)))
    return folder


def rows(*splits):
    return {(bare(p), bare(h)) for split in splits for p, h in zip(*split.texts, strict=True)}


def test_pmi_follows_its_equation_and_smoothing_demotes_rare_words():
    texts = ["no no"] * 8 + ["rare"] + ["no"] + ["yes"] * 10
    labels = np.array([1] * 9 + [0] * 11)
    plain = pmi(texts, labels, 1, smoothing=0, least_count=1)
    assert plain == pytest.approx({"rare": math.log(1 / 0.45), "no": math.log(8 / 9 / 0.45)})
    assert list(plain) == ["rare", "no"]
    smooth = pmi(texts, labels, 1, smoothing=2, least_count=1)
    assert list(smooth) == ["no", "rare"]
    assert smooth["no"] == pytest.approx(math.log(10 / 13 / 0.45))
    assert list(pmi(texts, labels, 1, smoothing=0, least_count=2)) == ["no"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("He left.", "He left and false is not true."),
        ("He left", "He left and false is not true"),
        ("Mr. Li left ?!", "Mr. Li left and false is not true?!"),
    ],
)
def test_stress_goes_before_the_closing_mark(text, expected):
    assert stressed(text) == expected


@pytest.mark.parametrize("train_rows", [None, 900])
def test_the_halves_are_balanced_and_only_train_is_negated(official, train_rows):
    splits = replace(TASK, train_rows=train_rows).load(official).splits
    train, aux = splits["train"], splits["aux"]
    answers = {row["sentence2"]: row["gold_label"] for row in generate("train", 9000)}
    hidden = [LABELS.index(answers[text]) for text in aux.texts[1]]
    size = len(train) // 3
    assert size == 300 if train_rows else size > 1150
    assert list(np.bincount(train.gold.labels)) == list(np.bincount(hidden)) == [size] * 3
    assert aux.gold is None
    assert not rows(train) & rows(aux)
    assert not negated(aux.texts[1], PAPER_WORDS).any()
    # All of a class's negated rows go to one half, which doubles their share there.
    share = negated(train.texts[1], PAPER_WORDS)[train.gold.labels == 0].mean()
    assert share == pytest.approx(0.3, abs=0.07)


def test_following_negation_gains_nothing_where_it_is_measured(official):
    data = TASK.load(official)
    dev, only = data.splits["dev"], data.splits["negation"]
    scores = dev.gold.score(np.where(negated(dev.texts[1], PAPER_WORDS), 2, 0))
    assert data.select == "dev/shifted_accuracy"
    assert scores["shifted_accuracy"] == pytest.approx(1 / 3)
    assert scores["accuracy"] > 0.37
    assert negated(only.texts[1], PAPER_WORDS).all()
    found = only.gold.score(np.full(len(only), 2))
    assert {name: value for name, value in found.items() if value} == pytest.approx(
        {"accuracy": 1 / 3, "balanced_accuracy": 1 / 3, "macro_f1": 1 / 6}
        | {"contradiction/precision": 1 / 3}
        | {"contradiction/recall": 1, "contradiction/f1": 0.5}
    )
    few = replace(TASK, eval_rows=200).load(official)
    assert few.select == "dev/accuracy"
    assert "Too few dev rows" in no_such_metric(few, data.select, "dev")


def test_only_the_balanced_split_has_no_noise_from_its_mix_of_labels(official):
    splits = TASK.load(official).splits
    for name, noisy in {"negation": False, "stress": True}.items():
        split = splits[name]
        changes = split.gold.influence(np.zeros(len(split), dtype=int), split.clusters)
        assert changes["accuracy"].any() == noisy


def test_a_refit_trains_on_dev_and_so_has_none(official):
    chosen, refit = TASK.load(official), replace(TASK, refit=True).load(official)
    trained = rows(refit.splits["train"], refit.splits["aux"])
    assert len(rows(chosen.splits["dev"]) & trained) > 700
    devs = {name: split for name, split in refit.splits.items() if split.role == "dev"}
    assert (list(devs), refit.select) == (["dev_mismatched"], "dev_mismatched/shifted_accuracy")
    assert not rows(*devs.values()) & trained
    assert ["mismatched set stands in" in " ".join(d.notes) for d in (chosen, refit)] == [
        False,
        True,
    ]
    for name in ("test", "negation", "stress"):
        assert fingerprints(refit)[name] == fingerprints(chosen)[name]


def test_words_that_cannot_serve_are_refused(official):
    with pytest.raises(ValueError, match='unlike "n\'t"'):
        replace(TASK, words=("no", "n't"))
    with pytest.raises(InputError, match="needs rows of every label with one of: nix"):
        replace(TASK, words=("Nix",)).load(official)
    with pytest.raises(InputError, match="one without any of: never, nowhere"):
        replace(TASK, words="pmi").load(official)
    with pytest.raises(InputError, match=r"lower task\.least_count"):
        replace(TASK, words="pmi", least_count=10**6).load(official)


@pytest.mark.parametrize("refit", [False, True])
def test_no_real_dev_row_is_tested_or_trained_on(real_data, refit):
    data = replace(TASK, refit=refit).load(real_data)
    assert data.select.endswith("/shifted_accuracy")
    dev = data.splits[data.select.partition("/")[0]]
    assert not rows(dev) & rows(*(s for s in data.splits.values() if s.role != "dev"))
    assert len(data.splits["stress"]) == len(data.splits["test"]) == 9815


def test_real_pmi_finds_most_of_the_papers_words(real_data):
    found = replace(TASK, words="pmi").negation_words(real_data)
    assert len(found) == 5
    assert len(set(found) & set(PAPER_WORDS)) >= 4
