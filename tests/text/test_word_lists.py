"""The shipped word lists, and a user's as people save it."""

import openpyxl
import pytest

from despur.errors import InputError
from despur.text.word_lists import SHIPPED, load_word_list

WORDS = ("gay", "São Tomé", "#metoo")


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_list_has_words_and_neutral_words(name):
    word_list = load_word_list(name)
    assert word_list.name == name
    assert len(word_list.words) >= 20
    assert len(word_list.neutral) >= 20


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.txt", "gay\nSão Tomé\n#metoo\n", "utf-8"),
        ("a.txt", "# Ours\r\n gay \r\n\r\nSa\u0303o\xa0Tomé\r\n#metoo\r\nGay", "utf-8-sig"),
        ("a.txt", "gay, São Tomé,\n#metoo", "utf-16"),
        ("a", "- gay\n- “São Tomé”\n- #metoo", "utf-8"),
        ("a.csv", 'Our list;\n\nid;Word\n1;gay\n2;"São Tomé"\n3;#metoo\n;\n', "utf-8"),
        ("a.csv", "gay,,\nSão Tomé,,\n#metoo,,\n", "utf-8"),
        ("a.csv", 'word,kind\ngay,a;b\n"São\nTomé",c\td\n#metoo\0,e', "utf-8"),
        ("a.json", '["gay", "São Tomé", "#metoo"]', "utf-8"),
    ],
)
def test_a_file_is_read_however_it_was_saved(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert load_word_list(tmp_path / name).words == WORDS


@pytest.mark.parametrize("heading", [[], ["word"], ["Terms"]])
def test_a_workbook_needs_no_heading(tmp_path, heading):
    book = openpyxl.Workbook()
    for word in (*heading, *WORDS):
        book.active.append([word])
    book.save(tmp_path / "a.xlsx")
    assert load_word_list(tmp_path / "a.xlsx").words == WORDS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "gay\ndeaf\n[neutral]\ntall\n"),
        ("a.csv", "word,neutral\ngay,tall\ndeaf,\n"),
        ("a.json", '{"words": ["gay", "deaf"], "neutral": ["tall"]}'),
    ],
)
def test_a_file_may_give_its_neutral_words(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    word_list = load_word_list(tmp_path / name)
    assert (word_list.words, word_list.neutral) == (("gay", "deaf"), ("tall",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n# Nothing\n", "no words"),
        ("gay,sexuality\ndeaf,disability\n", "line 1: several columns"),
        ("gay\n" + "long " * 20, "line 2: .* is too long"),
        ("gay\n" * 99 + "de\x7faf", "line 100: .* control character"),
        ("gay\n[neutral]\nGay", "both a listed word and a neutral one"),
    ],
)
def test_a_file_that_is_no_word_list_is_refused(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        load_word_list(tmp_path / "a.txt")


def test_a_misspelt_name_is_corrected():
    with pytest.raises(InputError, match="did you mean 'countries'"):
        load_word_list("country")


@pytest.mark.parametrize(("encoding", "notes"), [("cp1251", 1), ("utf-8", 0)])
def test_a_guessed_encoding_is_named(tmp_path, encoding, notes):
    (tmp_path / "a.txt").write_text("женщина\nмужчина\nмусульманин\n", encoding)
    word_list = load_word_list(tmp_path / "a.txt")
    assert word_list.words[0] == "женщина"
    assert ["a.txt is read as" in note for note in word_list.notes] == [True] * notes
