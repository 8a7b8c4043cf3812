"""A metric over two settings. A cell holds the mean of the configs in it, and is blank if none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from despur.config.space import Space, Value
from despur.reports.plotting.effects import Searched
from despur.reports.plotting.lettering import name_ticks, short
from despur.reports.plotting.panels import Panel
from despur.reports.plotting.scales import Scale, name_evenly, rounded, setting_name
from despur.reports.plotting.style import FAINT, INK, MUTED
from despur.search.selection import Trial

_MOST_CELLS = 10
# Scores less than this apart don't get the whole range of shades.
_LEAST_SPAN = 0.02


@dataclass(frozen=True)
class Bands:
    """A setting's values as a few cells: each value its own, or else equal parts of the range."""

    key: str
    names: list[str]
    cell: dict[Value, int]


def bands(key: str, space: Space, values: Sequence[Value]) -> Bands:
    scale, dimension = Scale(key, space[key], values), space[key]
    if scale.range is None or dimension.size() <= _MOST_CELLS:
        points = scale.listed or list(dimension.points())
        points = [p for p in points if p in values] if len(points) > _MOST_CELLS else points
        return Bands(key, list(map(rounded, points)), {p: i for i, p in enumerate(points)})
    count, (low, high) = min(5, max(2, math.isqrt(len(values)))), scale.ends()
    edges = [f"{scale.value_at(low + (high - low) * i / count):.2g}" for i in range(count + 1)]
    names = [f"{edges[i]}–{edges[i + 1]}".replace("e-0", "e-") for i in range(count)]
    shares = {value: (scale.at(value) - low) / (high - low) for value in values}
    return Bands(key, names, {v: min(count - 1, int(count * share)) for v, share in shares.items()})


def cells(
    trials: Sequence[Trial], x_bands: Bands, y_bands: Bands
) -> dict[tuple[int, int], list[Trial]]:
    grouped: dict[tuple[int, int], list[Trial]] = {}
    for trial in trials:
        values = trial.settings
        place = x_bands.cell[values[x_bands.key]], y_bands.cell[values[y_bands.key]]
        grouped.setdefault(place, []).append(trial)
    return grouped


def heat_panel(title: str, searched: Searched, space: Space, keys: Sequence[str]) -> Panel | None:
    """None unless two scored configs have both settings."""
    scored = [t for t in searched.trials if t.by_seed and set(keys) <= set(t.settings)]
    if len(scored) < 2:
        return None
    both = (bands(key, space, [trial.settings[key] for trial in scored]) for key in keys)
    x_bands, y_bands = sorted(both, key=lambda banded: len(banded.names))
    grouped = cells(scored, x_bands, y_bands)
    means = {place: fmean(trial.mean for trial in trials) for place, trials in grouped.items()}
    least, span = min(means.values()), max(_LEAST_SPAN, max(means.values()) - min(means.values()))

    def draw(axes: Axes) -> None:
        for (x, y), mean in means.items():
            shade = to_rgba(searched.pen.colour, 0.06 + 0.54 * (mean - least) / span)
            axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=shade, edgecolor="white"))
            if searched.best in grouped[x, y]:
                axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, ec=INK, zorder=3))
            if len(x_bands.names) <= _MOST_CELLS:
                settled = any(trial.complete for trial in grouped[x, y])
                font = {"style": "normal" if settled else "italic", "color": INK, "size": 7.5}
                axes.text(x, y, searched.metric.shown(mean), font, ha="center", va="center")
        axes.set(xlim=(-0.52, len(x_bands.names) - 0.48), ylim=(-0.52, len(y_bands.names) - 0.48))
        name_evenly(axes.xaxis, x_bands.names)
        name_ticks(axes.yaxis, y_bands.names, 14)
        axes.set_xlabel(short(setting_name(x_bands.key), 40), color=MUTED)
        axes.set_ylabel(short(setting_name(y_bands.key), 30), color=MUTED)
        axes.spines[:].set(visible=True, color=FAINT)

    return Panel(title, draw, height=max(2.4, 0.9 + 0.17 * len(y_bands.names)))
