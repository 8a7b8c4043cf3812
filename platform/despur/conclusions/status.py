"""How far a study has come. It holds dev scores only."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from statistics import fmean

from despur.conclusions.history import History
from despur.config.search_settings import Budget
from despur.config.space import Values
from despur.metrics.metric import Metric
from despur.storage.folder import RUNS, SNAPSHOT
from despur.storage.records import Record, RunKey
from despur.storage.store import SearchKey, Store


@dataclass(frozen=True)
class ArmStatus:
    condition: str
    arm: str
    phase: str
    configs_done: int
    configs: int
    runs_done: int
    runs: int
    """Until the search ends, `configs` and `runs` are the most that it may take."""
    best: float | None
    """The leading config's mean `select` metric."""
    best_values: Values
    seconds_per_run: float | None


@dataclass(frozen=True)
class Failure:
    where: str
    status: str
    cause: str
    runs: int


@dataclass(frozen=True)
class StudyStatus:
    name: str
    select: Metric
    arms: list[ArmStatus]
    failures: list[Failure]
    records: int
    """Distinct runs. A run that two arms share counts once here, and in both arms."""
    workers: int = 1

    @property
    def runs_done(self) -> int:
        return sum(arm.runs_done for arm in self.arms)

    @property
    def runs(self) -> int:
        return sum(arm.runs for arm in self.arms)

    @property
    def complete(self) -> bool:
        return all(arm.phase in ("done", "no winner", "too costly") for arm in self.arms)

    @property
    def can_retry(self) -> bool:
        """A run that diverged is a result, and isn't tried again."""
        return any(failure.status == "failed" for failure in self.failures)

    @property
    def failed(self) -> bool:
        return self.can_retry or any(arm.phase == "no winner" for arm in self.arms)

    def seconds_left(self) -> float | None:
        known = [arm.seconds_per_run for arm in self.arms if arm.seconds_per_run is not None]
        if not known:
            return None
        left = [(a.runs - a.runs_done) * (a.seconds_per_run or fmean(known)) for a in self.arms]
        return sum(left) / max(1, min(self.workers, self.runs - self.runs_done))


def study_status(store: Store, workers: int = 1) -> StudyStatus:
    arms = []
    keys: set[RunKey] = set()
    failures: Counter[tuple[str, str, str]] = Counter()
    for search_key in store.search_keys():
        arm, records = _arm_status(store, search_key)
        arms.append(arm)
        keys.update(record.key for record in records)
        bad = (record for record in records if record.status in ("diverged", "failed"))
        failures.update((str(search_key), record.status, record.error or "") for record in bad)
    listed = [Failure(*failure, runs) for failure, runs in failures.items()]
    return StudyStatus(
        store.manifest.name, store.manifest.objective, arms, listed, len(keys), workers
    )


def write_snapshot(store: Store, status: StudyStatus) -> None:
    content = {"basis": _basis(store), "standing": asdict(status)}
    store.folder.write(SNAPSHOT, json.dumps(content).encode(), durable=False)


def current_status(store: Store) -> StudyStatus:
    """The driver's snapshot saves reading every record, unless the records have moved on."""
    try:
        content = json.loads((store.folder.path / SNAPSHOT).read_bytes())
        data = content["standing"]
        data["arms"] = [ArmStatus(**arm) for arm in data["arms"]]
        data["failures"] = [Failure(**failure) for failure in data["failures"]]
        saved = StudyStatus(**data | {"select": store.manifest.objective})
        fresh = content["basis"] == _basis(store)
    except (OSError, ValueError, LookupError, TypeError):
        return study_status(store)
    return saved if fresh or store.folder.has_driver() else study_status(store, saved.workers)


def _basis(store: Store) -> list[object]:
    manifest, runs = store.manifest, store.folder.path / RUNS
    sizes = [path.stat().st_size for path in runs.glob("*.parquet")]
    return [
        manifest.basis,
        manifest.job.confirm_seeds,
        len([*store.folder.path.glob("proposals/**/interim-*")]) if manifest.seed_counts[1:] else 0,
        len(manifest.conditions),
        len(sizes),
        sum(sizes),
    ]


def _arm_status(store: Store, search_key: SearchKey) -> tuple[ArmStatus, list[Record]]:
    """Also returns the records of the arm's runs."""
    history = History(store, search_key)
    choice, planned, unfinished = history.choice(), history.search_runs(), history.unfinished()
    records = _ended_search_runs(history)
    configs, runs = len(history.proposals), len(planned)
    configs_done = len({proposal.trial for proposal, _ in planned} - unfinished)
    if choice is None:
        configs, runs = _most_to_expect(
            store.manifest.budget(search_key.arm), configs, runs, records
        )
    elif not store.manifest.seeds:
        configs_done = configs

    if choice is None or choice.winner:
        seeds = history.confirm_seeds()
        runs += store.manifest.confirm_seeds if history.may_get_seeds() else len(seeds)
        if choice and choice.winner:
            records += history.records(choice.winner, seeds)

    if choice is None or unfinished:
        phase = "search"
    elif choice.winner:
        phase = "confirm" if len(records) < runs else "done"
    else:
        phase = "too costly" if history.is_too_costly() else "no winner"
    leader = history.leader()
    seconds = [r.seconds - r.shared_seconds for r in records if r.status == "ok"]
    status = ArmStatus(
        condition=search_key.condition,
        arm=search_key.arm,
        phase=phase,
        configs_done=configs_done,
        configs=configs,
        runs_done=len(records),
        runs=runs,
        best=leader.value if leader else None,
        best_values=leader.settings if leader else {},
        seconds_per_run=fmean(seconds) if seconds else None,
    )
    return status, records


def _ended_search_runs(history: History) -> list[Record]:
    records = []
    for proposal, run in history.planned_runs():
        if history.result(proposal, run):
            records += history.records(proposal, [run.seed])
    return records


def _most_to_expect(
    budget: Budget, configs: int, runs: int, ended: list[Record]
) -> tuple[int, int]:
    """The configs and the runs that a search may come to, from those that it has planned."""
    most_runs = runs
    if ended:
        most_runs = max(runs, budget.most_runs(fmean(record.seconds for record in ended)))
    # Hours say nothing of the number of runs until one has been timed.
    elif not budget.hours:
        most_runs = max(runs, budget.most_runs())
    runs_per_config = 1 if budget.settings.racing else max(1, budget.seeds)
    affordable = configs + (most_runs - runs) // runs_per_config
    return min(max(configs, budget.configs), affordable), most_runs
