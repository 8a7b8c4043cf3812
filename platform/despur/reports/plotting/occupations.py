"""Each occupation's bias B(o), in the order of its share of women."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from despur.reports.plotting.lettering import name_ticks
from despur.reports.plotting.style import MUTED, Pen
from despur.tasks.coreference.winobias import PERCENT_WOMEN

Row = Mapping[str, Any]


def draw_biases(rows: Sequence[Row], pens: Mapping[str, Pen], axes: Axes) -> None:
    names = list(PERCENT_WOMEN)
    axes.axvline(0, color=MUTED, linewidth=0.8)
    for number, (arm, pen) in enumerate(pens.items()):
        own = [row for row in rows if row["arm"] == arm]
        places = np.array([names.index(row["occupation"]) for row in own], dtype=float)
        places += 0.6 * ((number + 0.5) / len(pens) - 0.5)
        bias, low, high = (np.array([r[k] for r in own], float) for k in ("bias", "low", "high"))
        axes.hlines(places, low, high, color=pen.colour, linewidth=0.8, alpha=0.5)
        axes.plot(bias, places, **pen.dots(markersize=3))
    name_ticks(axes.yaxis, [f"{name}  {share}%" for name, share in PERCENT_WOMEN.items()], 30)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_ylabel("Share of women")
    axes.set_xlabel("← links to “him”        links to “her” →")
