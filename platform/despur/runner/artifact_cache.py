"""Sees that a stage which several runs share is computed by only one of them.

The first run to need it computes it and sends its artifact to the driver. The others wait here,
where they hold no worker, and then get the artifact with their work.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

from despur.runner.run_spec import RunSpec, artifact_path
from despur.storage.records import RunKey


class ArtifactCache:
    def __init__(
        self,
        folder: Path,
        take: Callable[[], RunSpec | None],
        needs: Callable[[RunSpec], list[str]],
    ) -> None:
        self._folder, self._take, self._needs = folder, take, needs
        self._makers: dict[Path, RunKey] = {}
        self._waiting: list[tuple[RunSpec, list[str]]] = []

    def take(self) -> tuple[RunSpec, dict[str, bytes]] | None:
        """The next run that can start, with those of its artifacts that exist."""
        for place, (spec, keys) in enumerate(self._waiting):
            if not self._under_way(keys):
                del self._waiting[place]
                return spec, self._hand_out(spec, keys)
        while (taken := self._take()) is not None:
            if not self._under_way(keys := self._needs(taken)):
                return taken, self._hand_out(taken, keys)
            self._waiting.append((taken, keys))
        return None

    def stored(self, names: Iterable[Path]) -> None:
        for name in names:
            self._makers.pop(name, None)

    def ended(self, run: RunKey) -> None:
        """Whatever it was still to make falls to the next run that needs it."""
        self.stored([name for name, maker in self._makers.items() if maker == run])

    def _under_way(self, keys: list[str]) -> bool:
        return any(artifact_path(key) in self._makers for key in keys)

    def _hand_out(self, spec: RunSpec, keys: list[str]) -> dict[str, bytes]:
        found = {}
        for key in keys:
            try:
                found[key] = (self._folder / artifact_path(key)).read_bytes()
            except FileNotFoundError:
                self._makers[artifact_path(key)] = spec.key
        return found
