"""A job's files on their way to the head, and archives that try to leave their folder."""

import gzip
import io
import shutil
import tarfile
from pathlib import Path

import pytest

from despur.commands import archive, bundle, head_node
from despur.config.job_file import read_job
from despur.errors import InputError
from despur.models.files import download
from despur.runner import preflight
from despur.runner.inputs import InputLoader
from despur.storage.folder import Folder
from support.encoder import TINY
from support.studies import small_job, write_job


@pytest.fixture
def laptop(tmp_path, monkeypatch):
    monkeypatch.setattr(head_node, "studies", lambda: tmp_path / "head")
    (tmp_path / "head" / ".uploads").mkdir(parents=True)
    (tmp_path / "laptop").mkdir()
    return tmp_path / "laptop"


def config_ids(job, loader):
    job = preflight.check(job, loader)
    configs = (preflight.first_config(job, c, arm) for c in job.conditions for arm in job.arms)
    return [loader.config_id(config) for config in configs]


def travel(laptop, document, data):
    """Returns the names that travelled, once the job has proved the same without the laptop."""
    job = read_job(write_job(laptop, document))
    loader = InputLoader(data, job.source)
    before = config_ids(job, loader)
    (laptop / "scratch").mkdir()
    files = bundle.gather(job, loader, laptop / "scratch")
    with gzip.open(head_node.studies() / ".uploads" / "upload", "wb", 0) as sink:
        archive.pack(files, sink)
    shutil.rmtree(laptop)

    path, _, *data_option = head_node.unpack("upload", job.name)
    arrived = read_job(Path(path))
    folder = Path(data_option[0].removeprefix("--data=")) if data_option else None
    assert config_ids(arrived, InputLoader(folder, arrived.source)) == before
    assert (arrived.train, arrived.search, arrived.seeds) == (job.train, job.search, job.seeds)
    return {name.as_posix() for name in files}


def test_own_rows_and_model_folders_travel_and_nothing_else_does(laptop):
    shutil.copytree(download(TINY), laptop / "encoder")
    (laptop / "encoder" / "optimizer.pt").touch()
    (laptop / "secret.txt").touch()
    splits = {}
    for role in ("train", "dev"):
        (laptop / role).mkdir()
        (laptop / role / "rows.csv").write_text("text,no\n" + f"{role} good,1\n{role} bad,0\n" * 4)
        splits[role] = {"role": role, "path": f"{role}/rows.csv"}
    task = {"name": "files", "text": "text", "label": "no", "splits": splits}
    arms = {"hub": {}, "own": {"space": {"model.name": ["encoder"]}}}

    names = travel(laptop, small_job(task=task, arms=arms), data=laptop)
    others = {name for name in names if not name.startswith("models/")}
    assert others == {"job.yaml", "files/0/rows.csv", "files/1/rows.csv"}
    assert not any(name.endswith(".pt") for name in names)


def test_every_smaller_encoder_that_a_space_can_reach_travels(laptop):
    for name in ("one", "two"):
        shutil.copytree(download(TINY), laptop / name)
    space = {"source": ["shallow", "weak"], "encoder": ["one", "two"]}
    arms = {
        "mixed": {"method": {"mixed_capacity": {"encoder": "one"}}},
        "varied": {
            "method": {"bias_model": {"source": "shallow"}},
            "space": {f"method.bias_model.{key}": values for key, values in space.items()},
        },
    }
    names = travel(laptop, small_job(arms=arms), data=None)
    assert {Path(name).parent.name for name in names} == {"", "one", "two"}


def test_the_data_folder_travels_with_a_task_that_reads_it(laptop, real_data):
    (laptop / "data" / ".git").mkdir(parents=True)
    (laptop / "data" / ".git" / "config").touch()
    (laptop / "data" / "snli").symlink_to(real_data / "snli")
    (laptop / "data" / "loop").symlink_to(laptop / "data")
    task = {"name": "snli_leak", "train_rows": 20, "eval_rows": 20}
    job = small_job(task=task, arms={"baseline": {}}, conditions={"task.leak_rate": [0, 1]})
    names = travel(laptop, job, laptop / "data")
    assert {name.rpartition("/")[0] for name in names} == {"", "data/snli"}


def test_the_data_folder_stays_when_the_task_has_no_use_for_it(laptop):
    assert travel(laptop, small_job(arms={"baseline": {}}), data=laptop) == {"job.yaml"}


def test_a_running_study_keeps_its_inputs(laptop):
    kept = head_node.studies() / ".inputs" / "small" / "job.yaml"
    kept.parent.mkdir(parents=True)
    kept.touch()
    with (
        Folder(head_node.studies() / "small").driving(),
        pytest.raises(InputError, match="driving"),
    ):
        head_node.unpack("upload", "small")
    assert kept.exists()


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("../outside", tarfile.REGTYPE),
        ("runs/../../outside", tarfile.REGTYPE),
        ("{tmp}/outside", tarfile.REGTYPE),
        ("link", tarfile.SYMTYPE),
        ("link", tarfile.LNKTYPE),
        ("pipe", tarfile.FIFOTYPE),
    ],
)
def test_an_archive_makes_only_plain_files_inside_its_folder(tmp_path, name, kind):
    member, content = tarfile.TarInfo(name.format(tmp=tmp_path)), io.BytesIO()
    member.type, member.linkname = kind, str(tmp_path)
    with tarfile.open(fileobj=content, mode="w") as hostile:
        hostile.addfile(member)
    content.seek(0)
    with pytest.raises(InputError, match=r"no place in a folder|not a plain file"):
        archive.unpack(content, tmp_path / "folder", "the archive")
    assert not list(tmp_path.iterdir())
