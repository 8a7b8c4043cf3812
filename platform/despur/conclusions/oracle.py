"""The oracle view: what choosing on a test split would have shown, after the fact.

No display but this and `analyse sensitivity --oracle` shows a losing config's test metrics.
"""

import math
from dataclasses import dataclass
from statistics import fmean

from despur.conclusions.comparison import Comparison, compare
from despur.conclusions.search_review import own_records
from despur.config.space import Values
from despur.errors import InputError, suggest
from despur.metrics.metric import Metric, parts
from despur.search.selection import Proposal
from despur.storage.records import Record
from despur.storage.store import Store


@dataclass(frozen=True)
class Peeked:
    trial: int
    settings: Values
    seeds: int
    score: float
    """The test metric's mean over the search seeds. For a gap or a bias, its mean size."""


@dataclass(frozen=True)
class OracleArm:
    condition: str
    arm: str
    pick: Peeked
    """The config that is best on the test split."""
    winner: Peeked
    """The config that the dev split chose."""
    honest: float
    """The same mean over the winner's runs in `despur results`."""
    flattery: float
    """How much better the pick looks than that."""
    configs: list[Peeked]


@dataclass(frozen=True)
class Oracle:
    oracle: str
    """The SPLIT/METRIC that chose."""
    warning: str
    name: str
    arms: list[OracleArm]
    notes: list[str]
    metric: Metric


def after_the_fact(store: Store) -> Comparison:
    """No oracle view is given while what it shows could still sway the study."""
    comparison = compare(store, brief=True)
    if not comparison.complete:
        raise InputError(
            f"{store.folder.path}: the oracle view comes after the fact, and this study is "
            "unfinished; run its job to the end first"
        )
    return comparison


def oracle(store: Store, name: str) -> Oracle:
    """`name` is SPLIT/METRIC, or a split, for its main metric."""
    comparison = after_the_fact(store)
    rows = {(c.name, r.arm, r.name): r for c in comparison.conditions for r in c.rows}
    known = list(dict.fromkeys(row.name for row in rows.values() if row.role == "test"))
    name = next((other for other in known if parts(other)[0] == name), name)
    if name not in known:
        hint = suggest(name, known, if_none="it has none")
        raise InputError(f"--oracle: {name!r} is not a test metric of this study; {hint}")

    metric = store.manifest.metric(name)
    sign, arms, notes = metric.sign, [], []
    for search_key in store.search_keys():
        choice, row = store.choice(search_key), rows.get((*search_key, name))
        proposals, runs = store.proposals(search_key), own_records(store, search_key)
        configs = {t: c for t, own in runs.items() if (c := _peek(proposals[t], own, metric))}
        if not (
            row and not row.lost and choice and choice.winner and choice.winner.trial in configs
        ):
            notes.append(f"{search_key} has no winner with all its runs to set its pick against.")
            continue
        pick = max(configs.values(), key=lambda config: sign * config.score)
        honest = fmean(map(metric.size, row.by_seed.values()))
        winner, flattery = configs[choice.winner.trial], sign * (pick.score - honest)
        arms.append(OracleArm(*search_key, pick, winner, honest, flattery, list(configs.values())))

    if any(arm.pick.seeds < len(store.manifest.seeds) for arm in arms):
        notes.append("Racing gave most configs few seeds, which leaves luck more room: see n.")
    if metric.direction == "zero":
        notes.append("Each figure is the mean of the runs' distances from zero.")
    warning = (
        f"ORACLE: these configs were chosen on {name}, a test split, after the fact. Their scores "
        "are biased, and are not results."
    )
    source = "fresh seeds" if comparison.confirmed else "its search seeds (UNCONFIRMED)"
    notes.insert(
        0,
        f"Honest is the score, over {source}, of the winner that {comparison.select} chose. "
        "Flattery is how much better the pick looks: partly a truly better config, partly luck.",
    )
    return Oracle(name, warning, comparison.name, arms, notes, metric)


def _peek(proposal: Proposal, records: list[Record], metric: Metric) -> Peeked | None:
    split, name = parts(metric.name)
    values = [record.splits[split].metrics[name] for record in records]
    score = round(fmean(map(metric.size, values)), 12)
    found = Peeked(proposal.trial, proposal.values, len(values), score)
    return found if math.isfinite(score) else None
