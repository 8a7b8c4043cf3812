import gc
import os
from pathlib import Path

import pytest
from filelock import FileLock

from support import needs
from support.studies import IMPORTS, despur, imported, small_job, write_job

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
# As the `despur` command does. With torch and transformers loaded, a full collection is slow.
gc.set_threshold(100_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`slow.txt` lists the folders and files whose tests take more than a few seconds together."""
    tests = Path(__file__).parent
    slow = [tests / name for name in (tests / "slow.txt").read_text().split()]
    for item in items:
        if any(item.path.is_relative_to(path) for path in slow):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def real_data():
    return needs.real_data()


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory, worker_id):
    """The study of `small_job()`, run once for all tests. None may change it.

    It trains without Ray, so every test that ends with its records shows the executors to agree.
    """
    root = tmp_path_factory.getbasetemp()
    root = root if worker_id == "master" else root.parent
    with FileLock(root / "undisturbed.lock"):
        if not (root / "undisturbed.done").exists():
            job = write_job(root, small_job(), "undisturbed.yaml")
            done = despur("run", job, "--out", root / "undisturbed", "--in-process", env=IMPORTS)
            assert "torch" in imported(done) and "ray" not in imported(done)
            (root / "undisturbed.done").write_text(done.stdout)
    return root / "undisturbed"
