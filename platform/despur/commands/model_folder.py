"""Writes a run's model for `export` and `train`, and checks it against what the run predicted."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from torch import Tensor

from despur.errors import InputError, StudyError, Tell, describe
from despur.metrics.evaluator import Floats
from despur.models.changes import stored_threshold
from despur.models.checksums import DamagedModelError
from despur.models.classifier import Classifier
from despur.models.export import change_tokenizer, write_model
from despur.models.inputs import Inputs
from despur.storage.predictions import read_logits, read_predictions, read_rows
from despur.storage.records import Record
from despur.targets.base import Target

_ROWS_CHECKED, _ROWS_CHECKED_WITHOUT_CHECKSUMS = 256, 4096
_MOST_DIFFERENCE_IN_FP32, _MEAN_DIFFERENCE_IN_BF16 = 0.005, 0.05


@dataclass(frozen=True)
class RunOutputs:
    """What a run said of some rows."""

    texts: Sequence[Sequence[str]]
    """One column, or two."""
    probabilities_nk: Floats
    """Of the run's outputs. Only 0 and 1 unless `has_logits`."""
    has_logits: bool

    @classmethod
    def read(
        cls, study: Path, record: Record, target: Target, refits: Callable[[], bool]
    ) -> "RunOutputs | None":
        """Of its test rows, or else of dev. None if the run's last layer gave no stored output.

        A method that `refits` that layer on dev scores each dev row with a layer fitted without it.
        """
        splits = {name: split for name, split in record.splits.items() if split.role == "test"}
        if not target.outputs or (not splits and refits()):
            return None
        rows: list[tuple[str, Any]] = []
        parts, has_logits = [], True
        labels = target.outputs
        column = "logits" if labels == target.classes else "outputs"
        for name, split in (splits or record.splits).items():
            if (table := read_rows(study, split.fingerprint)) is None:
                continue
            if (outputs_nk := read_logits(study, record.key, name, column)) is not None:
                parts.append(target.probabilities(outputs_nk.astype(float)))
            elif (said := _predicted(study, record, name)) and set(said) <= set(labels):
                parts.append(np.equal.outer(said, list(labels)).astype(float))
                has_logits = False
            else:
                continue
            rows += zip(table["text"].to_pylist(), table["text_pair"].to_pylist(), strict=True)
        if not rows:
            raise DamagedModelError(f"{study} lacks the predictions that would vouch for the model")
        first, second = zip(*rows, strict=True)
        return cls([first] if second[0] is None else [first, second], np.vstack(parts), has_logits)

    def check(self, model: Classifier, order: Sequence[int], *, rows: int, exact: bool) -> None:
        """`order` is the run's number for each of the model's outputs."""
        # From the shortest row to the longest, so that a wrong cut shows.
        by_length = np.argsort([sum(map(len, row)) for row in zip(*self.texts, strict=True)])
        chosen = by_length[np.unique(np.linspace(0, len(by_length) - 1, rows).astype(int))]
        given_nk = model.probabilities([[column[row] for row in chosen] for column in self.texts])
        stored_nk = self.probabilities_nk[chosen][:, order]
        if self.has_logits:
            differences_n = np.abs(given_nk - stored_nk).max(1)
        else:
            differences_n = given_nk.max(1) - (given_nk * stored_nk).sum(1)
        if exact:
            agrees = differences_n.max() <= _MOST_DIFFERENCE_IN_FP32
        else:
            agrees = differences_n.mean() <= _MEAN_DIFFERENCE_IN_BF16
        if not agrees:
            raise DamagedModelError(
                f"on {len(chosen):,} rows, the model's probabilities differ from its run's by up "
                f"to {differences_n.max():.3f}"
            )


def _predicted(study: Path, record: Record, split: str) -> list[str]:
    if (table := read_predictions(study, record.key)) is None:
        return []
    return [row["prediction"] for row in table.to_pylist() if row["split"] == split]


@dataclass(frozen=True)
class TrainedModel:
    config: Mapping[str, Any]
    """As a config file holds it."""
    target: Target | None
    """None for coreference."""
    encoder: Mapping[str, bytes]
    """The files of the pretrained model's config and tokenizer."""
    weights: Mapping[str, Tensor]
    inputs: Inputs
    outputs: RunOutputs | None
    has_checksums: bool = True
    truncation_side: str | None = None
    """Where the run cut rows, if not where its tokenizer does."""


def write_checked(folder: Path, model: TrainedModel, tell: Tell) -> None:
    """Raises `DamagedModelError` unless the library's plain classifier repeats the run."""
    settings, length = model.config["model"], model.config["model"]["max_length"]
    try:
        written = write_model(
            folder, model.encoder, model.weights, model.target, length, settings.get("labels")
        )
        if model.truncation_side:
            change_tokenizer(folder, truncation_side=model.truncation_side)
        _inputs(model, written.order, Inputs.read(folder)).write(folder)
        if model.outputs is not None:
            rows = _ROWS_CHECKED if model.has_checksums else _ROWS_CHECKED_WITHOUT_CHECKSUMS
            exact = model.config["train"].get("eval_precision") not in ("bf16", "mixed")
            model.outputs.check(
                Classifier(folder, "the model"), written.order, rows=rows, exact=exact
            )
    except (InputError, StudyError) as error:
        raise DamagedModelError(str(error)) from None
    if (original := written.original_length) in (None, length):
        return
    if model.outputs and written.longest_row(model.outputs.texts) <= min(original, length):
        change_tokenizer(folder, model_max_length=original)
    else:
        tell(
            f"The model reads {length} tokens, as `model.max_length` made it do in training and "
            f"scoring. The classifier that it came from reads {original}."
        )


def _inputs(model: TrainedModel, order: Sequence[int], of_start: Inputs) -> Inputs:
    """`order` is the run's number for each of the model's outputs."""
    threshold, added = stored_threshold(model.weights)
    return replace(
        model.inputs,
        labels=tuple(model.target.outputs[number] for number in order) if model.target else (),
        # A model that started from an export has seen that one's rows too.
        seen=tuple(dict.fromkeys([*model.inputs.seen, *of_start.seen])),
        threshold=threshold,
        positive=tuple(output for output, number in enumerate(order) if number in added),
    )


@contextmanager
def whole_or_not_at_all(folder: Path) -> Iterator[Path]:
    """A folder to fill, which then takes the place of `folder` unless it is left empty."""
    partial = folder.with_name(f".{os.urandom(8).hex()}.partial")
    partial.mkdir(parents=True)
    try:
        yield partial
        if any(partial.iterdir()):
            partial.replace(folder)
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or describe(error)
        raise StudyError(
            f"{folder}: could not be written ({cause}), and no part of it is left"
        ) from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def check_unused(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out}: already exists and isn't empty; choose another folder")
