"""`despur predict`: a file's rows again, with a model's answers, in constant memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from despur.commands import predict_coreference
from despur.data.tables.columns import Stream, plain_name
from despur.data.tables.guessing import usual_pair
from despur.data.tables.headers import USUAL, USUAL_TEXTS
from despur.data.tables.reading import TableFile, TableSource, is_named_as_table
from despur.data.tables.writing import Batch, check_target, write_table, write_text
from despur.errors import InputError, Tell, how_many
from despur.models.classifier import Classifier
from despur.models.fast_classifier import FastClassifier
from despur.models.files import find_model
from despur.models.hardware import Precision
from despur.models.inputs import Inputs
from despur.models.label_types import typed_labels
from despur.progress import Advance, bar

_CHUNK_ROWS, _CHUNK_CHARACTERS = 2048, 4 << 20
_ARROW_TYPES = {str: "string", int: "int64", bool: "bool"}


class Predictions(NamedTuple):
    """The input's columns, then `prediction` and the probabilities."""

    header: list[str]
    types: list[Any]
    batches: Iterator[Batch]


def predict(
    model: str | Path,
    file: Path,
    out: Path | None,
    text: Sequence[str],
    tell: Tell,
    encoding: str | None = None,
    precision: Precision = "fp32",
) -> None:
    """Without `out`, CSV goes to standard output. `file` may end in #SHEET."""
    folder, source = find_model(str(model)), TableFile.from_argument(file, encoding)
    if out is not None and out.exists() and source.path.exists() and out.samefile(source.path):
        raise InputError(f"{out}: this is the input; name another file with --out")
    is_coreference = predict_coreference.is_coreference(folder)
    if out is not None:
        check_target(out, table=not is_coreference)
    if is_coreference:
        _check_for_coreference(out, precision)
        write_text(out, predict_coreference.predict(folder, file, text, tell, encoding))
        return
    with predictions(model, source, text, tell, precision=precision) as table:
        guards = write_table(out, *table)
    if guards:
        cells = how_many(guards, "cell")
        tell(f"{cells} got an apostrophe, so that no spreadsheet runs a text as a formula.")


def _check_for_coreference(out: Path | None, precision: Precision) -> None:
    if precision != "fp32":
        raise InputError("--precision: a coreference model predicts in fp32")
    if out and is_named_as_table(out) and "json" not in "".join(out.suffixes[-2:]).lower():
        raise InputError(f"{out}: a coreference model writes JSON Lines or CoNLL, not a table")


@contextmanager
def predictions(
    model: str | Path,
    source: TableSource,
    text: Sequence[str],
    tell: Tell,
    *,
    whole: bool = True,
    precision: Precision = "fp32",
) -> Iterator[Predictions]:
    """A classifier's answers, made as they are read. Only with `whole` is every column kept."""
    folder = find_model(str(model))
    if predict_coreference.is_coreference(folder):
        raise InputError(f"{model}: a coreference model gives no table; use `despur predict`")
    columns = _text_columns(Inputs.read(folder), text, source, tell)
    # A fault may show only at the end of the file, when answers would have been written already.
    trial = source.stream(columns)
    rows = sum(bool(trial.texts(place, values)) for place, values in trial.rows)
    for note in trial.notes:
        tell(note)
    stream = source.stream(columns, whole=whole)
    if precision == "fp32":
        classifier = Classifier(folder, str(model))
    else:
        classifier = FastClassifier(folder, str(model), precision)
    added = ["prediction", *(f"probability_{label}" for label in classifier.labels)]
    header = _distinct(stream.header, added, tell)
    labels = _typed_labels(classifier, source, columns)
    kind = type(next(iter(labels.values()), ""))
    types = [*(stream.types or ["string"] * len(header)), _ARROW_TYPES[kind]]
    types += ["double"] * len(classifier.labels)
    if threshold := classifier.boundary.threshold:
        tell(f"`prediction` is at the threshold of {threshold:g}, as in the model's study.")
    with bar("Predicting", rows) as advance:
        yield Predictions([*header, *added], types, _answers(stream, classifier, labels, advance))
    for note in classifier.notes():
        tell(note)
    tell(f"Predicted {how_many(rows, 'row')}.")


def _text_columns(
    inputs: Inputs, given: Sequence[str], source: TableSource, tell: Tell
) -> Sequence[str]:
    counts = [inputs.texts] if inputs.texts else [1, 2]
    if given and (len(given) not in counts or len(set(map(plain_name, given))) < len(given)):
        raise InputError(
            f"--text: the number of distinct columns must be {' or '.join(map(str, counts))}"
        )
    if given:
        if len(given) == 2 and list(given) == list(inputs.columns)[::-1]:
            tell(f"The model was trained with {given[1]!r} first, but here it comes second.")
        return given
    header = source.column_names(inputs.columns or USUAL)
    if inputs.columns and set(map(plain_name, inputs.columns)) <= set(map(plain_name, header)):
        return inputs.columns
    single = [name for name in header if plain_name(name) in USUAL_TEXTS or len(header) == 1]
    guess = usual_pair(header) or (single if len(single) == 1 else ())
    if inputs.columns or len(guess) not in counts:
        trained = "doesn't name its columns"
        if inputs.columns:
            trained = f"was trained on {list(inputs.columns)}"
        raise InputError(
            f"{source}: the model {trained}, and the file has "
            f"{[name[:40] for name in header[:30]]}; use --text to say which to read"
        )
    tell(f"Guessed where the text is: {' and '.join(map(repr, guess))}.")
    return guess


def _distinct(header: Sequence[str], added: Sequence[str], tell: Tell) -> list[str]:
    """The input's columns, renamed if the output has their name already."""
    names, taken = [], set(map(plain_name, added))
    for original in header:
        name = original
        while plain_name(name) in taken:
            name = f"input_{name}"
        if name != original:
            tell(f"The input's column {original!r} is written as {name!r}.")
        names.append(name)
        taken.add(plain_name(name))
    return names


def _typed_labels(
    classifier: Classifier, source: TableSource, texts: Sequence[str]
) -> dict[str, object]:
    """Empty for a multi-label model, whose answers are lists of names."""
    if classifier.target.has_sigmoids:
        return {}
    stream = source.stream(texts, whole=True)
    rows, _ = next(stream.chunks(_CHUNK_ROWS, _CHUNK_CHARACTERS), ([], []))
    columns = {
        name: [row[position] for row in rows]
        for position, name in enumerate(stream.header)
        if name not in stream.class_names
    }
    return dict(zip(classifier.labels, typed_labels(classifier.labels, columns), strict=True))


def _answers(
    stream: Stream, classifier: Classifier, labels: Mapping[str, object], advance: Advance
) -> Iterator[Batch]:
    for rows, texts in stream.chunks(_CHUNK_ROWS, _CHUNK_CHARACTERS):
        outputs_nk = classifier.outputs(list(zip(*texts, strict=True)), advance)
        probabilities = classifier.target.probabilities(outputs_nk)
        decisions = classifier.target.answers(outputs_nk, classifier.boundary)
        answers = zip(rows, decisions, probabilities.round(6).tolist(), strict=True)
        yield [[*row, labels.get(name, name), *figures] for row, name, figures in answers]
