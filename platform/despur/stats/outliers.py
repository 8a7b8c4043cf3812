"""Tests which effects of a list lie outside the effects of some controls, such as neutral words.

Real words' effects have heavy tails, under which t tests alone would report a quarter of all
harmless lists. So an effect has two ways to stand out:

- Together: a permutation test, which assumes nothing of the tails, shows that the list strays
  further than the controls do. Then t tests pick the effects, with 5% of false discoveries.
- Alone: it is too far out even for the heavy tails of Student's t with 4 degrees of freedom.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from despur.streams import stream

Floats = NDArray[np.float64]

_TOGETHER, _ALONE = 0.5, 0.3
"""Their shares of the level."""
_PERMUTATIONS, _HEAVY_TAILS = 2000, 4
_LEAST_SPREAD = 1e-3


def outlying(listed_wnk: Floats, controls_mnk: Floats, sizes_w: Floats, lists: int = 1) -> Floats:
    """From effects on n rows and k outcomes, a p for the mean of each of w on each outcome.

    It is corrected for all of them, and for as many `lists`. An effect with a size of 3, such as
    that of a phrase of three words, is compared with the sum of 3 controls.
    """
    columns = zip(listed_wnk.mean(1).T, controls_mnk.mean(1).T, strict=True)
    t_wk = np.column_stack([_t(listed_w, controls_m, sizes_w) for listed_w, controls_m in columns])
    picked = stats.false_discovery_control(2 * stats.t.sf(t_wk.ravel(), len(controls_mnk) - 1))
    together = np.maximum(lists * _list_p(listed_wnk, controls_mnk) / _TOGETHER, picked)
    alone = lists * t_wk.size * 2 * stats.t.sf(t_wk.ravel(), _HEAVY_TAILS) / _ALONE
    return np.asarray(np.minimum(np.minimum(together, alone), 1).reshape(t_wk.shape))


def _t(listed_w: Floats, controls_m: Floats, sizes_w: Floats) -> Floats:
    """How far each effect is from the controls, in their standard deviations."""
    # A word that was meant to be neutral may be real evidence for this model.
    distances_m = np.abs(controls_m - np.median(controls_m))
    controls_m = controls_m[distances_m <= 12 * np.median(distances_m) + _LEAST_SPREAD]
    mean, spread = controls_m.mean(), max(controls_m.std(ddof=1), _LEAST_SPREAD)
    nearest_w = listed_w.clip(np.minimum(mean, mean * sizes_w), np.maximum(mean, mean * sizes_w))
    return np.asarray(
        np.abs(listed_w - nearest_w) / spread / np.sqrt(sizes_w + 1 / len(controls_m))
    )


def _list_p(listed_wnk: Floats, controls_mnk: Floats) -> float:
    """Row by row, the list's mean square about the controls' mean, over their variance."""
    effects_ank = np.concatenate([listed_wnk, controls_mnk])
    effects_ank = effects_ank - effects_ank.mean(0)
    # The first of the assignments is the true one.
    is_control_pa = np.tile(np.arange(len(effects_ank)) >= len(listed_wnk), (_PERMUTATIONS, 1))
    is_control_pa[1:] = stream(0, "outliers").permuted(is_control_pa[1:], axis=1)
    controls_pa, listed_pa = is_control_pa / len(controls_mnk), ~is_control_pa / len(listed_wnk)

    strongest_p = np.full(_PERMUTATIONS, -np.inf)
    for effects_an in np.moveaxis(effects_ank, 2, 0):
        centre_pn, listed_pn = controls_pa @ effects_an, listed_pa @ effects_an
        variance_pn = controls_pa @ effects_an**2 - centre_pn**2
        strays_pn = listed_pa @ effects_an**2 - 2 * centre_pn * listed_pn + centre_pn**2
        ratios_pn = (strays_pn + _LEAST_SPREAD**2) / (variance_pn + _LEAST_SPREAD**2)
        strongest_p = np.maximum(strongest_p, np.log(ratios_pn).mean(1))
    return float(np.mean(strongest_p >= strongest_p[0] - 1e-9))
