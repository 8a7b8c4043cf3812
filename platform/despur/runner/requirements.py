"""Whether a task and a config give each term what it needs."""

from collections.abc import Iterator

import numpy as np

from despur import catalogue
from despur.metrics.classification import Labels, decider_of, labels_of
from despur.metrics.metric import parts
from despur.tasks.base import TaskData
from despur.tasks.validation import metric_names
from despur.terms.base import Need
from despur.training.config import Config

_ONE_TERM_ONLY: dict[Need, str] = {
    "rows": "the batch's rows",
    "last_layer": "the head's last layer",
    "infers_groups": "the groups",
    "batch": "the batch",
    "task_loss": "the task loss",
    "head_input": "the head's input",
}
_WITHOUT_TRAINING = {"fit_on_train", "fit_on_dev", "infers_groups", "fixed_refit"}
_NO_ATTRIBUTE = "the task gives none (for `files`, set task.attribute or task.attribute_words)"


def unmet_need(
    config: Config, data: TaskData, *, starts_trained: bool = False
) -> tuple[str, str] | None:
    """The first term that lacks something, and what to tell the user."""
    lacking = _lacking(config, data)
    if not starts_trained:
        lacking["untouched"] = "needs a model that is a trained classifier of the task's labels"
    lacking |= {need: why for need, why in _lacking_groups(config, data) if need not in lacking}
    for name, settings in config.method.items():
        needs = catalogue.component("terms", name).needs_with(settings)
        if config.train.leaves_untouched and not needs & _WITHOUT_TRAINING:
            return name, "works only while the model trains, and this config has no steps"
        for need, cause in lacking.items():
            if need in needs:
                return name, cause
        for need in needs & _ONE_TERM_ONLY.keys():
            lacking[need] = f"replaces {_ONE_TERM_ONLY[need]}, and so does {name}; use one of them"
    return None


def _lacking(config: Config, data: TaskData) -> dict[Need, str]:
    task, train = f"task {config.task.name}", data.with_role("train")
    assert train is not None
    lacking: dict[Need, str] = {}
    if not data.labels:
        lacking["class_labels"] = f"needs a class label for each row; {task} has none"
    if not data.labels and data.target.outputs:
        lacking["class_labels"] = "is about one label column; name that with task.positive"
    if len(train.texts) != 2:
        lacking["text_pair"] = (
            f"as it is set, needs two texts in each row; {task} has one. For one text, a biased "
            "model's `source` can be attribute, weak or shallow"
        )
    if data.with_role("aux") is None:
        lacking["aux"] = f"needs an unlabelled split with role aux; {task} has none"
    if data.swapped is None:
        lacking["swaps"] = (
            f"needs an edited or gender-swapped copy of train; {task} has none (for `files`, set "
            "task.word_list)"
        )
    decider = decider_of(train.gold)
    if decider is None or decider.pairs is None:
        lacking["word_list"] = (
            f"needs listed words; {task} has none (for `files`, set task.word_list)"
        )
    if decider is None or decider.positive is None:
        lacking["fixed_refit"] = (
            "with a `shift`, needs to know the positive class: set task.positive"
        )
    if not data.target.whole_rows:
        lacking["whole_rows"] = f"works on whole rows, and {task} cuts its documents into segments"
    if config.train.batch_size < 2:
        lacking["several_rows"] = (
            "compares the rows of a batch, so train.batch_size must be at least 2"
        )
    return lacking


def _lacking_groups(config: Config, data: TaskData) -> Iterator[tuple[Need, str]]:
    needs, train, select = config.needs(), data.with_role("train"), config.select or data.select
    if train is None or (in_train := labels_of(train.gold)) is None:
        return
    if select not in metric_names(data, "dev"):
        why = "reads the dev split that `select` names, and there is none"
        yield from (("fit_on_dev", why), ("fit_on_train", why), ("infers_groups", why))
        return
    gold = labels_of(data.splits[name := parts(str(select))[0]].gold)
    if gold is None or gold.label_of_class is not None:
        why = f"is fitted on {name}, whose labels aren't the task's; select on another split"
        yield from (("fit_on_dev", why), ("infers_groups", why))
    elif "infers_groups" not in needs:
        yield from _lacking_in_train(in_train)
        yield from _lacking_in_dev(gold, name, in_train, data)
    elif not needs & {"train_groups", "fit_on_dev"}:
        why = "only finds groups; add a term that uses them, or write `method: xrm`"
        yield "infers_groups", why


def _lacking_in_train(gold: Labels) -> Iterator[tuple[Need, str]]:
    if gold.groups is None:
        others = "Without that, use dfr, jtt, afr or xrm"
        yield "train_groups", f"needs each training row's attribute, and {_NO_ATTRIBUTE}. {others}"
    elif gold.groups.settles_the_label():
        names = " with ".join(repr(attribute.name) for attribute in gold.groups.attributes)
        why = f"would leave nothing to learn, since {names} settles the label"
        yield "label_prior", f"{why}; name the attribute alone, with task.attribute"


def _lacking_in_dev(
    gold: Labels, name: str, train: Labels, data: TaskData
) -> Iterator[tuple[Need, str]]:
    if gold.groups is None:
        yield "dev_groups", f"needs the attribute of rows of {name}, and {_NO_ATTRIBUTE}"
    elif len(absent := np.setdiff1d(train.labels, gold.labels)):
        label = data.labels[absent[0]][:60]
        yield "dev_groups", f"would never predict {label!r}, which no group of {name} has"
