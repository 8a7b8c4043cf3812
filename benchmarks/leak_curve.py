"""Prints the tables of docs/findings.md for a study of `findings/leak_curve`.

    python benchmarks/leak_curve.py STUDY

What the leak costs is the baseline's accuracy without a leak less its accuracy with one. An arm
wins back its gain over the baseline as a share of that. The share is taken for each seed, and its
interval is Student's over the seeds.
"""

import sys
from collections.abc import Callable
from typing import Any

import despur
from despur.stats.intervals import estimate

Rows = dict[tuple[str, str, str], dict[str, Any]]


def won_back(rows: Rows, rate: str, arm: str, split: str) -> str:
    own, plain, unleaked = (
        rows[at, name, split]["by_seed"]
        for at, name in ((rate, arm), (rate, "baseline"), ("0", "baseline"))
    )
    found = estimate([100 * (own[s] - plain[s]) / (unleaked[s] - plain[s]) for s in own])
    return f"{found.mean:z.0f}% ({found.low:z.0f} to {found.high:z.0f})"


def with_interval(found: dict[str, float], sign: str = "") -> str:
    mean, low, high = (f"{100 * found[key]:{sign}.1f}" for key in ("mean", "low", "high"))
    return f"{mean} ({low} to {high})"


def table(title: str, lines: list[str], arms: list[str], cell: Callable[[str, str], str]) -> None:
    cells = [[title, *arms], ["---"] * (len(arms) + 1)]
    cells += [[line, *(cell(line, arm).replace("-", "−") for arm in arms)] for line in lines]
    print(*(f"| {' | '.join(row)} |" for row in cells), "", sep="\n")


def show(rows: Rows, split: str) -> None:
    rates, arms = (list(dict.fromkeys(key[i] for key in rows)) for i in (0, 1))
    table(f"`{split}`", rates, arms, lambda r, a: with_interval(rows[r, a, split]["estimate"]))
    table("Won back", rates[1:], arms[1:], lambda r, a: won_back(rows, r, a, split))
    table("Cost", ["0"], arms[1:], lambda r, a: with_interval(rows[r, a, split]["difference"], "+"))


if __name__ == "__main__":
    found = {
        (condition["name"].partition("=")[2], row["arm"], row["split"]): row
        for condition in despur.results(sys.argv[1])["conditions"]
        for row in condition["rows"]
    }
    for name in ("test", "test_random"):
        show(found, name)
