"""The head that a checkpoint holds: what it was trained to give, and how a task can use it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from despur.errors import InputError, suggest
from despur.models import files
from despur.targets.base import Target
from despur.targets.merged_classes import MergedClasses
from despur.targets.one_class import OneClass
from despur.targets.several_labels import MULTI_LABEL, SeveralLabels
from despur.text.labels import plain_label, positive_class

Weights = dict[str, NDArray[Any]]

_UNNAMED = re.compile(r"^label_(?=\d+$)")
_OTHER_HEADS = ("ForTokenClassification", "ForMultipleChoice", "ForQuestionAnswering")
# Checkpoints often keep these from pretraining, and no classifier's answers depend on them.
_LEFTOVERS = ("cls.", "lm_head.", "lm_predictions.", "mask_predictions.", "vocab_")


def plain_class(name: str) -> str:
    """LABEL_0 is what the library calls class 0 if it was given no names."""
    return _UNNAMED.sub("", plain_label(name))


@dataclass(frozen=True)
class Head:
    """The part of the library's sequence classifier that a checkpoint holds beyond its encoder."""

    inner: Weights = field(default_factory=dict)
    """All below the last layer. A masked language model may have some."""
    last: Weights = field(default_factory=dict)
    """The layer that gives the outputs, with a row for each of `labels`."""
    labels: tuple[str, ...] = ()
    """The outputs' names, or those that `model.labels` gives them."""
    target: Target | None = None
    """What it was trained to give, if it can be used as it is."""
    flaw: str = "it has no trained head"
    """Why it can't, if so."""

    def rows_for(self, target: Target) -> list[int] | None:
        """The last layer's row for each of the target's outputs. None if it has other outputs."""
        if isinstance(target, SeveralLabels) and self.target == SeveralLabels(target.names):
            return list(range(len(self.labels)))
        names, wanted = [*map(plain_class, self.labels)], [*map(plain_class, target.outputs)]
        if isinstance(target, MergedClasses) and names == wanted:
            return list(range(len(names)))
        if names and len(set(names)) == len(names) and sorted(names) == sorted(wanted):
            return [names.index(name) for name in wanted]
        return None

    def is_kept_for(self, target: Target) -> bool:
        """Whether a model for this target is, before any training, the classifier itself."""
        return self.rows_for(target) is not None and isinstance(target, type(self.target))

    def weights_for(self, target: Target) -> Weights:
        """What a model for this target starts from. The rest of its head is drawn."""
        if (rows := self.rows_for(target)) is None:
            return self.inner if target.outputs else {}
        return self.inner | {name: array[rows] for name, array in self.last.items()}

    def target_without_labels(self, positive: str | None) -> Target:
        """For rows without labels, which leave the model its own. `positive` names one of them."""
        if self.target is None:
            raise InputError(
                f"without labels, the model must be a trained classifier, and {self.flaw}"
            )
        if not isinstance(self.target, SeveralLabels):
            positive_class(positive, self.labels, "it must name one of the model's labels")
            return OneClass(self.labels)
        names = self.target.names
        if positive is None and len(names) > 1:
            raise InputError(
                f"name the output that the words mustn't sway: one of {', '.join(names[:30])}"
            )
        output = positive_class(positive, names, "it must name one of the model's outputs") or 0
        return replace(
            self.target, positive=output, classes=(f"not {names[output]}", names[output])
        )

    def target_for(self, wanted: Target, yes: int | None, output: str | None) -> Target:
        """The task's target, or one with which the model keeps all its outputs.

        `yes` and `output` are as for `one_output`.
        """
        if isinstance(self.target, SeveralLabels):
            if isinstance(wanted, SeveralLabels):
                return some_outputs(self.target, self.labels, wanted) or wanted
            return one_output(self.target, self.labels, wanted.classes, yes, output) or wanted
        is_renamed = isinstance(self.target, OneClass) and self.labels != self.target.classes
        if is_renamed and isinstance(wanted, OneClass):
            return merged_classes(self.labels, wanted.classes) or wanted
        return wanted


def merged_classes(names: Sequence[object], classes: tuple[str, ...]) -> MergedClasses | None:
    """`names` are a job's `model.labels`. None unless they are the classes, with some repeated."""
    of_outputs, plain = [plain_class(str(name)) for name in names], [*map(plain_class, classes)]
    if len(of_outputs) <= len(plain) or sorted(set(of_outputs)) != sorted(plain):
        return None
    return MergedClasses(classes, tuple(map(plain.index, of_outputs)))


def some_outputs(
    target: SeveralLabels, renamed: Sequence[str], wanted: SeveralLabels
) -> SeveralLabels | None:
    """The model's target for data with several label columns. None unless each names an output."""
    names, columns = [*map(plain_label, renamed)], [*map(plain_label, wanted.names)]
    if not set(columns) <= set(names):
        return None
    places = tuple(names.index(column) for column in columns)
    positive = None if wanted.positive is None else places[wanted.positive]
    return replace(wanted, names=target.names, columns=places, positive=positive)


def one_output(
    target: SeveralLabels,
    renamed: Sequence[str],
    classes: Sequence[str],
    yes: int | None,
    output: str | None,
) -> SeveralLabels | None:
    """The model's target for data with two classes. None if nothing says what they are about.

    They are about the `output` that the user names, or the one that has a class's name, or the only
    one. That class means yes, and otherwise the positive class does, whose number is `yes`.
    `renamed` holds the outputs' names after the user's renaming.
    """
    if len(classes) != 2:
        return None
    plain_classes = [plain_label(name) for name in classes]
    # LABEL_0 is the first output, and says nothing about the class 0.
    class_of = {
        number: plain_classes.index(plain_label(name))
        for number, name in enumerate(renamed)
        if plain_label(name) in plain_classes
    }
    if output is not None:
        names = [plain_label(name) for name in target.names]
        if plain_label(output) not in names:
            raise InputError(f"the model has no output {output!r}; {suggest(output, target.names)}")
        positive = names.index(plain_label(output))
    elif class_of:
        positive = next((n for n, c in class_of.items() if c == yes), min(class_of))
    elif len(target.names) == 1:
        positive = 0
    else:
        return None
    yes = class_of.get(positive, yes)
    if yes is None:
        return None
    return replace(target, positive=positive, classes=tuple(classes), yes=yes)


def output_names(config: Any) -> tuple[str, ...]:
    """In order of their numbers, which some configs count from 1."""
    return tuple(str(name) for _, name in sorted(config.id2label.items()))


def trained_target(config: Any) -> Target:
    """What a classifier's config says that its outputs are, by the rule of `pipeline`."""
    names = output_names(config)
    if config.problem_type == "regression":
        raise InputError("it was trained for regression, so its outputs aren't probabilities")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"its config.json gives several outputs the name {repeated[0]!r}; make the names in "
            "id2label distinct"
        )
    if config.problem_type == MULTI_LABEL or len(names) == 1:
        return SeveralLabels(names)
    return OneClass(names)


def why_no_classifier(loaded: files.Loaded) -> str | None:
    """The library loads almost any checkpoint as a sequence classifier, and then gives nonsense."""
    config, library = loaded.model.config, files.quiet_transformers()
    for name in map(str, config.architectures or ()):
        if name.endswith(_OTHER_HEADS):
            return f"it is a {name}, which doesn't classify whole rows"
        if name not in library.__all__:
            return f"it is a {name}, a class of its own, and a model's code is never run"
    if any(kind.startswith("AutoModel") for kind in getattr(config, "auto_map", None) or ()):
        return "its config.json names a class of its own, and a model's code is never run"
    for name, shape in loaded.misshapen.items():
        return (
            f"its {name} has {shape[0]} rows, and its config.json has {config.num_labels} labels; "
            "name each output in id2label"
        )
    if loaded.missing:
        return f"its weights lack {min(loaded.missing)}"
    of_encoder = loaded.model.base_model_prefix + "."
    if unused := [n for n in loaded.unused if not n.startswith((of_encoder, *_LEFTOVERS))]:
        kind = type(loaded.model).__name__
        return f"it has a head of its own, with {min(unused)}, which {kind} would leave out"
    return None
