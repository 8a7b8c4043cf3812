"""Aligns `train` with `aux` at the input, by exchanging tokens. This is ours, and in neither paper.

A critic must infer from a batch of encoded rows that the model reads a shortcut, and its noise then
costs accuracy. If the shortcut is a token, the whole splits' counts show it exactly.

Let t and a be a token's shares of the tokens in `train` and in `aux`. It differs if

    √(G / dispersion) > threshold

where G is the likelihood ratio statistic for t = a. A token's dispersion, Σ n² / Σ n over the rows'
counts n of it, allows for tokens that come in bursts. Special tokens take no part.

Each time that a row is seen, its tokens take two random moves.
1. Out. A token that differs and has t > a is replaced with probability `strength` · (1 − a / t),
   which at 1 leaves it as common as in `aux`. Its place goes to a token that differs, has a > t and
   is in nine of ten rows of `aux`, in proportion to a − t. A rarer one would inherit the cue, by
   standing where it stood. The other places go to the tokens that don't differ, in proportion to a.
2. Back. The same flow is reversed, times `restore`, with no memory of what stood where. The tokens
   that return tell nothing of the label, so the model learns to ignore them. Without this it
   would meet them unprepared.

Like `alignment`, this removes nothing that is equally common in both splits. Unlike it, it sees
only single tokens, and a row loses whatever its replaced token meant.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from despur.data.batches import Batch
from despur.data.tokens import Integers, Tokens
from despur.metrics.evaluator import Floats
from despur.settings import Settings, setting
from despur.terms.base import Context, Term

_NEARLY_EVERY_ROW = 0.9
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True, kw_only=True)
class ExchangeSettings(Settings):
    threshold: float = setting(
        5.0, "Standard errors by which a token's shares of `train` and `aux` must differ.", gt=0
    )
    strength: float = setting(1.0, "Share of such a token's excess that is taken out.", ge=0, le=1)
    restore: float = setting(0.5, "Share of that which is put back, in random rows.", ge=0, le=1)


class Move(NamedTuple):
    leaves_v: Floats
    """For each token of the vocabulary, the chance that it is replaced."""
    enters_up_to_v: Floats
    """The chance that the replacement is this token or an earlier one."""

    def __call__(self, ids_t: Integers) -> Integers:
        leave_t, enter_t = torch.rand(2, len(ids_t), dtype=torch.float64).numpy()
        chosen_t, cumulative_v = leave_t < self.leaves_v[ids_t], self.enters_up_to_v
        moved_t = ids_t.copy()
        moved_t[chosen_t] = cumulative_v.searchsorted(enter_t[chosen_t] * cumulative_v[-1], "right")
        return moved_t


class Plan(NamedTuple):
    out: Move
    back: Move
    excess: float
    """The share of `train`'s tokens that a `strength` of 1 takes out."""


def plan(train: Tokens, aux: Tokens, settings: ExchangeSettings) -> Plan:
    size = int(max(train.ids.max(), aux.ids.max(), *train.special_ids)) + 1
    _, train_v, train_squares_v = _counts(train, size)
    aux_rows_v, aux_v, aux_squares_v = _counts(aux, size)
    t_v, a_v, both_v = _shares(train_v), _shares(aux_v), _shares(train_v + aux_v)
    g_v = 2 * (
        train_v * np.log(_ratio(t_v, both_v, 1))
        + aux_v * np.log(_ratio(a_v, both_v, 1))
        + (train_v.sum() - train_v) * np.log(_ratio(1 - t_v, 1 - both_v, 1))
        + (aux_v.sum() - aux_v) * np.log(_ratio(1 - a_v, 1 - both_v, 1))
    )
    dispersion_v = _ratio(train_squares_v + aux_squares_v, train_v + aux_v, 1)
    differs_v = g_v > settings.threshold**2 * dispersion_v

    excess_v = differs_v * (t_v - a_v).clip(0)
    lack_v = differs_v * (a_v - t_v).clip(0) * (aux_rows_v >= _NEARLY_EVERY_ROW * len(aux))
    rest_v = max(0, excess_v.sum() - lack_v.sum()) * _shares(a_v * ~differs_v)
    enters_v = _shares(lack_v + rest_v)
    out_v = settings.strength * excess_v * enters_v.any()
    in_v = out_v.sum() * enters_v
    return Plan(
        out=Move(_ratio(out_v, t_v, 0), enters_v.cumsum()),
        back=Move(settings.restore * _ratio(in_v, t_v - out_v + in_v, 0), _shares(out_v).cumsum()),
        excess=float(excess_v.sum()),
    )


def _counts(tokens: Tokens, size: int) -> Floats:
    """Σ 1, Σ n and Σ n² over the rows that have a token, where n is how often they do."""
    sums_3v = np.zeros((3, size))
    for start in range(0, len(tokens), _ROWS_AT_ONCE):
        offsets = tokens.offsets[start : start + _ROWS_AT_ONCE + 1]
        rows_t = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        pairs, n = np.unique(
            rows_t * size + tokens.ids[offsets[0] : offsets[-1]], return_counts=True
        )
        sums_3v += [np.bincount(pairs % size, n**power, size) for power in range(3)]
    sums_3v[:, list(tokens.special_ids)] = 0
    return sums_3v


def _shares(counts_v: Floats) -> Floats:
    shares_v: Floats = counts_v / (counts_v.sum() or 1)
    return shares_v


def _ratio(above_v: Floats, below_v: Floats, at_zero: float) -> Floats:
    ratio_v = np.full_like(above_v, at_zero)
    np.divide(above_v, below_v, out=ratio_v, where=(above_v > 0) & (below_v > 0))
    return ratio_v


class Exchange(Term[ExchangeSettings]):
    settings_type = ExchangeSettings
    needs = frozenset({"aux", "whole_rows", "batch"})

    def __init__(self, settings: ExchangeSettings, context: Context) -> None:
        super().__init__(settings, context)
        assert context.aux_tokens is not None
        self.plan = plan(context.train_tokens, context.aux_tokens, settings)

    def rewrite(self, batch: Batch) -> Batch:
        ids_t = self.plan.back(self.plan.out(batch.ids_t))
        changed_t = ids_t != batch.ids_t
        self.context.log("changed", batch.send(changed_t).float().mean())
        return replace(batch, ids_t=ids_t) if changed_t.any() else batch

    def warnings(self, curves: Mapping[str, Sequence[float]]) -> list[str]:
        if self.plan.excess == 0:
            return ["no token is clearly more common in `train` than in `aux`, so none was moved"]
        if self.plan.excess > 0.2:
            return ["a fifth of the tokens or more are in excess: `aux` differs in more than a cue"]
        return []


TERM = Exchange
