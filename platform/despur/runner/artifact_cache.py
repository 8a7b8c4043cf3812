"""Sees that a stage which several runs share is computed by only one of them.

The first run to need it claims it, computes it and sends its artifact to the driver. The others
wait here, where they hold no worker, and then get the artifact with their work. Shards are dealt to
as many runs as are waiting.
"""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from despur.data import tensor_files
from despur.runner.executor import RunSpec
from despur.storage.folder import CACHE, CHECKPOINTS, Folder
from despur.storage.records import RunKey
from despur.training.inputs import Artifact
from despur.training.stages import Retention, Stage

EVICTABLE_GB = 10.0
"""Beyond this the oldest evictable artifacts are dropped, and made again if they are needed."""
_FOLDERS = {
    Retention.DURABLE: Path(CHECKPOINTS),
    Retention.RESIDENT: Path(CACHE),
    Retention.EVICTABLE: Path(CACHE, "evictable"),
}

SharedStages = Mapping[str, Stage]
"""Those of a run's stages that have a key, by that key."""


@dataclass(frozen=True)
class ReadyRun:
    """A run that waits for no other. The fields mean what those of `Work` do."""

    spec: RunSpec
    artifacts: Mapping[str, Artifact] = field(default_factory=dict)
    resident: frozenset[str] = frozenset()
    only: str | None = None


class _Claim(NamedTuple):
    run: RunKey
    retention: Retention


def artifact_path(key: str, retention: Retention) -> Path:
    return _FOLDERS[retention] / f"{key}.outputs"


def clear_cache(folder: Folder) -> None:
    shutil.rmtree(folder.path / CACHE, ignore_errors=True)


class ArtifactCache:
    def __init__(
        self,
        folder: Folder,
        next_spec: Callable[[], RunSpec | None],
        shared_stages: Callable[[RunSpec], SharedStages],
    ) -> None:
        self._folder, self._next_spec, self._shared_stages = folder, next_spec, shared_stages
        self._claims: dict[str, _Claim] = {}
        self._waiting: list[tuple[RunSpec, SharedStages]] = []
        self._blocked = 0
        """How many of the first waiting runs have been looked at since anything last changed."""
        self._resident: dict[str, Artifact] = {}

    def take(self) -> ReadyRun | None:
        """The next run that can start, with those of its artifacts that exist."""
        while True:
            if self._blocked == len(self._waiting):
                if (spec := self._next_spec()) is None:
                    return None
                self._waiting.append((spec, self._shared_stages(spec)))
            if ready := self._if_ready(*self._waiting[self._blocked]):
                del self._waiting[self._blocked]
                return ready
            self._blocked += 1

    def add(self, key: str, artifact: Artifact) -> None:
        """From the run that had claimed it."""
        retention = self._claims.pop(key).retention
        if retention is Retention.EVICTABLE:
            self._evict()
        path, durable = artifact_path(key, retention), retention is Retention.DURABLE
        self._folder.write(path, tensor_files.parts(artifact), durable=durable)
        self._blocked = 0

    def requeue(self, spec: RunSpec) -> None:
        """After a shard or a lost worker. It keeps its claims, since it may have a checkpoint."""
        self._waiting.insert(0, (spec, self._shared_stages(spec)))
        self._blocked = 0

    def release(self, run: RunKey) -> None:
        """For a run that has ended. What it was still to make falls to the next that needs it."""
        for key in [key for key, claim in self._claims.items() if claim.run == run]:
            del self._claims[key]
            self._blocked = 0

    def _if_ready(self, spec: RunSpec, stages: SharedStages) -> ReadyRun | None:
        for key, stage in stages.items():
            if stage.is_main and (artifact := self._read(key, stage)):
                return ReadyRun(spec, {key: artifact})
        missing = {
            k: stage for k, stage in stages.items() if stage.is_shard and not self._read(k, stage)
        }
        if missing:
            return self._deal_shard(spec, missing)
        if any(self._claims[key].run != spec.key for key in stages if key in self._claims):
            return None
        artifacts = {}
        for key, stage in stages.items():
            if artifact := self._read(key, stage):
                artifacts[key] = artifact
            else:
                self._claims[key] = _Claim(spec.key, stage.retention)
        return ReadyRun(spec, artifacts, frozenset(artifacts.keys() & self._resident.keys()))

    def _deal_shard(self, spec: RunSpec, shards: SharedStages) -> ReadyRun | None:
        """The one that this run has claimed, or else the first that none has."""
        claimed = [
            key for key in shards if key in self._claims and self._claims[key].run == spec.key
        ]
        unclaimed = [key for key in shards if key not in self._claims]
        for key in claimed + unclaimed:
            self._claims[key] = _Claim(spec.key, shards[key].retention)
            return ReadyRun(spec, only=key)
        return None

    def _read(self, key: str, stage: Stage) -> Artifact | None:
        """From the disk as it is used, so that none need fit in memory. None if it is damaged."""
        if key in self._claims:
            return None
        if key in self._resident:
            return self._resident[key]
        path = self._folder.path / artifact_path(key, stage.retention)
        try:
            artifact = tensor_files.unpack(np.memmap(path, mode="r"))
        except (FileNotFoundError, ValueError, tensor_files.DamagedError):
            return None
        if stage.retention is Retention.RESIDENT:
            self._resident[key] = artifact
        return artifact

    def _evict(self) -> None:
        paths = (self._folder.path / _FOLDERS[Retention.EVICTABLE]).glob("*")
        room = EVICTABLE_GB * 1e9
        for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True):
            room -= path.stat().st_size
            if room < 0:
                path.unlink()
