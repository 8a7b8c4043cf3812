"""Loads the data and the encoders that configs train on, each once."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from despur.config.parsing import shown
from despur.config.yaml_files import Document, Key
from despur.data.readability import Reading, read_sample
from despur.data.tokens import tokenise
from despur.errors import InputError
from despur.models.choosing import MULTILINGUAL
from despur.models.pretrained import ModelSettings, Pretrained, load_pretrained
from despur.runner.requirements import unmet_need
from despur.targets.base import Target
from despur.targets.one_class import OneClass
from despur.targets.several_labels import SeveralLabels
from despur.tasks.base import Split, Task, TaskData
from despur.tasks.leakage import without_copies
from despur.tasks.validation import faults, metric_names, no_such_metric
from despur.terms.auxiliary.weak_learner import WeakLearner, WeakLearnerSettings, weak_learner_of
from despur.text.labels import positive_class
from despur.training.config import Config, config_id
from despur.training.corpus import CorpusTokeniser
from despur.training.inputs import RunInputs, WeakEncoder, lowest_layers


class InputLoader:
    def __init__(self, data: Path | None, source: Document) -> None:
        if data is not None and not data.is_dir():
            raise InputError(f"{data}: no such data folder (from --data or DESPUR_DATA)")
        self.folder, self._source = data and data.resolve(), source
        self._tasks: dict[str, TaskData] = {}
        self._models: dict[str, tuple[Pretrained, Any]] = {}
        self._relabelled: dict[tuple[str, object], tuple[Pretrained, Any]] = {}
        self._tokenisers: dict[ModelSettings, CorpusTokeniser] = {}
        self._readings: dict[tuple[str, str], Reading] = {}
        self._inputs: dict[tuple[str, ModelSettings], RunInputs] = {}
        self._weak_encoders: dict[tuple[str, ModelSettings, WeakLearner], WeakEncoder] = {}

    def data(self, task: Task) -> TaskData:
        if repr(task) not in self._tasks:
            data = task.load(self.folder)
            if cause := next(faults(data), None):
                raise self._source.error(("task",), cause)
            if data.copies is None and not task.keeps_rows:
                data = without_copies(data, task.name)
            self._tasks[repr(task)] = data
        return self._tasks[repr(task)]

    def model(
        self, settings: ModelSettings, key: Key = ("model", "name")
    ) -> tuple[Pretrained, Any]:
        """The encoder and its tokenizer. `key` is where it was named."""
        if settings.label not in self._models:
            try:
                self._models[settings.label] = load_pretrained(settings)
            except InputError as error:
                raise self._source.error(key, str(error)) from None
        if settings.labels is None:
            return self._models[settings.label]
        if (named := (settings.label, settings.labels)) not in self._relabelled:
            pretrained, tokenizer = self._models[settings.label]
            try:
                self._relabelled[named] = pretrained.with_labels(settings.labels), tokenizer
            except InputError as error:
                raise self._source.error(("model", "labels"), str(error)) from None
        return self._relabelled[named]

    def target(self, config: Config) -> Target:
        """The task's, unless the model keeps outputs that the task lacks."""
        data, head = self.data(config.task), self.model(config.model)[0].head
        try:
            if data.is_unlabelled:
                return head.target_without_labels(data.output)
            if not isinstance(head.target, SeveralLabels):
                # Only a model with sigmoids has outputs to name, so this must be a label.
                positive_class(data.output, data.labels, "it must name a label")
            return head.target_for(data.target, data.positive, data.output)
        except InputError as error:
            raise self._source.error(("task", "positive"), str(error)) from None

    def starts_trained(self, config: Config) -> bool:
        return self.model(config.model)[0].head.is_kept_for(self.target(config))

    def fingerprints(self) -> Mapping[str, str]:
        return {label: pretrained.fingerprint for label, (pretrained, _) in self._models.items()}

    def models(self) -> list[tuple[Pretrained, Any]]:
        return list(self._models.values())

    def reading(self, model: ModelSettings, split: Split) -> Reading:
        if (key := (model.label, split.fingerprint)) not in self._readings:
            self._readings[key] = read_sample(self.model(model)[1], split.texts)
        return self._readings[key]

    def inputs(self, config: Config) -> RunInputs:
        model = replace(config.model, lora=None)
        key = (repr(config.task), model)
        if key not in self._inputs:
            data, (pretrained, tokenizer) = self.data(config.task), self.model(model)
            if (longest := pretrained.positions) and model.max_length > longest:
                cause = f"{model.name} takes at most {longest} tokens, not {model.max_length}"
                raise self._source.error(("model", "max_length"), cause)
            if not (data.target.whole_rows or tokenizer.is_fast):
                cause = f"this task needs a fast tokenizer, and {model.name} has none"
                raise self._source.error(("model", "name"), cause)
            self._check_reads(model, data.splits, ("model", "name"))
            tokeniser = self._tokenisers.setdefault(
                model, CorpusTokeniser(tokenizer, model.max_length)
            )
            corpus = tokeniser.encode(data, self.target(config))
            self._inputs[key] = RunInputs(corpus, pretrained)
        wanted = filter(None, map(weak_learner_of, config.method.values()))
        weak_encoders = {which: self._weak_encoder(config, which) for which in wanted}
        return replace(self._inputs[key], weak_encoders=weak_encoders)

    def config_id(self, config: Config) -> str:
        method, data = dict(config.method), self.data(config.task)
        for name, settings in config.method.items():
            # As for the main model, the weights count and their name doesn't.
            if isinstance(settings, WeakLearnerSettings):
                weights = ""
                if which := settings.weak_learner:
                    weights = self._weak_pretrained(config, which).identity(OneClass(data.labels))
                method[name] = replace(settings, encoder=weights, layers=None)
        main = self.model(config.model)[0].identity(self.target(config))
        return config_id(replace(config, method=method), data, main)

    def notes(self, config: Config) -> list[str]:
        """The task's notes, what becomes of a trained head, and how many rows are cut short."""
        splits = self.inputs(config).corpus.splits
        cut = [
            f"{split.tokens.truncated:,} of {len(split.tokens):,} in {name}"
            for name, split in splits.items()
            if split.tokens.truncated
        ]
        notes = [*dict.fromkeys(self.data(config.task).notes), *self._head_note(config)]
        if cut:
            notes.append(f"Rows truncated to {config.model.max_length} tokens: {', '.join(cut)}.")
        return notes

    def check_needs(self, config: Config, key: Key) -> None:
        """Refuses a term whose needs aren't met. `key` is where the method was written."""
        data = self.data(config.task)
        if starts_trained := self.starts_trained(config):
            data = data.for_trained_start()
        select = config.select or data.select
        reads_select = config.select or config.train.keep == "best"
        if reads_select and select not in metric_names(data, "dev"):
            where = ("select",) if config.select else ("train", "keep")
            raise self._source.error(where, no_such_metric(data, str(select), "dev"))
        self._check_head(config)
        if unmet := unmet_need(config, data, starts_trained=starts_trained):
            raise self._source.error((*key, unmet[0]), unmet[1])
        for name, settings in config.method.items():
            if which := weak_learner_of(settings):
                self._weak_pretrained(config, which, (*key, name))
                train = {n: split for n, split in data.splits.items() if split.role == "train"}
                self.inputs(replace(config, method={}))
                self._check_reads(ModelSettings(name=which.encoder), train, (*key, name, "encoder"))

    def _check_head(self, config: Config) -> None:
        head, target = self.model(config.model)[0].head, self.target(config)
        keeps_head = head.rows_for(target) is not None
        names, wanted = shown(list(head.labels)), shown(list(target.outputs))
        if config.model.labels is not None and not keeps_head:
            raise self._source.error(("model", "labels"), f"the task's labels are {wanted}")
        if not config.train.leaves_untouched or head.is_kept_for(target):
            return
        if head.target is None:
            cause = head.flaw
        elif isinstance(head.target, SeveralLabels):
            cause = (
                f"it says yes or no to each of {names}. The task needs two labels, and "
                "task.positive or model.labels must say which output they are about"
            )
        elif keeps_head:
            cause = "it gives each row just one of them"
        else:
            cause = f"its labels are {names}; name them in model.labels"
        raise self._source.error(
            ("model", "name"),
            f"without training, the model must be a classifier of {wanted}, and {cause}",
        )

    def _head_note(self, config: Config) -> list[str]:
        head, target = self.model(config.model)[0].head, self.target(config)
        if not (head.labels and target.outputs) or self.data(config.task).is_unlabelled:
            return []
        if head.rows_for(target) is None:
            names, wanted = shown(list(head.labels)), shown(list(target.outputs))
            note = f"The model's head is replaced, since its labels are {names} and not {wanted}."
            if isinstance(head.target, SeveralLabels) and len(target.classes) == 2:
                note += " To keep it, say which output the labels are about, in model.labels."
            return [note]
        return [target.kept_head_note(head.target or target)]

    def _check_reads(self, model: ModelSettings, splits: Mapping[str, Split], key: Key) -> None:
        for name, split in splits.items():
            if not (reading := self.reading(model, split)).is_readable:
                raise self._source.error(
                    key,
                    f"{model.name} can't read the split {name!r}: {reading.unknown.mean():.0%} of "
                    "its text is unknown to the tokenizer ([UNK]). Name a model for its language, "
                    f"such as {MULTILINGUAL}",
                )

    def _weak_pretrained(self, config: Config, which: WeakLearner, key: Key = ()) -> Pretrained:
        whole, _ = self.model(ModelSettings(name=which.encoder), (*key, "encoder"))
        if (longest := whole.positions) and (length := config.model.max_length) > longest:
            cause = f"{which.encoder} takes at most {longest} tokens; model.max_length is {length}"
            raise self._source.error((*key, "encoder"), cause)
        main = self.model(config.model)[0]
        try:
            return lowest_layers(whole, which.layers, main)
        except InputError as error:
            raise self._source.error((*key, "layers"), str(error)) from None

    def _weak_encoder(self, config: Config, which: WeakLearner) -> WeakEncoder:
        task, model = repr(config.task), replace(config.model, lora=None)
        if (task, model, which) not in self._weak_encoders:
            pretrained = self._weak_pretrained(config, which)
            _, tokenizer = self.model(ModelSettings(name=which.encoder))
            # Sizes of one family share a tokenizer, which then needn't run again.
            if _tokenise_alike(tokenizer, self.model(model)[1]):
                tokens = self._inputs[task, model].corpus.train.tokens
            else:
                train = self.data(config.task).with_role("train")
                assert train is not None
                tokens = tokenise(tokenizer, train.texts, model.max_length)
            self._weak_encoders[task, model, which] = WeakEncoder(pretrained, tokens)
        return self._weak_encoders[task, model, which]


def _tokenise_alike(one: Any, other: Any) -> bool:
    return bool(
        one.is_fast
        and other.is_fast
        and one.backend_tokenizer.to_str() == other.backend_tokenizer.to_str()
        and one.model_input_names == other.model_input_names
        and one.truncation_side == other.truncation_side
    )
