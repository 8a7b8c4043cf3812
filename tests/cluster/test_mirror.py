"""A study's mirror, on a real S3-compatible server and on a mounted folder."""

import io
import json
import shutil
import subprocess
import sys
import threading
import uuid
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from despur.commands.fetch import fetch
from despur.errors import InputError, StudyError
from despur.storage import mirror as mirroring
from despur.storage.bucket import Bucket, check_uri
from despur.storage.folder import Folder
from despur.storage.mirror import Mirror
from despur.storage.store import Store
from support.buckets import Line, bucket_uri
from support.studies import despur, small_job, truth, wait_for, write_job

pytestmark = pytest.mark.xdist_group("cluster")

_HANGING = """
import atexit, pathlib, sys, threading, typer
from despur.cli.main import app, main
from despur.storage import bucket, folder, mirror

mirror._LEAVING_SECONDS = 0
sending = threading.Event()
bucket.Bucket.write = lambda *arguments: sending.set() or threading.Event().wait()
atexit.register(print, "Here pyarrow's own exit handler would wait.")

@app.command()
def hang(path: pathlib.Path):
    study = folder.Folder(path)
    with mirror.Mirror((path / "mirror").as_uri()).following(study, print):
        study.write("study.json", b"")
        sending.wait()
        raise typer.Exit(130)

sys.argv.insert(1, "hang")
main()
"""


@pytest.fixture(params=["s3", "file"])
def uri(request, tmp_path):
    if request.param == "file":
        return (tmp_path / "mounted").as_uri()
    return bucket_uri(request.getfixturevalue("s3_port"), uuid.uuid4().hex)


@pytest.fixture
def study(undisturbed, tmp_path):
    """Without its weights, which would only slow these tests."""
    ignore = shutil.ignore_patterns("*.safetensors", "tensorboard")
    return Folder(shutil.copytree(undisturbed, tmp_path / "study", ignore=ignore))


def upload(folder, uri):
    with Mirror(uri).following(folder, pytest.fail):
        pass


def test_unfinished_checkpoints_are_restored_and_finished_ones_removed(study, uri, tmp_path):
    done = Store.open(study.path).recorded()[0]
    with Mirror(uri).following(study, pytest.fail):
        for name in ("removed-0", "unfinished-0", done):
            study.write(f"checkpoints/{name}.checkpoint", b"state")
        wait_for(lambda: Path("checkpoints/removed-0.checkpoint") in Bucket(uri).sizes(), "it")
        study.remove("checkpoints/removed-0.checkpoint")

    # The head was lost after it had sent a record, and before it removed that run's checkpoint.
    mirror, resumed = Mirror(uri), Folder(tmp_path / "resumed")
    with resumed.driving():
        mirror.restore(resumed)
        with mirror.following(resumed, pytest.fail):
            pass
    assert truth(resumed.path) == truth(study.path)
    assert [p.name for p in resumed.path.glob("checkpoints/*")] == ["unfinished-0.checkpoint"]
    left = [name.name for name in Bucket(uri).sizes() if name.parts[0] == "checkpoints"]
    assert left == ["unfinished-0.checkpoint"]


def test_an_outage_neither_holds_up_the_driver_nor_loses_a_file(study, s3_port, monkeypatch):
    line, folder, notes = Line(s3_port), uuid.uuid4().hex, []
    direct, mirror = Bucket(bucket_uri(s3_port, folder)), Mirror(bucket_uri(line.port, folder))
    senders, write = set(), Bucket.write

    def watched_write(*arguments):
        senders.add(threading.current_thread())
        write(*arguments)

    monkeypatch.setattr(Bucket, "write", watched_write)
    with mirror.following(study, notes.append):
        wait_for(direct.sizes, "a first file")
        line.up = False
        study.write("runs/late-0.parquet", b"first")
        wait_for(lambda: notes, "the outage to be noticed")
        study.write("runs/late-0.parquet", b"second")
        assert Path("runs/late-0.parquet") not in direct.sizes()
        line.up = True
    line.close()

    assert senders and threading.current_thread() not in senders
    assert "The study goes on" in notes[0]
    assert notes[-1] == "The mirror answers again."
    names = mirroring.copied_files(study.path)
    assert {n: direct.read(n) for n in direct.sizes()} == {
        n: (study.path / n).read_bytes() for n in names
    }


def test_a_mirror_that_stays_down_is_reported_and_catches_up_later(study, tmp_path, monkeypatch):
    monkeypatch.setattr(mirroring, "PATIENCE_SECONDS", 0)
    mount = tmp_path / "mount"
    mirror = Mirror((mount / "study").as_uri())
    mount.touch()
    behind = pytest.raises(StudyError, match=r"complete, but its mirror is \d+ files? behind")
    with behind, mirror.following(study, lambda text: None):
        pass
    mount.unlink()
    upload(study, (mount / "study").as_uri())
    assert truth(mount / "study") == truth(study.path)


def test_an_interrupted_study_still_sends_what_it_can(study, tmp_path, monkeypatch):
    monkeypatch.setattr(mirroring, "_LEAVING_SECONDS", 300)
    mirror = Mirror((tmp_path / "mirror").as_uri())
    with pytest.raises(KeyboardInterrupt), mirror.following(study, pytest.fail):
        raise KeyboardInterrupt
    assert truth(tmp_path / "mirror") == truth(study.path)


def test_the_process_does_not_wait_for_an_upload_that_hangs(tmp_path):
    done = subprocess.run([sys.executable, "-c", _HANGING, tmp_path], capture_output=True)
    assert done.returncode == 130, done.stderr
    assert done.stdout.decode().splitlines() == [
        "The mirror is 1 file behind; resuming from here brings it up."
    ]


def test_another_studys_mirror_is_refused_and_left_alone(study, uri):
    upload(study, uri)
    before, own = Bucket(uri).sizes(), Store.open(study.path).manifest
    Mirror(uri).check_takes(own)
    with pytest.raises(InputError, match="holds another study, 'small'"):
        Mirror(uri).check_takes(replace(own, id="other"))
    assert Bucket(uri).sizes() == before


def test_run_refuses_another_studys_mirror(study, undisturbed, tmp_path):
    other = replace(Store.open(study.path).manifest, id="other")
    study.write("study.json", other.to_json())
    mirror = shutil.copytree(undisturbed, tmp_path / "mirror")
    job = write_job(tmp_path, small_job())
    done = despur("run", job, "--out", study.path, "--mirror", mirror.as_uri(), status=2)
    assert "holds another study" in done.stderr


def test_a_folder_of_other_files_or_of_a_newer_format_is_no_mirror(uri):
    Bucket(uri).write(Path("thesis.tex"), io.BytesIO(b"mine"))
    with pytest.raises(InputError, match="holds files, but no study"):
        Mirror(uri)
    Bucket(uri).write(Path("study.json"), io.BytesIO(json.dumps({"format": 999}).encode()))
    with pytest.raises(InputError, match="has format 999") as refusal:
        Mirror(uri)
    assert str(refusal.value).startswith(uri)


def test_a_listed_name_cannot_leave_the_folder(study, tmp_path):
    from pyarrow import fs

    class Hostile:
        def get_file_info(self, selector):
            return [fs.FileInfo(f"{selector.base_dir}/runs/../../out", fs.FileType.File, size=1)]

    bucket = Bucket(tmp_path.as_uri())
    bucket._files = Hostile()
    with pytest.raises(InputError, match="no place in a folder"):
        bucket.sizes()


@pytest.mark.parametrize("text", ["", "bucket/folder", "s3://", "file:///", "ftp://a/b", "s3://["])
def test_a_mirror_is_a_uri(text):
    with pytest.raises(InputError, match="expected a URI"):
        check_uri(text)


@pytest.mark.parametrize("text", ["s3://id:hush@bucket/folder", "s3://id:hush/more@bucket/folder"])
def test_keys_in_a_uri_are_refused_and_not_shown(text):
    with pytest.raises(InputError, match="may hold no keys") as refusal:
        check_uri(text)
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize(
    ("given", "opened"),
    [
        ("gs://a/b", "gs://a/b?retry_limit_seconds=15"),
        ("gcs://a/b?scheme=http", "gcs://a/b?scheme=http&retry_limit_seconds=15"),
        ("gs://a/b?retry_limit_seconds=99", "gs://a/b?retry_limit_seconds=99"),
        ("s3://a/b", "s3://a/b"),
    ],
)
def test_googles_storage_is_not_retried_for_minutes(given, opened, monkeypatch):
    # Nothing is opened, since Arrow would look for credentials on the network.
    arrow = SimpleNamespace(FileSystem=SimpleNamespace(from_uri=lambda uri: (uri, "")))
    monkeypatch.setattr("despur.storage.bucket.fs", arrow)
    assert Bucket(given)._files == opened


def test_fetching_updates_a_copy_but_never_mixes_studies_or_hides_runs(study, tmp_path):
    source, copy = study.path.as_uri(), tmp_path / "copy"
    record = next(study.path.glob("runs/*"))
    record.rename(tmp_path / "later")
    study.write("checkpoints/unfinished-0.checkpoint", b"state")
    fetch(source, copy, "unused")
    (tmp_path / "later").rename(record)
    fetch(source, copy, "unused")
    assert truth(copy) == truth(study.path)
    assert not (copy / "checkpoints").exists()

    record.unlink()
    with pytest.raises(InputError, match=r"holds 1 run that the fetched study lacks"):
        fetch(source, copy, "unused")
    study.write("study.json", replace(Store.open(copy).manifest, id="other").to_json())
    with pytest.raises(InputError, match="holds another study"):
        fetch(source, copy, "unused")
    with pytest.raises(InputError, match="holds no study"):
        fetch((tmp_path / "nothing").as_uri(), copy, "unused")
