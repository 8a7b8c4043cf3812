import fcntl

import pytest

from despur.errors import InputError
from despur.storage.folder import Folder


def test_a_driver_and_one_of_release_0_1_2_exclude_each_other(tmp_path):
    """That release takes an exclusive flock on `.lock`."""
    folder = Folder(tmp_path)
    with (tmp_path / ".lock").open("a") as lock:
        with folder.driving():
            assert folder.has_driver()
            with pytest.raises(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert not folder.has_driver()
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert folder.has_driver()
        with pytest.raises(InputError, match="is driving this study"), folder.driving():
            pass


def test_looking_for_a_driver_writes_nothing(tmp_path):
    assert not Folder(tmp_path).has_driver()
    assert not list(tmp_path.iterdir())


def test_a_file_is_no_study_folder(tmp_path):
    (tmp_path / "a").touch()
    with pytest.raises(InputError, match="can't be a study"), Folder(tmp_path / "a").driving():
        pass
