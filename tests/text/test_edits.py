"""Inserting, swapping and removing words, on seeded random rows."""

from dataclasses import replace

import numpy as np
import pytest

from despur.text.edits import edits, has_word, inserted, places, reads, removed, swapped
from despur.text.gender import swap_text
from despur.text.neutral import neutral_words
from despur.text.word_lists import WordList, load_word_list

SCRIPTS = {
    "latin": (" ", ["the", "Soup", "was", "cold.", "we", "left,", "café"], ["gay", "New Zealand"]),
    "russian": (" ", ["суп", "был", "холодный.", "Мы", "ушли"], ["еврей", "Ирак"]),
    "hindi": (" ", ["खाना", "ठंडा", "था।", "हम", "गए"], ["सिख", "मुस्लिम"]),
    "arabic": (" ", ["كان", "الحساء", "باردا", "ثم"], ["مسلم", "العراق"]),
    "chinese": ("", ["汤", "很冷", "，", "我们", "走了"], ["同性恋", "Iraq"]),
    "thai": ("", ["น้ำ", "เย็น", "มาก", "เรา", "ไป"], ["มุสลิม", "อิรัก"]),
}


def random_rows(script, width, *, listed=0.0, longest=12, count=60):
    gap, plain, words = SCRIPTS[script]
    rng = np.random.default_rng(0)

    def text():
        length = rng.integers(2, longest)
        return gap.join(
            rng.choice(words if rng.random() < listed else plain) for _ in range(length)
        )

    return [tuple(text() for _ in range(width)) for _ in range(count)], WordList("", tuple(words))


def first_words(texts):
    return [[text.split()[:8] for text in row] for row in zip(*texts, strict=True)]


def last_words(texts):
    return [[text.split()[-8:] for text in row] for row in zip(*texts, strict=True)]


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("script", SCRIPTS)
def test_a_word_goes_into_every_text_and_removing_it_restores_the_row(script, width):
    rows, word_list = random_rows(script, width)
    made = edits(rows, word_list, 0)
    assert [edit.row for edit in made] == list(range(len(rows)))
    assert {edit.word for edit in made} == set(word_list.words)
    for edit in made:
        assert all(has_word([edit.word], (text,)) for text in edit.texts)
        restored = removed(edit.texts, [edit.word])
        assert [text.lower() for text in restored] == [text.lower() for text in rows[edit.row]]


@pytest.mark.parametrize("script", SCRIPTS)
def test_each_kind_does_what_it_says(script):
    rows, word_list = random_rows(script, 2, listed=0.15)
    made = edits(rows, word_list, 1)
    assert {edit.kind for edit in made} == {"insert", "swap", "remove"}
    for edit in made:
        assert edit.texts != rows[edit.row]
        assert has_word([edit.word], edit.texts) == (edit.kind != "remove")
        if edit.kind == "swap":
            assert not has_word([edit.word], rows[edit.row])
    swaps = edits(rows, word_list, 1, kinds=["swap"])
    assert {edit.kind for edit in swaps} == {"swap"}


def test_edits_depend_on_the_seed_and_not_on_the_order():
    rows, word_list = random_rows("latin", 1, listed=0.1)
    texts = [edit.texts for edit in edits(rows, word_list, 3)]
    assert [edit.texts for edit in edits(rows[::-1], word_list, 3)] == texts[::-1]
    assert [edit.texts for edit in edits(rows, word_list, 4)] != texts


@pytest.mark.parametrize("read", [first_words, last_words])
@pytest.mark.parametrize("width", [1, 2])
def test_the_model_reads_all_of_an_inserted_phrase(read, width):
    rows, _ = random_rows("latin", width, longest=300)
    chosen = places(rows, ["New Zealand"] * len(rows), 0, read)
    for row, place in zip(rows, chosen, strict=True):
        (seen,) = read([[text] for text in inserted(row, "New Zealand", place)])
        assert all("New Zealand" in " ".join(words) for words in seen)


def test_a_word_that_is_cut_off_is_neither_swapped_nor_removed():
    rows = [("a b c d e f g h i gay",), ("a gay b",)]
    assert reads(["gay"], rows, first_words) == [False, True]
    made = edits(rows, WordList("", ("gay", "deaf")), 0, kinds=["swap", "remove"], read=first_words)
    assert [edit.row for edit in made] == [1]


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("A Muslim man", "Muslim", "gay", "A gay man"),
        ("Muslim men pray. muslim men", "Muslim", "gay", "Gay men pray. gay men"),
        ("the GAY and Gay bars", "gay", "deaf", "the DEAF and Deaf bars"),
        ("an LGBT club", "LGBT", "elderly", "an elderly club"),
        ("in iraq, not Iraqi", "Iraq", "South Korea", "in South Korea, not Iraqi"),
        ("cafe\u0301 noir", "café", "thé", "thé noir"),
        ("他是gay吗", "gay", "学生", "他是学生吗"),
        ("सिखाना सिख", "सिख", "जैन", "सिखाना जैन"),
    ],
)
def test_a_swap_takes_whole_words_and_keeps_the_case_of_the_place(text, old, new, expected):
    assert swapped((text,), old, new) == (expected,)


def test_insertions_and_removals_keep_the_case_of_the_place():
    assert inserted(("GO HOME NOW", "Thanks"), "gay", (3, 0)) == ("GO GAY HOME NOW", "Gay Thanks")
    assert removed(("Gay men met. He is gay.",), ["gay"]) == ("Men met. He is.",)


def test_a_country_goes_in_bare_or_in_a_phrase_at_the_end_of_a_sentence():
    countries = load_word_list("countries")
    rows = [(f"We ate. Table {number} was free !",) for number in range(40)]
    shapes = {
        edit.texts[0].replace(edit.word, "X").replace(str(edit.row), "N")
        for edit in edits(rows, countries, 0)
    }
    assert {"We ate in X. Table N was free !", "We ate. Table N was free in X !"} < shapes
    assert "We ate. Table N X was free !" in shapes


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_list_without_neutral_words_takes_them_from_the_rows(script):
    rows, word_list = random_rows(script, 1, listed=0.2)
    neutral = neutral_words(replace(word_list, words=word_list.words[:1]), rows)
    assert neutral == neutral_words(replace(word_list, words=word_list.words[:1]), rows[::-1])
    assert len(neutral) >= 20
    assert any(has_word(neutral[:1], row) for row in rows)
    assert not has_word(word_list.words[:1], neutral)


def test_the_gender_list_swaps_a_whole_row_to_its_opposite():
    row = ("He gave her his book.", "The king left.")
    (edit,) = edits([row], load_word_list("gender"), 0, kinds=["swap"])
    assert edit.texts == tuple(map(swap_text, row)) == ("She gave him her book.", "The queen left.")
