"""A config: every setting of a training, but for the seed."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, get_args

from despur import catalogue
from despur.hashing import digest
from despur.metrics.classification import groups_of
from despur.metrics.metric import parts
from despur.models.hardware import Precision
from despur.models.pretrained import ModelSettings
from despur.settings import Scope, Settings, in_id, setting, stated
from despur.tasks.base import Role, Split, Task, TaskData
from despur.terms.base import Need

ID_VERSION = 1
DEFAULT_EPOCHS = 3


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Settings):
    steps: int | None = setting(None, "Task steps. Give this or `epochs`.", ge=0)
    epochs: float | None = setting(None, "Passes over `train`; 3 if `steps` isn't given.", ge=0)
    batch_size: int = setting(32, "Rows that the encoder and the terms see together.", ge=1)
    accumulation: int = setting(1, "Batches whose gradients are averaged in one step.", ge=1)
    lr: float = setting(2e-5, "The encoder's peak learning rate (AdamW).", gt=0)
    head_lr: float | None = setting(None, "The head's; the encoder's if not given.", gt=0)
    warmup: float = setting(0.1, "Share of the steps in which the rates rise from 0.", ge=0, le=1)
    warmup_steps: int | None = setting(None, "The same as a count, in place of `warmup`.", ge=0)
    decay: Literal["linear", "cosine", "none"] = setting("linear", "How the rates then fall to 0.")
    weight_decay: float = setting(0.01, "For matrices; not for biases and norms.", ge=0)
    clip: float = setting(1.0, "Largest gradient norm. At 0 there is no clipping.", ge=0)
    top_layers: int | None = setting(None, "Train only the head and this many layers.", ge=0)
    frozen_dropout: bool = setting(
        False, "Apply dropout in the frozen layers too, so that they can't be computed once."
    )
    frozen_cache_gb: float = setting(
        20.0, "The most that the frozen layers' stored states may take.", scope="free", ge=0
    )
    keep: Literal["last", "best"] = setting(
        "last", "The model at the last step, or the best on dev by `select`.", added=True
    )
    eval_every: int | None = setting(
        None, "Also evaluate `dev` splits at this interval.", scope="free", ge=1
    )
    log_every: int = setting(10, "Steps averaged into each point of a curve.", scope="free", ge=1)
    precision: Literal["auto", "fp32", "bf16"] = setting(
        "auto", "bf16 where that is faster.", scope="study"
    )
    eval_precision: Literal["auto", "fp32", "mixed", "bf16"] = setting(
        "auto",
        "For `dev` and `test`. `mixed` is bf16, and makes the decisions of fp32.",
        scope="study",
    )
    packed_distilbert: bool = setting(
        True, "Train DistilBERT on the fast path, which draws other dropout masks.", scope="study"
    )
    threads: int | None = setting(
        None, "CPU threads per run; by default, its CPUs.", scope="study", ge=1, le=1024
    )

    def __post_init__(self) -> None:
        if self.steps is not None and self.epochs is not None:
            raise ValueError("give `steps` or `epochs`, not both")

    @property
    def scored_in(self) -> Precision:
        return "fp32" if self.eval_precision == "auto" else self.eval_precision

    def precision_for(self, role: Role) -> Precision | None:
        """In which what runs share of a split is computed. None leaves it to the hardware."""
        precision = self.scored_in if role in ("dev", "test") else self.precision
        if precision == "mixed":
            # It is computed only once, and close rows are scored again from it.
            return "fp32"
        return None if precision == "auto" else precision

    @property
    def leaves_untouched(self) -> bool:
        return 0 in (self.steps, self.epochs)

    def total_steps(self, rows: int) -> int:
        if self.leaves_untouched:
            return 0
        batches = (self.epochs or DEFAULT_EPOCHS) * math.ceil(rows / self.batch_size)
        return self.steps or max(1, math.ceil(batches / self.accumulation - 1e-9))

    def total_warmup(self, rows: int) -> int:
        if self.warmup_steps is not None:
            return self.warmup_steps
        return math.ceil(self.warmup * self.total_steps(rows) - 1e-9)

    def rate_factor(self, step: int, rows: int) -> float:
        """The share of the peak learning rates at a step, counted from 0."""
        warmup = self.total_warmup(rows)
        if step < warmup:
            return step / warmup
        done = (step - warmup) / (self.total_steps(rows) - warmup)
        if self.decay == "cosine":
            return (1 + math.cos(math.pi * done)) / 2
        return 1 - done if self.decay == "linear" else 1


@dataclass(frozen=True)
class Config:
    task: Task
    model: ModelSettings
    train: TrainSettings
    method: Mapping[str, Settings]
    select: str | None = None
    """The dev SPLIT/METRIC that the run itself may go by; the task's if None."""

    def needs(self) -> frozenset[Need]:
        by_term = (catalogue.component("terms", n).needs_with(s) for n, s in self.method.items())
        return frozenset[Need]().union(*by_term)

    def refits(self) -> bool:
        return bool(self.needs() & {"fit_on_train", "fit_on_dev", "fixed_refit"})

    def until_refit(self) -> "Config":
        """What is trained. Configs that differ only in how they refit the head have one."""
        terms = {n: catalogue.component("terms", n).in_training(s) for n, s in self.method.items()}
        return replace(self, method={n: s for n, s in terms.items() if s is not None})

    def reads_dev(self) -> bool:
        return self.train.keep == "best" or "fit_on_dev" in self.needs()

    def document(self) -> dict[str, Any]:
        """The config as a config file holds it."""
        return {
            "task": asdict(self.task),
            "model": asdict(self.model),
            "train": asdict(self.train),
            "method": {name: asdict(settings) for name, settings in self.method.items()},
        } | ({"select": self.select} if self.select else {})


def config_id(config: Config, data: TaskData, pretrained: str) -> str:
    """A hash of what training reads, given the pretrained model's identity.

    A setting that holds None is left out, and so is an `added` one at its default.
    """
    train, aux = data.with_role("train"), data.with_role("aux")
    assert train is not None
    # A schedule counts by its steps and rates, however they were given.
    settings = in_id(config.train) | {
        "epochs": None,
        "warmup": None,
        "steps": config.train.total_steps(len(train)),
        "warmup_steps": config.train.total_warmup(len(train)),
        "head_lr": config.train.head_lr or config.train.lr,
    }
    # Released ids say nothing of it, and stand for dropout in every layer.
    if config.train.top_layers is None or config.train.frozen_dropout:
        settings["frozen_dropout"] = None
    return digest(
        {
            "version": ID_VERSION,
            "data": [train.fingerprint, None if aux is None else aux.fingerprint, len(data.labels)],
            "model": [pretrained, *config.model.shaping()],
            "train": settings,
            "method": {
                name: stated(type(term_settings), asdict(term_settings), *get_args(Scope))
                for name, term_settings in config.method.items()
            },
            "head": data.target.identity(),
            "swapped": data.swapped and data.swapped.fingerprint,
            "groups": _grouping(train) if "train_groups" in config.needs() else None,
            "dev": _dev_read(config, data) if config.reads_dev() else None,
        }
    )


def _dev_read(config: Config, data: TaskData) -> list[str | None]:
    select = str(config.select or data.select)
    dev = data.splits[parts(select)[0]]
    return [select, dev.fingerprint, _grouping(dev)]


def _grouping(split: Split) -> str:
    groups = groups_of(split.gold)
    clusters = b"" if split.clusters is None else split.clusters.astype("<i8").tobytes()
    return hashlib.sha256((groups.content() if groups else b"") + clusters).hexdigest()[:16]
