"""TensorBoard's files: curves for each run, and for each config its seed means and HParams.

    tensorboard/[CONDITION/]ARM/trial-003/             the mean over its search seeds so far
    tensorboard/[CONDITION/]ARM/trial-003/seed-0/      a search run
    tensorboard/[CONDITION/]ARM/trial-003/confirm-1000000/

A config with a run that diverged, failed or was stopped has no mean, and so no HParams row.
Only confirm runs show test metrics. Every file can be rebuilt from the records.
"""

import io
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.summary.writer.record_writer import RecordWriter

from despur.conclusions.history import History
from despur.config.space import Value, written
from despur.search.selection import Proposal
from despur.storage.manifest import Manifest
from despur.storage.records import RUNG_CURVE, Record, RunKey
from despur.storage.store import SearchKey, Store

FOLDER = "tensorboard"

Curves = Mapping[str, Sequence[tuple[int, float]]]

# TensorBoard reads a folder's files in order of name, and a step that comes again replaces the old.
_LIVE, _FINAL = "events.out.tfevents.0.live", "events.out.tfevents.1.final"
# A metric and not an hparam, since a running TensorBoard keeps the first hparams that it reads.
SEEDS = "seeds"


class Board:
    def __init__(self, store: Store, dev_metrics: Iterable[str]) -> None:
        self._store, self._dev_metrics = store, list(dev_metrics)

    def write_missing(self) -> None:
        store = self._store
        self._write(Path(FOLDER, _FINAL), [self._experiment()])
        for search_key in store.search_keys():
            for proposal in store.proposals(search_key):
                self._write_missing(search_key, proposal, store.manifest.seeds)
                self._write_mean(search_key, proposal)
            for choice in store.choices(search_key):
                if choice.winner:
                    self._write_missing(search_key, choice.winner, choice.look.seeds)

    def add_points(
        self, search_key: SearchKey, proposal: Proposal, seed: int, curves: Curves
    ) -> None:
        """Extends the curves of a run that is under way."""
        path = self._store.folder.path / self._run_folder(search_key, proposal, seed) / _LIVE
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(_encode(_scalars(curves)))

    def add_record(self, search_key: SearchKey, proposal: Proposal, record: Record) -> None:
        self._write_run(search_key, proposal, record)
        if record.key.seed in self._store.manifest.seeds:
            self._write_mean(search_key, proposal)

    def _write_missing(self, search_key: SearchKey, proposal: Proposal, seeds: range) -> None:
        store = self._store
        for seed in seeds:
            if (record := store.record(key := RunKey(proposal.config_id, seed))) is None:
                continue
            folder = self._run_folder(search_key, proposal, seed)
            missing = not (store.folder.path / folder / _run_file(record)).exists()
            if missing and (whole := store.whole_record(key)):
                self._write_run(search_key, proposal, whole)

    def _write_run(self, search_key: SearchKey, proposal: Proposal, record: Record) -> None:
        file = self._run_folder(search_key, proposal, record.key.seed) / _run_file(record)
        self._write(file, _scalars(shown_curves(record, self._store.manifest)))
        self._remove_events(file.parent, but=file.name)

    def _write_mean(self, search_key: SearchKey, proposal: Proposal) -> None:
        """Under racing a config gains seeds one by one, and each count gets a file of its own."""
        store, folder = self._store, self._trial_folder(search_key, proposal)
        records = History(store, search_key).records(proposal, store.manifest.seeds)
        if not records or any(record.status != "ok" for record in records):
            self._remove_events(folder, but=None)
            return
        file = folder / f"events.out.tfevents.{len(records):05}.mean"
        if (store.folder.path / file).exists():
            return
        means = self._mean_curves(records) | {SEEDS: [(records[0].steps, len(records))]}
        self._write(file, [self._session(search_key, proposal), *_scalars(means)])
        self._remove_events(folder, but=file.name)

    def _mean_curves(self, records: Sequence[Record]) -> dict[str, list[tuple[int, float]]]:
        gathered: dict[str, dict[int, list[float]]] = {}
        for record in filter(None, (self._store.whole_record(record.key) for record in records)):
            for name, points in shown_curves(record, self._store.manifest).items():
                for step, value in points:
                    gathered.setdefault(name, {}).setdefault(step, []).append(value)
        # Only a config's first run scores itself at the rungs, so that curve is no mean.
        gathered.pop(RUNG_CURVE, None)
        return {
            name: [(step, fmean(values)) for step, values in points.items()]
            for name, points in gathered.items()
        }

    def _remove_events(self, folder: Path, but: str | None) -> None:
        for path in (self._store.folder.path / folder).glob("events.out.tfevents.*"):
            if path.name != but:
                self._store.folder.remove(folder / path.name)

    @cached_property
    def _numeric(self) -> dict[str, bool]:
        """Whether each hparam is a number in every arm, be it varied there or fixed."""
        manifest = self._store.manifest
        samples: dict[str, list[Value]] = {"arm": [""], **manifest.job.conditions}
        for arm in manifest.budgets:
            space = manifest.space(arm)
            for key, fixed in manifest.job.settings(arm, {}, manifest.job.varied).items():
                samples.setdefault(key, []).extend(space[key].edges() if key in space else [fixed])
        return {
            key: all(type(value) in (int, float) for value in values if value is not None)
            for key, values in samples.items()
        }

    def _experiment(self) -> Any:
        # An empty domain gives the type alone. A range would hide the configs of a widened space.
        columns = [
            hparams.HParam(key, hparams.Discrete((), float if numeric else str))
            for key, numeric in self._numeric.items()
        ]
        metrics = list(map(hparams.Metric, [SEEDS, *self._dev_metrics]))
        return Event(wall_time=time.time(), summary=hparams.hparams_config_pb(columns, metrics))

    def _session(self, search_key: SearchKey, proposal: Proposal) -> Any:
        manifest = self._store.manifest
        condition = next(c for c in manifest.conditions if c.name == search_key.condition)
        settings = manifest.job.settings(search_key.arm, proposal.values, manifest.job.varied)
        # A conditional setting that this config doesn't use is left blank.
        unused = manifest.space(search_key.arm).keys() - proposal.values.keys()
        values = {
            key: value if self._numeric[key] else written(value)
            for key, value in {"arm": search_key.arm, **condition.values, **settings}.items()
            if value is not None and key not in unused
        }
        summary = hparams.hparams_pb(values, trial_id=f"{search_key} trial {proposal.trial}")
        return Event(wall_time=time.time(), summary=summary)

    def _run_folder(self, search_key: SearchKey, proposal: Proposal, seed: int) -> Path:
        kind = "seed" if seed in self._store.manifest.seeds else "confirm"
        return self._trial_folder(search_key, proposal) / f"{kind}-{seed}"

    def _trial_folder(self, search_key: SearchKey, proposal: Proposal) -> Path:
        return Path(FOLDER, search_key.path, f"trial-{proposal.trial:03}")

    def _write(self, name: Path, events: list[Any]) -> None:
        self._store.folder.write(name, _encode(events), durable=False)


def shown_curves(record: Record, manifest: Manifest) -> Curves:
    """A run's curves, which end with its final metrics. A search run has no test metric."""
    curves = dict(record.curves)
    confirming = record.key.seed not in manifest.seeds
    for split, result in record.splits.items():
        if result.role == "dev" or confirming:
            for metric, value in result.metrics.items():
                name = f"{split}/{metric}"
                earlier = [point for point in curves.get(name, ()) if point[0] < record.steps]
                curves[name] = [*earlier, (record.steps, value)]
    return curves


def _run_file(record: Record) -> str:
    """A run that was cut short may be run again, and its later file must sort after this one."""
    return _FINAL if record.status == "ok" else f"events.out.tfevents.0.short.{record.steps:09}"


def _scalars(curves: Curves) -> list[Any]:
    steps: dict[int, Any] = {}
    for name, points in curves.items():
        for step, value in points:
            steps.setdefault(step, Summary()).value.add(tag=name, simple_value=value)
    return [Event(wall_time=time.time(), step=step, summary=steps[step]) for step in sorted(steps)]


def _encode(events: list[Any]) -> bytes:
    buffer = io.BytesIO()
    writer = RecordWriter(buffer)
    for event in events:
        writer.write(event.SerializeToString())
    return buffer.getvalue()
