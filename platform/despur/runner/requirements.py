"""Whether a task and a config give each term what it needs."""

from despur import catalogue
from despur.tasks.base import TaskData
from despur.terms.base import Need
from despur.training.config import Config

_ONE_TERM_ONLY: dict[Need, str] = {
    "batch": "the batch",
    "task_loss": "the task loss",
    "head_input": "the head's input",
}


def unmet_need(config: Config, data: TaskData) -> tuple[str, str] | None:
    """The first term that lacks something, and what to tell the user."""
    lacking = _lacking(config, data)
    for name, settings in config.method.items():
        needs = catalogue.component("terms", name).needs_with(settings)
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
    if len(train.texts) != 2:
        lacking["text_pair"] = (
            f"as it is set, needs two texts in each row; {task} has one. For one text, a biased "
            "model's `source` can be weak or shallow"
        )
    if data.with_role("aux") is None:
        lacking["aux"] = f"needs an unlabelled split with role aux; {task} has none"
    if data.swapped is None:
        lacking["swaps"] = (
            f"needs a gender-swapped copy of train; {task} has none (for `files`, set "
            "task.swap_gender)"
        )
    if data.head is not None:
        lacking["whole_rows"] = f"works on whole rows, and {task} cuts its documents into segments"
    if config.train.batch_size < 2:
        lacking["several_rows"] = (
            "compares the rows of a batch, so train.batch_size must be at least 2"
        )
    return lacking
