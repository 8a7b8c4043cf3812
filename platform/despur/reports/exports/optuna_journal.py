"""Optuna's journal of a study, for `optuna.load_study` and its plots. It can always be rebuilt."""

import json
from collections.abc import Iterator
from typing import Any

import optuna
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial

from despur.conclusions.history import History
from despur.config.job import Arm, Job
from despur.search.proposer import distributions
from despur.storage.manifest import Manifest
from despur.storage.store import SearchKey, Store

NAME = "optuna/journal.log"


class _Lines(BaseJournalBackend):
    """Gathers the journal in memory. Optuna's own backend locks and syncs its file at each line."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.lines[log_number_from:]]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self.lines += [json.dumps(log) + "\n" for log in logs]


def write_journal(store: Store, job: Job) -> None:
    """One Optuna study for each search, named ARM or CONDITION/ARM, with its configs' scores."""
    journal = _Lines()
    storage = JournalStorage(journal)
    higher = store.manifest.objective.direction == "higher"
    directions = [StudyDirection.MAXIMIZE if higher else StudyDirection.MINIMIZE]
    if job.search.two_objectives:
        directions.append(StudyDirection.MAXIMIZE)
    for condition in job.conditions:
        for arm in job.arms:
            name = f"{condition.name}/{arm.name}" if condition.name else arm.name
            study = optuna.create_study(storage=storage, study_name=name, directions=directions)
            if job.seeds:
                history = History(store, SearchKey(condition.name, arm.name))
                study.add_trials(_trials(history, store.manifest, arm))
    store.folder.write(NAME, "".join(journal.lines).encode(), durable=False)


def _trials(history: History, manifest: Manifest, arm: Arm) -> Iterator[FrozenTrial]:
    """Only a config that may win is complete, with the value by which the winner is chosen."""
    space, floor, unfinished = distributions(arm.space), history.floor(), history.unfinished()
    trials = {trial.number: trial for trial in history.trials()}
    objectives = 2 if manifest.search.two_objectives else 1
    scores = {number: trial.score for number, trial in trials.items() if trial.complete}
    if manifest.chooses_by_estimate:
        scores = {n: score for n, score in history.estimates().items() if n in scores}
    for proposal in history.proposals:
        trial = trials.get(proposal.trial)
        state, values, means, constraints = TrialState.RUNNING, None, {}, None
        if trial and trial.number not in unfinished:
            state = TrialState.FAIL if trial.state == "failed" else TrialState.PRUNED
            if trial.number in scores:
                value = manifest.as_select(scores[trial.number]) or 0.0
                state, values = TrialState.COMPLETE, [value, trial.ordinary or 0.0][:objectives]
            if trial.value is not None and (values is None or manifest.chooses_by_estimate):
                means = {trial.seeds: trial.value}
        if trial and trial.ordinary is not None and floor is not None:
            constraints = {"cost": floor - trial.ordinary}
        yield create_trial(
            state=state,
            values=values,
            params=dict(proposal.values),
            distributions={key: space[key] for key in proposal.values},
            user_attrs={"config_id": proposal.config_id, "seeds": trial.seeds if trial else 0},
            intermediate_values=means,
            constraints=constraints,
        )
