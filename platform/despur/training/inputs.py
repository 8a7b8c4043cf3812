"""What a run reads besides its config and its seed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from despur.models.pretrained import Pretrained
from despur.terms.auxiliary.recipes import Prepared
from despur.terms.auxiliary.weak_learner import WeakLearner
from despur.training.corpus import EDITS, Corpus
from despur.training.weak_learner import WeakEncoder

if TYPE_CHECKING:
    from despur.training.trained import Trained

Artifact = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class RunInputs:
    """Each stage adds to it, and hands it on to the next."""

    corpus: Corpus
    pretrained: Pretrained
    weak_encoders: Mapping[WeakLearner, WeakEncoder] = field(default_factory=dict)
    frozen_shards: tuple[NDArray[Any], ...] = ()
    """The frozen states of a split that isn't whole yet. Once it is, they are in the corpus."""
    prepared: Mapping[tuple[str, str], Prepared] = field(default_factory=dict)
    """What came of the terms' recipes, by term and name."""
    untouched: Artifact = field(default_factory=dict)
    """By split, the head's outputs before any training."""
    artifacts: Mapping[str, Artifact] = field(default_factory=dict)
    """Those of any other stages, by their names. Terms find them in their `Context`."""
    trained: "Trained | None" = None

    def with_untouched(self, outputs: Artifact) -> "RunInputs":
        """Those splits are then scored against these outputs too."""
        splits, target = dict(self.corpus.splits), self.corpus.target
        for name, outputs_nk in outputs.items():
            split = splits[scored := name.removesuffix(EDITS)]
            if split.gold is None or split.role == "train":
                continue
            if name == scored:
                gold = split.gold.with_untouched(target.predictions(outputs_nk))
            else:
                logits_ec = target.of_classes().predictions(outputs_nk)
                gold = split.gold.with_edited(logits_ec, untouched=True)
            splits[scored] = replace(split, gold=gold)
        corpus = replace(self.corpus, splits=splits)
        return replace(self, corpus=corpus, untouched={**self.untouched, **outputs})
