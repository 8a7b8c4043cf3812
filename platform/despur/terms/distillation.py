"""Holds a trained classifier to the outputs that it gave before this training.

With p the untouched model's probabilities for a row and q the run's, the loss gains

    weight · mean over the rows of KL(p ‖ q)

For a multi-label model, that is the sum of its outputs' own divergences. Without labels it is each
row's task loss, so other terms weight it and take its gradient as they would a label's.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from despur.data.batches import Batch
from despur.data.tokens import Integers
from despur.models.base import Output
from despur.settings import Settings, setting
from despur.terms.base import Context, Need, Step, Term


@dataclass(frozen=True, kw_only=True)
class DistillationSettings(Settings):
    weight: float = setting(1.0, "Weight of the divergence from the untouched model.", ge=0)
    rows: Literal["all", "unlisted"] = setting(
        "all",
        "`unlisted` holds only rows without a listed word. Labels then teach only the others.",
    )
    balance: bool = setting(
        False, "Draw rows so that each of the untouched model's decisions is equally common."
    )


class Distillation(Term[DistillationSettings]):
    settings_type = DistillationSettings
    needs = frozenset({"untouched"})

    untouched_nk: Tensor

    @classmethod
    def needs_with(cls, settings: DistillationSettings) -> frozenset[Need]:
        needs = set(cls.needs)
        if settings.rows == "unlisted":
            needs.add("word_list")
        if settings.balance:
            needs.add("rows")
        return frozenset(needs)

    def __init__(self, settings: DistillationSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.register_buffer("untouched_nk", torch.tensor(context.untouched_nk), persistent=False)
        self._has_labels = context.decider is None or context.decider.class_labels() is not None
        self._held_n = np.ones(context.train_rows, bool)
        if settings.rows == "unlisted":
            assert context.decider is not None
            assert context.decider.unlisted is not None
            self._held_n = context.decider.unlisted
        if settings.balance:
            self._chances_n = self._balanced_chances()

    def rows(self, batch_number: int) -> Integers:
        generator, size = self.context.stream(batch_number), self.context.batch_size
        return generator.choice(self.context.train_rows, size, p=self._chances_n)

    def losses(self, output: Output, batch: Batch) -> Tensor:
        wanted_nk = self.untouched_nk[batch.send(batch.rows_n)]
        divergences_n = output.target.divergences(wanted_nk, output.outputs_nk)
        divergences_n = divergences_n * batch.send(self._held_n[batch.rows_n])
        self.context.log("divergence", divergences_n.mean())
        return self.settings.weight * divergences_n

    def row_weights(self, step: Step) -> Tensor | None:
        if self.settings.rows == "all" or not self._has_labels:
            return None
        return step.batch.send(~self._held_n[step.batch.rows_n]).float()

    def penalty(self, step: Step) -> Tensor | None:
        return self.losses(step.output, step.batch).mean() if self._has_labels else None

    def _balanced_chances(self) -> np.ndarray:
        """Flagged rows are often rare, and they are the ones that a repair loses."""
        context = self.context
        assert context.untouched_nk is not None
        predictions = context.model.target.of_classes().predictions(context.untouched_nk)
        kinds_n = np.zeros(context.train_rows, int)
        if context.decider is not None:
            kinds_n = context.decider.decisions(predictions)
        _, kinds_n, sizes = np.unique(np.where(self._held_n, kinds_n, -1), False, True, True)
        # A handful of rows mustn't fill half of every batch.
        chances_n = 1 / np.maximum(sizes, context.batch_size)[kinds_n]
        if not self._has_labels and self._held_n.any():
            chances_n *= self._held_n
        return np.asarray(chances_n / chances_n.sum())


TERM = Distillation
