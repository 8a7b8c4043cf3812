import pytest

from despur.errors import suggest, with_keywords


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
