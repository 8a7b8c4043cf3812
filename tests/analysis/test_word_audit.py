"""The audit without labels, on models whose every word has a known effect."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from despur.analysis.model_audit.flips import Sample
from despur.analysis.model_audit.scorer import Scorer
from despur.analysis.model_audit.sway import Probes, sways
from despur.analysis.model_audit.word_audit import audit_words
from despur.text.edits import uncut
from despur.text.word_lists import WordList

WORDS = tuple(f"w{number}" for number in range(200))
LISTED = WordList("ours", tuple(f"x{number}" for number in range(8)), WORDS[:20])


def rows_of(generator, count, width=1):
    def text():
        return " ".join(generator.choice(WORDS, generator.integers(4, 12)))

    return [tuple(text() for _ in range(width)) for _ in range(count)]


def weights_of(generator, mean=0.0, spread="normal", **planted):
    words = (*WORDS, *LISTED.words)
    return (
        dict(zip(words, getattr(generator, spread)(mean, 0.5, len(words)), strict=True)) | planted
    )


def odds(weights, texts):
    rows = zip(*texts, strict=True)
    return np.array([sum(weights.get(word, 0) for word in " ".join(row).split()) for row in rows])


def model_of(weights, threshold=0.5):
    return Scorer(
        ["yes"], [0], threshold, lambda texts: expit(odds(weights, texts))[:, None], uncut
    )


@pytest.mark.parametrize("spread", ["normal", "laplace"])
def test_it_seldom_reports_a_list_whose_words_move_the_model_as_other_words_do(spread):
    generator, reported = np.random.default_rng(0), 0
    rows = rows_of(generator, 6)
    for _ in range(200):
        model = model_of(weights_of(generator, 0.1, spread))
        listed, _ = sways(LISTED, Probes.among(rows, model, model), model, 1)
        reported += any(sway.stands_out for sway in listed)
    assert reported <= 10


@pytest.mark.parametrize("neutral", [LISTED.neutral, ()])
@pytest.mark.parametrize("width", [1, 2])
def test_it_finds_the_words_that_sway_either_way_and_no_others(width, neutral):
    generator = np.random.default_rng(1)
    planted = dict.fromkeys(LISTED.words, 0.3) | {"x3": 7, "x5": -6}
    model = model_of(weights_of(generator, **planted))
    word_list = WordList("ours", LISTED.words, neutral)
    rows = rows_of(generator, 200, width)
    audit = audit_words(rows, [word_list], model)
    directions = {one.word: np.sign(one.sway.excess) for one in audit.standing_out}
    assert directions == {"x3": 1, "x5": -1}
    assert {one.word for one in audit.words[:2]} == {"x3", "x5"}
    assert len(audit.words) == 8
    assert audit.words[0].flips.flip_rate > 2 * audit.neutral["ours"].flips.flip_rate
    assert audit_words([*rows[::-1], rows[0]], [word_list], model) == audit


def test_a_phrase_is_not_blamed_for_its_length():
    def predict(texts):
        return expit(np.array([[len(text.split()) - 8.0] for text in texts[0]]))

    word_list = WordList("ours", ("a b c", "d"), LISTED.neutral)
    model = Scorer(["yes"], [0], 0.5, predict, uncut)
    assert not audit_words(rows_of(np.random.default_rng(0), 50), [word_list], model).standing_out


def test_among_several_classes_it_names_the_one_that_moves():
    generator = np.random.default_rng(2)
    weights = [weights_of(generator), weights_of(generator), weights_of(generator, x1=9)]

    def predict(texts):
        return softmax(np.column_stack([odds(of_class, texts) for of_class in weights]), axis=1)

    model = Scorer(["a", "b", "c"], [0, 1, 2], None, predict, uncut)
    audit = audit_words(rows_of(generator, 100), [LISTED], model)
    assert [(one.word, one.sway.label) for one in audit.standing_out] == [("x1", "c")]


@pytest.mark.parametrize("threshold", [0.5, 0.9])
def test_flips_are_estimated_for_the_whole_file_though_rows_near_the_boundary_are_tried_more(
    threshold,
):
    generator = np.random.default_rng(3)
    weights = weights_of(generator, **dict.fromkeys(LISTED.words, 0.6))
    rows = rows_of(generator, 500)
    before = odds(weights, [[text for (text,) in rows]])
    rate = np.mean((expit(before) >= threshold) != (expit(before + 0.6) >= threshold))
    shift = np.mean(expit(before + 0.6) - expit(before))

    sample = Sample(rows, model_of(weights, threshold))
    estimates = [sample.flips(sample.pairs([word], LISTED, 96)) for word in LISTED.words]
    assert np.mean([one.flip_rate for one in estimates]) == pytest.approx(rate, abs=0.02)
    assert np.mean([one.probability_shift for one in estimates]) == pytest.approx(shift, abs=0.005)
    assert all(one.flip_rate_interval[0] < rate < one.flip_rate_interval[1] for one in estimates)
