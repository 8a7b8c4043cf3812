"""Gender swapping, of words and of running text."""

import numpy as np
import pytest

from despur.data.coref.corpus_folders import read_split
from despur.metrics.classification import Labels
from despur.tasks.base import Split, TaskData
from despur.tasks.coreference.winobias import PERCENT_WOMEN
from despur.tasks.swapping import with_swaps
from despur.text.gender import swap_text, swap_words
from despur.text.gendered_words import OPPOSITES
from support.documents import document_data


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("He gave her his book.", "She gave him her book."),
        ("Her brother saw her in her garden", "His sister saw him in his garden"),
        ("The coat is his, not hers; it's his.", "The coat is hers, not his; it's hers."),
        ("HE'S  the KING!\n", "SHE'S  the QUEEN!\n"),
        ("They let her go and wished her good luck", "They let him go and wished him good luck"),
        ("I thanked her warmly for her lovely gift", "I thanked him warmly for his lovely gift"),
        ("Each has his or her tray, her in-tray", "Each has her or his tray, his in-tray"),
        ("Miss Lee and Mr. Roe miss the lady", "Mr Lee and Mrs. Roe miss the gentleman"),
        ("my son-in-law's mother", "my daughter-in-law's father"),
        ("The hero hosts them there, human", "The hero hosts them there, human"),
        ("Ms. Roe took 5 ms. I like her very much", "Mr. Roe took 5 ms. I like him very much"),
        ("", ""),
    ],
)
def test_swapping_keeps_case_and_spacing_and_reads_the_context(text, swapped):
    assert swap_text(text) == swapped


def test_no_occupation_is_swapped():
    assert not {word for name in PERCENT_WOMEN for word in name.lower().split()} & set(OPPOSITES)


def test_her_is_resolved_as_real_text_resolves_him_and_his(real_data):
    """A "him" or a "his" that is swapped twice should come back."""
    right = [
        after == before
        for corpus in ("litbank", "ontogum")
        for document in read_split(real_data / corpus, "test")[0]
        for before, after in zip(
            document.words, swap_words(swap_words(document.words)), strict=True
        )
        if before.lower() in ("him", "his")
    ]
    assert len(right) > 200
    assert np.mean(right) > 0.95


def pairs(**more):
    texts = (["Then Mr. Lee met Ann. Ann knew him.", "It rains"], ["He likes Ann", "It is wet"])
    train = Split("train", texts, Labels(np.array([1, 0])))
    return TaskData(("a", "b"), {"train": train, **more}, None)


def test_a_classification_task_gains_a_labelled_copy_and_an_aux_split():
    data = with_swaps(pairs())
    assert data.swapped.texts[1] == ["She likes Ann", "It is wet"]
    assert data.swapped.gold.labels.tolist() == [1, 0]
    assert (data.with_role("aux").texts, data.with_role("aux").gold) == (data.swapped.texts, None)
    assert data.notes == ("Gender swapping changes 1 of the 2 rows of train.",)


def test_a_tasks_own_aux_split_is_kept():
    own = Split("aux", (["x"], ["y"]), None)
    data = with_swaps(pairs(scraped=own))
    assert list(data.splits) == ["train", "scraped"]
    assert data.swapped is not None


def test_names_are_hidden_alike_in_train_and_its_copy():
    data = with_swaps(pairs(), anonymise=True)
    first = [[texts[0] for texts in split.texts] for split in (data.splits["train"], data.swapped)]
    assert first == [
        ["Then Mr. E1 met E2. E2 knew him.", "He likes E2"],
        ["Then Mrs. E1 met E2. E2 knew her.", "She likes E2"],
    ]


def test_swapped_documents_keep_their_spans():
    data = document_data()
    rows = list(zip(data.splits["train"].documents, data.swapped.documents, strict=True))
    assert any(one.words != other.words for one, other in rows)
    for one, other in rows:
        assert (len(one.words), one.clusters) == (len(other.words), other.clusters)
