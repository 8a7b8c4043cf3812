"""Trains against a biased model, so that what that model already knows earns nothing.

p holds the main model's probabilities, b the biased model's, and y is the label. Only p is
evaluated and exported. A row's task loss becomes

    reweight    − w · log p_y, with w = 1 − b_y over its mean in the batch
    product     − log softmax(log p + log b)_y
    mixin       − log softmax(log p + g · log b)_y + entropy_weight · H(softmax(g · log b)),
                with g = softplus(linear(Z))
    confidence  − Σ_k s_k · log p_k, with s = softmax((1 − b_y) · log t), for a teacher t that was
                fine-tuned plainly

plus `plain_weight` times the ordinary − log p_y. Before all that, b is calibrated on rows that the
biased model didn't train on, if asked, and becomes softmax(strength · log b).

With `source: attribute`, b is the share of each label among the training rows with that attribute.

`shallow` is calibrated on all the rows that it didn't see. The biased model doesn't see the edits
of `augmentation` or `exchange`.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from despur.data.parts import Text
from despur.settings import setting
from despur.terms.auxiliary.calibration import Calibration, calibrated
from despur.terms.auxiliary.overlap import overlap_logits
from despur.terms.auxiliary.recipes import FineTuned, Fitted, Recipe
from despur.terms.auxiliary.weak_learner import WeakLearner, WeakLearnerSettings
from despur.terms.base import Context, Need, Step, Term

_BIASED, _TEACHER = "biased model", "teacher"
_SHALLOW_EPOCHS = 5


@dataclass(frozen=True, kw_only=True)
class BiasModelSettings(WeakLearnerSettings):
    source: Literal["partial_input", "overlap", "weak", "shallow", "attribute"] = setting(
        "partial_input", "What makes the biased model biased."
    )
    combine: Literal["reweight", "product", "mixin", "confidence"] = setting(
        "product", "How it enters the loss."
    )
    calibrate: Calibration = setting("none", "How it is calibrated first.")
    strength: float = setting(1.0, "Its probabilities are raised to this power.", ge=0, le=100)
    anneal_to: float = setting(1.0, "The share of `strength` left at the end.", ge=0, le=1)
    plain_weight: float = setting(0.0, "Weight of the ordinary cross-entropy.", ge=0)
    entropy_weight: float = setting(0.03, "For `mixin`: weight of the entropy.", ge=0)
    held_out: float = setting(0.1, "Share of `train` kept for calibrating.", gt=0, le=0.5)
    text: Text = setting("second", "For `partial_input`: the text of a pair that it sees.")
    rows: int = setting(2000, "For `shallow`: the rows that it trains on.", ge=1)
    epochs: float | None = setting(None, "The biased model's; 5 for `shallow`.", gt=0)
    lr: float | None = setting(None, "The biased model's; by default, the run's.", gt=0)

    @property
    def weak_learner(self) -> WeakLearner | None:
        return super().weak_learner if self.source == "weak" else None


def error_weights(log_b_nc: Tensor, labels_n: Tensor) -> Tensor:
    # 1 − b_y is summed from the other classes, since b_y may round to 1 on every row.
    log_w_n = log_b_nc.scatter(1, labels_n[:, None], -math.inf).logsumexp(1)
    w_n = (log_w_n - log_w_n.max()).exp()
    return w_n / w_n.mean()


def reweight(logits_nc: Tensor, log_b_nc: Tensor, labels_n: Tensor) -> Tensor:
    losses_n = F.cross_entropy(logits_nc, labels_n, reduction="none")
    return error_weights(log_b_nc, labels_n) * losses_n


def product(logits_nc: Tensor, log_b_nc: Tensor, labels_n: Tensor) -> Tensor:
    return F.cross_entropy(logits_nc + log_b_nc, labels_n, reduction="none")


def entropy(logits_nc: Tensor) -> Tensor:
    return -(logits_nc.softmax(1) * logits_nc.log_softmax(1)).sum(1)


def confidence(logits_nc: Tensor, log_b_nc: Tensor, labels_n: Tensor, teacher_nc: Tensor) -> Tensor:
    power_n1 = 1 - log_b_nc.gather(1, labels_n[:, None]).exp()
    return F.cross_entropy(logits_nc, (power_n1 * teacher_nc).softmax(1), reduction="none")


class BiasModel(Term[BiasModelSettings]):
    settings_type = BiasModelSettings
    needs = frozenset({"class_labels", "task_loss"})

    log_b: Tensor
    teacher: Tensor
    absent_c: Tensor

    @classmethod
    def needs_with(cls, settings: BiasModelSettings) -> frozenset[Need]:
        needs = set(cls.needs)
        if settings.source in ("partial_input", "overlap"):
            needs.add("text_pair")
        if settings.source == "attribute":
            needs |= {"train_groups", "label_prior"}
        if settings.combine == "reweight":
            needs.add("several_rows")
        return frozenset(needs)

    @classmethod
    def recipes(cls, settings: BiasModelSettings, train_rows: int) -> dict[str, Recipe]:
        rows, epochs = None, settings.epochs
        if settings.source == "shallow":
            rows, epochs = min(settings.rows, train_rows // 2), epochs or _SHALLOW_EPOCHS
        elif settings.calibrate != "none":
            rows = train_rows - math.ceil(settings.held_out * train_rows)
        rows = None if rows is None else max(1, rows)
        biased: Recipe = FineTuned(
            rows=rows,
            text=settings.text if settings.source == "partial_input" else None,
            weak_learner=settings.weak_learner,
            epochs=epochs,
            lr=settings.lr,
        )
        if settings.source == "overlap":
            biased = Fitted(name="overlap", rows=rows, fit=overlap_logits)
        recipes = {} if settings.source == "attribute" else {_BIASED: biased}
        return recipes | ({_TEACHER: FineTuned()} if settings.combine == "confidence" else {})

    def __init__(self, settings: BiasModelSettings, context: Context) -> None:
        super().__init__(settings, context)
        labels_n = torch.tensor(context.train_labels).long()
        if biased := context.prepared.get(_BIASED):
            log_b = torch.tensor(biased.logits_nc).log_softmax(1)
            log_b = calibrated(log_b, labels_n, torch.tensor(~biased.seen_n), settings.calibrate)
        else:
            log_b = context.log_prior_nc
        counts_c = labels_n.bincount(minlength=log_b.shape[1])
        self._commonest = float(counts_c.max() / len(labels_n))
        # A checkpoint leaves these out, since they follow from the seed and the settings.
        self.register_buffer("log_b", log_b, persistent=False)
        self.register_buffer("absent_c", counts_c == 0, persistent=False)
        if settings.combine == "confidence":
            teacher = torch.tensor(context.prepared[_TEACHER].logits_nc)
            self.register_buffer("teacher", teacher, persistent=False)
        if settings.combine == "mixin":
            self.gate = nn.Linear(context.model.width, 1)

    def trained_with_head(self) -> Iterable[Tensor]:
        return self.parameters()

    def row_losses(self, step: Step) -> Tensor:
        settings, batch, logits_nc = self.settings, step.batch, step.output.logits_nc
        assert batch.labels_n is not None
        rows_n, labels_n = batch.send(batch.rows_n), batch.send(batch.labels_n)
        log_b_nc = self.log_b[rows_n]
        self.context.log("accuracy", (log_b_nc.argmax(1) == labels_n).float().mean())
        self.context.log("label_probability", log_b_nc.gather(1, labels_n[:, None]).exp().mean())
        log_b_nc = self._annealed(log_b_nc, step)

        if settings.combine == "reweight":
            losses_n = reweight(logits_nc, log_b_nc, labels_n)
        elif settings.combine == "confidence":
            losses_n = confidence(logits_nc, log_b_nc, labels_n, self.teacher[rows_n])
        else:
            gate_n1: Tensor | float = 1.0
            if settings.combine == "mixin":
                gate_n1 = F.softplus(self.gate(step.output.features_nd))
                self.context.log("gate", gate_n1.mean())
            # If b alone ruled out a class that `train` lacks, p would be free to predict it.
            losses_n = product(logits_nc, gate_n1 * log_b_nc * ~self.absent_c, labels_n)
            if settings.combine == "mixin":
                losses_n = losses_n + settings.entropy_weight * entropy(gate_n1 * log_b_nc)
        return losses_n + settings.plain_weight * step.losses_n

    def weights_within_losses(self, step: Step) -> Tensor | None:
        settings, batch = self.settings, step.batch
        if settings.combine != "reweight":
            return None
        assert batch.labels_n is not None
        log_b_nc = self._annealed(self.log_b[batch.send(batch.rows_n)], step)
        return error_weights(log_b_nc, batch.send(batch.labels_n)) + settings.plain_weight

    def _annealed(self, log_b_nc: Tensor, step: Step) -> Tensor:
        done = step.number / max(1, self.context.total_steps - 1)
        strength = self.settings.strength * (1 - (1 - self.settings.anneal_to) * done)
        return (strength * log_b_nc).log_softmax(1)

    def warnings(self, curves: Mapping[str, Sequence[float]]) -> list[str]:
        accuracy = sum(curves["accuracy"]) / len(curves["accuracy"])
        if accuracy < self._commonest + 0.01 and self.settings.source != "attribute":
            return ["the biased model is no better than the commonest label, so it found no bias"]
        if accuracy > 0.99:
            return ["the biased model is right on almost every row, which leaves little to learn"]
        return []


TERM = BiasModel
