"""Plain files in a tar archive, as they travel to a cluster's head and back."""

import shutil
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from despur.errors import InputError, describe
from despur.storage.bucket import inner_name


def pack(files: Mapping[Path, Path], sink: IO[bytes], *, may_vanish: bool = False) -> None:
    """`files` gives each name's source. A link is stored as the file that it points to."""
    with tarfile.open(fileobj=sink, mode="w|", dereference=True) as archive:
        for name, path in files.items():
            try:
                with path.open("rb") as file:
                    archive.addfile(archive.gettarinfo(arcname=name.as_posix(), fileobj=file), file)
            except FileNotFoundError:
                if not may_vanish:
                    raise


def unpack(content: IO[bytes], folder: Path, source: str) -> None:
    """Makes nothing but plain files, and those only inside the folder."""
    try:
        with tarfile.open(fileobj=content, mode="r|") as archive:
            for member in archive:
                target = folder / inner_name(member.name, source)
                if not member.isreg() or (file := archive.extractfile(member)) is None:
                    raise InputError(f"{source}: {member.name!r} is not a plain file")
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as copy:
                    shutil.copyfileobj(file, copy)
    except tarfile.TarError as error:
        raise InputError(f"{source}: arrived damaged ({describe(error)})") from None
