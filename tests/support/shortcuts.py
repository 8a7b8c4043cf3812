"""Synthetic pairs with a planted shortcut, small enough to train on in a fraction of a second.

A row is [CLS] 4 w w [SEP] s [SEP]. The word w is one of 16, and agrees with the label on 85% of the
rows. The shortcut s is 4 or 5, so it is also whether the texts overlap. It agrees on 92% of
`train`, where following it is therefore best, and on half of `dev`. In `aux` it is always 4.
"""

import numpy as np

from despur.data.tokens import Tokens
from despur.metrics.classification import Labels
from despur.models.head import all_logits
from despur.targets.one_class import OneClass
from despur.training.corpus import Corpus, EncodedSplit
from support.runs import CPU, NO_DROPOUT, SPECIAL, finish, make_run, random_pretrained

_ROWS = 1024
_SIZES = {
    "vocab_size": 22,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 32,
    "max_position_embeddings": 8,
    "initializer_range": 0.1,
}


def _split(role, agreement, seed):
    generator = np.random.default_rng(seed)
    labels = generator.integers(2, size=_ROWS)
    w, s = (labels ^ (generator.random(_ROWS) > share) for share in (0.85, agreement))
    w = 6 + w + 2 * generator.integers(8, size=_ROWS)
    ids = np.stack(np.broadcast_arrays(2, 4, w, w, 3, 4 + s * (role != "aux"), 3), axis=1)
    tokens = Tokens(ids.ravel(), np.arange(_ROWS + 1) * 7, np.full(_ROWS, 5), SPECIAL)
    return EncodedSplit(role, tokens, None if role == "aux" else Labels(labels), role)


def trained_on_shortcut(method, **train):
    splits = [_split("train", 0.92, 0), _split("aux", 0.5, 1), _split("dev", 0.5, 2)]
    corpus = Corpus(
        OneClass(("no", "yes")), {split.role: split for split in splits}, np.arange(2, 22)
    )
    pretrained = random_pretrained(sizes=_SIZES, **NO_DROPOUT)
    train = {"steps": 60, "batch_size": 64, "lr": 6e-3, "log_every": 10} | train
    return finish(make_run(method, pretrained=pretrained, corpus=corpus, **train))


def reliance(method, **train):
    """How far the shortcut moves the model's log odds on `dev`, and how far the word does.

    The best classifier of `train` has 4.9 and 3.5. A debiased one has 0 and 3.5.
    """
    run = trained_on_shortcut(method, **train)
    tokens = run.corpus.splits["dev"].tokens
    with run.folded() as model:
        odds = all_logits(model, tokens, CPU).diff().numpy()[:, 0]
    ids = tokens.ids.reshape(_ROWS, -1)
    return np.linalg.lstsq(np.stack([ids[:, 5] % 2, ids[:, 2] % 2, np.ones(_ROWS)], 1), odds)[0][:2]
