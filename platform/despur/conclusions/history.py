"""What a study's stored decisions and records amount to: each search's trials, winner and seeds.

These are views of a store, and hold nothing of their own.
"""

import math
from collections.abc import Iterable, Iterator

from despur.config.search_settings import seed_counts
from despur.metrics.metric import parts
from despur.search.leaderboard import Leaderboard
from despur.search.selection import (
    Choice,
    Ledger,
    Look,
    PlannedRun,
    Proposal,
    Result,
    Trial,
    Turn,
    current_look,
    leader,
    mean_floor,
)
from despur.storage.records import Record, RunKey
from despur.storage.store import SearchKey, Store


class Looks:
    """The occasions on which a condition's test metrics were shown, or are about to be."""

    def __init__(self, store: Store, condition: str) -> None:
        manifest = store.manifest
        choices = (store.choices(SearchKey(condition, arm)) for arm in manifest.budgets)
        # Without a winner there was no test metric to look at.
        earlier = [choice.look for of_arm in choices for choice in of_arm if choice.winner]
        self.current = current_look(earlier, manifest.basis, manifest.job.confirm_seeds)
        self._all: list[Look] = [*earlier, self.current]
        self._search_seeds = manifest.seeds

    def reported_seeds(self) -> range:
        """The current confirm seeds, or the search's if there are none."""
        return self.current.seeds or self._search_seeds

    def searches_shown(self) -> int:
        """How many sets of winners have had their test metrics shown."""
        return len({look.first_seed for look in self._all})

    def tested_seeds(self) -> list[range]:
        """The seeds of each test of the current winners, whether made already or planned."""
        looks = [look for look in self._all if look.first_seed == self.current.first_seed]
        counts = {count for look in looks for count in seed_counts(look.confirm_seeds) if count}
        return [self.current.seeds[:count] for count in sorted(counts)]


class History:
    """One search, and the confirmation of its winner. Only an oracle gets a test metric from it."""

    def __init__(self, store: Store, search_key: SearchKey) -> None:
        self._store, self._manifest, self._key = store, store.manifest, search_key

    @property
    def proposals(self) -> list[Proposal]:
        return self._store.proposals(self._key)

    def turn(self, number: int) -> Turn | None:
        """None if it hasn't been decided. Without racing, a turn is a proposal with every seed."""
        if self._manifest.search.racing:
            return self._store.turn(self._key, number)
        return Turn({number: self._manifest.job.seeds}) if number < len(self.proposals) else None

    def planned_runs(self) -> Iterator[tuple[Proposal, PlannedRun]]:
        """The search's runs, ended or not, in the order in which they were decided."""
        ledger, proposals = Ledger(), self.proposals
        while turn := self.turn(len(ledger.turns)):
            for run in ledger.add(turn):
                yield proposals[run.trial], run

    def search_runs(self) -> list[tuple[Proposal, RunKey]]:
        return [(p, RunKey(p.config_id, run.seed)) for p, run in self.planned_runs()]

    def result(
        self, proposal: Proposal, run: PlannedRun, ordinary: str | None = None
    ) -> Result | None:
        """None until the run has gone as far as its bars let it."""
        if (record := self._store.record(RunKey(proposal.config_id, run.seed))) is None:
            return None
        name = ordinary or self._manifest.search.ordinary
        second = self._manifest.metric(name) if name else None
        return record.result(self._manifest.objective, second, run.bars)

    def unfinished(self) -> set[int]:
        """The trials with a run that is planned and hasn't ended."""
        return {p.trial for p, run in self.planned_runs() if self.result(p, run) is None}

    def trials(self, ordinary: str | None = None) -> list[Trial]:
        """By `select`. Each has this search's runs, from seed 0 up to one that hasn't ended.

        Another arm may have run more seeds of a config, or finished a run that this one stopped.
        `ordinary` is any dev metric; the job's `search.ordinary` by default.
        """
        results: dict[int, list[Result]] = {}
        for proposal, run in self.planned_runs():
            is_next = run.seed == len(results.get(run.trial, ()))
            if is_next and (result := self.result(proposal, run, ordinary)):
                results.setdefault(run.trial, []).append(result)
        proposals, select = self.proposals, self._manifest.objective
        seeds = self._manifest.seeds_to_win
        return [Trial.of(proposals[trial], runs, seeds, select) for trial, runs in results.items()]

    def trials_by(self, name: str, *, oracle: bool = False) -> list[Trial]:
        """The same by any SPLIT/METRIC, without the runs and trials for which it isn't defined."""
        split, metric = parts(name)
        if split_role(self._store, split) != "dev" and not oracle:
            raise ValueError(f"{split} is not a dev split")
        declared, trials = self._manifest.metric(name), []
        for trial in self.trials():
            runs: dict[int, float | None] = {}
            for record in self.records(trial.proposal, trial.by_seed):
                value = math.nan
                if split in record.splits:
                    value = record.splits[split].metrics.get(metric, math.nan)
                if math.isfinite(value):
                    runs[record.key.seed] = value
            if trial.score is None:
                runs = dict.fromkeys(trial.runs)
            if runs:
                trials.append(Trial(trial.proposal, declared, runs, trial.all_seeds, trial.stopped))
        return trials

    def records(self, proposal: Proposal, seeds: Iterable[int]) -> list[Record]:
        """Those of the config's runs that have ended."""
        records = (self._store.record(RunKey(proposal.config_id, seed)) for seed in seeds)
        return [record for record in records if record]

    def estimates(self) -> dict[int, float]:
        """Each trial's score as the sampler is told it, without the luck of few seeds.

        A trial with a run that ended badly has none, and neither have most of a very long search's.
        """
        trials = self.trials()
        if not self._manifest.search.racing:
            return {t.number: t.score for t in trials if t.complete and t.score is not None}
        leaderboard = self._leaderboard(trials)
        return {number: leaderboard.score(number) for number in leaderboard.alive}

    def floors(self) -> list[float] | None:
        """For each seed, the baseline's winner's `ordinary` less the cost that is allowed."""
        cost = self._manifest.search.max_cost
        baseline_key = self._store.baseline(self._key.condition)
        if cost is None or self._key == baseline_key:
            return None
        if (winner := History(self._store, baseline_key).winner()) is None:
            return None
        floors = []
        for seed in self._manifest.seeds:
            result = self.result(winner, PlannedRun(winner.trial, seed))
            if result is None or result.ordinary is None:
                return None
            floors.append(result.ordinary - cost / 100)
        return floors

    def floor(self) -> float | None:
        """The least mean `ordinary` that this arm's winner may have, once that is known."""
        return mean_floor(floors) if (floors := self.floors()) else None

    def is_too_costly(self) -> bool:
        """For a search that ended without a winner: whether the constraint is why."""
        return self.floor() is not None and any(t.score is not None for t in self.trials())

    def look(self) -> Look:
        return Looks(self._store, self._key.condition).current

    def choice(self) -> Choice | None:
        """The arm's choice at the current look, once it is made."""
        look = self.look()
        return next((c for c in self._store.choices(self._key) if c.look == look), None)

    def winner(self) -> Proposal | None:
        choice = self.choice()
        return choice.winner if choice else None

    def leader(self) -> Trial | None:
        """Once the search has chosen, its winner."""
        trials = self.trials()
        if choice := self.choice():
            return next((trial for trial in trials if trial.proposal == choice.winner), None)
        if self._manifest.chooses_by_estimate and (best := self._leaderboard(trials).best()):
            return best
        return leader(trials, self.floor())

    def has_ended(self) -> bool:
        """Whether the search has chosen, and the turns that led to its winner are all there."""
        if (choice := self.choice()) is None:
            return False
        seeds = sum(proposal == choice.winner for proposal, _ in self.planned_runs())
        return choice.winner is None or seeds >= self._manifest.seeds_to_win

    def confirm_seeds(self) -> range:
        """Those that the arm's winner has been given so far."""
        seeds = self.look().seeds
        for count in self._manifest.seed_counts[:-1]:
            if self._key.arm not in (self._open_arms(count) or ()):
                return seeds[:count]
        return seeds

    def may_get_seeds(self) -> bool:
        """Whether it is still to be decided if the arm's winner goes on."""
        choice, count = self.choice(), len(self.confirm_seeds())
        if choice and choice.winner is None:
            return False
        return count < self._manifest.confirm_seeds and self._open_arms(count) is None

    def confirm_records(self) -> Iterator[tuple[Choice, Proposal, Record]]:
        """Of every look. A run that served several comes once, with the latest of them."""
        runs = {
            RunKey(choice.winner.config_id, seed): (choice, choice.winner)
            for choice in self._store.choices(self._key)
            if choice.winner
            for seed in choice.look.seeds
        }
        for key, (choice, winner) in runs.items():
            if record := self._store.record(key):
                yield choice, winner, record

    def _leaderboard(self, trials: list[Trial]) -> Leaderboard:
        return Leaderboard(self._manifest.space(self._key.arm), trials, latest=False)

    def _open_arms(self, seeds: int) -> list[str] | None:
        return self._store.open_arms(self._key.condition, self.look(), seeds)


def split_role(store: Store, split: str) -> str | None:
    roles = (c.splits[split].role for c in store.manifest.conditions if split in c.splits)
    return next(roles, None)


def metrics_by_split(store: Store) -> dict[str, list[str]]:
    """Each evaluated split's metrics, the main one first. Empty until a search run ended well."""
    for search_key in store.search_keys():
        history = History(store, search_key)
        for proposal in history.proposals:
            for record in history.records(proposal, store.manifest.seeds):
                if record.status == "ok":
                    return {name: list(split.metrics) for name, split in record.splits.items()}
    return {}
