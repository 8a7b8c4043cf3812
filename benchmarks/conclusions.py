"""How often despur's conclusions are wrong, on simulated studies whose truth is known.

    DESPUR_DATA=DIR python benchmarks/conclusions.py [--only PART...] [--study STUDY...]

With --study, the seed noise is that of each stored study's search runs.
"""

import argparse
import math
import os
import re
from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np

import edit_trials
import group_trials
import trials
from despur.metrics.metric import WORST
from despur.streams import stream
from edit_trials import Leaning
from group_trials import PAIR, two_arms
from group_worlds import Model, with_worst_group
from worlds import NOISES, RUNS, TEST_SETS, Published, few_subcases, fixed_rows, hans_like

MOST_FALSE, LEAST_COVERED = 0.05, 0.92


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
    for searched, gain in product((0, 5), (0, 0.03)):
        name = f"sound runs {100 * gain:.0f} ahead, {searched} searched"
        yield name, trials.collapsing_arm, (searched, gain)


def added_seeds():
    for noise in NOISES[:3]:
        yield noise, trials.adding_seeds, (noise,)


def power():
    for noise in NOISES:
        yield f"no gain, {noise}", trials.ten_arms, (fixed_rows, noise, 0)
        yield f"no gain, ordered, {noise}", trials.ten_arms, (fixed_rows, noise, 0, 0)
    yield "6 points, HANS-like", trials.ten_arms, (hans_like, NOISES[0], 0.06)
    for dev, shown in ((None, "no dev"), (0.06, "dev shows it"), (0, "dev hides it")):
        yield f"6 points, {shown}", trials.ten_arms, (fixed_rows, NOISES[0], 0.06, dev)


def gaps():
    for values in (2, 5, 10):
        sizes, easy, halves = ((60, 60),) * values, [0.9] * values, np.arange(values) % 2
        high, low = (Model.of(1 - rate - 0.1 * halves, easy) for rate in (0.4, 0.02))
        level = Model.of([0.7] * values, easy)
        yield f"{values} values, equal gaps", two_arms, ("fpr_gap", sizes, high, low)
        yield f"{values} values, no gap", two_arms, ("fpr_gap", sizes, level, level)
    wide, none = (Model.of([0.9] * 3, [0.8, 0.8, rate], sway=0.05) for rate in (0.4, 0.8))
    yield "fnr_gap, 40 points closed", two_arms, ("fnr_gap", ((100, 100),) * 3, wide, none)


def rankings():
    for metric, values in product(("bpsn_auc", PAIR), (5, 10)):
        sizes, easy = ((60, 60),) * values, [0.75] * values
        tied, alone = Model.of([0.6] * values, easy), Model.of([0.6] + [0.9] * (values - 1), easy)
        yield f"{metric}, {values} tied values", two_arms, (metric, sizes, tied, alone)
    yield "a reversed shortcut", group_trials.reversed_shortcut, ()


def controls():
    for spread in (0.05, 0.1):
        yield f"a control with sd {spread}", group_trials.noisy_control, (spread,)
    for metric, ranks in ((WORST, True), (WORST, False), (PAIR, True), ("fpr_gap", True)):
        unranked = "" if ranks else ", unranked"
        yield f"noise, {metric}{unranked}", group_trials.added_noise, (metric, ranks)
    yield "fitted on 300 dev rows", group_trials.fitted_on_dev, ()
    yield "a gate 5 points under the truth", group_trials.unlucky_gate, ()


def headlines():
    sizes = ((240, 40), (40, 30))
    usual = Model.of((0.9, 0.7), (0.6, 0.85), sway=0.05)
    nearly_perfect = Model.of((0.995, 0.97), (0.95, 0.99), sway=0.05)
    metrics = ("balanced_accuracy", "macro_f1", "auroc", "fpr", "recall", PAIR)
    models = {"": usual, ", near 100%": nearly_perfect}
    for (kind, model), metric in product(models.items(), metrics):
        yield f"{metric}{kind}", two_arms, (metric, sizes, model, model)
    repaired = Model.of((0.9, 0.85), (0.7, 0.8))
    for metric in ("fpr_at_recall", "agreement"):
        for kind, pair in {"": (usual, repaired), ", near 100%": (nearly_perfect,) * 2}.items():
            steady = [replace(model, sway=0.0) for model in pair]
            yield f"{metric}{kind}", group_trials.beside_the_untouched, (metric, sizes, *steady)
    steady, swaying = with_worst_group(0.6, 0.0, 0.5), with_worst_group(0.6, 0.3)
    yield "worst group, an arm that sways", two_arms, (WORST, ((500, 500),) * 2, steady, swaying)


def edits():
    untouched, repaired, on_few_rows = Leaning(2, sway=0), Leaning(0.3), Leaning(2, share=0.1)
    for metric, rows in product(("probability_shift", "flip_rate"), (100, 800)):
        name, trial = f"{metric}, {rows} rows", edit_trials.two_models
        yield f"{name}, alike", trial, (metric, rows, repaired, repaired)
        yield f"{name}, repaired", trial, (metric, rows, untouched, repaired)
        yield f"{name}, skewed", trial, (metric, rows, Leaning(0.3, sway=0), on_few_rows, True)


def stormfront():
    for metric, gain in ((WORST, 0.1), (PAIR, 0.05), (WORST, 0), (PAIR, 0)):
        yield f"{metric}, {100 * gain:.0f} points", group_trials.stormfront, (metric, gain)
    yield "10 points, others spread out", group_trials.stormfront, (WORST, 0.1, True)
    yield "10 points, three groups tied", group_trials.stormfront, (WORST, 0.1, False, True)


def tied_controls():
    trial = group_trials.only_ranks_better
    yield "one method, one hard group", trial, (1, 0.75)
    yield "one method, two hard groups", trial, (1, 0.57)
    yield "eight methods, one hard group", trial, (8, 0.75)
    yield "three ties in one study", group_trials.three_ties, ()


def own_noise():
    for noise in NOISES:
        yield f"four arms, {noise}", trials.identical_arms, (fixed_rows, noise, 4)
    yield "ten arms", trials.ten_arms, (fixed_rows, NOISES[0], 0)
    yield "coverage", trials.coverage, (fixed_rows, NOISES[0])
    yield "added seeds", trials.adding_seeds, (NOISES[0],)


_PUBLISHED = (identical_arms, coverage, groups, collapses, added_seeds, power)
_OF_LOGITS = (gaps, rankings, controls, headlines, edits, stormfront, tied_controls)
PARTS = {part.__name__: part for part in (*_PUBLISHED, *_OF_LOGITS)}


def misses(figure, values):
    """By more than chance would explain."""
    rate, error = np.mean(values), 1.96 * math.sqrt(0.05 * 0.95 / len(values))
    if figure in ("false", "false under auto"):
        return rate > MOST_FALSE + error
    return figure.endswith("covered") and rate < LEAST_COVERED - error


def measure(published, part, repeats, matching=""):
    """Prints each case's figures, and gives how many miss their target."""
    missed = 0
    for name, trial, arguments in part():
        if not re.search(matching, name):
            continue
        generator, figures = stream(0, name), defaultdict(list)
        for _ in range(repeats):
            for figure, value in trial(generator, published, *arguments).items():
                if value is not None:
                    figures[figure].append(value)
        shown = []
        for figure, values in figures.items():
            is_missed = misses(figure, values)
            missed += is_missed
            mean = format(np.mean(values), ".1f" if figure.startswith("seeds") else ".1%")
            shown.append(f"{figure} {mean} MISSED" if is_missed else f"{figure} {mean}")
        print(f"  {name:<40} {', '.join(shown)}", flush=True)
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--case", default="", help="Only cases whose name matches this pattern.")
    parser.add_argument("--study", nargs="+", default=())
    given, missed = parser.parse_args(), 0
    for study in given.study:
        print(study)
        missed += measure(Published.of_study(study), own_noise, given.repeats)
    for name in () if given.study else given.only:
        published = None
        if PARTS[name] in _PUBLISHED:
            if not (data := os.environ.get("DESPUR_DATA")):
                parser.error(f"set DESPUR_DATA to a folder with {RUNS}")
            published = Published.read(data)
        print(f"{name}, {given.repeats} studies of each")
        missed += measure(published, PARTS[name], given.repeats, given.case)
    raise SystemExit(bool(missed))


if __name__ == "__main__":
    main()
