"""A classifier for many rows: in full batches, on the fast path, and in the fastest precision."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from despur.data.batches import BUDGET, Batch, by_length
from despur.data.tokens import Tokens, offsets_of
from despur.metrics.evaluator import Floats
from despur.models import hardware
from despur.models.classifier import Classifier, Encoded
from despur.models.close_rows import Rescorer
from despur.models.freezing import Freezing
from despur.models.hardware import Precision
from despur.models.library import ONLY_FP32, close
from despur.models.packed.families import architecture_of
from despur.models.packed.model import PackedModel, is_narrow
from despur.models.pretrained import Pretrained
from despur.models.trained_head import Head
from despur.progress import Advance
from despur.targets.boundaries import Boundary


class FastClassifier(Classifier):
    """`mixed` is fp32 where the hardware, or the model's size, makes bf16 no faster."""

    def __init__(self, folder: Path, name: str | None = None, precision: Precision = "mixed"):
        self.precision, self.rescorer = precision, Rescorer()
        super().__init__(folder, name)

    def outputs(
        self,
        texts: Sequence[Sequence[str]],
        advance: Advance = lambda rows: None,
        boundary: Boundary | None = None,
    ) -> Floats:
        """`boundary` is where the caller's decisions change, if not where the model's own do."""
        self._boundary = boundary or self.boundary
        return super().outputs(texts, advance)

    def _prepare(self) -> None:
        config = self._model.config.to_dict()
        fastest = hardware.best_precision(self._device, narrow=is_narrow(config))
        if self.precision == "mixed" and fastest == "fp32":
            self.precision = "fp32"
        if config["model_type"] in ONLY_FP32:
            self.precision = "fp32"
        self._packed = None
        if architecture_of(config) and not config.get("is_decoder"):
            self._packed = self._packed_model()
        else:
            super()._prepare()
            self._pads = self._ignores_padding()

    def _packed_model(self) -> PackedModel:
        """On the CPU it shares the library's weights."""
        prefix = self._model.base_model_prefix + "."
        arrays = {name: tensor.numpy() for name, tensor in self._model.state_dict().items()}
        encoder = {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}
        head = Head({name: array for name, array in arrays.items() if not name.startswith(prefix)})
        freezing = Freezing(Pretrained(self._model.config.to_dict(), encoder, "", head), 0)
        # It draws a head that it then has no use for, which mustn't move the caller's generator.
        with torch.random.fork_rng([]):
            return PackedModel(freezing, self.target, np.arange(0), self._device, "fp32")

    def _outputs(self, rows: Sequence[Encoded], advance: Advance) -> Floats:
        if self.precision != "mixed":
            return self._in_precision(self.precision, rows, advance)
        if not self.rescorer.pays_for(len(rows)):
            return self._in_precision("fp32", rows, advance)
        return self.rescorer.rescored(
            self._in_precision("mixed", rows, advance),
            self._boundary,
            lambda chosen_n: self._in_precision(
                "fp32", [*compress(rows, chosen_n)], lambda _: None
            ),
        )

    def _in_precision(
        self, precision: Precision, rows: Sequence[Encoded], advance: Advance
    ) -> Floats:
        if self._packed is None:
            with hardware.autocast(self._device, precision):
                return super()._outputs(rows, advance)
        batches = by_length(_tokens(rows), BUDGET[self._device.type], self._device)
        with self._packed.evaluating(precision):
            return np.asarray(self._packed.predict(_counted(batches, advance)), np.float64)

    @torch.inference_mode()
    def _ignores_padding(self) -> bool:
        """Some architectures give a padded row other outputs."""
        if self._end is not None or self._tokenizer.pad_token_id is None:
            return False
        short, long = self._encode([["One.", "One, two and three. " * 3]], counted=False)
        if "attention_mask" not in short:
            return False
        return close(self._forward([short, long])[:1], self._forward([short]))

    def _batches(self, ids: Sequence[Sequence[int]]) -> Iterator[list[int]]:
        if not self._pads:
            yield from super()._batches(ids)
            return
        tokens = _tokens([{"input_ids": array("i", row)} for row in ids])
        for batch in by_length(tokens, BUDGET[self._device.type], self._device):
            yield batch.rows_n.tolist()

    def _forward(self, rows: Sequence[Encoded]) -> Tensor:
        length = max(len(row["input_ids"]) for row in rows)

        def padded(name: str, values: "array[int]") -> "array[int]":
            fill = self._tokenizer.pad_token_id if name == "input_ids" else 0
            return values + array("i", [fill] * (length - len(values)))

        return super()._forward([{name: padded(name, row[name]) for name in row} for row in rows])


def _tokens(rows: Sequence[Encoded]) -> Tokens:
    ids = np.frombuffer(b"".join(row["input_ids"] for row in rows), np.intc)
    lengths = [len(row["input_ids"]) for row in rows]
    seconds = [np.count_nonzero(row.get("token_type_ids", ())) for row in rows]
    return Tokens(ids, offsets_of(lengths), np.subtract(lengths, seconds), ())


def _counted(batches: Iterator[Batch], advance: Advance) -> Iterator[Batch]:
    for batch in batches:
        yield batch
        advance(len(batch))
