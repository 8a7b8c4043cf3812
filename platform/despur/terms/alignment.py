"""Makes `train` and `aux` look alike to a critic (distribution difference regularisation).

The loss gains beta · distance(encoded `train` batch, encoded `aux` batch). A critic f estimates the
distance. Critic steps change only the critic, and task steps only the encoder and the head.

The paper's printed signs contradict each other. We follow its intent:

    js             f minimises C, its mean cross-entropy on `train` plus that on `aux`.
                   The encoder minimises log 4 − C, which at the best f is twice the JS divergence.
    nonsaturating  The same f. The encoder minimises C with the two labels exchanged.
    wasserstein    f maximises mean f(train) − mean f(aux) − 10 · mean (‖∇f‖ − 1)², with ∇f
                   taken at the two batches' own points. The encoder minimises the first two terms.
    mmd            No critic. The encoder minimises the unbiased estimate of the squared maximum
                   mean discrepancy between the two batches' Z. The paper only names this one.

The paper's critic is a transformer layer and an MLP, and each of its steps encodes fresh batches.
`critic: mlp` and `critic_batches: recent` are ours, and cost less than half as much.

This removes a feature only if it is more or less common in `aux` than in `train`. If only its link
to the label differs, the critic has nothing to see.
"""

import math
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from despur.data.batches import Batch
from despur.models.base import Output
from despur.settings import Settings, setting
from despur.stats.mmd import mmd
from despur.terms.base import Context, Need, Step, Term


@dataclass(frozen=True, kw_only=True)
class AlignmentSettings(Settings):
    distance: Literal["js", "nonsaturating", "wasserstein", "mmd"] = setting(
        "js", "What the encoder minimises. `nonsaturating` is a variant of `js`."
    )
    beta: float = setting(5.0, "Weight of the distance.", ge=0)
    critic_ratio: float = setting(
        4.0, "Critic steps per task step; may be a fraction.", gt=0, le=100
    )
    critic_lr: float = setting(1e-3, "The critic's learning rate, which stays constant.", gt=0)
    critic: Literal["mlp", "transformer"] = setting(
        "mlp", "An MLP on [CLS], or a transformer layer over all tokens before it."
    )
    critic_width: int = setting(128, "Hidden features of the critic's MLP.", ge=1, le=65_536)
    critic_batches: Literal["recent", "fresh"] = setting(
        "recent", "Critic steps reuse the latest task steps' features, or encode new batches."
    )
    critic_memory: int = setting(
        1, "For `recent`: how many of the latest batches the critic takes in turn.", ge=1, le=100
    )
    gradient_penalty: float = setting(10.0, "For `wasserstein`: weight of (‖∇f‖ − 1)².", ge=0)


class Points(NamedTuple):
    """Encoded rows as the critic reads them: [CLS] alone (l = 1), or every token."""

    states_nld: Tensor
    padding_nl: Tensor

    def detach(self) -> "Points":
        return Points(self.states_nld.detach(), self.padding_nl)


def critic_loss(
    critic: Callable[[Points], Tensor], train: Points, aux: Points, settings: AlignmentSettings
) -> Tensor:
    if settings.distance != "wasserstein":
        return cross_entropy(critic(train), critic(aux))
    train, aux = (
        Points(p.states_nld.detach().requires_grad_(), p.padding_nl) for p in (train, aux)
    )
    train_n, aux_n = critic(train), critic(aux)
    gradients = torch.autograd.grad(
        train_n.sum() + aux_n.sum(), (train.states_nld, aux.states_nld), create_graph=True
    )
    slopes = torch.cat([torch.linalg.vector_norm(gradient, dim=(1, 2)) for gradient in gradients])
    return aux_n.mean() - train_n.mean() + settings.gradient_penalty * (slopes - 1).square().mean()


def cross_entropy(train_n: Tensor, aux_n: Tensor) -> Tensor:
    """C, for the critic's logits that a row is from `train`."""
    return F.softplus(-train_n).mean() + F.softplus(aux_n).mean()


def distance(train_n: Tensor, aux_n: Tensor, settings: AlignmentSettings) -> Tensor:
    if settings.distance == "js":
        return math.log(4) - cross_entropy(train_n, aux_n)
    if settings.distance == "nonsaturating":
        return cross_entropy(aux_n, train_n)
    return train_n.mean() - aux_n.mean()


def critic_steps(task_steps: int, ratio: float) -> int:
    """How many critic steps go with this many task steps. The first comes before the first."""
    return math.ceil(task_steps * Fraction(ratio).limit_denominator(10**6))


class Critic(nn.Module):
    def __init__(self, width: int, settings: AlignmentSettings) -> None:
        super().__init__()
        self.layer = _LayerAtCls(width) if settings.critic == "transformer" else None
        self.hidden = nn.Linear(width, settings.critic_width)
        self.score = nn.Linear(settings.critic_width, 1)

    def forward(self, points: Points) -> Tensor:
        first_nd = points.states_nld[:, 0] if self.layer is None else self.layer(points)
        scores_n1: Tensor = self.score(F.gelu(self.hidden(first_nd)))
        return scores_n1[:, 0]


class _LayerAtCls(nn.Module):
    """A transformer layer's output at [CLS], the only position that the MLP reads."""

    def __init__(self, width: int) -> None:
        super().__init__()
        heads = width // 64 if width % 64 == 0 else 1
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, points: Points) -> Tensor:
        states_nld, first_n1d = points.states_nld, points.states_nld[:, :1]
        # Asking for the weights avoids the fused kernels, which have no second derivative.
        mixed_n1d, _ = self.attention(
            first_n1d, states_nld, states_nld, key_padding_mask=points.padding_nl, need_weights=True
        )
        first_nd = self.first_norm(first_n1d + mixed_n1d)[:, 0]
        result_nd: Tensor = self.second_norm(first_nd + self.feed_forward(first_nd))
        return result_nd


class Alignment(Term[AlignmentSettings]):
    settings_type = AlignmentSettings
    needs = frozenset({"aux"})

    @classmethod
    def needs_with(cls, settings: AlignmentSettings) -> frozenset[Need]:
        return cls.needs | {"several_rows"} if settings.distance == "mmd" else cls.needs

    def __init__(self, settings: AlignmentSettings, context: Context) -> None:
        super().__init__(settings, context)
        self.critic = Critic(context.model.width, settings).to(context.device)
        self.optimiser = context.optimiser(self.critic.parameters(), settings.critic_lr)
        self.aux = context.batches("aux", "task")
        self.fresh = (context.batches("train", "critic"), context.batches("aux", "critic"))
        self.recent: deque[tuple[Points, Points]] = deque(maxlen=settings.critic_memory)

    def beside(self, batch: Batch, batch_number: int) -> Batch | None:
        # At strength zero, the batch must get the baseline's very dropout.
        return self.aux.beside(batch, batch_number) if self.settings.beta else None

    def penalty(self, step: Step) -> Tensor:
        settings, rewritten = self.settings, step.batch is not step.original
        train = self._encode(step.original) if rewritten else self._read(step.batch, step.output)
        if step.beside:
            aux = self._read(*step.beside)
        else:
            aux = self._encode(self.aux.beside(step.original, step.batch_number))
        if settings.distance == "mmd":
            discrepancy = mmd(train.states_nld[:, 0], aux.states_nld[:, 0])
            self.context.log("distance", discrepancy)
            return settings.beta * discrepancy
        if settings.critic_batches == "recent":
            self.recent.appendleft((train.detach(), aux.detach()))
        self._log(train, aux)
        if step.part == 0:
            first, end = (critic_steps(step.number + i, settings.critic_ratio) for i in (0, 1))
            for number in range(first, end):
                points = self._critic_points(number, age=end - 1 - number)
                self.optimiser.minimise(critic_loss(self.critic, *points, settings))

        return settings.beta * distance(self.critic(train), self.critic(aux), settings)

    @torch.no_grad()
    def _log(self, train: Points, aux: Points) -> None:
        """Before the critic trains on these rows, after which it would tell any two sets apart."""
        train_n, aux_n = self.critic(train), self.critic(aux)
        self.context.log("distance", distance(train_n, aux_n, self.settings))
        self.context.log("critic_auc", ((train_n[:, None] - aux_n).sign().mean() + 1) / 2)

    @torch.no_grad()
    def _critic_points(self, number: int, age: int) -> tuple[Points, Points]:
        if self.settings.critic_batches == "recent":
            return self.recent[age % len(self.recent)]
        batch = self.fresh[0][number]
        return self._encode(batch), self._encode(self.fresh[1].beside(batch, number))

    def _encode(self, batch: Batch) -> Points:
        return self._read(batch, self.context.model(batch))

    def _read(self, batch: Batch, output: Output) -> Points:
        if self.settings.critic == "mlp" or self.settings.distance == "mmd":
            return Points(output.features_nd[:, None], batch.send(np.zeros((len(batch), 1), bool)))
        states_nld, padding_nl = batch.pad(output.states()), ~batch.real_nl
        if not self.context.model.reads_first_token:
            # A decoder's first token has seen nothing of its row, so Z takes the place of [CLS].
            states_nld = torch.cat([output.features_nd[:, None], states_nld], 1)
            padding_nl = np.pad(padding_nl, ((0, 0), (1, 0)))
        return Points(states_nld, batch.send(padding_nl))

    def state(self) -> dict[str, Tensor]:
        recent = [tensor for pair in self.recent for points in pair for tensor in points]
        return super().state() | {f"recent.{i}": tensor for i, tensor in enumerate(recent)}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        parameters = {
            name: tensor for name, tensor in state.items() if not name.startswith("recent.")
        }
        super().restore(parameters)
        recent = [state[f"recent.{i}"] for i in range(len(state) - len(parameters))]
        self.recent.clear()
        for i in range(0, len(recent), 4):
            self.recent.append((Points(*recent[i : i + 2]), Points(*recent[i + 2 : i + 4])))


TERM = Alignment
