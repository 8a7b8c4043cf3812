import pytest

from despur.text.labels import positive_class, truth_values


@pytest.mark.parametrize(
    ("classes", "positive"),
    [
        (("hateful", "non-hateful"), "hateful"),
        (("not sexist", "sexist"), "sexist"),
        (("Hate", "noHate"), "Hate"),
        (("NOT_TOXIC", "toxic"), "toxic"),
        (("negative", "positive"), "positive"),
        (("0", "1"), "1"),
        (("-1", "1"), "1"),
        (("f", "t"), "t"),
        (("1", "2"), None),
        (("bad", "good"), None),
        (("no", "unsure", "yes"), None),
    ],
)
def test_only_names_decide_the_positive_class(classes, positive):
    for order in (classes, classes[::-1]):
        number = positive_class(None, order, "--positive")
        assert (None if number is None else order[number]) == positive


@pytest.mark.parametrize("values", [{"f", "m"}, {"f", "m", "t"}, {"n", "s", "e", "w"}])
def test_a_letter_among_others_is_no_yes_or_no(values):
    assert truth_values(values) == {}
