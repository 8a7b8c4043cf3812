"""Optuna's journal of a study, for `optuna.load_study` and its plots. It can always be rebuilt."""

import json
from collections.abc import Iterator
from typing import Any

import optuna
from optuna.storages.journal import BaseJournalBackend, JournalStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial

from despur.config.job import Arm, Job
from despur.search.proposer import distributions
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
    """One Optuna study for each search, named ARM or CONDITION/ARM, with the seed means."""
    journal = _Lines()
    storage = JournalStorage(journal)
    for condition in job.conditions:
        for arm in job.arms:
            name = f"{condition.name}/{arm.name}" if condition.name else arm.name
            higher = store.manifest.objective.direction == "higher"
            directions = [StudyDirection.MAXIMIZE if higher else StudyDirection.MINIMIZE]
            directions += [StudyDirection.MAXIMIZE] * job.search.two_objectives
            study = optuna.create_study(storage=storage, study_name=name, directions=directions)
            study.add_trials(_trials(store, SearchKey(condition.name, arm.name), arm))
    store.folder.write(NAME, "".join(journal.lines).encode(), durable=False)


def _trials(store: Store, search_key: SearchKey, arm: Arm) -> Iterator[FrozenTrial]:
    """Only a config with every seed is complete. One that racing or halving left is pruned."""
    space, floor, two = (
        distributions(arm.space),
        store.floor(search_key),
        store.manifest.search.two_objectives,
    )
    sign = store.manifest.objective.sign
    outcomes = {outcome.proposal.trial: outcome for outcome in store.outcomes(search_key)}
    waiting = {p.trial for p, entry in store.entries(search_key) if store.result(p, entry) is None}
    for proposal in store.proposals(search_key) if store.manifest.seeds else ():
        outcome, values, means = outcomes.get(proposal.trial), None, {}
        if outcome is None or proposal.trial in waiting:
            state = TrialState.RUNNING
        elif outcome.score is not None:
            state = TrialState.COMPLETE
            values = [sign * outcome.score, outcome.ordinary or 0][: 1 + two]
        elif outcome.mean is not None:
            state, means = TrialState.PRUNED, {outcome.seeds: sign * outcome.mean}
        else:
            state = TrialState.PRUNED if outcome.stopped else TrialState.FAIL
        ordinary = outcome.ordinary if outcome else None
        yield create_trial(
            state=state,
            values=values,
            params=dict(proposal.values),
            distributions={key: space[key] for key in proposal.values},
            user_attrs={"config_id": proposal.config_id, "seeds": outcome.seeds if outcome else 0},
            intermediate_values=means,
            constraints=None if floor is None or ordinary is None else {"cost": floor - ordinary},
        )
