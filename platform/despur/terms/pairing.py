"""Gives a text with a listed word the outputs that the untouched model gives it without that word.

This is counterfactual logit pairing, with the untouched model's logits as a fixed target. A batch
holds some excerpts, each without a listed word and with several in turn. With z the run's logits
for one of those texts, the loss gains

    weight · mean huber(z − target)  +  consistency · mean huber(z − the excerpt's mean z)

The target is the untouched model's logits for the excerpt without the word. But where flags are
rare, a word can be what makes a doubtful text hateful. So if the positive probability without the
word is over `below`, the target is the text's own untouched logits, and there is no second part.
Such excerpts are few, and they are all that keeps real flags, so they are drawn more often.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from despur.data.batches import Batch
from despur.data.tokens import ranges
from despur.metrics.evaluator import Floats
from despur.metrics.pairs import HARMLESS, flags_are_rare
from despur.settings import Settings, setting
from despur.targets.several_labels import SeveralLabels
from despur.terms.base import Context, Step, Term

_EXCERPTS_A_ROW = 0.4
"""How many a step draws, for each row of its batch."""


@dataclass(frozen=True, kw_only=True)
class PairingSettings(Settings):
    weight: float = setting(1.0, "Weight of the distance from the target.", ge=0)
    below: float = setting(
        HARMLESS,
        "Where flags are rare, pair only texts whose probability is at most this.",
        gt=0,
        le=1,
    )
    consistency: float = setting(0.0, "Weight of the spread among one excerpt's texts.", ge=0)
    rare_consistency: float | None = setting(
        None, "Takes its place where flags are rare, since a high weight loses real ones.", ge=0
    )
    doubtful_share: float = setting(
        0.5, "The share of draws that go to the excerpts that aren't paired.", ge=0, lt=1
    )


class Pairing(Term[PairingSettings]):
    settings_type = PairingSettings
    needs = frozenset({"untouched", "pairs", "word_list"})

    targets_ek: Tensor

    def __init__(self, settings: PairingSettings, context: Context) -> None:
        super().__init__(settings, context)
        decider, untouched_ek = context.decider, context.untouched_edited_ek
        assert decider is not None
        assert decider.pairs is not None
        assert untouched_ek is not None
        assert context.untouched_nk is not None
        predictions = context.model.target.of_classes().predictions
        probabilities_ec = decider.probabilities(predictions(untouched_ek))
        # An excerpt's texts lie together, and the first has no listed word.
        self._firsts_x = np.unique(decider.pairs.before_m)
        self._sizes_x = np.diff(self._firsts_x, append=len(untouched_ek))
        before_e = np.repeat(self._firsts_x, self._sizes_x)

        self._is_paired_e = np.ones(len(before_e), bool)
        self._consistency = settings.consistency
        decisions_n = decider.decisions(predictions(context.untouched_nk))
        if flags_are_rare(decisions_n, decider.positive):
            self._is_paired_e = probabilities_ec[before_e, decider.positive] <= settings.below
            if settings.rare_consistency is not None:
                self._consistency = settings.rare_consistency
        targets_ek = np.where(self._is_paired_e[:, None], untouched_ek[before_e], untouched_ek)
        self.register_buffer("targets_ek", torch.tensor(targets_ek), persistent=False)

        shifts_e = np.abs(probabilities_ec - probabilities_ec[before_e]).max(1)
        self._chances_x = self._chances(np.add.reduceat(shifts_e, self._firsts_x, dtype=float))

    def penalty(self, step: Step) -> Tensor:
        context, settings = self.context, self.settings
        assert context.edited_tokens is not None
        count = max(1, int(context.batch_size * _EXCERPTS_A_ROW))
        generator = context.stream(step.batch_number)
        drawn = generator.choice(len(self._chances_x), count, p=self._chances_x)
        texts_n = ranges(self._firsts_x[drawn], self._sizes_x[drawn])
        batch = Batch.gather(context.edited_tokens, texts_n, None, context.device)
        logits_nk = self._comparable(context.model(batch).outputs_nk)
        targets_nk = self._comparable(self.targets_ek[batch.send(texts_n)])
        distance = F.smooth_l1_loss(logits_nk, targets_nk)

        excerpt_n = np.repeat(np.arange(count), self._sizes_x[drawn])
        means_nn = np.equal.outer(excerpt_n, excerpt_n) / self._sizes_x[drawn][excerpt_n]
        means_nk = batch.send(means_nn.astype(np.float32)) @ logits_nk
        spreads_n = F.smooth_l1_loss(logits_nk, means_nk, reduction="none").mean(1)
        spread = (spreads_n * batch.send(self._is_paired_e[texts_n])).mean()
        context.log("distance", distance)
        context.log("spread", spread)
        return settings.weight * distance + self._consistency * spread

    def _chances(self, shifts_x: Floats) -> Floats:
        """Of drawing each excerpt. `shifts_x` says how far its words move the untouched model."""
        is_paired_x = self._is_paired_e[self._firsts_x]
        if not is_paired_x.any():
            return np.full(len(shifts_x), 1 / len(shifts_x))
        # A handful of excerpts mustn't fill half of every batch.
        doubtful = max(np.sum(~is_paired_x), self.context.batch_size)
        chances_x = np.where(is_paired_x, 0, self.settings.doubtful_share / doubtful)
        weights_x = is_paired_x * (shifts_x + shifts_x.mean() + 1e-9)
        return np.asarray(chances_x + (1 - chances_x.sum()) * weights_x / weights_x.sum())

    def _comparable(self, outputs_nk: Tensor) -> Tensor:
        """A softmax ignores what its logits have in common."""
        if isinstance(self.context.model.target, SeveralLabels):
            return outputs_nk
        return outputs_nk - outputs_nk.mean(1, keepdim=True)


TERM = Pairing
