"""A study's truth: its manifest, its proposals, turns and choices, and its runs' records.

What has been read is remembered, so a store is a snapshot to all but the driver that writes it. A
damaged file counts as missing, and is listed in `damaged`.

The JSON files in proposals/[CONDITION/]ARM/ are public:

    000003.json   a proposal's `trial`, `config_id` and `values`
    turn-*        each trial's `seeds`, and halving's `bars`
    choice-*      a `look`'s `winner` and `score`
    interim-*     the arms that get more confirm seeds
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple, TypeVar

from despur.search.selection import Choice, Look, Proposal, Turn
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
        return _run_keys((self.folder.path / RUNS).glob("*.parquet"))

    def add_record(self, record: Record, files: Mapping[Path, bytes] = {}) -> None:
        """The run's other files go first, since its record says that it has ended."""
        for name, content in files.items():
            self.folder.write(name, content)
        self.folder.write(record_path(record.key), to_parquet(record))
        self._records[record.key] = record.without_curves()
        self.folder.remove(checkpoint_path(record.key))

    def with_weights(self, config_id: str) -> list[RunKey]:
        """The config's runs whose weights the study holds."""
        return _run_keys((self.folder.path / "models").glob(f"{config_id}-*.safetensors"))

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
        """Only a raced search stores its turns."""
        proposed, turns = len(self.proposals(search_key)), self._turns.setdefault(search_key, [])
        while len(turns) <= number:
            turn = self._read(_turn_path(search_key, len(turns)), _parse_turn)
            # Damage to a proposal leaves the turns from there on to be decided again.
            if turn is None or max(turn.seeds) >= proposed:
                return None
            turns.append(turn)
        return turns[number]

    def add_turn(self, search_key: SearchKey, number: int, turn: Turn) -> None:
        self.folder.write(_turn_path(search_key, number), _json(asdict(turn)))
        self._turns.setdefault(search_key, [])[number:] = [turn]

    def choices(self, search_key: SearchKey) -> list[Choice]:
        """One for each look at which the arm's search had ended, oldest first."""
        if search_key not in self._choices:
            paths = sorted((self.folder.path / "proposals" / search_key.path).glob("choice-*.json"))
            choices = (self._read(p.relative_to(self.folder.path), _parse_choice) for p in paths)
            self._choices[search_key] = [choice for choice in choices if choice]
        return self._choices[search_key]

    def add_choice(self, search_key: SearchKey, choice: Choice) -> None:
        earlier = self.choices(search_key)
        name = Path("proposals", search_key.path, f"choice-{choice.look.number:03}.json")
        if (self.folder.path / name).exists():
            self.folder.set_aside(name)
        self.folder.write(name, _json(asdict(choice)))
        earlier[:] = [*(c for c in earlier if c.look.number != choice.look.number), choice]

    def open_arms(self, condition: str, look: Look, seeds: int) -> list[str] | None:
        """The arms that went on after so many confirm seeds. None until that is decided."""
        if (name := self._interim_path(condition, look, seeds)) not in self._interims:
            self._interims[name] = self._read(name, lambda text: list(json.loads(text)["open"]))
        return self._interims[name]

    def add_open_arms(self, condition: str, look: Look, seeds: int, arms: list[str]) -> None:
        name = self._interim_path(condition, look, seeds)
        self.folder.write(name, _json({"open": arms}))
        self._interims[name] = arms

    def _interim_path(self, condition: str, look: Look, seeds: int) -> Path:
        folder = self.baseline(condition).path
        return Path("proposals", folder, f"interim-{look.number:03}-{seeds:03}.json")

    def _read_further(self, search_key: SearchKey) -> None:
        proposals = self._proposals[search_key]
        while proposal := self._read(_proposal_path(search_key, len(proposals)), _parse_proposal):
            proposals.append(proposal)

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


def _run_keys(paths: Iterable[Path]) -> list[RunKey]:
    names = (path.stem.partition("-") for path in paths)
    return sorted(RunKey(config, int(seed)) for config, _, seed in names if seed.isdecimal())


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
