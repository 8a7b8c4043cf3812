"""Trains on edited rows as well as on the originals, as Zhao et al. (2018) do with genders swapped.

Each row of each batch is replaced by its edited copy with probability `share`. The copy has its
original's label, or without labels its original's untouched outputs. The paper trains on the union
of the two, which doubles an epoch. Replacing keeps the steps, the rows and their order equal to the
baseline's, so that a gain isn't one of training for longer.
"""

from dataclasses import dataclass

import torch

from despur.data.batches import Batch
from despur.settings import Settings, setting
from despur.terms.base import Context, Term


@dataclass(frozen=True, kw_only=True)
class AugmentationSettings(Settings):
    share: float = setting(0.5, "The chance that a row is edited when it is seen.", ge=0, le=1)


class Augmentation(Term[AugmentationSettings]):
    settings_type = AugmentationSettings
    needs = frozenset({"swaps", "batch"})

    def __init__(self, settings: AugmentationSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._batches = context.batches("train", "swaps")

    def rewrite(self, batch: Batch) -> Batch:
        chosen = torch.rand(len(batch.split_rows)).numpy() < self.settings.share
        return self._batches.swapped(batch, chosen) if chosen.any() else batch


TERM = Augmentation
