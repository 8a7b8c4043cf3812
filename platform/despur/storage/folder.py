"""The files of a study folder: writing them atomically, and the lock that keeps one driver in."""

import fcntl
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from despur.errors import InputError, StudyError

RUNS, CHECKPOINTS, CACHE, FRAMES = "runs", "checkpoints", ".cache", "frames"
SNAPSHOT = "progress.json"
_LOCK, _PARTIAL = ".lock", ".partial"


def default_folder(study_name: str) -> Path:
    return Path("studies", folder_name(study_name))


def folder_name(name: str) -> str:
    """A user's name for something, as one harmless part of a path."""
    safe = "".join(c if c.isalnum() or c in "=,+ " else quote(c, safe="") for c in name)
    return "%2E" + safe[1:] if safe.startswith(".") else safe


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.listeners: list[Callable[[Path], None]] = []
        """Each is told the relative path of every file that was written or removed."""

    def is_empty(self) -> bool:
        return not self.path.exists() or (
            self.path.is_dir()
            and {p.name for p in self.path.iterdir()} <= {_LOCK, _PARTIAL, FRAMES}
        )

    def write(
        self, name: Path | str, content: bytes | Iterable[Any], *, durable: bool = True
    ) -> None:
        """The file appears whole or not at all. If `durable`, even across a loss of power.

        The content may come in pieces.
        """
        target, partial = self.path / name, self.path / _PARTIAL / os.urandom(8).hex()
        try:
            partial.parent.mkdir(exist_ok=True)
            target.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                pieces: Iterable[Any] = [content] if isinstance(content, bytes) else content
                file.writelines(pieces)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(target)
        except OSError as error:
            raise StudyError(
                f"{target}: could not be written ({error.strerror}). What had finished is safe; "
                "mend that and run the same command again to resume"
            ) from None
        finally:
            partial.unlink(missing_ok=True)
        self._tell(Path(name))

    def remove(self, name: Path | str) -> None:
        if (self.path / name).exists():
            (self.path / name).unlink(missing_ok=True)
            self._tell(Path(name))

    def set_aside(self, name: Path) -> Path:
        """Moves a file out of the study's way without losing it. Returns its new place."""
        target = Path("set-aside", f"{time.strftime('%Y%m%d-%H%M%S')}-{'-'.join(name.parts[-2:])}")
        self.write(target, (self.path / name).read_bytes())
        self.remove(name)
        return self.path / target

    @contextmanager
    def driving(self) -> Iterator[None]:
        """Holds the lock. The operating system frees it the moment that its holder dies."""
        from filelock import FileLock, Timeout

        # A driver waits a moment, since `has_driver` holds the lock for an instant.
        lock = FileLock(self.path / _LOCK, timeout=0.5, fallback_to_soft=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = lock.acquire()
        except Timeout:
            raise self.busy() from None
        except OSError as error:
            raise InputError(f"{self.path}: can't be a study folder ({error.strerror})") from None
        with held:
            shutil.rmtree(self.path / _PARTIAL, ignore_errors=True)
            yield

    def has_driver(self) -> bool:
        """filelock has no shared lock, so with it two readers would take each other for drivers."""
        try:
            with (self.path / _LOCK).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def busy(self) -> InputError:
        return InputError(
            f"{self.path}: another `despur run` is driving this study; `despur status` follows it"
        )

    def _tell(self, name: Path) -> None:
        for listener in self.listeners:
            listener(name)
