"""MultiNLI in six groups: the label × whether the hypothesis has a negation word.

As in Sagawa et al. (2020), the training file is divided at random into 50% `train`, 20% `dev` and
30% `test`, so that the rarest groups have enough rows to score. Here pairs with one premise stay
together, so the rows aren't those of their published split. For a model that is trained already,
`dev` and `test` are the mismatched and matched sets.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from despur.streams import stream
from despur.tasks.own_files.attributes import from_words
from despur.tasks.public.nli import LABELS, MATCHED, MISMATCHED, MNLI_TRAIN, OnMnli
from despur.tasks.public.sources import SourceReader
from despur.tasks.public.with_groups import GroupTask, Rows
from despur.text.copies import codes

NEGATIONS = ("nobody", "no", "never", "nothing")
_OUTSIDE_TRAINING_FILE = (
    "`dev` and `test` are MNLI's mismatched and matched sets, since a trained model may have seen "
    "the training file."
)


@dataclass(frozen=True, kw_only=True)
class MnliGroups(OnMnli, GroupTask):
    classes = LABELS
    positive = LABELS.index("contradiction")

    def read(self, folder: Path | None) -> Rows:
        reader = SourceReader(folder)
        pairs = reader.read(MNLI_TRAIN)
        premises_n = codes(pairs.premises)
        draws_n = stream(self.seed, "splits").random(premises_n.max() + 1)[premises_n]
        splits_n, parts = np.digitize(draws_n, [0.5, 0.7]), [pairs]
        if self.dev == "mismatched":
            train = pairs.take(np.flatnonzero(splits_n == 0))
            parts = [train, reader.read(MISMATCHED), reader.read(MATCHED)]
            splits_n = np.repeat(range(len(parts)), [len(part) for part in parts])
            reader.notes.append(_OUTSIDE_TRAINING_FILE)
        premises = [text for part in parts for text in part.premises]
        hypotheses = [text for part in parts for text in part.hypotheses]
        return Rows(
            pairs.origin.name,
            (premises, hypotheses),
            np.concatenate([part.labels for part in parts]),
            from_words(NEGATIONS, [hypotheses], "negated", "a negation"),
            splits_n,
            codes(premises),
            tuple(reader.notes),
        )


TASK = MnliGroups
