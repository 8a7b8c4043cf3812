import warnings
from xml.etree import ElementTree

import numpy as np
import pytest

from despur.config.space import Choices, Range
from despur.reports.analyses.training_curves import MOST_POINTS, summarised
from despur.reports.plotting.heat import bands, cells
from despur.reports.plotting.lettering import drawable, name_ticks, short
from despur.reports.plotting.panels import Panel, render
from despur.reports.plotting.style import pens
from despur.search.selection import Proposal, Result, Trial

NAMES = [r"$\bad{$ and $5", "_hidden", "<b>&amp;", "去偏 🙂", "50%"]


def test_users_text_stays_text_in_every_format():
    def draw(axes):
        name_ticks(axes.yaxis, NAMES)
        axes.set_xlabel("bell\x07 \u202eturned")

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", DeprecationWarning)
        files = render([Panel(NAMES[0], draw, pens(NAMES))], ["svg", "png", "pdf"]).files
    texts = [node.text for node in ElementTree.fromstring(files["svg"]).findall(".//{*}text")]
    assert [texts.count(name) for name in NAMES] == [3, 2, 2, 2, 2]
    assert "bell⟨U+0007⟩ ⟨U+202E⟩turned" in texts


def test_a_long_name_keeps_both_ends():
    assert short("product of experts,\nweak learner, seed 2", 20) == "product of…r, seed 2"
    assert len(drawable(short("去偏" * 50))) <= 26


def test_no_two_of_many_arms_share_a_pen():
    found = list(pens(map(str, range(40))).values())
    assert len(set(found)) == 40
    assert len({pen.colour for pen in found[:13]}) == 13


def test_a_long_curve_is_averaged_over_the_steps_that_every_seed_has():
    steps, values = summarised({s: [(i, i + s) for i in range(600 + s)] for s in (0, 10)})
    assert len(steps) == MOST_POINTS
    np.testing.assert_allclose(values, [steps, steps + 10])


@pytest.mark.parametrize(("beta", "column"), [(0.01, 0), (0.09, 0), (0.11, 1), (10, 2)])
def test_a_heat_map_bands_a_range_by_its_own_scale(beta, column):
    space = {"beta": Range(0.01, 10, log=True), "ratio": Choices((4, 1, 2))}
    across, up = bands("beta", space, [beta] * 9), bands("ratio", space, [4])
    assert (across.names, up.names) == (["0.01–0.1", "0.1–1", "1–10"], ["1", "2", "4"])
    trial = Trial.of(Proposal(0, "", {"beta": beta, "ratio": 4}), [Result(0.5)], 1)
    assert cells([trial], across, up) == {(column, 2): [trial]}
