"""Sees that a stage which several runs share is computed by only one of them.

The first run to need it computes it and sends its artifact to the driver. The others wait here,
where they hold no worker, and then get the artifact with their work. The shards of a frozen pass
are dealt to as many runs as are waiting.

A biased model's outputs are small, and stay with the study. Frozen states and shared trainings are
large, and stay only until the study is complete.
"""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from despur.data import tensor_files
from despur.runner.run_spec import RunSpec
from despur.storage.folder import CACHE, CHECKPOINTS, Folder
from despur.storage.records import RunKey
from despur.training import frozen_layers, trained
from despur.training.stages import Artifact

TRAININGS_GB = 10.0
"""Beyond this the oldest shared trainings are dropped, and trained again if they are needed."""


@dataclass(frozen=True)
class Handout:
    spec: RunSpec
    artifacts: Mapping[str, Artifact] = field(default_factory=dict)
    only: str | None = None


def artifact_path(key: str) -> Path:
    large = key.startswith((frozen_layers.PREFIX, trained.PREFIX))
    return Path(CACHE if large else CHECKPOINTS, f"{key}.outputs")


def clear_cache(folder: Folder) -> None:
    shutil.rmtree(folder.path / CACHE, ignore_errors=True)


class ArtifactCache:
    def __init__(
        self,
        folder: Folder,
        take: Callable[[], RunSpec | None],
        needs: Callable[[RunSpec], Sequence[str]],
    ) -> None:
        """`needs` gives the keys of the stages before a run's own training."""
        self._folder, self._take, self._needs = folder, take, needs
        self._makers: dict[str, RunKey] = {}
        self._waiting: list[tuple[RunSpec, Sequence[str]]] = []
        self._blocked = 0
        """How many of the first waiting runs have been looked at since anything last changed."""
        self._frozen: dict[str, Artifact] = {}

    def take(self) -> Handout | None:
        """The next run that can start, with those of its artifacts that exist."""
        while True:
            if self._blocked == len(self._waiting):
                if (spec := self._take()) is None:
                    return None
                self._waiting.append((spec, self._needs(spec)))
            if handout := self._hand_out(*self._waiting[self._blocked]):
                del self._waiting[self._blocked]
                return handout
            self._blocked += 1

    def add(self, artifacts: Mapping[str, Artifact]) -> None:
        for key, artifact in artifacts.items():
            if key.startswith(trained.PREFIX):
                self._make_room()
            path = artifact_path(key)
            self._folder.write(path, tensor_files.parts(artifact), durable=path.parts[0] != CACHE)
            self._makers.pop(key, None)
            self._blocked = 0

    def go_on_with(self, spec: RunSpec) -> None:
        """After a pause or a lost worker. It keeps its claims, since it may have a checkpoint."""
        self._waiting.insert(0, (spec, self._needs(spec)))
        self._blocked = 0

    def ended(self, run: RunKey) -> None:
        """Whatever it was still to make falls to the next run that needs it."""
        if claims := [key for key, maker in self._makers.items() if maker == run]:
            self._makers = {key: m for key, m in self._makers.items() if key not in claims}
            self._blocked = 0

    def _hand_out(self, spec: RunSpec, keys: Sequence[str]) -> Handout | None:
        def is_free(key: str | None) -> bool:
            return key is None or self._makers.get(key, spec.key) == spec.key

        if spec.shared and spec.shared not in self._makers and (done := self._read(spec.shared)):
            return Handout(spec, {spec.shared: done})
        frozen = (key for key in keys if key.startswith(frozen_layers.PREFIX))
        if missing := [key for key in frozen if key in self._makers or not self._read(key)]:
            own = [key for key in missing if self._makers.get(key) == spec.key]
            if (shard := next(filter(is_free, own or missing), None)) is None:
                return None
            self._makers[shard] = spec.key
            return Handout(spec, only=shard)
        if not all(map(is_free, [*keys, spec.shared])):
            return None
        found = {key: artifact for key in keys if (artifact := self._read(key))}
        self._makers |= {key: spec.key for key in [*keys, spec.shared] if key and key not in found}
        return Handout(spec, found)

    def _read(self, key: str) -> Artifact | None:
        """From the disk as it is used, so that none need fit in memory. None if it is damaged."""
        if key in self._frozen:
            return self._frozen[key]
        try:
            found = tensor_files.unpack(np.memmap(self._folder.path / artifact_path(key), mode="r"))
        except (FileNotFoundError, ValueError, tensor_files.DamagedError):
            return None
        if key.startswith(frozen_layers.PREFIX):
            self._frozen[key] = found
        return found

    def _make_room(self) -> None:
        paths = (self._folder.path / CACHE).glob(f"{trained.PREFIX}*")
        held = sorted(((path.stat(), path) for path in paths), key=lambda f: -f[0].st_mtime_ns)
        room = TRAININGS_GB * 1e9
        for facts, path in held:
            if (room := room - facts.st_size) < 0:
                path.unlink()
