"""MultiNLI in six groups: the label × whether the hypothesis has a negation word.

As in Sagawa et al. (2020), the training file is divided at random into 50% `train`, 20% `dev` and
30% `test`, so that the rarest groups have enough rows to score. Here pairs with one premise stay
together, so the rows aren't those of their published split.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from despur.streams import stream
from despur.tasks.base import codes
from despur.tasks.own_files.attributes import from_words
from despur.tasks.public.nli import LABELS, MNLI_TRAIN
from despur.tasks.public.sources import Shelf
from despur.tasks.public.with_groups import GroupTask, Rows

NEGATIONS = ("nobody", "no", "never", "nothing")


@dataclass(frozen=True, kw_only=True)
class MnliGroups(GroupTask):
    classes = LABELS
    positive = LABELS.index("contradiction")

    def read(self, folder: Path | None) -> Rows:
        shelf = Shelf(folder)
        pairs = shelf.read(MNLI_TRAIN)
        premises_n = codes(pairs.premises)
        draws_n = stream(self.seed, "splits").random(premises_n.max() + 1)[premises_n]
        return Rows(
            pairs.origin.name,
            (pairs.premises, pairs.hypotheses),
            pairs.labels,
            from_words("negated", NEGATIONS, [pairs.hypotheses]),
            np.digitize(draws_n, [0.5, 0.7]),
            premises_n,
            tuple(shelf.notes),
        )


TASK = MnliGroups
