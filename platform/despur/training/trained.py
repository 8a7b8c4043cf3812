"""What is left of a training once it is over: all that scoring it or refitting its head needs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from despur.data import tensor_files
from despur.data.batches import Batch
from despur.data.parts import some_rows
from despur.data.tokens import Tokens
from despur.models.base import Model
from despur.models.head import in_order, layer_names
from despur.models.stored_precision import array_of
from despur.tasks.base import Role
from despur.training.curves import Curves
from despur.training.evaluation import split_outputs
from despur.training.loop import Run

Arrays = Mapping[str, NDArray[Any]]

_SETS = ("outputs", "inputs", "for_refit", "weights", "untouched")


@dataclass(frozen=True)
class Trained:
    outputs: Mapping[str, Any]
    """The head's, by split."""
    inputs: Arrays = field(default_factory=dict)
    """What the last layer reads, by split."""
    for_refit: Arrays = field(default_factory=dict)
    """The last layer's `weight` and `bias`; the `held_out` rows of `train` and their `inputs`; and
    the attribute that a term has `inferred` for dev."""
    weights: Arrays = field(default_factory=dict)
    layer_names: tuple[str, str | None] = ("", None)
    steps: int = 0
    curves: Curves = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    untouched: Arrays = field(default_factory=dict)
    """The head's outputs before training, by split, if the run computed them."""

    def as_artifact(self) -> Arrays:
        facts = {name: value for name, value in vars(self).items() if name not in _SETS}
        arrays = {f"{kind}/{n}": a for kind in _SETS for n, a in getattr(self, kind).items()}
        return arrays | {"facts": tensor_files.text_array(facts)}

    @classmethod
    def from_artifact(cls, artifact: Arrays) -> "Trained":
        sets: dict[str, Any] = {kind: {} for kind in _SETS}
        for path, array in artifact.items():
            kind, _, name = path.partition("/")
            if kind in _SETS:
                sets[kind][name] = array
        trained = cls(**sets, **tensor_files.from_text(artifact["facts"]))
        # JSON has made lists of the tuples.
        curves = {name: [(s, v) for s, v in points] for name, points in trained.curves.items()}
        return replace(trained, curves=curves, warnings=tuple(trained.warnings))


def trained_so_far(
    run: Run, roles: Collection[Role], *, for_refit: bool, with_weights: bool = False
) -> Trained:
    corpus, precision = run.corpus, run.settings.scored_in
    with run.folded() as model:
        trained = Trained({})
        if for_refit:
            # A refit moves the boundary, so that any row may be close.
            with model.evaluating(run.settings.precision_for("dev")):
                trained = _with_inputs(run, model, roles)
        # A run's own outputs mustn't depend on whether another refits its head.
        if not for_refit or precision == "mixed":
            outputs: dict[str, Any] = {}
            for role in roles:
                outputs |= split_outputs(model, corpus, role, run.device, precision)
            trained = replace(trained, outputs=outputs)
        stored = model.stored() if with_weights else {}
        weights = {name: array_of(w.detach().to("cpu", copy=True)) for name, w in stored.items()}
    return replace(trained, weights=weights, steps=run.steps_done, curves=run.logbook.curves)


def _with_inputs(run: Run, model: Model, roles: Collection[Role]) -> Trained:
    def read(batch: Batch) -> list[Tensor]:
        output = model(batch)
        assert output.last_input_nh is not None
        return [output.outputs_nk, output.last_input_nh]

    def through(tokens: Tokens) -> list[NDArray[Any]]:
        return [values.float().cpu().numpy() for values in in_order(tokens, run.device, read)]

    outputs, inputs = {}, {}
    for role in roles:
        for name, split in run.corpus.splits.items():
            if split.role == role:
                outputs[name], inputs[name] = through(split.tokens)
    names = layer_names(model, -1)
    for_refit = {
        kind: model.parameters[name].detach().cpu().numpy().copy()
        for kind, name in zip(("weight", "bias"), names, strict=True)
        if name
    }
    for name in run.method.needing("fit_on_train"):
        if (rows_n := run.terms[name].holds_out()).any():
            held_out = some_rows(run.terms[name].context.train_tokens, rows_n)
            for_refit |= {"held_out": np.flatnonzero(rows_n), "inputs": through(held_out)[1]}
    if inferred := run.method.inferred.get("dev"):
        for_refit["inferred"] = inferred.values_n
    return Trained(outputs, inputs, for_refit, layer_names=names)
