import numpy as np
import pytest

from despur.metrics.classification import Labels
from despur.metrics.metric import Metric


def with_margin(declared):
    class WithMargin(Labels):
        def declarations(self):
            return [*super().declarations(), declared]

        def from_totals(self, totals):
            found = super().from_totals(totals)
            return found | {"margin": found["accuracy"] - 0.5}

    return WithMargin(np.zeros(4, int))


def test_a_share_outside_its_range_is_refused():
    wrong = np.array([0, 1, 1, 1])
    for declared in (Metric("margin", "higher", "number"), Metric("margin", "zero")):
        assert with_margin(declared).checked_score(wrong)["margin"] == -0.25
    with pytest.raises(ValueError, match=r"margin is -0\.25, outside 0 to 1"):
        with_margin(Metric("margin", "higher")).checked_score(wrong)
