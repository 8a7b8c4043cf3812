"""A control: after training, shifts each class's logit so as to score best on dev.

The model ranks rows as before, so this removes no shortcut. It shows how much of a method's gain
a moved threshold would have given. The score is the job's `select`. A fixed `shift` needs no
labels, and lets the search choose it within the allowed cost.

With two classes there is one shift. With more, those with the lowest recall move one at a time.
That can get stuck, so it starts three times: from no shift, from the best multiple of the classes'
log frequencies, and from the best of some random shifts.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from despur.metrics.evaluator import Floats
from despur.settings import Settings, setting
from despur.targets.last_layer import LastLayer
from despur.terms.base import HeldOut, Need, Stream, Term

_PASSES, _CLASSES_A_PASS, _DRAWS = 3, 8, 500
_MULTIPLES = np.linspace(0, 2, 21)


@dataclass(frozen=True, kw_only=True)
class ThresholdSettings(Settings):
    candidates: int = setting(200, "Shifts tried for a class, at quantiles of the rows.", ge=2)
    shift: float | None = setting(
        None,
        "Adds this to the positive class's logit, in place of a fit to dev's labels.",
        added=True,
    )


class Threshold(Term[ThresholdSettings]):
    settings_type = ThresholdSettings
    needs = frozenset({"class_labels", "fit_on_dev"})

    @classmethod
    def needs_with(cls, settings: ThresholdSettings) -> frozenset[Need]:
        return cls.needs if settings.shift is None else frozenset({"fixed_refit"})

    @classmethod
    def in_training(cls, settings: ThresholdSettings) -> None:
        return None

    @classmethod
    def refit(
        cls, settings: ThresholdSettings, layer: LastLayer, rows: HeldOut, stream: Stream
    ) -> LastLayer:
        if settings.shift is not None:
            is_positive_c = np.arange(len(layer.bias_c)) == rows.positive
            return replace(layer, bias_c=layer.bias_c + settings.shift * is_positive_c)
        logits_nc, classes, score = layer.logits(rows.inputs_nh), len(layer.bias_c), rows.score
        assert score is not None

        def scored(shift_c: Floats) -> float:
            return score(rows.decide(logits_nc + shift_c))

        def climbed(shift_c: Floats) -> Floats:
            for _ in range(1 if classes == 2 else _PASSES):
                before_c, right_n = shift_c, rows.decide(logits_nc + shift_c) == rows.labels_n
                recall_c = (np.bincount(rows.labels_n, right_n, classes) + 1) / (sizes_c + 1)
                for c in recall_c.argsort(kind="stable")[: 1 if classes == 2 else _CLASSES_A_PASS]:
                    steps = _steps(logits_nc + shift_c, c, settings.candidates)
                    shift_c = _best_along(shift_c, np.eye(classes)[c], steps, scored)
                if shift_c is before_c:
                    break
            return shift_c

        starts, sizes_c = [np.zeros(classes)], np.bincount(rows.labels_n, minlength=classes)
        if classes > 2:
            starts.append(_best_along(starts[0], -np.log(sizes_c + 1), _MULTIPLES, scored))
            drawn = stream("starts").normal(0, logits_nc.std(1).mean(), (_DRAWS, classes))
            starts.append(max(drawn, key=scored))
        return replace(layer, bias_c=layer.bias_c + max(map(climbed, starts), key=scored))


def _steps(logits_nc: Floats, c: int, count: int) -> Floats:
    """Shifts of one class, each halfway between those at which two rows change their class."""
    edges = np.unique(np.delete(logits_nc, c, 1).max(1) - logits_nc[:, c])
    between = (edges[1:] + edges[:-1]) / 2
    kept = np.linspace(0, len(between) - 1, min(count, len(between))).round().astype(int)
    return np.asarray(between[kept])


def _best_along(
    start_c: Floats, direction_c: Floats, steps: Floats, scored: Callable[[Floats], float]
) -> Floats:
    """The middle one of equally good steps, or the start if none is better."""
    scores = np.array([scored(start_c + step * direction_c) for step in steps])
    if not len(scores) or scores.max() <= scored(start_c):
        return start_c
    best = steps[scores == scores.max()]
    return np.asarray(start_c + best[len(best) // 2] * direction_c)


TERM = Threshold
