"""`despur score`: a task's metrics, for predictions that were made anywhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from despur import catalogue
from despur.data.tables.reading import TableFile
from despur.errors import InputError, suggest
from despur.tasks.base import Task
from despur.tasks.public.benchmark import Benchmark
from despur.tasks.public.pairs import FileSplit
from despur.tasks.scoring.gold_file import read_gold
from despur.tasks.scoring.prediction_file import read_predictions


@dataclass(frozen=True)
class Scores:
    metrics: Mapping[str, float]
    """From 0 to 1."""
    notes: tuple[str, ...] = ()


def score(
    task: str,
    predictions: Path,
    *,
    split: str | None = None,
    gold: Path | None = None,
    label: str | None = None,
    data: Path | None = None,
    encoding: str | None = None,
) -> Scores:
    """Against one of the task's splits, `test` by default, or else against the file `gold`."""
    kind: type[Task] | None = catalogue.component("tasks", task)
    if kind is None:
        raise InputError(f"unknown task {task!r}; {suggest(task, catalogue.components('tasks'))}")
    predicted = TableFile.from_argument(predictions, encoding)
    if gold is not None:
        if split is not None:
            raise InputError("give --split or --gold, not both")
        return _against_file(kind, task, predicted, TableFile.from_argument(gold, encoding), label)
    if label is not None:
        raise InputError("--label names a column of the file that --gold gives")
    if not issubclass(kind, Benchmark):
        raise InputError(f"task {task} is scored against a file of answers; name it with --gold")
    if data is not None and not data.is_dir():
        raise InputError(f"{data}: no such data folder (from --data or DESPUR_DATA)")
    benchmark = kind(name=task)
    rows, notes = benchmark.load_split(data, split or "test")
    if rows.gold is None:
        raise InputError(f"--split: {split!r} has no labels to score against")
    return _scores(predicted, rows, benchmark.labels(), notes)


def _against_file(
    kind: type[Task], name: str, predictions: TableFile, gold: TableFile, label: str | None
) -> Scores:
    if (metrics := kind.score_files(predictions.path, gold.path, gold.encoding)) is not None:
        return Scores(metrics)
    classes: tuple[str, ...] = ()
    if issubclass(kind, Benchmark):
        benchmark = kind(name=name)
        classes = benchmark.labels()
        if label is None and (known := benchmark.recognise(gold.path)):
            return _scores(predictions, known[0], classes, known[1])
    return _scores(predictions, *read_gold(gold, label, classes), complete=bool(classes))


def _scores(
    predictions: TableFile,
    split: FileSplit,
    labels: Sequence[str],
    notes: Sequence[str],
    *,
    complete: bool = True,
) -> Scores:
    assert split.gold is not None
    predicted, reading_notes = read_predictions(predictions, split, labels, complete=complete)
    return Scores(split.gold.score(predicted), tuple(dict.fromkeys([*notes, *reading_notes])))
