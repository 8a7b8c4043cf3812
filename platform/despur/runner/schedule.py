"""Decides which runs a study needs next, from what its store already holds.

A fresh study, a resumed one and an extended one all take this one path.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from despur.conclusions.history import History, Looks
from despur.conclusions.interim import open_arms
from despur.config.job import Arm, Condition, Job
from despur.config.space import Values
from despur.errors import InputError
from despur.hashing import digest
from despur.runner.executor import Halving, RunSpec
from despur.runner.inputs import InputLoader
from despur.runner.preflight import first_config
from despur.search.halving import rung_steps
from despur.search.leaderboard import Observation
from despur.search.proposer import Proposer
from despur.search.racing import Decision, Race
from despur.search.selection import Choice, PlannedRun, Proposal, Result, Turn
from despur.storage.records import RunKey
from despur.storage.store import SearchKey, Store
from despur.training.config import Config


@dataclass
class _Search:
    condition: Condition
    arm: Arm
    search_key: SearchKey
    history: History
    proposer: Proposer
    race: Race


@dataclass(frozen=True)
class _Want:
    search: _Search
    proposal: Proposal
    run: PlannedRun
    spec: RunSpec


class Schedule:
    def __init__(self, job: Job, loader: InputLoader, store: Store) -> None:
        self._job, self._loader, self._store = job, loader, store
        self._sharing = Sharing(job, loader)
        self._searches = deque(
            self._begin(condition, arm) for condition in job.conditions for arm in job.arms
        )
        self._chosen: dict[SearchKey, _Search] = {}
        self._interims = {c.name: deque(store.manifest.seed_counts[:-1]) for c in job.conditions}
        """Under `confirm_seeds: auto`, the counts of seeds after which it is still to decide."""
        self._queue: deque[RunSpec] = deque()
        self._wanted: dict[RunKey, list[_Want]] = {}

    def has_work(self) -> bool:
        """Whether any run is queued or under way. If none is, the study is complete."""
        self._refill()
        return bool(self._wanted)

    def take(self) -> RunSpec | None:
        """The next run, or None while everything left waits for a result."""
        self._refill()
        return self._queue.popleft() if self._queue else None

    def wanted_by(self, key: RunKey) -> list[tuple[SearchKey, Proposal]]:
        """Arms that propose one config share its runs."""
        return [(want.search.search_key, want.proposal) for want in self._wanted[key]]

    def finish(self, key: RunKey) -> None:
        """To be called once the run's record is in the store."""
        # One arm's bars may have stopped a run that another arm wants to see further.
        for want in self._wanted.pop(key):
            if want.search.history.result(want.proposal, want.run) is None:
                self._want(want)

    def _begin(self, condition: Condition, arm: Arm) -> _Search:
        job, search_key = self._job, SearchKey(condition.name, arm.name)
        history = History(self._store, search_key)

        def result(run: PlannedRun) -> Result | None:
            return history.result(history.proposals[run.trial], run)

        race = Race(arm.space, job.budget(arm), result)
        race.closed = self._store.manifest.races_are_closed
        if job.search.max_cost is not None and arm is not job.arms[0]:
            race.floors = "unknown"
        proposer = Proposer(arm.space, job.defaults(arm), job.search, arm.start or ())
        return _Search(condition, arm, search_key, history, proposer, race)

    def _refill(self) -> None:
        """The searches take turns, so that all of them advance and none is left for the end."""
        waiting = 0
        while not self._queue and waiting < len(self._searches):
            search = self._searches.popleft()
            moved = self._advance(search)
            waiting = 0 if moved else waiting + 1
            if moved != "chosen":
                self._searches.append(search)
        for condition, counts in self._interims.items():
            while counts and not self._queue and self._add_seeds(condition, counts[0]):
                counts.popleft()

    def _add_seeds(self, condition: str, count: int) -> bool:
        """False until all arms have their runs up to this count, so that timing has no say."""
        store, keys = self._store, [SearchKey(condition, arm.name) for arm in self._job.arms]
        if not all(key in self._chosen for key in keys):
            return False
        searches = (self._chosen[key] for key in keys)
        winners = [(search, winner) for search in searches if (winner := search.history.winner())]
        for search, winner in winners:
            seeds = search.history.confirm_seeds()[:count]
            if len(search.history.records(winner, seeds)) < len(seeds):
                return False
        look, arms = Looks(store, condition).current, open_arms(store, condition, count)
        # A stored decision differs only if a failed run has since been tried again.
        if arms != store.open_arms(condition, look, count):
            store.add_open_arms(condition, look, count, arms)
        most = min(later for later in store.manifest.seed_counts if later > count)
        for search, winner in winners:
            self._confirm(search, winner, search.history.confirm_seeds()[:most])
        return True

    def _confirm(self, search: _Search, winner: Proposal, seeds: range) -> None:
        self._order(search, winner, [PlannedRun(winner.trial, seed) for seed in seeds])

    def _advance(self, search: _Search) -> Literal["ordered", "chosen"] | None:
        store, search_key, race = self._store, search.search_key, search.race
        if not store.manifest.seeds:
            if not store.proposals(search_key):
                self._propose(search)
            return self._choose(search, store.proposals(search_key)[0])
        baseline_has_chosen = store.baseline(search_key.condition) in self._chosen
        if race.floors == "unknown" and baseline_has_chosen:
            race.floors = search.history.floors() or "unknown"

        proposals, number = store.proposals(search_key), len(race.ledger.turns)
        if (turn := search.history.turn(number)) is None:
            decision = race.decide(proposals)
            if decision == "wait":
                in_vain = race.floors == "unknown" and baseline_has_chosen
                return self._choose(search, None) if in_vain else None
            if decision == "over":
                if (top := race.winner(proposals)) is None:
                    return self._choose(search, None)
                return self._choose(search, top.proposal, top.score)
            turn = self._enact(search, decision)
        for run in race.ledger.add(turn):
            self._order(search, proposals[run.trial], [run])
        return "ordered"

    def _enact(self, search: _Search, decision: Decision) -> Turn:
        store, ledger = self._store, search.race.ledger
        # A driver that was killed may have left the proposal without its turn.
        proposed = len(store.proposals(search.search_key))
        if decision.observations is not None and proposed == len(ledger.counts):
            self._propose(search, decision.observations, decision.advised)
        if self._job.search.racing:
            store.add_turn(search.search_key, len(ledger.turns), decision.turn)
        return decision.turn

    def _propose(
        self,
        search: _Search,
        observations: Sequence[Observation] = (),
        advised: Sequence[Values] = (),
    ) -> None:
        earlier = self._store.proposals(search.search_key)
        values = search.proposer.propose(earlier, observations, advised)
        config = self._job.config(search.condition, search.arm, values)
        proposal = Proposal(len(earlier), self._loader.config_id(config), values)
        self._store.add_proposal(search.search_key, proposal)

    def _choose(
        self, search: _Search, winner: Proposal | None, score: float | None = None
    ) -> Literal["chosen"]:
        store, search_key = self._store, search.search_key
        choice = Choice(search.history.look(), winner, score)
        # A stored choice differs only if a failed run has since been tried again.
        if choice != search.history.choice():
            store.add_choice(search_key, choice)
        if winner:
            self._confirm(search, winner, choice.look.seeds[: store.manifest.seed_counts[0]])
        self._chosen[search_key] = search
        return "chosen"

    def _order(self, search: _Search, proposal: Proposal, runs: list[PlannedRun]) -> None:
        store = self._store
        missing = [run for run in runs if search.history.result(proposal, run) is None]
        if not missing:
            return
        config = self._job.config(search.condition, search.arm, proposal.values)
        if self._loader.config_id(config) != proposal.config_id:
            raise InputError(
                f"{store.folder.path}: trial {proposal.trial} of {search.search_key} was "
                f"proposed for other weights than {config.model.label} now has"
            )
        for run in missing:
            confirms = run.seed not in store.manifest.seeds
            halving = self._halving(config, run)
            spec = RunSpec(
                RunKey(proposal.config_id, run.seed),
                config,
                keep_weights=confirms,
                keep_predictions=confirms,
                halving=halving,
                # Where a run may be stopped early depends on its own refit.
                shared=None if halving else self._sharing.key(config, run.seed),
            )
            self._want(_Want(search, proposal, run, spec))

    def _want(self, want: _Want) -> None:
        if want.spec.key not in self._wanted:
            self._queue.append(want.spec)
        self._wanted.setdefault(want.spec.key, []).append(want)

    def _halving(self, config: Config, run: PlannedRun) -> Halving | None:
        """Every first run scores itself at the rungs, since it may set later runs' bars."""
        if not self._job.search.halving or run.seed:
            return None
        train = self._loader.data(config.task).with_role("train")
        assert train is not None
        steps = rung_steps(self._job.search.grace, config.train.total_steps(len(train)))
        bars = dict.fromkeys(steps) | dict(zip(steps, run.bars, strict=False))
        return Halving(self._store.manifest.objective, bars)


class Sharing:
    """Which of a job's runs can share their training, since they differ only in a refitted head."""

    def __init__(self, job: Job, loader: InputLoader) -> None:
        self._job, self._loader = job, loader

    def key(self, config: Config, seed: int) -> str | None:
        """None if no other run could need this training, so that it isn't worth storing."""
        trained, train = config.until_refit(), config.train
        if not train.leaves_untouched and set(trained.method) not in self._refitted:
            return None
        # Without training or terms, nothing is left to chance.
        chance = seed if trained.method or not train.leaves_untouched else None
        curves = [train.eval_every, train.log_every]
        return "trained-" + digest([self._loader.config_id(trained), chance, curves])

    @cached_property
    def _refitted(self) -> list[set[str]]:
        """The terms of each training whose head some arm refits."""
        configs = (first_config(self._job, self._job.conditions[0], arm) for arm in self._job.arms)
        return [set(config.until_refit().method) for config in configs if config.refits()]
