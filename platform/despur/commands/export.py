"""`despur export`: each winner's config, and its model as an ordinary Hugging Face folder."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError, safe_open

from despur.commands.train import check_unused, train_config
from despur.data.yaml_files import dump_yaml
from despur.errors import InputError
from despur.hashing import canonical
from despur.models.classifier import Inputs
from despur.models.export import write_model
from despur.reports.model_card import Exported, model_card
from despur.study.comparison import Comparison, compare
from despur.study.predictions import read_rows
from despur.study.records import Record
from despur.study.store import Store, encoder_path, weights_path
from despur.study.winners import (
    WinningRun,
    check_unchanged,
    study_materials,
    tell_if_different,
    winning_runs,
)
from despur.tasks.files import Files

Tell = Callable[[str], None]


def export(study: Path, to: Path, arm: str | None, data: Path | None, tell: Tell) -> list[Path]:
    """Writes `to/[CONDITION/]ARM/` for each arm that has a winner, and returns those folders."""
    store = Store.open(study)
    runs = winning_runs(store, [] if arm is None else [arm], tell)
    winners = {to / run.place.path: run for run in runs}
    if not winners:
        raise InputError(f"{study}: there is no winner to export; see `despur status`")
    for folder in winners:
        check_unused(folder)
    comparison = compare(store)
    for folder, run in winners.items():
        # Half an export would pass for a whole one, and be in the way of the next.
        partial = folder.with_name(f".{os.urandom(8).hex()}.partial")
        try:
            _write(partial, store, run, comparison, data, tell)
            partial.replace(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return list(winners)


def _write(
    folder: Path, store: Store, run: WinningRun, results: Comparison, data: Path | None, tell: Tell
) -> None:
    record, settings, model = run.record, run.config.model, folder / "model"
    kept = store.folder.path / weights_path(record.key)
    encoder = store.folder.path / encoder_path(store.manifest.models[settings.label])
    if _is_whole(kept) and encoder.is_dir():
        write_model(model, encoder, kept.read_bytes(), run.labels, settings.max_length)
    else:
        tell(f"{run.place}: the study doesn't hold its model, so it is trained again.")
        record = _retrain(store, run, data, model, tell)
    inputs, document = _inputs(store, run), canonical(run.config.document())
    assert isinstance(document, dict)
    inputs.write(model)
    retrained = record is not run.record
    exported = Exported(run.place, document, run.labels, inputs.texts, record, retrained)
    (model / "README.md").write_text(model_card(exported, results), encoding="utf-8")
    comment = (
        f"# Config {record.key.config_id}, chosen by {store.manifest.chosen_by}.\n"
        f"# The model beside it: despur train config.yaml --seed {record.key.seed}\n"
    )
    (folder / "config.yaml").write_text(comment + dump_yaml(document), encoding="utf-8")


def _is_whole(weights: Path) -> bool:
    try:
        with safe_open(weights, "numpy"):
            return True
    except (OSError, SafetensorError):
        return False


def _retrain(store: Store, run: WinningRun, data: Path | None, folder: Path, tell: Tell) -> Record:
    materials, before = study_materials(store, data), run.record
    check_unchanged(run, materials)
    again = train_config(run.config, before.key.seed, materials, folder, tell, run.device())
    tell_if_different(run, again, tell)
    return again


def _inputs(store: Store, run: WinningRun) -> Inputs:
    if isinstance(task := run.config.task, Files):
        return Inputs(len(task.columns), task.columns)
    for split in run.record.splits.values():
        if (rows := read_rows(store.folder.path, split.fingerprint)) is not None:
            return Inputs(1 if rows["text_pair"].null_count else 2)
    return Inputs()
