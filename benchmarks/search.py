"""How good a config each search picks, for how many runs. It needs DESPUR_DATA.

    search.py CACHE                  200 simulated studies of each shape, the noises taking turns
    search.py CACHE --study STUDY    200 replays of the grid that search_grid.yaml trains

CACHE is a file that keeps finished studies, so the benchmark can be resumed.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from optuna.samplers import RandomSampler, TPESampler

import searches
from despur.streams import stream
from landscapes import NOISES, SEEDS, SHAPES, Landscape, Replayed, Simulated

GRIDS = {20: (3, 3), 40: (4, 4), 80: (5, 6)}
"""For successive halving, by the budget in runs."""
BUDGETS = tuple(GRIDS)
SEARCHES: dict[str, Callable[[Landscape, int], searches.Picks]] = {
    "grid": lambda landscape, repeat: searches.grid(landscape),
    "halving": lambda landscape, repeat: searches.halving(landscape, GRIDS),
    "halving-shifted": lambda scape, n: searches.halving(
        scape, GRIDS, at=stream(n, "grid").random(2)
    ),
    "raced-grid": lambda landscape, repeat: searches.raced_grid(landscape, GRIDS),
    "random-1": lambda scape, n: searches.optuna_alone(scape, RandomSampler(n), 1, BUDGETS),
    "random-5": lambda scape, n: searches.optuna_alone(scape, RandomSampler(n), SEEDS, BUDGETS),
    "tpe-1": lambda scape, n: searches.optuna_alone(scape, TPESampler(seed=n), 1, BUDGETS),
    "tpe-5": lambda scape, n: searches.optuna_alone(scape, TPESampler(seed=n), SEEDS, BUDGETS),
    "racing": lambda landscape, repeat: searches.despur(landscape, repeat, BUDGETS),
    "racing-random": lambda scape, n: searches.despur(scape, n, BUDGETS, sampler="random"),
    "racing-gp": lambda scape, n: searches.despur(scape, n, BUDGETS, sampler="gp"),
    "racing-window-16": lambda scape, n: searches.despur(scape, n, BUDGETS, window=16),
}
Found = dict[tuple[str, str, int], dict[str, list[float]]]
"""By search, shape and repeat: for each budget, the pick's shortfall in points, and the runs."""


def measure(
    cache: Path, names: Sequence[str], shapes: Sequence[str], repeats: range, study: Path | None
) -> Found:
    lines = map(json.loads, cache.read_text().splitlines()) if cache.exists() else ()
    found: Found = {tuple(key): value for key, value in lines}
    for key in ((n, s, r) for r in repeats for s in shapes for n in names):
        if key in found:
            continue
        name, shape, repeat = key
        scape = Replayed(study, repeat) if study else Simulated(shape, noise_of(repeat), repeat)
        # Without a pick, a search scores chance.
        found[key] = {
            str(budget): [100 * (scape.best - (scape.truth(pick) if pick else 0.5)), runs]
            for budget, (pick, runs) in SEARCHES[name](scape, repeat).items()
        }
        with cache.open("a") as file:
            file.write(json.dumps([key, found[key]]) + "\n")
    return found


def noise_of(repeat: int) -> str:
    return NOISES[repeat % len(NOISES)]


def with_error(values: np.ndarray, sign: str = "") -> str:
    return f"{values.mean():{sign}.2f} ± {values.std(ddof=1) / len(values) ** 0.5:.2f}"


def report(found: Found, names: Sequence[str], shapes: Sequence[str], repeats: range) -> None:
    ours = "racing"
    groups = {shape: [(shape, r) for r in repeats] for shape in shapes}
    if len(shapes) > 1:
        every = [study for group in groups.values() for study in group]
        groups |= {"all": every} | {n: [s for s in every if noise_of(s[1]) == n] for n in NOISES}

    def column(name: str, budget: object, group: list, part: int = 0) -> np.ndarray:
        return np.array([found[name, *study][str(budget)][part] for study in group])

    def row(label: str, cell: Callable[[list], str]) -> None:
        print(f"| {label} | " + " | ".join(map(cell, groups.values())) + " |")

    print(f"Points below the best config, ± one standard error; {len(repeats)} repeats a shape")
    print("| search, budget | " + " | ".join(groups) + " | ")
    for name in names:
        for budget in sorted(map(int, found[name, shapes[0], repeats[0]])):
            spent = np.mean([column(name, budget, groups[shape], 1) for shape in shapes])
            label = f"{name}, {budget} (took {spent:.1f})"
            row(label, lambda g, n=name, b=budget: with_error(column(n, b, g)))
    if ours not in names:
        return
    print("\nPoints by which racing's pick is better, with the same budget")
    for rival in (name for name in names if name not in ("grid", ours)):
        for budget in BUDGETS:
            row(
                f"{rival}, {budget}",
                lambda g, n=rival, b=budget: with_error(column(n, b, g) - column(ours, b, g), "+"),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cache", type=Path)
    parser.add_argument("--study", type=Path)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="Tune from 1000000 on, never on 0.")
    published = [name for name in SEARCHES if not name.startswith("racing-")]
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=published)
    given = parser.parse_args()
    what = (
        given.searches,
        ("real",) if given.study else SHAPES,
        range(given.first, given.first + given.repeats),
    )
    report(measure(given.cache, *what, given.study), *what)
