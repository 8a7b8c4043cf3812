"""A study of `mnli`'s figures on HANS, beside what a moved threshold gives its baseline.

    python benchmarks/hans.py STUDY

Lowering the logit of entailment raises HANS's accuracy without changing how a model ranks its rows.
So each arm is set beside the baseline at the threshold where it calls as many rows entailed.
"""

import argparse
from pathlib import Path

import numpy as np
from tabulate import tabulate

from despur.conclusions.comparison import compare
from despur.conclusions.history import History
from despur.storage.predictions import read_logits, read_rows
from despur.storage.records import RunKey
from despur.storage.store import SearchKey, Store
from despur.tasks.public.nli import LABELS

SHIFTS = (0, 1, 2, 3, 4, 5)
METRICS = ("test/accuracy", "hans/accuracy", "hans/auroc")


def confirm_logits(store, arm, split):
    """Seeds × rows × classes."""
    history = History(store, SearchKey("", arm))
    keys = (RunKey(history.winner().config_id, seed) for seed in history.confirm_seeds())
    return np.array([read_logits(store.folder.path, key, split) for key in keys], dtype=float)


def answers(store, split):
    fingerprint = store.manifest.conditions[0].splits[split].fingerprint
    return np.array(read_rows(store.folder.path, fingerprint)["answer"].to_pylist())


def entailment_margins(logits_snc):
    return logits_snc[..., 0] - logits_snc[..., 1:].max(-1)


def matched_accuracy(baseline_sn, arm_sn, is_entailed_n):
    """The baseline's, if with each seed it calls as many rows entailed as the arm does."""
    ranks_sn = (-baseline_sn).argsort(1).argsort(1)
    return np.mean((ranks_sn < (arm_sn > 0).sum(1, keepdims=True)) == is_entailed_n)


def figure(row):
    text = f"{100 * row.estimate.mean:.1f}"
    if change := row.difference:
        text += f" ({100 * change.mean:+.1f}, {100 * change.low:+.1f} to {100 * change.high:+.1f})"
    return text


def main(study):
    store = Store.open(study)
    baseline, [condition] = store.manifest.baseline, compare(store).conditions
    is_entailed_n = answers(store, "hans") == "entailment"
    margins = {
        arm: entailment_margins(confirm_logits(store, arm, "hans"))
        for arm in store.manifest.budgets
    }
    rows = {(row.arm, row.name): row for row in condition.rows}
    table = []
    for arm, margins_sn in margins.items():
        matched = matched_accuracy(margins[baseline], margins_sn, is_entailed_n)
        table.append([arm, *(figure(rows[arm, name]) for name in METRICS), f"{100 * matched:.1f}"])
    print(tabulate(table, ["arm", *METRICS, "baseline at the arm's threshold"]), end="\n\n")

    test_snc, test_answers_n = confirm_logits(store, baseline, "test"), answers(store, "test")
    curve = []
    for shift in SHIFTS:
        said_sn = np.array(LABELS)[(test_snc - [shift, 0, 0]).argmax(-1)]
        on_hans = np.mean((margins[baseline] > shift) == is_entailed_n)
        curve.append([shift, 100 * np.mean(said_sn == test_answers_n), 100 * on_hans])
    print(tabulate(curve, ["entailment's logit lowered by", *METRICS[:2]], floatfmt=".1f"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    main(parser.parse_args().study)
