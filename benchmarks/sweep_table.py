"""Writes a study of search_grid.yaml as a table for search.py: sweep_table.py STUDY FILE."""

import csv
import sys
from pathlib import Path

from despur.conclusions.history import History
from despur.storage.store import Store


def main(study: Path, table: Path) -> None:
    store = Store.open(study)
    (search_key,) = store.search_keys()
    keys, history = list(store.manifest.space(search_key.arm)), History(store, search_key)
    rows = []
    for proposal, key in history.search_runs():
        splits = store.record(key).splits
        scores = (splits[name].metrics["accuracy"] for name in ("dev_shifted", "test_shifted"))
        rows.append([*map(proposal.values.get, keys), key.seed, *(f"{s:.4f}" for s in scores)])
    with table.open("w", newline="") as file:
        header = [*(key.removeprefix("method.") for key in keys), "seed", "dev", "test"]
        csv.writer(file, lineterminator="\n").writerows([header, *sorted(rows)])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
