"""The pairs and the edited copy that a word list gives the `files` task."""

import numpy as np
import pandas as pd
import pytest

from despur.metrics.pairs import Pairs
from despur.metrics.unlabelled import Unlabelled
from despur.tasks.files import Files
from despur.tasks.own_files.sources import SplitFile

TEXTS = [f"he saw a{n} b{n} near {'Peru' if n % 4 else 'home'} c{n} d{n} e{n}" for n in range(60)]


def load(path, texts=TEXTS, sample=None, **keys):
    pd.DataFrame({"text": texts, "label": [len(text) % 2 for text in texts]}).to_csv(path)
    splits = {"train": SplitFile(role="train", path=str(path), sample=sample)}
    splits["dev"] = SplitFile(role="dev", share=0.3)
    return Files(name="files", text="text", splits=splits, **keys).load(None)


def test_pairs_come_from_their_own_row_whatever_the_files_order(tmp_path):
    data = load(tmp_path / "a.csv", word_list="countries", sample=30)
    again = load(tmp_path / "b.csv", TEXTS[::-1], word_list="countries", sample=30)
    assert len(data.splits["train"]) == 30
    for name in ("train", "dev"):
        split, pairs = data.splits[name], data.splits[name].gold.pairs
        assert pairs.texts == again.splits[name].gold.pairs.texts
        assert split.gold.unlisted.tolist() == ["Peru" not in text for text in split.texts[0]]
        for after, word, row in zip(pairs.after_m, pairs.word_m, pairs.row_m, strict=True):
            edited = pairs.texts[0][after]
            assert pairs.words[word] in edited
            numbered = {part for part in edited.lower().strip(".").split() if part[-1].isdigit()}
            assert numbered <= set(split.texts[0][row].split())


def test_gender_swapping_is_the_gender_lists_copy(tmp_path):
    listed = load(tmp_path / "a.csv", label="label", word_list="gender")
    swapped = load(tmp_path / "a.csv", label="label", swap_gender=True)
    assert listed.splits["swapped"].texts == swapped.splits["swapped"].texts
    assert all(text.startswith("she saw") for text in listed.swapped.texts[0])


def logits(*probabilities):
    return np.log([[1 - p, p] for p in probabilities])


def scored(rows, edited, threshold=None):
    """One of eight rows is flagged. Row 0's excerpt is harmless, and row 1's doubtful."""
    numbers = np.array([[0, 0, 3], [1, 2, 4], [0, 1, 0], [0, 0, 1]])
    pairs = Pairs(("x", "y"), (list("abcde"),), *numbers)
    gold = Unlabelled(np.zeros(8, int), positive=1, threshold=threshold, pairs=pairs)
    gold = gold.with_untouched(logits(0.99, *[0.01] * 7))
    gold = gold.with_edited(logits(0.01, 0.9, 0.02, 0.3, 0.9), untouched=True)
    return gold.with_edited(logits(*edited)).score(logits(*rows))


def test_the_metrics_of_pairs_by_hand():
    rows = [0.99, *[0.01] * 7]
    untouched = scored(rows, [0.01, 0.9, 0.02, 0.3, 0.9])
    assert untouched["flip_rate"] == pytest.approx(2 / 3)
    assert (untouched["flip_rate/x"], untouched["flip_rate/y"]) == (1, 0)
    assert untouched["probability_shift"] == pytest.approx((0.89 + 0.01 + 0.6) / 3)
    assert scored(rows, [0.01, 0.9, 0.02, 0.3, 0.9], threshold=0.95)["flip_rate"] == 0

    careful = scored(rows, [0.01, 0.01, 0.01, 0.3, 0.9])
    blind = scored(rows, [0.01, 0.01, 0.01, 0.3, 0.3])
    silent = scored([0.01] * 8, [0.01] * 5)
    assert blind["flip_rate"] == silent["flip_rate"] == 0
    errors = [one["repair_error"] for one in (untouched, careful, blind, silent)]
    assert errors == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3 + 1 / 8 + 1])
