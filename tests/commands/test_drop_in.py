"""An export replaces the classifier that it came from, knows its rows, and is never damaged."""

import csv
import json
import random
import resource
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import transformers
from safetensors.torch import load_file, save_file

from despur.commands.export import export
from despur.commands.train import train
from despur.conclusions.comparison import compare
from despur.conclusions.history import History
from despur.errors import InputError, StudyError
from despur.models.classifier import Classifier
from despur.models.inputs import Inputs
from despur.storage.predictions import read_rows
from despur.storage.store import Store
from support.families import save_model
from support.own_files import call, write_csv
from support.studies import write_job
from support.trained import trained

NAMES, IN_FILE = ["up", "down", "flat"], ["c", "a", "b"]
SEED = 1_000_000


def rows(count, seed, words=8):
    generator = random.Random(seed)
    texts = (" ".join(f"w{generator.randrange(30)}" for _ in range(words)) for _ in range(count))
    return [[text, "abc"[row % 3]] for row, text in enumerate(texts)]


def config(folder, **model):
    splits = {role: {"role": role, "share": 0.2} for role in ("dev", "test")}
    splits["train"] = {"role": "train", "path": str(folder / "rows.csv")}
    return {
        "task": {"name": "files", "text": "text", "label": "label", "splits": splits},
        "model": {"name": str(folder / "original"), "labels": IN_FILE} | model,
        "train": {"steps": 0, "batch_size": 8, "threads": 1},
    }


def prepare(folder, family="bert"):
    write_csv(folder / "rows.csv", rows(150, 0), ["text", "label"])
    cutting = {"model_max_length": 24, "truncation_side": "left"}
    save_model(folder / "original", family, NAMES, tokenizer=cutting)
    return folder


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = prepare(tmp_path_factory.mktemp("drop_in"))
    arms = {
        "untouched": {},
        "whole": {"space": {"train.steps": 3}},
        "top": {"space": {"train.steps": 3, "train.top_layers": 0}},
    }
    trained(folder / "study", config(folder) | {"arms": arms, "seeds": 0, "confirm_seeds": 2}, None)
    return folder


@pytest.fixture
def study(made, tmp_path):
    return shutil.copytree(made / "study", tmp_path / "study")


@pytest.fixture
def without_original(made):
    (made / "original").rename(made / "away")
    yield
    (made / "away").rename(made / "original")


def exported(study, arm, tell=print):
    to = study.parent / f"out-{len(list(study.parent.iterdir()))}"
    runs = Store.open(study)
    seed = next(
        int(path.stem.partition("-")[2])
        for key in runs.search_keys()
        if key.arm == arm
        for path in (study / "models").glob(f"{History(runs, key).winner().config_id}-*")
    )
    return export(study, to, arm, None, tell, seed)[0] / "model"


def served(folder, texts):
    """The labels and logits that code which knows nothing of despur gets."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = (tokenizer(text, truncation=True, return_tensors="pt") for text in texts)
    return model.config.id2label, np.vstack([model(**one).logits.detach() for one in inputs])


def assert_serves_alike(folder, original):
    texts = [text for text, _ in rows(4, 1) + rows(4, 2, words=60)]
    (labels, logits), (own_labels, own_logits) = served(folder, texts), served(original, texts)
    assert labels == own_labels
    np.testing.assert_allclose(logits, own_logits, atol=1e-5)


def test_an_untouched_export_serves_as_the_original_does(made, study):
    assert_serves_alike(model := exported(study, "untouched"), made / "original")
    assert "up (c in the data), down (a in the data)" in (model / "README.md").read_text().replace(
        "\\", ""
    )
    assert Classifier(exported(study, "whole")).labels == NAMES


@pytest.mark.parametrize("family", ["roberta", "gpt2"])
def test_so_does_the_model_that_train_writes(tmp_path, family):
    keys = config(prepare(tmp_path, family), max_length=16)
    train(write_job(tmp_path, keys), 0, tmp_path / "out", None, print)
    assert_serves_alike(tmp_path / "out/model", tmp_path / "original")


def test_a_length_that_changed_the_scores_is_kept_and_named(tmp_path):
    told, keys = [], config(prepare(tmp_path), max_length=8)
    train(write_job(tmp_path, keys), 0, tmp_path / "out", None, told.append)
    assert Classifier(tmp_path / "out/model").max_length == 8
    assert any("that it came from reads 24" in line for line in told)


def test_an_audit_takes_the_originals_labels_option(made, study, tmp_path, capsys):
    path = write_csv(tmp_path / "new.csv", rows(60, 3), ["text", "label"])
    pairs = [f"{name}={other}" for name, other in zip(NAMES, IN_FILE, strict=True)]

    def metrics(model):
        arguments = ["audit", path, "--model", model, "--format", "json", "--labels", *pairs]
        return json.loads(call(capsys, *arguments).out)["model"]["metrics"]

    assert metrics(exported(study, "untouched")) == pytest.approx(metrics(made / "original"))


def test_the_answer_and_the_card_say_that_the_model_may_have_seen_the_rows(study):
    doubt, old = "may have seen these rows in training", Path(__file__).parents[1] / "fixtures"
    assert doubt in compare(Store.open(study)).answer
    assert doubt in (exported(study, "whole") / "README.md").read_text()
    assert doubt in compare(Store.open(old / "0.2.0/studies/refitted")).answer
    assert doubt not in compare(Store.open(old / "0.2.0/studies/ragged")).answer


def test_an_audit_of_an_export_on_its_own_file_scores_only_the_test_rows(made, study, capsys):
    arguments = [
        "audit",
        made / "rows.csv",
        "--model",
        exported(study, "whole"),
        "--format",
        "json",
    ]
    test = Store.open(study).manifest.conditions[0].splits["test"]
    assert json.loads(call(capsys, *arguments).out)["model"]["rows"] == test.rows


def test_an_export_knows_each_rows_role_without_the_data(study):
    inputs, texts = Inputs.read(exported(study, "top")), [text for text, _ in rows(150, 0)][::-1]
    roles = dict(zip(texts, inputs.seen_as([texts]), strict=True))
    splits = Store.open(study).manifest.conditions[0].splits
    for name, role in (("dev", "dev"), ("test", None)):
        stored = read_rows(study, splits[name].fingerprint)["text"].to_pylist()
        assert {roles[text] for text in stored} == set(inputs.seen_as([stored])) == {role}
    assert Counter(roles.values())["train"] == splits["train"].rows


def test_so_does_a_model_trained_further_on_files_with_copies(made, study, tmp_path):
    first, more, dev = exported(study, "whole"), rows(30, 4), rows(40, 5)
    files = {"train": more, "dev": dev + more[:3]}
    keys = config(made, name=str(first))
    keys["task"]["splits"] = {
        role: {
            "role": role,
            "path": str(write_csv(tmp_path / f"{role}.csv", own, ["text", "label"])),
        }
        for role, own in files.items()
    }
    train(write_job(tmp_path, keys), 0, tmp_path / "again", None, print)
    inputs = Inputs.read(tmp_path / "again/model")
    assert inputs.seen_as([[text for text, _ in files["dev"]]]) == ["dev"] * 40 + ["train"] * 3
    assert "train" in inputs.seen_as([[text for text, _ in rows(150, 0)]])


def zero_a_word(path):
    """The last word of the vocabulary is in no row, so no prediction shows this."""
    content, start = bytearray(path.read_bytes()), 8
    start += (size := int.from_bytes(content[:8], "little"))
    header = json.loads(content[8 : 8 + size])
    [entry] = [entry for name, entry in header.items() if "word_embeddings" in name] or [
        header["classifier.weight"]
    ]
    end = start + entry["data_offsets"][1]
    content[end - 128 : end] = bytes(128)
    path.write_bytes(content)


def swap_words(path):
    path.write_text(path.read_text().replace('"w1"', '"_"').replace('"w2"', '"w1"'))


DAMAGE = {
    "no tokenizer": ("whole", "encoder-*/tokenizer.json", Path.unlink),
    "other words": ("whole", "encoder-*/tokenizer.json", swap_words),
    "empty config": ("whole", "encoder-*/config.json", lambda path: path.write_text("")),
    "no settings": ("whole", "encoder-*/tokenizer_config.json", Path.unlink),
    "zeroed weights": ("whole", "*-100000?.safetensors", zero_a_word),
    "cut weights": ("whole", "*-100000?.safetensors", lambda path: path.write_bytes(b"12345")),
    "zeroed pretrained": ("top", "encoder-*.safetensors", zero_a_word),
}


def damage(study, name):
    arm, pattern, harm = DAMAGE[name]
    paths = list((study / "models").glob(pattern))
    assert paths
    for path in paths:
        harm(path)
    return arm


def forget_checksums(study):
    """As releases up to 0.2.0 stored a study."""
    for path in study.glob("models/*/checksums.json"):
        path.unlink()
    for path in study.glob("models/*.safetensors"):
        save_file({n: t.clone() for n, t in load_file(path).items()}, path, {"format": "pt"})


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_mended(study, name, old):
    sound = exported(study, DAMAGE[name][0])
    if old:
        forget_checksums(study)
    mended = exported(study, damage(study, name))
    for file in ("model.safetensors", "tokenizer.json", "config.json", "despur.json"):
        assert (mended / file).read_bytes() == (sound / file).read_bytes(), file


@pytest.mark.parametrize(
    ("name", "old"),
    [(name, False) for name in DAMAGE] + [(name, True) for name in DAMAGE if "zeroed" not in name],
)
def test_or_else_refused(study, without_original, name, old):
    if old:
        forget_checksums(study)
    exported(study, DAMAGE[name][0])
    with pytest.raises(InputError, match=r"stored model can't be used .* can't be trained again"):
        exported(study, damage(study, name))
    assert [len(list(out.iterdir())) for out in sorted(study.parent.glob("out-*"))] == [1, 0]


def test_a_disk_that_fills_leaves_no_half_export(study, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    size = (exported(study, "whole") / "model.safetensors").stat().st_size
    resource.setrlimit(resource.RLIMIT_FSIZE, (size // 2, limits[1]))
    try:
        with pytest.raises(StudyError, match=r"could not be written \(.*too large"):
            export(study, tmp_path / "full", "whole", None, lambda text: None, SEED)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((tmp_path / "full").iterdir())


def test_a_study_of_0_2_0_exports_in_the_originals_order_and_knows_its_rows(tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "fixtures/0.2.0", tmp_path / "old")
    splits = Store.open(old / "studies/refitted").manifest.conditions[0].splits
    for folder in export(old / "studies/refitted", tmp_path / "out", None, None, print):
        model, original = Classifier(folder / "model"), Classifier(old / "classifier")
        assert model.labels == original.labels == ["shipping", "billing"]
        assert model.max_length == original.max_length
        for name, role in (("train", "train"), ("dev", "dev"), ("test", None)):
            with (old / f"{name}.csv").open() as file:
                texts = [row["text"] for row in csv.DictReader(file)]
            roles = Inputs.read(folder / "model").seen_as([texts])
            assert roles.count(role) == splits[name].rows
