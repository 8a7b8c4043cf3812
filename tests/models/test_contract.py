"""What holds for every family: from a checkpoint, through training, to the exported model."""

import csv
import json
import random
import re
import shutil

import numpy as np
import peft
import pytest
import safetensors.torch
import sentencepiece
import torch
import transformers

from despur.commands.predict import predict
from despur.commands.train import train
from despur.config.job_file import read_job
from despur.data import tensor_files
from despur.data.batches import Batch
from despur.errors import InputError
from despur.models import base
from despur.models.classifier import Classifier
from despur.models.files import find_model
from despur.runner.inputs import InputLoader
from despur.runner.preflight import check
from despur.storage.reopening import read_config
from despur.training import checkpoint
from despur.training.loop import Run
from support.encoder import REAL_DECODERS
from support.families import DECODERS, PUBLISHED, WORDS, save_model
from support.own_files import write_csv
from support.runs import CPU
from support.studies import write_job

LABELS, LENGTH = ["a", "b", "c"], 20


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
    run = Run(config, 0, inputs, CPU)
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
        # An export keeps its classifier's own spelling of the labels.
        rows = [{key.lower(): cell for key, cell in row.items()} for row in csv.DictReader(file)]
    found = [[float(row[f"probability_{label}"]) for label in LABELS] for row in rows]
    np.testing.assert_allclose(found, expected, rtol=0, atol=atol)

    classify = transformers.pipeline("text-classification", str(folder / "out/model"), top_k=None)
    pairs = [{"text": r["first"], "text_pair": r["second"]} for r in rows if "second" in r]
    for size in (1, len(rows)):
        answers = classify(pairs or [r["first"] for r in rows], truncation=True, batch_size=size)
        found = [
            [{a["label"].lower(): a["score"] for a in own}[y] for y in LABELS] for own in answers
        ]
        np.testing.assert_allclose(found, expected, rtol=0, atol=atol)


# Any two of the three settings meet in each of their four combinations.
@pytest.mark.parametrize(
    ("padding", "truncation", "texts"),
    [("right", "right", 1), ("right", "left", 2), ("left", "right", 2), ("left", "left", 1)],
)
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
    run = Run(config, 0, inputs, CPU)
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


TEXTS = ["w1 w2 w3", "w4", "w5 w6 w7", "w8 w9 w10 w11 w12"]


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def piped(folder, texts=TEXTS):
    classify = transformers.pipeline("text-classification", str(folder), top_k=None)
    names = [name for _, name in sorted(classify.model.config.id2label.items())]
    scores = [{a["label"]: a["score"] for a in answers} for answers in classify(texts)]
    return [[row[name] for name in names] for row in scores]


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2"])
@pytest.mark.parametrize(
    ("labels", "problem_type"), [(LABELS, "multi_label_classification"), (["LABEL_0"], None)]
)
def test_outputs_with_sigmoids_equal_pipelines(tmp_path, family, labels, problem_type):
    folder = save_model(tmp_path / "model", family, labels, problem_type=problem_type)
    np.testing.assert_allclose(Classifier(folder).probabilities([TEXTS]), piped(folder), atol=1e-6)


def save_adapter(folder, base, targets=None, **options):
    """Returns the adapted model, as peft itself computes it."""
    lora = peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False, target_modules=targets)
    adapted = peft.get_peft_model(library_classifier(base, **options), lora).eval()
    with torch.no_grad():
        for name, parameter in adapted.named_parameters():
            if "modules_to_save" in name:
                parameter.add_(torch.randn_like(parameter) / 10)
    adapted.save_pretrained(folder)
    return adapted


def logits_of(model, folder, texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    rows = (tokenizer(t, truncation=True, max_length=LENGTH, return_tensors="pt") for t in texts)
    with torch.no_grad():
        return torch.cat([model(**row).logits for row in rows])


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
@pytest.mark.parametrize("base", ["base", "model"], ids=["alone", "with weights"])
@pytest.mark.parametrize(
    ("family", "targets"), [("bert", None), ("distilbert", ["q_lin", "v_lin"]), ("gpt2", None)]
)
def test_an_adapter_and_its_base_are_one_model_in_every_command(
    tmp_path, monkeypatch, family, targets, base
):
    base = save_model(tmp_path / base, family, LABELS)
    plain = logits_of(library_classifier(base), base, TEXTS)
    adapted = save_adapter(tmp_path / "model", base, targets)
    expected = logits_of(adapted, base, TEXTS)
    assert (expected - plain).abs().max() > 0.1
    classifier = Classifier(find_model(str(tmp_path / "model")))
    assert classifier.labels == LABELS
    np.testing.assert_allclose(classifier.outputs([TEXTS]), expected, atol=1e-4)
    _, output, rows = started(path := write_config(tmp_path))
    torch.testing.assert_close(
        output.logits_nc, logits_of(adapted, base, rows[0]), rtol=0, atol=1e-4
    )
    assert_all_agree(tmp_path, path, monkeypatch)


def test_an_adapter_may_bring_the_head_but_no_weight_is_left_to_chance(tmp_path):
    base = save_model(tmp_path / "base", "roberta")
    adapted = save_adapter(tmp_path / "model", base, num_labels=3)
    outputs = Classifier(tmp_path / "model").outputs([TEXTS])
    np.testing.assert_allclose(outputs, logits_of(adapted, base, TEXTS), atol=1e-4)
    # A masked language model has no pooler, and peft doesn't save the one that it trained with.
    save_adapter(tmp_path / "other", save_model(tmp_path / "bert", "bert"))
    with pytest.raises(InputError, match=r"lack bert\.pooler"):
        Classifier(tmp_path / "other")


def test_an_adapters_weights_are_part_of_a_configs_id(tmp_path):
    base, ids = save_model(tmp_path / "base", "bert", LABELS), []
    for seed in (0, 0, 1):
        torch.manual_seed(seed)
        save_adapter(tmp_path / "model", base)
        config, source = read_config(write_config(tmp_path))
        ids.append(InputLoader(None, source).config_id(config))
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"base_model_name_or_path": "/no/such"}, "an adapter for /no/such: no such folder"),
        ({"peft_type": "PREFIX_TUNING"}, "only plain LoRA"),
        ({"target_modules": ["query"]}, "doesn't fit the base model"),
        ({"r": 3}, "could not be merged"),
        (None, "Pickled weights"),
    ],
)
def test_an_adapter_that_cannot_be_merged_is_refused(tmp_path, changes, cause):
    save_adapter(folder := tmp_path / "model", save_model(tmp_path / "base", "bert", LABELS))
    if changes is None:
        (folder / "adapter_model.safetensors").rename(folder / "adapter_model.bin")
    else:
        edit_json(folder / "adapter_config.json", **changes)
    with pytest.raises(InputError, match=cause):
        Classifier(folder)


def cached(cache, name, revision, commit):
    """The folder of a commit in a hub cache."""
    repository = cache / f"models--{name.replace('/', '--')}"
    (repository / "refs").mkdir(parents=True, exist_ok=True)
    (repository / "refs" / revision).write_text(commit * 40)
    return repository / "snapshots" / (commit * 40)


def test_a_hub_name_may_have_a_revision_or_be_an_adapter(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    save_model(cached(tmp_path, "some/model", "main", "a"), "bert", ["x", "y"])
    old = save_model(cached(tmp_path, "some/model", "v1", "b"), "bert", LABELS)
    assert Classifier(find_model("some/model")).labels == ["x", "y"]
    assert Classifier(find_model("some/model@v1")).labels == LABELS
    _, output, rows = started(write_config(tmp_path, model={"name": "some/model@v1"}))
    expected = logits_of(library_classifier(old), old, rows[0])
    torch.testing.assert_close(output.logits_nc, expected, rtol=0, atol=1e-4)

    adapted = save_adapter(folder := cached(tmp_path, "some/adapter", "main", "c"), old)
    edit_json(folder / "adapter_config.json", base_model_name_or_path="some/model", revision="v1")
    outputs = Classifier(find_model("some/adapter")).outputs([TEXTS])
    np.testing.assert_allclose(outputs, logits_of(adapted, old, TEXTS), atol=1e-4)


def add_weight(folder):
    tensors = safetensors.torch.load_file(path := folder / "model.safetensors")
    safetensors.torch.save_file(tensors | {"hidden.weight": torch.ones(32, 32)}, path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"architectures": ["BertForTokenClassification"]}, "doesn't classify whole rows"),
        ({"architectures": ["BertWithMeanPooling"]}, "a class of its own"),
        ({"auto_map": {"AutoModelForSequenceClassification": "a.B"}}, "a class of its own"),
        (None, r"a head of its own, with hidden\.weight"),
        ({"problem_type": "regression"}, "regression"),
        ({"id2label": {0: "a", 1: "b", 2: "b"}}, "several outputs the name 'b'"),
        ({"id2label": {0: "LABEL_0", 1: "LABEL_1"}}, "3 rows, and its config.json has 2 labels"),
    ],
)
def test_a_model_that_is_no_plain_classifier_is_never_scored_as_one(tmp_path, changes, cause):
    folder = save_model(tmp_path / "model", "bert", LABELS)
    if changes is None:
        add_weight(folder)
    else:
        edit_json(folder / "config.json", **changes)
    with pytest.raises(InputError, match=cause):
        Classifier(folder)
    config, source = read_config(write_config(tmp_path, steps=0))
    with pytest.raises(InputError, match=cause):
        InputLoader(None, source).check_needs(config, ("method",))


def test_labels_that_are_numbered_from_one_keep_their_order(tmp_path, monkeypatch):
    folder = save_model(tmp_path / "model", "bert", LABELS)
    expected = piped(folder)
    edit_json(folder / "config.json", id2label={3: "c", 1: "a", 2: "b"})
    classifier = Classifier(folder)
    assert classifier.labels == LABELS
    np.testing.assert_allclose(classifier.probabilities([TEXTS]), expected, atol=1e-6)
    assert_all_agree(tmp_path, write_config(tmp_path), monkeypatch)


def test_bart_reads_a_row_that_holds_its_end_token(tmp_path):
    folder = save_model(tmp_path / "model", "roberta")
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "init_std": 0.5}
    config = transformers.BartConfig(vocab_size=64, encoder_ffn_dim=8, decoder_ffn_dim=8, **sizes)
    transformers.BartForSequenceClassification(config).save_pretrained(folder)
    texts = ["w1 w2 w3", "w1 [SEP] w3"]
    expected = piped(folder, texts)
    np.testing.assert_allclose(Classifier(folder).probabilities([texts]), expected, atol=1e-6)


def write_sentencepiece(folder):
    with (folder / "sentencepiece.bpe.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(WORDS), model_writer=file, vocab_size=16, minloglevel=2
        )
    return "XLMRobertaTokenizer"


def write_bpe_codes(folder):
    pieces = [*WORDS[:10], *(f"{word}@@" for word in WORDS[:4]), *"0123456789"]
    (folder / "vocab.txt").write_text("".join(f"{piece} 1\n" for piece in pieces))
    merges = [f"w {digit}{end} 1\n" for end in ("</w>", "") for digit in range(10)]
    (folder / "bpe.codes").write_text("".join(merges))
    return "BertweetTokenizer"


@pytest.mark.parametrize("texts", [1, 2], ids=["text", "pair"])
@pytest.mark.parametrize("write", [write_sentencepiece, write_bpe_codes])
def test_a_tokenizer_needs_no_tokenizer_json(tmp_path, monkeypatch, write, texts):
    folder = save_model(tmp_path / "model", "roberta", LABELS)
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": write(folder)}))
    _, output, rows = started(path := write_config(tmp_path, texts))
    logits, _ = library_outputs(library_classifier(folder), folder, rows)
    torch.testing.assert_close(output.logits_nc, logits, rtol=0, atol=1e-4)
    assert_all_agree(tmp_path, path, monkeypatch)
