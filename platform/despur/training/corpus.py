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
from despur.metrics.classification import labels_of
from despur.metrics.evaluator import Evaluator
from despur.metrics.label_columns import LabelColumns
from despur.metrics.metric import Metric, parts
from despur.targets.base import Target
from despur.tasks.base import Role, Split, TaskData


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
    """`train`'s rows, and then their gender-swapped copies."""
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
        for name, split in data.splits.items():
            gold, tokens = split.gold and target.evaluator(split.gold), self._tokens(split)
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


def _joined(one: Split, other: Split) -> Split:
    """Only for tokenising: its gold is that of the first half, which the second shares."""
    texts = tuple([*a, *b] for a, b in zip(one.texts, other.texts, strict=True))
    documents = one.documents and [*one.documents, *(other.documents or ())]
    return replace(one, texts=texts, documents=documents)
