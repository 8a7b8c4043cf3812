"""What each config of a search scored. Only an oracle view gets a test metric from here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from despur.conclusions.search_review import own_records, search_records
from despur.metrics.metric import Metric
from despur.search.selection import Proposal
from despur.storage.store import SearchKey, Store

State = Literal["complete", "partial", "stopped", "failed"]
"""Every seed ended well; so far all have; a run was stopped early; a run diverged or failed."""


@dataclass(frozen=True)
class Trial:
    proposal: Proposal
    state: State
    by_seed: Mapping[int, float]
    """Empty unless the state is complete or partial, since surviving seeds would flatter it."""

    @property
    def mean(self) -> float:
        return fmean(self.by_seed.values())


def trials(store: Store, search_key: SearchKey, name: str, *, oracle: bool = False) -> list[Trial]:
    """The configs with a finished run, in order, with their values of a SPLIT/METRIC."""
    split, _, metric = name.partition("/")
    if split_role(store, split) != "dev" and not oracle:
        raise ValueError(f"{split} is not a dev split")
    found, proposals, records = [], store.proposals(search_key), own_records(store, search_key)
    for number, results in sorted(store.results(search_key).items()):
        proposal = proposals[number]
        if unscored := [result for result in results if result.score is None]:
            stopped = all(result.stopped for result in unscored)
            found.append(Trial(proposal, "stopped" if stopped else "failed", {}))
        elif by_seed := {
            record.key.seed: value
            for record in records[number]
            if split in record.splits
            and math.isfinite(value := record.splits[split].metrics.get(metric, math.nan))
        }:
            complete = len(by_seed) == len(store.manifest.seeds)
            found.append(Trial(proposal, "complete" if complete else "partial", by_seed))
    return found


def leader(found: Sequence[Trial], metric: Metric) -> Trial | None:
    """The best by this metric among the configs with the most seeds. Ties go to the earlier."""
    most = max((len(trial.by_seed) for trial in found), default=0)
    ranked = [trial for trial in found if most and len(trial.by_seed) == most]
    return max(
        ranked,
        key=lambda trial: metric.sign * fmean(map(metric.size, trial.by_seed.values())),
        default=None,
    )


def split_role(store: Store, split: str) -> str | None:
    roles = (c.splits[split].role for c in store.manifest.conditions if split in c.splits)
    return next(roles, None)


def metrics_by_split(store: Store) -> dict[str, list[str]]:
    """Each evaluated split's metrics, the main one first. Empty until a run has ended well."""
    records = (
        record
        for search_key in store.search_keys()
        for proposal in store.proposals(search_key)
        for record in search_records(store, proposal)
    )
    first = next((record for record in records if record.status == "ok"), None)
    return {name: list(split.metrics) for name, split in first.splits.items()} if first else {}
