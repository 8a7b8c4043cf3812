"""Every term on every kind of task: it trains, or it is refused."""

import numpy as np
import pytest

from despur import catalogue
from despur.metrics.attribute import Attribute
from despur.metrics.classification import Labels
from despur.metrics.groups import Groups
from despur.runner.requirements import unmet_need
from despur.tasks.base import Split, TaskData
from despur.tasks.swapping import with_swaps
from despur.training.corpus import CorpusTokeniser
from support.documents import WORDS, document_data, toy_tokenizer
from support.runs import finish, make_config, make_run, random_pretrained

FORMS = {name: {name: {}} for name in catalogue.components("terms")} | {
    "overlap": {"bias_model": {"source": "overlap"}},
    "weak": {"bias_model": {"source": "weak"}},
    "xrm": {"xrm": {"steps": 2}, "group_dro": {}},
    "mmd": {"alignment": {"distance": "mmd"}},
}


BY_GROUP = ("balanced_groups", "logit_adjustment", "group_dro", "dfr")
BY_CLASS = ("threshold", "balanced_classes", "jtt", "afr", "xrm")


def classification(columns, attribute=None):
    generator = np.random.default_rng(0)
    texts = tuple([" ".join(generator.choice(WORDS, 3)) for _ in range(9)] for _ in range(columns))
    labels = np.arange(9) % 3
    gold = Labels(labels, groups=attribute and Groups.of([attribute], labels, "abc"))
    splits = {role: Split(role, texts, gold) for role in ("train", "dev")}
    return TaskData(("a", "b", "c"), splits, "dev/accuracy")


KINDS = {
    "one text": lambda: classification(1),
    "pairs with aux": lambda: with_swaps(
        classification(2, Attribute.yes_or_no("a", np.arange(9) % 2, "a"))
    ),
    "documents": document_data,
}
ALWAYS_REFUSED = {"distillation": "a trained classifier", "pairing": "task.word_list"}
REFUSED = {
    "one text": {
        **dict.fromkeys(("bias_model", "overlap"), "needs two texts in each row"),
        **dict.fromkeys(("alignment", "mmd", "exchange"), "role aux"),
        "augmentation": "gender-swapped",
        **dict.fromkeys(BY_GROUP, "task.attribute"),
    },
    "pairs with aux": {},
    "documents": {
        **dict.fromkeys(("bias_model", "overlap", "weak", "mixed_capacity", "vae"), "class label"),
        **dict.fromkeys(BY_GROUP + BY_CLASS, "class label"),
        **dict.fromkeys(("decorrelation", "exchange"), "whole rows"),
    },
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_it_trains_or_is_refused(kind, form):
    data, train = KINDS[kind](), {"steps": 1, "batch_size": 3, "warmup": 0}
    unmet = unmet_need(make_config(FORMS[form], **train), data)
    if cause := (REFUSED[kind] | ALWAYS_REFUSED).get(form):
        assert cause in unmet[1]
        return
    assert unmet is None
    corpus, pretrained = CorpusTokeniser(toy_tokenizer(), 16).encode(data), random_pretrained()
    run = finish(make_run(FORMS[form], corpus=corpus, pretrained=pretrained, **train))
    assert run.logbook.curves["loss/gradient_norm"][0][1] > 0
    assert np.isfinite(list(run.metrics()["dev"].values())).all()


@pytest.mark.parametrize(
    ("method", "rows", "message"),
    [
        ({"bias_model": {}, "mixed_capacity": {}}, 8, "the task loss, and so does bias_model"),
        ({"augmentation": {}, "exchange": {}}, 8, "the batch, and so does augmentation"),
        ({"bias_model": {"combine": "reweight"}}, 1, "at least 2"),
        ({"group_dro": {}, "balanced_classes": {}}, 8, "the batch's rows, and so does group_dro"),
        ({"afr": {}, "dfr": {}}, 8, "last layer, and so does afr"),
        ({"xrm": {}}, 8, "only finds groups"),
        (FORMS["mmd"], 1, "at least 2"),
    ],
)
def test_what_a_config_denies_a_term_is_refused(method, rows, message):
    assert message in unmet_need(make_config(method, batch_size=rows), KINDS["pairs with aux"]())[1]
