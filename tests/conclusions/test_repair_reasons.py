from types import SimpleNamespace

import pytest

from despur.conclusions.repair import _unproved
from despur.stats.intervals import Estimate


@pytest.mark.parametrize(
    ("gain", "ending"),
    [(0.01, "about 6.2 times as many rows would prove it"), (-0.01, "a listed word flips")],
)
def test_an_unproved_gain_comes_with_the_rows_that_it_would_take(gain, ending):
    """A gain of one standard error needs (1.645 + 0.842)² times the rows, for 80% power at 5%."""
    change = Estimate(3, -gain, 0.0, -gain - 0.0196, -gain + 0.0196, rows_se=0.01, rows_df=1000)
    row = SimpleNamespace(metric="flip_rate", gain=gain, difference=change, levels=[0.1])
    assert _unproved(row).endswith(ending)
