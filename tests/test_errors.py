import pytest

from despur.errors import how_many, suggest, with_keywords


@pytest.mark.parametrize(
    ("word", "known"),
    [("non-entailment", "entailment"), ("toxic", "not_toxic"), ("Unhelpful", "helpful")],
)
def test_a_names_opposite_is_never_offered_as_its_spelling(word, known):
    assert suggest(word, [known, "other"]) == f"expected one of: {known}, other"
    assert suggest(known + "t", [known, "other"]) == f"did you mean {known!r}?"


def test_pythons_messages_name_keywords_and_not_options():
    message = "name it with --label, or use --set; as in --labels 'very good=NAME' bad=NAME"
    assert with_keywords(message, ["label", "labels"]) == (
        "name it with `label=`, or use --set; as in labels={'very good': 'NAME', 'bad': 'NAME'}"
    )


def test_a_count_agrees_with_its_words():
    counts = (0, 1, 1.0, 0.25, 2.0, 12_345_678)
    expected = ["0 rows", "1 row", "1 row", "0.25 rows", "2 rows", "12,345,678 rows"]
    assert [how_many(count, "row") for count in counts] == expected
    assert [how_many(n, "row is", "rows are") for n in (1, 2)] == ["1 row is", "2 rows are"]
