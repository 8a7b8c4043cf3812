"""The job that makes a classifier ignore listed words, with a comment on each choice."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from despur.commands.starter_job import HEADING, Entries, task_entries
from despur.config.yaml_files import Block, Entry
from despur.models.freezing import LAYER
from despur.models.pretrained import Pretrained
from despur.runner.objectives import USUAL_COST
from despur.tasks.files import Files
from despur.tasks.own_files.sources import SplitFile

HELD_OUT_ROWS = 1500
_TRAIN_ROWS, _STEPS = 5000, 300
_HIGHEST_RATE = 2e-3
_MANY_ROWS = 2000
"""With fewer, a high rate learns them by heart, and changes decisions on other rows."""
_SMALL = 2_000_000
"""Weights in the layers of a model that trains whole."""
_SHIFTS = [-2.0, -1.0, -0.5, -0.25, -0.1, 0.1, 0.5]


def sampled_splits(splits: Mapping[str, SplitFile]) -> dict[str, SplitFile]:
    """A test file that the user names is scored whole."""
    sampled = dict(splits)
    for name, split in splits.items():
        if split.role != "test" or split.share:
            most = _TRAIN_ROWS if split.role in ("train", "aux") else HELD_OUT_ROWS
            sampled[name] = replace(split, sample=most)
    return sampled


def job_text(
    task: Files,
    guesses: Sequence[str],
    model: str,
    pretrained: Pretrained,
    labels: Sequence[str],
    *,
    train_rows: int,
    has_control: bool,
) -> str:
    """`labels` are the file's names for the model's, if it has labels."""
    is_small = sum(w.size for name, w in pretrained.weights.items() if LAYER.search(name)) <= _SMALL
    document = Block([HEADING, Entry("task", Block(task_entries(task, guesses))), ""])
    document += [
        Entry("model", {"name": model, "labels": labels} if labels else {"name": model}),
        _train(pretrained.width, train_rows, is_small=is_small),
        "",
        Entry("arms", Block(_arms(has_control=has_control, is_small=is_small))),
        "",
        *_search(),
    ]
    return "\n".join(document.lines()) + "\n"


def _train(width: int, rows: int, *, is_small: bool) -> Entry:
    # Adam moves each weight by about the rate, so a wider layer's outputs move further.
    rate = (0.08 if is_small or rows < _MANY_ROWS else 0.3) / width
    train = {"steps": _STEPS, "lr": min(_HIGHEST_RATE, float(f"{rate:.1g}"))}
    if is_small:
        return Entry("train", train, "The model is small enough to train whole.")
    about = "The frozen layers' states are computed once, for all runs."
    return Entry("train", train | {"top_layers": 1}, about)


def _arms(*, has_control: bool, is_small: bool) -> Entries:
    yield Entry("untouched", {"space": {"train.steps": 0}}, "The model as it is.")
    if has_control:
        shifts = {"train.steps": 0, "method.threshold.shift": _SHIFTS}
        about = "A control: it only moves the threshold, which can also make flips rarer."
        yield Entry("threshold", {"method": "threshold", "space": shifts}, about)
    about = "Gives a text with a listed word the outputs of the same text without it."
    space = {
        # Under it, a model that trains whole may give all texts one answer.
        "method.pairing.consistency": 0 if is_small else 12,
        "method.pairing.rare_consistency": 0 if is_small else 1,
        "method.distillation.weight": [8, 16],
    }
    yield Entry("pairing", {"method": "pairing", "space": space}, about)
    yield "Others to try are `augmentation`, and alignment of the rows with their edited copies:"
    yield "mmd: {method: mmd, space: {method.alignment.beta: [3, 30]}}"


def _search() -> Entries:
    about = "Flips, plus the decisions that a repair spoils. A model that flags nothing can't win."
    yield Entry("select", "dev/repair_error", about)
    yield Entry("headline", "test/probability_shift", "Flips are often too few to prove a gain.")
    search = {"sampler": "grid", "ordinary": "dev/agreement", "max_cost": USUAL_COST}
    yield Entry("search", search, "`max_cost`: the percentage of other decisions that may change.")
    yield Entry("seeds", 1)
    yield Entry("confirm_seeds", 3)
