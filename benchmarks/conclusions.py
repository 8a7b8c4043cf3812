"""How often despur's conclusions are wrong, on simulated studies whose truth is known.

    DESPUR_DATA=DIR python benchmarks/conclusions.py [--only PART...] [--study STUDY...]

With --study, the seed noise is that of each stored study's search runs.
"""

import argparse
import math
import os
from collections import defaultdict
from itertools import product

import numpy as np

import trials
from despur.streams import stream
from worlds import NOISES, TEST_SETS, Published, few_subcases, fixed_rows, hans_like

MOST_FALSE, LEAST_COVERED = 0.05, 0.92
_SLOWER = 5
"""The studies with groups take this many times as long, so there are fewer of them."""


def identical_arms():
    for (name, test_set), noise in product(TEST_SETS.items(), NOISES):
        yield f"{name}, {noise}", trials.identical_arms, (test_set, noise, 4)
    yield "the best of 48 configs", trials.best_of_a_search, (NOISES[0], 48)


def coverage():
    for (name, test_set), noise in product(TEST_SETS.items(), NOISES[:3]):
        yield f"{name}, {noise}", trials.coverage, (test_set, noise)
    yield "HANS-like, 10 subcases", trials.coverage, (few_subcases, NOISES[0])


def groups():
    ties = {"both tied": (True, True), "the arm tied": (False, True), "none tied": (False, False)}
    for (count, rows), tied in product([(4, 8), (4, 200), (8, 30), (16, 10)], ties):
        yield f"{count} of {rows} rows, {tied}", trials.small_groups, (count, rows, ties[tied])


def collapses():
    for searched in (0, 5):
        yield f"{searched} search runs", trials.collapsing_arm, (searched,)


def added_seeds():
    for noise in NOISES[:3]:
        yield noise, trials.adding_seeds, (noise,)


def power():
    for noise in NOISES:
        yield f"no gain, {noise}", trials.ten_arms, (fixed_rows, noise, 0)
    yield "6 points, fixed rows", trials.ten_arms, (fixed_rows, NOISES[0], 0.06)
    yield "6 points, HANS-like", trials.ten_arms, (hans_like, NOISES[0], 0.06)


def own_noise():
    for noise in NOISES:
        yield f"four arms, {noise}", trials.identical_arms, (fixed_rows, noise, 4)
    yield "ten arms", trials.ten_arms, (fixed_rows, NOISES[0], 0)
    yield "coverage", trials.coverage, (fixed_rows, NOISES[0])
    yield "added seeds", trials.adding_seeds, (NOISES[0],)


PARTS = {p.__name__: p for p in (identical_arms, coverage, groups, collapses, added_seeds, power)}


def misses(figure, values):
    """By more than chance would explain."""
    rate, error = np.mean(values), 1.96 * math.sqrt(0.05 * 0.95 / len(values))
    if figure in ("false", "false under auto"):
        return rate > MOST_FALSE + error
    return figure.endswith("covered") and rate < LEAST_COVERED - error


def measure(published, part, repeats):
    """Prints each case's figures, and gives how many miss their target."""
    missed = 0
    for name, trial, arguments in part():
        generator, found = stream(0, name), defaultdict(list)
        for _ in range(repeats):
            for figure, value in trial(generator, published, *arguments).items():
                found[figure] += [] if value is None else [value]
        shown = []
        for figure, values in found.items():
            missed += (off := misses(figure, values))
            mean = format(np.mean(values), ".1f" if figure.startswith("seeds") else ".1%")
            shown.append(f"{figure} {mean}" + " MISSED" * bool(off))
        print(f"  {name:<30} {', '.join(shown)}", flush=True)
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--study", nargs="+", default=())
    given, missed = parser.parse_args(), 0
    for study in given.study:
        print(study)
        missed += measure(Published.of_study(study), own_noise, given.repeats)
    if not given.study and not os.environ.get("DESPUR_DATA"):
        parser.error(
            "set DESPUR_DATA to a folder with hans/berts_of_a_feather_accuracies_by_run.csv"
        )
    for name in () if given.study else given.only:
        print(name)
        repeats = given.repeats // (_SLOWER if name == "groups" else 1)
        missed += measure(Published.read(os.environ["DESPUR_DATA"]), PARTS[name], repeats)
    raise SystemExit(bool(missed))


if __name__ == "__main__":
    main()
