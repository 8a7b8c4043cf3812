"""The audit finds what was planted and what real corpora are known for, and nothing in noise."""

import json
import math
import random
from itertools import islice

import numpy as np
import pytest
from scipy.stats import fisher_exact

from despur.analysis.audit.telling_words import telling_words
from despur.commands.audit import audit, name_files
from despur.data.tables.reading import TableFile
from despur.errors import InputError
from despur.reports.tables.audit import audit_text
from despur.text.bags_of_words import Bag, Vocabulary
from support.own_files import call, pairs, write_csv


def audited(folder, train, text=("premise", "hypothesis"), cluster=None, **others):
    header = ("premise", "hypothesis", "label", *([cluster] if cluster else []))
    paths = {role: write_csv(folder / f"{role}.csv", rows, header) for role, rows in others.items()}
    paths = {role: path if role == "aux" else [path] for role, path in paths.items()}
    train = write_csv(folder / "train.csv", train, header)
    return audit(name_files(train, text, "label", cluster=cluster, **paths))


def fitting(found):
    return [(advice.methods[0], advice.bias_model) for advice in found.advice if advice.fits]


@pytest.mark.parametrize(("column", "aim"), [(0, {"text": "first"}), (1, {})])
def test_a_planted_token_is_found_with_the_accuracy_that_it_gives(tmp_path, column, aim):
    found = audited(tmp_path, pairs(1500, planted=0.7, column=column))
    assert {(w.word, w.label) for w in found.words} == {("nope", "a"), ("yep", "b"), ("meh", "c")}
    assert (found.shortcut.kind, found.shortcut.column) == ("words", found.text[column])
    assert found.shortcut.accuracy == pytest.approx((2 * 0.7 + 1) / 3, abs=0.03)
    assert {s.kind for s in found.signals if s.found} == {"words", "partial_input"}
    assert fitting(found)[0] == ("product_of_experts", aim)


def test_the_words_equal_their_plain_twin():
    rows = list(pairs(400, planted=0.25))
    sets, labels = (
        [set(row[1].split()) for row in rows],
        np.array(["abc".index(r[2]) for r in rows]),
    )
    tried = [w for w in set().union(*sets) if sum(w in s for s in sets) >= 10]
    expected = {}
    for word in tried:
        has = np.array([word in s for s in sets])
        for label in range(3):
            own = labels == label
            table = [[(a & b).sum() for b in (own, ~own)] for a in (has, ~has)]
            share, prior = own[has].mean(), own.mean()
            if share >= prior + 0.15 * (1 - prior) and (
                fisher_exact(table, "greater").pvalue < 0.01 / (3 * len(tried))
            ):
                smoothed = (table[0][0] + 50 * prior) / (has.sum() + 50)
                expected[word, "abc"[label]] = pytest.approx(math.log2(smoothed / prior))
    found = telling_words(Bag.of([row[1] for row in rows], Vocabulary()), labels, "abc", "text")
    assert expected and {(w.word, w.label): w.pmi for w in found} == expected


@pytest.mark.parametrize("seed", range(8))
def test_noise_holds_nothing_even_if_it_is_repeated_skewed_and_sorted(tmp_path, seed):
    generator = random.Random(seed)
    rows = [[*row[:2], generator.choices("abc", [16, 3, 1])[0]] for row in pairs(500, seed)]
    found = audited(tmp_path, sorted(rows + rows[:60] * 9, key=lambda row: row[2]))
    assert (found.words, found.shortcut) == ([], None)
    assert "No shortcut was found" in audit_text(found)


def test_what_only_names_a_cluster_is_no_signal(tmp_path):
    rows = [
        [row[0], f"{row[1]} name{i // 8}", "abc"[i // 8 % 3], i // 8]
        for i, row in enumerate(pairs(600))
    ]
    assert audited(tmp_path, [row[:3] for row in rows]).shortcut.name == "hypothesis alone"
    assert audited(tmp_path, rows, cluster="story").shortcut is None


def test_overlap_and_length(tmp_path):
    copied = [[p, p if y == "a" else h, y] for p, h, y in pairs(600)]
    found = audited(tmp_path, copied)
    overlap = next(signal for signal in found.signals if signal.kind == "overlap")
    assert overlap.found and overlap.bands[-1].shares["a"] > 0.95
    assert ("product_of_experts", {"source": "overlap"}) in fitting(found)
    longer = [[p, " ".join([h] * (4 if y == "a" else 1)), y] for p, h, y in pairs(600)]
    found = audited(tmp_path, longer, ["hypothesis"])
    assert [signal.name for signal in found.signals] == ["length of hypothesis"]
    assert found.shortcut.bands[-1].shares["a"] == 1
    assert fitting(found) == [("weak_learner", {}), ("xrm", {}), ("depro", {})]


def test_alignment_is_advised_only_if_the_shortcut_is_more_or_less_common(tmp_path):
    train = list(pairs(900, planted=0.7))
    constant = audited(tmp_path, train, aux=pairs(900, 1, cues=["meh"] * 3))
    assert fitting(constant)[0] == ("js", {})
    assert constant.differences[0].balanced_accuracy == pytest.approx(0.5, abs=0.05)
    assert constant.differences[1].balanced_accuracy > 0.75
    unlinked = audited(tmp_path, train, aux=pairs(900, 1))
    assert not any(signal.moves_in_aux for signal in unlinked.signals)
    assert ("exchange", {}) not in fitting(unlinked)
    assert "about as common" in unlinked.advice[-1].reason


def test_a_shortcut_that_nothing_defies_leaves_only_alignment(tmp_path):
    found = audited(tmp_path, pairs(300, planted=1), aux=pairs(300, 1, cues=["meh"] * 3))
    assert fitting(found) == [("js", {}), ("exchange", {})]


def test_dev_may_be_shifted_and_test_has_no_say(tmp_path):
    train = list(pairs(600, planted=0.8))
    assert audited(tmp_path, train, dev=pairs(300, 1)).dev_is_shifted
    assert not audited(tmp_path, train, dev=pairs(300, 1, planted=0.8)).dev_is_shifted
    alone, tested = audited(tmp_path, train), audited(tmp_path, train, test=pairs(300, 1))
    assert (alone.signals, alone.advice) == (tested.signals, tested.advice)
    assert audited(tmp_path, train[::-1]).signals == alone.signals


def test_duplicates_and_leaks(tmp_path):
    rows = list(pairs(100))
    train = [*rows, rows[0], [rows[1][0].upper(), rows[1][1], "abc".replace(rows[1][2], "")[0]]]
    found = audited(tmp_path, train, test=[*rows[:3], *pairs(5, 1)])
    text = audit_text(found)
    assert "train: 2 of 102 rows repeat another; 1 text has conflicting labels" in text
    assert "line 3 and line 103" in text
    assert "test: 3 rows are also in train." in text


def test_a_few_rows_show_no_shortcut_and_a_column_of_ids_is_refused(tmp_path):
    found = audited(tmp_path, pairs(12))
    assert found.shortcut is None and "can hardly show" in " ".join(found.notes)
    with pytest.raises(InputError, match="most values of 'label' are in only one row"):
        audited(tmp_path, [[*row[:2], i] for i, row in enumerate(pairs(50))])


def test_a_word_too_rare_to_beat_chance_is_listed_but_is_no_shortcut(tmp_path):
    rows = [
        [p, f"{h} rare" if i < 75 and y == "a" else h, y] for i, (p, h, y) in enumerate(pairs(3000))
    ]
    found = audited(tmp_path, rows)
    assert [word.word for word in found.words] == ["rare"]
    assert found.shortcut is None and "No shortcut was found" in audit_text(found)


def test_every_way_to_name_the_columns(tmp_path, capsys):
    path = write_csv(tmp_path / "a.csv", pairs(200, planted=0.9, cues=["\x1b", "x", "y"]))
    forms = [
        [path, "--text", "premise", "hypothesis", "--label", "label"],
        [path, "--text=premise", "--text", "hypothesis"],
        ["--label", "label", "--text", "premise", "hypothesis", path],
        [path],
    ]
    printed = [call(capsys, "audit", "--format", "json", *form) for form in forms]
    assert len({one.out for one in printed}) == 1
    assert json.loads(printed[0].out)["shortcut"]["column"] == "hypothesis"
    assert ["Guessed" in one.err for one in printed] == [False, True, False, True]
    text = call(capsys, "audit", "--text", "hypothesis", path).out
    assert "\\x1b" in text and "\x1b" not in text and "real evidence" in " ".join(text.split())


@pytest.mark.parametrize(("corpus", "alone"), [("mnli", 0.39), ("snli", 0.5)])
def test_negation_and_the_hypothesis_alone_in_real_corpora(real_data, tmp_path, corpus, alone):
    path = next((real_data / corpus).glob("*train.jsonl*"))
    table = TableFile(path).read(["sentence1", "sentence2", "gold_label"])
    rows = list(islice((r for r in zip(*table.columns.values(), strict=True) if r[2] != "-"), 8000))
    found = audited(tmp_path, rows)
    assert ("hypothesis", "no", "contradiction") in {
        (w.column, w.word, w.label) for w in found.words
    }
    signals = {signal.name: signal for signal in found.signals}
    assert signals["hypothesis alone"].found and signals["hypothesis alone"].accuracy > alone
    assert signals["word overlap"].found and not signals["premise alone"].found

    labels = random.Random(0).sample([row[2] for row in rows], len(rows))
    shuffled = audited(tmp_path, [[*row[:2], y] for row, y in zip(rows, labels, strict=True)])
    assert (shuffled.words, shuffled.shortcut) == ([], None)
