"""How much each setting matters, judged from the configs that a search tried.

A kernel regression predicts each config's score from the other configs'. A setting's importance is
the share of the scores' variance that it predicts with that setting and not without. A setting that
only fits noise therefore gets about zero, and two that act together both get the credit.

Optuna's importances always sum to 1, so they credit some setting even where the scores are noise.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from despur.config.space import Value, Values
from despur.stats.scores import Floats

LEAST_CONFIGS = 8
_MOST_CONFIGS = 128
_EVIDENCE = 7
_WIDTHS, _NOISES = (0.25, 0.5, 1.0), (0.01, 0.1, 1.0, 10.0)


def importances(configs: Sequence[Values], scores: Sequence[float]) -> dict[str, float]:
    """From 0 to 1 each, the greatest first. Empty if there is too little to go by."""
    kept = np.unique(np.linspace(0, len(scores) - 1, min(len(scores), _MOST_CONFIGS)).astype(int))
    y = np.array(scores)[kept]
    if len(y) < LEAST_CONFIGS or np.ptp(y) == 0:
        return {}
    y = y - y.mean()
    keys = dict.fromkeys(key for config in configs for key in config)
    apart = {key: _squared_distances([configs[i].get(key) for i in kept]) for key in keys}
    guessing = float(np.mean(y**2)) * (len(y) / (len(y) - 1)) ** 2

    def error(used: Sequence[str]) -> float:
        return min(guessing, _error(sum(apart[key] for key in used), y)) if used else guessing

    # Among many settings one fits noise by luck, so each must cut the error by a margin that grows
    # with their number. Those that don't would blur the others, and are dropped, the worst first.
    margin = math.exp((_EVIDENCE + 2 * math.log(max(1, len(keys)))) / len(y))
    used, shares = list(keys), dict.fromkeys(keys, 0.0)
    least = error(used)
    while used:
        without = {key: error([other for other in used if other != key]) for key in used}
        if without[idle := min(used, key=without.__getitem__)] > least * margin:
            shares |= {key: (without[key] - least) / guessing for key in used}
            break
        used.remove(idle)
        least = without[idle]
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def _squared_distances(values: Sequence[Value]) -> Floats:
    """Numbers by rank, so that a logarithmic range needs no special care. Others match or don't."""
    numbers = sorted({v for v in values if isinstance(v, int | float)})
    places = {number: rank / max(1, len(numbers) - 1) for rank, number in enumerate(numbers)}
    place = np.array([places[v] if isinstance(v, int | float) else np.nan for v in values])
    names = np.array([repr(value) for value in values])
    squares = (place[:, None] - place) ** 2
    return np.asarray(np.where(np.isnan(squares), names[:, None] != names, squares))


def _error(distances: Floats | int, y: Floats) -> float:
    """The mean squared leave-one-out error, at the best of a few widths and noise levels."""
    errors = []
    for width, noise in itertools.product(_WIDTHS, _NOISES):
        # The constant lets each fit find its own mean.
        kernel = np.exp(-distances / (2 * width**2)) + 100 + noise * np.eye(len(y))
        inverse = np.linalg.inv(kernel)
        errors.append(float(np.mean((inverse @ y / np.diag(inverse)) ** 2)))
    return min(errors)
