"""The oracle view: what choosing on a test split would have shown, after the fact.

No display but this and `analyse sensitivity --oracle` shows a losing config's test metrics.
"""

from dataclasses import dataclass
from statistics import fmean

from despur.conclusions.comparison import Comparison, compare
from despur.conclusions.history import History
from despur.conclusions.rows import Row
from despur.errors import InputError, suggest
from despur.metrics.metric import Metric, parts
from despur.search.selection import Trial
from despur.storage.store import SearchKey, Store


@dataclass(frozen=True)
class OracleArm:
    condition: str
    arm: str
    pick: Trial
    """The config that is best on the test split."""
    winner: Trial
    """The config that the dev split chose."""
    honest: float
    """The same mean over the winner's runs in `despur results`."""
    flattery: float
    """How much better the pick looks than that."""
    configs: list[Trial]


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
    name = _test_metric(comparison, name)
    metric = store.manifest.metric(name)
    rows = {(c.name, r.arm): r for c in comparison.conditions for r in c.rows if r.name == name}
    source = "fresh seeds" if comparison.confirmed else "its search seeds (UNCONFIRMED)"
    notes = [
        f"Honest is the score, over {source}, of the winner that {comparison.select} chose. "
        "Flattery is how much better the pick looks: partly a truly better config, partly luck."
    ]
    arms = []
    for search_key in store.search_keys():
        if arm := _oracle_arm(store, search_key, metric, rows.get(search_key)):
            arms.append(arm)
        else:
            notes.append(f"{search_key} has no winner with all its runs to set its pick against.")
    if any(arm.pick.seeds < store.manifest.job.seeds for arm in arms):
        notes.append("Racing gave most configs few seeds, which leaves luck more room: see n.")
    if metric.direction == "zero":
        notes.append("Each figure is the mean of the runs' distances from zero.")
    warning = (
        f"ORACLE: these configs were chosen on {name}, a test split, after the fact. Their scores "
        "are biased, and are not results."
    )
    return Oracle(name, warning, comparison.name, arms, notes, metric)


def _test_metric(comparison: Comparison, name: str) -> str:
    rows = (row for condition in comparison.conditions for row in condition.rows)
    known = list(dict.fromkeys(row.name for row in rows if row.role == "test"))
    name = next((other for other in known if parts(other)[0] == name), name)
    if name not in known:
        hint = suggest(name, known, if_none="it has none")
        raise InputError(f"--oracle: {name!r} is not a test metric of this study; {hint}")
    return name


def _oracle_arm(
    store: Store, search_key: SearchKey, metric: Metric, row: Row | None
) -> OracleArm | None:
    history = History(store, search_key)
    runs = {trial.number: trial.seeds for trial in history.trials()}
    trials = history.trials_by(metric.name, oracle=True)
    trials = [trial for trial in trials if len(trial.by_seed) == runs[trial.number]]
    won = history.winner()
    winner = next((trial for trial in trials if trial.proposal == won), None)
    if winner is None or row is None or row.lost:
        return None
    pick = max(trials, key=lambda trial: trial.score or 0)
    assert pick.value is not None
    honest = fmean(map(metric.size, row.by_seed.values()))
    flattery = metric.sign * (pick.value - honest)
    return OracleArm(search_key.condition, search_key.arm, pick, winner, honest, flattery, trials)
