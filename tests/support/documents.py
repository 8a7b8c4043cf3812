"""Random documents, a tokenizer for them, and a data folder laid out as the real corpora are."""

import string

import numpy as np
import tokenizers
import transformers

from despur.data.coref.conll import write_conll
from despur.data.coref.documents import Document, ordered
from despur.metrics.coreference import Partitions
from despur.targets.spans import SpanRanking, Spans
from despur.tasks.base import TaskData, document_split
from despur.tasks.swapping import with_swaps
from despur.training.corpus import CorpusTokeniser

WORDS = ("he", "she", "him", "her", "it", "the", "saw", "king", "Ann", "Bob", "dog", "7", ",")
HEAD = {"max_width": 3, "antecedents": 4, "hidden": 16, "dropout": 0.0}


def toy_tokenizer():
    """It knows the pronouns and a few words, and spells the others letter by letter."""
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    vocabulary = {token: i for i, token in enumerate([*special, *letters, *WORDS[:7], "his", "."])}
    return transformers.BertTokenizer(vocab=vocabulary)


def byte_tokenizer():
    """As RoBERTa's does, it marks the space before a word."""
    backend = tokenizers.ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    backend.train_from_iterator(
        [" ".join(WORDS)] * 2, 290, special_tokens=special, show_progress=False
    )
    names = dict(zip(("cls_token", "pad_token", "sep_token", "unk_token"), special, strict=True))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend._tokenizer, **names)


def random_document(seed, sentences=4):
    generator = np.random.default_rng(seed)
    lengths = generator.integers(1, 9, sentences)
    firsts = (np.cumsum(lengths) - lengths).tolist()
    clusters = {}
    for first, length in zip(firsts, lengths.tolist(), strict=True):
        for start in range(first, first + length, 2):
            end = min(start + int(generator.integers(2)), first + length - 1)
            clusters.setdefault(generator.integers(3), []).append((start, end))
    words = tuple(generator.choice(WORDS, lengths.sum()).tolist())
    speakers = tuple(np.repeat(generator.choice(["a", "b"], sentences), lengths).tolist())
    return Document(f"doc{seed}", words, tuple(firsts), ordered(clusters.values()), speakers)


def document_data(documents=None, **head):
    documents = documents or [random_document(seed, 1 + seed % 5) for seed in range(12)]
    gold = Partitions([document.clusters for document in documents])
    splits = {role: document_split(role, documents, gold) for role in ("train", "dev")}
    return with_swaps(
        TaskData((), splits, "dev/f1", special_target=Spans(SpanRanking(**HEAD | head)))
    )


def document_corpus(documents=None, max_length=16, **head):
    return CorpusTokeniser(toy_tokenizer(), max_length).encode(document_data(documents, **head))


def write_data(folder, pairs=8):
    """A corpus `mine`, and a WinoBias whose last dev pair is also test's first."""
    (folder / "mine").mkdir(parents=True)
    for n, split in enumerate(("train", "dev", "test")):
        documents = [random_document(10 * n + i) for i in range(4)]
        (folder / "mine" / f"{split}.conll").write_text(write_conll(documents))
    (wino := folder / "winobias" / "conll_format").mkdir(parents=True)
    for half, first in (("dev", 0), ("test", pairs - 1)):
        for kind in (1, 2):
            for side in ("pro", "anti"):
                sentences = [_sentence(kind, side, line, first + line) for line in range(pairs)]
                path = wino / f"{half}_type{kind}_{side}_stereotype.v4_auto_conll"
                path.write_text(write_conll(reversed(sentences)))
    return folder


def _sentence(kind, side, line, number):
    subject, target = ("driver", "nurse") if number % 2 else ("nurse", "driver")
    pronoun = "her" if (target == "nurse") == (side == "pro") else "him"
    words = f"The {subject} met the {target} and paid {pronoun} {kind}{number} .".split()
    return Document(f"nw/{side}//{line}", tuple(words), clusters=(((3, 4), (7, 7)),))
