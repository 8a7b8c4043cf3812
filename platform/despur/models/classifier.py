"""An exported classifier, loaded through the library, and what it knows of its input columns."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from despur.data.long_pairs import shortened
from despur.errors import InputError, describe
from despur.models.hardware import best_device
from despur.models.pretrained import check_files, longest_row, quiet_transformers
from despur.tasks.base import Floats

_INPUTS = "despur.json"
_BATCH_TOKENS, _TOKENISED_AT_ONCE = 4096, 256


@dataclass(frozen=True)
class Inputs:
    texts: int | None = None
    """How many texts a row has."""
    columns: Sequence[str] = ()
    """Their columns' names, if the model was trained on a user's files."""

    def write(self, folder: Path) -> None:
        (folder / _INPUTS).write_text(json.dumps(asdict(self), indent=1), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Inputs":
        """Nothing is known of a model that came from elsewhere."""
        if not (folder / _INPUTS).exists():
            return cls()
        try:
            stored = json.loads((folder / _INPUTS).read_bytes())
            return cls(stored["texts"], [str(name) for name in stored["columns"]])
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{folder / _INPUTS}: damaged ({describe(error)})") from None


class Classifier:
    """Only safetensors weights are read, and no code that comes with the model is run."""

    def __init__(self, folder: Path) -> None:
        check_files(folder, str(folder))
        library, self._device = quiet_transformers(), best_device()
        try:
            self._tokenizer = library.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self._model, report = library.AutoModelForSequenceClassification.from_pretrained(
                folder,
                dtype="float32",
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
        except Exception as error:
            raise InputError(f"{folder}: could not be loaded ({describe(error)})") from None
        # The library would fill a missing head at random.
        if missing := sorted(report["missing_keys"]):
            raise InputError(f"{folder}: not a trained classifier; its weights lack {missing[0]}")
        config = self._model.to(self._device).eval().config
        if config.num_labels < 2 or config.problem_type not in (
            None,
            "single_label_classification",
        ):
            raise InputError(
                f"{folder}: not a classifier that gives each row one of several labels"
            )
        self.labels = [str(config.id2label[number]) for number in range(config.num_labels)]
        self.max_length = longest_row(config.to_dict(), self._tokenizer, unstated=512)
        self.truncated = 0

    @torch.inference_mode()
    def probabilities(self, texts: Sequence[Sequence[str]]) -> Floats:
        """Rows × labels, for one text column or two. Rows of like length are batched together."""
        rows = self._encode(texts)
        order = sorted(range(len(rows)), key=lambda row: len(rows[row]["input_ids"]))
        found = np.empty((len(rows), len(self.labels)))
        while order:
            count = max(1, _BATCH_TOKENS // len(rows[order[-1]]["input_ids"]))
            order, batch = order[:-count], order[-count:]
            padded = self._tokenizer.pad([rows[row] for row in batch], return_tensors="pt")
            logits = self._model(**padded.to(self._device)).logits
            found[batch] = logits.float().softmax(1).cpu().numpy()
        return found

    def _encode(self, texts: Sequence[Sequence[str]]) -> list[dict[str, list[int]]]:
        rows, texts = [], shortened(self._tokenizer, texts, self.max_length)
        for start in range(0, len(texts[0]), _TOKENISED_AT_ONCE):
            columns = (column[start : start + _TOKENISED_AT_ONCE] for column in texts)
            encoded = self._tokenizer(*columns, truncation=True, max_length=self.max_length)
            self.truncated += sum(bool(row.overflowing) for row in encoded.encodings or ())
            rows += [
                dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)
            ]
        return rows
