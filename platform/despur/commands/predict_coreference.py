"""`despur predict` for a coreference model: CoNLL for a CoNLL file, and otherwise JSON Lines."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch

from despur.config.parsing import InvalidSettingError, validate
from despur.data.coref.conll import read_conll, write_conll
from despur.data.coref.documents import Clusters, Document, from_text
from despur.data.coref.segments import tokenise_documents
from despur.data.tables.reading import TableFile, is_named_as_table
from despur.data.text import detect_encoding, encoding_notes, open_text
from despur.errors import InputError, StudyError, Tell, describe
from despur.models.coref.model import CoreferenceModel
from despur.models.hardware import best_device
from despur.models.pretrained import ModelSettings, load_pretrained, tokenizer_limit
from despur.targets.spans import HEAD_SETTINGS, HEAD_WEIGHTS, SpanRanking, Spans
from despur.training import evaluation
from despur.training.building import build_model
from despur.training.config import TrainSettings
from despur.training.corpus import Corpus

_CHUNK_ROWS, _CHUNK_CHARACTERS = 2048, 1 << 20


def is_coreference(model: Path) -> bool:
    return (model / HEAD_SETTINGS).is_file()


def predict(
    model: Path,
    file: Path,
    columns: Sequence[str],
    tell: Tell,
    encoding: str | None = None,
) -> Iterator[str]:
    """A table has a document in each row, and is streamed. Any other text file is read whole."""
    if len(columns) > 1:
        raise InputError("--text: a coreference model reads one column")
    source = TableFile.from_argument(file, encoding)
    if columns or is_named_as_table(source.path):
        stream, resolver = source.stream(columns or ["text"]), _Resolver(model)
        for _, texts in stream.chunks(_CHUNK_ROWS, _CHUNK_CHARACTERS):
            yield _json_lines(resolver, [text for (text,) in texts])
        for note in stream.notes:
            tell(note)
        return
    if encoding is None:
        encoding = detect_encoding(file)
        for note in encoding_notes(file, encoding):
            tell(note)
    with open_text(file, encoding) as opened:
        text = opened.read()
    if "conll" in file.name.lower().partition(".")[2] or "begin document" in text[:30]:
        documents = read_conll(file, encoding)[0]
        resolved = zip(documents, _Resolver(model)(documents), strict=True)
        yield write_conll(replace(document, clusters=clusters) for document, clusters in resolved)
    elif text.strip():
        yield _json_lines(_Resolver(model), [text])
    else:
        raise InputError(f"{file}: no text")


class _Resolver:
    def __init__(self, folder: Path) -> None:
        head = _settings(folder / HEAD_SETTINGS)
        pretrained, self._tokenizer = load_pretrained(ModelSettings(name=str(folder.resolve())))
        self._folder, self._length = folder, tokenizer_limit(pretrained.positions, self._tokenizer)
        # Nothing is trained, so no row of the embedding table need be a parameter.
        corpus, self._device = Corpus(Spans(head), {}, np.arange(0)), best_device()
        model = build_model(TrainSettings(), corpus, pretrained, self._device)
        assert isinstance(model, CoreferenceModel)
        self._model = model
        try:
            model.head.load_state_dict(safetensors.torch.load_file(folder / HEAD_WEIGHTS))
        except (OSError, RuntimeError, safetensors.SafetensorError) as error:
            cause = f"damaged, or not the head of this model ({describe(error)})"
            raise InputError(f"{folder / HEAD_WEIGHTS}: {cause}") from None

    def __call__(self, documents: Sequence[Document]) -> list[Clusters]:
        if not documents:
            return []
        tokens = tokenise_documents(self._tokenizer, documents, self._length, answers=False)
        with self._model.evaluating():
            predictions = evaluation.predict(self._model, tokens, self._device)
        if not self._model.all_finite(predictions):
            raise StudyError(f"{self._folder}: the model's outputs are not finite")
        return [resolved.clusters for resolved in predictions]


def _json_lines(resolver: _Resolver, texts: Sequence[str]) -> str:
    parsed, lines = [from_text("", text) for text in texts], []
    resolved = iter(resolver([document for document, _ in parsed if document.words]))
    for text, (document, places) in zip(texts, parsed, strict=True):
        clusters = [
            [_mention(text, places[first][0], places[last][1]) for first, last in spans]
            for spans in (next(resolved) if document.words else ())
        ]
        lines.append(json.dumps({"text": text, "clusters": clusters}, ensure_ascii=False) + "\n")
    return "".join(lines)


def _mention(text: str, start: int, end: int) -> dict[str, object]:
    return {"start": start, "end": end, "text": text[start:end]}


def _settings(path: Path) -> SpanRanking:
    try:
        return validate(SpanRanking, json.loads(path.read_bytes()))
    except InvalidSettingError as error:
        raise InputError(": ".join(map(str, (path, *error.key, error.cause)))) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: damaged ({describe(error)})") from None
