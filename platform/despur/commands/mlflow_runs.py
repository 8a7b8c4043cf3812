"""`run --mlflow`: copies a study's configs, runs and winners to an MLflow server.

    ARM trial 3             a config: its settings, and its dev means over its search seeds
        seed 0              a search run: its curves and dev metrics
        confirm 1000000     a confirm run, which has test metrics too
    ARM winner              the figures of `despur results`, and the card

A thread reads the study's folder and sends what the server lacks. The driver never waits for it,
and a finished study is filled in by the same path as a running one.
"""

import math
import os
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from statistics import fmean
from typing import Any

from despur.conclusions.comparison import compare
from despur.conclusions.history import History
from despur.errors import InputError, Tell, describe
from despur.hashing import digest
from despur.reports.exports.model_card import winner_card
from despur.reports.exports.tensorboard import SEEDS, Curves, shown_curves
from despur.reports.sharing import Redaction
from despur.search.selection import Proposal
from despur.storage.records import Record
from despur.storage.store import SearchKey, Store, record_path

PAUSE_SECONDS, PATIENCE_SECONDS = 10.0, 20.0
_SECONDS_A_RUN = 2.0
"""A server that takes longer over each run counts as slow."""
_LONGEST_WAIT = 120.0
"""After training, since the study's workers may still be paid for."""

# The thread tries again by itself, and standard output is for results.
_CLIENT_SETTINGS = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
# An experiment's own page opens on traces of language models, and shows no runs.
_RUNS_PAGE = "{server}/#/experiments/{experiment}/runs?workflowType=machine_learning"
_STATUSES = {"ok": "FINISHED", "stopped": "KILLED", "diverged": "FAILED", "failed": "FAILED"}


@dataclass(frozen=True)
class _Entry:
    """One run in MLflow's sense."""

    key: str
    version: str
    """Changes whenever the rest does."""
    name: str
    tags: Mapping[str, str]
    params: Mapping[str, str]
    curves: Curves
    status: str = "FINISHED"
    parent: str | None = None
    started: float = field(default_factory=time.time)
    seconds: float = 0.0
    card: str | None = None


def load_mlflow(uri: str) -> None:
    """Refuses what could never work, without asking the server."""
    if not re.fullmatch(r"https?://[^\s/]+\S*", uri):
        raise InputError("--mlflow: give a server's address, such as http://127.0.0.1:5000")
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    try:
        import_module("mlflow")
    except ImportError:
        raise InputError("--mlflow needs MLflow's client; install despur[mlflow]") from None


@contextmanager
def logging_to(uri: str, study: Path, note: Tell, *, trains: bool) -> Iterator[None]:
    """A study that `trains` gives up on a slow server. Any other waits while runs get through."""
    added = {name: value for name, value in _CLIENT_SETTINGS.items() if name not in os.environ}
    os.environ.update(added)
    sender = _Sender(uri, study, note)
    try:
        sender.start()
        yield
        if trains:
            sender.finish(_SECONDS_A_RUN, time.monotonic() + _LONGEST_WAIT)
        else:
            sender.finish(PATIENCE_SECONDS, math.inf)
    finally:
        sender.abandon()
        for name in added:
            del os.environ[name]


class _Sender(threading.Thread):
    def __init__(self, uri: str, study: Path, note: Tell) -> None:
        super().__init__(name="mlflow", daemon=True)
        self._uri, self._study, self._note = uri, study, note
        self._ending, self._abandoned = threading.Event(), False
        self._experiment: _Experiment | None = None
        self._error: str | None = None
        self._runs_sent, self._is_asking = 0, False

    def run(self) -> None:
        pause = PAUSE_SECONDS
        while not self._ending.wait(pause):
            start, worked_before = time.thread_time(), self._error is None
            self._send(with_winners=False)
            if self._error and worked_before and not self._ending.is_set():
                self._note(f"The study goes on, and MLflow will catch up: {self._error}")
            # Reading a large study holds Python's lock, which the driver needs too.
            pause = max(PAUSE_SECONDS, 50 * (time.thread_time() - start))
        self._send(with_winners=True)

    def finish(self, seconds_a_run: float, deadline: float) -> None:
        """Waiting for the server uses up patience, and each run that it takes gives some back."""
        self._ending.set()
        patience, tick = PATIENCE_SECONDS, 0.1
        while self.is_alive() and patience > 0 and time.monotonic() < deadline:
            sent_before = self._runs_sent
            self.join(tick)
            if self._is_asking:
                patience -= tick
            earned = seconds_a_run * (self._runs_sent - sent_before)
            patience = min(PATIENCE_SECONDS, patience + earned)
        if self.is_alive() or self._error or self._experiment is None:
            cause = "it answers too slowly" if self.is_alive() else self._error
            self._note(f"MLflow lacks some of the study. Run this again to fill it in: {cause}")
        else:
            server = _without_password(self._uri).rstrip("/")
            page = _RUNS_PAGE.format(server=server, experiment=self._experiment.id)
            self._note(f"The study is in MLflow: {page}")

    def abandon(self) -> None:
        self._abandoned = True
        self._ending.set()

    def _send(self, *, with_winners: bool) -> None:
        if self._abandoned:
            return
        try:
            store = Store.open(self._study)
            with self._asking():
                experiment = self._experiment = self._experiment or _Experiment(self._uri, store)
            for entry in _entries(store, experiment.versions, with_winners=with_winners):
                # Once the study has ended, the last pass takes over, which sends the winners first.
                if self._abandoned or (self._ending.is_set() and not with_winners):
                    return
                if experiment.versions.get(entry.key) != entry.version:
                    with self._asking():
                        experiment.put(entry)
                    self._runs_sent += 1
            self._error = experiment.card_error
        except Exception as error:
            # A request may have arrived though its answer didn't, so the server is asked anew.
            self._experiment, self._error = None, _without_password(describe(error))

    @contextmanager
    def _asking(self) -> Iterator[None]:
        self._is_asking = True
        try:
            yield
        finally:
            self._is_asking = False


class _Experiment:
    """The study's runs on the server, which are recognised by their tags."""

    def __init__(self, uri: str, store: Store) -> None:
        from mlflow import MlflowClient

        self._client: Any = MlflowClient(uri)
        name, self._study = store.manifest.job.name, store.manifest.id
        experiment = self._client.get_experiment_by_name(name)
        if experiment and experiment.lifecycle_stage == "deleted":
            raise InputError(
                f"its experiment {name!r} is deleted. Restore it with `mlflow experiments restore "
                f"-x {experiment.experiment_id}` and MLFLOW_TRACKING_URI set to the server, or "
                "give the job another `name`"
            )
        self.id = experiment.experiment_id if experiment else self._client.create_experiment(name)
        self._run_ids: dict[str, str] = {}
        self.versions: dict[str, str] = {}
        self.card_error: str | None = None
        for run in self._runs():
            key, version = run.data.tags["despur.key"], run.data.tags.get("despur.version")
            # The version is set last, so a run without one was cut short.
            if version and key not in self.versions:
                self._run_ids[key], self.versions[key] = run.info.run_id, version
            else:
                self._client.delete_run(run.info.run_id)

    def put(self, entry: _Entry) -> None:
        """A config gains points as it gains seeds. Any other run that has changed is replaced."""
        from mlflow.entities import Metric, Param

        client, params = self._client, []
        if entry.key in self._run_ids and entry.tags["kind"] != "config":
            client.delete_run(self._run_ids.pop(entry.key))
        if entry.key not in self._run_ids:
            tags = {**entry.tags, "despur.study": self._study, "despur.key": entry.key}
            if entry.parent:
                tags["mlflow.parentRunId"] = self._run_ids[entry.parent]
            run = client.create_run(self.id, int(1000 * entry.started), tags, entry.name)
            self._run_ids[entry.key] = run.info.run_id
            params = [Param(_allowed(name), value) for name, value in entry.params.items()]
        run_id, ended = self._run_ids[entry.key], int(1000 * (entry.started + entry.seconds))
        metrics = [
            Metric(_allowed(name), value, ended, step)
            for name, points in entry.curves.items()
            for step, value in points
        ]
        client.log_batch(run_id, metrics, params, synchronous=True)
        client.set_terminated(run_id, entry.status, ended)
        if entry.card:
            try:
                client.log_text(run_id, entry.card, "card.md")
            except Exception as error:
                # Files may go to a store of their own, whose fault mustn't hold back the runs.
                self.card_error = f"a card wasn't taken: {_without_password(describe(error))}"
                return
        client.set_tag(run_id, "despur.version", entry.version, synchronous=True)
        self.versions[entry.key] = entry.version

    def _runs(self) -> list[Any]:
        query = f"tags.`despur.study` = '{self._study}'"
        page = self._client.search_runs([self.id], query)
        runs = list(page)
        while page.token:
            page = self._client.search_runs([self.id], query, page_token=page.token)
            runs += page
        return runs


def _entries(store: Store, sent: Mapping[str, str], *, with_winners: bool) -> Iterator[_Entry]:
    """The winners come first, and each config before its runs. Runs `sent` aren't read again."""
    redact = Redaction.of_study(store)
    if with_winners:
        yield from _winner_entries(store, redact)
    for search_key in store.search_keys():
        history = History(store, search_key)
        records: dict[int, list[Record]] = {}
        for proposal, key in history.search_runs():
            if record := store.record(key):
                records.setdefault(proposal.trial, []).append(record)
        for _, proposal, record in history.confirm_records():
            records.setdefault(proposal.trial, []).append(record)
        for proposal in history.proposals:
            if ended := records.get(proposal.trial):
                config = _config_entry(store, search_key, proposal, ended, redact)
                yield config
                for record in ended:
                    yield from _run_entry(store, config, record, sent)


def _config_entry(
    store: Store,
    search_key: SearchKey,
    proposal: Proposal,
    records: Sequence[Record],
    redact: Redaction,
) -> _Entry:
    """A mean's step is its count of seeds. A run that ended badly leaves the config without one."""
    searched = [record for record in records if record.key.seed in store.manifest.seeds]
    scores: dict[str, list[float]] = {}
    for record in searched:
        for split, result in record.splits.items():
            for metric, value in result.metrics.items() if result.role == "dev" else ():
                scores.setdefault(f"{split}/{metric}", []).append(value)
    count = len(searched)
    means = {
        name: fmean(values) if len(values) == count else math.nan for name, values in scores.items()
    }
    curves = {name: [(count, mean)] for name, mean in (means | {SEEDS: count}).items()}
    status = next((record.status for record in searched if record.status != "ok"), "ok")
    return _Entry(
        key=f"{search_key.path}/{proposal.trial}/{proposal.config_id}",
        version=digest([curves, status]),
        name=f"{search_key} trial {proposal.trial}",
        tags=_tags("config", search_key) | {"config_id": proposal.config_id},
        params=_flattened(redact.settings(_settings(store, search_key, proposal))),
        curves=curves,
        status=_STATUSES[status],
    )


def _run_entry(
    store: Store, config: _Entry, record: Record, sent: Mapping[str, str]
) -> Iterator[_Entry]:
    seed = record.key.seed
    key, version = f"{config.key}/{seed}", digest([record.status, record.steps])
    if sent.get(key) == version or (whole := store.whole_record(record.key)) is None:
        return
    is_search = seed in store.manifest.seeds
    yield _Entry(
        key=key,
        version=version,
        name=f"{config.name} {'seed' if is_search else 'confirm'} {seed}",
        tags={**config.tags, "kind": "search" if is_search else "confirm", "status": record.status},
        params={**config.params, "seed": str(seed)},
        curves=shown_curves(whole, store.manifest),
        status=_STATUSES[record.status],
        parent=config.key,
        started=(store.folder.path / record_path(record.key)).stat().st_mtime - record.seconds,
        seconds=record.seconds,
    )


def _winner_entries(store: Store, redact: Redaction) -> Iterator[_Entry]:
    """Without confirm seeds, test figures would be those of search runs, so there is no card."""
    comparison = compare(store)
    for condition in comparison.conditions:
        for arm in store.manifest.budgets:
            search_key = SearchKey(condition.name, arm)
            key = f"{search_key.path}/winner"
            if (winner := History(store, search_key).winner()) is None:
                # It takes the place of any winner from before the study was extended.
                name = f"{search_key} has no winner"
                yield _Entry(key, "none", name, _tags("winner", search_key), {}, {}, "FAILED")
                continue
            settings, card = _settings(store, search_key, winner), None
            tags = _tags("winner", search_key) | {"config_id": winner.config_id}
            rows = [row for row in condition.rows if row.arm == arm]
            if comparison.confirmed:
                card = winner_card(search_key, settings, comparison, redact)
                tags["mlflow.note.content"] = redact(condition.answer)
            else:
                rows = [row for row in rows if row.role == "dev"]
            curves = {row.name: [(0, row.estimate.mean)] for row in rows}
            yield _Entry(
                key=key,
                version=digest([tags, curves, card]),
                name=f"{search_key} winner",
                tags=tags,
                params=_flattened(redact.settings(settings)),
                curves=curves,
                card=card,
            )


def _tags(kind: str, search_key: SearchKey) -> dict[str, str]:
    tags = {"kind": kind, "arm": search_key.arm}
    if search_key.condition:
        tags["condition"] = search_key.condition
    return tags


def _settings(store: Store, search_key: SearchKey, proposal: Proposal) -> dict[str, Any]:
    condition = next(c for c in store.manifest.conditions if c.name == search_key.condition)
    return store.manifest.job.config(search_key.arm, {**condition.values, **proposal.values})


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Under the dotted keys of a search space."""
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            flat[prefix + key] = str(value)
    return flat


def _allowed(name: str) -> str:
    """MLflow allows few marks in a name, and reads it as a path. A hash keeps names apart."""
    name = name.replace(",", " - ")
    if re.fullmatch(r"\w[\w .-]*(/\w[\w .-]*)*", name) and len(name) <= 250:
        return name
    parts = (re.sub(r"[^\w -]", "_", part) or "_" for part in name.split("/"))
    return f"{'/'.join(parts)[:240]} {digest(name)[:6]}"


def _without_password(text: str) -> str:
    return re.sub(r"//[^/\s]*@", "//", text)
