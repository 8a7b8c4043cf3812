"""A classifier, loaded through the library."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import torch

from despur.data.long_pairs import shortened
from despur.data.readability import UNREADABLE, unknown_shares
from despur.data.tokens import blank_text
from despur.errors import InputError, StudyError
from despur.metrics.evaluator import Floats
from despur.models import files
from despur.models.hardware import best_device
from despur.models.inputs import Inputs as Inputs
from despur.models.pretrained import own_length, positions_of
from despur.models.stored_precision import speed_up_inference
from despur.progress import Advance

_BATCH_TOKENS, _TOKENISED_AT_ONCE = 4096, 256


class Classifier:
    def __init__(self, folder: Path, name: str | None = None) -> None:
        where = name or str(folder)
        files.check_files(folder, where)
        self._device, self._tokenizer = best_device(), files.load_tokenizer(folder, where)
        kind = "AutoModelForSequenceClassification"
        self._model, missing = files.load_model(kind, folder, where)
        # The library would fill a missing head at random.
        if missing:
            raise InputError(f"{where}: not a trained classifier; its weights lack {min(missing)}")
        config = self._model.to(self._device).eval().config
        if config.num_labels < 2 or config.problem_type not in (
            None,
            "single_label_classification",
        ):
            raise InputError(f"{where}: not a classifier that gives each row one of several labels")
        speed_up_inference(self._model)
        self.labels = [str(config.id2label[number]) for number in range(config.num_labels)]
        self.max_length = own_length(positions_of(self._model), self._tokenizer)
        self._ignored = ["token_type_ids"] * (getattr(config, "type_vocab_size", None) == 1)
        # A decoder refuses a batch unless it has a padding token, though no row here is padded.
        if getattr(config, "pad_token_id", 0) is None:
            config.pad_token_id = -1
        self._rows = self._empty = self.truncated = self.unreadable = 0

    @torch.inference_mode()
    def probabilities(
        self, texts: Sequence[Sequence[str]], advance: Advance = lambda rows: None
    ) -> Floats:
        """Rows × labels, for one text column or two.

        A batch holds rows of one length. With no padding, no row can change another's outputs,
        whatever the architecture and the tokenizer's settings.
        """
        rows = self._encode(texts)
        lengths = [len(row["input_ids"]) for row in rows]
        found = np.empty((len(rows), len(self.labels)))
        order = sorted(range(len(rows)), key=lengths.__getitem__)
        for length, group in groupby(order, lengths.__getitem__):
            alike, count = list(group), max(1, _BATCH_TOKENS // length)
            for batch in (alike[start : start + count] for start in range(0, len(alike), count)):
                inputs = {
                    name: torch.tensor([rows[row][name] for row in batch], device=self._device)
                    for name in rows[0]
                    if name not in self._ignored
                }
                found[batch] = self._model(**inputs).logits.double().softmax(1).cpu().numpy()
                advance(len(batch))
        if not np.isfinite(found).all():
            raise StudyError("the model gives probabilities that aren't numbers")
        self._rows += len(rows)
        self._empty += sum(not all(row) for row in zip(*texts, strict=True))
        return found

    def notes(self) -> Iterator[str]:
        """On the rows so far."""
        if self._empty:
            yield f"{self._empty:,} row(s) have an empty text. They are predicted too."
        if self.truncated:
            yield f"{self.truncated:,} row(s) are read only up to {self.max_length} tokens."
        if self.unreadable:
            yield (
                f"The model can't read {self.unreadable:,} of the {self._rows:,} row(s): most of "
                "their text is unknown to its tokenizer ([UNK]), so their predictions mean nothing."
            )

    def _encode(self, texts: Sequence[Sequence[str]]) -> list[dict[str, list[int]]]:
        rows, texts = [], shortened(self._tokenizer, texts, self.max_length)
        for start in range(0, len(texts[0]), _TOKENISED_AT_ONCE):
            columns = [column[start : start + _TOKENISED_AT_ONCE] for column in texts]
            encoded = self._tokenizer(*columns, truncation=True, max_length=self.max_length)
            self.truncated += sum(bool(row.overflowing) for row in encoded.encodings or ())
            shares = unknown_shares(encoded.encodings or (), self._tokenizer.unk_token_id)
            self.unreadable += int((shares >= UNREADABLE).sum())
            rows += [
                dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)
            ]
        blank = blank_text(self._tokenizer)
        return [row if row["input_ids"] else dict(self._tokenizer(blank)) for row in rows]
