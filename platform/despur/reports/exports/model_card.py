"""The README.md of an exported model, in the form of a Hugging Face model card."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from despur.conclusions import groups
from despur.conclusions.comparison import Comparison
from despur.conclusions.rows import Row
from despur.config.yaml_files import dump_yaml
from despur.hashing import canonical
from despur.metrics.evaluator import Floats
from despur.metrics.metric import Metric, is_detail, parts
from despur.models.inputs import Inputs
from despur.models.trained_head import plain_class
from despur.reports.sharing import Redaction
from despur.reports.tables import comparison_table
from despur.reports.tables.formats import TextTable, as_markdown, markdown
from despur.reports.tables.groups import group_tables
from despur.storage.records import Record
from despur.storage.store import SearchKey


@dataclass(frozen=True)
class Movement:
    """A multi-label model's probabilities on a split's rows, before training and after."""

    split: str
    before_nk: Floats
    after_nk: Floats


@dataclass(frozen=True)
class Exported:
    search_key: SearchKey
    config: Mapping[str, Any]
    """As a config file holds it."""
    labels: Sequence[str]
    """The model's, in its order. Empty for a coreference model."""
    inputs: Inputs
    record: Record
    """The run that made these weights."""
    retrained: bool
    declared: Callable[[str], Metric]
    """Looks up a SPLIT/METRIC."""
    movement: Movement | None = None


def model_card(model: Exported, comparison: Comparison, redact: Redaction) -> str:
    """It holds no path and no row, since a card is made to be published."""
    config = redact.settings(model.config)
    base = config["model"]["name"]
    front: dict[str, object] = {"library_name": "transformers", "tags": ["despur"]}
    if model.labels:
        front["pipeline_tag"] = "text-classification"
    if base == model.config["model"]["name"]:
        front["base_model"] = base
    sections = [
        f"---\n{dump_yaml(front)}---",
        *_opening(model.search_key, config, comparison),
        *_use(model),
        "## Results",
        _results(model.search_key, config, comparison, redact),
        "## These weights",
        _own_run(model),
        *_moved(model),
        *_training(config),
    ]
    return "\n\n".join(sections) + "\n"


def winner_card(
    search_key: SearchKey, config: Mapping[str, Any], comparison: Comparison, redact: Redaction
) -> str:
    """The parts of a model's card that hold for every run of its config."""
    config = redact.settings(canonical(config))
    sections = [
        *_opening(search_key, config, comparison),
        "## Results",
        _results(search_key, config, comparison, redact),
        *_training(config),
    ]
    return "\n\n".join(sections) + "\n"


def _opening(search_key: SearchKey, config: Mapping[str, Any], comparison: Comparison) -> list[str]:
    about = (
        f"{_origin(config)}. It is the winner of the arm {search_key} in the despur study "
        f"{comparison.name}."
    )
    title = f"{markdown(comparison.name)}: {markdown(str(search_key))}"
    return [f"# {title}", f"This is {markdown(about)}"]


def _training(config: Mapping[str, Any]) -> list[str]:
    settings = {key: value for key, value in config.items() if key != "task"}
    return ["## Training", _fenced("yaml", dump_yaml(settings))]


def _origin(config: Mapping[str, Any]) -> str:
    base, task = config["model"]["name"], config["task"]["name"]
    terms, train = " + ".join(config.get("method") or ()), config.get("train", {})
    if 0 not in (train.get("steps"), train.get("epochs")):
        return f"{base}, fine-tuned on the task {task} with {terms or 'no debiasing'}"
    if terms:
        return f"{base}, with only its last layer changed, by {terms} on the task {task}"
    return f"{base} as it was, scored on the task {task}"


def _use(model: Exported) -> list[str]:
    command = _fenced("sh", "despur predict PATH_TO_THIS_FOLDER FILE\n")
    if not model.labels:
        return ["## Use", command]
    row = '{"text": first, "text_pair": second}' if model.inputs.texts == 2 else "text"
    code = (
        "from transformers import pipeline\n\n"
        'classify = pipeline("text-classification", "PATH_TO_THIS_FOLDER")\n'
        f"classify({row}, truncation=True)\n"
    )
    names = [
        label if plain_class(label) == plain_class(in_data) else f"{label} ({in_data} in the data)"
        for label, in_data in zip(model.labels, model.inputs.labels or model.labels, strict=True)
    ]
    labels = ", ".join(names[:50]) + (", and more" if names[50:] else "")
    about = f"Its labels, in order: {markdown(labels)}."
    if len(set(model.inputs.labels)) < len(model.inputs.labels):
        about += (
            " Several count as one label of the data. To apply a threshold to that label, add up "
            "their probabilities, which `top_k=None` gives."
        )
    if threshold := model.inputs.threshold:
        about += (
            f" Its figures are at a threshold of {threshold:g}, which `despur predict` applies and "
            "`pipeline` doesn't."
        )
    return ["## Use", about, _fenced("python", code), command]


def _results(
    search_key: SearchKey, config: Mapping[str, Any], comparison: Comparison, redact: Redaction
) -> str:
    """This arm's rows and the baseline's. The answer and the corrections are the whole study's."""
    condition = next(c for c in comparison.conditions if c.name == search_key.condition)
    arms = (comparison.baseline, search_key.arm)
    rows = [row for row in condition.rows if row.arm in arms]
    # Dev chose the winner, so its figures and verdicts would flatter it.
    rows = [row for row in rows if row.role == "test"] or rows
    condition = replace(condition, rows=rows, winners=[])
    notes = comparison_table.notes(replace(comparison, conditions=[condition]), detail=False)
    if not comparison.complete:
        notes.insert(0, "The study hadn't finished when this was written, so figures may change.")
    table = comparison_table.main_table(comparison, condition, detail=False)
    answer, split = condition.answer, parts(comparison.headline or "")[0]
    of_arm = [row for row in rows if (row.arm, row.split) == (search_key.arm, split)]
    if harm := groups.harm(condition.groups, of_arm):
        answer += f" As for this model, {harm}."
    if threshold := config["task"].get("threshold"):
        answer += f" {_at_the_threshold(threshold, of_arm, comparison.baseline)}"
    tables = [*group_tables(comparison, condition), table]
    tables = [replace(t, title=redact(t.title), notes=[*map(redact, t.notes)]) for t in tables]
    return as_markdown(redact(answer), tables, [*map(redact, notes)]).rstrip()


def _at_the_threshold(threshold: float, rows: Sequence[Row], baseline: str) -> str:
    """`rows` are this arm's, on the headline's split."""
    clauses = []
    for metric, which in (("recall", "positive"), ("fpr", "negative")):
        for row in (row for row in rows if row.metric == metric):
            clause = f"{row.declared.score(row.estimate.mean)} of the {which} rows"
            if row.difference:
                before = row.declared.score(row.estimate.mean - row.difference.mean)
                clause += f" ({baseline}: {before})"
            clauses.append(clause)
    if not clauses:
        return f"Every figure is at the threshold of {threshold:g}."
    return (
        f"At the threshold of {threshold:g}, it flags {' and '.join(clauses)}. Every figure is at "
        "that threshold, and at another it may do worse."
    )


def _own_run(model: Exported) -> str:
    """Dev rows chose these weights, or even fitted them, so its dev scores would flatter it."""
    record, declared = model.record, model.declared
    figures = ", ".join(
        f"{name}/{metric} {declared(f'{name}/{metric}').shown(value)}"
        for name, split in record.splits.items()
        for metric, value in split.metrics.items()
        if split.role == "test" and not is_detail(metric)
    )
    sentences = [
        f"The results are means over seeds. These weights are one run's: config "
        f"{record.key.config_id} with seed {record.key.seed}, chosen on no test score."
    ]
    if record.collapsed:
        sentences.append(f"It collapsed to {record.collapse} on dev.")
    if model.retrained:
        sentences.append("The study had no sound copy of them, so they were trained again.")
    if figures:
        sentences.append(f"By themselves they score: {figures}.")
    return markdown(" ".join(sentences))


def _moved(model: Exported) -> list[str]:
    if (movement := model.movement) is None:
        return []
    before_nk, after_nk = movement.before_nk, movement.after_nk
    at = model.config["task"].get("threshold") or 0.5
    changes_nk, flips_nk = abs(after_nk - before_nk), (after_nk >= at) != (before_nk >= at)
    figures = zip(changes_nk.mean(0), changes_nk.max(0), flips_nk.mean(0), strict=True)
    rows = [
        [label, f"{mean:.4f}", f"{largest:.3f}", f"{flipped:.1%}"]
        for label, (mean, largest, flipped) in zip(model.labels, figures, strict=True)
    ]
    header = ["output", "mean change in probability", "largest change"]
    header.append(f"decisions changed at {at}")
    title = f"How far each output moved, on the {len(after_nk):,} rows of {movement.split}"
    about = "The outputs that the data has no labels for were held to the original model's."
    return [as_markdown(about, [TextTable(title, header, rows, range(1, 4))], []).rstrip()]


def _fenced(language: str, code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}{fence}"
