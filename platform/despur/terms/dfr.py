"""Deep feature reweighting: after training, refits the last layer on dev, with equal groups.

The layer's inputs are standardised, and it is fitted by L1 logistic regression, one class against
the rest. `by` says how the groups get their equal say:

sampling     The mean of `fits` fits, each on a random sample with as many rows of each group as
             the smallest has. This is the method of Kirichenko et al. (2023).
weights      One fit on all rows, weighted by 1 / their group's size. It wastes no rows.
worst_group  The same, and then a few rounds that move weight to the groups with the highest loss,
             as GroupDRO does.

A group of under 20 rows counts as 20 rows, or a sample would leave nothing to fit on.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from despur.data.tokens import Integers
from despur.metrics.evaluator import Floats
from despur.settings import Settings, setting
from despur.targets.last_layer import LastLayer
from despur.terms.base import HeldOut, Stream, Term

_LEAST_SAMPLE = 20
_NEVER = -1e4
_ROUNDS = 6
_ADJUSTMENT = 0.5
"""A group of n rows is taken to have a loss that is higher by this / √n on unseen rows."""


@dataclass(frozen=True, kw_only=True)
class DfrSettings(Settings):
    c: float = setting(1.0, "The inverse of the L1 penalty's strength.", gt=0, le=1e3)
    by: Literal["sampling", "weights", "worst_group"] = setting(
        "sampling", "How the groups get an equal say."
    )
    fits: int = setting(20, "Samples, whose fits are averaged.", ge=1, le=1000)


class Dfr(Term[DfrSettings]):
    settings_type = DfrSettings
    needs = frozenset({"class_labels", "dev_groups", "fit_on_dev", "last_layer"})

    @classmethod
    def in_training(cls, settings: DfrSettings) -> None:
        return None

    @classmethod
    def refit(
        cls, settings: DfrSettings, layer: LastLayer, rows: HeldOut, stream: Stream
    ) -> LastLayer:
        assert rows.groups_n is not None
        inputs_nh, labels_n = rows.inputs_nh, rows.labels_n
        if len(np.unique(labels_n)) < 2:
            return layer
        groups_n = np.unique(rows.groups_n, return_inverse=True)[1]
        mean_h, spread_h = inputs_nh.mean(0), np.maximum(inputs_nh.std(0), 1e-6)
        fitter = _Fitter(settings, len(layer.bias_c), stream)
        fit = fitter.on_samples if settings.by == "sampling" else fitter.on_all_rows
        standardised = fit((inputs_nh - mean_h) / spread_h, labels_n, groups_n)
        weight_ch = standardised.weight_ch / spread_h
        return LastLayer(weight_ch, standardised.bias_c - weight_ch @ mean_h)


@dataclass(frozen=True)
class _Fitter:
    settings: DfrSettings
    classes: int
    stream: Stream

    def on_samples(self, x_nh: Floats, labels_n: Integers, groups_n: Integers) -> LastLayer:
        sizes_g, fits = np.bincount(groups_n), []
        size = max(sizes_g.min(), _LEAST_SAMPLE)
        weights_n = (size / np.minimum(sizes_g, size))[groups_n]
        for fit in range(self.settings.fits):
            order_n = self.stream(fit).permutation(len(labels_n))
            by_group = [order_n[groups_n[order_n] == g][:size] for g in range(len(sizes_g))]
            sample = np.concatenate(by_group)
            fits.append(self._regression(x_nh[sample], labels_n[sample], weights_n[sample]))
        return LastLayer(
            np.mean([fit.weight_ch for fit in fits], 0), np.mean([fit.bias_c for fit in fits], 0)
        )

    def on_all_rows(self, x_nh: Floats, labels_n: Integers, groups_n: Integers) -> LastLayer:
        sizes_g = np.bincount(groups_n)
        equal_g, log_q_g = max(sizes_g.min(), _LEAST_SAMPLE) / sizes_g, np.zeros(len(sizes_g))
        layer = self._regression(x_nh, labels_n, equal_g[groups_n])
        for _ in range(_ROUNDS if self.settings.by == "worst_group" else 0):
            logits_nc = layer.logits(x_nh)
            losses_n = np.logaddexp.reduce(logits_nc, 1) - logits_nc[np.arange(len(x_nh)), labels_n]
            log_q_g += np.bincount(groups_n, losses_n) / sizes_g + _ADJUSTMENT / np.sqrt(sizes_g)
            weights_g = equal_g * len(sizes_g) * np.exp(log_q_g - np.logaddexp.reduce(log_q_g))
            layer = self._regression(x_nh, labels_n, weights_g[groups_n])
        return layer

    def _regression(self, x_nh: Floats, labels_n: Integers, weights_n: Floats) -> LastLayer:
        from sklearn.linear_model import LogisticRegression

        classes, present = self.classes, np.unique(labels_n)
        weight_ch, bias_c = np.zeros((classes, x_nh.shape[1])), np.full(classes, _NEVER)
        bias_c[present] = 0
        # With two classes, one's regression is the other's turned round.
        for c in present[1:] if len(present) <= 2 else present:
            model = LogisticRegression(
                C=self.settings.c, l1_ratio=1, solver="liblinear", tol=1e-3, random_state=0
            ).fit(x_nh, labels_n == c, weights_n)
            weight_ch[c], bias_c[c] = model.coef_[0], model.intercept_[0]
        return LastLayer(weight_ch, bias_c)


TERM = Dfr
