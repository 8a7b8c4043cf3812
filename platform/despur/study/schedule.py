"""Decides which runs a study needs next, from what its store already holds.

A fresh study, a resumed one and an extended one all take this one path.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from despur.errors import InputError
from despur.study import halving
from despur.study.field import Lesson
from despur.study.job import Arm, Condition, Job
from despur.study.materials import Materials
from despur.study.orders import Halving, Order
from despur.study.race import Decision, Race
from despur.study.records import RunKey
from despur.study.search import Proposer
from despur.study.selection import Choice, DevScore, Entry, Proposal, Turn
from despur.study.store import Place, Store
from despur.training.config import Config


@dataclass
class _Search:
    condition: Condition
    arm: Arm
    place: Place
    proposer: Proposer
    race: Race


@dataclass(frozen=True)
class _Want:
    place: Place
    proposal: Proposal
    entry: Entry
    order: Order


class Schedule:
    def __init__(self, job: Job, materials: Materials, store: Store) -> None:
        self._job, self._materials, self._store = job, materials, store
        self._searches = deque(
            self._begin(condition, arm) for condition in job.conditions for arm in job.arms
        )
        self._chosen: set[Place] = set()
        self._queue: deque[Order] = deque()
        self._wanted: dict[RunKey, list[_Want]] = {}

    def has_work(self) -> bool:
        """Whether any run is queued or under way. If none is, the study is complete."""
        self._refill()
        return bool(self._wanted)

    def take(self) -> Order | None:
        """The next run, or None while everything left waits for a result."""
        self._refill()
        return self._queue.popleft() if self._queue else None

    def give_back(self, order: Order) -> None:
        self._queue.appendleft(order)

    def wanted_by(self, key: RunKey) -> list[tuple[Place, Proposal]]:
        """Arms that propose one config share its runs."""
        return [(want.place, want.proposal) for want in self._wanted[key]]

    def finish(self, key: RunKey) -> None:
        """To be called once the run's record is in the store."""
        # One arm's bars may have stopped a run that another arm wants to see further.
        for want in self._wanted.pop(key):
            if self._store.result(want.proposal, want.entry) is None:
                self._want(want)

    def _begin(self, condition: Condition, arm: Arm) -> _Search:
        job, store, place = self._job, self._store, Place(condition.name, arm.name)
        race = Race(arm.space, job.budget(arm), partial(store.result_in, place))
        if job.search.max_cost is not None and arm is not job.arms[0]:
            race.floors = "unknown"
        proposer = Proposer(arm.space, job.defaults(arm), job.search, arm.start or ())
        return _Search(condition, arm, place, proposer, race)

    def _refill(self) -> None:
        """The searches take turns, so that all of them advance and none is left for the end."""
        waiting = 0
        while not self._queue and waiting < len(self._searches):
            search = self._searches.popleft()
            moved = self._advance(search)
            waiting = 0 if moved else waiting + 1
            if moved != "chosen":
                self._searches.append(search)

    def _advance(self, search: _Search) -> Literal["ordered", "chosen"] | None:
        store, place, race = self._store, search.place, search.race
        if not store.manifest.seeds:
            if not store.proposals(place):
                self._propose(search, [])
            return self._choose(search, store.proposals(place)[0])
        baseline_has_chosen = store.baseline(place.condition) in self._chosen
        if race.floors == "unknown" and baseline_has_chosen:
            race.floors = store.floors(place) or "unknown"

        proposals, number = store.proposals(place), len(race.ledger.turns)
        if (turn := store.turn(place, number)) is None:
            decision = race.decide(proposals)
            if decision == "wait":
                in_vain = race.floors == "unknown" and baseline_has_chosen
                return self._choose(search, None) if in_vain else None
            if decision == "over":
                if (top := race.winner(proposals)) is None:
                    return self._choose(search, None)
                return self._choose(search, top.proposal, top.score)
            turn = self._enact(search, decision)
        for entry in race.ledger.add(turn):
            self._order(search, proposals[entry.trial], [entry])
        return "ordered"

    def _enact(self, search: _Search, decision: Decision) -> Turn:
        store, ledger = self._store, search.race.ledger
        # A driver that was killed may have left the proposal without its turn.
        proposed = len(store.proposals(search.place))
        if decision.lessons is not None and proposed == len(ledger.counts):
            self._propose(search, decision.lessons)
        if self._job.search.racing:
            store.add_turn(search.place, len(ledger.turns), decision.turn)
        return decision.turn

    def _propose(self, search: _Search, lessons: Sequence[Lesson]) -> None:
        earlier = self._store.proposals(search.place)
        values = search.proposer.propose(earlier, lessons)
        config = self._job.config(search.condition, search.arm, values)
        proposal = Proposal(len(earlier), self._materials.config_id(config), values)
        self._store.add_proposal(search.place, proposal)

    def _choose(
        self, search: _Search, winner: Proposal | None, score: DevScore | None = None
    ) -> Literal["chosen"]:
        store, place = self._store, search.place
        choice = Choice(store.look(place.condition), winner, score)
        # A stored choice differs only if a failed run has since been tried again.
        if choice != store.choice(place):
            store.add_choice(place, choice)
        if winner:
            self._order(search, winner, [Entry(winner.trial, seed) for seed in choice.look.seeds])
        self._chosen.add(place)
        return "chosen"

    def _order(self, search: _Search, proposal: Proposal, entries: list[Entry]) -> None:
        store = self._store
        if not (missing := [entry for entry in entries if store.result(proposal, entry) is None]):
            return
        config = self._job.config(search.condition, search.arm, proposal.values)
        if self._materials.config_id(config) != proposal.config_id:
            raise InputError(
                f"{store.folder.path}: trial {proposal.trial} of {search.place} was "
                f"proposed for other weights than {config.model.label} now has"
            )
        for entry in missing:
            confirms = entry.seed not in store.manifest.seeds
            order = Order(
                RunKey(proposal.config_id, entry.seed),
                config,
                keep_weights=confirms,
                keep_predictions=confirms,
                halving=self._halving(config, entry),
            )
            self._want(_Want(search.place, proposal, entry, order))

    def _want(self, want: _Want) -> None:
        if want.order.key not in self._wanted:
            self._queue.append(want.order)
        self._wanted.setdefault(want.order.key, []).append(want)

    def _halving(self, config: Config, entry: Entry) -> Halving | None:
        """Every first run scores itself at the rungs, since it may set later runs' bars."""
        if not self._job.search.halving or entry.seed:
            return None
        train = self._materials.data(config.task).with_role("train")
        assert train is not None
        steps = halving.rung_steps(self._job.search.grace, config.train.total_steps(len(train)))
        bars = dict.fromkeys(steps) | dict(zip(steps, entry.bars, strict=False))
        return Halving(self._store.manifest.objective, bars)
