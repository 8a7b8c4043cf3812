"""Deep feature reweighting: after training, refits the last layer on dev, with equal groups.

The layer's inputs are standardised. Each of `fits` L1 logistic regressions, one class against the
rest, sees a random sample with as many rows of each group as the smallest has. The new layer is
their mean (Kirichenko et al. 2023).

A group of under 20 rows doesn't shrink the samples further, which would leave nothing to fit on.
Its rows are weighted up instead.
"""

from dataclasses import dataclass

import numpy as np

from despur.metrics.groups import UNKNOWN
from despur.settings import Settings, setting
from despur.terms.auxiliary.held_out import HeldOut, LastLayer
from despur.terms.base import Term

_LEAST_SAMPLE = 20
_NEVER = -1e4


@dataclass(frozen=True, kw_only=True)
class DfrSettings(Settings):
    c: float = setting(0.1, "The inverse of the L1 penalty's strength.", gt=0, le=1e3)
    fits: int = setting(20, "Samples, whose fits are averaged.", ge=1, le=1000)


class Dfr(Term[DfrSettings]):
    settings_type = DfrSettings
    needs = frozenset({"class_labels", "dev_groups", "fit_on_dev", "last_layer"})

    def refit(self, layer: LastLayer, rows: HeldOut) -> LastLayer:
        from sklearn.linear_model import LogisticRegression

        assert rows.groups_n is not None
        known_n = rows.groups_n != UNKNOWN
        inputs_nh, labels_n = rows.inputs_nh[known_n], rows.labels_n[known_n]
        _, groups_n, sizes_g = np.unique(rows.groups_n[known_n], False, True, True)
        if len(present := np.unique(labels_n)) < 2:
            return layer
        mean_h, spread_h = inputs_nh.mean(0), np.maximum(inputs_nh.std(0), 1e-6)
        standard_nh, size = (inputs_nh - mean_h) / spread_h, max(sizes_g.min(), _LEAST_SAMPLE)
        weights_n = (size / np.minimum(sizes_g, size))[groups_n]

        weight_ch, bias_c = np.zeros_like(layer.weight_ch), np.zeros_like(layer.bias_c)
        fits_c = np.zeros_like(bias_c)
        for fit in range(self.settings.fits):
            order_n = self.context.stream(fit).permutation(len(labels_n))
            own = (order_n[groups_n[order_n] == g][:size] for g in range(len(sizes_g)))
            sample = np.concatenate(list(own))
            # With two classes, one's regression is the other's turned round.
            for c in present[1:] if len(present) == 2 else present:
                if 0 < (is_n := labels_n[sample] == c).sum() < len(sample):
                    model = LogisticRegression(
                        C=self.settings.c, l1_ratio=1, solver="liblinear", random_state=0
                    ).fit(standard_nh[sample], is_n, weights_n[sample])
                    weight_ch[c] += model.coef_[0]
                    bias_c[c] += model.intercept_[0]
                    fits_c[c] += 1
        fits_c = np.maximum(fits_c, 1)
        weight_ch, bias_c = weight_ch / fits_c[:, None] / spread_h, bias_c / fits_c
        bias_c[np.setdiff1d(np.arange(len(bias_c)), present)] = _NEVER
        return LastLayer(weight_ch, bias_c - weight_ch @ mean_h)


TERM = Dfr
