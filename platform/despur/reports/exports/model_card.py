"""The README.md of an exported model, in the form of a Hugging Face model card."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from despur.conclusions.comparison import Comparison
from despur.config.yaml_files import dump_yaml
from despur.metrics.metric import Metric, is_detail
from despur.reports.tables import comparison_table
from despur.reports.tables.formats import as_markdown, markdown
from despur.storage.records import Record
from despur.storage.store import SearchKey


@dataclass(frozen=True)
class Exported:
    search_key: SearchKey
    config: Mapping[str, Any]
    """As a config file holds it."""
    labels: Sequence[str]
    """Empty for a coreference model."""
    texts: int | None
    record: Record
    """The run that made these weights."""
    retrained: bool
    declared: Callable[[str], Metric]
    """Looks up a SPLIT/METRIC."""


def model_card(model: Exported, comparison: Comparison) -> str:
    """It names no path, since a card is made to be published."""
    config = _without_paths(model.config)
    base = config["model"]["name"]
    front: dict[str, object] = {"library_name": "transformers", "tags": ["despur"]}
    if model.labels:
        front["pipeline_tag"] = "text-classification"
    if base == model.config["model"]["name"]:
        front["base_model"] = base
    task = config.pop("task")["name"]
    terms = " + ".join(config.get("method") or ()) or "no debiasing"
    about = (
        f"{base}, fine-tuned on the task {task} with {terms}. It is the winner of the arm "
        f"{model.search_key} in the despur study {comparison.name}."
    )
    parts = [
        f"---\n{dump_yaml(front)}---",
        f"# {markdown(comparison.name)}: {markdown(str(model.search_key))}",
        f"This is {markdown(about)}",
        *_use(model),
        "## Results",
        _results(model, comparison),
        "## These weights",
        _own_run(model),
        "## Training",
        _fenced("yaml", dump_yaml(config)),
    ]
    return "\n\n".join(parts) + "\n"


def _without_paths(value: Any) -> Any:
    """A term, too, may name an encoder by its folder."""
    if isinstance(value, Mapping):
        return {key: _without_paths(item) for key, item in value.items()}
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def _use(model: Exported) -> list[str]:
    command = _fenced("sh", "despur predict PATH_TO_THIS_FOLDER FILE\n")
    if not model.labels:
        return ["## Use", command]
    row = '{"text": first, "text_pair": second}' if model.texts == 2 else "text"
    code = (
        "from transformers import pipeline\n\n"
        'classify = pipeline("text-classification", "PATH_TO_THIS_FOLDER")\n'
        f"classify({row}, truncation=True)\n"
    )
    labels = ", ".join(model.labels[:50]) + (", and more" if model.labels[50:] else "")
    return ["## Use", f"Its labels: {markdown(labels)}.", _fenced("python", code), command]


def _results(model: Exported, comparison: Comparison) -> str:
    """This arm's rows and the baseline's. The answer and the corrections are the whole study's."""
    condition = next(c for c in comparison.conditions if c.name == model.search_key.condition)
    arms = (comparison.baseline, model.search_key.arm)
    rows = [row for row in condition.rows if row.arm in arms]
    condition = replace(condition, rows=rows, winners=[])
    notes = comparison_table.notes(replace(comparison, conditions=[condition]), detail=False)
    if not comparison.complete:
        notes.insert(0, "The study hadn't finished when this was written, so figures may change.")
    table = comparison_table.main_table(comparison, condition, detail=False)
    return as_markdown(condition.answer, [table], notes).rstrip()


def _own_run(model: Exported) -> str:
    key, declared = model.record.key, model.declared
    figures = ", ".join(
        f"{name}/{metric} {declared(f'{name}/{metric}').shown(value)}"
        for name, split in model.record.splits.items()
        for metric, value in split.metrics.items()
        if not is_detail(metric)
    )
    collapsed = f" It collapsed to {model.record.collapse} on dev." * model.record.collapsed
    again = " The study didn't hold them, so they were trained again." if model.retrained else ""
    return markdown(
        f"The results are means over seeds. These weights are one run's: config {key.config_id} "
        f"with seed {key.seed}, chosen on no test score.{collapsed}{again} "
        f"By themselves they score: {figures}."
    )


def _fenced(language: str, code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}{fence}"
