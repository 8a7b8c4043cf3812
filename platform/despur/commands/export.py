"""`despur export`: each winner's config, and its model as an ordinary Hugging Face folder."""

import json
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from despur.commands.model_folder import (
    RunOutputs,
    TrainedModel,
    check_unused,
    whole_or_not_at_all,
    write_checked,
)
from despur.commands.train import train_config
from despur.conclusions.comparison import Comparison, compare
from despur.config.yaml_files import dump_yaml
from despur.errors import InputError, StudyError, Tell
from despur.hashing import canonical
from despur.models.changes import stored_target
from despur.models.checksums import CHECKSUMS, DamagedModelError, read_checked
from despur.models.export import encoder_files
from despur.models.inputs import INPUTS, Inputs, SeenRows
from despur.models.pretrained import ModelSettings, Pretrained
from despur.reports.exports.model_card import Exported, Movement, model_card
from despur.reports.sharing import Redaction
from despur.runner.inputs import InputLoader
from despur.runner.seen_rows import inputs_path, model_inputs
from despur.runner.weights import stored_weights
from despur.runner.winners import (
    WinningRun,
    check_unchanged,
    study_loader,
    tell_if_different,
    why_trained_again,
    winning_runs,
)
from despur.storage import migrations
from despur.storage.predictions import read_logits, read_rows
from despur.storage.records import Record
from despur.storage.store import Store, encoder_path
from despur.targets.several_labels import SeveralLabels
from despur.text.copies import plain_rows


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
    comparison, loader, written = compare(store), study_loader(store, data), []
    for run in runs:
        folder, record = to / run.search_key.path, run.record
        with whole_or_not_at_all(folder) as partial:
            if seed is not None or not record.collapsed:
                record = _write_model(partial / "model", store, run, loader, tell)
            if seed is None and record.collapsed:
                shutil.rmtree(partial / "model", ignore_errors=True)
                tell(
                    f"{run.search_key} is left out, since its best run on dev collapsed to "
                    f"{record.collapse}. To export it all the same, add --seed {record.key.seed}."
                )
                continue
            _describe(partial, store, run, record, comparison)
        written.append(folder)
    if not written:
        raise StudyError(f"{study}: nothing was exported, since the winners' runs all collapsed")
    return written


def _write_model(
    folder: Path, store: Store, run: WinningRun, loader: InputLoader, tell: Tell
) -> Record:
    """Returns the record of the run that made the weights."""
    try:
        write_checked(folder, _stored_model(store, run, loader, tell), tell)
        return run.record
    except DamagedModelError as damage:
        why = why_trained_again(store, run, damage)
    try:
        check_unchanged(store, run, loader)
    except InputError as error:
        raise InputError(
            f"{run.search_key}: {why}, and it can't be trained again: {error}"
        ) from None
    tell(f"{run.search_key}: {why}, so it is trained again.")
    shutil.rmtree(folder, ignore_errors=True)
    again = train_config(run.config, run.record.key.seed, loader, folder, tell, run.device())
    tell_if_different(run, again, tell)
    return again


def _stored_model(store: Store, run: WinningRun, loader: InputLoader, tell: Tell) -> TrainedModel:
    @cache
    def original() -> tuple[Pretrained, Any] | None:
        keys = run.source.data["model"]
        with suppress(InputError):
            pretrained, tokenizer = loader.model(
                ModelSettings(name=keys["name"], revision=keys.get("revision"))
            )
            if encoder_path(pretrained.fingerprint).name == run.encoder.name:
                return pretrained, tokenizer
        return None

    def pretrained() -> Pretrained | None:
        return model[0] if (model := original()) else None

    weights, weights_vouched = stored_weights(store, run.record.key, run.encoder, pretrained)
    encoder, encoder_vouched = _encoder(run.encoder, original)
    target = stored_target(weights, run.labels, run.source.data["model"].get("labels"))
    outputs = None
    if target:
        # Only a run without test rows needs its config, and with that the code of its terms.
        outputs = RunOutputs.read(
            store.folder.path, run.record, target, lambda: run.config.refits()
        )
    inputs, vouched = _inputs(store, run, loader, tell), weights_vouched and encoder_vouched
    side = store.manifest.truncation_side
    return TrainedModel(run.source.data, target, encoder, weights, inputs, outputs, vouched, side)


def _encoder(
    folder: Path, original: Callable[[], tuple[Pretrained, Any] | None]
) -> tuple[dict[str, bytes], bool]:
    """The files of the config and the tokenizer, and whether they are known to be whole."""
    try:
        return read_checked(folder), True
    except DamagedModelError:
        if model := original():
            return encoder_files(*model), True
        if (folder / CHECKSUMS).exists():
            raise
    if not (folder / "tokenizer.json").is_file():
        raise DamagedModelError(f"{folder / 'tokenizer.json'} is missing")
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}, False


def _inputs(store: Store, run: WinningRun, loader: InputLoader, tell: Tell) -> Inputs:
    """The study's own, or else from the data, or else from the dev rows that the study holds."""
    splits = next(c.splits for c in store.manifest.conditions if c.name == run.search_key.condition)
    path = inputs_path({name: split.fingerprint for name, split in splits.items()})
    with suppress(DamagedModelError):
        return Inputs.from_json(read_checked(store.folder.path / path)[INPUTS])
    with suppress(InputError):
        data = loader.data(run.config.task)
        trained_on = {split.fingerprint for split in splits.values() if split.role == "train"}
        if trained_on <= {split.fingerprint for split in data.splits.values()}:
            return model_inputs(run.config.task, data)
    tell(
        f"{run.search_key}: the study's data is gone or has changed, so an audit of this model "
        "won't recognise its training rows. To mend that, name the data's folder with --data."
    )
    count, seen = None, []
    for split in splits.values():
        if (table := read_rows(store.folder.path, split.fingerprint)) is not None:
            count = 1 if table["text_pair"].null_count else 2
            rows = plain_rows([table[name].to_pylist() for name in ("text", "text_pair")[:count]])
            if split.role == "dev":
                seen.append(SeenRows.of(rows, dict.fromkeys(rows, "dev")))
    task = run.source.data["task"]
    columns = task["text"] if task["name"] == "files" else ()
    columns = (columns,) if isinstance(columns, str) else tuple(columns)
    return Inputs(len(columns) or count, columns, seen=tuple(filter(None, seen)))


def _describe(
    folder: Path, store: Store, run: WinningRun, record: Record, results: Comparison
) -> None:
    inputs, document = Inputs.read(folder / "model"), canonical(run.source.data)
    assert isinstance(document, dict)
    names = json.loads((folder / "model/config.json").read_bytes()).get("id2label", {})
    labels = [names.get(str(n), f"LABEL_{n}") for n in range(len(inputs.labels))]
    retrained = record is not run.record
    exported = Exported(
        run.search_key, document, labels, inputs, record, retrained, store.manifest.metric
    )
    if record.splits == run.record.splits:
        exported = replace(exported, movement=_movement(store, record, labels))
    (folder / "model/README.md").write_text(
        model_card(exported, results, Redaction.of_study(store, document)), encoding="utf-8"
    )
    comment = (
        f"# Config {record.key.config_id}, chosen by {store.manifest.chosen_by}.\n"
        f"# The model beside it: despur train config.yaml --seed {record.key.seed}\n"
    )
    text = comment + dump_yaml(migrations.with_format(document))
    (folder / "config.yaml").write_text(text, encoding="utf-8")


def _movement(store: Store, record: Record, labels: Sequence[str]) -> Movement | None:
    """On the first test split, or else on dev. None unless some outputs had no labels."""
    split = min(record.splits, key=lambda name: record.splits[name].role != "test")
    before_nk = read_logits(store.folder.path, record.key, split, "untouched")
    after_nk = read_logits(store.folder.path, record.key, split, "outputs")
    if before_nk is None or after_nk is None:
        return None
    target = SeveralLabels(tuple(labels))
    return Movement(split, target.probabilities(before_nk), target.probabilities(after_nk))
