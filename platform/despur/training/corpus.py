"""A task's splits, tokenised for one model. This is all the data that a worker gets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import torch

from despur.data.batches import Shuffled
from despur.data.coref.segments import tokenise_documents
from despur.data.tokens import Integers, Tokens, tokenise
from despur.metrics.classification import Labels, decider_of, labels_of
from despur.metrics.evaluator import Evaluator
from despur.metrics.label_columns import LabelColumns
from despur.metrics.metric import Metric, parts
from despur.metrics.unlabelled import Unlabelled
from despur.targets.base import Target
from despur.targets.boundaries import Boundary
from despur.tasks.base import Role, Split, TaskData
from despur.text.labels import positive_class

EDITS = "/edits"
"""After a split's name, that of its pairs' texts. A task's own names have no slash."""
_COPY = "/copy"

Outputs = dict[str, tuple[Evaluator, Any]]


@dataclass(frozen=True)
class EncodedSplit:
    role: Role
    tokens: Tokens
    gold: Evaluator | None
    fingerprint: str
    clusters: Integers | None = None

    @property
    def labels_n(self) -> Integers | None:
        """Each row's class, if rows have one."""
        return classed.labels if (classed := labels_of(self.gold)) else None


@dataclass(frozen=True)
class Corpus:
    target: Target
    splits: Mapping[str, EncodedSplit]
    reachable: Integers
    """The token ids in `train` and `aux`, whatever the method, so that arms compute alike."""
    swaps: Tokens | None = None
    """`train`'s rows, and then their edited copies."""
    aux_is_swapped: bool = False
    """Whether `aux` is those copies."""
    select: str | None = None
    """The task's own."""

    @property
    def labels(self) -> tuple[str, ...]:
        return self.target.classes

    @property
    def train(self) -> EncodedSplit:
        return next(split for split in self.splits.values() if split.role == "train")

    @property
    def train_name(self) -> str:
        return next(name for name, split in self.splits.items() if split.role == "train")

    @property
    def is_unlabelled(self) -> bool:
        return isinstance(self.train.gold, Unlabelled)

    @property
    def aux_name(self) -> str | None:
        return next((name for name, split in self.splits.items() if split.role == "aux"), None)

    @property
    def copy_name(self) -> str | None:
        """Of the split that holds `train`'s edited copies, if there are any."""
        return self.aux_name if self.aux_is_swapped else self.train_name + _COPY

    def with_gold(self, by_split: Mapping[str, Any]) -> Outputs:
        """Each scored split's evaluator, and the predictions that the head's outputs on it make."""
        scored = {}
        for name, outputs in by_split.items():
            if (gold := self.splits[name].gold) is None:
                continue
            if (edited := by_split.get(name + EDITS)) is not None:
                gold = gold.with_edited(self.target.of_classes().predictions(edited))
            scored[name] = gold, self.target.predictions(outputs)
        return scored

    def boundary(self, name: str) -> Boundary | None:
        """Where a split's decisions change, if that is known."""
        gold = self.splits[name.removesuffix(EDITS)].gold
        if not isinstance(gold, Labels | LabelColumns):
            return None
        return self.target.boundary(gold.positive, gold.threshold)

    def with_role(self, role: Role) -> EncodedSplit | None:
        return next((split for split in self.splits.values() if split.role == role), None)

    def selecting(self, select: str | None) -> tuple[str, EncodedSplit, Metric]:
        """The dev split that a config's `select` names, after its name, and the metric."""
        name, metric = parts(str(select or self.select))
        split = self.splits[name]
        assert split.role == "dev"
        assert split.gold is not None
        declared = split.gold.with_untouched(np.zeros(len(split.tokens), int)).declarations()
        return name, split, next(m for m in declared if m.name == metric)

    def shuffled(
        self, role: Role, size: int, device: torch.device, seed: int, purpose: str
    ) -> Shuffled:
        """A named stream of the batches of `train` or `aux`."""
        split = self.with_role(role)
        assert split is not None
        columns = split.gold.columns_nk if isinstance(split.gold, LabelColumns) else None
        swaps = self.swaps if role == "train" else None
        copy = self.splits.get(self.copy_name or "")
        if swaps and copy and copy.tokens.frozen and split.tokens.frozen:
            swaps = replace(swaps, frozen=split.tokens.frozen.followed_by(copy.tokens.frozen))
        is_swapped = role == "aux" and self.aux_is_swapped
        name = f"{role}/{purpose}"
        return Shuffled(
            split.tokens, split.labels_n, size, device, seed, name, swaps, is_swapped, columns
        )


class CorpusTokeniser:
    """Tokenises each distinct split once, however many conditions share it."""

    def __init__(self, tokenizer: Any, max_length: int) -> None:
        self._tokenizer, self._max_length = tokenizer, max_length
        self._known: dict[tuple[str, bool], Tokens] = {}

    def encode(self, data: TaskData, target: Target | None = None) -> Corpus:
        """`target` is the task's own, unless the model's head makes it another."""
        target, splits = target or data.target, {}
        for name, split in {**data.splits, **_edited_splits(data)}.items():
            gold, tokens = split.gold and target.evaluator(split.gold), self._tokens(split)
            if isinstance(gold, Unlabelled) and data.output is not None:
                gold = replace(gold, positive=positive_class(data.output, target.classes, ""))
            splits[name] = EncodedSplit(split.role, tokens, gold, split.fingerprint, split.clusters)
        seen = [split.tokens for split in splits.values() if split.role in ("train", "aux")]
        train, aux = data.with_role("train"), data.with_role("aux")
        swaps, aux_is_swapped = None, False
        if train is not None and data.swapped is not None:
            swaps = self._tokens(_joined(train, data.swapped))
            aux_is_swapped = aux is not None and aux.texts is data.swapped.texts
            seen.append(swaps)
        reachable = reduce(np.union1d, (tokens.vocabulary() for tokens in seen))
        return Corpus(target, splits, reachable, swaps, aux_is_swapped, data.select)

    def _tokens(self, split: Split) -> Tokens:
        answers = split.documents is not None and split.role == "train"
        if (key := (split.fingerprint, answers)) not in self._known:
            tokenizer, length = self._tokenizer, self._max_length
            self._known[key] = (
                tokenise(tokenizer, split.texts, length)
                if split.documents is None
                else tokenise_documents(tokenizer, split.documents, length, answers=answers)
            )
        return self._known[key]


def _edited_splits(data: TaskData) -> dict[str, Split]:
    """As splits of their own, edited rows get frozen states and outputs as any others do."""
    splits, aux = {}, data.with_role("aux")
    for name, split in data.splits.items():
        if (decider := decider_of(split.gold)) and decider.pairs:
            splits[name + EDITS] = Split(split.role, decider.pairs.texts, None)
        if split.role == "train" and data.swapped and aux and aux.texts is not data.swapped.texts:
            splits[name + _COPY] = replace(data.swapped, role="aux", gold=None)
    return splits


def _joined(one: Split, other: Split) -> Split:
    """Only for tokenising: its gold is that of the first half, which the second shares."""
    texts = tuple([*a, *b] for a, b in zip(one.texts, other.texts, strict=True))
    documents = one.documents and [*one.documents, *(other.documents or ())]
    return replace(one, texts=texts, documents=documents)
