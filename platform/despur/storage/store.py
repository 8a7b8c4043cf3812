"""A study's truth: its manifest, its proposals, turns and choices, and its runs' records.

What has been read is remembered, so a store is a snapshot to all but the driver that writes it. A
damaged file counts as missing, and is listed in `damaged`.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple, TypeVar

from despur.config.search_settings import seed_counts
from despur.search.selection import (
    Choice,
    Entry,
    Ledger,
    Look,
    Outcome,
    Proposal,
    Result,
    Turn,
    at_one_look,
    current_look,
    mean_floor,
)
from despur.storage.folder import CHECKPOINTS, RUNS, Folder, folder_name
from despur.storage.manifest import Manifest
from despur.storage.migrations import upgrade_record
from despur.storage.records import Record, RunKey, from_parquet, to_parquet

MANIFEST = "study.json"

T = TypeVar("T")


class SearchKey(NamedTuple):
    """One search: an arm in a condition."""

    condition: str
    arm: str

    @property
    def path(self) -> Path:
        return Path(folder_name(self.condition), folder_name(self.arm))

    def __str__(self) -> str:
        return f"{self.arm} ({self.condition})" if self.condition else self.arm


class Store:
    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.damaged: list[Path] = []
        self._records: dict[RunKey, Record | None] = {}
        self._proposals: dict[SearchKey, list[Proposal]] = {}
        self._turns: dict[SearchKey, list[Turn]] = {}
        self._choices: dict[SearchKey, list[Choice]] = {}
        self._interims: dict[Path, list[str] | None] = {}

    @classmethod
    def open(cls, path: Path) -> "Store":
        return cls(Folder(path), Manifest.read(path / MANIFEST))

    def search_keys(self) -> Iterator[SearchKey]:
        for condition in self.manifest.conditions:
            for arm in self.manifest.budgets:
                yield SearchKey(condition.name, arm)

    def baseline(self, condition: str) -> SearchKey:
        return SearchKey(condition, self.manifest.baseline)

    def reported_seeds(self, condition: str) -> range:
        """The current look's confirm seeds, or the search's if it has none."""
        return self.look(condition).seeds or self.manifest.seeds

    def record(self, key: RunKey) -> Record | None:
        """Without its curves."""
        if key not in self._records:
            whole = self.whole_record(key)
            if whole and self._confirms_a_classifier(key):
                whole = upgrade_record(whole, self.folder.path)
            self._records[key] = whole and whole.without_curves()
        return self._records[key]

    def whole_record(self, key: RunKey) -> Record | None:
        def parse(content: bytes) -> Record:
            if (record := from_parquet(content)).key != key:
                raise ValueError("another run's record")
            return record

        return self._read(record_path(key), parse)

    def recorded(self) -> list[RunKey]:
        names = (path.stem.partition("-") for path in (self.folder.path / RUNS).glob("*.parquet"))
        return sorted(RunKey(config, int(seed)) for config, _, seed in names if seed.isdecimal())

    def add_record(
        self, record: Record, weights: bytes | None = None, files: Mapping[Path, bytes] = {}
    ) -> None:
        """Of a winner's confirm runs at one look, only the best on dev keeps its weights."""
        for name, content in files.items():
            self.folder.write(name, content)
        beaten = []
        if weights is not None:
            held = self._with_weights_beside(record.key)
            if max([record, *held], key=self.export_rank) is record:
                self.folder.write(weights_path(record.key), weights)
                beaten = held
        self.folder.write(record_path(record.key), to_parquet(record))
        self._records[record.key] = record.without_curves()
        self.folder.remove(checkpoint_path(record.key))
        for other in beaten:
            self.folder.remove(weights_path(other.key))

    def export_rank(self, record: Record) -> tuple[bool, float, int]:
        """Among runs that ended well, the greatest is the one to export."""
        score = record.dev_score(self.manifest.objective)
        value = -math.inf if score is None or math.isnan(score) else score
        return not record.collapsed, value, -record.key.seed

    def _with_weights_beside(self, key: RunKey) -> list[Record]:
        """The same config's other runs at the same look, whose weights the study holds."""
        paths = (self.folder.path / "models").glob(f"{key.config_id}-*.safetensors")
        seeds = (int(seed) for path in paths if (seed := path.stem.partition("-")[2]).isdecimal())
        others = (s for s in seeds if s != key.seed and at_one_look(s, key.seed))
        records = (self.record(RunKey(key.config_id, seed)) for seed in others)
        return [record for record in records if record and record.status == "ok"]

    def _confirms_a_classifier(self, key: RunKey) -> bool:
        return key.seed not in self.manifest.seeds and bool(self.manifest.conditions[0].labels)

    def withdraw(self, key: RunKey) -> None:
        self.folder.set_aside(record_path(key))
        self._records[key] = None

    def proposals(self, search_key: SearchKey) -> list[Proposal]:
        """In order, up to the first that is missing."""
        if search_key not in self._proposals:
            self._proposals[search_key] = []
            self._read_further(search_key)
        return self._proposals[search_key]

    def add_proposal(self, search_key: SearchKey, proposal: Proposal) -> None:
        earlier = self.proposals(search_key)
        self.folder.write(_proposal_path(search_key, proposal.trial), _json(asdict(proposal)))
        earlier.append(proposal)
        # This one may have filled a gap that damage left.
        self._read_further(search_key)

    def turn(self, search_key: SearchKey, number: int) -> Turn | None:
        """None if it hasn't been decided. Without racing, a turn is a proposal with every seed."""
        proposed = len(self.proposals(search_key))
        if not self.manifest.search.racing:
            return Turn({number: len(self.manifest.seeds)}) if number < proposed else None
        found = self._turns.setdefault(search_key, [])
        while len(found) <= number:
            turn = self._read(_turn_path(search_key, len(found)), _parse_turn)
            # Damage to a proposal leaves the turns from there on to be decided again.
            if turn is None or max(turn.seeds) >= proposed:
                return None
            found.append(turn)
        return found[number]

    def add_turn(self, search_key: SearchKey, number: int, turn: Turn) -> None:
        self.folder.write(_turn_path(search_key, number), _json(asdict(turn)))
        self._turns.setdefault(search_key, [])[number:] = [turn]

    def entries(self, search_key: SearchKey) -> Iterator[tuple[Proposal, Entry]]:
        """The search's runs, ended or not, in the order in which they were decided."""
        ledger, proposals = Ledger(), self.proposals(search_key)
        while turn := self.turn(search_key, len(ledger.turns)):
            yield from ((proposals[entry.trial], entry) for entry in ledger.add(turn))

    def search_runs(self, search_key: SearchKey) -> list[tuple[Proposal, RunKey]]:
        return [(p, RunKey(p.config_id, entry.seed)) for p, entry in self.entries(search_key)]

    def result(
        self, proposal: Proposal, entry: Entry, ordinary: str | None = None
    ) -> Result | None:
        """None until the run has gone as far as the entry's bars let it."""
        manifest, record = self.manifest, self.record(RunKey(proposal.config_id, entry.seed))
        second = ordinary or manifest.search.ordinary
        cost = manifest.metric(second) if second else None
        return record.result(manifest.objective, cost, entry.bars) if record else None

    def result_in(self, search_key: SearchKey, entry: Entry) -> Result | None:
        return self.result(self.proposals(search_key)[entry.trial], entry)

    def results(
        self, search_key: SearchKey, ordinary: str | None = None
    ) -> dict[int, list[Result]]:
        """By trial, those of this search's own runs, from seed 0 up to one that hasn't ended."""
        found: dict[int, list[Result]] = {}
        for proposal, entry in self.entries(search_key):
            follows = entry.seed == len(found.get(entry.trial, ()))
            if follows and (result := self.result(proposal, entry, ordinary)):
                found.setdefault(entry.trial, []).append(result)
        return found

    def outcomes(self, search_key: SearchKey, ordinary: str | None = None) -> list[Outcome]:
        """One for each config with a result, however many seeds it has."""
        proposals, full = self.proposals(search_key), len(self.manifest.seeds)
        results = self.results(search_key, ordinary)
        return [Outcome.so_far(proposals[trial], own, full) for trial, own in results.items()]

    def floors(self, search_key: SearchKey) -> list[float] | None:
        """For each seed, the baseline's winner's `ordinary` less the cost that is allowed."""
        cost, baseline = self.manifest.search.max_cost, self.baseline(search_key.condition)
        if cost is None or search_key == baseline:
            return None
        choice = self.choice(baseline)
        if choice is None or (winner := choice.winner) is None:
            return None
        results = (self.result(winner, Entry(winner.trial, seed)) for seed in self.manifest.seeds)
        floors = [r.ordinary - cost / 100 for r in results if r and r.ordinary is not None]
        return floors if len(floors) == len(self.manifest.seeds) else None

    def floor(self, search_key: SearchKey) -> float | None:
        """The least mean `ordinary` that this arm's winner may have, once that is known."""
        return mean_floor(floors) if (floors := self.floors(search_key)) else None

    def choices(self, search_key: SearchKey) -> list[Choice]:
        """One for each look at which the arm's search had ended, oldest first."""
        if search_key not in self._choices:
            paths = sorted((self.folder.path / "proposals" / search_key.path).glob("choice-*.json"))
            found = (self._read(p.relative_to(self.folder.path), _parse_choice) for p in paths)
            self._choices[search_key] = [choice for choice in found if choice]
        return self._choices[search_key]

    def add_choice(self, search_key: SearchKey, choice: Choice) -> None:
        earlier = self.choices(search_key)
        name = Path("proposals", search_key.path, f"choice-{choice.look.number:03}.json")
        if (self.folder.path / name).exists():
            self.folder.set_aside(name)
        self.folder.write(name, _json(asdict(choice)))
        earlier[:] = [*(c for c in earlier if c.look.number != choice.look.number), choice]

    def look(self, condition: str) -> Look:
        manifest = self.manifest
        return current_look(self._looks(condition), manifest.basis, manifest.job.confirm_seeds)

    def searches_shown(self, condition: str) -> int:
        """How many sets of winners have had their test metrics shown."""
        return len({look.first_seed for look in [*self._looks(condition), self.look(condition)]})

    def tested_seeds(self, condition: str) -> list[range]:
        """The seeds of each test of the current winners, whether made already or planned."""
        now = self.look(condition)
        looks = [
            look for look in [*self._looks(condition), now] if look.first_seed == now.first_seed
        ]
        counts = {count for look in looks for count in seed_counts(look.confirm_seeds) if count}
        return [now.seeds[:count] for count in sorted(counts)]

    def confirm_seeds(self, search_key: SearchKey) -> range:
        """Those that the arm's winner has been given so far."""
        *interim, most = self.manifest.seed_counts
        stops = (n for n in interim if search_key.arm not in (self.kept_open(search_key, n) or ()))
        return self.look(search_key.condition).seeds[: next(stops, most)]

    def may_get_seeds(self, search_key: SearchKey) -> bool:
        """Whether it is still to be decided if the arm's winner goes on."""
        choice, count = self.choice(search_key), len(self.confirm_seeds(search_key))
        undecided = (
            count < self.manifest.confirm_seeds and self.kept_open(search_key, count) is None
        )
        return undecided and (choice is None or choice.winner is not None)

    def kept_open(self, search_key: SearchKey, seeds: int) -> list[str] | None:
        """The condition's arms that went on after so many confirm seeds. None until decided."""
        if (name := self._interim_path(search_key, seeds)) not in self._interims:
            self._interims[name] = self._read(name, lambda text: list(json.loads(text)["open"]))
        return self._interims[name]

    def keep_open(self, search_key: SearchKey, seeds: int, arms: list[str]) -> None:
        self.folder.write(name := self._interim_path(search_key, seeds), _json({"open": arms}))
        self._interims[name] = arms

    def _interim_path(self, search_key: SearchKey, seeds: int) -> Path:
        look, baseline = self.look(search_key.condition), self.baseline(search_key.condition)
        return Path("proposals", baseline.path, f"interim-{look.number:03}-{seeds:03}.json")

    def _looks(self, condition: str) -> list[Look]:
        """Without a winner there was no test metric to look at."""
        arms = (SearchKey(condition, arm) for arm in self.manifest.budgets)
        return [choice.look for key in arms for choice in self.choices(key) if choice.winner]

    def choice(self, search_key: SearchKey) -> Choice | None:
        """The arm's choice at the current look, once it is made."""
        look = self.look(search_key.condition)
        return next((choice for choice in self.choices(search_key) if choice.look == look), None)

    def _read_further(self, search_key: SearchKey) -> None:
        found = self._proposals[search_key]
        while proposal := self._read(_proposal_path(search_key, len(found)), _parse_proposal):
            found.append(proposal)

    def _read(self, name: Path, parse: Callable[[bytes], T]) -> T | None:
        try:
            return parse((self.folder.path / name).read_bytes())
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError, AttributeError):
            if name not in self.damaged:
                self.damaged.append(name)
            return None


def record_path(key: RunKey) -> Path:
    return Path(RUNS, f"{key}.parquet")


def checkpoint_path(key: RunKey) -> Path:
    return Path(CHECKPOINTS, f"{key}.checkpoint")


def weights_path(key: RunKey) -> Path:
    return Path("models", f"{key}.safetensors")


def encoder_path(fingerprint: str) -> Path:
    """A pretrained model's config and tokenizer, so that an export needs nothing from outside."""
    return Path("models", f"encoder-{fingerprint}")


def _proposal_path(search_key: SearchKey, trial: int) -> Path:
    return Path("proposals", search_key.path, f"{trial:06}.json")


def _turn_path(search_key: SearchKey, number: int) -> Path:
    return Path("proposals", search_key.path, f"turn-{number:06}.json")


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1).encode()


def _parse_proposal(content: bytes) -> Proposal:
    return Proposal(**json.loads(content))


def _parse_turn(content: bytes) -> Turn:
    data = json.loads(content)
    seeds = {int(trial): int(count) for trial, count in data["seeds"].items()}
    if min(seeds) < 0:
        raise ValueError("no such trial")
    return Turn(seeds, tuple(data["bars"]))


def _parse_choice(content: bytes) -> Choice:
    data = json.loads(content)
    winner = data["winner"] and Proposal(**data["winner"])
    return Choice(Look(**data["look"]), winner, data["score"])
