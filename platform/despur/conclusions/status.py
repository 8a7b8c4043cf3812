"""How far a study has come. It holds dev scores only."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from statistics import fmean

from despur.conclusions.search_summary import is_too_costly
from despur.config.space import Values
from despur.metrics.metric import Metric
from despur.search.selection import Outcome, best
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


def write_snapshot(store: Store, found: StudyStatus) -> None:
    content = {"basis": _basis(store), "standing": asdict(found)}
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
    manifest, choice = store.manifest, store.choice(search_key)
    budget, ordered = manifest.budget(search_key.arm), list(store.entries(search_key))
    keys = [RunKey(p.config_id, entry.seed) for p, entry in ordered if store.result(p, entry)]
    waiting = {p.trial for p, entry in ordered if store.result(p, entry) is None}
    searched, configs, planned = len(keys), len(store.proposals(search_key)), len(ordered)
    confirming = store.confirm_seeds(search_key)
    if choice and choice.winner:
        keys += [RunKey(choice.winner.config_id, seed) for seed in confirming]
    records = [record for key in keys if (record := store.record(key))]
    seconds = [
        record.seconds - record.shared_seconds for record in records if record.status == "ok"
    ]
    configs_done = len({proposal.trial for proposal, _ in ordered} - waiting)
    if choice and not manifest.seeds:
        configs_done = configs
    if choice is None:
        spent = [record.seconds for record in records[:searched]]
        # Hours say nothing of the number of runs until one has been timed.
        if spent or not budget.hours:
            planned = max(planned, budget.most_runs(fmean(spent) if spent else None))
        runs_per_config = 1 if manifest.search.racing else max(1, len(manifest.seeds))
        configs = min(
            max(configs, budget.configs), configs + (planned - len(ordered)) // runs_per_config
        )
    if choice is None or choice.winner:
        planned += manifest.confirm_seeds if store.may_get_seeds(search_key) else len(confirming)

    if choice is None or waiting:
        phase = "search"
    elif choice.winner:
        phase = "confirm" if len(records) < planned else "done"
    else:
        phase = "too costly" if is_too_costly(store, search_key) else "no winner"
    top = _leader(store.outcomes(search_key), store.floor(search_key), ended=phase != "search")
    found = ArmStatus(
        condition=search_key.condition,
        arm=search_key.arm,
        phase=phase,
        configs_done=configs_done,
        configs=configs,
        runs_done=len(records),
        runs=planned,
        best=manifest.as_select(top.mean if top else None),
        best_values=top.proposal.values if top else {},
        seconds_per_run=fmean(seconds) if seconds else None,
    )
    return found, records


def _leader(outcomes: list[Outcome], floor: float | None, *, ended: bool) -> Outcome | None:
    """While no config has every seed, the best of those with the most."""
    if (top := best(outcomes, floor)) or ended:
        return top
    partial = [
        (-o.seeds, -o.mean, i)
        for i, o in enumerate(outcomes)
        if o.mean is not None and o.meets(floor)
    ]
    return outcomes[min(partial)[2]] if partial else None
