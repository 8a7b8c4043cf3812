"""How much each setting matters, judged from the configs that a search tried.

The search's model predicts each config's score from the other configs'. A setting's importance is
the share of the scores' variance that it predicts with that setting and not without. A setting that
only fits noise therefore gets about zero, and two that act together both get the credit.

Optuna's importances always sum to 1, so they credit some setting even where the scores are noise.
"""

import math
from collections.abc import Sequence

import numpy as np

from despur.config.space import Space, Values
from despur.search.estimates import prediction_error

LEAST_CONFIGS = 8
_MOST_CONFIGS = 128
_EVIDENCE = 7


def importances(
    space: Space, configs: Sequence[Values], scores: Sequence[float]
) -> dict[str, float]:
    """From 0 to 1 each, the greatest first. Empty if there is too little to go by."""
    kept = np.unique(np.linspace(0, len(scores) - 1, min(len(scores), _MOST_CONFIGS)).astype(int))
    y = np.array(scores)[kept]
    if len(y) < LEAST_CONFIGS or np.ptp(y) == 0:
        return {}
    y = y - y.mean()
    keys = dict.fromkeys(key for config in configs for key in config)
    configs = [configs[i] for i in kept]
    guessing = float(np.mean(y**2)) * (len(y) / (len(y) - 1)) ** 2

    def error(used: Sequence[str]) -> float:
        if not used:
            return guessing
        return min(guessing, prediction_error({key: space[key] for key in used}, configs, y))

    # Among many settings one fits noise by luck, so each must cut the error by a margin that grows
    # with their number. Those that don't would blur the others, and are dropped, the worst first.
    margin = math.exp((_EVIDENCE + 2 * math.log(max(1, len(keys)))) / len(y))
    used, shares = list(keys), dict.fromkeys(keys, 0.0)
    least = error(used)
    while used:
        without = {key: error([other for other in used if other != key]) for key in used}
        idle = min(used, key=without.__getitem__)
        if without[idle] > least * margin:
            shares |= {key: (without[key] - least) / guessing for key in used}
            break
        used.remove(idle)
        least = without[idle]
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
