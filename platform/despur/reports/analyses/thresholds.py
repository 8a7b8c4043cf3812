"""What the baseline would score at every threshold: the most that moving one could give."""

from collections.abc import Collection, Sequence

import numpy as np

from despur.data.tokens import Integers
from despur.metrics.evaluator import Floats
from despur.storage.predictions import read_groups, read_logits, read_rows
from despur.storage.records import RunKey
from despur.storage.store import Store

_POINTS = 201


def threshold_curve(
    store: Store, condition: str, split: str, config_id: str, seeds: Collection[int]
) -> Floats | None:
    """Accuracy and worst-group accuracy (2 × thresholds), as the mean over these seeds.

    None unless the study holds their logits and the split's groups.
    """
    facts = next(facts for facts in store.manifest.conditions if facts.name == condition)
    path, fingerprint = store.folder.path, facts.splits[split].fingerprint
    rows, groups = read_rows(path, fingerprint), read_groups(path, fingerprint)
    stored = (read_logits(path, RunKey(config_id, seed), split) for seed in seeds)
    logits = [logits_nc.astype(float) for logits_nc in stored if logits_nc is not None]
    if rows is None or not groups or not logits:
        return None
    numbers = {name.casefold(): number for number, name in enumerate(facts.labels)}
    labels_n = np.array([numbers.get(name.casefold(), -1) for name in rows["answer"].to_pylist()])
    members = [np.array(groups[g.name]) for g in facts.splits[split].groups if g.counts]
    right_n = np.mean([logits_nc.argmax(1) == labels_n for logits_nc in logits], 0)
    worst = min(members, key=lambda group: right_n[group].mean())
    moved = int(np.bincount(labels_n[worst].clip(0)).argmax())
    return np.asarray(np.mean([sweep(z_nc, labels_n, members, moved) for z_nc in logits], 0))


def sweep(logits_nc: Floats, labels_n: Integers, groups: Sequence[Integers], moved: int) -> Floats:
    """One class's threshold moves so that it takes from none of the rows to all of them."""
    others_nc = np.where(np.arange(logits_nc.shape[1]) == moved, -np.inf, logits_nc)
    margins_n, otherwise_n = logits_nc[:, moved] - others_nc.max(1), others_nc.argmax(1)
    points = []
    for threshold in np.quantile(margins_n, np.linspace(1, 0, _POINTS)):
        right_n = np.where(margins_n > threshold, moved, otherwise_n) == labels_n
        points.append((right_n.mean(), min(right_n[group].mean() for group in groups)))
    return np.array(points).T
