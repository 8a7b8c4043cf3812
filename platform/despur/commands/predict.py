"""`despur predict`: a file's rows again, with a model's answers, in constant memory."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from despur.commands import predict_coreference
from despur.data.paths import with_sheet
from despur.data.tables.columns import Stream, plain_name
from despur.data.tables.guessing import usual_pair
from despur.data.tables.headers import USUAL, USUAL_TEXTS
from despur.data.tables.reading import column_names, is_named_as_table, stream_table
from despur.data.tables.writing import Batch, check_target, write_table, write_text
from despur.errors import InputError, StudyError
from despur.models.classifier import Classifier, Inputs

Tell = Callable[[str], None]

_CHUNK_ROWS, _CHUNK_CHARACTERS = 2048, 4 << 20
_TELL_SECONDS = 15


def predict(model: Path, file: Path, out: Path | None, text: Sequence[str], tell: Tell) -> None:
    """Without `out`, CSV goes to standard output. `file` may end in #SHEET."""
    folder, (path, sheet) = _model_folder(model), with_sheet(file)
    if out is not None and out.exists() and path.exists() and out.samefile(path):
        raise InputError(f"{out}: this is the input; name another file with --out")
    is_coreference = predict_coreference.is_coreference(folder)
    if out is not None:
        check_target(out, table=not is_coreference)
    if is_coreference:
        if (
            out is not None
            and is_named_as_table(out)
            and "json" not in "".join(out.suffixes[-2:]).lower()
        ):
            raise InputError(f"{out}: a coreference model writes JSON Lines or CoNLL, not a table")
        write_text(out, predict_coreference.predict(folder, file, text, tell))
        return
    columns = _text_columns(Inputs.read(folder), text, path, sheet, tell)
    # A fault may show only at the end of the file, when answers would have been written already.
    trial = stream_table(path, columns, sheet)
    for place, values in trial.rows:
        trial.texts(place, values)
    for note in trial.notes:
        tell(note)
    stream = stream_table(path, columns, sheet, whole=True)
    classifier = Classifier(folder)
    added = ["prediction", *(f"probability_{label}" for label in classifier.labels)]
    header = _distinct(stream.header, added, tell)
    types = [*(stream.types or ["string"] * len(header)), "string"]
    types += ["double"] * len(classifier.labels)
    if guards := write_table(out, [*header, *added], types, _answers(stream, classifier, tell)):
        tell(f"{guards:,} cell(s) got an apostrophe, so that no spreadsheet runs them as formulas.")


def _model_folder(model: Path) -> Path:
    if not model.is_dir():
        raise InputError(f"{model}: no such folder; name one that `despur export` wrote")
    if (model / "config.json").is_file():
        return model
    inside = [path for depth in range(3) for path in model.glob("*/" * depth + "model/config.json")]
    if len(inside) == 1:
        return inside[0].parent
    if inside:
        listed = ", ".join(sorted(str(path.parent) for path in inside)[:10])
        raise InputError(f"{model}: holds several models; name one of {listed}")
    raise InputError(f"{model}: holds no model; `despur export STUDY --to DIR` writes them")


def _text_columns(
    inputs: Inputs, given: Sequence[str], path: Path, sheet: str | None, tell: Tell
) -> Sequence[str]:
    counts = [inputs.texts] if inputs.texts else [1, 2]
    if given and (len(given) not in counts or len(set(map(plain_name, given))) < len(given)):
        raise InputError(
            f"--text: this model reads {' or '.join(map(str, counts))} distinct column(s)"
        )
    if given:
        if len(given) == 2 and list(given) == list(inputs.columns)[::-1]:
            tell(f"The model was trained with {given[1]!r} first, but --text puts it second.")
        return given
    header = column_names(path, inputs.columns or USUAL, sheet)
    if inputs.columns and set(map(plain_name, inputs.columns)) <= set(map(plain_name, header)):
        return inputs.columns
    single = [name for name in header if plain_name(name) in USUAL_TEXTS or len(header) == 1]
    guess = usual_pair(header) or (single if len(single) == 1 else ())
    if inputs.columns or len(guess) not in counts:
        trained = (
            f"was trained on {list(inputs.columns)}"
            if inputs.columns
            else "doesn't name its columns"
        )
        raise InputError(
            f"{path}: the model {trained}, and the file has {[name[:40] for name in header[:30]]}; "
            "name the text column(s) with --text"
        )
    tell(f"Guessed the text column(s): {' and '.join(map(repr, guess))}.")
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


def _answers(stream: Stream, classifier: Classifier, tell: Tell) -> Iterator[Batch]:
    done, empty, told = 0, 0, time.monotonic()
    for rows, texts in stream.chunks(_CHUNK_ROWS, _CHUNK_CHARACTERS):
        probabilities = classifier.probabilities(list(zip(*texts, strict=True)))
        if not np.isfinite(probabilities).all():
            raise StudyError("the model gives probabilities that aren't numbers")
        labels = (classifier.labels[number] for number in probabilities.argmax(1))
        answers = zip(rows, labels, probabilities.round(6).tolist(), strict=True)
        yield [[*row, label, *figures] for row, label, figures in answers]
        done, empty = done + len(rows), empty + sum(not all(row) for row in texts)
        if time.monotonic() >= told + _TELL_SECONDS:
            told = time.monotonic()
            tell(f"{done:,} rows so far")
    if empty:
        tell(f"{empty:,} row(s) have an empty text. They are predicted too.")
    if classifier.truncated:
        tell(f"{classifier.truncated:,} row(s) are read only up to {classifier.max_length} tokens.")
    if classifier.unreadable:
        tell(
            f"The model can't read {classifier.unreadable:,} of the {done:,} row(s): most of their "
            "text is unknown to its tokenizer ([UNK]), so their predictions mean nothing."
        )
    tell(f"Predicted {done:,} row(s).")
