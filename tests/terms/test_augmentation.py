"""Augmentation replaces rows by their swaps, and alignment still compares originals with swaps."""

import numpy as np
import pytest

from despur.metrics.classification import Labels
from despur.tasks.base import Split, TaskData
from despur.tasks.swapping import with_swaps
from despur.training.corpus import CorpusTokeniser
from support.documents import document_corpus, toy_tokenizer
from support.runs import assert_same_weights, finish, make_run

TOKENIZER = toy_tokenizer()
HE, SHE = TOKENIZER.convert_tokens_to_ids(["he", "she"])


def labelled_corpus(pronoun="he"):
    texts = [f"{pronoun} saw {letter}" for letter in "abcdefghijklmnop"]
    train = Split("train", (texts,), Labels(np.arange(16) % 3))
    data = with_swaps(TaskData(("a", "b", "c"), {"train": train}, None))
    return CorpusTokeniser(TOKENIZER, 16).encode(data)


def steps_of(run):
    """The steps that the terms see, and each batch that the model encodes."""
    steps, encoded, term = [], [], run.terms["augmentation"]
    term.row_weights = steps.append
    model = type(run.model)
    call = model.__call__
    run.model.__class__ = type(
        "Seen", (model,), {"__call__": lambda m, b: encoded.append(b) or call(m, b)}
    )
    finish(run)
    return steps, encoded


@pytest.mark.parametrize("corpus", [labelled_corpus, document_corpus])
def test_at_share_zero_it_is_exactly_the_baseline(corpus):
    runs = (make_run(m, corpus=corpus(), steps=2) for m in ({}, {"augmentation": {"share": 0}}))
    assert_same_weights(*map(finish, runs))


def test_at_share_one_it_is_training_on_the_swapped_rows():
    swapped = make_run({"augmentation": {"share": 1}}, corpus=labelled_corpus("he"))
    assert_same_weights(finish(swapped), finish(make_run(corpus=labelled_corpus("she"))))


def test_about_half_the_rows_are_swapped_and_keep_their_place_and_label():
    steps, _ = steps_of(make_run({"augmentation": {}}, corpus=labelled_corpus(), steps=12))
    for step in steps:
        assert step.batch.rows_n.tolist() == step.original.rows_n.tolist()
        assert step.batch.labels_n.tolist() == (step.batch.rows_n % 3).tolist()
    assert 0.35 < np.mean([step.batch.ids_t[1::5] == SHE for step in steps]) < 0.65


def test_swapped_documents_keep_their_mentions():
    steps, _ = steps_of(make_run({"augmentation": {"share": 1}}, corpus=document_corpus(), steps=1))
    swapped, original = steps[0].batch, steps[0].original
    assert swapped.split_rows.tolist() == original.split_rows.tolist()
    assert swapped.words.mentions.tolist() == original.words.mentions.tolist() != []
    assert (
        (swapped.ids_t == HE).sum() == (original.ids_t == SHE).sum() != (original.ids_t == HE).sum()
    )


def test_the_critics_fresh_batches_are_originals_and_their_own_swaps_too():
    method = {"augmentation": {}, "alignment": {"critic_batches": "fresh", "critic_ratio": 1}}
    *_, originals, swaps = steps_of(make_run(method, corpus=labelled_corpus(), steps=1))[1]
    assert [set(b.ids_t[1::5]) for b in (originals, swaps)] == [{HE}, {SHE}]
    assert originals.rows_n.tolist() == swaps.rows_n.tolist()


def test_the_critic_compares_a_batchs_originals_with_their_own_swaps():
    run = make_run({"augmentation": {}, "alignment": {}}, corpus=labelled_corpus(), steps=1)
    _, (mixed, originals, swaps) = steps_of(run)
    assert [set(b.ids_t[1::5]) for b in (mixed, originals, swaps)] == [{HE, SHE}, {HE}, {SHE}]
    assert originals.rows_n.tolist() == swaps.rows_n.tolist()
