"""What a term is: one addition to the training objective.

    loss = mean(product of the terms' row weights × the rows' task losses) + the terms' penalties

One term may choose the batch's rows, one rewrite the batch, one replace the rows' task losses, and
one what the head reads. After training, a term may refit the head's last layer.

The loop seeds torch with a stream of the term's own before it builds or calls a term. A term never
reads a tensor's value on the host inside a step.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, Protocol, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from despur.data.batches import Batch, Shuffled
from despur.data.tokens import Integers, Tokens
from despur.metrics.classification import Labels
from despur.metrics.evaluator import Floats
from despur.metrics.groups import Groups
from despur.models.base import Model, Output
from despur.settings import Settings
from despur.targets.last_layer import LastLayer
from despur.terms.auxiliary.recipes import Logits, Mask, Prepared, Recipe
from despur.terms.auxiliary.weak_learner import WeakLearner

Need = Literal[
    "aux",
    "class_labels",
    "text_pair",
    "swaps",  # An edited copy of `train`, such as one with the genders swapped.
    "word_list",  # To know which rows of `train` have a listed word.
    "pairs",  # Excerpts of `train` with and without such words.
    "whole_rows",  # One encoded row for each row of the split.
    "several_rows",  # More than one in a batch.
    "saliency",  # The task loss's gradient at the embeddings.
    "frozen_saliency",  # The same at the frozen layers' states.
    "train_groups",  # Every training row's attribute.
    "label_prior",  # An attribute that doesn't settle the label.
    "dev_groups",  # The attribute of some rows of the `select` split.
    "infers_groups",  # To give both of those to the other terms.
    "untouched",  # The model's outputs on `train` before any training.
    "fit_on_train",  # To `refit` on the rows of `train` that it `holds_out`.
    "fit_on_dev",  # To `refit` on the `select` split.
    "fixed_refit",  # To `refit` without any rows.
    "last_layer",  # To replace it altogether, by `refit`.
    "rows",  # To choose them, by `rows`.
    "batch",  # To replace it, by `rewrite`.
    "task_loss",  # To replace it, by `row_losses`.
    "head_input",  # To replace it, by `into_head`.
]

Stream = Callable[[str | int], np.random.Generator]


class Optimiser(Protocol):
    def minimise(self, loss: Tensor) -> None:
        """Takes one step, leaving no gradient in any other parameter."""


@dataclass(frozen=True)
class Context:
    """What the loop lends to a term for the length of a run."""

    model: Model
    device: torch.device
    train_tokens: Tokens
    train_labels: Integers | None
    aux_tokens: Tokens | None
    batch_size: int
    total_steps: int
    batches: Callable[[Literal["train", "aux"], str], Shuffled]
    """A named stream of batches of a split, apart from the one that the task trains on."""
    optimiser: Callable[[Iterable[Tensor], float], Optimiser]
    """An optimiser of the term's own, given parameters and a learning rate."""
    log: Callable[[str, Tensor], None]
    stream: Stream
    """A named random stream of the term's own, on the host."""
    prepared: Mapping[str, Prepared]
    """What came of the term's recipes."""
    artifacts: Mapping[str, Mapping[str, NDArray[Any]]]
    """The arrays that other stages made before the run, by the stages' names."""
    weak_model: Callable[[WeakLearner], tuple[Model, Tokens]]
    """A new classifier on the term's own encoder, and `train` as that encoder reads it."""
    classes: int
    groups: Groups | None
    """Those of `train`."""
    train_clusters: Integers | None
    untouched_nk: Logits | None = None
    """The head's outputs on `train` before any training, if a term needs `untouched`."""
    decider: Labels | None = None
    """Turns class logits on `train` into decisions, and has its `pairs` and `unlisted` rows."""
    edited_tokens: Tokens | None = None
    """The texts of those pairs."""
    untouched_edited_ek: Logits | None = None

    @property
    def train_rows(self) -> int:
        return len(self.train_tokens)

    @property
    def train_groups(self) -> Integers:
        assert self.groups is not None
        return self.groups.partition_n

    @property
    def log_prior_nc(self) -> Tensor:
        """log p(class | attribute), for each training row."""
        assert self.groups is not None
        return torch.tensor(self.groups.log_prior_nc()).float()


@dataclass(frozen=True)
class Step:
    """One batch's forward pass."""

    number: int
    """Task steps taken before this one."""
    part: int
    """The batch's place among those that the step accumulates."""
    batch_number: int
    batch: Batch
    output: Output
    losses_n: Tensor
    original: Batch
    """The batch before any term rewrote it."""
    beside: tuple[Batch, Output] | None = None
    """The rows that a term's `beside` gave, if they went through the model with the batch."""


def _likeliest(logits_nc: Floats) -> Integers:
    return np.asarray(logits_nc.argmax(1))


@dataclass(frozen=True)
class HeldOut:
    """Rows that the encoder didn't train on, for a term that refits the head's last layer."""

    inputs_nh: Floats
    """What the last layer reads."""
    labels_n: Integers
    groups_n: Integers | None = None
    score: Callable[[Integers], float] | None = None
    """Of each row's predicted class, by the job's `select`. More is better."""
    decide: Callable[[Floats], Integers] = _likeliest
    """Each row's class, from a layer's logits."""
    positive: int | None = None


S = TypeVar("S", bound=Settings)


class Term(nn.Module, Generic[S]):
    settings_type: ClassVar[type[Any]]
    needs: ClassVar[frozenset[Need]] = frozenset()
    lr: float | None = None
    """The peak rate of the parameters that are `trained_with_head`, if not the head's."""

    def __init__(self, settings: S, context: Context) -> None:
        super().__init__()
        self.settings = settings
        self.context = context

    @classmethod
    def needs_with(cls, settings: S) -> frozenset[Need]:
        return cls.needs

    @classmethod
    def recipes(cls, settings: S, train_rows: int) -> dict[str, Recipe]:
        """The models to train before the run, by the names that a user is shown."""
        return {}

    @classmethod
    def in_training(cls, settings: S) -> S | None:
        """Its settings as far as training depends on them. None if it only refits afterwards."""
        return settings

    def rows(self, batch_number: int) -> Integers:
        """The rows of `train` that make up this batch."""
        raise NotImplementedError

    def rewrite(self, batch: Batch) -> Batch:
        """The batch that the task trains on in this one's place."""
        return batch

    def beside(self, batch: Batch, batch_number: int) -> Batch | None:
        """Other rows that it will encode in this step. On a GPU they may share the batch's pass."""
        return None

    def into_head(self, features_nd: Tensor, batch_number: int) -> Tensor:
        """Called inside the model's forward pass, so torch's generator is dropout's: leave it."""
        return features_nd

    def row_losses(self, step: Step) -> Tensor:
        return step.losses_n

    def weights_within_losses(self, step: Step) -> Tensor | None:
        """The weights that `row_losses` has applied already. They are only reported."""
        return None

    def row_weights(self, step: Step) -> Tensor | None:
        return None

    def penalty(self, step: Step) -> Tensor | None:
        return None

    def trained_with_head(self) -> Iterable[Tensor]:
        """The term's parameters that minimise the same loss as the model."""
        return ()

    def folded(self) -> dict[str, Tensor]:
        """The model's parameters that differ when it is evaluated or exported without the term."""
        return {}

    def holds_out(self) -> Mask:
        """The rows of `train` that `rows` never gives."""
        raise NotImplementedError

    @classmethod
    def refit(cls, settings: S, layer: LastLayer, rows: HeldOut, stream: Stream) -> LastLayer:
        """The layer that is evaluated and exported in this one's place.

        It has no term to look at, since another run may have done the training.
        """
        return layer

    def state(self) -> dict[str, Tensor]:
        """All that a checkpoint must hold, but for the optimisers."""
        return dict(self.state_dict())

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.load_state_dict(state)

    def warnings(self, curves: Mapping[str, Sequence[float]]) -> list[str]:
        """What went quietly wrong, judged from the values that the term logged."""
        return []
