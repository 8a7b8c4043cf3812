"""A study's copy in a bucket: kept up in the background, and drawn on when the study resumes.

A bucket has no rename, append or lock. So the driver works in its own folder, and each file that it
writes or removes there is queued for a thread that does the same to the bucket.
"""

import io
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from despur.errors import InputError, StudyError, how_many
from despur.storage.bucket import Bucket, BucketError
from despur.storage.folder import CHECKPOINTS, RUNS, SNAPSHOT, Folder
from despur.storage.manifest import Manifest
from despur.storage.store import MANIFEST

PATIENCE_SECONDS = 60.0
"""How long a complete study waits for a mirror that is down."""
_LEAVING_SECONDS = 5.0
_RETRY_SECONDS = 2.0
_DOWNLOADS = 8


def is_checkpoint(name: Path) -> bool:
    return name.parts[0] == CHECKPOINTS


def is_copied(name: Path) -> bool:
    """All but the lock, half-written files, and what changes every second."""
    hidden = any(part.startswith(".") for part in name.parts)
    return not hidden and name != Path(SNAPSHOT) and name.suffix != ".live"


def copied_files(folder: Path) -> list[Path]:
    """In order of name, but with the manifest first: it makes a partial copy a study."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(filter(is_copied, names), key=lambda name: (name != Path(MANIFEST), name))


class Mirror:
    """What a bucket held when it was opened."""

    def __init__(self, uri: str) -> None:
        self._bucket = Bucket(uri)
        self._sizes = {name: size for name, size in self._bucket.sizes().items() if is_copied(name)}
        if self._sizes and Path(MANIFEST) not in self._sizes:
            raise InputError(f"mirror {uri}: holds files, but no study; choose an empty folder")
        self.manifest = self._read_manifest() if self._sizes else None

    def check_takes(self, local: Manifest | None) -> None:
        """Refuses the mirror of another study than this one, and one that can't be written."""
        if local and self.manifest and local.id != self.manifest.id:
            raise InputError(
                f"mirror {self._bucket.uri}: holds another study, {self.manifest.name!r}. Choose "
                "another mirror, or resume that study into an empty folder"
            )
        self._bucket.write(Path(".probe"), io.BytesIO(b"despur"))
        self._bucket.remove(Path(".probe"))

    def restore(self, folder: Folder, *, checkpoints: bool = True) -> int:
        """Downloads the files that the folder lacks, and counts them."""

        def download(name: Path) -> None:
            folder.write(name, self._bucket.read(name))

        missing = [name for name in self._sizes if not (folder.path / name).exists()]
        small = [name for name in missing if not is_checkpoint(name)]
        # With the manifest first, a download that is cut short leaves a study to go on with.
        if Path(MANIFEST) in small:
            download(Path(MANIFEST))
        with ThreadPoolExecutor(_DOWNLOADS) as pool:
            list(pool.map(download, (name for name in small if name != Path(MANIFEST))))
        finished = {path.stem for path in (folder.path / RUNS).glob("*.parquet")}
        large = [n for n in missing if checkpoints and is_checkpoint(n) and n.stem not in finished]
        for name in large:
            download(name)
        return len(small) + len(large)

    @contextmanager
    def following(self, folder: Folder, note: Callable[[str], None]) -> Iterator[None]:
        """Keeps the bucket up with a restored folder, and on leaving waits for it to catch up."""
        uploads = _Uploads(self._bucket, folder.path, note)
        local_sizes = {
            name: (folder.path / name).stat().st_size for name in copied_files(folder.path)
        }
        for name in local_sizes | self._sizes:
            if local_sizes.get(name) != self._sizes.get(name):
                uploads.add(name)
        folder.listeners.append(uploads.add)
        uploads.start()
        try:
            yield
        except BaseException:
            if behind := uploads.finish(0, time.monotonic() + _LEAVING_SECONDS):
                files = how_many(behind, "file")
                note(f"The mirror is {files} behind; resuming from here brings it up.")
            raise
        else:
            if behind := uploads.finish(PATIENCE_SECONDS):
                raise StudyError(
                    f"the study in {folder.path} is complete, but its mirror is "
                    f"{how_many(behind, 'file')} behind ({uploads.error}). "
                    "Run the same command again to bring it up"
                )
        finally:
            folder.listeners.remove(uploads.add)

    def _read_manifest(self) -> Manifest:
        content = self._bucket.read(Path(MANIFEST))
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, MANIFEST).write_bytes(content)
            try:
                return Manifest.read(Path(scratch, MANIFEST))
            except InputError as error:
                raise InputError(str(error).replace(scratch, self._bucket.uri)) from None


class _Uploads(threading.Thread):
    """Only names are queued, so an outage costs no memory and a file is sent as it is by then."""

    def __init__(self, bucket: Bucket, folder: Path, note: Callable[[str], None]) -> None:
        super().__init__(name="mirror", daemon=True)
        self._bucket, self._folder, self._note = bucket, folder, note
        self._changed = threading.Condition()
        self._small: dict[Path, None] = {}
        self._checkpoints: dict[Path, None] = {}
        self._sending = self._closed = False
        self.error: Exception | None = None
        """Since the last file that got through."""

    def add(self, name: Path) -> None:
        if is_copied(name):
            with self._changed:
                (self._checkpoints if is_checkpoint(name) else self._small)[name] = None
                self._changed.notify_all()

    def finish(self, patience: float, deadline: float = float("inf")) -> int:
        """Waits while files get through, and `patience` longer. Returns how many are left."""
        with self._changed:
            try:
                working_at = time.monotonic()
                while (behind := self._behind()) and (now := time.monotonic()) < deadline:
                    if self.error is None:
                        working_at = now
                    elif now - working_at >= patience:
                        break
                    self._changed.wait(0.1)
            finally:
                self._closed = True
                self._changed.notify_all()
        if not behind:
            self.join()
        return behind

    def run(self) -> None:
        while (name := self._next()) is not None:
            try:
                self._send(name)
            except (BucketError, OSError) as error:
                if self.error is None and not self._closed:
                    self._note(f"The study goes on, and its mirror will catch up: {error}")
                self.error = error
                self.add(name)
                time.sleep(_RETRY_SECONDS)
            else:
                if self.error is not None:
                    self._note("The mirror answers again.")
                self.error = None

    def _behind(self) -> int:
        return len(self._small) + len(self._checkpoints) + self._sending

    def _next(self) -> Path | None:
        with self._changed:
            self._sending = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._closed or self._behind())
            if self._closed:
                return None
            # A record is worth more than a checkpoint, and is a thousandth of its size.
            queue = self._small or self._checkpoints
            name = Path(MANIFEST) if Path(MANIFEST) in queue else next(iter(queue))
            del queue[name]
            self._sending = True
            return name

    def _send(self, name: Path) -> None:
        try:
            file = (self._folder / name).open("rb")
        except FileNotFoundError:
            self._bucket.remove(name)
        else:
            with file:
                self._bucket.write(name, file)
