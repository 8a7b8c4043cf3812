"""`despur export`: each winner's config, and its model as an ordinary Hugging Face folder."""

import os
import shutil
from pathlib import Path

from despur.commands.train import check_unused, train_config
from despur.conclusions.comparison import Comparison, compare
from despur.config.yaml_files import dump_yaml
from despur.errors import InputError, StudyError
from despur.hashing import canonical
from despur.models.export import write_model
from despur.models.inputs import Inputs
from despur.reports.exports.model_card import Exported, model_card
from despur.reports.sharing import Redaction
from despur.runner.weights import stored_weights
from despur.runner.winners import (
    Tell,
    WinningRun,
    check_unchanged,
    study_loader,
    tell_if_different,
    winning_runs,
)
from despur.storage import migrations
from despur.storage.predictions import read_rows
from despur.storage.records import Record
from despur.storage.store import Store


def export(
    study: Path, to: Path, arm: str | None, data: Path | None, tell: Tell, seed: int | None = None
) -> list[Path]:
    """Writes `to/[CONDITION/]ARM/` for each arm that has a winner, and returns those folders.

    A collapsed run is written only if `seed` asks for it.
    """
    store = Store.open(study)
    runs = winning_runs(store, [] if arm is None else [arm], data, tell, seed)
    if not runs:
        raise InputError(f"{study}: there is no winner to export; see `despur status`")
    for run in runs:
        check_unused(to / run.search_key.path)
    comparison, written = compare(store), []
    for run in runs:
        folder, record = to / run.search_key.path, run.record
        # Half an export would pass for a whole one, and be in the way of the next.
        partial = folder.with_name(f".{os.urandom(8).hex()}.partial")
        try:
            if seed is not None or not record.collapsed:
                record = _write_model(partial / "model", store, run, data, tell)
            if seed is None and record.collapsed:
                tell(
                    f"{run.search_key} is left out, since its best run on dev collapsed to "
                    f"{record.collapse}. To export it all the same, add --seed {record.key.seed}."
                )
                continue
            _describe(partial, store, run, record, comparison)
            written.append(partial.replace(folder))
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    if not written:
        raise StudyError(f"{study}: nothing was exported, since the winners' runs all collapsed")
    return written


def _write_model(
    folder: Path, store: Store, run: WinningRun, data: Path | None, tell: Tell
) -> Record:
    """Returns the record of the run that made the weights."""
    weights = stored_weights(store, run.record.key, run.encoder)
    if weights is None or not run.encoder.is_dir():
        tell(f"{run.search_key}: the study doesn't hold its model, so it is trained again.")
        return _retrain(store, run, data, folder, tell)
    length = run.source.data["model"]["max_length"]
    write_model(folder, run.encoder, weights, run.labels, length)
    if store.manifest.format == 1:
        migrations.cut_rows_as_trained(folder)
    return run.record


def _describe(
    folder: Path, store: Store, run: WinningRun, record: Record, results: Comparison
) -> None:
    inputs, document = _inputs(store, run), canonical(run.source.data)
    assert isinstance(document, dict)
    inputs.write(folder / "model")
    retrained = record is not run.record
    exported = Exported(
        run.search_key, document, run.labels, inputs, record, retrained, store.manifest.metric
    )
    (folder / "model/README.md").write_text(
        model_card(exported, results, Redaction.of_study(store, document)), encoding="utf-8"
    )
    comment = (
        f"# Config {record.key.config_id}, chosen by {store.manifest.chosen_by}.\n"
        f"# The model beside it: despur train config.yaml --seed {record.key.seed}\n"
    )
    (folder / "config.yaml").write_text(comment + dump_yaml(document), encoding="utf-8")


def _retrain(store: Store, run: WinningRun, data: Path | None, folder: Path, tell: Tell) -> Record:
    loader, before = study_loader(store, data), run.record
    check_unchanged(store, run, loader)
    again = train_config(run.config, before.key.seed, loader, folder, tell, run.device())
    tell_if_different(run, again, tell)
    return again


def _inputs(store: Store, run: WinningRun) -> Inputs:
    if (task := run.source.data["task"])["name"] == "files":
        columns = [task["text"]] if isinstance(task["text"], str) else task["text"]
        return Inputs(len(columns), columns)
    for split in run.record.splits.values():
        if (rows := read_rows(store.folder.path, split.fingerprint)) is not None:
            return Inputs(1 if rows["text_pair"].null_count else 2)
    return Inputs()
