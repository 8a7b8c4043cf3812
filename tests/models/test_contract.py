"""What holds for every family: from a checkpoint, through training, to the exported model."""

import csv
import random
import re
import shutil

import numpy as np
import pytest
import torch
import transformers

from despur.commands.predict import predict
from despur.commands.train import train
from despur.config.job_file import read_config, read_job
from despur.data import tensor_files
from despur.data.batches import Batch
from despur.errors import InputError
from despur.models import base
from despur.runner.inputs import InputLoader
from despur.runner.preflight import check
from despur.training import checkpoint
from despur.training.loop import Run
from support.encoder import REAL_DECODERS
from support.families import DECODERS, PUBLISHED, WORDS, save_model
from support.own_files import write_csv
from support.runs import CPU
from support.studies import write_job

LABELS, LENGTH, SIDES = ["a", "b", "c"], 20, ["right", "left"]


def write_config(folder, texts=1, labels=LABELS, model=None, **train):
    """Its rows have from 1 to 200 words, so that many are padded and many are cut."""
    generator, columns = random.Random(0), ["first", "second"][:texts]

    def text():
        return " ".join(generator.choices(WORDS, k=generator.choice([1, 3, 6, 12, 30, 200])))

    for name in ("train", "dev"):
        rows = [[*(text() for _ in columns), labels[i % len(labels)]] for i in range(12)]
        write_csv(folder / f"{name}.csv", rows, [*columns, "label"])
    splits = {name: {"role": name, "path": f"{name}.csv"} for name in ("train", "dev")}
    config = {
        "task": {"name": "files", "text": columns, "label": "label", "splits": splits},
        "model": {"name": "./model", "max_length": LENGTH} | (model or {}),
        "train": {"steps": 2, "batch_size": 6, "lr": 1e-2, "warmup": 0, "threads": 1}
        | {"precision": "fp32"}
        | train,
    }
    return write_job(folder, config)


def started(path):
    """The run before its first step, its outputs on all of dev in one batch, and dev's texts."""
    config, source = read_config(path)
    loader = InputLoader(None, source)
    inputs = loader.inputs(config)
    run = Run(config, 0, inputs.corpus, inputs.pretrained, CPU)
    tokens = inputs.corpus.splits["dev"].tokens
    with run.model.evaluating("fp32"):
        output = run.model(Batch.gather(tokens, np.arange(len(tokens)), None, CPU))
    return run, output, loader.data(config.task).splits["dev"].texts


def library_classifier(folder, **options):
    return transformers.AutoModelForSequenceClassification.from_pretrained(folder, **options).eval()


def library_outputs(model, folder, texts):
    """Row by row: the logits, and what the head's first dense layer was given."""
    tokenizer, read, logits = transformers.AutoTokenizer.from_pretrained(folder), [], []
    in_head = (
        module
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear)
        if "pooler" in name or not name.startswith(model.base_model_prefix + ".")
    )
    with torch.no_grad(), next(in_head).register_forward_pre_hook(lambda _, x: read.append(x[0])):
        for row in zip(*texts, strict=True):
            inputs = tokenizer(*row, truncation=True, max_length=LENGTH, return_tensors="pt")
            logits.append(model(**inputs).logits)
    # A decoder's head is given every token, and only the last one's logits count.
    return torch.cat(logits), torch.cat([x[:, -1] if x.ndim == 3 else x for x in read])


def assert_all_agree(folder, path, monkeypatch, atol=2e-5):
    """Training's evaluation, `predict` and `pipeline`, the last with rows alone and together."""
    seen, evaluate = {}, base.Model.predict

    def watched(model, batches):
        for batch in (batches := list(batches)):
            seen.update(zip(batch.rows_n, model(batch).logits_nc.softmax(1).tolist(), strict=True))
        return evaluate(model, batches)

    monkeypatch.setattr(base.Model, "predict", watched)
    train(path, 0, folder / "out", None, print)
    expected = np.array([seen[row] for row in range(len(seen))])
    assert expected.std(0).max() > 1e-3

    predict(folder / "out/model", folder / "dev.csv", folder / "out.csv", (), print)
    with (folder / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    found = [[float(row[f"probability_{label}"]) for label in LABELS] for row in rows]
    np.testing.assert_allclose(found, expected, rtol=0, atol=atol)

    classify = transformers.pipeline("text-classification", str(folder / "out/model"), top_k=None)
    pairs = [{"text": r["first"], "text_pair": r["second"]} for r in rows if "second" in r]
    for size in (1, len(rows)):
        answers = classify(pairs or [r["first"] for r in rows], truncation=True, batch_size=size)
        found = [[{a["label"]: a["score"] for a in own}[y] for y in LABELS] for own in answers]
        np.testing.assert_allclose(found, expected, rtol=0, atol=atol)


@pytest.mark.parametrize("texts", [1, 2], ids=["text", "pair"])
@pytest.mark.parametrize("truncation", SIDES)
@pytest.mark.parametrize("padding", SIDES)
@pytest.mark.parametrize("family", PUBLISHED | DECODERS)
def test_a_classifier_starts_as_itself_and_is_exported_as_it_was_scored(
    tmp_path, monkeypatch, family, padding, truncation, texts
):
    sides = {"padding_side": padding, "truncation_side": truncation}
    folder = save_model(tmp_path / "model", family, ["C", "A", "B"], tokenizer=sides)
    path = write_config(tmp_path, texts)
    _, output, rows = started(path)
    logits, read = library_outputs(library_classifier(folder), folder, rows)
    torch.testing.assert_close(output.logits_nc, logits[:, [1, 2, 0]], rtol=0, atol=1e-4)
    torch.testing.assert_close(output.features_nd, read, rtol=0, atol=1e-4)
    assert_all_agree(tmp_path, path, monkeypatch)


@pytest.mark.parametrize("labels", [None, ["x", "y", "z"], ["a", "b"]], ids=str)
@pytest.mark.parametrize("family", PUBLISHED)
def test_all_but_the_last_layer_starts_as_the_library_would_load_it(tmp_path, family, labels):
    folder = save_model(tmp_path / "model", family, labels)
    run, _, _ = started(path := write_config(tmp_path))
    options = {"num_labels": 3, "ignore_mismatched_sizes": True}
    one, other = (library_classifier(folder, **options).state_dict() for _ in range(2))
    last = next(name for name in one if len(one[name]) == 3)
    weights = run.model.weights()
    # What two loads agree on is in the checkpoint, or is a constant such as a bias of zero.
    for name in (n for n in one if torch.equal(one[n], other[n]) and len(one[n]) != 3):
        assert torch.equal(weights[name], one[name]), name
    assert not torch.equal(weights[last], one[last])
    config, source = read_config(path)
    notes = " ".join(InputLoader(None, source).notes(config))
    assert ("head is replaced" in notes) == bool(labels)


@pytest.mark.parametrize(
    ("family", "changes", "texts"),
    [
        ("bert", {"type_vocab_size": 1}, 2),
        ("bert", {"tokenizer": {"pad_token": None}}, 1),
        ("bert", {"tokenizer": {"model_input_names": ["input_ids"]}}, 2),
        ("bert", {"return_dict": False}, 1),
        ("electra", {"return_dict": False, "output_hidden_states": True}, 1),
        ("electra", {"problem_type": "multi_label_classification", "function_to_apply": "none"}, 1),
        ("distilbert", {"tokenizer": {"model_input_names": ["input_ids", "token_type_ids"]}}, 2),
        ("modernbert", {"classifier_pooling": "cls"}, 1),
    ],
)
def test_what_trains_also_predicts(tmp_path, monkeypatch, family, changes, texts):
    save_model(tmp_path / "model", family, LABELS, **changes)
    assert_all_agree(tmp_path, write_config(tmp_path, texts), monkeypatch)


@pytest.mark.parametrize(
    ("model", "top_layers"),
    [({"lora": {"rank": 2}}, None), ({"lora": {"rank": 2}}, 1), ({}, 0)],
    ids=str,
)
@pytest.mark.parametrize("family", PUBLISHED | DECODERS)
def test_a_mostly_frozen_model_stays_narrow_and_is_exported_whole(
    tmp_path, monkeypatch, family, model, top_layers
):
    save_model(tmp_path / "model", family, stored=torch.bfloat16)
    path = write_config(tmp_path, 1, model=model, top_layers=top_layers, frozen_dropout=False)
    run, _, _ = started(path)
    dense = (
        p for n, p in run.model.parameters.items() if p.ndim == 2 and not re.search("embed|bias", n)
    )
    frozen = [p for p in dense if not p.requires_grad and len(p) < 512]
    assert {p.dtype for p in frozen} == {torch.bfloat16}
    assert any("lora" in name for name in run.model.trained()) == bool(model)
    assert not model or all("lora" in n or run.model.in_head(n) for n in run.model.trained())
    assert_all_agree(tmp_path, path, monkeypatch)


def test_frozen_weights_are_the_loaders_own_arrays_and_no_checkpoint_holds_them(tmp_path):
    save_model(tmp_path / "model", "llama", stored=torch.bfloat16)
    config, source = read_config(write_config(tmp_path, model={"lora": {"rank": 1}}))
    inputs = InputLoader(None, source).inputs(config)
    run = Run(config, 0, inputs.corpus, inputs.pretrained, CPU)
    shared = {array.ctypes.data for array in inputs.pretrained.weights.values()}
    frozen = [p for p in run.model.parameters.values() if p.ndim == 2 and not p.requires_grad]
    assert {p.data_ptr() for p in frozen} <= shared
    saved = tensor_files.unpack(b"".join(checkpoint.save(run, 0)))
    assert {name for name in saved if name.startswith("model/") and "lora" not in name} == {
        "model/score.weight"
    }


@pytest.mark.parametrize("name", REAL_DECODERS)
def test_a_real_decoder_trains_with_lora_and_loads_in_pipeline(tmp_path, monkeypatch, name):
    model = {"name": name, "lora": {"rank": 2}, "max_length": 8}
    path = write_config(tmp_path, model=model, lr=1e-4, steps=1)
    assert_all_agree(tmp_path, path, monkeypatch, atol=1e-3)
    shutil.rmtree(tmp_path / "out")


@pytest.mark.parametrize("family", PUBLISHED | DECODERS)
def test_a_run_in_bf16_is_scored_as_its_export_runs(tmp_path, monkeypatch, family):
    save_model(tmp_path / "model", family)
    assert_all_agree(tmp_path, write_config(tmp_path, precision="bf16"), monkeypatch)


def test_a_head_without_names_is_kept_for_labels_that_are_its_numbers(tmp_path):
    folder = save_model(tmp_path / "model", "bert", ["LABEL_0", "LABEL_1"])
    _, output, rows = started(write_config(tmp_path, labels=["1", "0"]))
    logits, _ = library_outputs(library_classifier(folder), folder, rows)
    torch.testing.assert_close(output.logits_nc, logits, rtol=0, atol=1e-4)


@pytest.mark.parametrize("family", PUBLISHED)
def test_a_length_is_accepted_just_if_the_model_can_read_it(tmp_path, family):
    folder = save_model(tmp_path / "model", family, max_position_embeddings=64)
    longest = 62 if family in ("roberta", "xlm-roberta", "mpnet") else 64
    started(write_config(tmp_path, model={"max_length": longest}))
    with pytest.raises(InputError, match=f"{folder.name} takes at most {longest} tokens"):
        started(write_config(tmp_path, model={"max_length": longest + 1}))


@pytest.mark.parametrize(
    ("family", "sizes", "cause"),
    [
        ("fnet", {"hidden_size": 16, "num_hidden_layers": 1}, "when it is padded"),
        ("xlnet", {"d_model": 16, "n_layer": 1, "n_head": 2}, "reads neither"),
    ],
)
def test_an_architecture_that_would_be_misread_is_refused_before_training(
    tmp_path, family, sizes, cause
):
    folder = save_model(tmp_path / "model", "bert")
    config = transformers.AutoConfig.for_model(family, vocab_size=64, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    path = write_config(tmp_path)
    path.write_text(path.read_text().replace("{", '{"arms": {"plain": {}},', 1))
    job = read_job(path)
    with pytest.raises(InputError, match=cause):
        check(job, InputLoader(None, job.source))
