"""How often despur's conclusions are wrong, on simulated studies whose truth is known.

DESPUR_DATA=DIR python benchmarks/conclusions.py [--repeats 5000]
"""

import argparse
import math
import os
from collections import Counter

import numpy as np

from despur.conclusions.verdicts import Evidence, judge
from despur.search.selection import Outcome, Proposal, best
from despur.stats import intervals
from worlds import NOISES, SEEDS, TEST_SETS, Published, few_subcases, scores, scores_on

ARMS, CONFIGS, RESAMPLES = 4, 16, 400
ROLES = {"shifted": "test", "test": "test"}


def false_winners(published, test_set, noise, repeats):
    """Identical arms, judged on a headline and on ordinary accuracy."""
    generator, counts = np.random.default_rng(NOISES.index(noise)), Counter()
    for _ in range(repeats):
        runs = published.draw(generator, noise, ARMS)
        cells, _, _ = test_set(generator, published, runs, helps=False)
        table = {
            "shifted/accuracy": [scores_on(test_set, arm) for arm in cells],
            "test/accuracy": [scores(0.84 + arm[:, :1], predictions=False) for arm in runs],
        }
        by_arm = {name: dict(zip("abcd", arms, strict=True)) for name, arms in table.items()}
        evidence = [Evidence(by_arm, ROLES, "abcd")]
        (rows,) = judge(evidence, "a", "shifted/accuracy", ARMS - 1, "test/accuracy")
        verdicts = {row.verdict for row in rows}
        counts["better or worse"] += bool(verdicts & {"better", "worse"})
        counts["better"] += "better" in verdicts
        counts["uncorrected"] += any(row.p is not None and row.p < 0.05 for row in rows)
    return counts


def best_of_the_search(published, noise, repeats):
    """The usual practice: the best config of any arm against the baseline, on the same runs."""
    generator, counts = np.random.default_rng(NOISES.index(noise)), Counter()
    proposals = [Proposal(trial, str(trial), {}) for trial in range(CONFIGS * (ARMS - 1))]
    for _ in range(repeats):
        baseline, *configs = published.draw(generator, noise, 1 + len(proposals))[..., 1].tolist()
        top = best(map(Outcome.of, proposals, configs))
        found = intervals.paired(
            *(dict(enumerate(x)) for x in (configs[top.proposal.trial], baseline))
        )
        counts["ahead"] += found.mean > 0
        counts["significant"] += found.low > 0
    return counts


def coverage(published, test_set, noise, repeats):
    generator, counts, weights = np.random.default_rng(NOISES.index(noise)), Counter(), None
    for _ in range(repeats):
        runs = published.draw(generator, noise, 2)
        cells, level, gain = test_set(generator, published, runs, helps=True)
        baseline, arm = (scores_on(test_set, each) for each in cells)
        own, gap = intervals.summary(arm), intervals.difference(arm, baseline)
        counts["score"] += own.low <= level + gain <= own.high
        counts["difference"] += gap.low <= gain <= gap.high
        counts["seeds alone"] += gap.seed_low <= gain <= gap.seed_high

        weights = weights or [
            generator.multinomial(n, [1 / n] * n, RESAMPLES) / n for n in cells.shape[1:]
        ]
        resampled = np.sort(((cells[1] - cells[0]) @ weights[1].T * weights[0].T).sum(0))
        counts["bootstrap"] += resampled[RESAMPLES // 40] <= gain <= resampled[-RESAMPLES // 40 - 1]
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5000)
    parser.add_argument("--only", choices=["winners", "coverage"])
    arguments = parser.parse_args()
    if not (data := os.environ.get("DESPUR_DATA")):
        parser.error(
            "set DESPUR_DATA to a folder with hans/berts_of_a_feather_accuracies_by_run.csv"
        )
    published, repeats = Published.read(data), arguments.repeats
    error = 1.96 * math.sqrt(0.05 * 0.95 / repeats)
    print(f"{repeats:,} repeats of {SEEDS} seeds. A rate near 5% or 95% is good to ±{error:.1%}.")
    missed = []

    def show(name, counts, targets):
        rates = {key: count / repeats for key, count in counts.items()}
        off = [
            k for k, (low, high) in targets.items() if not low - error <= rates[k] <= high + error
        ]
        missed.extend(off)
        figures = ", ".join(
            f"{key} {rate:.1%}" + " MISSED" * (key in off) for key, rate in rates.items()
        )
        print(f"  {name:<28} {figures}", flush=True)

    cases = [(f"{name}, {noise}", TEST_SETS[name], noise) for name in TEST_SETS for noise in NOISES]
    if arguments.only != "coverage":
        print(f"Studies of {ARMS} identical arms with a verdict anywhere in the table (at most 5%)")
        for name, *case in cases:
            show(name, false_winners(published, *case, repeats), {"better or worse": (0, 0.05)})
        print(f"The best of {CONFIGS * (ARMS - 1)} identical configs against the baseline")
        for noise in NOISES:
            show(noise, best_of_the_search(published, noise, repeats), {})
    if arguments.only != "winners":
        print("Coverage of the 95% intervals (93% to 97%), then of two others for the difference")
        targets = dict.fromkeys(["score", "difference"], (0.93, 0.97))
        for name, *case in cases:
            show(name, coverage(published, *case, repeats), targets)
        show(
            "HANS-like, fewest clusters",
            coverage(published, few_subcases, NOISES[0], repeats),
            targets,
        )
    raise SystemExit(bool(missed))


if __name__ == "__main__":
    main()
