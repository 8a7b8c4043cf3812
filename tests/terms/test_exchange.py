from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from despur.data.tokens import Tokens
from despur.terms.exchange import ExchangeSettings, plan
from support.runs import (
    NO_DROPOUT,
    SPECIAL,
    assert_same_weights,
    carry_over,
    finish,
    make_run,
    random_corpus,
    random_pretrained,
    random_tokens,
)
from support.shortcuts import reliance

METHOD = {"exchange": {}}


def rows_of(*rows):
    lengths = [len(row) + 2 for row in rows]
    ids = np.array([token for row in rows for token in (2, *row, 3)], dtype=np.uint16)
    return Tokens(ids, np.append(0, np.cumsum(lengths)), np.array(lengths), SPECIAL)


def leaves(train, aux, threshold=5):
    return plan(train, aux, ExchangeSettings(threshold=threshold)).out.leaves_v


def marked(tokens, marks):
    """Each row's second token is the next of `marks`, unless that is None."""
    ids = tokens.ids.copy()
    for row, start in enumerate(tokens.offsets[:-1]):
        ids[start + 1] = marks[row % len(marks)] or ids[start + 1]
    return replace(tokens, ids=ids)


def marked_corpus(train=(250, 251, 252), aux=(250,), rows=600):
    corpus = random_corpus(rows)
    splits = dict(corpus.splits)
    for name, marks in (("train", train), ("aux", aux)):
        splits[name] = replace(splits[name], tokens=marked(splits[name].tokens, marks))
    reachable = np.union1d(*(splits[name].tokens.vocabulary() for name in ("train", "aux")))
    return replace(corpus, splits=splits, reachable=reachable)


def rewritten(corpus, **settings):
    """All of `train`'s tokens, before and after."""
    term = make_run({"exchange": settings}, corpus=corpus).terms["exchange"]
    batch = corpus.shuffled("train", 10**6, torch.device("cpu"), 0, "")[0]
    torch.manual_seed(0)
    return batch.ids_t, term.rewrite(batch).ids_t


def shares(tokens, size):
    counts = np.bincount(tokens.ids[~np.isin(tokens.ids, SPECIAL)], minlength=size)
    return counts / counts.sum()


@pytest.mark.parametrize("seed", range(10))
def test_a_token_differs_where_the_g_test_says_so(seed):
    generator = np.random.default_rng(seed)
    aux_rows, ours, theirs = generator.integers((50, 30, 0), (900, 90, 4))
    train = rows_of(*[[4, 5]] * ours, *[[6, 7]] * (100 - ours))
    aux = rows_of(*[[4, 5]] * theirs, *[[6, 7]] * (aux_rows - theirs))
    table = [[ours, 200 - ours], [theirs, 2 * aux_rows - theirs]]
    root = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")[0] ** 0.5
    assert leaves(train, aux, root * 0.999)[4] == pytest.approx(
        1 - (theirs / aux_rows) / (ours / 100)
    )
    assert leaves(train, aux, root * 1.001)[4] == 0


def test_a_burst_in_one_row_is_no_difference():
    filler = [[5] * 60] * 60
    assert not leaves(rows_of([4] * 60, *filler), rows_of(*filler)).any()
    assert leaves(rows_of(*[[4] + [5] * 59] * 60), rows_of(*filler))[4] == 1


@pytest.mark.parametrize("sizes", [(2000, 2000), (40, 20_000), (20_000, 40)])
def test_samples_of_one_text_hardly_differ_whatever_their_sizes(sizes):
    train, aux = (random_tokens(rows, seed, vocabulary=5000) for seed, rows in enumerate(sizes))
    assert not leaves(train, aux).any()


@pytest.mark.parametrize(
    ("train", "aux"),
    [((250, 251, 252), (250,)), ((250, 251), (None,))],
)
@pytest.mark.parametrize("restore", [0, 0.5, 1])
def test_a_mark_ends_as_common_as_in_aux_or_as_it_was(train, aux, restore):
    corpus = marked_corpus(train, aux, rows=6000)
    before, after = rewritten(corpus, restore=restore)
    assert (np.maximum(before, after)[after != before] >= 250).sum() >= 0.8 * (
        after != before
    ).sum()
    assert np.isin(after[after != before], np.setdiff1d(corpus.reachable, SPECIAL)).all()
    assert not np.isin(before[after != before], SPECIAL).any()
    t, a = (shares(corpus.splits[name].tokens, 253) for name in ("train", "aux"))
    found = shares(replace(corpus.splits["train"].tokens, ids=after), 253)
    assert found[250:] == pytest.approx((restore * t + (1 - restore) * a)[250:], abs=0.003)


def test_a_cue_is_not_just_renamed_to_a_token_that_only_aux_has():
    before, after = rewritten(marked_corpus((250, None), (251, None), rows=2000))
    assert 251 not in after
    assert np.bincount(after[before == 250]).max() < 0.05 * (before == 250).sum()


def test_beside_alignment_the_critic_reads_the_rows_as_they_were():
    given = {"corpus": marked_corpus(), "pretrained": random_pretrained(**NO_DROPOUT), "steps": 1}
    alone, both = (finish(make_run(m | {"alignment": {}}, **given)).logbook for m in ({}, METHOD))
    assert alone.curves["alignment/distance"] == both.curves["alignment/distance"]
    assert alone.curves["loss/task"] != both.curves["loss/task"]


def test_a_restored_mark_says_nothing_of_the_one_that_stood_there():
    before, after = rewritten(marked_corpus(rows=6000))
    table = stats.contingency.crosstab(before[before >= 250], after[before >= 250]).count
    assert table.shape == (3, 3)
    assert stats.chi2_contingency(table).pvalue > 0.01


@pytest.mark.parametrize(
    ("train", "aux"), [([[]], [[]]), ([[4]] * 99, [[]] * 99), ([[]] * 99, [[4]] * 99)]
)
def test_a_split_of_empty_texts_changes_nothing(train, aux):
    assert not leaves(rows_of(*train), rows_of(*aux)).any()


def test_at_strength_zero_it_is_exactly_the_baseline():
    corpus = marked_corpus()
    off = finish(make_run({"exchange": {"strength": 0}}, corpus=corpus))
    assert_same_weights(off, finish(make_run(corpus=corpus)))


def test_a_run_goes_on_from_its_checkpoint_to_the_same_result():
    corpus = marked_corpus(aux=(None,))
    whole, broken = finish(make_run(METHOD, corpus=corpus)), make_run(METHOD, corpus=corpus)
    broken.advance()
    resumed = make_run(METHOD, corpus=corpus)
    carry_over(broken, resumed)
    assert_same_weights(finish(resumed), whole)
    assert whole.warnings() == []


def test_a_step_never_reads_a_value_on_the_host():
    run = make_run(METHOD, corpus=marked_corpus(), device=torch.device("meta"))
    run.step()
    assert run.steps_done == 1


def test_it_says_when_nothing_differs_and_when_too_much_does():
    assert "none was moved" in finish(make_run(METHOD)).warnings()[0]
    corpus = random_corpus(3000)
    aux = replace(corpus.splits["aux"], tokens=random_tokens(3000, 1, vocabulary=100))
    corpus = replace(corpus, splits={**corpus.splits, "aux": aux})
    assert "more than a cue" in finish(make_run(METHOD, corpus=corpus)).warnings()[0]


def test_it_removes_a_planted_shortcut_and_keeps_the_real_signal():
    assert reliance({})[0] > 3
    shortcut, word = reliance(METHOD)
    assert abs(shortcut) < 0.5
    assert word > 2.5
