import pytest

from despur.errors import InputError
from despur.models.label_names import in_files_terms

THREE = ["LABEL_0", "LABEL_1", "LABEL_2"]


@pytest.mark.parametrize(
    ("labels", "in_file", "given"),
    [
        (THREE, ["0", "1"], []),
        (THREE, ["1.0", "2.0"], []),
        (THREE, ["0", "1"], ["LABEL_2=1"]),
        (["0", "1", "2", "3", "4"], ["0", "1", "2"], []),
    ],
)
def test_numbers_are_not_matched_where_the_file_has_fewer_classes(labels, in_file, given):
    with pytest.raises(InputError, match=f"may not mean the same.*--labels {labels[0]}=NAME"):
        in_files_terms(labels, in_file, given, "rows.csv")


@pytest.mark.parametrize(
    ("labels", "in_file", "given", "expected"),
    [
        (THREE, ["0", "1"], ["LABEL_0=0", "LABEL_1=0", "LABEL_2=1"], ["0", "0", "1"]),
        (THREE, ["2", "0", "1"], [], ["0", "1", "2"]),
        (THREE, ["LABEL_0", "LABEL_2"], [], THREE),
        (THREE[:2], ["1"], [], ["LABEL_0", "1"]),
        (["sad", "calm", "glad"], ["Glad", "sad"], [], ["sad", "calm", "Glad"]),
    ],
)
def test_names_and_whole_sets_of_numbers_are(labels, in_file, given, expected):
    assert in_files_terms(labels, in_file, given, "rows.csv") == expected


def test_an_export_takes_its_training_files_names_only_where_they_fit():
    labels, trained_as = ["ham", "spam"], ["keep", "drop"]
    assert in_files_terms(labels, ["drop", "keep"], [], "a.csv", trained_as) == trained_as
    assert in_files_terms(labels, ["spam", "ham"], [], "a.csv", trained_as) == labels
    swapped = ["ham=drop", "spam=keep"]
    assert in_files_terms(labels, trained_as, swapped, "a.csv", trained_as) == ["drop", "keep"]
