"""The span-ranking head against a plain twin, and on every kind of encoder."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from torch.utils._python_dispatch import TorchDispatchMode

from despur import catalogue
from despur.commands import predict_coreference
from despur.commands.predict import predict as predict_file
from despur.data.batches import Batch
from despur.data.coref.conll import read_conll, write_conll
from despur.data.coref.documents import Document
from despur.data.coref.segments import KINDS, tokenise_documents
from despur.errors import InputError
from despur.models.coref import antecedents
from despur.models.coref.decoding import Choices, decode
from despur.models.export import encoder_files, write_model
from despur.runner.requirements import unmet_need
from despur.training.evaluation import predict
from support.documents import (
    byte_tokenizer,
    document_corpus,
    document_data,
    random_document,
    toy_tokenizer,
)
from support.runs import (
    CPU,
    NO_DROPOUT,
    assert_same_weights,
    carry_over,
    finish,
    make_config,
    make_run,
    random_pretrained,
)

ALIGNED = {"augmentation": {}, "alignment": {"critic": "transformer", "critic_ratio": 1}}


def gather(tokens, *rows):
    return Batch.gather(tokens, np.array(rows), None, CPU)


@pytest.mark.parametrize("tokenizer", [toy_tokenizer, byte_tokenizer])
def test_segments_hold_every_word_and_cut_only_sentences_that_are_too_long(tokenizer):
    tokenizer = tokenizer()
    documents = [random_document(seed, 6) for seed in range(8)]
    documents.append(Document("odd", ("", "z" * 40, "he")))
    tokens = tokenise_documents(tokenizer, documents, 14, answers=True)
    rows = (8, 3, 0, 5)
    batch, words = gather(tokens, *rows), [w for row in rows for w in documents[row].words]
    table, ids = batch.words.table_w, batch.ids_t
    assert batch.lengths_n.max() <= 14
    assert set(ids[batch.starts_n]) == {tokenizer.cls_token_id}
    assert set(ids[batch.starts_n + batch.lengths_n - 1]) == {tokenizer.sep_token_id}
    assert (table["last"] - table["first"] + 1).sum() + 2 * len(batch) == len(ids)
    for word, row in zip(words, table, strict=True):
        expected = tokenizer.encode(f" {word}", add_special_tokens=False)[:12]
        assert ids[row["first"] : row["last"] + 1].tolist() == (
            expected or [tokenizer.unk_token_id]
        )
        assert batch.starts_n.searchsorted(row["first"]) - 1 == row["segment"]
    for sentence in np.unique(table["sentence"]):
        own = table[table["sentence"] == sentence]
        assert (len(set(own["segment"])) > 1) == ((own["last"] - own["first"] + 1).sum() > 12)


def bucket(distance):
    return distance if distance < 5 else min(9, int(math.log2(distance)) + 3)


def plain_loss(model, document, tokens, row):
    """One document's loss, a span and a pair at a time."""
    batch, settings = gather(tokens, row), model.settings
    mentions, pairs, table = model.mentions, model.antecedents, batch.words.table_w
    states = model.encoder(batch).states()
    x = [(states[w["first"]] + states[w["last"]]) / 2 for w in table]
    x = [
        v + mentions.looks[w["shape"] * len(KINDS) + w["kind"]]
        for v, w in zip(x, table, strict=True)
    ]
    vector, score = {}, {}
    for start, end in document.bounds():
        for a in range(start, end):
            for b in range(a, min(end, a + settings.max_width)):
                inside, zero = torch.stack(x[a : b + 1]), torch.zeros_like(x[a])
                pooled = mentions.headness(inside)[:, 0].softmax(0) @ inside
                vector[a, b] = torch.cat([x[a], pooled, x[b]])
                around = (x[a - 1] if a > start else zero, x[b + 1] if b + 1 < end else zero)
                hidden = mentions.hidden(torch.cat([around[0], vector[a, b], around[1]]))
                score[a, b] = mentions.score(F.gelu(hidden + mentions.widths[b - a]))[0]
    count = math.ceil(settings.spans_per_word * len(x) - 1e-9)
    kept = sorted(sorted(score, key=lambda span: -score[span].item())[:count])
    cluster = {span: n for n, spans in enumerate(document.clusters) for span in spans}

    def kind(span):
        own = table["kind"][span[1]]
        return 0 if own > 1 and span[0] < span[1] else own

    def link(i, j):
        one, other = kept[i], kept[j]
        u, v = ([w.lower() for w in document.words[a : b + 1]] for a, b in (one, other))
        match = 3 if u == v else 2 if u[-1] == v[-1] else int(u[0] == v[-1] or u[-1] == v[0])
        (anaphor, _, p), (_, antecedent, q) = (
            pairs.project(vector[s]).chunk(3) for s in (one, other)
        )
        coarse = score[other] + pairs.bilinear(p) @ q / len(p) ** 0.5
        coarse = coarse + pairs.distance_prior[bucket(i - j)]
        coarse = coarse + pairs.match_prior[match + 4 * (kind(one) > 1)]
        features = [
            bucket(i - j),
            10 + bucket(table["sentence"][one[0]] - table["sentence"][other[0]]),
            20 + (document.speakers[one[0]] == document.speakers[other[0]]),
            22 + (one[1] <= other[1]),
            24 + match,
            28 + kind(one) * len(KINDS) + kind(other),
        ]
        hidden = (
            anaphor + antecedent + pairs.product(p * q) + sum(pairs.features[f] for f in features)
        )
        return coarse.item(), score[one] + coarse + pairs.score(F.gelu(hidden))[0], other

    loss = sum(F.softplus(-score[span]) for span in cluster)
    for i, span in enumerate(kept):
        best = sorted((link(i, j) for j in range(i)), key=lambda t: -t[0])[: settings.antecedents]
        chances = torch.stack([torch.zeros(()), *(s for _, s, _ in best)]).softmax(0)
        right = [n for n, t in enumerate(best, 1) if cluster.get(t[2], -1) == cluster.get(span)]
        loss = loss - chances[right or [0]].sum().log()
        loss = loss + (0 if span in cluster else F.softplus(score[span]))
    return loss


@pytest.mark.parametrize("block", [3, 256])
def test_the_loss_and_its_gradient_equal_the_plain_twins(monkeypatch, block):
    monkeypatch.setattr(antecedents, "_BLOCK", block)
    documents = [random_document(seed, sentences) for seed, sentences in enumerate((7, 1, 3))]
    corpus = document_corpus(documents, spans_per_word=0.7)
    model = make_run(corpus=corpus, pretrained=random_pretrained(**NO_DROPOUT)).model
    tokens = corpus.splits["train"].tokens
    batch = gather(tokens, 2, 1, 0)
    ours = model.losses(model(batch), batch).mean()
    plain = sum(plain_loss(model, d, tokens, row) for row, d in enumerate(documents)) / 3
    torch.testing.assert_close(ours, plain)
    wanted = [*model.head.parameters(), model.parameters["bert.embeddings.LayerNorm.weight"]]
    gradients = (torch.autograd.grad(loss, wanted) for loss in (ours, plain))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_no_tensor_grows_faster_than_the_document():
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            self.size = max(self.size, result.numel() if torch.is_tensor(result) else 0)
            return result

    def largest(sentences):
        corpus = document_corpus([random_document(0, sentences)], spans_per_word=1)
        run = make_run(corpus=corpus, device=torch.device("meta"))
        with Largest() as seen:
            run.step()
        return seen.size

    assert largest(800) < 4.5 * largest(200)


def test_a_span_joins_the_likeliest_cluster_and_crossing_spans_are_dropped():
    document = Document("d", tuple("abcdefgh"), probe=((1, 1), (6, 6)))
    words = gather(tokenise_documents(toy_tokenizer(), [document], 16, answers=False), 0).words
    spans = np.array([(0, 0), (1, 1), (2, 3), (3, 4), (6, 6), (7, 7)])
    scores = np.full((6, 3), -np.inf, np.float32)
    scores[1, 0] = scores[3, 0] = 5
    # No single link beats having none, but the first two together do.
    scores[4] = -0.5, -0.25, -0.1
    mention = np.array([1, 1, 2, 1, 1, -1], np.float32)
    choices = Choices(np.array([6]), *spans.T, mention, np.tile([0, 1, 2], (6, 1)), scores)
    chain = ((0, 0), (1, 1), (6, 6))
    assert [*decode(choices, words, singletons=True)] == [((chain, ((2, 3),)), -0.25)]
    scores[2, 0] = np.nan
    assert [*decode(choices, words, singletons=True)] == [None]


def test_it_fits_a_few_documents():
    documents = [random_document(seed).without_singletons() for seed in range(3)]
    corpus = document_corpus(documents, spans_per_word=0.8, antecedents=20, hidden=32)
    pretrained = random_pretrained(num_hidden_layers=1, **NO_DROPOUT)
    run = make_run(corpus=corpus, pretrained=pretrained, steps=60, lr=5e-3)
    assert run.metrics("dev")["dev"]["f1"] < 0.6
    assert finish(run).metrics("dev")["dev"]["f1"] > 0.9


@pytest.mark.parametrize("term", catalogue.components("terms"))
def test_every_term_trains_on_documents_or_is_refused(term):
    refused = unmet_need(make_config({term: {}}), document_data()) is not None
    assert refused == (term not in ("alignment", "augmentation", "purification"))
    if not refused:
        run = finish(make_run({term: {}}, corpus=document_corpus(), steps=2))
        assert math.isfinite(run.logbook.curves["loss/total"][-1][1])


@pytest.mark.parametrize("head", [{}, {"mention_loss": 0, "word_features": False}])
def test_a_step_never_reads_a_value_on_the_host(head):
    run = make_run(ALIGNED, corpus=document_corpus(**head), device=torch.device("meta"))
    run.step()
    assert run.steps_done == 1


def test_a_run_goes_on_from_its_checkpoint_to_the_same_result():
    def start():
        return make_run(ALIGNED, corpus=document_corpus(dropout=0.2), steps=4, batch_size=2)

    broken, resumed = start(), start()
    broken.advance()
    carry_over(broken, resumed)
    assert_same_weights(finish(resumed), finish(broken))


@pytest.mark.parametrize("model_type", ["bert", "roberta", "distilbert"])
def test_an_exported_model_predicts_what_the_run_did(tmp_path, monkeypatch, model_type):
    data, pretrained = document_data(singletons=True), random_pretrained(model_type)
    corpus = document_corpus(singletons=True)
    method = ALIGNED | {"purification": {}}
    run = finish(make_run(method, corpus=corpus, pretrained=pretrained, steps=3, top_layers=2))
    with run.model.evaluating():
        expected = [
            found.clusters for found in predict(run.model, corpus.splits["dev"].tokens, CPU)
        ]
    assert any(expected)

    folder, documents = tmp_path / "model", data.splits["dev"].documents
    write_model(folder, encoder_files(pretrained, toy_tokenizer()), run.model.weights(), None, 16)
    _, report = transformers.AutoModel.from_pretrained(folder, output_loading_info=True)
    assert not report["unexpected_keys"]
    assert predict_coreference.is_coreference(folder)

    lines = ["#begin document (d)"]
    longest = max(range(len(documents)), key=lambda row: len(documents[row].words))
    for start, end in (document := documents[longest]).bounds():
        rows = zip(document.words[start:end], document.speakers[start:end], strict=True)
        lines += [*(f"d 0 0 {word} - - - - - {who} * -" for word, who in rows), ""]
    (tmp_path / "in.conll").write_text("\n".join([*lines, "#end document"]))
    predict_file(folder, tmp_path / "in.conll", tmp_path / "out", (), print)
    answer = replace(document, name="d", clusters=expected[longest], speakers=())
    assert (tmp_path / "out").read_text() == write_conll([answer])
    assert read_conll(tmp_path / "out")[0] == [answer]
    if model_type != "bert":
        return

    text = "  ".join(document.words)
    (tmp_path / "rows.jsonl").write_text(f'{{"text": ""}}\n{json.dumps({"text": text})}')
    (printed,) = predict_coreference.predict(folder, tmp_path / "rows.jsonl", (), print)
    empty, full = map(json.loads, printed.splitlines())
    monkeypatch.setattr(predict_coreference, "_CHUNK_ROWS", 1)
    streamed = predict_coreference.predict(folder, tmp_path / "rows.jsonl", (), print)
    assert list(map(json.loads, streamed)) == [empty, full]
    assert empty["clusters"] == [] != full["clusters"]
    assert all(text[m["start"] : m["end"]] == m["text"] for c in full["clusters"] for m in c)
    (folder / "coreference.json").write_text('{"hidden": 3}')
    with pytest.raises(InputError, match=r"coreference\.safetensors: damaged, or not the head"):
        predict_file(folder, tmp_path / "rows.jsonl", None, (), print)
