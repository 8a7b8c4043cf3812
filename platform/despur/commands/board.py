"""`despur board`: TensorBoard on a study, on loopback."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from despur.errors import InputError
from despur.storage.store import Store


def board(study: Path, port: int | None) -> NoReturn:
    """Becomes TensorBoard. Without a port it takes the first free one from 6006."""
    logs = Store.open(study).folder.path.resolve() / "tensorboard"
    if not logs.is_dir():
        raise InputError(f"{logs}: no such folder; `despur run STUDY` rebuilds it")
    options = ["--logdir", str(logs), "--host", "127.0.0.1"]
    options += [] if port is None else ["--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "tensorboard.main", *options])
