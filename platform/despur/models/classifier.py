"""A classifier, loaded through the library."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from despur.data.batches import send
from despur.data.encoding import shortened, slow_encodings
from despur.data.readability import UNREADABLE, unknown_shares
from despur.data.tokens import blank_text
from despur.errors import InputError, StudyError, how_many
from despur.metrics.evaluator import Floats
from despur.models import files
from despur.models.adapters import plain_model
from despur.models.hardware import usable_device
from despur.models.inputs import Inputs
from despur.models.pretrained import positions_of, tokenizer_limit
from despur.models.stored_precision import speed_up_inference
from despur.models.trained_head import trained_target, why_no_classifier
from despur.progress import Advance

Encoded = dict[str, "array[int]"]
"""A row as the tokenizer gives it, but in a fifth of the memory that its lists take."""

_BATCH_TOKENS, _TOKENISED_AT_ONCE = 4096, 256


class Classifier:
    """It shares no code with training, so it is also the independent check of an export."""

    def __init__(self, folder: Path, name: str | None = None) -> None:
        where = name or str(folder)
        with plain_model(folder, where) as plain:
            self._tokenizer = files.load_tokenizer(plain, where)
            loaded = files.load_classifier(plain, where)
        if flaw := why_no_classifier(loaded):
            raise InputError(f"{where}: not a trained classifier; {flaw}")
        self._device, self._model = usable_device(), loaded.model.eval()
        config = self._model.config
        try:
            self.target = trained_target(config)
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        self.labels = list(self.target.outputs)
        self.boundary = Inputs.read(folder).boundary(self.target)
        self.max_length = tokenizer_limit(positions_of(self._model), self._tokenizer)
        self._takes_types = getattr(config, "type_vocab_size", None) != 1
        self._end = config.eos_token_id if config.is_encoder_decoder else None
        # A decoder refuses a batch unless it has a padding token, though no row here is padded.
        if getattr(config, "pad_token_id", 0) is None:
            config.pad_token_id = -1
        self._rows = self._empty = self.truncated = self.unreadable = 0
        self._prepare()

    def _prepare(self) -> None:
        speed_up_inference(self._model.to(self._device))

    def probabilities(
        self, texts: Sequence[Sequence[str]], advance: Advance = lambda rows: None
    ) -> Floats:
        """Rows × labels, as `pipeline` gives them. A multi-label model's needn't sum to 1."""
        return self.target.probabilities(self.outputs(texts, advance))

    def outputs(
        self, texts: Sequence[Sequence[str]], advance: Advance = lambda rows: None
    ) -> Floats:
        """The last layer's, for one text column or two."""
        rows = self._encode(texts)
        outputs_nk = self._each_once(rows, advance) if rows else np.empty((0, len(self.labels)))
        if not np.isfinite(outputs_nk).all():
            raise StudyError("the model gives probabilities that aren't numbers")
        self._rows += len(rows)
        self._empty += sum(not all(row) for row in zip(*texts, strict=True))
        return outputs_nk

    def _each_once(self, rows: Sequence[Encoded], advance: Advance) -> Floats:
        """Rows with the same tokens share one pass."""
        first_of: dict[bytes, int] = {}
        firsts_n = [
            first_of.setdefault(b"".join(row.values()), number) for number, row in enumerate(rows)
        ]
        distinct, places_n = np.unique(firsts_n, return_inverse=True)
        outputs_nk = self._outputs([rows[number] for number in distinct], advance)
        if repeats := len(rows) - len(distinct):
            advance(repeats)
        return np.asarray(outputs_nk[places_n])

    @torch.inference_mode()
    def _outputs(self, rows: Sequence[Encoded], advance: Advance) -> Floats:
        order, outputs = [], []
        for batch in self._batches([row["input_ids"] for row in rows]):
            order += batch
            outputs.append(self._forward([rows[row] for row in batch]))
            advance(len(batch))
        # This is the only wait for a GPU.
        return torch.cat(outputs).cpu().double().numpy()[np.argsort(order)]

    def _forward(self, rows: Sequence[Encoded]) -> Tensor:
        inputs = {
            name: send(np.array([row[name] for row in rows], np.int64), self._device)
            for name in rows[0]
            if name != "token_type_ids" or self._takes_types
        }
        outputs_nk: Tensor = self._model(**inputs).logits
        return outputs_nk

    def _batches(self, ids: Sequence[Sequence[Any]]) -> Iterator[list[int]]:
        """Rows of one length, and for BART and its kin with equally many end tokens.

        With no padding, no row can change another's outputs, whatever the architecture and the
        tokenizer's settings.
        """
        shapes = [(len(row), row.count(self._end)) for row in ids]
        order = sorted(range(len(ids)), key=shapes.__getitem__)
        for (length, _), group in groupby(order, shapes.__getitem__):
            alike, size = list(group), max(1, _BATCH_TOKENS // length)
            for start in range(0, len(alike), size):
                yield alike[start : start + size]

    def notes(self) -> Iterator[str]:
        """On the rows so far."""
        if self._empty:
            rows = how_many(self._empty, "row has", "rows have")
            yield f"{rows} an empty text. Such rows are predicted too."
        if self.truncated:
            rows = how_many(self.truncated, "row is", "rows are")
            yield f"{rows} read only up to {self.max_length} tokens."
        if self.unreadable:
            yield (
                f"The model can't read {self.unreadable:,} of {how_many(self._rows, 'row')}: "
                "most of their text is unknown to its tokenizer ([UNK]), so their predictions mean "
                "nothing."
            )

    def read(self, texts: Sequence[Sequence[str]]) -> list[list[int]]:
        """The token ids that the model sees of each row. It adds nothing to the `notes`."""
        return [row["input_ids"].tolist() for row in self._encode(texts, counted=False)]

    def _encode(self, texts: Sequence[Sequence[str]], *, counted: bool = True) -> list[Encoded]:
        rows, texts = [], shortened(self._tokenizer, texts, self.max_length)
        for start in range(0, len(texts[0]), _TOKENISED_AT_ONCE):
            columns = [column[start : start + _TOKENISED_AT_ONCE] for column in texts]
            encoded = self._tokenizer(*columns, truncation=True, max_length=self.max_length)
            if counted:
                self._count(
                    encoded.encodings or slow_encodings(self._tokenizer, columns, self.max_length)
                )
            rows += [
                _compact(zip(encoded, row, strict=True))
                for row in zip(*encoded.values(), strict=True)
            ]
        blank = _compact(self._tokenizer(blank_text(self._tokenizer)).items())
        return [row if row["input_ids"] else blank for row in rows]

    def _count(self, encodings: Sequence[Any]) -> None:
        self.truncated += sum(bool(row.overflowing) for row in encodings)
        shares = unknown_shares(encodings, self._tokenizer.unk_token_id)
        self.unreadable += int((shares >= UNREADABLE).sum())


def _compact(inputs: Iterable[tuple[str, list[int]]]) -> Encoded:
    return {name: array("i", values) for name, values in inputs}
