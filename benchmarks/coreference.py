"""Two checks of the coreference model, with BERT-tiny. Usage: coreference.py memory|fit

`memory` trains two steps on one document of each length, made from LitBank's, with the default
head, and prints the process's peak. `fit` trains on OntoGUM's first five and scores those five.
"""

import os
import resource
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from despur.data.coref.corpus_folders import read_split
from despur.data.coref.documents import Document
from despur.metrics.coreference import Partitions
from despur.models.pretrained import ModelSettings, load_pretrained
from despur.targets.spans import SpanRanking, Spans
from despur.tasks.base import TaskData, document_split
from despur.tasks.coref import Coref
from despur.training.config import Config, TrainSettings
from despur.training.corpus import CorpusTokeniser
from despur.training.inputs import RunInputs
from despur.training.loop import Run
from measuring import print_hardware

TINY = "google/bert_uncased_L-2_H-128_A-2"
CPU = torch.device("cpu")


def start(documents: Sequence[Document], head: SpanRanking, length: int, **train: float) -> Run:
    model = ModelSettings(name=TINY, max_length=length)
    pretrained, tokenizer = load_pretrained(model)
    gold = Partitions([document.clusters for document in documents])
    splits = {role: document_split(role, documents, gold) for role in ("train", "dev")}
    corpus = CorpusTokeniser(tokenizer, length).encode(
        TaskData((), splits, None, special_target=Spans(head))
    )
    config = Config(Coref(name="coref"), model, TrainSettings(batch_size=1, **train), {})
    return Run(config, 0, RunInputs(corpus, pretrained), CPU)


def joined(documents: Sequence[Document]) -> Document:
    whole = Document("joined", (), ())
    for part in documents:
        shift = len(whole.words)
        clusters = (tuple((a + shift, b + shift) for a, b in spans) for spans in part.clusters)
        whole = replace(
            whole,
            words=whole.words + part.words,
            sentences=(*whole.sentences, *(first + shift for first in part.sentences)),
            clusters=(*whole.clusters, *clusters),
        )
    return whole


def training_documents(corpus: str) -> list[Document]:
    return read_split(Path(os.environ["DESPUR_DATA"], corpus), "train")[0]


def memory() -> None:
    whole = joined(training_documents("litbank")[:6])
    for words in (2_500, 5_000, 10_000):
        run = start(whole.pieces(words)[:1], SpanRanking(), 512, steps=2)
        run.advance()
        tokens = len(run.corpus.splits["train"].tokens.ids)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(f"{tokens:,} tokens: {peak / 1e9:.2f} GB")


def fit() -> None:
    documents = [d.without_singletons() for d in training_documents("ontogum")[:5]]
    head = SpanRanking(hidden=96, spans_per_word=0.25, dropout=0)
    run = start(documents, head, 64, steps=300, lr=1e-3, head_lr=5e-3, top_layers=2)
    while not run.finished:
        run.advance()
    scores = run.metrics("dev")["dev"]
    print(*(f"{name} {100 * value:.1f}" for name, value in scores.items()))


if __name__ == "__main__":
    print_hardware()
    {"memory": memory, "fit": fit}[sys.argv[1]]()
