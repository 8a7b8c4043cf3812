"""How many points behind each search's pick lies, for how many runs.

    search.py --tables DIR    replays each CSV sweep in DIR; behind an exhaustive search's pick
    search.py                 simulates 1, 2 and 5 settings; behind the true best

A sweep has a column for each setting, then `seed`, `dev` and `test`, and five seeds for each config
of a full grid. benchmarks/sweeps holds one.
"""

import argparse
import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from optuna.samplers import GPSampler, RandomSampler, TPESampler

from landscapes import Landscape, Replayed, Simulated
from searches import Picks, despur, grid_with_halving, optuna_alone

SEARCHES: dict[str, Callable[[Landscape, int, Sequence[int]], Picks]] = {
    "despur": despur,
    "despur-window-4": partial(despur, window=4),
    "despur-all-seeds": partial(despur, min_seeds=None),
    "despur-tpe": partial(despur, sampler="tpe"),
    "halving": grid_with_halving,
    "random": lambda landscape, n, runs: optuna_alone(landscape, RandomSampler(n), runs),
    "tpe": lambda landscape, n, runs: optuna_alone(landscape, TPESampler(seed=n), runs),
    "gp": lambda landscape, n, runs: optuna_alone(landscape, GPSampler(seed=n), runs),
}
Landscapes = Mapping[str, Callable[[int], Landscape]]
"""By name, what makes a repeat's landscape. Every search meets the same ones."""


class Cache:
    """Finished searches, a line each, so that the benchmark can be resumed."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        lines = path.read_text().splitlines() if path and path.exists() else ()
        self._known = dict(map(json.loads, lines))

    def points(
        self, search: str, name: str, landscapes: Landscapes, repeat: int, budgets: Sequence[int]
    ) -> list[float]:
        key = f"{search} {name} {repeat} {list(budgets)}"
        if key not in self._known:
            landscape = landscapes[name](repeat)
            picks = SEARCHES[search](landscape, repeat, budgets)
            self._known[key] = [landscape.points_behind(picks[runs]) for runs in budgets]
            if self._path:
                with self._path.open("a") as file:
                    file.write(json.dumps([key, self._known[key]]) + "\n")
        return self._known[key]


def with_errors(points: np.ndarray) -> str:
    """The axes are landscape, repeat and budget. The error is that of the repeats alone."""
    landscapes, repeats, _ = points.shape
    errors = np.sqrt(points.var(axis=1, ddof=1).sum(axis=0) / repeats) / landscapes
    pairs = zip(points.mean(axis=(0, 1)), errors, strict=True)
    return " | ".join(f"{mean:.2f} ± {error:.2f}" for mean, error in pairs)


def main(given: argparse.Namespace) -> None:
    landscapes = {f"{count} setting(s)": partial(Simulated, count) for count in (1, 2, 5)}
    if given.tables:
        landscapes = {p.stem: partial(Replayed, p) for p in sorted(given.tables.glob("*.csv"))}
        if not landscapes:
            raise SystemExit(f"{given.tables}: no CSV file is there")
    budgets = given.runs or ([9, 20, 40] if given.tables else [9, 20, 40, 80])
    cache, means = Cache(given.cache), {}
    print("| Search | Repeats of each | " + " | ".join(f"{runs} runs" for runs in budgets) + " |")
    for search in given.searches:
        count = min(given.gp_repeats, given.repeats) if search == "gp" else given.repeats
        repeats = range(given.first, given.first + count)
        points = np.array(
            [[cache.points(search, n, landscapes, r, budgets) for r in repeats] for n in landscapes]
        )
        means[search] = dict(zip(budgets, points.mean(axis=(0, 1)).tolist(), strict=True))
        print(f"| {search} | {count} | {with_errors(points)} |", flush=True)
        if given.each:
            for name, of_one in zip(landscapes, points, strict=True):
                print(f"|   {name} | {count} | {with_errors(of_one[None])} |")
    if given.json:
        given.json.write_text(json.dumps(means, indent=1) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--tables", type=Path, metavar="DIR")
    parser.add_argument("--json", type=Path, metavar="FILE", help="{search: {runs: points}}")
    parser.add_argument("--runs", type=int, nargs="+", help="The budgets.")
    parser.add_argument("--repeats", type=int, default=60, help="Of each table or simulation.")
    parser.add_argument("--gp-repeats", type=int, default=3, help="Optuna's GP sampler is slow.")
    parser.add_argument("--first", type=int, default=0, help="Tune from 1000000 on, never on 0.")
    parser.add_argument("--cache", type=Path, metavar="FILE", help="Keeps finished searches.")
    parser.add_argument("--each", action="store_true", help="Also show each table or simulation.")
    usual = [name for name in SEARCHES if not name.startswith("despur-")]
    parser.add_argument("--searches", nargs="+", choices=SEARCHES, default=usual)
    main(parser.parse_args())
