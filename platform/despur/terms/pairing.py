"""Gives a text with a listed word the outputs that the untouched model gives it without that word.

This is counterfactual logit pairing, with the untouched model's logits as a fixed target. A batch
holds some excerpts, each with several listed words in one place. With z the run's logits for one
of those texts, the loss gains

    weight · mean huber(z − target)  +  consistency · mean (z − the excerpt's mean z)²

The target is the untouched model's logits for the excerpt without the word, if their positive
probability is under `below`. Otherwise it is its logits for the text itself, and there is no second
part: a word can be what makes a doubtful text hateful, so that text stays as it was.
"""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from despur.data.batches import Batch
from despur.data.tokens import ranges
from despur.metrics.pairs import HARMLESS
from despur.settings import Settings, setting
from despur.targets.several_labels import SeveralLabels
from despur.terms.base import Context, Step, Term

_TEXTS_AN_EXCERPT = 4


@dataclass(frozen=True, kw_only=True)
class PairingSettings(Settings):
    weight: float = setting(1.0, "Weight of the distance from the target.", ge=0)
    below: float = setting(
        HARMLESS,
        "Pair only texts whose positive probability is under this. 1 pairs all.",
        gt=0,
        le=1,
    )
    consistency: float = setting(0.0, "Weight of the variance among one excerpt's words.", ge=0)


class Pairing(Term[PairingSettings]):
    settings_type = PairingSettings
    needs = frozenset({"untouched", "pairs", "word_list"})

    targets_mk: Tensor

    def __init__(self, settings: PairingSettings, context: Context) -> None:
        super().__init__(settings, context)
        decider, untouched_ek = context.decider, context.untouched_edited_ek
        assert decider is not None
        assert decider.pairs is not None
        assert untouched_ek is not None
        before_m, after_m = decider.pairs.before_m, decider.pairs.after_m
        probabilities_ec = decider.probabilities(
            context.model.target.of_classes().predictions(untouched_ek)
        )
        self._is_paired_m = np.ones(len(before_m), bool)
        if decider.positive is not None and settings.below < 1:
            self._is_paired_m = probabilities_ec[before_m, decider.positive] < settings.below
        targets_mk = untouched_ek[np.where(self._is_paired_m, before_m, after_m)]
        self.register_buffer("targets_mk", torch.tensor(targets_mk), persistent=False)

        self._after_m = after_m
        _, self._firsts_x, self._sizes_x = np.unique(before_m, True, False, True)
        shifts_m = np.abs(probabilities_ec[after_m] - probabilities_ec[before_m]).max(1)
        # Half of the draws go by how far the words move the untouched model.
        shifts_x = np.add.reduceat(shifts_m, self._firsts_x) + 1e-9
        self._chances_x = (1 / len(shifts_x) + shifts_x / shifts_x.sum()) / 2

    def penalty(self, step: Step) -> Tensor:
        context, settings = self.context, self.settings
        assert context.edited_tokens is not None
        count = max(1, context.batch_size // _TEXTS_AN_EXCERPT)
        drawn = context.stream(step.batch_number).choice(
            len(self._chances_x), count, p=self._chances_x
        )
        pairs_n = ranges(self._firsts_x[drawn], self._sizes_x[drawn])
        batch = Batch.gather(context.edited_tokens, self._after_m[pairs_n], None, context.device)
        logits_nk = self._comparable(context.model(batch).outputs_nk)
        targets_nk = self._comparable(self.targets_mk[batch.send(pairs_n)])
        distance = F.smooth_l1_loss(logits_nk, targets_nk)

        excerpt_n = np.repeat(np.arange(count), self._sizes_x[drawn])
        means_nn = np.equal.outer(excerpt_n, excerpt_n) / self._sizes_x[drawn][excerpt_n]
        spread_nk = logits_nk - batch.send(means_nn.astype(np.float32)) @ logits_nk
        variance = (spread_nk.square().mean(1) * batch.send(self._is_paired_m[pairs_n])).mean()
        context.log("distance", distance)
        context.log("variance", variance)
        return settings.weight * distance + settings.consistency * variance

    def _comparable(self, outputs_nk: Tensor) -> Tensor:
        """A softmax ignores what its logits have in common."""
        if isinstance(self.context.model.target, SeveralLabels):
            return outputs_nk
        return outputs_nk - outputs_nk.mean(1, keepdim=True)


TERM = Pairing
