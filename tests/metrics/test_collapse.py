import numpy as np
import pytest

from despur.metrics.classification import Labels
from despur.metrics.collapse import on_every_split


def judged(shares, rows, skill, seed=0, guess=None):
    """A model that knows a row's label with chance `skill`, and otherwise guesses."""
    generator = np.random.default_rng(seed)
    labels = generator.choice(len(shares), rows, p=shares)
    guesses = generator.choice(len(shares), rows, p=guess or shares)
    return Labels(labels).collapse(np.where(generator.random(rows) < skill, labels, guesses))


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.97, 0.03], [0.2, 0.3, 0.5]])
@pytest.mark.parametrize("rows", [200, 5000])
def test_a_model_that_ignores_the_text_has_collapsed_and_one_that_reads_it_has_not(shares, rows):
    constant, even = [1] + [0] * (len(shares) - 1), [1 / len(shares)] * len(shares)
    assert judged(shares, rows, 0, guess=constant) == "one class"
    at_random = [judged(shares, rows, 0, seed, even) for seed in range(100)]
    assert at_random.count("chance") >= (85 if min(shares) * rows > 30 else 40)
    assert {judged(shares, 5 * rows, 0.6, seed, constant) for seed in range(100)} == {"no"}


def test_a_weak_model_of_many_classes_and_a_good_one_on_few_rows_have_not():
    assert judged([1 / 500] * 500, 3000, 0.04) == "no"
    assert Labels(np.array([0, 1, 0, 1])).collapse(np.array([0, 1, 0, 0])) == "no"


def test_a_model_that_follows_a_shortcut_has_not():
    labels = np.arange(100) % 2
    assert Labels(labels).collapse(1 - labels) == "no"
    assert on_every_split(["no", "chance"]) == "no"
    assert on_every_split([None, "one class"]) == "one class"
    assert on_every_split([Labels(labels * 0).collapse(labels * 0)]) == "no"
